package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// A Delivery says where a run's result is to go.
type Delivery struct {
	// Repo overrides the repository that the run started from.
	Repo string
	// Branch defaults to docket/RUN.
	Branch string
	// Files puts the change in the working files instead of on a branch.
	Files bool
}

// Apply puts a completed run's result into its repository.
func (h *Home) Apply(ctx context.Context, s *engine.State, to Delivery) (*event.ChangeApplied, error) {
	if s.Status != engine.Completed {
		kind := Blocked
		if s.Status.Finished() {
			kind = Denied
		}
		return nil, problem(kind, "run_not_completed", fmt.Sprintf("`docket diff %s` shows its change so far", s.Run),
			"only a completed run can be applied, and %s is %s", s.Run, h.View(s.Summary()).State)
	}
	source, store, err := h.ends(ctx, s, to)
	if err != nil {
		return nil, err
	}
	applied := &event.ChangeApplied{Run: s.Run, Tree: s.Tree}
	switch {
	case to.Files && s.Plan.Workspace == missions.InPlace && source.Root == s.Opened.Repository.Path:
		return nil, badInput("already_in_place", "leave out --worktree to make a branch of it",
			"run %s worked in place, so its change is in your files already", s.Run)
	case to.Files:
		err = store.ApplyFiles(ctx, source, s.Opened.BaseTree, s.Tree)
	default:
		applied.Branch = cmp.Or(to.Branch, "docket/"+s.Run)
		base := worktree.Commit{ID: s.Opened.Base, Tree: s.Opened.BaseTree}
		applied.Commit, err = store.ApplyBranch(ctx, source, applied.Branch, base, s.Tree, commitMessage(s))
	}
	if err != nil {
		return nil, err
	}
	return applied, h.Note(applied)
}

// StoreEvidence puts a run's bundle into its repository, and returns the ref.
func (h *Home) StoreEvidence(ctx context.Context, s *engine.State, to Delivery, bundle io.Reader) (string, error) {
	source, store, err := h.ends(ctx, s, to)
	if err != nil {
		return "", err
	}
	return store.StoreEvidence(ctx, source, s.Run, s.Opened.BaseTree, s.Tree, bundle)
}

// ends returns where a delivery goes, and where it comes from.
func (h *Home) ends(ctx context.Context, s *engine.State, to Delivery) (*worktree.Source, *worktree.Store, error) {
	source, err := worktree.Find(ctx, cmp.Or(to.Repo, s.Opened.Repository.Path))
	if err != nil {
		return nil, nil, err
	}
	store, err := h.Store(ctx, s)
	return source, store, err
}

func commitMessage(s *engine.State) string {
	paragraphs := []string{strings.Join(strings.Fields(s.Plan.Name), " ")}
	if goal := strings.TrimSpace(s.Plan.Goal); goal != "" {
		paragraphs = append(paragraphs, goal)
	}
	return strings.Join(append(paragraphs, "Docket-Run: "+s.Run), "\n\n") + "\n"
}
