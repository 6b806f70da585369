package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/policy/redact"
)

// Note records, on the installation's own chain, something done about a run.
func (h *Home) Note(p event.Payload) error {
	return h.noteWith(p, func(*ledger.Tx) error { return nil })
}

// NoteExport records an export, and enters its leaf in the log of runs.
func (h *Home) NoteExport(leaf engine.Leaf) error {
	p := &event.BundleExported{Run: leaf.Run, Events: leaf.Events, Head: leaf.Head, Key: leaf.Key}
	return h.noteWith(p, func(tx *ledger.Tx) error { return addLeaf(tx, leaf) })
}

// noteWith records p in one commit with whatever also writes.
func (h *Home) noteWith(p event.Payload, also func(*ledger.Tx) error) error {
	redactor, err := redact.New(nil)
	if err != nil {
		return err
	}
	c := h.Ledger.NewChain(event.Installation)
	defer func() { _ = c.Close() }()
	return h.update(func(tx *ledger.Tx) error {
		var head chain.Head
		var last time.Time
		if found, err := h.Ledger.Chain(tx, event.Installation); err == nil {
			c = found
			if head, last, err = tip(tx, c); err != nil {
				return err
			}
		} else if !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		line, err := seal(redactor, head, &event.Event{Run: c.Run, Time: h.stamp(last), Actor: h.Actor, Data: p})
		if err == nil {
			_, err = tx.Append(c, head, line)
		}
		if err != nil {
			return err
		}
		return also(tx)
	})
}

func tip(r ledger.Reader, c *ledger.Chain) (chain.Head, time.Time, error) {
	line, err := c.Last(r)
	if err != nil {
		return chain.Head{}, time.Time{}, err
	}
	envelope, err := chain.Parse(line)
	if err != nil {
		return chain.Head{}, time.Time{}, fmt.Errorf("last event of %s: %w", c.Run, err)
	}
	return chain.Head{Seq: envelope.Seq, Hash: chain.Sum(line)}, envelope.Time, nil
}

// Notes shows visit each event of the installation's chain.
func (h *Home) Notes(visit func(event.Event)) error {
	for e, err := range h.Events(context.Background(), event.Installation, 0, nil) {
		if errors.Is(err, ledger.ErrNotFound) {
			break
		}
		if err != nil {
			return fmt.Errorf("the installation's chain: %w", err)
		}
		visit(e.Event)
	}
	return nil
}
