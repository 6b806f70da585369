package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// Job returns the attempt's step and work unit.
func (a *Attempt) Job() event.Job { return event.Job{Step: a.Step, Unit: a.Unit} }

func (a *Attempt) claim() claim { return claim{a.since, a.Inputs} }

// Command returns what an attempt at the task runs: the step's own command, or for
// an agent step the operator's.
func (s *State) Command(t Task) []string {
	if step := s.Step(t); step.Agent == nil {
		return step.Run
	} else if step.NamesAgent() {
		return nil
	}
	return s.Work.Request.Agent
}

// nextStep returns the step that is to start next, from any of the lanes.
func (s *State) nextStep(lanes ...lane) (index int, ok bool) {
	if index, ok = s.steps.first(lanes...); ok || s.Work == nil {
		return index, ok
	}
	j, ok := s.Work.Next(s.Work.Request.Unit, func(j Judgement) bool {
		return (s.Plan.Steps[j.Index].ReadOnly || slices.Contains(lanes, writers)) && s.mayFire(j) == nil
	})
	return j.Index, ok
}

// Next returns the first ready step of a scope that is eligible. It lets one wait
// whose required input another such step is about to replace.
func (w *Work) Next(unit string, eligible func(Judgement) bool) (next Judgement, ok bool) {
	for _, i := range w.stepsOf(unit) {
		j := w.Judge(i, unit)
		if (!ok || sharesAny(next.Requires, j.Produces) || sharesAny(next.Requires, j.Optional())) && j.Standing() == Ready && eligible(j) {
			next, ok = j, true
		}
	}
	return next, ok
}

func sharesAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// mayFire says what, besides its standing, keeps a step from starting now.
func (s *State) mayFire(j Judgement) error {
	w := s.Work
	switch {
	case !s.steps.isReady(j.Index):
		return errors.New("it is not its turn")
	case j.Scoped && j.Unit == "" || s.Plan.Open && (j.Unit != w.Request.Unit || w.Request.Agent == nil):
		return errors.New("no work was requested in its scope")
	case w.Request.Once && len(w.Fired) > 0:
		return errors.New("only one attempt was requested")
	case w.Failures[j.Index] != nil:
		return errors.New("it has failed in this sitting")
	case s.Plan.Open && s.OutOfRounds(j.Index):
		return errors.New("it has used up budgets.max_rounds")
	}
	for _, a := range s.Open {
		if other := s.Step(a.Task).Contract; other != nil &&
			(sharesAny(other.Outputs(), slices.Concat(j.Inputs(), j.Outputs())) || sharesAny(other.Inputs(), j.Outputs())) {
			return fmt.Errorf("it shares artifacts with attempt %d", a.Attempt)
		}
	}
	return nil
}

// OutOfRounds reports whether a step has fired as often as one sitting allows.
func (s *State) OutOfRounds(index int) bool {
	return s.Plan.Steps[index].Contract != nil && s.Work.Fired[index] >= s.Plan.Budgets.MaxRounds
}

// needFiring requires that a step's contract, if it has one, lets it start.
func (s *State) needFiring(t Task) error {
	if s.Step(t).Contract == nil {
		return nil
	}
	j := s.Work.Judge(t.Index, s.Work.Request.Unit)
	if standing := j.Standing(); standing != Ready {
		return fmt.Errorf("step %q is %s", j.Step, standing.Status())
	}
	if err := s.mayFire(j); err != nil {
		return fmt.Errorf("step %q cannot start: %w", j.Step, err)
	}
	return nil
}

// activation returns the unit and the inputs with which an attempt at the task starts.
func (s *State) activation(t Task) (unit string, inputs []event.Input) {
	if s.Step(t).Contract == nil {
		return "", nil
	}
	j := s.Work.Judge(t.Index, s.Work.Request.Unit)
	return j.Unit, j.Starting()
}

// provenance is Observed for an agent command, whose own actions Docket does not see.
func provenance(step *missions.Step) event.Provenance {
	if step.Agent != nil {
		return event.Reported
	}
	return event.Mediated
}

// unmet says which postcondition does not hold for what was written since a time, or "".
func (j Judgement) unmet(since int64) string {
	written := func(name string) bool { return j.output(name).exists() && j.output(name).written > since }
	judged := slices.Concat(j.Produces, j.MayProduce)
	for _, choice := range j.Choices {
		chosen := slices.DeleteFunc(slices.Clone(choice.Members), func(name string) bool { return !written(name) })
		if len(chosen) != 1 {
			return fmt.Sprintf("must produce exactly one of %s for its choice %q, and produced %d", strings.Join(choice.Members, ", "), choice.Name, len(chosen))
		}
		judged = append(judged, chosen...)
	}
	for _, name := range judged {
		for _, i := range j.output(name).byID() {
			if i.Status != event.Valid && i.Retired == "" {
				return fmt.Sprintf("left %s %s: %s", i.Ref, i.Status, firstViolation(&i.Version))
			}
			if i.takenFrom != "" && i.Written > since {
				return fmt.Sprintf("overwrote %s, which belonged to work unit %q", i.Ref, i.takenFrom)
			}
		}
	}
	if missing := slices.DeleteFunc(slices.Clone(j.Produces), written); len(missing) > 0 {
		return "did not produce " + strings.Join(missing, ", ")
	}
	return ""
}

