package engine

import (
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
)

// agentAttempt finds an open attempt whose effects an agent chooses.
func (s *State) agentAttempt(number int) (*Attempt, error) {
	a := s.OpenAttempt(number)
	switch {
	case a == nil:
		return nil, fmt.Errorf("attempt %d has no open intent", number)
	case !s.Step(a.Task).ChoosesEffects():
		return nil, fmt.Errorf("%s %q has only the effect that the plan declares", a.Phase, a.Step)
	}
	return a, nil
}

func (s *State) givePacket(p *event.PacketGiven) error {
	if _, err := s.agentAttempt(p.Attempt); err != nil {
		return err
	}
	s.Exposure.Fixture = s.Exposure.Fixture || p.Kind == event.FixtureKind
	return nil
}

// PermitModelCall says why the attempt may not call a model now, or returns nil.
func (s *State) PermitModelCall(a *Attempt) *event.Failure {
	switch budgets := &s.Plan.Budgets; {
	case budgets.MaxTokens > 0 && s.Tokens >= budgets.MaxTokens:
		return s.UsedUp(a.Task, "max_tokens", budgets.MaxTokens)
	case budgets.MaxToolTurns > 0 && a.answered && s.toolTurns >= budgets.MaxToolTurns:
		return s.UsedUp(a.Task, "max_tool_turns", int64(budgets.MaxToolTurns))
	}
	return nil
}

// UsedUp is the failure of a task that has reached one of the budgets.
func (s *State) UsedUp(t Task, budget string, limit int64) *event.Failure {
	return s.Fault(t, event.BudgetExceeded, "raise budgets."+budget+", then start a new run", "used up budgets.%s (%d)", budget, limit)
}

func (s *State) callModel(p *event.ModelCalled) error {
	a, err := s.agentAttempt(p.Attempt)
	if err != nil {
		return err
	}
	if p.Number != a.ModelCalls+1 {
		return fmt.Errorf("model call %d follows call %d", p.Number, a.ModelCalls)
	}
	if f := s.PermitModelCall(a); f != nil {
		return errors.New(f.Message)
	}
	// Going back to the model with what its last answer led to is a tool turn. A retry is not.
	if a.answered {
		s.toolTurns++
	}
	a.ModelCalls, a.answered, a.unanswered = p.Number, false, append(a.unanswered, p.Number)
	if used := (event.Model{Provider: p.Provider, Name: p.Model}); !slices.Contains(s.Models, used) {
		s.Models = append(s.Models, used)
	}
	return nil
}

// maxTokensPerCall keeps sums of tokens far from overflow.
const maxTokensPerCall = 1 << 32

func (s *State) answerModel(p *event.ModelAnswered) error {
	a := s.OpenAttempt(p.Attempt)
	switch {
	case a == nil || !slices.Contains(a.unanswered, p.Number):
		return fmt.Errorf("model call %d of attempt %d has no open intent", p.Number, p.Attempt)
	case min(p.InputTokens, p.OutputTokens) < 0 || max(p.InputTokens, p.OutputTokens) > maxTokensPerCall:
		return errors.New("its token counts are impossible")
	}
	a.unanswered = slices.DeleteFunc(a.unanswered, func(n int) bool { return n == p.Number })
	a.answered = a.answered || p.Whole()
	s.Tokens += p.InputTokens + p.OutputTokens
	return nil
}

// judgeAgent says why an agent's attempt is no success, whatever it changed.
func (s *State) judgeAgent(a Attempt) *event.Failure {
	switch limit := s.Plan.Budgets.MaxTokens; {
	case a.breach != nil:
		return s.Breach(a)
	case len(a.unanswered) > 0:
		return s.Fault(a.Task, event.ProviderFailure, "", "ended while its model call %d had no outcome", a.unanswered[0])
	case a.ModelCalls > 0 && limit > 0 && s.Tokens > limit:
		return s.UsedUp(a.Task, "max_tokens", limit)
	}
	return nil
}

// GoesOn reports whether the next attempt at an agent's step takes up the recorded
// turns of the one that ended so, rather than starting afresh.
func GoesOn(p *event.AttemptFinished) bool {
	return p.Result == event.Stopped || p.Result == event.Failed && (p.Failure.Class == event.ProviderFailure || p.Failure.Class == event.RateLimit)
}

// Feedback is the failed check that a repair sent back to an agent.
type Feedback struct {
	// Step is the index of the agent's step.
	Step    int
	Check   string
	Outcome *event.AttemptFinished
}

// sendBack reopens the last agent's step, and every step after it, when a check has failed.
func (s *State) sendBack() {
	if s.Stage != event.ForChecks || s.Failure.Class != event.EvaluationFailure || s.FailedOutcome == nil {
		return
	}
	for i, step := range slices.Backward(s.Plan.Steps) {
		if step.NamesAgent() && step.Contract == nil && !step.ReadOnly {
			s.Feedback = &Feedback{Step: i, Check: s.Failure.Step, Outcome: s.FailedOutcome}
			s.steps.reopen(i)
			s.Approvals = slices.DeleteFunc(s.Approvals, func(a Approval) bool { return a.Step != "" && !s.StepDone(s.steps.index[a.Step]) })
			return
		}
	}
}

// An inquiry is an agent's question for a person. It is put and answered as an
// approval is, and approves nothing.
type inquiry struct{ step, text string }
