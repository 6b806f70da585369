package commands

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/dustin/go-humanize"
)

func statsCommand() command {
	return command{
		name: "stats", summary: "Total up outcomes, durations, tokens and sizes",
		details: "Durations are the working time of finished runs. Sizes are those of the whole installation.",
		example: "docket stats --name nightly", flags: filterFlags(), run: totalRuns,
	}
}

type statsReport struct {
	Runs      int                   `json:"runs"`
	Damaged   int                   `json:"damaged"`
	States    map[engine.Status]int `json:"states"`
	Failures  map[event.Class]int   `json:"failures"`
	Attempts  int                   `json:"attempts"`
	Repairs   int                   `json:"repairs"`
	Events    int64                 `json:"events"`
	Tokens    int64                 `json:"tokens"`
	Durations spread                `json:"duration_ms"`
	Sizes     runner.Sizes          `json:"bytes"`
}

type spread struct {
	Total  int64 `json:"total"`
	Median int64 `json:"median"`
	P95    int64 `json:"p95"`
	Max    int64 `json:"max"`
}

func spreadOf(values []int64) (s spread) {
	if len(values) == 0 {
		return s
	}
	slices.Sort(values)
	for _, value := range values {
		s.Total += value
	}
	s.Median, s.P95, s.Max = values[len(values)/2], values[len(values)*95/100], values[len(values)-1]
	return s
}

func totalRuns(ctx context.Context, c *call) (outcome.Report, error) {
	r := statsReport{States: map[engine.Status]int{}, Failures: map[event.Class]int{}}
	filter, err := c.filter(ctx)
	if err != nil {
		return nil, err
	}
	h, err := c.home()
	if errors.Is(err, runner.ErrNoRuns) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	var durations []int64
	for v, err := range h.Runs(filter) {
		if runner.IsDamage(err) {
			r.Damaged++
			continue
		}
		if err != nil {
			return nil, err
		}
		r.Runs++
		r.States[v.State]++
		r.Attempts, r.Repairs, r.Events, r.Tokens = r.Attempts+v.Attempts, r.Repairs+v.Repairs, r.Events+v.Events, r.Tokens+v.Tokens
		if v.State == engine.Failed {
			r.Failures[v.Failure.Class]++
		}
		if v.State.Finished() {
			durations = append(durations, v.DurationMS)
		}
	}
	r.Durations = spreadOf(durations)
	r.Sizes, err = h.Sizes()
	return r, err
}

func (r statsReport) Print(p *text.Printer) {
	rows := [][]any{{text.Bold.Of("runs"), r.Runs}}
	for _, state := range engine.Statuses {
		if r.States[state] > 0 {
			rows = append(rows, []any{"  " + string(state), r.States[state]})
		}
		if state == engine.Failed {
			for _, class := range slices.Sorted(maps.Keys(r.Failures)) {
				rows = append(rows, []any{text.Dim.Of("    " + string(class)), r.Failures[class]})
			}
		}
	}
	if r.Damaged > 0 {
		rows = append(rows, []any{text.Red.Of("damaged"), r.Damaged})
	}
	d, size := r.Durations, func(n int64) string { return humanize.Bytes(uint64(n)) }
	p.Table("", append(rows,
		[]any{text.Bold.Of("attempts"), fmt.Sprintf("%d, and %s", r.Attempts, text.Count(r.Repairs, "repair"))},
		[]any{text.Bold.Of("events"), r.Events},
		[]any{text.Bold.Of("tokens"), r.Tokens},
		[]any{text.Bold.Of("duration"), fmt.Sprintf("median %s, 95%% within %s, longest %s, in all %s",
			text.Duration(d.Median), text.Duration(d.P95), text.Duration(d.Max), text.Duration(d.Total))},
		[]any{text.Bold.Of("disk"), fmt.Sprintf("ledger %s (blobs %s), trees %s, worktrees %s, caches %s",
			size(r.Sizes.Ledger), size(r.Sizes.Blobs), size(r.Sizes.Trees), size(r.Sizes.Worktrees), size(r.Sizes.Caches))},
	))
}
