package commands

import (
	"context"
	"errors"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"example.com/docket/missions/document"
	"github.com/urfave/cli/v3"
)

func pruneCommand() command {
	return command{
		name: "prune", summary: "Remove old finished runs; without --confirm, only list them",
		details: "A run stays if it is among the newest, too young, on hold, unfinished or damaged.\nEach removal is recorded, and the log of runs still proves that the run existed.",
		example: "docket prune --keep-last 500 --min-age 365d --confirm",
		flags: []cli.Flag{
			countFlag("keep-last", "keep the newest `N` runs", 100),
			&cli.StringFlag{Name: "min-age", Value: "180d", OnlyOnce: true, Usage: "keep runs that stopped less than `AGE` ago"},
			switchFlag("confirm", "really remove them"),
		},
		run: pruneRuns,
	}
}

type pruneReport struct {
	runner.Pruning
	Confirmed bool `json:"confirmed"`
}

func pruneRuns(ctx context.Context, c *call) (outcome.Report, error) {
	age, err := document.ParseDuration(c.String("min-age"))
	if err != nil || age < 0 {
		return nil, usageError("write it as 0s, 12h or 30d", "--min-age %q is not an age", c.String("min-age"))
	}
	h, err := c.home()
	if errors.Is(err, runner.ErrNoRuns) {
		return pruneReport{Confirmed: c.Bool("confirm")}, nil
	}
	if err != nil {
		return nil, err
	}
	keep := runner.Retention{KeepLast: int(c.Int64("keep-last")), MinAge: age}
	var pruning *runner.Pruning
	if c.Bool("confirm") {
		pruning, err = h.Prune(ctx, keep)
	} else {
		pruning, err = h.Prunable(keep)
	}
	if pruning == nil {
		return nil, err
	}
	return pruneReport{*pruning, c.Bool("confirm")}, err
}

func (r pruneReport) Print(p *text.Printer) {
	var rows [][]any
	for _, v := range r.Runs {
		rows = append(rows, []any{v.Run, stateWord(v.State), v.Updated.Local().Format(time.DateOnly), v.Name})
	}
	p.Table("  ", rows)
	switch {
	case len(r.Runs) == 0:
		p.Line("Nothing to prune.")
	case r.Confirmed:
		p.Line("Removed %s and %s.", text.Count(len(r.Runs), "run"), text.Count(r.Blobs, "blob"))
	default:
		p.Line("Would remove %s. Add --confirm to do it.", text.Count(len(r.Runs), "run"))
	}
	if len(r.Held) > 0 {
		p.Line("On hold: %s", runner.SomeOf(r.Held))
	}
	for _, path := range r.Saved {
		p.Line("Edits found in a worktree are saved in %s", path)
	}
}
