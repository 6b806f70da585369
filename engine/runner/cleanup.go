package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// Cleanup removes a run's own worktree and scratch space, unless the run is live.
// Its recorded trees stay. If the worktree held edits, saved is the path of a
// patch that holds them.
func (h *Home) Cleanup(ctx context.Context, run string) (saved string, err error) {
	r, err := h.takeOver(run, nil)
	if err != nil {
		return "", err
	}
	defer r.close()
	return r.cleanup(ctx)
}

func (r *session) cleanup(ctx context.Context) (saved string, err error) {
	s, dir := r.state, r.home.runDir(r.state.Run)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	// Without this folder, the attempt's changes could not be told from the person's.
	if s.Plan.Workspace == missions.InPlace && len(s.Open) > 0 && !s.Status.Ended() {
		return "", problem(Blocked, "run_interrupted", fmt.Sprintf("first `docket resume %s`, or cancel it", s.Run),
			"run %s was interrupted in place, and %s %q has yet to be rolled back", s.Run, s.Open[0].Phase, s.Open[0].Step)
	}
	removed := &event.WorktreeRemoved{Run: s.Run}
	if s.Plan.Workspace != missions.InPlace {
		if err := r.findFiles(ctx); errors.Is(err, ErrTreesLost) {
			return "", fmt.Errorf("edits in %s cannot be told from the run's work, so look through it and remove it yourself: %w", dir, err)
		} else if err != nil {
			return "", err
		}
		tree, _, err := r.findEdits(ctx)
		if err == nil && tree != s.Tree {
			removed.Saved = tree
			saved, err = r.savePatch(ctx, tree)
		}
		if err != nil {
			return "", fmt.Errorf("save the edits in the worktree of run %s: %w", s.Run, err)
		}
	}
	// Moved first, so that a crash cannot leave half a worktree that looks edited.
	doomed := dir + removingSuffix
	if err := errors.Join(worktree.RemoveAll(doomed), os.Rename(dir, doomed)); err != nil {
		return saved, err
	}
	return saved, errors.Join(r.home.Note(removed), worktree.RemoveAll(doomed))
}

const removingSuffix = ".removing"

// savePatch keeps edits as a file, which outlives even the pruning of the run.
func (r *session) savePatch(ctx context.Context, tree string) (string, error) {
	path := filepath.Join(r.home.Dir, "saved", r.state.Run+"-"+tree[:12]+".patch")
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return "", err
	}
	f, err := os.Create(path)
	if err != nil {
		return "", err
	}
	return path, errors.Join(r.store.Patch(ctx, f, r.state.Tree, tree), f.Sync(), f.Close())
}
