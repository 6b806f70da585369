package engine_test

import (
	"fmt"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// A sim plays the runner, with no effects.
type sim struct {
	t     fataler
	state engine.State
	lines [][]byte
	now   time.Time
	actor string
}

var confined = event.Sandbox{Name: "bubblewrap", Contains: true}

func treeID(n int) string { return fmt.Sprintf("%040x", n) }

func newSim(t fataler, mission string) *sim {
	t.Helper()
	plan, err := missions.Parse("mission.toml", []byte("version = 1\nname = \"m\"\n"+mission))
	if err != nil {
		t.Fatalf("%v\n%s", err, mission)
	}
	m := &sim{t: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), actor: "operator"}
	m.must(&event.RunOpened{
		Format: event.Format, Kind: event.Mission, Repository: event.Repository{ID: "r"},
		Base: treeID(0), BaseTree: treeID(1), Sandbox: confined, Plan: event.Pin(plan),
	})
	return m
}

// try passes an event through its stored form and Apply.
func (m *sim) try(p event.Payload) error {
	data, err := event.Encode(p)
	if err != nil {
		return err
	}
	head := m.state.Head
	envelope := chain.Envelope{Seq: head.Seq + 1, Prev: head.Hash, Run: strings.Repeat("a", engine.RunIDLength), Time: m.now, Type: p.Type(), Actor: m.actor, Data: data}
	line, err := envelope.Encode()
	if err == nil {
		err = engine.Replay(&m.state, linesOf([][]byte{line}), nil)
	}
	if err == nil {
		m.lines = append(m.lines, line)
	}
	return err
}

func linesOf(lines [][]byte) func(func([]byte, error) bool) {
	return func(yield func([]byte, error) bool) {
		for _, line := range lines {
			if !yield(line, nil) {
				return
			}
		}
	}
}

func (m *sim) must(p event.Payload) {
	m.t.Helper()
	if err := m.try(p); err != nil {
		m.t.Fatalf("%v", err)
	}
}

// next returns the event that the engine wants, or nil if it waits or has stopped.
func (m *sim) next() event.Payload {
	s := &m.state
	switch d := engine.Decide(s, m.now).(type) {
	case engine.Record:
		return d.Event
	case engine.Prepare:
		return &event.WorkspacePrepared{Stage: d.Stage, Tree: s.Tree}
	case engine.Start:
		return s.Intent(d.Task, event.Effect{Command: s.Step(d.Task).Run})
	case engine.Collect:
		return &event.RunCompleted{Tree: s.Tree}
	}
	return nil
}

// advance follows the engine until it waits or stops.
func (m *sim) advance() {
	m.t.Helper()
	for p := m.next(); p != nil; p = m.next() {
		m.must(p)
	}
}

func (m *sim) success(a engine.Attempt) *event.AttemptFinished {
	return &event.AttemptFinished{Attempt: a.Attempt, Result: event.Succeeded, ExitCode: new(0), DurationMS: 10}
}

func (m *sim) failure(a engine.Attempt) *event.AttemptFinished {
	p := &event.AttemptFinished{Attempt: a.Attempt, Result: event.Failed, ExitCode: new(1)}
	p.Failure = m.state.Judge(a, p)
	return p
}

func (m *sim) grant() *event.ApprovalGranted {
	return &event.ApprovalGranted{Answer: event.Answer{Subject: m.state.Question.Subject, Via: event.ViaCommand}}
}

// until runs all well until the engine is about to record something that stop accepts.
func (m *sim) until(stop func(event.Payload) bool) event.Payload {
	m.t.Helper()
	for {
		p := m.next()
		switch s := &m.state; {
		case p != nil:
		case len(s.Open) > 0:
			p = m.success(s.Open[0])
		case s.Question != nil:
			p = m.grant()
		case s.Status == engine.Paused:
			p = &event.RunResumed{Sandbox: confined}
		default:
			m.t.Fatalf("the run is %s", s.Status)
		}
		if stop(p) {
			return p
		}
		m.must(p)
	}
}

// upTo returns, unrecorded, the next event of type P in a run that goes well.
func upTo[P event.Payload](m *sim) P {
	m.t.Helper()
	return m.until(func(p event.Payload) bool { _, ok := p.(P); return ok }).(P)
}
