package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
)

// A story is a run, told event by event to the real engine.
type story struct {
	t       *testing.T
	state   engine.State
	log     Log
	now     time.Time
	actor   string
	printed string
	patch   string
}

var baseTree, editedTree = strings.Repeat("a", 40), strings.Repeat("b", 40)

var yes = export.Finding{OK: true, Checked: true}

// open begins a run in which every name and message is text.
func open(t *testing.T, text string, steps ...missions.Step) *story {
	plan, err := missions.Parse("m.toml", []byte("version = 1\nname = 'm'\n[policy]\ncommands = [['x', '**']]\n[[checks]]\nname = 'c'\nrun = ['x']"))
	if err != nil {
		t.Fatal(err)
	}
	plan.Goal, plan.Steps, plan.Checks[0].Run, plan.Budgets.MaxSteps = text, steps, []string{"x", text}, len(steps)+1
	s := &story{t: t, actor: text, printed: text, now: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)}
	s.tell(&event.RunOpened{Format: 1, Kind: event.Mission, Docket: text, Job: text, Base: baseTree, BaseTree: baseTree, Plan: event.Pin(plan),
		Repository: event.Repository{ID: "r", Remote: text}, Sandbox: event.Sandbox{Name: text, Gaps: []string{text}, Contains: true}})
	return s
}

func (s *story) tell(p event.Payload) {
	s.t.Helper()
	s.now = s.now.Add(5 * time.Millisecond)
	e := event.Event{Head: chain.Head{Seq: s.state.Head.Seq + 1}, Run: "0123456789abcdef", Time: s.now, Actor: s.actor, Data: p}
	if err := engine.Apply(&s.state, e); err != nil {
		s.t.Fatal(err)
	}
	s.log.Add(e)
}

func (s *story) attempt(phase event.Phase, step *missions.Step, failure *event.Failure) {
	s.t.Helper()
	n, out := s.state.Attempts+1, &event.AttemptFinished{Result: event.Succeeded, ExitCode: new(0), DurationMS: 4, Failure: failure}
	s.tell(&event.AttemptStarted{Attempt: n, Phase: phase, Step: step.Name, Tree: s.state.Tree, Effect: event.Effect{Command: step.Run}, Sandbox: s.state.Sandbox.Name, How: event.Mediated})
	if out.Attempt, out.Stdout = n, (&event.Stream{Size: int64(len(s.printed))}); failure != nil {
		out.Result = event.Failed
	}
	s.tell(out)
}

func (s *story) approve(step string, after time.Duration) {
	s.t.Helper()
	subject := event.Subject{Plan: s.state.Opened.Plan.Digest, Step: step, Tree: s.state.Tree}
	s.tell(&event.ApprovalRequested{Subject: subject})
	s.now = s.now.Add(after)
	s.tell(&event.ApprovalGranted{Answer: event.Answer{Subject: subject, Via: event.ViaCommand, Reason: s.actor}})
	s.tell(&event.RunResumed{Sandbox: s.state.Sandbox})
}

func (s *story) check(failure *event.Failure) {
	s.t.Helper()
	s.tell(&event.WorkspacePrepared{Stage: event.ForChecks, Tree: s.state.Tree})
	if s.attempt(event.Check, &s.state.Plan.Checks[0], failure); failure != nil {
		s.tell(&event.RunFailed{Failure: *failure})
	} else {
		s.tell(&event.RunCompleted{Tree: s.state.Tree})
	}
}

func (s *story) source() Source {
	return Source{Verdict: export.Verdict{Intact: yes, Legal: yes, Complete: yes}, State: &s.state, Log: &s.log,
		CopyBlob:  func(w io.Writer, _ chain.Hash) (int64, error) { return io.Copy(w, strings.NewReader(s.printed)) },
		CopyPatch: func(w io.Writer) error { _, err := io.WriteString(w, s.patch); return err }}
}

func render(t *testing.T, src Source) (r *Report, page, markdown string) {
	t.Helper()
	r, err := Build(src)
	if err != nil {
		t.Fatal(err)
	}
	var html, md strings.Builder
	if err := cmp.Or(r.WriteHTML(&html), r.WriteMarkdown(&md)); err != nil {
		t.Fatal(err)
	}
	return r, html.String(), md.String()
}

