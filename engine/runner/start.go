package runner

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"example.com/docket/engine"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/policy/sandbox"
	"example.com/docket/worktree"
)

// Options shape one sitting of a run, from its start or resumption until it stops.
type Options struct {
	// Sandbox names the mechanism. By default it is the strongest that works.
	Sandbox string
	// PauseAfter names a step.
	PauseAfter string
	// Approve, if set, answers yes to the plan's grants, and says how that was said.
	Approve event.Via
	// Agents holds the providers that the plan may name.
	Agents *provider.Catalog
	// Observer may be nil.
	Observer Observer
	// Work, if set, says which work of a plan with contracts is wanted, and of whom.
	Work *event.WorkRequested
	// FinishFirst, if set, is asked on an interruption whether an open run's attempts may finish.
	FinishFirst func() bool
}

// An Observer shows progress.
type Observer interface {
	// Event is called once e is durable. s may be a few events ahead of it.
	Event(s *engine.State, e event.Event)
	// Output receives redacted output as it comes, from any goroutine.
	Output(attempt int, text []byte)
}

// Start opens a run and carries it on until it stops. It returns the run's
// state, if there is one, even with an error. If ctx ends, the run is left
// resumable and the error is ctx's.
func (h *Home) Start(ctx context.Context, d *Draft, o Options) (*engine.State, error) {
	if err := NeedStep(d.Plan, o.PauseAfter); err != nil {
		return nil, err
	}
	if o.Approve != "" {
		if err := needSecrets(d.Plan); err != nil {
			return nil, err
		}
	}
	r, err := h.newSession(ctx, d, o)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if err := r.open(ctx, d, o); err != nil {
		return nil, err
	}
	return r.state, r.drive(ctx)
}

func (h *Home) newSession(ctx context.Context, d *Draft, o Options) (*session, error) {
	mechanism, err := sandbox.Choose(o.Sandbox)
	if err != nil {
		return nil, err
	}
	redactor, err := newRedactor(d.Plan)
	if err != nil {
		return nil, err
	}
	if err := h.needAlone(d); err != nil {
		return nil, err
	}
	store, err := worktree.OpenStore(ctx, h.storeDir(d.Source.Key()), d.Source)
	if err != nil {
		return nil, err
	}
	j := &journal{home: h, chain: h.Ledger.NewChain(newRunID()), state: new(engine.State), redactor: redactor}
	r := newSession(j, o.Observer)
	r.mechanism, r.source, r.store = mechanism, d.Source, store
	if err := errors.Join(r.useAgents(d.Plan, o.Agents, d.Fixture), r.hold(h.lockRun(j.chain.Run)), r.holdFolder(d.Plan, d.Source.Root)); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func newRunID() string {
	id := make([]byte, engine.RunIDLength/2)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

// open stores the starting tree, then commits the run's first events together.
func (r *session) open(ctx context.Context, d *Draft, o Options) error {
	h := r.home
	if err := r.store.Import(ctx, d.Source, r.chain.Run, d.Base); err != nil {
		return err
	}
	adopted, err := r.startingChange(ctx, d)
	if err != nil {
		return errors.Join(err, r.store.Forget(context.WithoutCancel(ctx), r.chain.Run))
	}
	opened := &event.RunOpened{
		Format: event.Format, Kind: event.Mission, Docket: h.Version, Job: h.Job,
		Repository: event.Repository{ID: d.Source.Key(), Path: d.Source.Root, Remote: d.Source.Remote(ctx)},
		Base:       d.Base.ID, BaseTree: d.Base.Tree, Mission: d.mission,
		Sandbox: r.confinement(), Fixture: d.Fixture, Plan: event.Pin(d.Plan),
	}
	if d.parent != nil {
		opened.Parent = &d.parent.link
	}
	err = r.commit(func(b *batch) error {
		// Asked again under the ledger's lock, where two starts cannot both pass.
		if err := h.needAlone(d); err != nil {
			return err
		}
		err := b.record(h.Actor, opened)
		if err == nil && adopted != nil {
			err = b.record(h.Actor, adopted)
		}
		if err == nil && o.Work != nil {
			err = b.record(h.Actor, o.Work)
		}
		if err != nil || r.state.Work != nil {
			return err
		}
		return r.begin(b, o)
	})
	if err != nil || r.state.Work == nil {
		return err
	}
	// With contracts, nothing can be decided before the artifacts are known.
	if err := r.gather(); err != nil {
		return err
	}
	return r.commit(func(b *batch) error { return r.begin(b, o) })
}

// begin records what the options ask of a running run.
func (r *session) begin(b *batch, o Options) error {
	if o.PauseAfter != "" {
		if err := b.record(r.home.Actor, &event.PauseRequested{After: o.PauseAfter}); err != nil {
			return err
		}
	}
	if _, err := b.recordDecisions(); err != nil {
		return err
	}
	if q := r.state.Question; q == nil || q.Step != "" || o.Approve == "" {
		return nil
	}
	if err := b.answer(Reply{Granted: true, Via: o.Approve}); err != nil {
		return err
	}
	return b.record(r.home.Actor, &event.RunResumed{Sandbox: r.confinement()})
}

// startingChange returns the change that the run begins with, or nil.
func (r *session) startingChange(ctx context.Context, d *Draft) (adopted *event.ChangeAdopted, err error) {
	origin, tree := event.Uncommitted, d.Base.Tree
	switch {
	case d.parent != nil:
		origin = d.parent.origin
		tree, err = d.parent.carryOver(ctx, r.store, r.chain.Run, d.Base)
	case d.Uncommitted:
		tree, err = r.store.Capture(ctx, d.Source, r.chain.Run, ownFiles(r.home.Dir, d.Source.Root, d.mission))
	}
	if err != nil || tree == d.Base.Tree {
		return nil, err
	}
	return r.adoption(ctx, d.Plan, origin, d.Base.Tree, tree)
}

// needAlone keeps an exclusive mission from starting beside an unfinished run of it.
func (h *Home) needAlone(d *Draft) error {
	if !d.Plan.Exclusive {
		return nil
	}
	for v, err := range h.Runs(Filter{Name: d.Plan.Name, Repository: d.Source.Root}) {
		if IsDamage(err) {
			continue
		}
		if err != nil || v.State.Finished() {
			return err
		}
		return problem(Blocked, "mission_exclusive", fmt.Sprintf("let it finish, or end it with `docket cancel %s`", v.Run),
			"mission %q is exclusive, and its run %s is %s", v.Name, v.Run, v.State)
	}
	return nil
}
