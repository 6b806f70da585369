package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// Work is the part of a run's state that contracts need. A plan with none has no Work.
type Work struct {
	Artifacts
	// Request is what the operator last asked for.
	Request event.WorkRequested
	// Resting says that the run waits only because no step was left to start.
	Resting bool
	// Failures are those of this sitting, by step, in an open run. Those steps are passed over.
	Failures map[int]*event.Failure
	// FailedOutcomes holds their outcomes, by the step's name.
	FailedOutcomes map[string]*event.AttemptFinished
	// Fired counts this sitting's attempts, by step.
	Fired map[int]int

	plan    *missions.Plan
	orders  map[bool]*order
	records map[event.Job][]event.Input
	claims  map[event.Job]claim
	// worked holds the units, or "", in whose scope a step was tried.
	worked map[string]bool
}

// A claim is a step taken up at some time, from some inputs.
type claim struct {
	since  int64
	inputs []event.Input
}

type order struct {
	steps  []int
	cyclic map[int]bool
}

func newWork(plan *missions.Plan) *Work {
	return &Work{
		Artifacts: newArtifacts(plan), Failures: map[int]*event.Failure{}, Fired: map[int]int{}, plan: plan,
		FailedOutcomes: map[string]*event.AttemptFinished{},
		orders:         map[bool]*order{}, records: map[event.Job][]event.Input{}, claims: map[event.Job]claim{}, worked: map[string]bool{},
	}
}

func (w *Work) order(scoped bool) *order {
	if w.orders[scoped] == nil {
		sorted := w.plan.Order(scoped)
		w.orders[scoped] = &order{steps: sorted.Steps, cyclic: map[int]bool{}}
		for _, i := range slices.Concat(sorted.Cycles...) {
			w.orders[scoped].cyclic[i] = true
		}
	}
	return w.orders[scoped]
}

// stepsOf lists a scope's steps in order. A mission needs its unscoped ones in any scope.
func (w *Work) stepsOf(unit string) []int {
	if w.plan.Open {
		return w.order(unit != "").steps
	}
	return slices.Concat(w.order(false).steps, w.order(true).steps)
}

// Concluded reports whether the run has an answer. An open run has one while it
// rests with nothing owed wherever work was begun, though new artifacts may wake it.
func (s *State) Concluded() bool {
	if s.Status.Finished() || !s.Plan.Open || !s.Work.Resting {
		return s.Status.Finished()
	}
	units := slices.Collect(maps.Keys(s.Work.worked))
	if len(units) == 0 {
		units = []string{s.Work.Request.Unit}
	}
	return len(s.Work.Failures) == 0 && !slices.ContainsFunc(units, func(unit string) bool {
		return slices.ContainsFunc(s.Work.Survey(unit), func(row Row) bool { return !row.Done })
	})
}

// openWork readies a run whose plan has contracts. An open run rests until work is asked for.
func (s *State) openWork() {
	if s.Work = newWork(s.Plan); s.Plan.Open {
		s.Status, s.Work.Resting = Waiting, true
	}
	s.syncSteps()
}

// syncSteps tells a mission's graph which of its steps with contracts are done.
func (s *State) syncSteps() {
	if s.Work == nil || s.Plan.Open {
		return
	}
	for _, row := range s.Work.Survey(s.Work.Request.Unit) {
		node := &s.steps.nodes[row.Index]
		node.done = row.Done && !node.busy
	}
	if s.steps.recount(); s.steps.left > 0 && s.Stage == event.ForChecks {
		s.forgetWorkspace()
	}
}

var errOutOfPlace = errors.New("it has no place in a run")

// applyWork folds the events that only a run with contracts has.
func (s *State) applyWork(e event.Event) (err error) {
	w := s.Work
	if w == nil {
		return errOutOfPlace
	}
	switch p := e.Data.(type) {
	case *event.ArtifactsScanned:
		err = w.scanned(p, e.Seq)
	case *event.ArtifactDelivered:
		if err = s.Deliverable(p); err == nil {
			w.put(p.Artifact, e.Seq)
		}
	case *event.ArtifactRefused:
		_, err = s.jobOf(p.Attempt, p.Job)
	case *event.WorkRequested:
		err = s.request(p)
	case *event.RunRested:
		err = s.rest()
	case *event.StepClaimed:
		err = s.claim(p, e.Seq)
	case *event.StepAdvanced:
		err = s.advance(p)
	case *event.WorkInherited:
		err = s.inherit(p)
	default:
		return errOutOfPlace
	}
	if err == nil {
		s.syncSteps()
	}
	return err
}

