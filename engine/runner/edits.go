package runner

import (
	"context"
	"errors"
	"fmt"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// EditsChoice says what becomes of a person's edits in a stopped run's worktree.
type EditsChoice string

// Edits become that person's recorded change, or are saved and taken out.
const (
	Adopt    EditsChoice = "adopt"
	SetAside EditsChoice = "aside"
)

// EditsFound reports edits that nobody has decided about.
type EditsFound struct {
	Run   string
	Paths []string
}

func (e *EditsFound) Error() string {
	return fmt.Sprintf("the worktree of run %s was edited while it was stopped: %s", e.Run, SomeOf(e.Paths))
}

// Hint returns the next move.
func (e *EditsFound) Hint() string {
	return "add `--edits adopt` to record them as your own change, or `--edits aside` to save them and go on without them"
}

// findEdits saves the worktree as a tree, and lists how it differs from the run's.
func (r *session) findEdits(ctx context.Context) (tree string, changes []worktree.Change, err error) {
	s, ws := r.state, r.workspace(event.ForSteps)
	if !ws.Intact() {
		if s.Plan.Workspace != missions.InPlace {
			return s.Tree, nil, nil
		}
		if _, err := ws.Prepare(ctx, s.Tree); err != nil {
			return "", nil, err
		}
	}
	if s.LeftByChecks != "" && ws == r.workspace(event.ForChecks) {
		if err := ws.Restore(ctx, s.LeftByChecks, s.Tree, nil); err != nil {
			return "", nil, err
		}
	}
	tree, changes, err = ws.Snapshot(ctx, s.Tree)
	if mistake, ok := errors.AsType[*worktree.InputError](err); ok {
		mistake.Next = "no step did this: take those edits out of " + ws.Path() + ", then try again"
	}
	return tree, changes, err
}

// reviewEdits makes sure that nothing a person did is lost, or taken for a step's.
func (r *session) reviewEdits(ctx context.Context, choice EditsChoice) error {
	s := r.state
	if s.Tree == "" {
		return nil
	}
	if s.Plan.Open && choice == "" {
		choice = Adopt // between sittings, the folder is the person's to work in
	}
	tree, changes, err := r.findEdits(ctx)
	if err == nil {
		err = r.refuseEditedOutputs(ctx, tree)
	}
	if err != nil || tree == s.Tree {
		return err
	}
	byUser := func(p event.Payload) error {
		return r.commit(func(b *batch) error { return b.record(r.home.Actor, p) })
	}
	switch choice {
	case Adopt:
		adopted, err := r.adoption(ctx, s.Plan, event.Edits, s.Tree, tree)
		if err != nil {
			return err
		}
		return byUser(adopted)
	case SetAside:
		aside := &event.ChangeSetAside{Tree: tree}
		aside.Changes, aside.MoreChanges = listed(changes, maxListed)
		// Named before they are taken out, so that a crash cannot lose them.
		if err := byUser(aside); err != nil {
			return err
		}
		return r.workspace(event.ForSteps).Restore(ctx, tree, s.Tree, nil)
	}
	found := &EditsFound{Run: s.Run}
	for _, c := range changes {
		found.Paths = append(found.Paths, c.Path)
	}
	return found
}

// refuseEditedOutputs keeps the run from attesting an ignored file that a person
// wrote. No tree holds one, so it can be neither adopted nor set aside.
func (r *session) refuseEditedOutputs(ctx context.Context, tree string) error {
	s := r.state
	if s.WorkedAt.IsZero() || len(s.Plan.Checks) > 0 && s.Stage != event.ForChecks {
		return nil // the checks will start without them
	}
	ws := r.workspace(s.Stage)
	outputs, err := matchOutputs(ws.Path(), s.Plan.Outputs)
	if err != nil {
		return err
	}
	edited, err := ws.UnrecordedSince(ctx, tree, outputs, s.WorkedAt)
	if err != nil || len(edited) == 0 {
		return err
	}
	return problem(Blocked, "outputs_edited", "move them out of "+ws.Path()+", then try again; if no later step builds them, start a new run",
		"ignored outputs of run %s were changed while it was stopped, and cannot be attested as its work: %s", s.Run, SomeOf(edited))
}
