package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"example.com/docket/worktree"
)

// Retention says which finished runs stay: the newest KeepLast runs, those that
// stopped less than MinAge ago, and those on hold.
type Retention struct {
	KeepLast int
	MinAge   time.Duration
}

// Pruning is what prune removed, or would remove.
type Pruning struct {
	Runs []View `json:"runs"`
	// Held lists the runs that only a hold keeps.
	Held  []string `json:"held"`
	Blobs int      `json:"blobs"`
	// Saved lists patches of edits that were found in the runs' worktrees.
	Saved []string `json:"saved,omitempty"`
}

// lockHousekeeping orders holds, prunes and backups, so that none sees half of another.
func (h *Home) lockHousekeeping() (*lock, error) {
	return h.acquire("housekeeping", "housekeeping", "wait for that prune, hold or backup to end")
}

// Hold records that a run must not be pruned, or that it may be again.
func (h *Home) Hold(run, reason string, release bool) error {
	l, err := h.lockHousekeeping()
	if err != nil {
		return err
	}
	defer l.release()
	if _, err := h.Resolve(run); err != nil {
		return err // pruned meanwhile
	}
	if release {
		return h.Note(&event.HoldReleased{Run: run})
	}
	// The installation's chain does not know this run's secrets. A damaged run can be held too.
	if j, err := h.openJournal(run); err == nil {
		reason = j.redactor.String(reason)
		j.close()
	}
	return h.Note(&event.HoldPlaced{Run: run, Reason: reason})
}

// Prunable lists what Prune would remove.
func (h *Home) Prunable(keep Retention) (*Pruning, error) {
	held := map[string]bool{}
	err := h.Notes(func(e event.Event) {
		switch p := e.Data.(type) {
		case *event.HoldPlaced:
			held[p.Run] = true
		case *event.HoldReleased:
			delete(held, p.Run)
		}
	})
	if err != nil {
		return nil, err
	}
	plan, rank := &Pruning{}, 0
	for v, err := range h.Runs(Filter{}) {
		switch rank++; {
		case IsDamage(err): // damage is evidence too
		case err != nil:
			return nil, err
		case rank <= keep.KeepLast || !v.State.Finished() && v.Kind != event.Observed || h.now().Sub(v.Updated) < keep.MinAge:
		case held[v.Run]:
			plan.Held = append(plan.Held, v.Run)
		default:
			plan.Runs = append(plan.Runs, v)
		}
	}
	return plan, nil
}

// Prune removes whole runs, then the blobs and git objects that only they used.
// Each leaves a record on the installation's chain, and its leaves in the log of runs.
func (h *Home) Prune(ctx context.Context, keep Retention) (*Pruning, error) {
	l, err := h.lockHousekeeping()
	if err != nil {
		return nil, err
	}
	defer l.release()
	plan, err := h.Prunable(keep)
	if err != nil {
		return nil, err
	}
	done, stores := &Pruning{Held: plan.Held}, map[string]*worktree.Store{}
	var stuck error // such a run must not keep every other for ever
	for _, v := range plan.Runs {
		err := errors.Join(ctx.Err(), h.pruneRun(ctx, v, done, stores))
		if unsavable := new(*worktree.InputError); errors.Is(err, ErrTreesLost) || errors.As(err, unsavable) {
			stuck = fmt.Errorf("prune run %s: %w", v.Run, err)
		} else if err != nil {
			return done, fmt.Errorf("prune run %s: %w", v.Run, err)
		}
	}
	if done.Blobs, err = h.sweepBlobs(); err != nil {
		return done, fmt.Errorf("remove unshared blobs: %w", err)
	}
	for _, store := range stores {
		err = errors.Join(err, store.Collect(ctx))
	}
	return done, errors.Join(err, stuck)
}

// pruneRun passes over a run that is live, damaged, or no longer as it was listed.
func (h *Home) pruneRun(ctx context.Context, v View, done *Pruning, stores map[string]*worktree.Store) error {
	r, err := h.takeOver(v.Run, nil)
	if isBusy(err) || IsDamage(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer r.close()
	s := r.state
	if s.Head.Hash != v.Head {
		return nil
	}
	saved, err := r.cleanup(ctx)
	if saved != "" {
		done.Saved = append(done.Saved, saved)
	}
	if err != nil {
		return err
	}
	record := &event.RunPruned{Run: s.Run, Name: s.Plan.Name, State: string(s.Status), Events: s.Head.Seq, Head: s.Head.Hash}
	// The run may have gone on since its last leaf, and the log must hold the head that the record names.
	if err := h.noteWith(record, func(tx *ledger.Tx) error { return errors.Join(addLeaf(tx, s.Leaf()), tx.Prune(r.chain)) }); err != nil {
		return err
	}
	done.Runs = append(done.Runs, v)
	err = errors.Join(h.Ledger.DropKeptHead(s.Run), os.Remove(h.lockPath(s.Run)))
	// A store that is gone has nothing left to free.
	if store, missing := h.Store(ctx, s); missing == nil {
		stores[s.Opened.Repository.ID] = store
		err = errors.Join(err, store.Forget(ctx, s.Run))
	}
	return err
}

// sweepBlobs removes nothing unless it could read every event.
func (h *Home) sweepBlobs() (swept int, err error) {
	err = h.update(func(tx *ledger.Tx) error {
		named := map[chain.Hash]bool{}
		for line, err := range tx.AllLines() {
			if err != nil {
				return err
			}
			envelope, err := chain.Parse(line)
			var p event.Payload
			if err == nil {
				p, err = event.Decode(envelope.Type, envelope.Data)
			}
			if err != nil {
				return fmt.Errorf("run %s: %w", envelope.Run, &chain.Error{Seq: envelope.Seq, Reason: err.Error()})
			}
			for _, blob := range event.Blobs(p) {
				named[blob.SHA256] = true
			}
		}
		swept, err = tx.SweepBlobs(named)
		return err
	})
	return swept, err
}
