package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A site is a repository and an installation, for tests that need more of a
// process than a script can give.
type site struct {
	*testing.T
	repo, home string
	env        []string
}

func newSite(t *testing.T, mission string) *site {
	t.Helper()
	dir := t.TempDir()
	s := &site{T: t, repo: filepath.Join(dir, "repo"), home: filepath.Join(dir, "state")}
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "home"), "DOCKET_HOME=" + s.home, "TERM=xterm", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	s.check(os.Mkdir(s.repo, 0o755))
	s.write("mission.toml", "version = 1\nname = \"m\"\n"+mission)
	s.write("log", "")
	s.expect(0, "sh", "-ec", "git init -q -b main; git add -A; git commit -qm base")
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, content string) {
	s.Helper()
	s.check(os.WriteFile(filepath.Join(s.repo, name), []byte(content), 0o644))
}

func (s *site) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.repo, s.env
	return cmd
}

// try runs a program, and returns its exit code and all that it printed.
func (s *site) try(argv ...string) (int, string) {
	cmd := s.command(argv...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return -1, err.Error()
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func (s *site) expect(code int, argv ...string) string {
	s.Helper()
	got, out := s.try(argv...)
	if got != code {
		s.Fatalf("%v: exit %d, want %d\n%s", argv, got, code, out)
	}
	return out
}

type runData struct{ Run, State, Tree, Worktree, Sandbox string }

// data runs a docket command about one run.
func (s *site) data(code int, args ...string) runData {
	s.Helper()
	var envelope struct{ Data runData }
	s.check(json.Unmarshal([]byte(s.expect(code, append([]string{"docket", "--json"}, args...)...)), &envelope))
	return envelope.Data
}

// background starts a program, which is killed at the end of the test if it still runs.
func (s *site) background(argv ...string) (*exec.Cmd, *bytes.Buffer) {
	s.Helper()
	var stdout bytes.Buffer
	cmd := s.command(argv...)
	cmd.Stdout = &stdout
	s.check(cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd, &stdout
}

func (s *site) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("never saw %s", what)
		}
	}
}

// sleeper returns a command that sleeps, and a count of the processes that are running it.
func (s *site) sleeper() (command string, count func() int) {
	if _, err := exec.LookPath("ps"); err != nil {
		unavailable(s.T, err)
	}
	command = fmt.Sprintf("sleep 600.%d", time.Now().UnixNano()%1e9)
	return command, func() (n int) {
		for line := range strings.Lines(s.expect(0, "ps", "-A", "-o", "args")) {
			if strings.TrimSpace(line) == command {
				n++
			}
		}
		return n
	}
}

// needPrograms skips a test that lacks a program, except in CI.
func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			unavailable(t, err)
		}
	}
}

func unavailable(t *testing.T, why any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}
