package runner

import (
	"context"
	"path/filepath"

	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// DraftApart prepares a run that is about no repository, such as a chat. It starts
// from an empty one that the installation keeps, so it is a mission like any other.
func (h *Home) DraftApart(ctx context.Context, plan *missions.Plan) (*Draft, error) {
	dir := filepath.Join(h.Dir, "empty")
	if err := worktree.MakeEmpty(ctx, dir); err != nil {
		return nil, err
	}
	return NewDraft(ctx, h.Settings, Request{Plan: plan, Repo: dir, Base: "HEAD"})
}
