package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
)

func forkCommand() command {
	return command{
		name: "fork", args: "RUN [MISSION]", summary: "Start a linked run from another's recorded tree, when the plan must change",
		details: "Steps that RUN finished, and that are unchanged in MISSION, do not run again.\nApprovals and checks always do.",
		example: "docket fork last mission.toml --approve\ndocket fork last --at format --approve",
		flags: sittingFlags(
			textFlag("at", "start from the tree recorded when `STEP` ended"),
			choiceFlag("settle", "`HOW` to treat a step that may have reached the outside", event.Retry),
			switchFlag("dry-run", "show what would be done, and do nothing"),
		),
		run: func(ctx context.Context, c *call) (_ outcome.Report, err error) {
			from := runner.Lineage{At: c.String("at"), Retry: c.IsSet("settle")}
			if c.NArg() > 1 {
				if from.Plan, from.Mission, err = loadMission(c.arg(1)); err != nil {
					return nil, err
				}
			}
			return c.startFrom(ctx, from)
		},
	}
}

func rebaseCommand() command {
	return command{
		name: "rebase", args: "RUN", summary: "Put a completed run's change on a newer base, and run its checks again",
		example: "docket rebase last --onto main --approve",
		flags:   sittingFlags(textFlag("onto", "the new base, `REV`")),
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			if !c.IsSet("onto") {
				return nil, usageError("add --onto REV, such as --onto main", "rebase needs the new base")
			}
			return c.startFrom(ctx, runner.Lineage{Onto: c.String("onto")})
		},
	}
}

func (c *call) startFrom(ctx context.Context, from runner.Lineage) (outcome.Report, error) {
	h, run, err := c.findRun()
	if err != nil {
		return nil, err
	}
	from.Parent = run
	draft, err := h.DraftFrom(ctx, from)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, draft)
}
