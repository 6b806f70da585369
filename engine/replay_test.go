package engine_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A long replay is decoded in batches, and must end exactly as a plain one would.
func TestLongReplayStopsAtItsFirstFault(t *testing.T) {
	m := newSim(t, "policy.commands = [['true']]\nchecks = [{name = 'c', run = ['true']}]")
	for i := range 8000 {
		reason := "soon"
		if i == 5000 {
			reason = strings.Repeat("long ", 100_000)
		}
		m.must(&event.CancelRequested{Reason: reason})
	}
	errDisk := errors.New("disk")
	replay := func(lines [][]byte, last error) (int64, error) {
		var s engine.State
		var visited int64
		err := engine.Replay(&s, func(yield func([]byte, error) bool) {
			var reused []byte
			for _, line := range lines {
				if reused = append(reused[:0], line...); !yield(reused, nil) {
					return
				}
			}
			if last != nil {
				yield(nil, last)
			}
		}, func(e event.Event) {
			if visited++; e.Seq != visited || s.Head != e.Head {
				t.Fatalf("visit %d saw event %d at head %d", visited, e.Seq, s.Head.Seq)
			}
		})
		return visited, err
	}
	if n, err := replay(m.lines, nil); n != m.state.Head.Seq || err != nil {
		t.Errorf("folded %d events: %v", n, err)
	}
	for _, i := range []int{1, 63, 64, 65, 700, 4999, 5002, 7999} {
		if n, err := replay(m.lines[:i], errDisk); n != int64(i) || !errors.Is(err, errDisk) {
			t.Errorf("cut at %d: folded %d events: %v", i, n, err)
		}
		n, err := replay(slices.Delete(slices.Clone(m.lines), i, i+1), errDisk)
		if broken, ok := errors.AsType[*chain.Error](err); n != int64(i) || !ok || broken.Seq != n+1 {
			t.Errorf("without %d: folded %d events: %v", i, n, err)
		}
		n, err = replay(slices.Replace(slices.Clone(m.lines), i, i+1, bytes.Replace(m.lines[i], []byte("reason"), []byte("Reason"), 1)), nil)
		if illegal, ok := errors.AsType[*engine.Illegal](err); n != int64(i) || !ok || illegal.Seq != n+1 {
			t.Errorf("edited %d: folded %d events: %v", i, n, err)
		}
	}
}

func TestAnAnswerSaysHowItCame(t *testing.T) {
	m := newSim(t, "steps = [{name = 's', approval = 'Go?'}]")
	p := upTo[*event.ApprovalGranted](m)
	p.Via = "notary"
	if err := m.try(p); err == nil || !strings.Contains(err.Error(), "notary") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatThePlanNamesIsCarried(t *testing.T) {
	m := newSim(t, "carry = ['.venv', 'web/node_modules']\npolicy.commands = [['true']]\nchecks = [{name = 'c', run = ['true']}]")
	p := upTo[*event.WorkspacePrepared](m)
	p.Carry = []event.Carried{{Path: ".venv"}, {Path: "web/node_modules"}}
	m.must(p)
	p.Carry = append(p.Carry, event.Carried{Path: "conftest.py"})
	if err := m.try(p); err == nil || !strings.Contains(err.Error(), "conftest.py") {
		t.Errorf("got %v", err)
	}
}
