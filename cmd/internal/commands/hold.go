package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func holdCommand() command {
	return command{
		name: "hold", args: "RUN", summary: "Keep a run from being pruned",
		example: `docket hold last --reason "yearly audit"`,
		flags:   []cli.Flag{reasonFlag(), switchFlag("release", "lift the hold")},
		run: func(_ context.Context, c *call) (outcome.Report, error) {
			h, s, err := c.loadRun(nil)
			if err == nil {
				err = h.Hold(s.Run, c.String("reason"), c.Bool("release"))
			}
			if err != nil {
				return nil, err
			}
			return holdReport{h.View(s.Summary()), !c.Bool("release")}, nil
		},
	}
}

type holdReport struct {
	runner.View
	Held bool `json:"held"`
}

func (r holdReport) Print(p *text.Printer) {
	if r.Held {
		p.Line("Run %s is on hold.", r.Run)
	} else {
		p.Line("Run %s is not on hold.", r.Run)
	}
}
