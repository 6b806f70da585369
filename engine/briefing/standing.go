package briefing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// A Protocol is where one step with a contract stands.
type Protocol struct {
	Name string `json:"name"`
	Unit string `json:"work_unit,omitempty"`
	// Status is ready, blocked or waiting.
	Status string `json:"status"`
	// Trigger is satisfied or not_satisfied.
	Trigger string `json:"trigger"`
	// Done says that a waiting step is owed nothing: it is current, or on a branch not taken.
	Done bool `json:"done"`
	// Attempt is the one that is open on it, if any.
	Attempt     int          `json:"attempt,omitzero"`
	Inputs      []Source     `json:"inputs,omitempty"`
	Failures    []Deficiency `json:"precondition_failures,omitempty"`
	Unsatisfied []string     `json:"unsatisfied_conditions,omitempty"`
	// Unblock says what would make it ready.
	Unblock string `json:"unblock,omitempty"`
}

// A Source is an input of a ready step.
type Source struct {
	Type         string `json:"artifact_type"`
	ID           string `json:"instance_id"`
	Path         string `json:"path"`
	Relationship string `json:"relationship"`
}

// A Deficiency is why a type blocks a step: missing, invalid or scan_incomplete.
type Deficiency struct {
	Type   string `json:"artifact_type"`
	Reason string `json:"reason"`
}

// ScanWarnings describes what the last scan could not read.
func ScanWarnings(s *engine.State) (warnings []string) {
	for _, u := range s.Work.Unreadable {
		where := Path(u.Ref)
		if u.ID == "" {
			where = missions.ArtifactsDir + "/" + u.Type
		}
		warnings = append(warnings, fmt.Sprintf("%s is only partly scanned: %s: %s", u.Type, where, u.Reason))
	}
	return warnings
}

// Protocols describes a scope's steps: the ready ones, the blocked, then the waiting.
// It lists the inputs of ready steps only if asked to.
func Protocols(s *engine.State, unit string, withInputs bool) []Protocol {
	rows := s.Work.Survey(unit)
	e := explainer{s: s, makers: make(map[string][]string, len(rows))}
	for i := range s.Plan.Steps {
		if step := &s.Plan.Steps[i]; step.Contract != nil {
			for _, name := range slices.Concat(step.Contract.Produces, step.Contract.Optional()) {
				e.makers[name] = append(e.makers[name], step.Name)
			}
		}
	}
	next, _ := s.Work.Next(unit, func(engine.Judgement) bool { return true })
	protocols := make([]Protocol, len(rows))
	for k, row := range rows {
		p := &protocols[k]
		if e.describe(p, row); p.Status == "ready" && withInputs {
			eachInput(s, row.Judgement, func(i *engine.Instance, relationship string) {
				p.Inputs = append(p.Inputs, Source{i.Type, i.ID, Path(i.Ref), relationship})
			})
		}
	}
	rank := func(p Protocol) int {
		if p.Name == next.Step && p.Status == "ready" {
			return -1
		}
		return slices.Index([]string{"ready", "blocked", "waiting"}, p.Status)
	}
	slices.SortStableFunc(protocols, func(a, b Protocol) int { return cmp.Compare(rank(a), rank(b)) })
	return protocols
}

type explainer struct {
	s      *engine.State
	makers map[string][]string
}

func (e *explainer) describe(p *Protocol, row engine.Row) {
	*p = Protocol{Name: row.Step, Unit: row.Unit, Status: row.Standing.Status(), Trigger: "satisfied", Done: row.Done}
	if !row.Holds(row.Trigger) {
		p.Trigger = "not_satisfied"
	}
	for _, a := range e.s.Open {
		if a.Phase == event.Step && a.Job() == row.Job {
			p.Attempt = a.Attempt
		}
	}
	var moves []string
	switch row.Standing {
	case engine.ScanIncomplete:
		for _, name := range row.Unscanned() {
			p.Failures = append(p.Failures, Deficiency{name, "scan_incomplete"})
			moves = append(moves, "make all of "+missions.ArtifactsDir+"/"+name+" readable")
		}
	case engine.Untriggered:
		moves = []string{e.trigger(p, row.Judgement, row.Trigger, false)}
	case engine.InputLacking:
		for _, name := range row.Requires {
			if row.Lacks(name) {
				move, reason := e.supply(row.Judgement, name)
				p.Failures, moves = append(p.Failures, Deficiency{name, reason}), append(moves, move)
			}
		}
	case engine.Current:
		p.Unsatisfied, moves = []string{"outputs are current"}, []string{"change one of its inputs, or delete an output"}
	case engine.InCycle:
		p.Unsatisfied, moves = []string{"it is in a dependency cycle"}, []string{"turn one requires of its cycle into accepts; `docket doctor` names the cycle"}
	case engine.Ready:
		if before := e.s.Awaits(row.Index); len(before) > 0 {
			p.Status, p.Unsatisfied = "waiting", []string{"it comes after " + strings.Join(before, ", ")}
			moves = []string{"run " + strings.Join(before, ", ")}
		}
	}
	p.Unblock = strings.Join(moves, " and ")
}

// supply says how a type would get a valid instance, and why it has none.
func (e *explainer) supply(j engine.Judgement, name string) (move, reason string) {
	for _, i := range e.s.Work.Visible(name, j.Unit) {
		if i.Status != event.Valid && i.Retired == "" && len(i.Violations) > 0 {
			return fmt.Sprintf("fix %s (%s)", Path(i.Ref), i.Violations[0]), "invalid"
		}
	}
	const maxNamed = 3
	switch makers := e.makers[name]; {
	case e.s.Plan.Type(name) == nil:
		return "declare the artifact type " + name, "missing"
	case len(makers) > 0:
		return "have " + strings.Join(makers[:min(len(makers), maxNamed)], " or ") + " produce " + name, "missing"
	}
	return "write " + missions.ArtifactsDir + "/" + name + "/NAME.json", "missing"
}

// trigger notes each false leaf of a false trigger, and returns what would make it true.
func (e *explainer) trigger(p *Protocol, j engine.Judgement, t *missions.Trigger, nested bool) string {
	if t.IsLeaf() {
		condition, move := "no instance is invalid", "an invalid "+t.Name+" would trigger it"
		if t.Type == missions.OnChange && !j.Lacks(t.Name) {
			condition, move = "no change since its outputs", "change "+t.Name
		} else if t.Type != missions.OnInvalid {
			condition = "no valid instance"
			move, _ = e.supply(j, t.Name)
		}
		p.Unsatisfied = append(p.Unsatisfied, t.Type+"("+t.Name+"): "+condition)
		return move
	}
	var moves []string
	for i := range t.Conditions {
		if c := &t.Conditions[i]; !j.Holds(c) {
			moves = append(moves, e.trigger(p, j, c, true))
		}
	}
	joined := strings.Join(moves, map[string]string{missions.AllOf: " and ", missions.AnyOf: ", or "}[t.Type])
	switch {
	case len(moves) == 0:
		p.Unsatisfied = append(p.Unsatisfied, "any_of(): it has no conditions")
		return "give its any_of a condition"
	case nested && len(moves) > 1:
		return "(" + joined + ")"
	}
	return joined
}
