package commands

import (
	"context"
	"errors"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

func runsCommand() command {
	return command{
		name: "runs", summary: "List runs, newest first",
		example: "docket runs --state failed --limit 10",
		flags: append(filterFlags(),
			countFlag("limit", "list at most `N`, or all for 0", 50),
			textFlag("after", "go on from the page that ended with `RUN`"),
		),
		run: listRuns,
	}
}

func filterFlags() []cli.Flag {
	return []cli.Flag{
		choiceFlag("state", "only runs in this `STATE`", engine.Statuses...),
		textFlag("name", "only runs of the mission `NAME`"),
		textFlag("repo", "only runs on the repository around `DIR`"),
	}
}

func (c *call) filter(ctx context.Context) (runner.Filter, error) {
	f := runner.Filter{Name: c.String("name"), State: engine.Status(c.String("state"))}
	if c.IsSet("repo") {
		source, err := worktree.Find(ctx, c.String("repo"))
		if err != nil {
			return f, err
		}
		f.Repository = source.Root
	}
	return f, nil
}

type runsReport struct {
	Runs []runner.View `json:"runs"`
	// NextAfter is set when there are more.
	NextAfter string   `json:"next_after,omitempty"`
	Damaged   []string `json:"damaged,omitempty"`
}

func listRuns(ctx context.Context, c *call) (outcome.Report, error) {
	var report runsReport
	filter, err := c.filter(ctx)
	if err != nil {
		return nil, err
	}
	h, err := c.home()
	if errors.Is(err, runner.ErrNoRuns) {
		return report, nil
	}
	if err == nil && c.IsSet("after") {
		filter.After, err = h.Resolve(c.String("after"))
	}
	if err != nil {
		return nil, err
	}
	limit := int(c.Int64("limit"))
	for v, err := range h.Runs(filter) {
		if damaged, ok := errors.AsType[*runner.DamagedRun](err); ok {
			report.Damaged = append(report.Damaged, damaged.Run)
			continue
		}
		if err != nil {
			return nil, err
		}
		if limit > 0 && len(report.Runs) == limit {
			report.NextAfter = report.Runs[limit-1].Run
			break
		}
		report.Runs = append(report.Runs, v)
	}
	return report, nil
}

func (r runsReport) Print(p *text.Printer) {
	rows := [][]any{{text.Dim.Of("RUN"), text.Dim.Of("STATE"), text.Dim.Of("OPENED"), text.Dim.Of("TOOK"), text.Dim.Of("MISSION")}}
	for _, v := range r.Runs {
		rows = append(rows, []any{v.Run, stateWord(v.State), v.Opened.Local().Format(time.DateTime), text.Duration(v.DurationMS), v.Name})
	}
	for _, run := range r.Damaged {
		rows = append(rows, []any{run, text.Red.Of("damaged"), "see docket verify"})
	}
	if len(rows) == 1 {
		p.Line("No runs.")
		return
	}
	p.Table("", rows)
	if r.NextAfter != "" {
		p.Line("%s", text.Dim.Of("There are more: add --after "+r.NextAfter))
	}
}
