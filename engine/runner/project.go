package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// A Project is a folder with a methodology, and the open run that its work goes on.
type Project struct {
	*desk
	// Scan is what opening the project found.
	Scan Scan
	// Revalidated lists the artifacts whose schema changed with this opening.
	Revalidated []event.Ref
	// Outdated says that the plan has changed, but a live runner keeps the old one in force.
	Outdated bool
}

// State returns the fold of the project's run.
func (p *Project) State() *engine.State { return p.state }

// Close lets go of the run, which stays open.
func (p *Project) Close() {
	if p.unstored == nil {
		p.seen.save()
	}
	p.close()
}

// UnchosenSandbox is the confinement of an open run before its first sitting.
const UnchosenSandbox = "unchosen"

func projectRoot(mission string) (string, error) { return filepath.EvalSymlinks(filepath.Dir(mission)) }

func projectKey(root string) string { return "project-" + chain.Sum([]byte(root)).String()[:16] }

// projectDir holds a project's lock and caches.
func (h *Home) projectDir(root string) string {
	return filepath.Join(h.Dir, "projects", projectKey(root))
}

// lockProject waits for its turn at the project's artifacts.
func (h *Home) lockProject(root string) (unlock func(), err error) {
	path := filepath.Join(h.projectDir(root), "lock")
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, os.ErrNotExist) && makeDirs(filepath.Dir(path)) == nil {
		f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock the project: %w", err), f.Close())
	}
	return (&lock{f}).release, nil
}

// OpenProject finds the open run of the plan's mission file, and scans its artifacts.
// If there is none it opens one, and if the plan has changed, a successor.
func (h *Home) OpenProject(ctx context.Context, plan *missions.Plan, mission string) (*Project, error) {
	root, err := projectRoot(mission)
	if err != nil {
		return nil, err
	}
	for {
		p, err := h.openProject(ctx, plan, root, filepath.Base(mission))
		crashed, ok := errors.AsType[*unrecovered](err)
		if !ok {
			return p, err
		}
		if err := h.recoverRun(ctx, crashed.run); err != nil && !isBusy(err) {
			return nil, err
		}
	}
}

// unrecovered means that a run must be rolled back before it can be succeeded.
type unrecovered struct{ run string }

func (u *unrecovered) Error() string { return "run " + u.run + " has attempts with no outcome" }

func (h *Home) recoverRun(ctx context.Context, run string) error {
	r, err := h.takeOver(run, nil)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.findFiles(ctx); err != nil {
		return err
	}
	if err := r.gather(); err != nil {
		return err
	}
	return r.recoverAttempts(ctx)
}

func (h *Home) openProject(ctx context.Context, plan *missions.Plan, root, mission string) (*Project, error) {
	unlock, err := h.lockProject(root)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return h.project(ctx, plan, root, mission, nil)
}

// Rehearse is OpenProject with nothing written, for any plan with contracts. It
// needs no installation: with none, h is nil.
func Rehearse(ctx context.Context, h *Home, plan *missions.Plan, mission string) (*Project, error) {
	root, err := projectRoot(mission)
	if err != nil {
		return nil, err
	}
	if !plan.Open {
		if source, err := worktree.Find(ctx, (&Request{Plan: plan, Mission: mission}).repositoryDir()); err == nil {
			root = source.Root
		}
	}
	if h == nil {
		h = new(Home)
	}
	return h.project(ctx, plan, root, filepath.Base(mission), blobs{})
}

