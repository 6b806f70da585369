package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	kills    = flag.Int("kills", 60, "how many times TestKilledAtRandom kills a runner")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of TestKilledAtRandom's moments")
)

// Each step appends, so one that ran twice or not at all changes the tree.
const appending = `
outputs = ["built"]
policy = { commands = [["sh", "-c", "*"]], write = ["log", "dir/**"] }
setup = [{ name = "warm", run = ["sh", "-c", "true"] }]
steps = [
  { name = "one", run = ["sh", "-c", "echo one | tee -a log; mkdir dir; echo a > dir/a"], repeatable = true },
  { name = "look", run = ["sh", "-c", "cat log"], read_only = true, repeatable = true },
  { name = "peek", run = ["sh", "-c", "ls"], read_only = true, repeatable = true, after = ["one"] },
  { name = "note", write = { path = "dir/note", content = "n" }, after = ["look", "peek"] },
  { name = "two", run = ["sh", "-c", "echo two >> log; mv dir/a dir/b"], repeatable = true },
]
checks = [
  { name = "build", run = ["sh", "-c", "cp log built"], repeatable = true },
  { name = "lines", run = ["sh", "-c", "test $(wc -l < built) = 2"], repeatable = true },
]
`

// Runners are killed as they start and as they resume. Each run must end as an
// undisturbed one does, with every event that was ever printed.
func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	s := newSite(t, appending)
	s.data(0, "run", "--approve")
	began := time.Now()
	want := s.data(0, "run", "--approve")
	span, random := time.Since(began), rand.New(rand.NewPCG(*killSeed, 0))
	for killed, previous := 0, want.Run; killed < *kills; {
		args, printed := []string{"docket", "--ndjson", "run", "--approve"}, ""
		var got runData
		for got.State != "completed" {
			cmd, stdout := s.background(args...)
			timer := time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = cmd.Process.Kill() })
			_, _ = cmd.Wait(), timer.Stop()
			if code := cmd.ProcessState.ExitCode(); code == -1 {
				killed++
			} else if code != 0 {
				t.Fatalf("%v: exit %d\n%s", args, code, stdout)
			}
			printed += stdout.String()[:strings.LastIndex(stdout.String(), "\n")+1]
			if got = s.data(0, "show", "last"); got.Run == previous {
				got.State = "" // killed before it opened
			} else if args = []string{"docket", "--ndjson", "resume", got.Run}; got.State != "completed" && got.State != "interrupted" {
				t.Fatalf("a dead runner's run is %s", got.State)
			}
		}
		if previous = got.Run; got.Tree != want.Tree {
			t.Fatalf("run %s ended with another tree:\n%s", got.Run, s.expect(0, "docket", "diff", got.Run))
		}
		stored := s.expect(0, "docket", "events", got.Run, "--ndjson")
		for line := range strings.Lines(printed) {
			if strings.HasPrefix(line, `{"seq"`) && !strings.Contains(stored, line) {
				t.Fatalf("lost %s", line)
			}
		}
	}
	s.expect(0, "docket", "verify", "--all")
	s.expect(0, "docket", "doctor", "--repair")
}

func TestStoppingAStepEndsItsProcesses(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]struct {
		signal syscall.Signal
		args   []string
		exit   int
		state  string
	}{
		"ctrl-c":    {signal: syscall.SIGINT, exit: 130, state: "interrupted"},
		"kill":      {signal: syscall.SIGKILL, exit: -1, state: "interrupted"},
		"pause now": {args: []string{"pause", "last", "--now"}, exit: 3, state: "paused"},
		"cancel":    {args: []string{"cancel", "last", "--reason", "wrong base"}, exit: 1, state: "cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			sleep, sleeping := s.sleeper()
			s.write("mission.toml", fmt.Sprintf(`version = 1
name = "m"
policy = { commands = [["sh", "-c", "*"]], write = ["log"] }
steps = [{ name = "slow", repeatable = true, run = ["sh", "-c", "trap '' TERM INT; echo once >> log; test $DOCKET_ATTEMPT = 2 || { %s & %[1]s; }"] }]`, sleep))
			runner, _ := s.background("docket", "run", "--approve")
			s.eventually("the step's processes", func() bool { return sleeping() == 2 })
			if out := s.expect(3, "docket", "resume", "last"); !strings.Contains(out, fmt.Sprint("held by process ", runner.Process.Pid)) {
				t.Errorf("a second runner was told: %s", out)
			}
			s.expect(3, "docket", "cleanup", "last", "--confirm")
			if stop.args == nil {
				s.check(runner.Process.Signal(stop.signal))
			} else if got := s.data(0, stop.args...); got.State != stop.state || sleeping() > 0 {
				t.Errorf("it returned with the run %s and %d processes", got.State, sleeping())
			}
			if _ = runner.Wait(); runner.ProcessState.ExitCode() != stop.exit {
				t.Errorf("the runner exited %d", runner.ProcessState.ExitCode())
			}
			if got := s.data(0, "show", "last"); got.State != stop.state {
				t.Errorf("the run is %s", got.State)
			}
			s.eventually("the processes end", func() bool { return sleeping() == 0 })
			if stop.state == "cancelled" {
				s.expect(0, "docket", "verify", "last")
				if out := s.expect(1, "docket", "resume", "last"); !strings.Contains(out, "wrong base") {
					t.Errorf("no reason in: %s", out)
				}
				return
			}
			s.expect(3, "docket", "verify", "last")
			s.data(0, "resume", "last")
			if diff := s.expect(0, "docket", "diff", "last"); strings.Count(diff, "+once") != 1 {
				t.Errorf("the stopped attempt was not rolled back:\n%s", diff)
			}
		})
	}
}

