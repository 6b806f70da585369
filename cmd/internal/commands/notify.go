package commands

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/policy/spawn"
)

// notifyingHome opens the installation for a command that may stop a run. Call
// notify last, with the run's lock free, so that the user's command can act on it.
func (c *call) notifyingHome(ctx context.Context) (h *runner.Home, notify func(), err error) {
	settings, err := c.config(ctx)
	if err != nil {
		return nil, nil, err
	}
	if h, err = c.createHome(); err != nil {
		return nil, nil, err
	}
	h.AgentVariables = settings.AgentVariables()
	c.transcribe = func(s *engine.State) { saveTranscripts(h, settings, s) }
	var last *engine.Summary
	h.Stopped = func(s engine.Summary) { last = &s }
	return h, func() {
		n := settings.Notify
		if last == nil || len(n.Command) == 0 || !slices.Contains(n.On, string(last.State)) {
			return
		}
		if err := runNotify(ctx, n, h.View(*last)); err != nil {
			// The run's own result stands.
			text.NewPrinter(os.Stderr).Line("%s notify.command: %v", text.Yellow.Of("warning:"), err)
		}
	}, nil
}

// runNotify passes the run's text as data alone, never as arguments.
func runNotify(ctx context.Context, n config.Notify, v runner.View) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Timeout)
	defer cancel()
	var input bytes.Buffer
	if err := outcome.WriteJSON(&input, v); err != nil {
		return err
	}
	cmd := spawn.Tool(ctx, n.Command[0], n.Command[1:]...)
	cmd.Env = append(os.Environ(), "DOCKET_RUN="+v.Run, "DOCKET_STATE="+string(v.State), "DOCKET_MISSION="+v.Name)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &input, os.Stderr, os.Stderr, time.Second
	return cmd.Run()
}
