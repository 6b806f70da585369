package engine_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"pgregory.net/rapid"
)

// A workshop is an open run of the example methodology, with no files.
type workshop struct {
	rapid.TB
	engine.State
}

func newWorkshop(t rapid.TB) *workshop {
	plan, err := missions.ParseWith("mission.toml", missions.ScaffoldMethodology("m", "../examples/changelog/manifest.toml"), os.ReadFile)
	if err != nil {
		t.Fatal(err)
	}
	w := &workshop{TB: t}
	w.must(&event.RunOpened{Format: event.Format, Kind: event.Open, Sandbox: sealed, Plan: event.Pin(plan)})
	return w
}

var sealed = event.Sandbox{Name: "sealed", Contains: true}

func (w *workshop) try(p event.Payload) error {
	e := event.Event{Run: strings.Repeat("a", engine.RunIDLength), Data: p}
	e.Seq = w.Head.Seq + 1
	return engine.Apply(&w.State, e)
}

func (w *workshop) must(payloads ...event.Payload) {
	w.Helper()
	for _, p := range payloads {
		if err := w.try(p); err != nil {
			w.Fatal(err)
		}
	}
}

func version(name string, n int, status event.Validity) event.Version {
	v, _ := engine.Identify(event.Ref{Type: name, ID: "a"}, fmt.Append(nil, n))
	v.Status = status
	return v
}

func found(versions ...event.Version) event.Payload { return &event.ArtifactsScanned{Found: versions} }

func (w *workshop) sit() {
	w.must(&event.WorkRequested{Agent: []string{"agent"}}, &event.RunResumed{Sandbox: sealed})
}

// next records decisions until an attempt is open or the run rests.
func (w *workshop) next() (a engine.Attempt, open bool) {
	for {
		switch d := engine.Decide(&w.State, time.Time{}).(type) {
		case engine.Record:
			w.must(d.Event)
		case engine.Prepare:
			w.must(&event.WorkspacePrepared{Stage: d.Stage})
		case engine.Start:
			w.must(w.Intent(d.Task, event.Effect{Command: w.Command(d.Task)}))
		case engine.Wait:
			return w.Open[0], true
		default:
			return a, false
		}
	}
}

func (w *workshop) finish(a engine.Attempt) *event.AttemptFinished {
	p := &event.AttemptFinished{Attempt: a.Attempt, Result: event.Succeeded, ExitCode: new(0)}
	if p.Failure = w.Judge(a, p); p.Failure != nil {
		p.Result = event.Failed
	}
	w.must(p)
	return p
}

func TestContractsRefuseIllegalHistories(t *testing.T) {
	w := newWorkshop(t)
	w.must(found(version("change", 1, event.Valid), version("draft", 0, event.Valid)), found(version("change", 2, event.Valid)))
	w.sit()
	w.must(&event.WorkspacePrepared{Stage: event.ForSteps})
	intent := func(step int, change func(*event.AttemptStarted)) event.Payload {
		p := w.Intent(engine.Task{Phase: event.Step, Index: step}, event.Effect{Command: []string{"agent"}}).(*event.AttemptStarted)
		change(p)
		return p
	}
	refuses := func(says string, p event.Payload) {
		t.Helper()
		if err := w.try(p); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	refuses(`"publish" is waiting`, intent(2, func(*event.AttemptStarted) {}))
	refuses("inputs", intent(0, func(p *event.AttemptStarted) { p.Inputs = nil }))
	refuses("not the one", intent(0, func(p *event.AttemptStarted) { p.Effect.Command = []string{"other"} }))
	refuses("is ready", &event.RunRested{})
	refuses("never completes", &event.RunCompleted{})
	refuses("right after", &event.WorkInherited{})
	a, _ := w.next()
	refuses("shares artifacts", intent(1, func(*event.AttemptStarted) {}))
	refuses("did not produce draft", &event.AttemptFinished{Attempt: a.Attempt, Result: event.Succeeded, ExitCode: new(0)})
	refuses("not an output", &event.ArtifactDelivered{Attempt: a.Attempt, Job: a.Job(), Artifact: version("accepted", 1, event.Valid)})
	refuses("is invalid", &event.ArtifactDelivered{Attempt: a.Attempt, Job: a.Job(), Artifact: version("draft", 1, event.Invalid)})
	refuses("not claimed", &event.StepAdvanced{Job: event.Job{Step: "review"}})
}

func TestAnUnreadableFileBlocksWhatItBearsOn(t *testing.T) {
	w := newWorkshop(t)
	w.must(&event.ArtifactsScanned{Unreadable: []event.Unreadable{{Ref: event.Ref{Type: "objection", ID: "a"}}}})
	for step, want := range []engine.Standing{engine.ScanIncomplete, engine.Untriggered, engine.Untriggered} {
		if got := w.Work.Judge(step, "").Standing(); got != want {
			t.Errorf("step %d stands at %d, want %d", step, got, want)
		}
	}
}

// Whatever people and agents write, Apply allows what Decide decides, a sitting ends,
// no step starts without valid inputs, and a success is never followed by a repeat.
func TestSittingsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorkshop(t)
		draw := func(names ...string) event.Version {
			return version(rapid.SampledFrom(names).Draw(t, "type"), rapid.IntRange(0, 2).Draw(t, "content"),
				rapid.SampledFrom([]event.Validity{event.Valid, event.Valid, event.Valid, event.Invalid}).Draw(t, "status"))
		}
		for range 4 {
			w.must(found(draw("change"), draw("draft", "accepted", "objection", "release")))
			w.sit()
			for a, open := w.next(); open; a, open = w.next() {
				j := w.Work.Judge(a.Task.Index, "")
				if slices.ContainsFunc(j.Requires, j.Lacks) || w.Attempts > 4*3*missions.DefaultMaxRounds+100 {
					t.Fatalf("attempt %d of %s should not have started", a.Attempt, a.Step)
				}
				w.must(found(draw(j.Outputs()...)))
				if rapid.IntRange(0, 9).Draw(t, "crash") == 0 {
					w.must(&event.AttemptFinished{Attempt: a.Attempt, Result: event.Stopped, StoppedBy: event.ByCrash})
				} else if w.finish(a).Result == event.Succeeded && j.Standing() == engine.Ready {
					t.Fatalf("%s is ready again right after its success", a.Step)
				}
			}
		}
	})
}