func (s *State) request(p *event.WorkRequested) error {
	switch {
	case s.Status == Failed:
		return s.needStatus(Waiting)
	case s.Plan.Open != (len(p.Agent) > 0) || !s.Plan.Open && (p.Once || p.Session):
		return errors.New("an open run needs an agent command, and a mission takes only a work unit")
	}
	if err := s.needQuiet(); err != nil {
		return err
	}
	s.Work.Request = *p
	s.Work.newSitting()
	return nil
}

func (w *Work) newSitting() {
	clear(w.Failures)
	clear(w.FailedOutcomes)
	clear(w.Fired)
}

func (s *State) rest() error {
	if err := firstOf(s.needWorking(), s.needQuiet()); err != nil {
		return err
	}
	if i, ok := s.nextStep(readers, writers, questions); ok {
		return fmt.Errorf("step %q is ready", s.Plan.Steps[i].Name)
	}
	s.Status, s.Work.Resting = Waiting, true
	return nil
}

// Resting reports whether the run waits only because no step was left to start.
func (s *State) Resting() bool { return s.Work != nil && s.Work.Resting && s.Status == Waiting }

// Job finds a step with a contract, and checks that the unit suits its scope.
func (s *State) Job(job event.Job) (Judgement, error) {
	i, known := s.steps.index[job.Step]
	switch {
	case !known || s.Plan.Steps[i].Contract == nil:
		return Judgement{}, fmt.Errorf("the plan has no step %q with a contract", job.Step)
	case s.Plan.Steps[i].Contract.Scoped && job.Unit == "":
		return Judgement{}, fmt.Errorf("%q is scoped, so it needs a work unit", job.Step)
	case !s.Plan.Steps[i].Contract.Scoped && job.Unit != "":
		return Judgement{}, fmt.Errorf("%q is not scoped, so it takes no work unit", job.Step)
	}
	return s.Work.Judge(i, job.Unit), nil
}

// jobOf also requires the job to be the attempt's. Only an open run has work outside attempts.
func (s *State) jobOf(attempt int, job event.Job) (Judgement, error) {
	if a := s.OpenAttempt(attempt); (attempt != 0 || !s.Plan.Open) && (a == nil || a.Phase != event.Step || a.Job() != job || a.Advanced) {
		return Judgement{}, fmt.Errorf("attempt %d is not at work on %q", attempt, job.Step)
	}
	return s.Job(job)
}

// Deliverable returns nil if the job may write this output, and otherwise why not.
func (s *State) Deliverable(p *event.ArtifactDelivered) error {
	j, err := s.jobOf(p.Attempt, p.Job)
	v := &p.Artifact
	if err := firstOf(err, s.Work.check(v)); err != nil {
		return err
	}
	switch old := s.Work.Get(v.Ref); {
	case !slices.Contains(j.Outputs(), v.Type):
		return fmt.Errorf("%s is not an output of %q", v.Type, j.Step)
	case v.Status != event.Valid:
		return fmt.Errorf("%s is %s", v.Ref, v.Status)
	case j.Unit != "" && v.Unit != "" && v.Unit != j.Unit:
		return fmt.Errorf("%s names work unit %q, but the work is on %q", v.Ref, v.Unit, j.Unit)
	case old != nil && old.Unit != v.Unit && old.Unit != "":
		return fmt.Errorf("%s belongs to work unit %q; choose another instance_id", v.Ref, old.Unit)
	case old != nil && old.Unit != v.Unit && old.Status == event.Valid:
		return fmt.Errorf("%s is shared by all work units; choose another instance_id", v.Ref)
	}
	return nil
}

func (s *State) claim(p *event.StepClaimed, now int64) error {
	j, err := s.jobOf(0, p.Job)
	if err != nil {
		return err
	}
	held, isHeld := s.Work.claims[p.Job]
	switch standing := j.Standing(); {
	case p.Renewed && !isHeld:
		return fmt.Errorf("%q was not claimed", p.Step)
	case standing != Ready && !p.Renewed:
		return fmt.Errorf("%q is %s", p.Step, standing.Status())
	case !slices.Equal(p.Inputs, j.Starting()):
		return errors.New("its inputs are not the artifacts as they stand")
	case !p.Renewed:
		held.since = now
	}
	s.Work.claims[p.Job], s.Work.worked[p.Unit] = claim{held.since, p.Inputs}, true
	return nil
}

