package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
)

// A person sits at a real terminal.
type person struct {
	*site
	cmd *exec.Cmd
	tty *os.File

	mu     sync.Mutex
	screen strings.Builder
	read   int
}

func (s *site) atTerminal(argv ...string) *person {
	s.Helper()
	p := &person{site: s, cmd: s.command(argv...)}
	var err error
	p.tty, err = pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 40, Cols: 100})
	s.check(err)
	s.Cleanup(func() { _, _ = p.cmd.Process.Kill(), p.tty.Close() })
	go func() { _, _ = io.Copy(p, p.tty) }()
	return p
}

func (p *person) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.screen.Write(output)
}

func (p *person) shown() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.screen.String()
}

// sees waits for text that comes after what was last seen.
func (p *person) sees(text string) *person {
	p.Helper()
	defer func() {
		if p.Failed() {
			p.Logf("%q", p.shown())
		}
	}()
	p.eventually(text, func() bool { return strings.Contains(p.shown()[p.read:], text) })
	p.read += strings.Index(p.shown()[p.read:], text) + len(text)
	return p
}

func (p *person) types(keys string) *person {
	_, err := p.tty.WriteString(keys)
	p.check(err)
	return p
}

func (p *person) exits(code int) {
	p.Helper()
	if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("exit %d, want %d\n%s", p.cmd.ProcessState.ExitCode(), code, p.shown())
	}
}

func TestPromptsAtATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t, `policy = { commands = [["sh", "-c", "*"]], write = ["log"] }
steps = [
  { name = "edit", run = ["sh", "-c", "printf '\\033]0;title\\007edited\\n' | tee -a log"] },
  { name = "sign-off", approval = "Ship it?" },
]`)
	s.write("draft", "mine")
	p := s.atTerminal("docket", "run")
	p.sees("uncommitted work: draft").sees("[q]uit?").types("i\n")
	p.sees("write log").sees("[l]ater?").types("what\n").sees("[l]ater?").types("y\n")
	p.sees("+mine").sees("edited").sees("Ship it?").sees("[l]ater?").types("yes\n")
	p.sees("\x1b[32mcompleted").sees("docket apply").exits(0)
	if strings.Contains(p.shown(), "\x1b]0") {
		t.Errorf("a step's escape reached the terminal: %q", p.shown())
	}

	s.env = append(s.env, "NO_COLOR=1")
	p = s.atTerminal("docket", "run", "--base", "HEAD")
	p.sees("[l]ater?").types("\n").sees("needs approval").exits(3)
	if strings.Contains(p.shown(), "\x1b") {
		t.Errorf("colour despite NO_COLOR: %q", p.shown())
	}
}

func TestLiveOutputAndCtrlC(t *testing.T) {
	t.Parallel()
	s := newSite(t, `policy = { commands = [["sh", "-c", "*"]] }
steps = [{ name = "slow", run = ["sh", "-c", "echo $((40 + 2)) percent; sleep 600"] }]`)
	s.atTerminal("docket", "run").sees("42 percent").types("\x03").sees("docket resume").exits(130)
	if out := s.expect(0, "docket", "show", "last", "--output", "slow"); out != "42 percent\n" {
		t.Errorf("kept %q", out)
	}
}
