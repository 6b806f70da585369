package engine

import (
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
)

// MaxParallel bounds the read-only steps that run together.
const MaxParallel = 32

// startable finds the named task, if it may start now.
func (s *State) startable(phase event.Phase, name string) (Task, error) {
	if err := s.needWorking(); err != nil {
		return Task{}, err
	}
	if s.inquiry != nil {
		return Task{}, errors.New("an agent's question has no answer")
	}
	if s.Stage == "" || s.Stage != s.wantedStage() {
		return Task{}, errors.New("no workspace has been prepared for it")
	}
	task, inList := s.nextInList()
	if !inList {
		i, known := s.steps.index[name]
		if !known || !s.steps.isReady(i) || laneOf(&s.Plan.Steps[i]) == questions {
			return task, fmt.Errorf("%s %q is not ready", phase, name)
		}
		task = Task{event.Step, i}
	}
	if task.Phase != phase || s.Step(task).Name != name {
		return task, fmt.Errorf("%s %q is out of turn", phase, name)
	}
	if err := s.needFiring(task); err != nil {
		return task, err
	}
	if len(s.Open) > 0 && (!s.sharesWorktree(task) || !s.sharesWorktree(s.Open[0].Task) || len(s.Open) >= MaxParallel) {
		return task, fmt.Errorf("it cannot run beside attempt %d", s.Open[0].Attempt)
	}
	if f := s.overBudget(task); f != nil {
		return task, errors.New(f.Message)
	}
	return task, nil
}

// nextInList returns the setup entry or check whose turn it is.
func (s *State) nextInList() (Task, bool) {
	switch {
	case s.setupDone < len(s.Plan.Setup):
		return Task{event.Setup, s.setupDone}, true
	case s.Stage == event.ForChecks && s.ChecksPassed < len(s.Plan.Checks):
		return Task{event.Check, s.ChecksPassed}, true
	}
	return Task{}, false
}

func (s *State) sharesWorktree(t Task) bool { return t.Phase == event.Step && s.Step(t).ReadOnly }

func (s *State) startAttempt(p *event.AttemptStarted) error {
	task, err := s.startable(p.Phase, p.Step)
	if err := firstOf(err, s.needTree(p.Tree)); err != nil {
		return err
	}
	if f := s.Permit(task, &p.Effect); f != nil {
		return errors.New(f.Message)
	}
	step := s.Step(task)
	switch unit, inputs := s.activation(task); {
	case p.Unit != unit || !slices.Equal(p.Inputs, inputs):
		return errors.New("its unit and inputs are not the artifacts as they stand")
	case p.Attempt != s.Attempts+1:
		return fmt.Errorf("attempt %d follows attempt %d", p.Attempt, s.Attempts)
	case p.Sandbox != s.Sandbox.Name || p.Network != (len(step.Network) > 0) ||
		p.How != provenance(step) && (p.How != event.Mediated || !step.NamesAgent()):
		return errors.New("its confinement is not what the run and the plan say")
	}
	if step.Contract != nil {
		s.Work.Fired[task.Index]++
		s.Work.worked[p.Unit] = true
	}
	if p.Effect.Command != nil || step.Agent != nil {
		s.Exposure.Unconfined = s.Exposure.Unconfined || p.Sandbox == event.NoSandbox
		s.Exposure.Network = s.Exposure.Network || p.Network || p.Sandbox == event.NoSandbox
	}
	if task.Phase == event.Step {
		s.steps.start(task.Index)
	}
	s.Attempts++
	s.Open = append(s.Open, Attempt{Task: task, AttemptStarted: p, since: s.Head.Seq + 1, spentBeforeMS: s.SpentMS})
	return nil
}

func (s *State) refuseEffect(p *event.EffectRefused) error {
	if _, err := s.startable(p.Phase, p.Step); err != nil {
		return err
	}
	if !p.Failure.Class.Known() {
		return fmt.Errorf("unknown failure class %q", p.Failure.Class)
	}
	s.noteFailure(&p.Failure, nil)
	return nil
}

func indexOfAttempt(attempts []Attempt, number int) int {
	return slices.IndexFunc(attempts, func(a Attempt) bool { return a.Attempt == number })
}

