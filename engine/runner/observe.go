package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/shell"
	"example.com/docket/worktree"
)

// A Subject is something that Docket watches and does not run, such as a
// conversation with an agent. Its first event opens a run, as does the first after
// that run has ended.
type Subject struct {
	// Key is the same for all events of the subject, and for no other's.
	Key  string
	Name string
	// Dir is where it works. If that is in a repository, the run has a base and trees.
	Dir string
	// Secrets names the variables whose values are redacted.
	Secrets []string
	// Sensitive is for [Home.ObserveTree].
	Sensitive []string
	// Existing means that no run is opened for it. If it has none, the id is "".
	Existing bool
	// NoTree means that its files are not watched, so the run has no base.
	NoTree bool
}

// maxObservedBytes is how much of one prompt, input or result is kept.
const maxObservedBytes = 1 << 20

// A Recorder adds events to an observed run, all in one commit.
type Recorder struct{ b *batch }

// Record adds an event on behalf of actor.
func (r Recorder) Record(actor string, p event.Payload) error { return r.b.record(actor, p) }

// Keep redacts, bounds and stores text for an event to name. Empty text gives nil.
func (r Recorder) Keep(text []byte) (*event.Stream, error) { return r.b.keep(text) }

func (b *batch) keep(text []byte) (*event.Stream, error) {
	c := capture{limit: int(b.state.Plan.Budgets.MaxOutputBytes)}
	w := b.redactor.Writer(&c)
	_, err := w.Write(text)
	if err := errors.Join(err, w.Close()); err != nil || c.total == 0 {
		return nil, err
	}
	kept, stream := c.stream()
	return stream, b.tx.PutBlob(stream.SHA256, bytes.NewReader(kept))
}

// Observe records what fn adds, and returns the run's id. Any number of processes
// may observe one subject at once.
func (h *Home) Observe(ctx context.Context, subject Subject, fn func(Recorder) error) (string, error) {
	for {
		j, opening, err := h.observedJournal(ctx, subject)
		if err != nil || j == nil {
			return "", err
		}
		err = j.commit(func(b *batch) error {
			if opening != nil {
				if _, err := h.Ledger.Chain(b.tx, j.chain.Run); err == nil {
					return errOvertaken
				}
				if err := b.record(h.Actor, opening); err != nil {
					return err
				}
			}
			if j.state.Status.Ended() {
				return errOvertaken
			}
			return fn(Recorder{b})
		})
		// A skimmed state cannot always follow what others added since. Skimming again can.
		if j.close(); !errors.Is(err, errOvertaken) && !IsDamage(err) {
			return j.chain.Run, err
		}
	}
}

// errOvertaken means that another process opened or ended the run first.
var errOvertaken = errors.New("overtaken")

// observedJournal finds the subject's current run, or returns the event that opens one.
func (h *Home) observedJournal(ctx context.Context, subject Subject) (*journal, *event.RunOpened, error) {
	plan := &missions.Plan{Name: subject.Name, Workspace: missions.InPlace, Budgets: missions.Budgets{MaxOutputBytes: maxObservedBytes}}
	plan.Policy.Secrets = subject.Secrets
	redactor, err := newRedactor(plan)
	if err != nil {
		return nil, nil, err
	}
	// The id follows from the key, so finding the run needs no index.
	for generation := 0; ; generation++ {
		run := chain.Sum(fmt.Appendf(nil, "%d %s", generation, subject.Key)).String()[:engine.RunIDLength]
		j := &journal{home: h, redactor: redactor}
		switch j.chain, j.state, err = h.skim(run); {
		case errors.Is(err, ledger.ErrNotFound):
			if err = h.missing(run); IsDamage(err) || isPruned(err) {
				continue
			}
			if subject.Existing {
				return nil, nil, nil
			}
			plan.Name = redactor.String(plan.Name)
			j.chain, j.state = h.Ledger.NewChain(run), new(engine.State)
			return j, h.observedOpening(ctx, subject, plan), nil
		case IsDamage(err): // the damage stays for verify to find, and recording goes on
		case err != nil || !j.state.Status.Ended():
			return j, nil, err
		}
	}
}