// Renewal returns the event that brings a claim's inputs up to date, or nil if they are.
// Once its own outputs have turned its trigger off, a claim keeps the inputs it had.
func (s *State) Renewal(j Judgement) *event.StepClaimed {
	held, isHeld := s.Work.claims[j.Job]
	if inputs := j.Starting(); isHeld && j.Holds(j.Trigger) && !slices.Equal(held.inputs, inputs) {
		return &event.StepClaimed{Job: j.Job, Inputs: inputs, Renewed: true}
	}
	return nil
}

// Advanceable returns nil if the claim or the attempt has met its step's
// postconditions. The step is judged as it was admitted, whatever its trigger says now.
func (s *State) Advanceable(p *event.StepAdvanced) error {
	_, _, err := s.advancing(p)
	return err
}

func (s *State) advancing(p *event.StepAdvanced) (Judgement, claim, error) {
	j, err := s.jobOf(p.Attempt, p.Job)
	if err != nil {
		return j, claim{}, err
	}
	held, isHeld := s.Work.claims[p.Job]
	if a := s.OpenAttempt(p.Attempt); a != nil {
		held = a.claim()
	} else if !isHeld {
		return j, held, fmt.Errorf("%q was not claimed", p.Step)
	}
	if unmet := j.unmet(held.since); unmet != "" {
		return j, held, fmt.Errorf("%q %s", p.Step, unmet)
	}
	return j, held, nil
}

func (s *State) advance(p *event.StepAdvanced) error {
	j, held, err := s.advancing(p)
	if err != nil {
		return err
	}
	if a := s.OpenAttempt(p.Attempt); a != nil {
		a.Advanced = true // the attempt's outcome decides whether it counts
		return nil
	}
	delete(s.Work.claims, p.Job)
	j.fulfil(held)
	return nil
}

// Legacy returns what a successor with this plan takes over: every artifact of a
// type that it keeps, and the record of each step whose own contract is unchanged.
func (s *State) Legacy(plan *missions.Plan) *event.WorkInherited {
	legacy := &event.WorkInherited{}
	for _, t := range plan.Types {
		for _, i := range s.Work.Visible(t.Name, "") {
			kept := i.Instance
			kept.Seen, kept.Written = kept.Seen-s.Head.Seq-1, kept.Written-s.Head.Seq-1
			legacy.Artifacts = append(legacy.Artifacts, kept)
		}
	}
	units := map[string][]string{}
	for job := range s.Work.records {
		units[job.Step] = append(units[job.Step], job.Unit)
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if units[step.Name] == nil || plan.ContractDigest(step) != s.Plan.ContractDigest(&s.Plan.Steps[s.steps.index[step.Name]]) {
			continue
		}
		for _, unit := range slices.Sorted(slices.Values(units[step.Name])) {
			job := event.Job{Step: step.Name, Unit: unit}
			legacy.Records = append(legacy.Records, event.Record{Job: job, Inputs: s.Work.records[job]})
		}
	}
	return legacy
}

func (s *State) inherit(p *event.WorkInherited) error {
	if !s.Plan.Open || s.Opened.Parent == nil || s.Head.Seq != 1 {
		return errors.New("an open run inherits only right after the opening that names its parent")
	}
	for _, i := range p.Artifacts {
		if err := s.Work.check(&i.Version); err != nil {
			return err
		}
		if i.Written >= 0 || i.Seen > i.Written || !slices.Contains([]event.Retirement{"", event.Superseded, event.Undone}, i.Retired) {
			return fmt.Errorf("%s has an impossible past", i.Ref)
		}
	}
	for _, record := range p.Records {
		if _, err := s.Job(record.Job); err != nil {
			return err
		}
	}
	for _, i := range p.Artifacts {
		s.Work.put(i.Version, 0).Instance = i
	}
	for _, record := range p.Records {
		s.Work.records[record.Job], s.Work.worked[record.Unit] = record.Inputs, true
	}
	return nil
}