func TestEveryTextStaysText(t *testing.T) {
	const hostile = `"'></title></pre></svg><injected>` + "\x1b[2J\u202e\n```\n# Forged\n[link](x)"
	s := open(t, hostile, missions.Step{Name: "ask", Approval: &missions.Approval{Question: hostile}})
	s.patch = fmt.Sprintf("diff --git %q %q\nnew mode <injected>\n@@ -1 +1 @@ <injected>\n-```\n+<injected>\x1b\r\n", "a/"+hostile, "b/"+hostile)
	s.tell(&event.WorkspacePrepared{Stage: event.ForSteps, Tree: baseTree})
	s.approve("ask", time.Hour)
	s.check(&event.Failure{Class: event.PolicyViolation, Message: hostile, Hint: hostile})
	r, page, markdown := render(t, s.source())
	if strings.Contains(page, "<injected") || strings.ContainsAny(page+markdown, "\x1b\u202e\r") || strings.Count(page, "&lt;injected&gt;") < 15 {
		t.Errorf("the page:\n%s", page)
	}
	fence := ""
	for line := range strings.Lines(markdown) {
		switch ticks := line[:len(line)-len(strings.TrimLeft(line, "`"))]; {
		case fence == "" && len(ticks) >= 3:
			fence = ticks
		case fence != "" && len(ticks) >= len(fence):
			fence = ""
		case fence == "" && (strings.Contains(line, "<injected") || strings.Contains(line, "[link](") || strings.HasPrefix(line, "# Forged")):
			t.Errorf("Markdown: %s", line)
		}
	}
	rest := page
	for _, section := range Sections {
		var part strings.Builder
		err := r.WriteSection(&part, section)
		var found bool
		if _, rest, found = strings.Cut(rest, part.String()); !found || err != nil {
			t.Errorf("section %s is not next in the page: %v", section, err)
		}
	}
}

func TestOnlyATrustedCheckedConfinedRunLooksGood(t *testing.T) {
	for want, alter := range map[string]func(*Source){
		"good: The run completed, and its evidence verifies":    func(*Source) {},
		"bad: No trusted key signed this evidence":              func(s *Source) { s.Verdict.Trusted.OK = false },
		"bad: The evidence is damaged":                          func(s *Source) { *s = Source{Verdict: export.Broken(io.EOF)} },
		"bad: The evidence tells of an illegal history":         func(s *Source) { *s = Source{Verdict: export.Verdict{Intact: yes}} },
		"bad: The run was cancelled":                            func(s *Source) { s.State.Status, s.State.Cancel = engine.Cancelled, &engine.Cancellation{} },
		"caution: The run completed; this record is not signed": func(s *Source) { s.Verdict.Trusted = export.Finding{} },
		"caution: The run completed, but not in a sandbox":      func(s *Source) { s.State.Exposure.Unconfined = true },
		"caution: The run completed, but nothing checked it":    func(s *Source) { s.State.ChecksPassed = 0 },
		"caution: The run has not finished":                     func(s *Source) { s.State.Status = engine.Paused },
	} {
		s := open(t, "text")
		s.check(nil)
		src := s.source()
		src.Verdict.Trusted = yes
		alter(&src)
		if r, _, _ := render(t, src); string(r.Verdict.Tone)+": "+r.Verdict.Headline != want {
			t.Errorf("got %+v, want %s", r.Verdict, want)
		}
	}
}

func TestAnApprovalBeforeEditsIsShownAsWithdrawnAndWaitsAreFolded(t *testing.T) {
	s := open(t, "text", missions.Step{Name: "ask", Approval: &missions.Approval{Question: "Ok?"}})
	s.tell(&event.WorkspacePrepared{Stage: event.ForSteps, Tree: baseTree})
	s.approve("ask", 72*time.Hour)
	s.tell(&event.ChangeAdopted{Origin: event.Edits, Tree: editedTree})
	s.approve("ask", time.Hour)
	s.check(nil)
	r, _, _ := render(t, s.source())
	if a := r.Approvals.Items; a[0].Answer() != "approved an earlier tree, withdrawn by later edits" || a[1].Answer() != "approved the result" {
		t.Errorf("approvals: %+v", a)
	}
	if p := r.Timeline.Picture(); len(p.Folds) != 2 || p.Bars[3].Width < 20 || p.Bars[4].X > plotRight {
		t.Errorf("picture: %+v", p)
	}
}