func (s *State) finishAttempt(p *event.AttemptFinished) error {
	i := indexOfAttempt(s.Open, p.Attempt)
	if i < 0 {
		return fmt.Errorf("attempt %d has no open intent", p.Attempt)
	}
	a := s.Open[i]
	if err := s.checkOutcome(a, p); err != nil {
		return err
	}
	s.Open = slices.Delete(s.Open, i, i+1)
	s.SpentMS = max(s.SpentMS, a.spentBeforeMS+p.DurationMS)
	if a.goesOn = s.Step(a.Task).NamesAgent() && a.How == event.Mediated && GoesOn(p); p.Question != "" {
		s.inquiry = &inquiry{a.Step, p.Question}
	}
	if s.Step(a.Task).Contract != nil {
		s.finishContract(a, p)
		return nil
	}
	if p.Result == event.Succeeded {
		if a.Phase == event.Check {
			s.LeftByChecks = p.Tree
		} else if p.Tree != "" {
			s.Tree = p.Tree
		}
		s.succeed(a.Task)
		return nil
	}
	s.LeftByChecks = ""
	if a.Phase == event.Step {
		s.steps.finish(a.Task.Index, false)
	}
	if p.Failure != nil {
		s.noteFailure(p.Failure, p)
	}
	if s.mayHaveReachedOutside(a) {
		s.Unsettled = append(s.Unsettled, a)
	}
	return nil
}

// maxDurationMS keeps sums of durations far from overflow.
const maxDurationMS = 1 << 40

// checkOutcome requires an outcome to agree with itself, and a success to be one.
func (s *State) checkOutcome(a Attempt, p *event.AttemptFinished) error {
	limit := s.Plan.Budgets.MaxOutputBytes
	for _, stream := range [...]*event.Stream{p.Stdout, p.Stderr} {
		if stream != nil && (stream.Size > limit || stream.CutAt > stream.Size || min(stream.CutAt, stream.Omitted) < 0) {
			return fmt.Errorf("its output does not fit budgets.max_output_bytes (%d)", limit)
		}
	}
	if p.Tree != "" {
		if err := needObjectID(p.Tree); err != nil {
			return err
		}
	}
	switch {
	case p.DurationMS < 0 || p.DurationMS > maxDurationMS:
		return errors.New("its duration is impossible")
	case p.Tree != "" && s.Tree == "":
		return errors.New("the run has no tree")
	case (p.StoppedBy == event.ByQuestion) != (p.Question != "") || p.Question != "" && (!s.Step(a.Task).NamesAgent() || !s.Step(a.Task).Agent.MayAsk):
		return errors.New("it asks a question that its step may not")
	case (p.Tree == "") != (len(p.Changes) == 0):
		return errors.New("its tree and its list of changes disagree")
	case (p.Result == event.Failed) != (p.Failure != nil) || (p.Result == event.Stopped) != (p.StoppedBy != ""):
		return errors.New("its result and its reason disagree")
	}
	switch p.Result {
	case event.Succeeded:
		if f := s.Judge(a, p); f != nil {
			return errors.New("it is recorded as a success, but " + f.Message)
		}
	case event.Failed:
		if !p.Failure.Class.Known() {
			return fmt.Errorf("unknown failure class %q", p.Failure.Class)
		}
	case event.Stopped:
		if !slices.Contains([]event.Cause{event.ByInterrupt, event.ByPause, event.ByCancel, event.ByCrash, event.ByQuestion}, p.StoppedBy) {
			return fmt.Errorf("unknown cause %q", p.StoppedBy)
		}
	default:
		return fmt.Errorf("unknown result %q", p.Result)
	}
	return nil
}

func (s *State) succeed(t Task) {
	switch t.Phase {
	case event.Setup:
		s.setupDone++
	case event.Check:
		s.ChecksPassed++
	case event.Step:
		if s.steps.finish(t.Index, true); s.Feedback != nil && s.Feedback.Step == t.Index {
			s.Feedback = nil
		}
		s.pauseIfAsked(s.Step(t).Name)
	}
}

func (s *State) pauseIfAsked(succeeded string) {
	if s.pauseAfter == succeeded {
		s.pauseAfter = ""
		if s.Pause == nil {
			s.Pause = &event.PauseRequested{}
		}
	}
}
