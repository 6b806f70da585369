package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

type termData struct {
	Name, State, Signal, Screen, Run string
	CleanOutput                      string `json:"clean_output"`
	Cursor                           json.Number
	SupervisorPid                    int `json:"supervisor_pid"`
	Orphan                           int `json:"orphaned_child_pid"`
	Dropped                          int `json:"dropped_bytes"`
	Sessions                         []termData
}

func (s *site) term(args ...string) termData {
	s.Helper()
	var envelope struct{ Data termData }
	s.check(json.Unmarshal([]byte(s.expect(0, append([]string{"docket", "term"}, args...)...)), &envelope))
	return envelope.Data
}

// termShell starts a terminal named sh.
func termShell(t *testing.T) (*site, termData) {
	t.Parallel()
	s := newSite(t, "")
	t.Cleanup(func() { s.try("docket", "term", "stop", "--name", "sh") })
	started := s.term("start", "--name", "sh", "--env", "PS1=ready$ ", "--wait-for-regex", "ready", "--timeout-ms", "60000", "--", "bash", "--norc")
	return s, started
}

func TestNamedTerminal(t *testing.T) {
	s, started := termShell(t)
	s.contains(s.expect(1, "docket", "term", "start", "--name", "sh", "--", "bash"), "session_already_running")
	s.contains(s.expect(1, "docket", "term", "start", "--", "no-such-program"), "launch_failed")
	s.contains(s.expect(1, "sh", "-c", "cd ..; docket term read --name sh"), "has one: run the command there")
	s.expect(2, "docket", "term", "send", "--name", "sh", "--key", "hyper")
	first := s.term("send", "--name", "sh", "sleep 1; echo $((6*7))")
	s.contains(first.CleanOutput, "42\n")
	s.contains(s.term("send", "--name", "sh", "--rows", "10", "--cols", "50", "stty size").CleanOutput, "10 50\n")
	s.term("send", "--name", "sh", "--no-wait", "seq 100 110")
	s.contains(s.term("wait", "--name", "sh", "--screen").Screen, "110\nready$")
	if got := s.term("read", "--name", "sh", "--since", first.Cursor.String(), "--grep", "^(42|105)$", "--context", "1").CleanOutput; got != "104\n105\n106\n" {
		t.Fatalf("%q", got)
	}

	sleep, sleeping := s.sleeper()
	if runtime.GOOS == "linux" {
		sleep = "setsid " + sleep // a daemon, which only an adopting ancestor can find
	}
	s.term("send", "--name", "sh", "("+sleep+" &)")
	s.eventually("the daemon", func() bool { return sleeping() == 1 })
	if got := s.term("stop", "--name", "sh").State; got != "stopped" || sleeping() != 0 {
		t.Fatal(got, sleeping())
	}
	s.contains(s.expect(1, "docket", "term", "send", "--name", "sh", "x"), "session_not_running")
	s.contains(s.expect(0, "docket", "term", "cast", started.Run), `"r","50x10"`)
	s.expect(0, "docket", "verify", started.Run)
	archive := s.term("archive", "--name", "sh").Name
	if len(s.term("list").Sessions) != 0 || s.term("list", "--archived").Sessions[0].Name != archive {
		t.Fatal("the archive is listed wrongly")
	}
	s.contains(s.term("read", "--name", archive).CleanOutput, "42\n")
}

func TestKilledSupervisor(t *testing.T) {
	s, started := termShell(t)
	sleep, sleeping := s.sleeper()
	s.term("send", "--name", "sh", "--wait-for-regex", "42", "trap '' HUP; echo $((6*7)); exec "+sleep)
	s.eventually("the program", func() bool { return sleeping() == 1 })
	s.check(syscall.Kill(started.SupervisorPid, syscall.SIGKILL))
	s.eventually("its death", func() bool { return s.term("list").Sessions[0].State == "dead" })
	read := s.term("read", "--name", "sh", "--screen")
	s.contains(read.CleanOutput, "42\n")
	s.contains(read.Screen, "\n42")
	if s.term("stop", "--name", "sh"); read.Orphan == 0 || sleeping() != 0 {
		t.Fatal(read.Orphan, sleeping())
	}
}