func TestAHugeRunGivesASmallReportThatKeepsItsFailure(t *testing.T) {
	steps := make([]missions.Step, 10_000)
	for i := range steps {
		steps[i] = missions.Step{Name: fmt.Sprint("s", i), Run: []string{"x", strings.Repeat("y", 2000)}}
	}
	s := open(t, "text", steps...)
	s.printed = "first\n" + strings.Repeat("line\n", 10_000) + "last\n"
	s.patch = strings.Repeat("diff --git a/f b/f\n@@ -0,0 +1,300 @@\n"+strings.Repeat("+"+strings.Repeat("z", 100)+"\n", 300), 500)
	s.tell(&event.WorkspacePrepared{Stage: event.ForSteps, Tree: baseTree})
	failure := &event.Failure{Class: event.ToolFailure, Message: "flaky"}
	s.attempt(event.Step, &steps[0], failure)
	s.tell(&event.RunFailed{Failure: *failure})
	s.tell(&event.RunRepaired{})
	s.tell(&event.RunResumed{Sandbox: s.state.Sandbox})
	for i := range steps {
		s.attempt(event.Step, &steps[i], nil)
	}
	s.check(nil)
	r, page, markdown := render(t, s.source())
	data, err := json.Marshal(r)
	if size := max(len(page), len(markdown), len(data)); size > 2<<20 || err != nil {
		t.Errorf("%d bytes, %v", size, err)
	}
	first := r.Tries.Items[0]
	if text := first.Printed[0].Text; first.Note != "flaky" || !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "last\n") ||
		!strings.Contains(text, fmt.Sprint(len(s.printed)-headBytes-tailBytes, " bytes left out")) {
		t.Errorf("the first attempt: %+v", first)
	}
	if r.Tries.Total() != 10_002 || r.Change.Added != 150_000 || r.Change.Files.Total() != 500 || r.Timeline.Rows[0].Tone != Bad {
		t.Errorf("%d attempts, %d lines in %d files, first row %+v", r.Tries.Total(), r.Change.Added, r.Change.Files.Total(), r.Timeline.Rows[0])
	}
}

func readPatch(patch []byte, chunk int) (c Change) {
	reader := patchReader{change: &c}
	for b := bytes.NewBuffer(patch); b.Len() > 0; {
		_, _ = reader.Write(b.Next(chunk))
	}
	return c
}

func TestAPatchFromGitIsReadAsGitMeansIt(t *testing.T) {
	cmd := exec.Command("sh", "-ec", `git init -q; seq 9 >'a b/é'; echo '-- x' >gone; echo m >mode; git add -A; before=$(git write-tree)
		{ seq 8; printf '++ y\ndiff --git a/z b/z'; } >'a b/é'; rm gone; chmod +x mode; printf '\0\1' >'bin b'; ln -s mode link; git add -A
		git diff-tree -r --no-renames --patch --binary --full-index $before $(git write-tree)`)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	err := os.Mkdir(cmd.Dir+"/a b", 0o700)
	patch, failed := cmd.Output()
	if err := cmp.Or(err, failed); err != nil {
		t.Fatal(err)
	}
	var got []string
	files := readPatch(patch, 7).Files.Items
	for _, f := range files {
		got = append(got, fmt.Sprintf("%s|%s|%s|+%d-%d", f.Path, f.Op, f.Note, f.Added, f.Removed))
	}
	want := []string{"a b/é|modify||+2-1", "bin b|add|binary|+0-0", "gone|delete||+0-1", "link|add|symbolic link|+1-0", "mode|modify|mode changed to 100755|+0-0"}
	if !reflect.DeepEqual(got, want) || files[0].Lines[6] != (Line{New: 10, Text: "+diff --git a/z b/z"}) {
		t.Errorf("got %q, with lines %+v", got, files[0].Lines)
	}
}

func FuzzPatch(f *testing.F) {
	f.Add([]byte("diff --git \"a/\\303\" \"b/\\303\"\nnew file mode 100755\n@@ -1,2 +1 @@\n a\n-b\n+c\n\\ No newline\n"))
	f.Fuzz(func(t *testing.T, patch []byte) {
		if whole, split := readPatch(patch, len(patch)), readPatch(patch, 3); !reflect.DeepEqual(whole, split) {
			t.Errorf("%+v whole, but %+v in pieces", whole, split)
		}
	})
}
