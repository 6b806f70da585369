package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func resumeCommand() command {
	return command{
		name: "resume", args: "RUN", summary: "Go on with a run that was paused, approved or interrupted",
		details: "It needs only the ledger: finished steps do not run again, and the mission file is not read.",
		example: "docket resume last\ndocket resume last --settle retry",
		flags:   resumeFlags(),
		run:     func(ctx context.Context, c *call) (outcome.Report, error) { return resume(ctx, c, false) },
	}
}

func repairCommand() command {
	return command{
		name: "repair", args: "RUN", summary: "Try a failed run again from its last good tree",
		details: "Only the work that failed runs again, within budgets.max_repairs. To change the plan,\nuse `docket fork`.",
		example: "docket repair last\ndocket repair last --edits adopt",
		flags:   resumeFlags(),
		run:     func(ctx context.Context, c *call) (outcome.Report, error) { return resume(ctx, c, true) },
	}
}

func resumeFlags() []cli.Flag {
	return sittingFlags(settleFlag(), editsFlag())
}

func settleFlag() cli.Flag {
	return choiceFlag("settle", "`HOW` to treat a step that may have reached the outside", event.Retry, event.Done, event.Fail)
}

func editsFlag() cli.Flag {
	return choiceFlag("edits", "`WHAT` to do with edits that were made in the worktree", runner.Adopt, runner.SetAside)
}

func resume(ctx context.Context, c *call, repair bool) (outcome.Report, error) {
	h, run, err := c.findRun()
	if err != nil {
		return nil, err
	}
	var s *engine.State
	if c.IsSet("approve-plan") {
		if s, err = h.Load(run, nil); err != nil {
			return nil, err
		}
	}
	options, err := c.options(func() string { return s.Opened.Plan.Digest.String() })
	if err != nil {
		return nil, err
	}
	return c.resumeRun(ctx, run, runner.Resumption{Options: options, Repair: repair, Settle: event.Settlement(c.String("settle"))})
}

func (c *call) resumeRun(ctx context.Context, run string, o runner.Resumption) (outcome.Report, error) {
	o.Edits = runner.EditsChoice(c.String("edits"))
	return c.sit(ctx, o, func(h *runner.Home, o runner.Resumption) (*engine.State, error) { return h.Resume(ctx, run, o) })
}
