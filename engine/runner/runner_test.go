package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/redact"
	"example.com/docket/policy/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRepository(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "log"), nil, 0o644))
	git := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm base")
	git.Dir, git.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func openHome(t *testing.T, dir string) *Home {
	t.Helper()
	h, err := Open(Settings{Dir: dir, Actor: "operator"})
	check(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func start(t *testing.T, h *Home, repo, mission string, o Options) (*engine.State, error) {
	t.Helper()
	plan, err := missions.Parse("mission.toml", []byte(mission))
	check(t, err)
	d, err := NewDraft(t.Context(), h.Settings, Request{Plan: plan, Repo: repo})
	check(t, err)
	o.Approve = event.ViaFlag
	return h.Start(t.Context(), d, o)
}

// Each step appends, so one that ran twice or not at all changes the tree.
const appending = `
version = 1
name = "appending"
policy = { commands = [["sh", "-c", "*"]], write = ["log", "note"] }
steps = [
  { name = "one", run = ["sh", "-c", "echo one | tee -a log"], repeatable = true },
  { name = "note", write = { path = "note", content = "n" } },
  { name = "two", run = ["sh", "-c", "echo two >> log"], repeatable = true },
]
checks = [{ name = "lines", run = ["sh", "-c", "test $(wc -l < log) = 2 && touch litter"], repeatable = true }]
`

// acknowledged collects the events that the runner reported as durable.
type acknowledged []chain.Head

func (a *acknowledged) Event(_ *engine.State, e event.Event) { *a = append(*a, e.Head) }
func (*acknowledged) Output(int, []byte)                     {}

func TestEachCommitFailsBothWays(t *testing.T) {
	repo, dir := newRepository(t), t.TempDir()
	h, commits := openHome(t, dir), 0
	h.update = func(fn func(*ledger.Tx) error) error { commits++; return h.Ledger.Update(fn) }
	want, err := start(t, h, repo, appending, Options{})
	if err != nil || want.Status != engine.Completed {
		t.Fatalf("undisturbed: %v, %+v", err, want.Failure)
	}
	errDisk := errors.New("injected")
	for i := range 2 * commits {
		failing, saved := i/2, i%2 == 1
		t.Run(fmt.Sprintf("commit %d saved %v", failing, saved), func(t *testing.T) {
			h, n := openHome(t, dir), 0
			h.update = func(fn func(*ledger.Tx) error) error {
				if n++; n-1 != failing {
					return h.Ledger.Update(fn)
				}
				if saved {
					return errors.Join(h.Ledger.Update(fn), errDisk)
				}
				return h.Ledger.Update(func(tx *ledger.Tx) error { return errors.Join(fn(tx), errDisk) })
			}
			before, err := h.Resolve("last")
			check(t, err)
			var acked acknowledged
			if _, err := start(t, h, repo, appending, Options{Observer: &acked}); !errors.Is(err, errDisk) {
				t.Fatalf("got %v", err)
			}
			h = openHome(t, dir)
			run, err := h.Resolve("last")
			if check(t, err); run == before {
				if failing > 0 || saved {
					t.Fatal("the run is gone")
				}
				return
			}
			got, err := h.Resume(t.Context(), run, Resumption{})
			if err != nil || got.Status != engine.Completed || got.Tree != want.Tree {
				t.Fatalf("resumed to %+v, %v", got.Summary(), err)
			}
			_, err = h.Load(run, func(e event.Event) {
				if len(acked) > 0 && acked[0] == e.Head {
					acked = acked[1:]
				}
			})
			if err != nil || len(acked) > 0 {
				t.Fatalf("%v; lost %v", err, acked)
			}
		})
	}
}

func TestClockSteppingBack(t *testing.T) {
	h := openHome(t, t.TempDir())
	lag := time.Duration(0)
	h.now = func() time.Time { lag += time.Hour; return time.Now().Add(-lag) }
	// While a runner is at work, it must not cost an outcome.
	s, err := start(t, h, newRepository(t), appending, Options{PauseAfter: "one"})
	if err != nil || s.Status != engine.Paused {
		t.Fatal(err)
	}
	_, err = h.Resume(t.Context(), s.Run, Resumption{})
	if p, ok := errors.AsType[*Problem](err); !ok || p.Code != "clock_behind" || h.LastSeq(s.Run) != s.Head.Seq {
		t.Fatalf("got %v", err)
	}
	h.now = time.Now
	if s, err = h.Resume(t.Context(), s.Run, Resumption{}); err != nil || s.Status != engine.Completed {
		t.Fatal(err)
	}
}

func TestInterruptBeforeAnyStep(t *testing.T) {
	h := openHome(t, t.TempDir())
	s, err := start(t, h, newRepository(t), appending, Options{PauseAfter: "one"})
	check(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	s, err = h.Resume(ctx, s.Run, Resumption{Options: Options{Observer: interrupter(interrupt)}})
	if !errors.Is(err, context.Canceled) || h.View(s.Summary()).State != engine.Interrupted || s.Attempts != 1 {
		t.Fatalf("%v, %+v", err, s.Summary())
	}
}

type interrupter context.CancelFunc

func (i interrupter) Event(*engine.State, event.Event) { i() }
func (interrupter) Output(int, []byte)                 {}

func TestCaptureKeepsHeadAndTail(t *testing.T) {
	text := []byte("0123456789abcdefghijklmnopqrstuvwxyz")
	for limit := 1; limit <= len(text)+1; limit++ {
		for chunk := 1; chunk <= len(text); chunk++ {
			c := capture{limit: limit}
			for rest := text; len(rest) > 0; rest = rest[min(chunk, len(rest)):] {
				_, _ = c.Write(rest[:min(chunk, len(rest))])
			}
			kept, s := c.stream()
			want := append(bytes.Clone(text[:s.CutAt]), text[s.CutAt+s.Omitted:]...)
			if !bytes.Equal(kept, want) || len(kept) != min(limit, len(text)) || s.Omitted > 0 && s.CutAt != int64(limit/2) {
				t.Fatalf("limit %d, chunk %d: %q, %+v", limit, chunk, kept, s)
			}
		}
	}
}

func TestTheDoorRedactsWhatApplyWillSee(t *testing.T) {
	redactor, err := redact.New(map[string]string{"PIN": "123456", "KEY": `quo"ted-secret`})
	check(t, err)
	tree := "abc123456" + strings.Repeat("0", 31)
	e := event.Event{Actor: "me 123456", Data: &event.ChangeSetAside{Tree: tree, Changes: []event.Change{{Path: `a-quo"ted-secret`}, {Path: "\xff"}}}}
	line, err := seal(redactor, chain.Head{}, &e)
	check(t, err)
	p := e.Data.(*event.ChangeSetAside)
	if bytes.Contains(line, []byte("ted-secret")) || e.Actor != "me [REDACTED:PIN]" || p.Tree != tree ||
		p.Changes[0].Path != "a-[REDACTED:KEY]" || p.Changes[1].Path != "\uFFFD" {
		t.Fatalf("%s\n%+v", line, p)
	}
}
