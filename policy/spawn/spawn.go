// Package spawn is the only place in Docket that starts a process.
package spawn

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Cmd is a process being prepared or run.
type Cmd = exec.Cmd

// ExitError reports that a process ended unsuccessfully.
type ExitError = exec.ExitError

// Tool prepares one of Docket's own helper programs, such as git. It runs
// unconfined, in a process group of its own so that a terminal's Ctrl-C
// reaches only Docket. The group ends when ctx does, and on Linux the program
// dies with Docket.
func Tool(ctx context.Context, name string, args ...string) *Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = tiedGroup()
	cmd.Cancel = func() error {
		err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
	return cmd
}

// Session prepares a program that has no controlling terminal and is not
// killed with Docket, so that it can clean up first. It must notice Docket's
// end by itself.
func Session(name string, args ...string) *Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	return cmd
}

// Child starts the program at path in a new process group, with files as its
// first descriptors. It inherits the calling thread's confinement, and the
// caller reaps it. With onTerminal it leads a session, whose terminal is its input.
func Child(path string, argv, env []string, files []uintptr, onTerminal bool) (pid int, err error) {
	sys := tiedGroup()
	sys.Setpgid, sys.Setsid, sys.Setctty = !onTerminal, onTerminal, onTerminal
	return syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: env, Files: files, Sys: sys})
}

// LookPath finds a program on Docket's own PATH.
func LookPath(name string) (string, error) { return exec.LookPath(name) }
