package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func cleanupCommand() command {
	return command{
		name: "cleanup", args: "RUN", summary: "Remove a run's worktree, and keep its evidence",
		details: "diff, export, apply and resume still work afterwards. Edits found in the worktree are\nsaved as a patch first; its ignored files are not.",
		example: "docket cleanup last --confirm",
		flags:   []cli.Flag{switchFlag("confirm", "really remove it")},
		run:     cleanupRun,
	}
}

type cleanupReport struct {
	runner.View
	Saved string `json:"saved,omitempty"`
}

func cleanupRun(ctx context.Context, c *call) (outcome.Report, error) {
	h, s, err := c.loadRun(nil)
	if err != nil {
		return nil, err
	}
	if !c.Bool("confirm") {
		return nil, usageError("add --confirm", "cleanup removes the worktree of run %s, so it must be confirmed", s.Run)
	}
	saved, err := h.Cleanup(ctx, s.Run)
	if err != nil {
		return nil, err
	}
	return cleanupReport{View: h.View(s.Summary()), Saved: saved}, nil
}

func (r cleanupReport) Print(p *text.Printer) {
	p.Line("Run %s has no worktree of its own now.", r.Run)
	if r.Saved != "" {
		p.Line("The edits that were in it are saved in %s", r.Saved)
	}
}
