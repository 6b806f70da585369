package evidence

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/ledger"
	"example.com/docket/ledger/merkle"
)

const unsigned = "nothing signs a run until it is exported"

// CheckRun verifies one run in the ledger. The state is nil unless it is intact
// and legal. given, if not nil, is a checkpoint that the log must extend.
func CheckRun(ctx context.Context, h *runner.Home, run string, given *merkle.Checkpoint) (export.Verdict, *engine.State, error) {
	log, err := export.ReadLog(func(yield func([]byte, error) bool) {
		for leaf, err := range h.Ledger.Leaves(0) {
			if wanted := err != nil || given != nil || bytes.Contains(leaf, []byte(run)); wanted && !yield(leaf, err) {
				return
			}
		}
	})
	if err == nil {
		err = extends(log, given)
	}
	if err != nil {
		return judged(err)
	}
	return checkRun(ctx, h, run, slices.DeleteFunc(log.Leaves, func(leaf engine.Leaf) bool { return leaf.Run != run }))
}

func extends(log *export.Log, given *merkle.Checkpoint) error {
	if given == nil {
		return nil
	}
	_, err := log.Witnessed(*given)
	return err
}

func checkRun(ctx context.Context, h *runner.Home, run string, trail export.Trail) (export.Verdict, *engine.State, error) {
	src, err := Source(ctx, h, run)
	if err != nil {
		return judged(err)
	}
	v, s, err := export.Check(src, trail)
	if s != nil && len(trail) == 0 {
		return judged(export.Damage(errors.New("the log of runs has no entry for it")))
	}
	v.Trusted.Detail = unsigned
	return v, s, err
}

// judged turns damage into a verdict, and passes on any other error.
func judged(err error) (export.Verdict, *engine.State, error) {
	if isDamage(err) {
		return export.Broken(err), nil, nil
	}
	return export.Verdict{}, nil, err
}

func isDamage(err error) bool {
	_, rejected := errors.AsType[*export.Rejection](err)
	return rejected || runner.IsDamage(err)
}

// An Audit is the verdict on a whole installation.
type Audit struct {
	Runs       int `json:"runs"`
	Unfinished int `json:"unfinished"`
	Pruned     int `json:"pruned"`
	// Faults has an entry for each run that failed, and for each fault of the log.
	Faults []Fault `json:"faults"`
}

// A Fault is one thing that an audit found.
type Fault struct {
	Run     string       `json:"run,omitempty"`
	Code    export.Fault `json:"code"`
	Message string       `json:"message"`
}

// note keeps damage as a fault, and returns any other error.
func (a *Audit) note(run string, err error) error {
	if !isDamage(err) {
		return err
	}
	a.Faults = append(a.Faults, Fault{Run: run, Code: export.Damaged, Message: err.Error()})
	return nil
}

// CheckAll verifies every run that the ledger, the kept heads or the log of runs
// know of, and the log itself.
func CheckAll(ctx context.Context, h *runner.Home, given *merkle.Checkpoint) (*Audit, error) {
	a := new(Audit)
	// The runs are listed before the log is read, so that one that opens meanwhile has its leaf.
	runs, err := knownRuns(h)
	if err != nil {
		return nil, err
	}
	kept, err := keptCheckpoint(h)
	if err != nil {
		kept.last = nil
	}
	if err := a.note("", err); err != nil {
		return nil, err
	}
	log, err := export.ReadLog(h.Ledger.Leaves(0))
	if err != nil {
		return a, a.note("", err)
	}
	pruned, err := prunedRuns(h)
	if err := cmp.Or(a.note("", err), a.note("", kept.admit(log)), a.note("", extends(log, given)), a.note("", checkNotesHead(h))); err != nil {
		return nil, err
	}
	trails := map[string]export.Trail{}
	for _, trail := range log.Trails() {
		runs, trails[trail[0].Run] = append(runs, trail[0].Run), trail
	}
	slices.Sort(runs)
	for _, run := range slices.Compact(runs) {
		_, err := h.Ledger.Chain(h.Ledger, run)
		if record, is := pruned[run]; is && errors.Is(err, ledger.ErrNotFound) && trails[run] != nil && trails[run].Last().Head == record.Head {
			a.Pruned++
		} else if err := a.checkRun(ctx, h, run, trails[run]); err != nil {
			return nil, err
		}
	}
	// A run that was pruned while this went on is not lost.
	if now, err := prunedRuns(h); err == nil {
		a.Faults = slices.DeleteFunc(a.Faults, func(f Fault) bool { return now[f.Run].Run != pruned[f.Run].Run })
	}
	return a, nil
}

func (a *Audit) checkRun(ctx context.Context, h *runner.Home, run string, trail export.Trail) error {
	v, _, err := checkRun(ctx, h, run, trail)
	switch a.Runs++; {
	case err != nil:
		return fmt.Errorf("run %s: %w", run, err)
	case !v.Intact.OK:
		a.Faults = append(a.Faults, Fault{run, export.Damaged, v.Intact.Detail})
	case !v.Legal.OK:
		a.Faults = append(a.Faults, Fault{run, export.Illegal, v.Legal.Detail})
	case !v.Complete.OK:
		a.Unfinished++
	}
	return nil
}

func knownRuns(h *runner.Home) ([]string, error) {
	runs, err := h.Ledger.KeptRuns()
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(name string) bool { return len(name) != engine.RunIDLength })
	for run, err := range h.Ledger.RunsWithPrefix("") {
		if err != nil {
			return nil, err
		}
		if run != event.Installation {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

func checkNotesHead(h *runner.Home) error {
	c, err := h.Ledger.Chain(h.Ledger, event.Installation)
	if errors.Is(err, ledger.ErrNotFound) {
		c, err = h.Ledger.NewChain(event.Installation), nil
	}
	if err == nil {
		err = h.Ledger.CheckKeptHead(c)
	}
	if err != nil {
		return fmt.Errorf("the installation's chain: %w", err)
	}
	return nil
}