func TestAnEffectOutsideIsNeverRepeatedUnasked(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	for settle, want := range map[string]struct{ exit, requests int }{"retry": {0, 2}, "done": {0, 1}, "fail": {1, 1}} {
		t.Run(settle, func(t *testing.T) {
			var requests atomic.Int32
			var keys sync.Map
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, seen := keys.LoadOrStore(r.URL.Path, true); requests.Add(1) == 1 {
					<-r.Context().Done()
				} else if !seen {
					t.Error("the step's key changed between tries")
				}
			}))
			t.Cleanup(server.Close)
			s := newSite(t, fmt.Sprintf(`policy = { commands = [["sh", "-c", "*"]] }
steps = [{ name = "publish", network = ["*"], run = ["sh", "-c", "curl -s %s/${DOCKET_STEP_KEY:?}"] }]`, server.URL))
			runner, _ := s.background("docket", "run", "--approve")
			s.eventually("the request", func() bool { return requests.Load() == 1 })
			_, _ = runner.Process.Kill(), runner.Wait()
			for range 2 {
				if out := s.expect(3, "docket", "resume", "last"); !strings.Contains(out, "--settle") {
					t.Errorf("no next move in: %s", out)
				}
			}
			if s.data(want.exit, "resume", "last", "--settle", settle); int(requests.Load()) != want.requests {
				t.Errorf("%d requests", requests.Load())
			}
		})
	}
}

func TestACrashInPlaceSparesThePersonsFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, `workspace = "in-place"
policy = { commands = [["sh", "-c", "*"]], write = ["log"] }
steps = [{ name = "slow", repeatable = true, run = ["sh", "-c", "echo once >> log; test $DOCKET_ATTEMPT = 2 || sleep 600"] }]`)
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(s.repo, name))
		return string(content)
	}
	runner, _ := s.background("docket", "run", "--approve")
	s.eventually("the write", func() bool { return read("log") != "" })
	_, _ = runner.Process.Kill(), runner.Wait()
	s.write("mine", "hours of work")
	s.expect(3, "docket", "cleanup", "last", "--confirm")
	s.expect(3, "docket", "resume", "last")
	if s.data(0, "resume", "last", "--edits", "adopt"); read("mine") != "hours of work" || read("log") != "once\n" {
		t.Errorf("mine is %q and log is %q", read("mine"), read("log"))
	}
}

func TestEditsAfterACrashAreNotTheSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t, `policy = { commands = [["sh", "-c", "*"]], write = ["log", "mine"] }
steps = [{ name = "slow", repeatable = true, run = ["sh", "-c", "echo once >> log; test $DOCKET_ATTEMPT = 2 || sleep 600"] }]`)
	runner, _ := s.background("docket", "run", "--approve")
	s.eventually("the write", func() bool { code, _ := s.try("grep", "-r", "--include=log", "once", s.home); return code == 0 })
	_, _ = runner.Process.Kill(), runner.Wait()
	time.Sleep(2100 * time.Millisecond)
	s.check(os.WriteFile(filepath.Join(s.data(0, "show", "last").Worktree, "mine"), nil, 0o644))
	s.contains(s.expect(3, "docket", "resume", "last"), "edited while it was stopped: mine\n")
	s.data(0, "resume", "last", "--edits", "adopt")
	s.contains(s.expect(0, "docket", "diff", "last"), "@@ -0,0 +1 @@\n+once\n", "b/mine")
}

func TestManyRunsAtOnce(t *testing.T) {
	const runs = 32
	s := newSite(t, appending)
	var runners, readers sync.WaitGroup
	var done atomic.Bool
	for range runs {
		runners.Go(func() {
			if code, out := s.try("docket", "run", "--approve"); code != 0 {
				t.Errorf("exit %d\n%s", code, out)
			}
		})
	}
	backups := 0
	readers.Go(func() {
		for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
			for _, argv := range [][]string{{"runs"}, {"show", "last"}, {"stats"}, {"backup", fmt.Sprint(s.home, backups)}} {
				if code, out := s.try(append([]string{"docket"}, argv...)...); code != 0 && !strings.Contains(out, "no runs yet") {
					t.Errorf("%v: exit %d\n%s", argv, code, out)
				} else if code == 0 && argv[0] == "backup" {
					backups++
				}
			}
		}
	})
	runners.Wait()
	done.Store(true)
	readers.Wait()
	if out := s.expect(0, "docket", "runs", "--state", "completed"); strings.Count(out, "completed") != runs {
		t.Errorf("listed:\n%s", out)
	}
	s.expect(0, "docket", "verify", "--all")

	// A backup taken in the thick of it holds whole runs, which go on to the same end.
	want := s.data(0, "show", "last")
	s.env = append(s.env, fmt.Sprint("DOCKET_HOME=", s.home, backups/2))
	if code, out := s.try("docket", "show", "last"); code == 0 && s.data(0, "resume", "last").Tree != want.Tree {
		t.Errorf("restored:\n%s", out)
	}
}
