package commands

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy"
	"github.com/urfave/cli/v3"
)

func termCastCommand() command {
	return command{
		name: "cast", args: "RUN", summary: "Print a terminal's run as an asciicast, version 2",
		flags:   []cli.Flag{textFlag("step", "in a mission, the step of this `NAME` (default the last on a terminal)")},
		example: "docket term cast last > session.cast", run: printCast,
	}
}

type castHeader struct {
	Version   int    `json:"version"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Timestamp int64  `json:"timestamp"`
	Command   string `json:"command"`
}

func printCast(_ context.Context, c *call) (outcome.Report, error) {
	var header *castHeader
	var stretches []event.TerminalObserved
	var drops event.Drops
	wanted, omitted := map[int]*event.AttemptStarted{}, 0
	h, s, err := c.loadRun(func(e event.Event) {
		drops.Add(e)
		switch p := e.Data.(type) {
		case *event.TerminalOpened:
			header = &castHeader{2, p.Cols, p.Rows, e.Time.Unix(), policy.Quote(p.Command)}
		case *event.TerminalObserved:
			stretches = append(stretches, *p)
		case *event.AttemptStarted:
			if !c.IsSet("step") || p.Step == c.String("step") {
				wanted[p.Attempt] = p
			}
		case *event.AttemptFinished:
			if t, intent := p.Terminal, wanted[p.Attempt]; t != nil && intent != nil {
				header = &castHeader{2, t.Cols, t.Rows, e.Time.Unix() - p.DurationMS/1000, policy.Quote(intent.Effect.Command)}
				stretches, omitted = t.Stretches, t.Omitted
			}
		}
	})
	if err != nil {
		return nil, err
	} else if header == nil {
		return nil, usageError("`docket term list --json` gives each terminal's run", "run %s is not a terminal's, and has no such step that ended on one", s.Run)
	}
	out := bufio.NewWriter(os.Stdout) // which keeps its first error for Flush
	_ = outcome.WriteJSON(out, header)
	if omitted > 0 {
		_ = outcome.WriteJSON(out, []any{0, "m", "dropped output"})
	}
	for _, p := range stretches {
		frame := func(code, data string) { _ = outcome.WriteJSON(out, []any{float64(p.AtMS) / 1000, code, data}) }
		if p.Rows > 0 {
			frame("r", fmt.Sprintf("%dx%d", p.Cols, p.Rows))
		}
		if p.Masked {
			frame("m", "masked input")
		}
		output := p.Output
		if output != nil && drops.Has(output.SHA256) {
			output = nil
			frame("m", "dropped output")
		}
		for i, stream := range []*event.Stream{p.Input, output} {
			data, err := h.ReadStream(stream)
			if err != nil {
				return nil, err
			} else if stream != nil {
				frame("io"[i:i+1], runner.MarkCut(data, stream))
			}
		}
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	return nil, errStreamed
}
