package engine

import (
	"fmt"
	"time"

	"example.com/docket/engine/event"
)

// A Decision is what a runner should do next: one of the types below.
type Decision interface{ decision() }

type (
	// Record an event that needs no action.
	Record struct{ Event event.Payload }
	// Prepare a fresh workspace.
	Prepare struct{ Stage event.Stage }
	// Start an attempt at the task.
	Start struct{ Task Task }
	// Collect the outputs and complete the run.
	Collect struct{}
	// Wait for an open attempt to finish.
	Wait struct{}
	// Stop, since the run is not running.
	Stop struct{}
)

func (Record) decision()  {}
func (Prepare) decision() {}
func (Start) decision()   {}
func (Collect) decision() {}
func (Wait) decision()    {}
func (Stop) decision()    {}

// Decide returns the next thing to do. Whatever it returns, [Apply] allows.
func Decide(s *State, now time.Time) Decision {
	if len(s.Open) > 0 && s.Status == Running {
		return s.decideBeside()
	}
	switch {
	case s.Status.Ended():
		return Stop{}
	case s.Cancel != nil:
		return Record{&event.RunCancelled{}}
	case s.Failure != nil && s.Status != Failed:
		return Record{&event.RunFailed{Failure: *s.Failure}}
	case s.Question != nil && s.Question.Expired(now):
		return Record{&event.RunFailed{Failure: event.Failure{
			Class: event.Timeout, Step: s.Question.Step,
			Message: fmt.Sprintf("the question of step %q expired unanswered", s.Question.Step),
		}}}
	case s.Status != Running:
		return Stop{}
	case s.Pause != nil:
		return Record{&event.RunPaused{}}
	case !s.approved:
		return Record{&event.ApprovalRequested{Subject: s.subject("")}}
	case len(s.Unsettled) > 0:
		return Record{&event.SettlementRequested{Attempt: s.Unsettled[0].Attempt}}
	case s.inquiry != nil:
		return Record{&event.ApprovalRequested{Subject: s.subject(s.inquiry.step)}}
	}
	return s.decideWork()
}

// decideBeside adds a read-only step to those already running, if it can.
func (s *State) decideBeside() Decision {
	if i, ok := s.nextStep(readers); ok {
		if task, err := s.startable(event.Step, s.Plan.Steps[i].Name); err == nil {
			return Start{task}
		}
	}
	return Wait{}
}

func (s *State) decideWork() Decision {
	stage := s.wantedStage()
	step, hasStep := s.nextStep(readers, writers)
	if !hasStep && stage == event.ForSteps {
		// A question is put last, so that the tree cannot change while it is open.
		i, asks := s.steps.first(questions)
		if !asks {
			return Record{&event.RunRested{}}
		}
		return Record{&event.ApprovalRequested{Subject: s.subject(s.Plan.Steps[i].Name)}}
	}
	if stage == "" {
		return Collect{}
	}
	if stage != s.Stage {
		return Prepare{stage}
	}
	task, ok := s.nextInList()
	switch {
	case !ok && !hasStep:
		return Collect{}
	case !ok:
		task = Task{event.Step, step}
	}
	if f := s.overBudget(task); f != nil {
		return Record{&event.RunFailed{Failure: *f}}
	}
	return Start{task}
}

// Intent returns the event that starts the task with this effect, or refuses it.
func (s *State) Intent(t Task, effect event.Effect) event.Payload {
	step := s.Step(t)
	if f := s.Permit(t, &effect); f != nil {
		return &event.EffectRefused{Phase: t.Phase, Step: step.Name, Effect: effect, Failure: *f}
	}
	unit, inputs := s.activation(t)
	return &event.AttemptStarted{
		Attempt: s.Attempts + 1, Phase: t.Phase, Step: step.Name, Tree: s.Tree, Effect: effect,
		Sandbox: s.Sandbox.Name, Network: len(step.Network) > 0, How: provenance(step), Unit: unit, Inputs: inputs,
	}
}
