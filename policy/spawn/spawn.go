// Package spawn is the only place in Docket that starts a process.
package spawn

import (
	"context"
	"os/exec"
)

// Cmd is a process being prepared or run.
type Cmd = exec.Cmd

// ExitError reports that a process ended unsuccessfully.
type ExitError = exec.ExitError

// Tool prepares one of Docket's own helper programs, such as git. It runs
// unconfined, and ends when ctx does.
func Tool(ctx context.Context, name string, args ...string) *Cmd {
	return exec.CommandContext(ctx, name, args...)
}

// LookPath finds a program on Docket's own PATH.
func LookPath(name string) (string, error) { return exec.LookPath(name) }
