package engine_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"pgregory.net/rapid"
)

func drawMission(t *rapid.T) string {
	var b strings.Builder
	b.WriteString("[policy]\ncommands = [[\"x\"]]\nwrite = [\"f\"]\n[budgets]\nmax_repairs = 3\n")
	for i := range rapid.IntRange(0, 2).Draw(t, "setup") {
		fmt.Fprintf(&b, "[[setup]]\nname = \"u%d\"\nrun = [\"x\"]\n", i)
	}
	for i := range rapid.IntRange(1, 8).Draw(t, "steps") {
		var after []string
		for j := range i {
			if rapid.IntRange(0, 2).Draw(t, "edge") == 0 {
				after = append(after, fmt.Sprintf(`"s%d"`, j))
			}
		}
		fmt.Fprintf(&b, "[[steps]]\nname = \"s%d\"\nafter = [%s]\n%s\n", i, strings.Join(after, ", "), rapid.SampledFrom([]string{
			`run = ["x"]`, "run = [\"x\"]\nread_only = true", "run = [\"x\"]\nnetwork = [\"*\"]", `approval = "ok?"`,
		}).Draw(t, "kind"))
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "checks") {
		fmt.Fprintf(&b, "[[checks]]\nname = \"c%d\"\nrun = [\"x\"]\n", i)
	}
	return b.String()
}

// A model keeps, apart from the engine, what the rules promise.
type model struct {
	done    map[string]bool // steps
	outside map[string]bool // steps that may have had an effect that nobody settled
	passed  map[string]string
}

func (w *model) started(t *rapid.T, s *engine.State) {
	a := s.Open[len(s.Open)-1]
	if a.Phase != event.Step {
		return
	}
	if w.done[a.Step] || w.outside[a.Step] {
		t.Fatalf("%s runs again", a.Step)
	}
	for _, before := range s.Step(a.Task).After {
		if !w.done[before] {
			t.Fatalf("%s starts before %s", a.Step, before)
		}
	}
	for _, other := range s.Open {
		if len(s.Open) > 1 && !s.Step(other.Task).ReadOnly {
			t.Fatalf("%s shares the worktree", other.Step)
		}
	}
}

// Whatever attempts and operators do, Apply allows what Decide says, the run
// ends, the promises hold, and a replay arrives at the same state.
func TestAnyRunKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newSim(t, drawMission(t))
		s, w := &m.state, &model{map[string]bool{}, map[string]bool{}, map[string]string{}}
		for turn := 0; !s.Status.Ended() && (s.Status != engine.Failed || s.Repairable() == nil); turn++ {
			if turn > 2000 {
				t.Fatalf("the run never ends: %s", s.Status)
			}
			if p := m.next(); p != nil {
				if m.must(p); p.Type() == "attempt.started" {
					w.started(t, s)
				}
				continue
			}
			disturb := turn < 300 && rapid.IntRange(0, 3).Draw(t, "disturb") == 0
			if len(s.Open) > 0 {
				finishOne(t, m, w, disturb)
			} else {
				operate(t, m, w, disturb)
			}
		}
		for _, step := range s.Plan.Steps {
			if s.Status == engine.Completed && !w.done[step.Name] {
				t.Fatalf("completed without %s", step.Name)
			}
		}
		for _, check := range s.Plan.Checks {
			if s.Status == engine.Completed && w.passed[check.Name] != s.Tree {
				t.Fatalf("completed without %s on the result", check.Name)
			}
		}
		var replayed engine.State
		if err := engine.Replay(&replayed, linesOf(m.lines), nil); err != nil || !reflect.DeepEqual(&replayed, s) {
			t.Fatalf("replay differs: %v", err)
		}
	})
}

func finishOne(t *rapid.T, m *sim, w *model, disturb bool) {
	s := &m.state
	a := rapid.SampledFrom(s.Open).Draw(t, "attempt")
	outcome := m.success(a)
	if a.Phase == event.Step && !s.Step(a.Task).ReadOnly {
		outcome.Tree, outcome.Changes = treeID(100+a.Attempt), []event.Change{{Path: "f", Op: event.Modify}}
	}
	if disturb {
		switch rapid.IntRange(0, 6).Draw(t, "how") {
		case 0, 1:
			outcome = m.failure(a)
		case 2, 3:
			outcome = &event.AttemptFinished{Attempt: a.Attempt, Result: event.Stopped, StoppedBy: event.ByCrash}
		case 4, 5:
			m.must(&event.PauseRequested{})
		case 6:
			m.must(&event.CancelRequested{})
		}
	}
	m.must(outcome)
	switch ok := outcome.Result == event.Succeeded; {
	case a.Phase == event.Step:
		w.done[a.Step], w.outside[a.Step] = ok, !ok && a.Network
	case a.Phase == event.Check && ok:
		w.passed[a.Step] = a.Tree
	}
}

func operate(t *rapid.T, m *sim, w *model, disturb bool) {
	switch s := &m.state; {
	case disturb:
		m.must(&event.ChangeAdopted{Origin: event.Edits, Tree: treeID(10_000 + int(s.Head.Seq))})
		for _, step := range s.Plan.Steps {
			w.done[step.Name] = w.done[step.Name] && step.Approval == nil
		}
	case s.Status == engine.Failed:
		m.must(&event.RunRepaired{})
	case s.Question != nil:
		w.done[s.Question.Step] = true
		m.must(m.grant())
	case s.Status == engine.Waiting:
		a, as := s.Unsettled[0], rapid.SampledFrom([]event.Settlement{event.Retry, event.Done, event.Fail}).Draw(t, "as")
		m.must(&event.AttemptSettled{Attempt: a.Attempt, As: as})
		w.outside[a.Step], w.done[a.Step] = false, as == event.Done
	default:
		m.must(&event.RunResumed{Sandbox: confined, WorkspaceLost: rapid.Bool().Draw(t, "lost")})
	}
}
