package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"github.com/urfave/cli/v3"
)

func pauseCommand() command {
	return command{
		name: "pause", args: "RUN", summary: "Stop a run after its current step, and wait until it has stopped",
		example: "docket pause last --now",
		flags:   []cli.Flag{switchFlag("now", "end the current attempt and roll it back")},
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			h, run, err := c.findRun()
			if err != nil {
				return nil, err
			}
			s, err := h.Pause(ctx, run, c.Bool("now"))
			if s == nil {
				return nil, err
			}
			return brief(h, s), err
		},
	}
}