func TestStopEndsWhatOutlivedProgramAndSupervisor(t *testing.T) {
	s, started := termShell(t)
	t.Cleanup(func() { s.try("docket", "term", "stop", "--name", "other") })
	s.term("start", "--name", "other", "--", "bash", "--norc")
	sleep, sleeping := s.sleeper()
	line, want := "(trap '' HUP; "+sleep+" &)", 1
	if runtime.GOOS == "linux" {
		line, want = line+"; (setsid "+sleep+" &)", 2
	}
	s.term("send", "--name", "sh", line)
	s.eventually("the orphans", func() bool { return sleeping() == want })
	s.check(syscall.Kill(started.SupervisorPid, syscall.SIGKILL))
	s.eventually("the shell's end", func() bool {
		read := s.term("read", "--name", "sh")
		return read.State == "dead" && read.Orphan == 0
	})
	if left := sleeping(); left != want {
		t.Fatal(left, "orphans outlived the shell")
	}
	if s.term("stop", "--name", "sh"); sleeping() != 0 {
		t.Error(sleeping(), "orphans outlived stop")
	}
	s.contains(s.term("send", "--name", "other", "echo $((6*7))").CleanOutput, "42\n")
}

func TestTranscriptDropsOldOutput(t *testing.T) {
	s, _ := termShell(t)
	s.term("send", "--name", "sh", "--tail", "1", "--wait-for-regex", "^end 42", "head -c 35000000 /dev/zero | tr '\\0' x; echo; echo end $((6*7))")
	if read := s.term("read", "--name", "sh", "--max-output", "400"); read.Dropped == 0 || !strings.Contains(read.CleanOutput, "end 42") {
		t.Fatalf("%+v", read)
	}
}

func TestAttachAndDetach(t *testing.T) {
	s, _ := termShell(t)
	s.expect(2, "docket", "term", "attach", "--name", "sh")
	p := s.atTerminal("docket", "term", "attach", "--name", "sh").sees("ready$")
	p.types("stty size; sh -c 'echo $((6*7)); exec sleep 600'\r").sees("40 100").sees("42")
	p.types("\x03").sees("ready$").types("\x1d").sees("running").exits(0)
	s.contains(s.term("send", "--name", "sh", "stty size").CleanOutput, "40 120\n")
}

func TestRunPassesOnAnInterruptAndObeysTheSecond(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	cmd, _ := s.background("docket", "term", "run", "--timeout", "600", "--", "sh", "-c", "trap 'echo caught >>log' INT; trap '' TERM HUP; echo ready >log; while :; do sleep 0.05; done")
	logged := func(word string) func() bool {
		return func() bool { return strings.Contains(s.expect(0, "cat", "log"), word) }
	}
	s.eventually("the trap", logged("ready"))
	s.check(cmd.Process.Signal(os.Interrupt))
	s.eventually("the interrupt", logged("caught"))
	s.eventually("the end", func() bool {
		_ = cmd.Process.Signal(os.Interrupt)
		return strings.Contains(s.expect(0, "docket", "runs", "--json"), "completed")
	})
	_ = cmd.Wait() // a late interrupt may be what ends it
	s.contains(s.expect(0, "docket", "events", "last"), "exit code 137")
}

func TestWatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	p := s.atTerminal("docket", "term", "watch", "--log", "watched", "--", "sh", "-c", `stty size; read word; echo "<$word>"; exit 5`)
	p.sees("40 100").types("hi\r").sees("<hi>").exits(5)
	log, err := os.ReadFile(filepath.Join(s.repo, "watched"))
	s.check(err)
	s.contains(string(log), `"exit_code":5`)
	s.atTerminal("docket", "term", "watch", "--log", "watched", "--idle-timeout", "0.2", "--", "sleep", "600").sees("idle timeout").exits(124)
}
