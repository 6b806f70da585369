package engine

import (
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// A Standing says whether a step with a contract would fire, and if not, why not.
type Standing int

// The first that holds is a step's standing.
const (
	ScanIncomplete Standing = iota // blocked: files that bear on it could not be read
	Untriggered                    // waiting: its trigger does not hold
	InputLacking                   // blocked: a required type has no valid instance
	Current                        // waiting: its outputs are up to date
	InCycle                        // waiting: it needs its own products first
	Ready
)

// Status returns "ready", "blocked" or "waiting".
func (s Standing) Status() string {
	switch s {
	case Ready:
		return "ready"
	case ScanIncomplete, InputLacking:
		return "blocked"
	}
	return "waiting"
}

// A Judgement is a step with a contract, seen from one scope at one moment.
type Judgement struct {
	Index int
	event.Job
	*missions.Contract
	work *Work
}

// Judge returns the step at index as it stands for a unit, which counts only if
// the step is scoped.
func (w *Work) Judge(index int, unit string) Judgement {
	step := &w.plan.Steps[index]
	if !step.Contract.Scoped {
		unit = ""
	}
	return Judgement{Index: index, Job: event.Job{Step: step.Name, Unit: unit}, Contract: step.Contract, work: w}
}

func (j Judgement) input(name string) *view  { return j.work.view(name, viewKey{unit: j.Unit}) }
func (j Judgement) output(name string) *view { return j.work.view(name, viewKey{j.Unit, true}) }

// Standing classifies the step.
func (j Judgement) Standing() Standing {
	switch {
	case len(j.work.Unreadable) > 0 && len(j.Unscanned()) > 0:
		return ScanIncomplete
	case !j.Holds(j.Trigger):
		return Untriggered
	case slices.ContainsFunc(j.Requires, j.Lacks):
		return InputLacking
	case j.current():
		return Current
	case j.work.order(j.Scoped).cyclic[j.Index]:
		return InCycle
	}
	return Ready
}

// Lacks reports whether the type has no valid instance.
func (j Judgement) Lacks(name string) bool { return j.input(name).valid == 0 }

// Unscanned lists the partly known types that keep the step from being judged.
func (j Judgement) Unscanned() []string {
	names := slices.Clone(j.Requires)
	if j.holds(j.Trigger, true) {
		names = append(names, j.Trigger.Types()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !j.work.Partial(name) })
}

// Holds evaluates a trigger, or part of one.
func (j Judgement) Holds(t *missions.Trigger) bool { return j.holds(t, false) }

// holds, if hopeful, takes unread files to be whatever would satisfy the trigger.
func (j Judgement) holds(t *missions.Trigger, hopeful bool) bool {
	if t == nil {
		return true
	}
	if !t.IsLeaf() {
		decisive := t.Type == missions.AnyOf
		for i := range t.Conditions {
			if j.holds(&t.Conditions[i], hopeful) == decisive {
				return decisive
			}
		}
		return !decisive
	}
	switch v := j.input(t.Name); {
	case hopeful && v.partial:
		return true
	case t.Type == missions.OnArtifact:
		return v.valid > 0
	case t.Type == missions.OnInvalid:
		return v.broken > 0
	default:
		completed, ok := j.completion()
		return v.exists() && (!ok || completed < v.seen)
	}
}

// completion is the time of the step's oldest mandatory output type, each taken at
// its newest instance. There is none unless the outputs are all there and all valid.
func (j Judgement) completion() (at int64, ok bool) {
	if _, recorded := j.work.records[j.Job]; !recorded && !j.work.plan.Open {
		return 0, false // a mission does each step itself, whatever it finds
	}
	at = 1 << 62
	for _, name := range j.Produces {
		v := j.output(name)
		if v.partial || v.valid == 0 || v.broken > 0 {
			return 0, false
		}
		at = min(at, v.written)
	}
	for _, choice := range j.Choices {
		chosen := 0
		for _, name := range choice.Members {
			v := j.output(name)
			if v.partial || v.broken > 0 {
				return 0, false
			}
			if v.valid > 0 {
				chosen, at = chosen+1, min(at, v.written)
			}
		}
		if chosen != 1 {
			return 0, false
		}
	}
	return at, j.owesOutputs() && !slices.ContainsFunc(j.MayProduce, func(name string) bool { return j.output(name).broken > 0 })
}

func (j Judgement) owesOutputs() bool { return len(j.Produces)+len(j.Choices) > 0 }

// current is the firing rule: by the inputs of the last success if there was one,
// and else by what was recorded later.
func (j Judgement) current() bool {
	completed, complete := j.completion()
	recorded, succeeded := j.work.records[j.Job]
	switch {
	case !complete && (j.owesOutputs() || !succeeded):
		return false
	case slices.ContainsFunc(j.MayProduce, func(name string) bool { v := j.output(name); return v.broken > 0 || v.partial && v.exists() }):
		return false
	case !succeeded:
		return !slices.ContainsFunc(slices.Concat(j.Requires, j.Trigger.Types()), func(name string) bool {
			return j.input(name).exists() && j.input(name).seen > completed
		})
	}
	if slices.ContainsFunc(recorded, func(in event.Input) bool { return j.input(in.Type).digest(in.All) != in.Digest }) {
		return false
	}
	// A branch that has come true since then reopens the step too.
	return !slices.ContainsFunc(j.Starting(), func(now event.Input) bool {
		i := slices.IndexFunc(recorded, func(then event.Input) bool { return then.Type == now.Type })
		return i < 0 || now.All && !recorded[i].All && now.Digest != recorded[i].Digest
	})
}

// Starting returns the inputs that an attempt would start from: the required types,
// and those of the trigger's true branches.
func (j Judgement) Starting() (inputs []event.Input) {
	add := func(name string, all bool) {
		if i := slices.IndexFunc(inputs, func(in event.Input) bool { return in.Type == name }); i >= 0 {
			inputs[i].All = inputs[i].All || all
		} else {
			inputs = append(inputs, event.Input{Type: name, All: all})
		}
	}
	var walk func(t *missions.Trigger)
	walk = func(t *missions.Trigger) {
		switch {
		case t == nil || !j.Holds(t):
		case t.IsLeaf():
			add(t.Name, t.Type != missions.OnArtifact)
		default:
			for i := range t.Conditions {
				walk(&t.Conditions[i])
			}
		}
	}
	for _, name := range j.Requires {
		add(name, false)
	}
	walk(j.Trigger)
	for i, in := range inputs {
		inputs[i].Digest = j.input(in.Type).digest(in.All)
	}
	return inputs
}

// A Row is one step of a survey.
type Row struct {
	Judgement
	Standing Standing
	// Done says that nothing is owed: the step is current, or on a branch not taken.
	Done bool
}

// Survey classifies the steps of a scope, in their order.
func (w *Work) Survey(unit string) []Row {
	steps := w.stepsOf(unit)
	s := surveyor{rows: make([]Row, len(steps)), asked: make([]bool, len(steps)), makers: make(map[string][]int, len(steps))}
	for k, i := range steps {
		j := w.Judge(i, unit)
		s.rows[k] = Row{Judgement: j, Standing: j.Standing()}
		for _, name := range slices.Concat(j.Produces, j.Optional()) {
			s.makers[name] = append(s.makers[name], k)
		}
	}
	for k := range s.rows {
		s.done(k)
	}
	return s.rows
}

type surveyor struct {
	rows   []Row
	asked  []bool
	makers map[string][]int
}

func (s *surveyor) done(k int) bool {
	row := &s.rows[k]
	if s.asked[k] {
		return row.Done
	}
	switch s.asked[k] = true; {
	case row.Standing == Current:
		row.Done = true
	case row.Standing == Untriggered:
		row.Done = s.settled(row.Judgement, row.Trigger)
	case row.Standing == InputLacking && row.Trigger == nil:
		row.Done = slices.ContainsFunc(row.Requires, func(name string) bool { return s.passedOver(row.Judgement, name) })
	}
	return row.Done
}

// settled reports whether a false trigger waits for nothing that is still to come.
func (s *surveyor) settled(j Judgement, t *missions.Trigger) bool {
	switch t.Type {
	case missions.OnInvalid:
		return true
	case missions.OnArtifact, missions.OnChange:
		return t.Type == missions.OnChange && j.input(t.Name).exists() || s.passedOver(j, t.Name)
	}
	decisive := t.Type == missions.AllOf
	for i := range t.Conditions {
		if c := &t.Conditions[i]; !j.Holds(c) && s.settled(j, c) == decisive {
			return decisive
		}
	}
	return !decisive
}

// passedOver reports whether all steps that could make the type are done without having made it.
func (s *surveyor) passedOver(j Judgement, name string) bool {
	makers := s.makers[name]
	return !j.input(name).exists() && len(makers) > 0 && !slices.ContainsFunc(makers, func(k int) bool { return !s.done(k) })
}
