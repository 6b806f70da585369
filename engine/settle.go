package engine

import (
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// mayHaveReachedOutside reports whether trying again could repeat an effect.
// Setup runs twice in every run, so it has to be repeatable.
func (s *State) mayHaveReachedOutside(a Attempt) bool {
	step := s.Step(a.Task)
	switch {
	case step.Repeatable || a.Phase == event.Setup || step.Write != nil:
		return false
	case a.goesOn: // what it finished is not done again
		return slices.ContainsFunc(a.unfinished, func(n int) bool { return slices.Contains(a.exposed, n) })
	case step.NamesAgent() && a.How == event.Mediated:
		return len(a.exposed) > 0
	}
	return s.porous(a) || len(a.exposed) > 0
}

// WouldRepeat names a step of plan that this run began in the same way, that may
// have reached the outside, and that neither succeeded nor was settled; or returns "".
func (s *State) WouldRepeat(plan *missions.Plan) string {
	for _, a := range slices.Concat(s.Unsettled, s.Open) {
		if a.Phase == event.Step && s.mayHaveReachedOutside(a) && slices.ContainsFunc(plan.Steps, func(step missions.Step) bool {
			return step.Name == a.Step && !step.Repeatable && slices.Equal(step.Run, s.Step(a.Task).Run)
		}) {
			return a.Step
		}
	}
	return ""
}

// porous reports whether a command of the attempt could have an effect outside.
func (s *State) porous(a Attempt) bool { return a.Network || !s.Sandbox.Contains }

func (s *State) requestSettlement(p *event.SettlementRequested) error {
	if err := firstOf(s.needStatus(Running), s.needQuiet()); err != nil {
		return err
	}
	if indexOfAttempt(s.Unsettled, p.Attempt) < 0 {
		return fmt.Errorf("attempt %d needs no settling", p.Attempt)
	}
	s.Status = Waiting
	return nil
}

// ErrCheckNotDone reports an attempt to pass a check by saying so.
var ErrCheckNotDone = errors.New("a check passes only by running")

// Settleable returns nil if a may be settled in that way.
func Settleable(a Attempt, as event.Settlement) error {
	switch {
	case as != event.Retry && as != event.Done && as != event.Fail:
		return fmt.Errorf("unknown settlement %q", as)
	case as == event.Done && a.Phase != event.Step:
		return ErrCheckNotDone
	}
	return nil
}

func (s *State) settle(p *event.AttemptSettled) error {
	i := indexOfAttempt(s.Unsettled, p.Attempt)
	if i < 0 {
		return fmt.Errorf("attempt %d needs no settling", p.Attempt)
	}
	a := s.Unsettled[i]
	if err := firstOf(s.needQuiet(), Settleable(a, p.As)); err != nil {
		return err
	}
	switch {
	case p.As == event.Done && s.Step(a.Task).Contract != nil:
		s.acceptContract(a)
	case p.As == event.Done:
		s.succeed(a.Task)
	case p.As == event.Fail:
		s.noteFailure(&event.Failure{
			Class: event.ToolFailure, Step: a.Step,
			Message: fmt.Sprintf("%s %q was settled as failed", a.Phase, a.Step),
		}, nil)
	}
	s.Unsettled = slices.Delete(s.Unsettled, i, i+1)
	if s.Status == Waiting && s.Question == nil {
		s.Status = Paused
	}
	return nil
}
