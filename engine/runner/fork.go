package runner

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// A Lineage asks for a new run that starts from another's work.
type Lineage struct {
	Parent string
	// At names the step after which to branch off. By default that is the end.
	At string
	// Plan replaces the parent's, and Mission is its file.
	Plan    *missions.Plan
	Mission string
	// Onto moves a completed run's change to another base.
	Onto string
	// Retry allows a step that may have reached the outside to run again.
	Retry bool
}

// inheritance is what a draft takes from its parent.
type inheritance struct {
	link   event.Parent
	origin event.Origin
	base   worktree.Commit
	tree   string
}

// DraftFrom prepares a fork, or with Onto a rebase. The new run always has its
// own worktree. Steps that the parent finished, and that are the same in the new
// plan, are not run again; approvals and checks always are.
func (h *Home) DraftFrom(ctx context.Context, l Lineage) (*Draft, error) {
	parent, err := h.loadUpTo(l.Parent, l.At)
	if err == nil {
		err = needRunner(parent)
	}
	if err == nil && (parent.Plan.Open || l.Plan != nil && l.Plan.Open) {
		err = badInput("run_open", "change the methodology or the mission and use `docket run`: a successor inherits what still holds",
			"a methodology's run is not forked")
	}
	if err != nil {
		return nil, err
	}
	from := &inheritance{
		link:   event.Parent{Run: parent.Run, Events: parent.Head.Seq, Head: parent.Head.Hash, Authors: parent.Authors, Models: parent.Models, Exposure: parent.Exposure},
		origin: event.Fork, base: worktree.Commit{ID: parent.Opened.Base, Tree: parent.Opened.BaseTree}, tree: parent.Tree,
	}
	req := Request{Plan: l.Plan, Mission: l.Mission, Repo: parent.Opened.Repository.Path, Base: from.base.ID}
	if req.Plan == nil {
		req.Plan = parent.Plan
	}
	if step := parent.WouldRepeat(req.Plan); step != "" && !l.Retry && l.Onto == "" {
		return nil, problem(Blocked, "run_unsettled", "find out what it did; then add `--settle retry`, or fork with a mission that leaves it out",
			"step %q of run %s may have had effects outside the sandbox, and the fork would run it again", step, parent.Run)
	}
	if l.Onto != "" {
		if parent.Status != engine.Completed {
			return nil, badInput("run_not_completed", "finish it first, or use `docket fork`",
				"only a completed run can be rebased, and %s is %s", parent.Run, parent.Status)
		}
		from.origin, req.Base = event.Rebase, l.Onto
	}
	plan := *req.Plan
	plan.Workspace, req.Plan = missions.Worktree, &plan
	if _, err := os.Stat(req.Repo); err != nil {
		return nil, badInput("repository_gone", fmt.Sprintf("put it back, or take the change with `docket diff %s`", parent.Run),
			"the repository of run %s is no longer at %s", parent.Run, req.Repo)
	}
	d, err := NewDraft(ctx, h.Settings, req)
	if err != nil {
		return nil, err
	}
	if d.Source.Key() != parent.Opened.Repository.ID {
		return nil, badInput("other_repository", "use the repository that the run started from, or one of its linked worktrees",
			"%s is not the repository of run %s", d.Source.Root, parent.Run)
	}
	from.link.Done = finishedAlike(parent, &plan)
	d.parent = from
	return d, nil
}

// loadUpTo folds a run as far as the last outcome of a step, or wholly.
func (h *Home) loadUpTo(run, step string) (*engine.State, error) {
	var end int64
	attempt := 0
	s, err := h.Load(run, func(e event.Event) {
		switch p := e.Data.(type) {
		case *event.AttemptStarted:
			if p.Phase == event.Step && p.Step == step {
				attempt = p.Attempt
			}
		case *event.AttemptFinished:
			if p.Attempt == attempt {
				end = e.Seq
			}
		case *event.EffectRefused:
			if p.Phase == event.Step && p.Step == step {
				end = e.Seq
			}
		case *event.ApprovalRequested:
			if p.Step == step {
				end = e.Seq
			}
		}
	})
	if err != nil || step == "" {
		return s, err
	}
	if err := NeedStep(s.Plan, step); err != nil {
		return nil, err
	}
	if end == 0 {
		return nil, badInput("step_not_reached", fmt.Sprintf("`docket show %s` lists the steps that ran", run),
			"run %s has no recorded tree for step %q", run, step)
	}
	return h.LoadAt(run, end)
}

// LoadAt folds a run as it stood after the event seq.
func (h *Home) LoadAt(run string, seq int64) (*engine.State, error) {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if err != nil {
		return nil, err
	}
	s := new(engine.State)
	return s, engine.Replay(s, c.LinesUpTo(h.Ledger, 0, seq), nil)
}

// finishedAlike names the steps of plan that parent did exactly as plan would,
// after the same steps.
func finishedAlike(parent *engine.State, plan *missions.Plan) []string {
	finished := map[string]*missions.Step{}
	for i := range parent.Plan.Steps {
		if step := &parent.Plan.Steps[i]; parent.StepDone(i) {
			finished[step.Name] = step
		}
	}
	steps := map[string]*missions.Step{}
	for i := range plan.Steps {
		steps[plan.Steps[i].Name] = &plan.Steps[i]
	}
	known := map[string]bool{}
	var alike func(name string) bool
	alike = func(name string) bool {
		if same, ok := known[name]; ok {
			return same
		}
		before, now := finished[name], steps[name]
		known[name] = before != nil && slices.Equal(before.After, now.After) && slices.Equal(before.Run, now.Run) &&
			reflect.DeepEqual(before.Write, now.Write) && reflect.DeepEqual(before.Agent, now.Agent) &&
			!slices.ContainsFunc(now.After, func(name string) bool { return !alike(name) })
		return known[name]
	}
	var names []string
	for _, step := range plan.Steps {
		if alike(step.Name) && step.Approval == nil {
			names = append(names, step.Name)
		}
	}
	return names
}

// carryOver returns the parent's work as a tree on base, kept for the new run.
func (from *inheritance) carryOver(ctx context.Context, store *worktree.Store, run string, base worktree.Commit) (string, error) {
	if base == from.base {
		return from.tree, store.Keep(ctx, run, from.tree)
	}
	return store.Rebase(ctx, run, from.base, from.tree, base)
}
