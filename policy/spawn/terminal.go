package spawn

import (
	"os"
	"os/exec"
	"syscall"
)

// OnTerminal prepares a program that leads a new session, with tty as its
// controlling terminal and its three streams. It runs unconfined.
func OnTerminal(tty *os.File, name string, args ...string) *Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return cmd
}

// ErrNotFound is the cause of a failure to find a program on PATH.
var ErrNotFound = exec.ErrNotFound
