package runner

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// A Request asks for a new run of a plan.
type Request struct {
	Plan *missions.Plan
	// Mission is the absolute path of the file that the plan came from, if any.
	Mission string
	// Repo and Base override the plan's.
	Repo, Base         string
	IncludeUncommitted bool
}

// A Draft is a request that has been checked and resolved, with nothing done yet.
type Draft struct {
	Plan   *missions.Plan
	Source *worktree.Source
	Base   worktree.Commit
	// Uncommitted says that the person's uncommitted work will be recorded first.
	Uncommitted bool
	// Fixture, if set, keeps the run from calling any model.
	Fixture *event.Fixture

	mission string
	parent  *inheritance
}

// UncommittedWork reports that a run could mean either of two starting points.
type UncommittedWork struct {
	Paths []string
}

func (u *UncommittedWork) Error() string {
	return "the repository has uncommitted work: " + SomeOf(u.Paths)
}

// Hint returns the next move.
func (u *UncommittedWork) Hint() string {
	return "commit it, leave it out with --base HEAD, or record it as your own change with --include-uncommitted"
}

// SomeOf lists the first few of many paths.
func SomeOf(paths []string) string {
	const shown = 3
	if len(paths) <= shown {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
}

// NewDraft finds the repository and the base. It writes nothing.
func NewDraft(ctx context.Context, s Settings, req Request) (*Draft, error) {
	plan := req.Plan
	if err := NeedCleanPlan(plan); err != nil {
		return nil, err
	}
	source, err := worktree.Find(ctx, req.repositoryDir())
	if err != nil {
		return nil, err
	}
	d := &Draft{Plan: plan, Source: source, mission: within(source.Root, req.Mission)}
	named := cmp.Or(req.Base, plan.Base)
	if d.Base, err = source.Resolve(ctx, cmp.Or(named, "HEAD")); err != nil {
		return nil, err
	}
	if err := source.CheckCarry(ctx, plan.Carry); err != nil {
		return nil, err
	}
	include := req.IncludeUncommitted || plan.Workspace == missions.InPlace
	if named != "" && !include {
		return d, nil
	}
	if named != "" {
		if err := d.needBaseAtHead(ctx, named); err != nil {
			return nil, err
		}
	}
	paths, err := source.Uncommitted(ctx, ownFiles(s.Dir, source.Root, d.mission))
	if err != nil {
		return nil, err
	}
	if len(paths) > 0 && !include {
		return nil, &UncommittedWork{Paths: paths}
	}
	d.Uncommitted = len(paths) > 0
	return d, nil
}

func (req *Request) repositoryDir() string {
	switch dir := req.Plan.Repository; {
	case req.Repo != "":
		return req.Repo
	case dir == "" || filepath.IsAbs(dir):
		return cmp.Or(dir, ".")
	default:
		return filepath.Join(filepath.Dir(req.Mission), dir)
	}
}

func (d *Draft) needBaseAtHead(ctx context.Context, named string) error {
	head, err := d.Source.Resolve(ctx, "HEAD")
	if err == nil && head != d.Base {
		return badInput("base_not_head", "check that revision out first, or name no base",
			"this run starts from your files as they are, which lie on HEAD and not on %s", named)
	}
	return err
}

// within returns path relative to root, or "" if it lies elsewhere.
func within(root, path string) string {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return ""
	}
	rel, err := filepath.Rel(root, filepath.Join(dir, filepath.Base(path)))
	if err != nil || !filepath.IsLocal(rel) {
		return ""
	}
	return rel
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

// ownFiles returns patterns for Docket's own files, which are nobody's change.
func ownFiles(home, root, mission string) []string {
	own := []string{"**/mission.toml", "docket.toml", ".docket/**", "**/*.docket.zip"}
	if mission != "" {
		own = append(own, globEscaper.Replace(mission))
	}
	if rel := within(root, home); rel != "" {
		own = append(own, globEscaper.Replace(rel)+"/**")
	}
	return own
}

// NeedStep checks that a flag names one of the plan's steps.
func NeedStep(plan *missions.Plan, name string) error {
	if name == "" || slices.ContainsFunc(plan.Steps, func(s missions.Step) bool { return s.Name == name }) {
		return nil
	}
	names := make([]string, len(plan.Steps))
	for i, step := range plan.Steps {
		names[i] = step.Name
	}
	return badInput("unknown_step", "its steps are: "+cmp.Or(SomeOf(names), "none"), "the mission has no step %q", name)
}

// listed converts changes for an event. Unless they must be complete, a long
// list is cut, and the rest are counted.
func listed(changes []worktree.Change, limit int) (list []event.Change, more int) {
	for _, c := range changes[:min(len(changes), limit)] {
		list = append(list, event.Change{Path: c.Path, Op: event.Op(c.Op), Size: c.Size})
	}
	return list, len(changes) - len(list)
}

// maxListed is how many paths an event lists of a change that policy does not judge.
const maxListed = 1000
