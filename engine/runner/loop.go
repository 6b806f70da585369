package runner

import (
	"context"
	"errors"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
)

const (
	// pollInterval is how soon a request from another process is noticed.
	pollInterval = 20 * time.Millisecond
	maxInFlight  = engine.MaxParallel
)

// A result is what an action has to record, in the next commit.
type result func(*batch) error

// drive is the one loop. Each turn commits the last action's result together
// with the next intents, so that a step costs one sync, and then acts.
func (r *session) drive(ctx context.Context) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var pending result
	for {
		var next engine.Decision
		var started []*execution
		interrupted := ctx.Err() != nil
		err := r.commit(func(b *batch) (err error) {
			if pending != nil {
				if err := pending(b); err != nil {
					return err
				}
			}
			next, started, err = r.advance(b, interrupted)
			b.stopping = interrupted && r.state.Status == engine.Running && len(r.state.Open) == 0
			return err
		})
		if err != nil {
			for _, x := range started {
				r.releaseBox(x)
			}
			return err
		}
		for _, x := range started {
			r.launch(ctx, x)
		}
		if _, stop := next.(engine.Stop); stop {
			return nil
		}
		if interrupted && len(r.state.Open) == 0 {
			return ctx.Err()
		}
		if pending, err = r.act(ctx, next, poll.C); err != nil && (ctx.Err() == nil || len(r.running) < len(r.state.Open)) {
			return err
		}
	}
}

// advance records decisions and intents until one needs an action first.
func (r *session) advance(b *batch, interrupted bool) (next engine.Decision, started []*execution, err error) {
	for {
		if next, err = b.recordDecisions(); err != nil {
			return nil, started, err
		}
		start, ok := next.(engine.Start)
		if ok && interrupted {
			return engine.Wait{}, started, nil
		}
		if !ok || !r.hasBoxFor(start.Task) {
			return next, started, nil
		}
		x, err := r.intend(b, start.Task)
		if err != nil {
			return nil, started, err
		}
		if x != nil {
			started = append(started, x)
		}
	}
}

// act does the slow part of a decision, outside the ledger's lock.
func (r *session) act(ctx context.Context, next engine.Decision, poll <-chan time.Time) (result, error) {
	var pending result
	var err error
	switch d := next.(type) {
	case engine.Wait:
		return r.await(ctx, poll)
	case engine.Start:
		// The sandbox comes before the intent, so that a fault here leaves no attempt open.
		return nil, r.openBoxFor(d.Task)
	case engine.Prepare:
		pending, err = r.prepare(ctx, d.Stage)
	case engine.Collect:
		pending, err = r.collect(ctx)
	}
	if err != nil {
		return nil, err
	}
	return func(b *batch) error {
		// A pause or a cancellation may have come in meanwhile.
		if engine.Decide(b.state, b.now) != next {
			return nil
		}
		return pending(b)
	}, nil
}

// await waits for an attempt to end, and ends attempts when asked to.
func (r *session) await(ctx context.Context, poll <-chan time.Time) (result, error) {
	interrupt := ctx.Done()
	for {
		switch s := r.state; {
		case s.Cancel != nil:
			r.stopAll(event.ByCancel)
		case s.Pause != nil && s.Pause.Now:
			r.stopAll(event.ByPause)
		}
		select {
		case x := <-r.ended:
			r.running[x.attempt.Attempt](nil)
			delete(r.running, x.attempt.Attempt)
			defer r.releaseBox(x)
			// An outcome is recorded even after Ctrl-C.
			return r.conclude(context.WithoutCancel(ctx), x)
		case <-interrupt:
			if interrupt = nil; r.finishFirst == nil || !r.finishFirst() {
				r.stopAll(event.ByInterrupt)
			}
		case call := <-r.calls:
			if call(); r.desk != nil && r.desk.broken != nil {
				return nil, r.desk.broken
			}
			if r.broken != nil {
				return nil, r.broken
			}
		case <-poll:
			if err := r.refresh(); err != nil {
				return nil, err
			}
		}
	}
}

// onLoop runs fn on the goroutine that owns the state, unless gone is closed first.
func (r *session) onLoop(gone <-chan struct{}, fn func() error) error {
	done := make(chan error, 1)
	select {
	case r.calls <- func() { done <- fn() }:
		return <-done
	case <-gone:
		return errors.New("the attempt was stopped")
	}
}

// ask commits on behalf of a running attempt, even one that is being stopped.
func (r *session) ask(fn result) error {
	return r.onLoop(r.closing, func() error {
		r.broken = r.commit(fn)
		return r.broken
	})
}

// stopped is the cause with which a command's context is cancelled.
type stopped struct{ by event.Cause }

func (s stopped) Error() string { return "stopped by " + string(s.by) }

func (r *session) stopAll(by event.Cause) {
	for _, stop := range r.running {
		stop(stopped{by})
	}
}

// recording returns the result that records one event of the runner's.
func recording(p event.Payload) result {
	return func(b *batch) error { return b.record(runnerActor, p) }
}

// hintOf returns an error's next move, if it names one.
func hintOf(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}
