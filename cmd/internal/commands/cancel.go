package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/missions"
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
			if s != nil && s.Status == engine.Completed {
				return brief(h, s), err
			}
			if err != nil {
				return nil, err
			}
			return cancelReport{brief(h, s), s.Plan.Workspace == missions.InPlace && len(s.Open) > 0}, nil
		},
	}
}

type cancelReport struct {
	briefReport
	// HalfDone says that a dead runner's attempt was left in the person's files.
	HalfDone bool `json:"half_done,omitzero"`
}

func (r cancelReport) Print(p *text.Printer) {
	if r.briefReport.Print(p); r.HalfDone {
		p.Line("Its runner had died during an attempt, and what that changed in your files was not undone.")
		p.Line("`docket diff %s` shows how they differed from the base before it.", r.Run)
	}
}

func reasonFlag() cli.Flag { return textFlag("reason", "record this `TEXT` as the reason") }
