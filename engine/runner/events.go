package runner

import (
	"context"
	"iter"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
)

// A Stored is an event with its exact line.
type Stored struct {
	event.Event
	Line []byte
}

// Events yields a chain's events after seq, checking that each follows the last.
// With caughtUp set, it calls that whenever it has read all there is, and goes on
// for as long as a runner is at work.
func (h *Home) Events(ctx context.Context, run string, after int64, caughtUp func()) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		c, err := h.Ledger.Chain(h.Ledger, run)
		head := chain.Head{Seq: after}
		if err == nil && after > 0 {
			head, err = h.headAt(c, after)
		}
		for live := caughtUp != nil; err == nil; {
			// Asked before reading, so that a runner's last events are not missed.
			live = live && h.Live(run)
			for line, readErr := range c.Lines(h.Ledger, head.Seq) {
				var e event.Event
				if err = readErr; err == nil {
					e, err = engine.Read(head, line)
				}
				if err != nil {
					break
				}
				if head = e.Head; e.Seq > after && !yield(Stored{e, line}, nil) {
					return
				}
			}
			if err == nil && !live {
				return
			}
			if err == nil {
				caughtUp()
				err = sleep(ctx, pollInterval)
			}
		}
		yield(Stored{}, err)
	}
}

// headAt returns the head that an event made, or the last if that event is yet to come.
func (h *Home) headAt(c *ledger.Chain, seq int64) (chain.Head, error) {
	for line, err := range c.LinesUpTo(h.Ledger, seq-1, seq) {
		return chain.Head{Seq: seq, Hash: chain.Sum(line)}, err
	}
	head, _, err := tip(h.Ledger, c)
	return head, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
