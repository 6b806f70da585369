// Package evidence joins an installation's ledger to the pure export package:
// it exports runs and periods, keeps checkpoints, and verifies runs in place.
package evidence

import (
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
)

// Source returns a run as the ledger holds it. Its lines end with an error if
// they fall short of the head that was kept outside the database.
func Source(ctx context.Context, h *runner.Home, run string) (export.Source, error) {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if errors.Is(err, ledger.ErrNotFound) {
		err = export.Damage(errors.New("it was recorded, but the ledger does not hold it: it was removed, or an older ledger was restored"))
	}
	if err != nil {
		return export.Source{}, err
	}
	var drops event.Drops
	// dropped reads the run again only for a blob that it does not yet know to be gone.
	dropped := func(hash chain.Hash) bool {
		if !drops.Has(hash) {
			var now event.Drops
			if _, err := h.Load(run, now.Add); err == nil {
				drops = now
			}
		}
		return drops.Has(hash)
	}
	return export.Source{
		Lines: func(yield func([]byte, error) bool) {
			first := true
			for line, err := range c.Lines(h.Ledger, 0) {
				if err == nil {
					err = ctx.Err()
				}
				if first && err == nil {
					first, err = false, needOpening(line, run)
				}
				if !yield(line, err) || err != nil {
					return
				}
			}
			if err := h.Ledger.CheckKeptHead(c); err != nil {
				yield(nil, err)
			}
		},
		CopyBlob: func(w io.Writer, hash chain.Hash) (int64, error) {
			if err := ctx.Err(); err != nil {
				return 0, err
			}
			size, err := h.Ledger.CopyBlob(w, hash)
			if errors.Is(err, ledger.ErrNotFound) && dropped(hash) {
				return 0, fmt.Errorf("blob %s: %w", hash, export.ErrDropped)
			}
			if errors.Is(err, ledger.ErrNotFound) || errors.Is(err, ledger.ErrBlobDamaged) {
				err = export.Damage(err)
			}
			return size, err
		},
		CopyPatch: func(w io.Writer, s *engine.State) error {
			if s.Tree == "" {
				return nil
			}
			store, err := h.Store(ctx, s)
			if err != nil {
				return fmt.Errorf("make the patch: %w", err)
			}
			return store.Patch(ctx, w, s.Opened.BaseTree, s.Tree)
		},
	}, nil
}

func needOpening(line []byte, run string) error {
	if envelope, err := chain.Parse(line); err == nil && envelope.Run != run {
		return &chain.Error{Seq: 1, Reason: "it does not open this run"}
	}
	return nil
}

// Export streams a run's bundle to w, and records the export on the
// installation's chain and in its log. After an error, discard what w received.
func Export(ctx context.Context, h *runner.Home, run string, w io.Writer, opts export.Options) (*export.Written, error) {
	src, err := Source(ctx, h, run)
	if err != nil {
		return nil, err
	}
	written, err := export.Write(w, src, opts)
	if err != nil {
		return nil, err
	}
	leaf := written.State.Leaf()
	leaf.Statement, leaf.Key = written.Statement, written.Key
	return written, h.NoteExport(leaf)
}

// ExportPeriod streams every run of the span to w.
func ExportPeriod(ctx context.Context, h *runner.Home, span export.Span, w io.Writer, opts export.Options) (*export.Period, error) {
	kept, err := keptCheckpoint(h)
	if err != nil {
		return nil, err
	}
	pruned, err := prunedRuns(h)
	if err != nil {
		return nil, err
	}
	period, err := export.WritePeriod(w, export.PeriodSource{
		Leaves: h.Ledger.Leaves(0),
		Admit:  kept.admit,
		Run:    func(run string) (export.Source, error) { return Source(ctx, h, run) },
		Pruned: pruned,
	}, span, opts)
	if err != nil {
		return nil, err
	}
	_, err = keep(h, period.Checkpoint, opts.Key)
	return period, err
}

func prunedRuns(h *runner.Home) (map[string]export.Pruned, error) {
	pruned := map[string]export.Pruned{}
	return pruned, h.Notes(func(e event.Event) {
		if p, ok := e.Data.(*event.RunPruned); ok {
			pruned[p.Run] = export.Pruned{Run: p.Run, Head: p.Head, By: e.Actor, At: e.Time}
		}
	})
}
