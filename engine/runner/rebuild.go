package runner

import (
	"context"
	"runtime"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"golang.org/x/sync/errgroup"
)

// Rebuilt counts what a rebuild read.
type Rebuilt struct {
	Runs    int      `json:"runs"`
	Events  int64    `json:"events"`
	Damaged []string `json:"damaged"`
}

// Rebuild drops every projection and folds it again from the events. Other
// processes may go on meanwhile: a missing summary changes no answer.
func (h *Home) Rebuild(ctx context.Context) (Rebuilt, error) {
	const runsPerCommit = 500
	var total Rebuilt
	if err := h.update((*ledger.Tx).DropSummaries); err != nil {
		return total, err
	}
	var chains []*ledger.Chain
	for listed, err := range h.Ledger.List(ledger.Filter{}) {
		if err != nil {
			return total, err
		}
		if listed.Chain.Run != event.Installation {
			chains = append(chains, listed.Chain)
		}
	}
	for part := range slices.Chunk(chains, runsPerCommit) {
		summaries, err := h.summarise(ctx, part)
		if err != nil {
			return total, err
		}
		err = h.update(func(tx *ledger.Tx) error {
			for i, summary := range summaries {
				if summary.Run == "" {
					total.Damaged = append(total.Damaged, part[i].Run)
				} else if err := putSummary(tx, part[i], summary); err != nil {
					return err
				}
				total.Runs, total.Events = total.Runs+1, total.Events+summary.Events
			}
			return nil
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// summarise folds chains side by side, and leaves a damaged one's summary empty.
func (h *Home) summarise(ctx context.Context, chains []*ledger.Chain) ([]engine.Summary, error) {
	summaries := make([]engine.Summary, len(chains))
	var folds errgroup.Group
	folds.SetLimit(min(runtime.GOMAXPROCS(0), ledger.MaxIdleReaders))
	for i, c := range chains {
		folds.Go(func() error {
			s, err := h.foldChain(c, nil)
			if err == nil {
				summaries[i] = s.Summary()
			} else if !IsDamage(err) {
				return err
			}
			return ctx.Err()
		})
	}
	return summaries, folds.Wait()
}
