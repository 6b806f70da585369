package commands

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v3"
)

func eventsCommand() command {
	return command{
		name: "events", args: "RUN", summary: "Print a run's events",
		details: "--ndjson prints the stored lines, byte for byte. The name `installation` gives the chain\nof exports, applies, cleanups, holds and prunes.",
		example: "docket events last --follow\ndocket events last --ndjson --after 20 --limit 10",
		flags: []cli.Flag{
			switchFlag("follow", "keep printing until the run stops"),
			countFlag("after", "start after the event numbered `SEQ`", 0),
			countFlag("limit", "print at most `N`", 0),
		},
		run: printEvents,
	}
}

type eventsReport struct {
	Run    string           `json:"run"`
	Events []jsontext.Value `json:"events"`
	// NextAfter is set when the limit left some out.
	NextAfter int64 `json:"next_after,omitzero"`
}

// Print has nothing to add: text is printed as it is read.
func (eventsReport) Print(*text.Printer) {}

func printEvents(ctx context.Context, c *call) (outcome.Report, error) {
	h, err := c.home()
	run := c.arg(0)
	if err == nil && run != event.Installation {
		run, err = h.Resolve(run)
	}
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	p, report := text.NewPrinter(out), eventsReport{Run: run}
	after, limit := c.Int64("after"), c.Int64("limit")
	var follow func()
	if c.Bool("follow") {
		follow = func() { _ = out.Flush() }
	}
	for e, err := range h.Events(ctx, run, after, follow) {
		switch {
		case err != nil:
			return nil, err
		case c.stream:
			_, _ = out.Write(append(e.Line, '\n'))
		case c.json:
			report.Events = append(report.Events, e.Line)
		default:
			printEvent(p, e)
		}
		if limit > 0 && e.Seq == after+limit {
			if h.LastSeq(run) > e.Seq {
				report.NextAfter = e.Seq
			}
			break
		}
	}
	if err := out.Flush(); err != nil {
		return nil, fmt.Errorf("print events: %w", err)
	}
	if c.stream {
		return nil, errStreamed
	}
	return report, nil
}

func printEvent(p *text.Printer, e runner.Stored) {
	about := describeEvent(e.Event)
	if e.Run == event.Installation {
		data, _ := event.Encode(e.Data) // it was just decoded
		about = fmt.Sprintf("by %s: %s", e.Actor, data)
	}
	p.Line("%4d  %s  %-20s %s", e.Seq, e.Time.Local().Format(time.DateTime), e.Data.Type(), about)
}