func (h *Home) project(ctx context.Context, plan *missions.Plan, root, mission string, unstored blobs) (p *Project, err error) {
	var last *journal
	if plan.Open && h.Ledger != nil {
		if last, err = h.lastOpenRun(root, mission); err != nil {
			return nil, err
		}
	}
	p = &Project{}
	if last != nil && !last.state.Status.Finished() {
		p.Outdated = last.state.Opened.Plan.Digest.String() != plan.Digest()
		if !p.Outdated || h.Live(last.state.Run) {
			p.desk = h.newDesk(last, root, unstored)
		}
	}
	if p.desk == nil {
		p.Outdated, err = false, p.begin(ctx, h, plan, root, mission, last, unstored)
	}
	if err == nil {
		p.redactor, err = newRedactor(p.state.Plan, slices.Concat(h.Redact, p.state.Work.Request.Redact)...)
	}
	if err == nil {
		p.Scan, err = p.scanLocked(scanScope{cabinet: p.cabinet})
	}
	if err != nil && p.desk != nil {
		p.close()
	}
	return p, err
}

func (h *Home) newDesk(j *journal, root string, unstored blobs) *desk {
	d := &desk{journal: j, cabinet: h.cabinet(root), unstored: unstored}
	if h.Dir == "" {
		d.cabinet.Clock = ""
	} else {
		d.seen.path = filepath.Join(h.projectDir(root), "stamps")
	}
	if j.state.Plan != nil {
		d.checker = engine.NewChecker(j.state.Plan)
	}
	return d
}

// lastOpenRun folds the newest open run of a mission file, or returns nil.
func (h *Home) lastOpenRun(root, mission string) (*journal, error) {
	if run, err := os.ReadFile(h.runPointer(root, mission)); err == nil && isRunID(string(run)) {
		j, err := h.openJournal(string(run))
		if errors.Is(err, ledger.ErrNotFound) {
			err = h.missing(string(run))
		}
		if IsDamage(err) || err == nil && !j.state.Status.Ended() {
			return j, err
		}
	}
	for v, err := range h.Runs(Filter{Repository: root}) {
		if err != nil && !IsDamage(err) {
			return nil, err
		}
		if err != nil || v.Kind != event.Open {
			continue
		}
		if j, err := h.openJournal(v.Run); err != nil || j.state.Opened.Mission == mission {
			return j, err
		}
	}
	return nil, nil
}

// runPointer is a file that spares a search through all runs.
func (h *Home) runPointer(root, mission string) string {
	return filepath.Join(h.projectDir(root), "run-"+chain.Sum([]byte(mission)).String()[:16])
}

// begin opens the project's run. If last is not nil, it ends that one and inherits from it.
func (p *Project) begin(ctx context.Context, h *Home, plan *missions.Plan, root, mission string, last *journal, unstored blobs) (err error) {
	if err := NeedCleanPlan(plan); err != nil {
		return err
	}
	j := &journal{home: h, chain: &ledger.Chain{Run: newRunID()}, state: new(engine.State)}
	if j.redactor, err = newRedactor(plan); err != nil {
		return err
	}
	p.desk = h.newDesk(j, root, unstored)
	p.checker = engine.NewChecker(plan)
	opened := &event.RunOpened{
		Format: event.Format, Kind: event.Open, Docket: h.Version, Job: h.Job, Repository: event.Repository{Path: root},
		Mission: mission, Sandbox: event.Sandbox{Name: UnchosenSandbox}, Plan: event.Pin(plan),
	}
	if !plan.Open {
		opened.Kind = event.Mission
	}
	if unstored != nil {
		opened.Repository.ID, opened.Base, opened.BaseTree = projectKey(root), strings.Repeat("0", 40), strings.Repeat("0", 40)
	} else if j.chain = h.Ledger.NewChain(j.chain.Run); plan.Writes() {
		if err := h.pinBase(ctx, j.chain.Run, opened); err != nil {
			return err
		}
	}
	first := []event.Payload{opened}
	if last != nil {
		defer last.close()
		legacy, err := p.succeed(last, opened)
		if err != nil {
			return err
		}
		first = append(first, legacy)
	}
	if err := p.write(h.Actor, nil, first...); err != nil || unstored != nil {
		return err
	}
	keepCache(h.runPointer(root, mission), []byte(j.chain.Run))
	return nil
}

