package terminal

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/docket/engine/terminal/parse"
)

func launch(t *testing.T, argv ...string) *Session {
	t.Helper()
	t.Parallel()
	if _, err := exec.LookPath(argv[0]); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	dir := t.TempDir()
	s, err := Start(Spec{Argv: argv, Dir: dir, Env: []string{"PS1=$ ", "HISTFILE=", "NODE_REPL_HISTORY=", "SQLITE_HISTORY=/dev/null", "LESSHISTFILE=-", "HOME=" + dir}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func ready(t *testing.T, prompt string, argv ...string) *Session {
	t.Helper()
	s := launch(t, argv...)
	if r := s.Wait(t.Context(), Until{Pattern: regexp.MustCompile(prompt)}); r.Signal != Matched {
		t.Fatalf("no prompt: %+v", r)
	}
	s.Wait(t.Context(), Until{})
	return s
}

func bash(t *testing.T) *Session { return ready(t, `\$ `, "bash", "--norc", "--noprofile") }

// ask sends a line, and wants an answer that ends by a signal (on Linux, where it is sure).
func ask(t *testing.T, s *Session, line, want string, signal Signal) Result {
	t.Helper()
	r, err := s.Send(t.Context(), Input{Text: line, Enter: true}, Until{Settle: 20 * time.Second})
	if err != nil || !strings.Contains(parse.Clean(r.Text), want) || runtime.GOOS == "linux" && signal != "" && r.Signal != signal {
		t.Fatalf("%s: want %q by %s, got %q by %s, %v", line, want, signal, r.Text, r.Signal, err)
	}
	return r
}

func TestBashIsAwaitedThroughSilence(t *testing.T) {
	s := bash(t)
	for i := range 100 {
		ask(t, s, "/bin/echo $(("+strconv.Itoa(i)+"+1000))", strconv.Itoa(i+1000)+"\n", Blocked)
	}
	ask(t, s, "stty size", "40 120", Blocked)
	r, _ := s.Send(t.Context(), Input{Text: "echo a; sleep 1; echo $((6*7))", Enter: true}, Until{Settle: 50 * time.Millisecond})
	if runtime.GOOS == "linux" && !strings.Contains(r.Text, "42") {
		t.Fatalf("returned early: %q", r.Text)
	}
	ask(t, s, `PROMPT_COMMAND='printf "\033]133;D;$?\a"'`, "", Blocked)
	if r := ask(t, s, "(exit 7)", "", Blocked); r.CommandExit == nil || *r.CommandExit != 7 {
		t.Fatalf("command's exit: %v", r.CommandExit)
	}
	if r := ask(t, s, "exit 3", "", Exited); *r.ExitCode != 3 {
		t.Fatal(*r.ExitCode)
	}
}

func TestPatternIgnoresTheEcho(t *testing.T) {
	s := bash(t)
	line := "sleep 0.3; echo $((6*7)) READY # " + strings.Repeat("x", 200)
	for range 2 {
		r, _ := s.Send(t.Context(), Input{Text: line, Enter: true}, Until{Pattern: regexp.MustCompile("READY")})
		if r.Signal != Matched || !strings.Contains(r.Text, "42 READY") {
			t.Fatalf("%s: %q", r.Signal, r.Text)
		}
		s.Wait(t.Context(), Until{})
	}
}

func TestTimeoutThenInterrupt(t *testing.T) {
	s := bash(t)
	s.Send(t.Context(), Input{Text: "sh -c 'echo $((6*7)); exec sleep 600'", Enter: true}, Until{Pattern: regexp.MustCompile("42")}) //nolint:errcheck // the next wait shows it
	if r := s.Wait(t.Context(), Until{Timeout: 200 * time.Millisecond}); r.Signal != Timeout {
		t.Fatal(r.Signal)
	}
	_, err := s.Type(t.Context(), Input{Text: strings.Repeat("x", 5000)})
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != "line_too_long" {
		t.Fatal(err)
	}
	if r, err := s.Send(t.Context(), Input{Keys: []string{"ctrl-c"}}, Until{}); err != nil || !r.BusyAtSend || !LooksLikePrompt(r.Screen) {
		t.Fatalf("%+v, %v", r, err)
	}
}

func TestPythonAndItsPasswordPrompt(t *testing.T) {
	s := ready(t, ">>> ", "python3", "-q")
	ask(t, s, "import time, getpass; time.sleep(0.3); print(6*7)", "42", Blocked)
	if r := ask(t, s, "print(len(getpass.getpass()) * 111)", "Password:", Blocked); !LooksLikePrompt(r.Screen) {
		t.Fatal(r.Screen)
	}
	if r := ask(t, s, "hunter2", "777", Blocked); strings.Contains(r.Text, "hunter2") {
		t.Fatal(r.Text)
	}
}

func TestNodeListensWhileItWorks(t *testing.T) {
	s := ready(t, "> ", "node")
	ask(t, s, "6*7", "42", "")
	if r := ask(t, s, "await new Promise(r => setTimeout(() => r(7*111), 1000))", "777", ""); r.Signal != Prompt && r.Signal != Marked {
		t.Fatal(r.Signal)
	}
}

func TestSQLite(t *testing.T) {
	ask(t, ready(t, "sqlite> ", "sqlite3"), "select 6*7;", "42", Blocked)
}

func TestVim(t *testing.T) {
	s := ready(t, "note.txt", "vim", "-u", "NONE", "-i", "NONE", "-n", "note.txt")
	r, err := s.Send(t.Context(), Input{Text: "ihello 世界", Keys: []string{"esc"}}, Until{})
	if err != nil || !strings.HasPrefix(r.Screen, "hello ") {
		t.Fatalf("%q, %v", r.Screen, err)
	}
	_, _ = s.Send(t.Context(), Input{Text: ":wq", Enter: true}, Until{Pattern: regexp.MustCompile("never")})
	if text, _ := os.ReadFile(filepath.Join(s.cmd.Dir, "note.txt")); string(text) != "hello 世界\n" {
		t.Fatalf("%q", text)
	}
}

func TestLess(t *testing.T) {
	if _, err := exec.LookPath("less"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	s := ready(t, "39", "sh", "-c", "seq 500 >n; exec less n")
	if r, _ := s.Send(t.Context(), Input{Keys: []string{"down", "down"}}, Until{}); !strings.HasPrefix(r.Screen, "3\n4\n") {
		t.Fatalf("%q", r.Screen)
	}
}

func TestQueriesAreAnswered(t *testing.T) {
	s := launch(t, "bash", "-c", `stty -echo; printf 'ab\033[6n'; read -rd R at; echo "at ${at#*[}"`)
	<-s.Done()
	if got := s.Snapshot().Screen; got != "abat 1;3" {
		t.Fatalf("%q", got)
	}
}

func TestStopEndsStubbornNoisyDescendants(t *testing.T) {
	s := launch(t, "bash", "-c", `set -m; trap '' HUP TERM; sleep 600 & echo "pid $! "; read; yes`)
	r := s.Wait(t.Context(), Until{Pattern: regexp.MustCompile(`pid \d+ `)})
	pid, _ := strconv.Atoi(strings.Fields(r.Text)[1])
	if _, err := s.Type(t.Context(), Input{Enter: true}); err != nil || Born(pid) == 0 {
		t.Fatal(pid, err)
	}
	if s.StopWithin(100 * time.Millisecond); Born(pid) != 0 || *s.Snapshot().ExitCode != 137 {
		t.Fatal("something survived")
	}
}

func TestBounds(t *testing.T) {
	for _, c := range []struct {
		Bounds
		in, want string
		lines    int64
	}{
		{Bounds{MaxOutput: 4}, "abcd", "abcd", 0},
		{Bounds{MaxOutput: 4}, "abcdefg", "ab\n[3 bytes omitted]\nfg", 0},
		{Bounds{MaxOutput: 8}, "ab\x1b[31mcd世界", "ab\n[10 bytes omitted]\n界", 0},
		{Bounds{Tail: 2}, "a\r\nb\rc\r\nd\r\n", "c\r\nd\r\n", 2},
		{Bounds{Tail: 1}, strings.Repeat("ab\r\n", 50000) + "z", "z", 50000},
	} {
		k := NewKeeper(c.Bounds)
		for i := range len(c.in) {
			_, _ = k.Write([]byte{c.in[i]})
		}
		if got := k.Kept(); got.Text != c.want || got.OmittedLines != c.lines || got.Truncated != (c.in != c.want) {
			t.Errorf("%+v: %+v", c.Bounds, got)
		}
	}
}

func FuzzKeeper(f *testing.F) {
	f.Add("a世界\x1b]0;t\x1b\\é\r\n", uint8(5))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		k := NewKeeper(Bounds{MaxOutput: int(limit) + 1})
		_, _ = k.Write([]byte(text))
		if got := k.Kept(); utf8.ValidString(text) && !utf8.ValidString(got.Text) || int64(len(text))-got.OmittedBytes > int64(limit)+1 {
			t.Fatalf("%+v", got)
		}
	})
}

func TestLooksLikePrompt(t *testing.T) {
	for line, want := range map[string]bool{
		"Go on? [y/N] ": true, "Password: ": true, ">>> ": true, "sqlite> ": true, "me@host:~$ ": true, "bash-5.2# ": true,
		"Do you want to proceed?": true, "done": false, "50%": false, `ask("sure? [y/N]`: false, "": false,
	} {
		if LooksLikePrompt("before\n"+line+"\n") != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}
