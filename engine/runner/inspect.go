package runner

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
)

// A View is a run as it stands on this machine.
type View struct {
	engine.Summary
	Worktree string `json:"worktree"`
}

// View adds to a run's summary what the log cannot know.
func (h *Home) View(s engine.Summary) View {
	if s.State == engine.Running && s.Kind != event.Observed && !h.Live(s.Run) {
		// The runner may have stopped in good order since the summary was made.
		if h.LastSeq(s.Run) == s.Events {
			s.State = engine.Interrupted
		}
	}
	return View{Summary: s, Worktree: h.worktreePath(&s)}
}

// LastSeq returns the number of a chain's last event, or 0 if that cannot be read.
func (h *Home) LastSeq(run string) int64 {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if err != nil {
		return 0
	}
	head, _, _ := tip(h.Ledger, c)
	return head.Seq
}

// Resolve turns an id, a unique prefix of one, or "last" into an id.
func (h *Home) Resolve(name string) (string, error) {
	if name == "last" {
		for listed, err := range h.Ledger.List(ledger.Filter{}) {
			if err != nil {
				return "", err
			}
			if listed.Chain.Run != event.Installation {
				return listed.Chain.Run, nil
			}
		}
		return "", ErrNoRuns
	}
	const shown = 5
	var runs []string
	if name != "" && chain.IsHex(name) {
		for run, err := range h.Ledger.RunsWithPrefix(name) {
			if runs = append(runs, run); err != nil {
				return "", err
			}
			if len(runs) == shown {
				break
			}
		}
	}
	switch len(runs) {
	case 0:
		return "", h.missing(name)
	case 1:
		return runs[0], nil
	}
	return "", badInput("run_ambiguous", "give more of the id", "%q starts several runs: %s", name, strings.Join(runs, ", "))
}

const codePruned = "run_pruned"

func isPruned(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == codePruned
}

func isRunID(name string) bool { return len(name) == engine.RunIDLength && chain.IsHex(name) }

// missing tells a run that never was from one that was pruned, or lost.
func (h *Home) missing(name string) error {
	notFound := badInput("run_not_found", "`docket runs` lists them", "there is no run %q", name)
	if !isRunID(name) {
		return notFound
	}
	kept, _ := h.Ledger.KeptHead(name)
	pruned, err := h.Ledger.WasPruned(name)
	if err != nil || !pruned && kept.Seq == 0 {
		return cmp.Or(err, error(notFound))
	}
	err = h.Notes(func(e event.Event) {
		if p, ok := e.Data.(*event.RunPruned); ok && p.Run == name {
			notFound = badInput(codePruned, "use a bundle that was exported before then",
				"run %s was pruned by %s on %s", name, e.Actor, e.Time.Format("2006-01-02"))
		}
	})
	if err != nil {
		return err
	}
	if !isPruned(notFound) {
		return fmt.Errorf("run %s: %w", name, &chain.Error{Seq: kept.Seq,
			Reason: "it was recorded, but the ledger does not hold the run: its tail was lost, or an older ledger was restored"})
	}
	return notFound
}

// Load folds a run, checking its chain and history. visit may be nil.
func (h *Home) Load(run string, visit func(event.Event)) (*engine.State, error) {
	_, s, err := h.fold(run, visit)
	return s, err
}

func (h *Home) fold(run string, visit func(event.Event)) (*ledger.Chain, *engine.State, error) {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if err != nil {
		return nil, nil, err
	}
	s, err := h.foldChain(c, visit)
	return c, s, err
}

func (h *Home) foldChain(c *ledger.Chain, visit func(event.Event)) (*engine.State, error) {
	s := new(engine.State)
	err := engine.Replay(s, c.Lines(h.Ledger, 0), visit)
	if err == nil {
		err = h.Ledger.CheckKeptHead(c)
	}
	if err == nil && s.Run != c.Run {
		err = &chain.Error{Seq: 1, Reason: "it does not open this run"}
	}
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", c.Run, err)
	}
	return s, nil
}

// A Filter narrows a listing. Empty fields match everything.
type Filter struct {
	Name  string
	State engine.Status
	// Repository is the path of a repository's root.
	Repository string
	// After is the id of the last run of the page before.
	After string
}

// A DamagedRun is a run that a listing could not fold. The listing goes on past it.
type DamagedRun struct {
	Run string
	Err error
}

func (d *DamagedRun) Error() string { return d.Err.Error() }
func (d *DamagedRun) Unwrap() error { return d.Err }

// Runs yields the runs that match, newest first.
func (h *Home) Runs(f Filter) iter.Seq2[View, error] {
	return func(yield func(View, error) bool) {
		stored := ledger.Filter{Name: f.Name, State: string(f.State)}
		if f.State == engine.Interrupted {
			stored.State = string(engine.Running)
		}
		if f.After != "" {
			var err error
			if stored.Before, err = h.Ledger.Chain(h.Ledger, f.After); err != nil {
				yield(View{}, err)
				return
			}
		}
		for listed, err := range h.Ledger.List(stored) {
			if err != nil {
				yield(View{}, err)
				return
			}
			if listed.Chain.Run == event.Installation {
				continue
			}
			v, err := h.viewListed(listed)
			if (err != nil || f.matches(&v)) && !yield(v, err) {
				return
			}
		}
	}
}

func (f *Filter) matches(v *View) bool {
	return (f.Name == "" || f.Name == v.Name) && (f.State == "" || f.State == v.State) &&
		(f.Repository == "" || f.Repository == v.Repository.Path)
}

func (h *Home) viewListed(listed ledger.Listed) (View, error) {
	var summary engine.Summary
	if listed.Summary != nil && json.Unmarshal(listed.Summary, &summary) == nil {
		return h.View(summary), nil
	}
	s, err := h.foldChain(listed.Chain, nil)
	if IsDamage(err) {
		err = &DamagedRun{Run: listed.Chain.Run, Err: err}
	}
	if err != nil {
		return View{}, err
	}
	return h.View(s.Summary()), nil
}

// IsDamage reports whether err is about evidence that is damaged or illegal.
func IsDamage(err error) bool {
	_, broken := errors.AsType[*chain.Error](err)
	_, illegal := errors.AsType[*engine.Illegal](err)
	return broken || illegal || errors.Is(err, ledger.ErrBlobDamaged)
}
