package runner

import (
	"errors"
	"fmt"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/policy/redact"
	"github.com/go-json-experiment/json"
)

// runnerActor is the actor of the events that no person caused.
const runnerActor = "docket"

// A journal is a run's chain and its fold. Every event of a run is written
// through one. After a failed commit its state may be ahead of the ledger, so
// it must be dropped.
type journal struct {
	home     *Home
	chain    *ledger.Chain
	state    *engine.State
	redactor *redact.Redactor
	// watch, if set, sees each new event once it is durable.
	watch func(event.Event)
}

// openJournal folds an existing run, to append to it.
func (h *Home) openJournal(run string) (*journal, error) {
	c, s, err := h.fold(run, nil)
	if err != nil {
		return nil, err
	}
	redactor, err := newRedactor(s.Plan)
	if err != nil {
		return nil, err
	}
	return &journal{home: h, chain: c, state: s, redactor: redactor}, nil
}

func (j *journal) close() { _ = j.chain.Close() }

// refresh folds what other processes have appended.
func (j *journal) refresh() error {
	return engine.Replay(j.state, j.chain.Lines(j.home.Ledger, j.state.Head.Seq), j.watch)
}

// A batch is the events of one commit.
type batch struct {
	*journal
	tx  *ledger.Tx
	now time.Time
	// stopping marks a runner's last commit, even if the run is left running.
	stopping bool
	events   []event.Event
}

// commit folds the chain's new tail, lets fn record events after it, and makes
// them durable together. The ledger is locked throughout, so fn must be quick.
func (j *journal) commit(fn func(*batch) error) error {
	b, stopped := &batch{journal: j}, false
	err := j.home.update(func(tx *ledger.Tx) error {
		s := j.state
		if s.Opened != nil {
			if err := engine.Replay(s, j.chain.Lines(tx, s.Head.Seq), b.note); err != nil {
				return err
			}
		}
		b.tx, b.now = tx, j.home.stamp(s.UpdatedAt)
		seq, status := s.Head.Seq, s.Status
		if err := fn(b); err != nil || s.Head.Seq == seq && !b.stopping {
			return err
		}
		stopped = s.Status != status && s.Status != engine.Running
		return b.project(seq == 0 || b.stopping || stopped)
	})
	if err != nil {
		return err
	}
	if j.watch != nil {
		for _, e := range b.events {
			j.watch(e)
		}
	}
	if stopped && j.home.Stopped != nil {
		j.home.Stopped(j.state.Summary())
	}
	return nil
}

// stamp returns the time of the next event, which is never before the last.
func (h *Home) stamp(last time.Time) time.Time {
	if now := h.now().UTC().Truncate(time.Microsecond); now.After(last) {
		return now
	}
	return last
}

func (b *batch) note(e event.Event) { b.events = append(b.events, e) }

// record passes an event through the door, the engine's rules and the ledger.
func (b *batch) record(actor string, p event.Payload) error {
	e := event.Event{Run: b.chain.Run, Time: b.now, Actor: actor, Data: p}
	line, err := seal(b.redactor, b.state.Head, &e)
	if err != nil {
		return err
	}
	head := b.state.Head
	if err := engine.Apply(b.state, e); err != nil {
		// Not wrapped: the evidence is sound, as this event never became part of it.
		return errors.New("refused to record " + err.Error())
	}
	if _, err := b.tx.Append(b.chain, head, line); err != nil {
		return err
	}
	b.note(e)
	return nil
}

// recordDecisions records whatever follows without any action, such as the
// failure after a rejection, and returns the next decision that needs one.
func (b *batch) recordDecisions() (engine.Decision, error) {
	for {
		next := engine.Decide(b.state, b.now)
		record, ok := next.(engine.Record)
		if !ok {
			return next, nil
		}
		if err := b.record(runnerActor, record.Event); err != nil {
			return nil, err
		}
	}
}

// project updates what is derived from the chain. A running run's summary is
// left stale, which spares each step a page.
func (b *batch) project(enterLog bool) error {
	if enterLog {
		if err := addLeaf(b.tx, b.state.Leaf()); err != nil {
			return err
		}
	}
	if b.state.Status == engine.Running && !b.stopping {
		return nil
	}
	return putSummary(b.tx, b.chain, b.state.Summary())
}

func addLeaf(tx *ledger.Tx, leaf engine.Leaf) error {
	body, err := json.Marshal(leaf)
	if err != nil {
		return fmt.Errorf("encode leaf: %w", err)
	}
	return tx.AddLeaf(body)
}

func putSummary(tx *ledger.Tx, c *ledger.Chain, s engine.Summary) error {
	body, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode summary: %w", err)
	}
	return tx.PutSummary(c, ledger.Summary{Seq: s.Events, Name: s.Name, State: string(s.State), Body: body})
}
