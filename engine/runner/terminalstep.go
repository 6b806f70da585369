package runner

import (
	"context"
	"io"
	"os"
	"slices"

	"example.com/docket/engine/terminal"
	"example.com/docket/policy/sandbox"
)

// A boxedTerminal is a command on a terminal in an attempt's sandbox.
type boxedTerminal struct {
	*terminal.Session
	// Set once it is done.
	exit sandbox.Exit
	err  error
}

// startInBox gives the terminal's output to output, which must not fail. It ends with ctx.
func (r *session) startInBox(ctx context.Context, x *execution, command sandbox.Command, output io.Writer, observers ...terminal.Observer) (t *boxedTerminal, err error) {
	t = new(boxedTerminal)
	command.Env, command.Stdout, command.Stderr = slices.Concat(command.Env, terminal.Environment(false)), nil, nil
	t.Session, err = terminal.Start(terminal.Spec{
		Observers: append(observers, terminal.OutputFunc(func(p []byte) { _, _ = output.Write(p) })),
		Launch: func(stopping context.Context, tty *os.File) int {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(stopping, cancel)()
			command.Terminal = tty
			t.exit, t.err = r.runInBox(ctx, x, command)
			return t.exit.Code
		},
	})
	return t, err
}

// playInBox carries out a terminal step.
func (r *session) playInBox(ctx context.Context, x *execution, command sandbox.Command) (sandbox.Exit, error) {
	x.terminal = r.recordStepTerminal(x.stdout.limit)
	t, err := r.startInBox(ctx, x, command, command.Stdout, x.terminal)
	if err != nil {
		return sandbox.Exit{}, err
	}
	unmet := t.Play(ctx, x.step.Terminal.Script)
	if unmet != nil {
		t.Stop()
	}
	<-t.Done()
	x.terminal.due(true) // seals the last stretch
	switch {
	case unmet == nil, t.exit.StartError != "":
	case ctx.Err() != nil:
		t.exit.Stopped = true // whatever the program's own end, its script was cut short
	default:
		x.unmet, t.exit.Stopped = unmet, false
	}
	return t.exit, t.err
}
