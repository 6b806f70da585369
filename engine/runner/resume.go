package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
	"example.com/docket/worktree"
)

// A Resumption says how a stopped run is to go on.
type Resumption struct {
	Options
	// Repair reopens the work that failed.
	Repair bool
	// Settle answers for every attempt that may have reached the outside.
	Settle event.Settlement
	// Edits says what becomes of changes that a person made in the worktree.
	Edits EditsChoice
}

// maxClockLag is how far the clock may be behind a run's last event. Within it,
// events keep the last event's time until the clock catches up.
const maxClockLag = time.Minute

// Resume goes on with a run from its log alone, and returns as [Home.Start] does.
// A run that cannot go on is returned as it stands.
func (h *Home) Resume(ctx context.Context, run string, o Resumption) (*engine.State, error) {
	r, err := h.takeOver(run, o.Observer)
	if err != nil {
		return nil, err
	}
	defer r.close()
	s := r.state
	if err := needRunner(s); err != nil {
		return nil, err
	}
	if o.Repair {
		if err := repairable(s); err != nil {
			return s, err
		}
	} else if s.Status.Finished() {
		return s, nil
	}
	if err := r.equip(ctx, o); err != nil {
		return s, err
	}
	if err := r.gather(); err != nil {
		return s, err
	}
	if err := r.recoverAttempts(ctx); err != nil {
		return s, err
	}
	if err := r.reviewEdits(ctx, o.Edits); err != nil {
		return s, err
	}
	if err := r.commit(func(b *batch) error { return r.reopen(b, o) }); err != nil {
		return s, err
	}
	return s, r.drive(ctx)
}

// takeOver locks a run and folds it.
func (h *Home) takeOver(run string, observer Observer) (*session, error) {
	l, err := h.lockRun(run)
	if err != nil {
		return nil, err
	}
	j, err := h.openJournal(run)
	if err != nil {
		l.release()
		return nil, err
	}
	r := newSession(j, observer)
	return r, r.hold(l, nil)
}

func repairable(s *engine.State) error {
	fork := fmt.Sprintf("go on from its last good tree with `docket fork %s MISSION`", s.Run)
	switch err := s.Repairable(); {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrRepairBudget):
		return problem(Denied, "repair_budget_exceeded", fork, "run %s cannot be repaired again: %v", s.Run, err)
	case errors.Is(err, engine.ErrNotRepairable):
		return problem(Denied, "repair_not_allowed", "change the mission, then "+fork, "run %s: %v", s.Run, err)
	}
	return problem(Denied, "repair_not_allowed", "only a failed run is repaired; a stopped one goes on with `docket resume`",
		"run %s has not failed: it is %s", s.Run, s.Status)
}

// equip checks the request and gets what acting needs, before anything is recorded.
func (r *session) equip(ctx context.Context, o Resumption) (err error) {
	s := r.state
	if err := errors.Join(r.home.needClock(s), NeedStep(s.Plan, o.PauseAfter)); err != nil {
		return err
	}
	if s.Question == nil || o.Approve != "" {
		if err := needSecrets(s.Plan); err != nil {
			return err
		}
	}
	var more []string
	if s.Plan.Open {
		r.finishFirst, more = o.FinishFirst, cmp.Or(o.Work, &s.Work.Request).Redact
		if r.redactor, err = newRedactor(s.Plan, more...); err != nil {
			return err
		}
		if o.Work != nil && r.redactor.Contains([]byte(strings.Join(o.Work.Agent, "\n"))) {
			return badInput("secret_in_plan", "pass it in a variable named in policy.secrets",
				"the agent command holds a secret or something shaped like a token, which evidence cannot store")
		}
	}
	if err := r.useAgents(s.Plan, o.Agents, s.Opened.Fixture, more...); err != nil {
		return err
	}
	// Going unconfined was chosen for the work in hand, and is never fallen back to.
	if o.Sandbox == "" && s.Sandbox.Name == event.NoSandbox && o.Work == nil {
		o.Sandbox = sandbox.None
	}
	if r.mechanism, err = sandbox.Choose(o.Sandbox); err != nil {
		return err
	}
	return r.findFiles(ctx)
}

// findFiles opens the run's store, and its repository if that is still there.
func (r *session) findFiles(ctx context.Context) (err error) {
	s := r.state
	if s.Plan.Open {
		return r.findProjectFiles(ctx)
	}
	path := s.Opened.Repository.Path
	if r.store, err = r.home.Store(ctx, s); err != nil {
		return err
	}
	if source, err := worktree.Find(ctx, path); err == nil && source.Root == path {
		r.source = source
	} else if s.Plan.Workspace == missions.InPlace {
		return badInput("repository_gone", "put the repository back, or end the run with `docket cancel`",
			"run %s works in place, and %s is no longer a repository", s.Run, path)
	}
	return r.holdFolder(s.Plan, path)
}

// needClock refuses to date a person's decision by a clock that is plainly wrong.
func (h *Home) needClock(s *engine.State) error {
	if lag := s.UpdatedAt.Sub(h.now()); lag > maxClockLag {
		return problem(Unable, "clock_behind", "set the clock right, then try again; nothing was lost",
			"the clock is %s behind the run's last event, of %s", lag.Round(time.Second), s.UpdatedAt.Format(time.RFC3339))
	}
	return nil
}

// recoverAttempts is the one recovery rule: an intent with no outcome is rolled
// back to the last recorded tree. Whether it may be tried again is the engine's say.
func (r *session) recoverAttempts(ctx context.Context) error {
	for len(r.state.Open) > 0 {
		a := r.state.Open[0]
		outcome := &event.AttemptFinished{Attempt: a.Attempt, StoppedBy: event.ByCrash}
		if err := r.settleFiles(ctx, a, outcome); err != nil {
			return err
		}
		if err := r.commit(recording(outcome)); err != nil {
			return err
		}
	}
	return nil
}

// reopen records what the operator asked for, and sets the run going if it can go.
func (r *session) reopen(b *batch, o Resumption) error {
	s, actor := r.state, r.home.Actor
	if o.Repair {
		if err := b.record(actor, &event.RunRepaired{}); err != nil {
			return err
		}
	}
	for o.Settle != "" && len(s.Unsettled) > 0 {
		a := s.Unsettled[0]
		if err := engine.Settleable(a, o.Settle); err != nil {
			return badInput("bad_settlement", "settle it with retry or fail", "%s %q: %v", a.Phase, a.Step, err)
		}
		if err := b.record(actor, &event.AttemptSettled{Attempt: a.Attempt, As: o.Settle}); err != nil {
			return err
		}
	}
	if s.Question != nil && s.Question.Step == "" && o.Approve != "" {
		if err := b.answer(Reply{Granted: true, Via: o.Approve}); err != nil {
			return err
		}
	}
	if o.Work != nil {
		if err := b.record(actor, o.Work); err != nil {
			return err
		}
	}
	if s.Status != engine.Paused && s.Status != engine.Running && !s.Resting() {
		return nil
	}
	// What was carried points at the path where the last sandbox showed the files.
	moved := len(s.Plan.Carry) > 0 && s.Sandbox.Name != r.mechanism.Name
	lost := s.Stage != "" && s.Tree != "" && (moved || !r.workspace(s.Stage).Intact())
	if err := b.record(actor, &event.RunResumed{Sandbox: r.confinement(), WorkspaceLost: lost}); err != nil {
		return err
	}
	return r.begin(b, o.Options)
}