func firstViolation(v *event.Version) string {
	switch more := len(v.Violations) + v.MoreViolations - 1; {
	case len(v.Violations) == 0:
		return "no reason was recorded"
	case more > 0:
		return fmt.Sprintf("%s (and %d more)", v.Violations[0], more)
	}
	return v.Violations[0].String()
}

// judgeContract says why an attempt that ended well has not met its contract, or returns nil.
func (s *State) judgeContract(a Attempt) *event.Failure {
	if s.Step(a.Task).Contract == nil {
		return nil
	}
	if unmet := s.Work.Judge(a.Task.Index, a.Unit).unmet(a.since); unmet != "" {
		return s.Fault(a.Task, event.EvaluationFailure, "each attempt must write its outputs, through its MCP tools or into "+missions.ArtifactsDir, "%s", unmet)
	}
	if s.Work.Request.Session && !a.Advanced {
		return s.Fault(a.Task, event.EvaluationFailure, "have the agent call the advance tool before it stops", "ended without advancing its session")
	}
	return nil
}

// fulfil records a success. Its outcome of each choice supersedes the earlier ones.
func (j Judgement) fulfil(c claim) {
	for _, choice := range j.Choices {
		for _, name := range choice.Members {
			if v := j.output(name); v.written <= c.since {
				for _, i := range v.instances {
					if i.Retired == "" && (j.Unit == "" || i.Unit == j.Unit || !j.work.namesUnit(name)) {
						j.work.retire(i, event.Superseded)
					}
				}
			}
		}
	}
	// What a step writes itself is no reason to run it again.
	inputs := slices.Clone(c.inputs)
	for k, in := range inputs {
		if slices.Contains(j.Outputs(), in.Type) {
			inputs[k].Digest = j.input(in.Type).digest(in.All)
		}
	}
	j.work.records[j.Job] = inputs
}

func (w *Work) namesUnit(name string) bool {
	mentions, _ := w.plan.Type(name).UnitUse()
	return mentions
}

// markOutputs retires, or with "" restores, the valid outputs written since a time.
func (j Judgement) markOutputs(since int64, why event.Retirement) {
	for _, name := range j.Outputs() {
		for _, i := range j.output(name).instances {
			if i.Written > since && i.Status == event.Valid {
				j.work.retire(i, why)
			}
		}
	}
}

// finishContract folds the outcome of an attempt at a step with a contract.
func (s *State) finishContract(a Attempt, p *event.AttemptFinished) {
	w := s.Work
	j := w.Judge(a.Task.Index, a.Unit)
	s.steps.finish(j.Index, false)
	switch {
	case p.Result == event.Succeeded:
		if p.Tree != "" {
			s.Tree = p.Tree
		}
		j.fulfil(a.claim())
		s.pauseIfAsked(a.Step)
	case p.Result == event.Failed && s.Plan.Open:
		// Other steps go on, and what it wrote counts, unless that tells of work now rolled back.
		if w.Failures[j.Index], w.FailedOutcomes[j.Step] = p.Failure, p; p.Tree != "" {
			j.markOutputs(a.since, event.Undone)
		}
	default:
		j.markOutputs(a.since, event.Undone)
		if w.Fired[j.Index]--; w.Fired[j.Index] <= 0 {
			delete(w.Fired, j.Index)
		}
		if p.Failure != nil {
			s.noteFailure(p.Failure, p)
		}
		if s.mayHaveReachedOutside(a) {
			s.Unsettled = append(s.Unsettled, a)
		}
	}
	s.syncSteps()
}

// acceptContract takes the operator's word that a stopped attempt did its work.
func (s *State) acceptContract(a Attempt) {
	j := s.Work.Judge(a.Task.Index, a.Unit)
	j.markOutputs(a.since, "")
	j.fulfil(a.claim())
	s.syncSteps()
}

// clone returns a copy of the work to try things on.
func (w *Work) clone() *Work {
	c := *w
	c.records, c.shelves = maps.Clone(w.records), make(map[string]*shelf, len(w.shelves))
	for name, sh := range w.shelves {
		c.shelves[name] = &shelf{byID: make(map[string]*Instance, len(sh.byID)), partial: sh.partial}
		for id, i := range sh.byID {
			c.shelves[name].byID[id] = new(*i)
		}
	}
	return &c
}

// Supposing returns the state as it would be, for reading only, if an open attempt succeeded.
func (s *State) Supposing(a *Attempt) *State {
	supposed := *s
	supposed.Work, supposed.Open = s.Work.clone(), nil
	supposed.Work.Judge(a.Task.Index, a.Unit).fulfil(a.claim())
	return &supposed
}

// Awaits lists the steps that the one at index comes after, and that are not done.
func (s *State) Awaits(index int) []string {
	return slices.DeleteFunc(slices.Clone(s.Plan.Steps[index].After), func(name string) bool { return s.StepDone(s.steps.index[name]) })
}

// Cascade lists the steps that would fire, once each, if each made what it must
// produce and nothing that it only may.
func (s *State) Cascade(unit string) (steps []int) {
	w, fired := s.Work.clone(), map[int]bool{}
	for now := s.Head.Seq + 1; ; now++ {
		j, ok := w.Next(unit, func(j Judgement) bool { return !fired[j.Index] })
		if !ok {
			return steps
		}
		fired[j.Index], steps = true, append(steps, j.Index)
		w.records[j.Job] = j.Starting()
		for _, name := range j.Produces {
			if w.shelves[name] != nil {
				w.put(event.Version{Ref: event.Ref{Type: name}, Status: event.Valid, Unit: j.Unit}, now)
			}
		}
	}
}
