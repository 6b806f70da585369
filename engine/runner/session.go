package runner

import (
	"context"
	"sync"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
	"example.com/docket/worktree"
)

// A session is one process's turn at acting on a run. Only the goroutine that
// drives it touches the state and the workspace.
type session struct {
	*journal
	observer  Observer
	locks     []*lock
	mechanism sandbox.Mechanism
	source    *worktree.Source // nil if the repository is gone
	store     *worktree.Store

	workspaces map[string]*worktree.Workspace // by folder
	idle       map[boxKind][]*sandbox.Box

	// running holds, by attempt, the means to stop each command in progress.
	running map[int]context.CancelCauseFunc
	ended   chan *execution
	workers sync.WaitGroup

	// desk is made when first needed. calls brings it the MCP calls of running commands.
	desk  *desk
	calls chan func()
	doors int
	// closing is closed once the loop takes no more calls. broken is a call's failed commit.
	closing chan struct{}
	broken  error
	cast    cast
	// finishFirst, if set, says whether an interruption lets running attempts finish.
	finishFirst func() bool
}

func newSession(j *journal, observer Observer) *session {
	r := &session{
		journal: j, observer: observer,
		workspaces: map[string]*worktree.Workspace{}, idle: map[boxKind][]*sandbox.Box{},
		running: map[int]context.CancelCauseFunc{}, ended: make(chan *execution, maxInFlight),
		calls: make(chan func()), closing: make(chan struct{}),
	}
	if observer != nil {
		j.watch = func(e event.Event) { observer.Event(j.state, e) }
	}
	return r
}

// hold keeps a lock until the session closes.
func (r *session) hold(l *lock, err error) error {
	if err == nil {
		r.locks = append(r.locks, l)
	}
	return err
}

// holdFolder makes an in-place run the only one at work in its folder.
func (r *session) holdFolder(plan *missions.Plan, root string) error {
	if plan.Workspace != missions.InPlace {
		return nil
	}
	name := "in-place-" + chain.Sum([]byte(root)).String()[:16]
	return r.hold(r.home.acquire(name, "the folder "+root, `wait for that run, or use workspace = "worktree"`))
}

// close ends every process before it lets go of the run, so that work never
// runs beside its own retry.
func (r *session) close() {
	close(r.closing)
	r.stopAll(event.ByInterrupt)
	r.workers.Wait()
	for len(r.ended) > 0 {
		r.releaseBox(<-r.ended)
	}
	r.closeBoxes()
	if r.desk != nil {
		r.desk.seen.save()
	}
	r.journal.close()
	for _, l := range r.locks {
		l.release()
	}
}

func (r *session) confinement() event.Sandbox {
	return event.Sandbox{Name: r.mechanism.Name, Gaps: r.mechanism.Gaps, Contains: r.mechanism.Contains()}
}