// succeed ends a run whose plan has changed, and returns what the next takes over.
// A crash right after it loses nothing: an ended run is inherited from too.
func (p *Project) succeed(last *journal, opened *event.RunOpened) (*event.WorkInherited, error) {
	s, plan := last.state, opened.Plan.Plan
	if p.unstored == nil && !s.Status.Ended() {
		l, err := p.home.lockRun(s.Run)
		if err != nil {
			return nil, err
		}
		defer l.release()
		if len(s.Open) > 0 {
			return nil, &unrecovered{s.Run}
		}
		if len(s.Unsettled) > 0 {
			return nil, problem(Blocked, "run_waiting", fmt.Sprintf("find out what it did, then say so with `docket resume %s --settle retry|done|fail`", s.Run),
				"the plan has changed, but %q of run %s was stopped and may have had effects outside the sandbox", s.Unsettled[0].Step, s.Run)
		}
		ending := &event.CancelRequested{Reason: "run " + p.chain.Run + " succeeds it"}
		if err := (&desk{journal: last}).write(p.home.Actor, nil, ending, &event.RunCancelled{}); err != nil {
			return nil, err
		}
	}
	opened.Parent = &event.Parent{Run: s.Run, Events: s.Head.Seq, Head: s.Head.Hash, Exposure: s.Exposure}
	legacy := s.Legacy(plan)
	for k := range legacy.Artifacts {
		v := &legacy.Artifacts[k].Version
		if v.Status == event.Refused || v.Status == event.Malformed || string(s.Plan.Type(v.Type).Schema) == string(plan.Type(v.Type).Schema) {
			continue
		}
		blob, err := p.blob(v.SHA256)
		if err != nil {
			return nil, err
		}
		v.Violations, v.MoreViolations, p.Revalidated = nil, 0, append(p.Revalidated, v.Ref)
		p.checker.Validate(v, blob)
	}
	return legacy, nil
}

// pinBase gives a run that may change files something to roll back to.
func (h *Home) pinBase(ctx context.Context, run string, opened *event.RunOpened) error {
	source, err := h.projectSource(ctx, opened.Repository.Path, "")
	if err != nil {
		return err
	}
	base, err := source.Base(ctx, ownFiles(h.Dir, source.Root, opened.Mission))
	if err != nil {
		return err
	}
	store, err := worktree.OpenStore(ctx, h.storeDir(source.Key()), source)
	if err != nil {
		return err
	}
	opened.Repository.ID, opened.Repository.Remote, opened.Base, opened.BaseTree = source.Key(), source.Remote(ctx), base.ID, base.Tree
	return store.Import(ctx, source, run, base)
}

// projectSource returns the repository whose root the project is, if that has a commit
// and the wanted id. Any other folder counts as a plain one.
func (h *Home) projectSource(ctx context.Context, root, id string) (*worktree.Source, error) {
	source, err := worktree.Find(ctx, root)
	if err == nil && source.Root == root && (id == "" || id == source.Key()) {
		if _, err := source.Resolve(ctx, "HEAD"); err == nil || id != "" {
			return source, nil
		}
	}
	return worktree.Plain(root, filepath.Join(h.projectDir(root), "folder.git"))
}

// findProjectFiles is findFiles for an open run, which needs git only if it has a tree.
func (r *session) findProjectFiles(ctx context.Context) (err error) {
	s := r.state
	root := s.Opened.Repository.Path
	if _, err := os.Stat(root); err != nil {
		return badInput("repository_gone", "put the folder back, or end the run with `docket cancel`", "run %s works in %s, which is gone", s.Run, root)
	}
	if r.source = (&worktree.Source{Root: root}); s.Tree != "" {
		if r.store, err = r.home.Store(ctx, s); err != nil {
			return err
		}
		if r.source, err = r.home.projectSource(ctx, root, s.Opened.Repository.ID); err != nil {
			return err
		}
	}
	return r.holdFolder(s.Plan, root)
}
