package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// explainBytes is how much of the end of each stream is searched for a sandbox's doing.
const explainBytes = 16 << 10

// conclude judges an ended attempt, undoes it unless it succeeded, and returns
// its outcome. On an error the intent stays open, for the next runner to recover.
func (r *session) conclude(ctx context.Context, x *execution) (result, error) {
	a := *r.state.OpenAttempt(x.attempt.Attempt) // as it now stands, with all that an agent did in it
	outcome := &event.AttemptFinished{Attempt: a.Attempt, DurationMS: x.duration.Milliseconds()}
	var stdout, stderr []byte
	if x.step.NamesAgent() {
		x.err = r.concludeAgent(x, outcome)
	}
	switch {
	case x.box == nil && errors.Is(x.err, syscall.ENOSPC), x.box != nil && x.err != nil:
		return nil, fmt.Errorf("%s %q: %w", a.Phase, a.Step, x.err)
	case x.err != nil:
		outcome.Failure = r.state.Fault(a.Task, event.RepositoryFailure, hintOf(x.err), "could not write: %v", x.err)
	case x.box != nil:
		if a.Effect.Command != nil {
			outcome.ExitCode, outcome.Signal = &x.exit.Code, x.exit.Signal
		}
		outcome.TimedOut = errors.Is(x.cause, context.DeadlineExceeded)
		if stop, ok := errors.AsType[stopped](x.cause); ok {
			outcome.StoppedBy = stop.by
		}
		if x.unmet != nil {
			outcome.Failure = r.state.Fault(a.Task, event.ToolFailure, hintOf(x.unmet), "failed at its terminal: %v", x.unmet)
		}
		stdout, outcome.Stdout = x.stdout.stream()
		stderr, outcome.Stderr = x.stderr.stream()
	}
	if err := r.scanAfterAttempt(); err != nil {
		return nil, err
	}
	if err := r.settleFiles(ctx, a, outcome); err != nil {
		return nil, err
	}
	if f := outcome.Failure; f != nil && f.Hint == "" {
		f.Hint = x.connections.hint()
	}
	if f := outcome.Failure; f != nil && x.box != nil && x.exit.Code != 0 && f.Hint == "" {
		f.Hint = x.box.Explain(a.Effect.Command, x.exit, slices.Concat(last(stdout, explainBytes), last(stderr, explainBytes)))
		if x.exit.StartError != "" {
			f.Message = r.state.Fault(a.Task, f.Class, "", "could not start: %s", x.exit.StartError).Message
		}
	}
	return func(b *batch) error {
		// A blob comes before the event that names it.
		for stream, kept := range map[*event.Stream][]byte{outcome.Stdout: stdout, outcome.Stderr: stderr} {
			if stream != nil {
				if err := b.tx.PutBlob(stream.SHA256, bytes.NewReader(kept)); err != nil {
					return err
				}
			}
		}
		if x.terminal != nil {
			var err error
			if outcome.Terminal, err = x.terminal.recording(b); err != nil {
				return err
			}
		}
		// In place, what was undone may include a file that the person saved meanwhile.
		if f := outcome.Failure; f != nil && outcome.Tree != "" && a.Phase != event.Check && b.state.Plan.Workspace == missions.InPlace {
			f.Hint = strings.TrimPrefix(fmt.Sprintf("%s\n`docket diff %s --event %d | git apply` puts back what was undone",
				f.Hint, b.state.Run, b.state.Head.Seq+1), "\n")
		}
		return b.record(runnerActor, outcome)
	}, nil
}