func (h *Home) skim(run string) (*ledger.Chain, *engine.State, error) {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if err != nil {
		return nil, nil, err
	}
	last, err := c.Last(h.Ledger)
	if err := errors.Join(err, h.Ledger.CheckKeptHead(c)); err != nil {
		return nil, nil, err
	}
	for first, err := range c.LinesUpTo(h.Ledger, 0, 1) {
		if err != nil {
			return nil, nil, err
		}
		s, err := engine.Skim(first, last)
		return c, s, err
	}
	return nil, nil, ledger.ErrNotFound
}

func (h *Home) observedOpening(ctx context.Context, subject Subject, plan *missions.Plan) *event.RunOpened {
	opened := &event.RunOpened{
		Format: event.Format, Kind: event.Observed, Docket: h.Version, Job: h.Job,
		Repository: event.Repository{Path: subject.Dir}, Sandbox: event.Sandbox{Name: event.NoSandbox}, Plan: event.Pin(plan),
	}
	if subject.NoTree {
		return opened
	}
	if source, err := worktree.Find(ctx, subject.Dir); err == nil {
		if head, err := source.Resolve(ctx, "HEAD"); err == nil {
			opened.Repository = event.Repository{ID: source.Key(), Path: source.Root, Remote: source.Remote(ctx)}
			opened.Base, opened.BaseTree = head.ID, head.Tree
		}
	}
	return opened
}

// ObserveTree records the files of an observed run's repository, if it has one and
// they have changed. With end, it then completes the run. Edits to files that hold
// secrets, by their names or by the patterns in sensitive, are left out.
func (h *Home) ObserveTree(ctx context.Context, run string, end bool, sensitive ...string) error {
	j, err := h.openJournal(run)
	if err != nil {
		return err
	}
	r := newSession(j, nil)
	defer r.close()
	seen, unseen := r.lookAtRepository(ctx, sensitive)
	return errors.Join(unseen, r.commit(func(b *batch) (err error) {
		if j.state.Status.Ended() {
			return nil
		}
		// The end of a turn is as near as such a run comes to stopping.
		b.stopping = true
		if seen != nil {
			err = b.record(runnerActor, seen)
		}
		if err != nil || !end {
			return err
		}
		return b.record(runnerActor, &event.RunCompleted{Tree: j.state.Tree})
	}))
}

func (r *session) lookAtRepository(ctx context.Context, sensitive []string) (*event.TreeObserved, error) {
	s := r.state
	if s.Opened.Base == "" {
		return nil, nil
	}
	source, err := worktree.Find(ctx, s.Opened.Repository.Path)
	if err != nil {
		return nil, err
	}
	head, err := source.Resolve(ctx, "HEAD")
	if err == nil {
		r.store, err = worktree.OpenStore(ctx, r.home.storeDir(s.Opened.Repository.ID), source)
	}
	for _, commit := range []worktree.Commit{{ID: s.Opened.Base, Tree: s.Opened.BaseTree}, head} {
		if err == nil {
			err = r.store.Import(ctx, source, s.Run, commit)
		}
	}
	if err != nil {
		return nil, err
	}
	tree, err := r.store.Capture(ctx, source, s.Run, r.ownFiles())
	if err == nil && tree != s.Tree {
		tree, err = r.withoutSecretFiles(ctx, source, head, tree, sensitive)
	}
	if err != nil || tree == s.Tree {
		return nil, err
	}
	change, err := r.adoption(ctx, s.Plan, "", s.Tree, tree)
	if err != nil {
		return nil, err
	}
	return &event.TreeObserved{Tree: tree, Changes: change.Changes, MoreChanges: change.MoreChanges}, nil
}

// withoutSecretFiles takes the tree again if files such as .env differ from head, and
// leaves those as they are there. Nobody chose to record them, and a patch cannot be redacted.
func (r *session) withoutSecretFiles(ctx context.Context, source *worktree.Source, head worktree.Commit, tree string, sensitive []string) (string, error) {
	changes, err := r.store.Changes(ctx, head.Tree, tree)
	var secret []string
	for _, change := range changes {
		if shell.IsSensitive(change.Path, sensitive) {
			secret = append(secret, globEscaper.Replace(change.Path))
		}
	}
	if err != nil || secret == nil {
		return tree, err
	}
	return r.store.Capture(ctx, source, r.state.Run, append(r.ownFiles(), secret...))
}

// needRunner refuses what only makes sense for a run that Docket carries out.
func needRunner(s *engine.State) error {
	if s.Opened.Kind != event.Observed {
		return nil
	}
	return badInput("run_observed", "it can be shown, exported, verified and cancelled", "Docket only observes run %s", s.Run)
}
