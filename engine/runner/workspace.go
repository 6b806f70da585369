package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// workspace returns the files of a stage. The two stages share one folder, except
// in place, where the checks get their own: the person's ignored files must stay.
func (r *session) workspace(stage event.Stage) *worktree.Workspace {
	s := r.state
	inPlace := s.Plan.Workspace == missions.InPlace
	dir := r.home.workspaceDir(s.Run)
	if inPlace && stage == event.ForChecks {
		inPlace, dir = false, filepath.Join(r.home.runDir(s.Run), "checks")
	}
	if r.workspaces[dir] == nil {
		c := worktree.Config{
			Run: s.Run, Dir: dir, Base: worktree.Commit{ID: s.Opened.Base, Tree: s.Opened.BaseTree},
			Source: r.source, InPlace: inPlace, Carry: s.Plan.Carry, Own: r.ownFiles(),
		}
		if r.mechanism.CanShowAt(s.Opened.Repository.Path, r.home.Dir) {
			c.SeenAt = s.Opened.Repository.Path
		}
		if s.Work != nil {
			c.Apart = missions.ArtifactsDir
		}
		r.workspaces[dir] = r.store.Workspace(c)
	}
	return r.workspaces[dir]
}

func (r *session) ownFiles() []string {
	return ownFiles(r.home.Dir, r.state.Opened.Repository.Path, r.state.Opened.Mission)
}

func (r *session) scratchDir() string { return filepath.Join(r.home.runDir(r.state.Run), "scratch") }

// prepare leaves nothing of earlier commands but the tree: no ignored file, no
// scratch file and no sandbox.
func (r *session) prepare(ctx context.Context, stage event.Stage) (result, error) {
	r.closeBoxes()
	if err := worktree.RemoveAll(r.scratchDir()); err != nil {
		return nil, fmt.Errorf("clear scratch space: %w", err)
	}
	if r.state.Tree == "" {
		return recording(&event.WorkspacePrepared{Stage: stage}), nil
	}
	carried, err := r.workspace(stage).Prepare(ctx, r.state.Tree)
	if err == nil {
		err = r.layArtifacts(stage)
	}
	if mistake, ok := errors.AsType[*worktree.InputError](err); ok {
		return recording(&event.RunFailed{Failure: event.Failure{
			Class: event.RepositoryFailure, Message: "prepare the worktree: " + mistake.Error(), Hint: mistake.Hint(),
		}}), nil
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the worktree: %w", err)
	}
	prepared := &event.WorkspacePrepared{Stage: stage, Tree: r.state.Tree}
	for _, c := range carried {
		prepared.Carry = append(prepared.Carry, event.Carried(c))
	}
	return recording(prepared), nil
}