// settleFiles fills in what the attempt changed and its result. If that is not
// success, it rolls the files back, having saved them as a tree.
func (r *session) settleFiles(ctx context.Context, a engine.Attempt, outcome *event.AttemptFinished) error {
	s, ws := r.state, r.workspace(r.state.Stage)
	tree, changes := s.Tree, []worktree.Change(nil)
	var unrecordable *worktree.InputError
	saved := true // as a tree, from which the files can be rolled back
	if s.Tree != "" && r.mayHaveWritten(a) && (outcome.StoppedBy != event.ByCrash || ws.Intact()) {
		var err error
		if tree, changes, err = ws.Snapshot(ctx, s.Tree); errors.As(err, &unrecordable) {
			saved, tree = tree != "", cmp.Or(tree, s.Tree)
		} else if err != nil {
			return fmt.Errorf("record the tree after %s %q: %w", a.Phase, a.Step, err)
		}
	}
	if tree != s.Tree {
		outcome.Tree = tree
		outcome.Changes, outcome.MoreChanges = listed(changes, engine.MaxChanges)
	}
	if outcome.StoppedBy == "" && outcome.Failure == nil {
		var err error
		if outcome.Failure, err = r.judge(ctx, a, outcome, changes, unrecordable); err != nil {
			return err
		}
	}
	switch {
	case outcome.StoppedBy != "":
		outcome.Result = event.Stopped
	case outcome.Failure != nil:
		outcome.Result = event.Failed
	default:
		outcome.Result = event.Succeeded
		return nil
	}
	outcome.Changes, outcome.MoreChanges = listed(changes, maxListed)
	if !saved {
		if f := outcome.Failure; f != nil && s.Plan.Workspace == missions.InPlace && s.Stage == event.ForSteps {
			f.Message += "; its changes to your files were not undone"
		}
		r.closeBoxes()
		_, err := ws.Prepare(ctx, s.Tree)
		return err
	}
	if tree == s.Tree && unrecordable == nil {
		return nil
	}
	// Undone before the outcome is committed: a crash between the two leaves an
	// open intent, whose recovery is this same rollback.
	return ws.Restore(ctx, tree, s.Tree, r.reach(a, outcome))
}

func (r *session) mayHaveWritten(a engine.Attempt) bool {
	return !r.state.Step(a.Task).ReadOnly || a.Sandbox == event.NoSandbox
}

// reach limits a rollback to what the attempt can have written, since the other
// files are a person's. After a crash they may have worked there for hours, and in
// an open run they work there throughout.
func (r *session) reach(a engine.Attempt, outcome *event.AttemptFinished) func(path string) bool {
	s := r.state
	inPlace := s.Plan.Workspace == missions.InPlace && s.Stage == event.ForSteps
	granted := func(path string) bool {
		return !inPlace || a.Phase == event.Step && s.Plan.Policy.AllowWrite(path) == nil
	}
	switch {
	case inPlace && a.Effect.Write != nil:
		return func(path string) bool { return path == a.Effect.Write.Path }
	case outcome.StoppedBy == event.ByCrash:
		death, root := r.timeOfDeath(), r.workspace(s.Stage).Path()
		return func(path string) bool {
			return granted(path) && !worktree.ChangedAt(filepath.Join(root, path)).After(death)
		}
	case outcome.StoppedBy != "" && s.Plan.Open:
		return granted
	}
	return nil
}

func (r *session) judge(ctx context.Context, a engine.Attempt, outcome *event.AttemptFinished, changes []worktree.Change, unrecordable *worktree.InputError) (*event.Failure, error) {
	s := r.state
	if f := s.Judge(a, outcome); f != nil {
		return f, nil
	}
	if unrecordable != nil {
		return s.Fault(a.Task, event.PolicyViolation, unrecordable.Hint(), "left files that no tree can record: %v", unrecordable), nil
	}
	if outcome.Tree == "" || a.Phase != event.Step {
		return nil, nil
	}
	uncovered, err := r.workspace(s.Stage).Uncovered(ctx, s.Tree, changes)
	if err != nil {
		return nil, err
	}
	if len(uncovered) > 0 {
		return s.Fault(a.Task, event.PolicyViolation, `edit .gitignore yourself, or use workspace = "worktree"`,
			"made a change that was undone: it would put ignored files of yours into the patch: %s", SomeOf(uncovered)), nil
	}
	found, err := r.findSecret(ctx, s.Plan, s.Tree, outcome.Tree)
	if found == "" {
		return nil, err
	}
	hint := "a patch cannot be redacted: keep the secret out of the files, or write it to an ignored one"
	return s.Fault(a.Task, event.PolicyViolation, hint, "made a change that was undone: %s", found), nil
}
