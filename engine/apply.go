package engine

import (
	"errors"
	"fmt"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// Illegal reports an event that the rules do not allow where it stands.
type Illegal struct {
	Seq int64
	Err error
}

func (e *Illegal) Error() string { return fmt.Sprintf("event %d: %v", e.Seq, e.Err) }
func (e *Illegal) Unwrap() error { return e.Err }

// Apply folds e into s. If e is not allowed, it returns an [*Illegal] and leaves
// s as it was.
func Apply(s *State, e event.Event) error {
	if err := s.apply(e); err != nil {
		return &Illegal{Seq: e.Seq, Err: fmt.Errorf("%s: %w", e.Data.Type(), err)}
	}
	s.Head, s.UpdatedAt = e.Head, e.Time
	switch e.Data.(type) {
	case *event.AttemptFinished, *event.WorkspacePrepared:
		s.WorkedAt = e.Time
	}
	return nil
}

func (s *State) apply(e event.Event) error {
	opened, isOpening := e.Data.(*event.RunOpened)
	switch {
	case isOpening != (s.Opened == nil):
		return errors.New("a run opens once, with its first event")
	case isOpening:
		return s.open(e, opened)
	case e.Run != s.Run:
		return fmt.Errorf("it belongs to run %s, not %s", e.Run, s.Run)
	case s.Status.Ended():
		return fmt.Errorf("the run is already %s", s.Status)
	case e.Time.Before(s.UpdatedAt):
		return errors.New("it is dated before the event that it follows")
	case s.Opened.Kind == event.Observed:
		return s.observe(e)
	}
	switch p := e.Data.(type) {
	case *event.AttemptStarted:
		return s.startAttempt(p)
	case *event.AttemptFinished:
		return s.finishAttempt(p)
	case *event.PacketGiven:
		return s.givePacket(p)
	case *event.ModelCalled:
		return s.callModel(p)
	case *event.ModelAnswered:
		return s.answerModel(p)
	case *event.ProviderDropped:
		_, err := s.agentAttempt(p.Attempt)
		return err
	case *event.ProgramLaunched, *event.ProgramAttached, *event.CallObserved, *event.ResultObserved, *event.ConnectionRequested:
		return s.watch(p)
	case *event.EffectStarted:
		return s.startEffect(p)
	case *event.EffectFinished:
		return s.finishEffect(p)
	case *event.EffectRefused:
		return s.refuseEffect(p)
	case *event.SettlementRequested:
		return s.requestSettlement(p)
	case *event.AttemptSettled:
		return s.settle(p)
	case *event.ApprovalRequested:
		return s.ask(e, p)
	case *event.ApprovalGranted:
		return s.answer(e, &p.Answer, true)
	case *event.ApprovalRejected:
		return s.answer(e, &p.Answer, false)
	case *event.WorkspacePrepared:
		return s.prepare(p)
	case *event.ChangeAdopted:
		return s.adopt(e.Actor, p)
	case *event.ChangeSetAside:
		return errors.Join(s.needQuiet(), needObjectID(p.Tree))
	case *event.PauseRequested:
		return s.requestPause(p)
	case *event.RunPaused:
		return s.pause()
	case *event.RunResumed:
		return s.resume(p)
	case *event.CancelRequested:
		s.Cancel = &Cancellation{By: e.Actor, Reason: p.Reason}
		return nil
	case *event.RunCancelled:
		return s.cancel()
	case *event.RunFailed:
		return s.fail(p)
	case *event.RunRepaired:
		return s.repair()
	case *event.RunCompleted:
		return s.complete(p)
	}
	return s.applyWork(e)
}

func (s *State) needStatus(want Status) error {
	if s.Status != want {
		return fmt.Errorf("the run is %s, not %s", s.Status, want)
	}
	return nil
}

// needQuiet requires that every intent has its outcome.
func (s *State) needQuiet() error {
	if len(s.Open) > 0 {
		return fmt.Errorf("attempt %d has no outcome", s.Open[0].Attempt)
	}
	return nil
}

// needWorking requires that nothing stands in the way of more work.
func (s *State) needWorking() error {
	switch {
	case !s.approved:
		return errors.New("the plan has not been approved")
	case s.Status != Running:
		return s.needStatus(Running)
	case s.Failure != nil:
		return errors.New("the run has a failure that was not repaired")
	case s.Cancel != nil:
		return errors.New("the run is being cancelled")
	case s.Pause != nil:
		return errors.New("the run is being paused")
	case len(s.Unsettled) > 0:
		return fmt.Errorf("attempt %d has not been settled", s.Unsettled[0].Attempt)
	}
	return nil
}

func (s *State) needTree(tree string) error {
	if tree != s.Tree {
		return fmt.Errorf("it names tree %s, but the run's tree is %s", tree, s.Tree)
	}
	return nil
}

// needObjectID keeps anything but a git id from reaching a git command line.
func needObjectID(id string) error {
	if len(id) != 40 && len(id) != 64 || !chain.IsHex(id) {
		return fmt.Errorf("%q is not a git object id", id)
	}
	return nil
}

// firstOf returns the first failed requirement.
func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
