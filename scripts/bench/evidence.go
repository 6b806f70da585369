package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
)

func init() { suites["evidence"] = evidenceSpeed }

func evidenceSpeed(b *bench) {
	dir := b.tempDir()
	b.newHome()
	b.run(b.smallRepository(), "docket", "run", b.trueMission(5))
	b.run(dir, "docket", "export", "last", "-o", "small.zip")
	took := medians(51, b.timer(dir, "docket", "verify", "small.zip"), b.timer(dir, "docket-verify", "small.zip"), b.timer(dir, "docket", "--version"))
	compare("`verify` of a small bundle", took[0], "`docket --version`", took[2], 2)
	figure("`docket-verify` of a small bundle", millis(took[1]), "under 15 ms", took[1] < 15*time.Millisecond)

	events := storeLongRun(b.home)
	work := fmt.Sprintf("%d events and %d blobs", events, longRunBlobs)
	memory := func(name string, s sample) {
		figure(name+" of "+work, fmt.Sprintf("%.0f MB, in %s", s.peakMB, millis(s.wall)), "under 100 MB", s.peakMB < 100)
	}
	memory("`export`", b.run(dir, "docket", "export", "last", "-o", "large.zip"))
	memory("`export --withhold`", b.run(dir, "docket", "export", "last", "--withhold", "-o", "lean.zip"))
	memory("`verify RUN`", b.run(dir, "docket", "verify", "last"))
	memory("`verify FILE`", b.run(dir, "docket", "verify", "large.zip"))
	memory("`verify FILE`, withheld,", b.run(dir, "docket", "verify", "lean.zip"))
	took = medians(3, b.timer(dir, "docket", "verify", "large.zip"), b.timer(dir, "sh", "-c", "unzip -p large.zip | sha256sum"))
	compare("`verify` of "+work, took[0], "`unzip -p` into `sha256sum`", took[1], 2)
	rate := float64(events) / took[0].Seconds()
	figure("The same, in events a second", fmt.Sprintf("%.0f", rate), "at least 500,000", rate >= 500_000)
}

const longRunChecks, longRunBlobs = 4950, 100_000

// A longRun is a legal history of a million events with a small plan. Its last
// check fails until the last repair, and each repair runs all the checks again.
type longRun struct {
	state engine.State
	chain *ledger.Chain
	now   time.Time
}

// storeLongRun puts one into a ledger, and returns the number of its events.
func storeLongRun(home string) int64 {
	l := must(ledger.Open(home))
	defer l.Close()
	r := &longRun{chain: l.NewChain(strings.Repeat("b", engine.RunIDLength)), now: time.Now().UTC().Truncate(time.Microsecond)}
	defer r.chain.Close()
	for !r.state.Status.Ended() {
		check(l.Update(func(tx *ledger.Tx) error {
			for i := 0; i < 5000 && !r.state.Status.Ended(); i++ {
				r.record(tx, r.next(tx))
			}
			return tx.AddLeaf(must(json.Marshal(r.state.Leaf())))
		}))
	}
	return r.state.Head.Seq
}

func (r *longRun) record(tx *ledger.Tx, p event.Payload) {
	head := r.state.Head
	r.now = r.now.Add(time.Duration(700+head.Seq*7919%997) * time.Microsecond)
	line := must((&chain.Envelope{
		Seq: head.Seq + 1, Prev: head.Hash, Run: r.chain.Run, Time: r.now, Type: p.Type(), Actor: "docket", Data: must(event.Encode(p)),
	}).Encode())
	check(engine.Apply(&r.state, event.Event{Head: must(tx.Append(r.chain, head, line)), Run: r.chain.Run, Time: r.now, Data: p}))
}

func (r *longRun) next(tx *ledger.Tx) event.Payload {
	s, box := &r.state, event.Sandbox{Name: "bubblewrap", Contains: true}
	if s.Opened == nil {
		var text strings.Builder
		fmt.Fprintf(&text, "version = 1\nname = 'long'\npolicy.commands = [['go', 'test', '**']]\nbudgets.max_repairs = %d\n", missions.MaxRepairs)
		for i := range longRunChecks {
			fmt.Fprintf(&text, "[[checks]]\nname = 'package-%d'\nrun = ['go', 'test', './package%[1]d']\n", i)
		}
		return &event.RunOpened{
			Format: event.Format, Kind: event.Mission, Repository: event.Repository{ID: "bench", Path: "/bench"}, Sandbox: box,
			Base: chain.Sum([]byte("base")).String()[:40], BaseTree: chain.Sum([]byte("tree")).String()[:40],
			Plan: event.Pin(must(missions.Parse("mission.toml", []byte(text.String())))),
		}
	}
	switch d := engine.Decide(s, r.now).(type) {
	case engine.Record:
		return d.Event
	case engine.Prepare:
		return &event.WorkspacePrepared{Stage: d.Stage, Tree: s.Tree}
	case engine.Start:
		return s.Intent(d.Task, event.Effect{Command: s.Step(d.Task).Run})
	case engine.Wait:
		return r.outcome(tx, s.Open[0])
	case engine.Collect:
		return &event.RunCompleted{Tree: s.Tree}
	}
	if s.Status == engine.Failed {
		return &event.RunRepaired{}
	}
	return &event.RunResumed{Sandbox: box}
}

// outcome has every attempt print something, and one in twenty of the blobs be a longer log.
func (r *longRun) outcome(tx *ledger.Tx, a engine.Attempt) event.Payload {
	n := a.Attempt % longRunBlobs
	output := fmt.Appendf(nil, "ok  \texample.com/parser/package%d\t%d.%03ds\n", n%longRunChecks, n/1000, n%1000)
	for i := 0; n%20 == 0 && i < 50; i++ {
		output = fmt.Appendf(output, "--- PASS: TestCase%d (0.%02ds)\n", n*i%9973, n*i%97)
	}
	p := &event.AttemptFinished{
		Attempt: a.Attempt, Result: event.Succeeded, ExitCode: new(0), DurationMS: int64(n % 900),
		Stdout: &event.Stream{SHA256: chain.Sum(output), Size: int64(len(output))},
	}
	check(tx.PutBlob(p.Stdout.SHA256, bytes.NewReader(output)))
	if a.Task.Index == longRunChecks-1 && r.state.Repairs < missions.MaxRepairs {
		p.Result, p.ExitCode = event.Failed, new(1)
		p.Failure = r.state.Judge(a, p)
	}
	return p
}
