package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"github.com/urfave/cli/v3"
)

func cancelCommand() command {
	return command{
		name: "cancel", args: "RUN", summary: "End a run for good, with all of its processes",
		example: `docket cancel last --reason "wrong base"`,
		flags:   []cli.Flag{reasonFlag()},
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			h, run, err := c.findRun()
			if err != nil {
				return nil, err
			}
			s, err := h.Cancel(ctx, run, c.String("reason"))
			if err != nil {
				return nil, err
			}
			return brief(h, s), nil
		},
	}
}

func reasonFlag() cli.Flag { return textFlag("reason", "record this `TEXT` as the reason") }
