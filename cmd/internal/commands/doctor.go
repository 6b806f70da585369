package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/export/keys"
	"example.com/docket/policy/sandbox"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

func doctorCommand() command {
	return command{
		name: "doctor", summary: "Check git, the sandbox, the ledger, the keys, leftovers and contracts",
		details: "--repair makes DOCKET_HOME private, removes leftovers and rebuilds projections.\nIt never changes an event or a key.",
		example: "docket doctor --repair",
		flags:   []cli.Flag{switchFlag("repair", "put right what safely can be")},
		run:     doctor,
	}
}

// health is how a finding stands. Only a fault makes doctor exit 1.
type health string

const (
	healthy  health = "ok"
	noted    health = "note"
	repaired health = "repaired"
	faulty   health = "fault"
)

type finding struct {
	Name   string `json:"name"`
	Status health `json:"status"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

type doctorReport struct {
	Checks    []finding         `json:"checks"`
	Sandboxes []sandbox.Finding `json:"sandboxes"`

	repair bool
}

func (r *doctorReport) add(name string, status health, hint, format string, args ...any) {
	r.Checks = append(r.Checks, finding{Name: name, Status: status, Detail: fmt.Sprintf(format, args...), Hint: hint})
}

// failed reports err as a fault, if it is one.
func (r *doctorReport) failed(name string, err error) bool {
	if err != nil {
		r.add(name, faulty, outcome.Wrap(outcome.No, "", err).Hint, "%v", err)
	}
	return err != nil
}

func doctor(ctx context.Context, c *call) (outcome.Report, error) {
	r := &doctorReport{repair: c.Bool("repair")}
	if version, err := worktree.GitVersion(ctx); !r.failed("git", err) {
		r.add("git", healthy, "", "%s", version)
	}
	r.examineSandbox()
	if catalog, err := c.catalog(ctx); !r.failed("config", err) && !r.failed("config", catalog.Validate()) {
		r.add("config", healthy, "", "%s", text.Count(len(catalog.Providers), "provider"))
	}
	if s, err := settings(); !r.failed("home", err) {
		r.examineHome(s.Dir)
		r.examineKeys(s.Dir)
	}
	switch h, err := c.home(); {
	case errors.Is(err, runner.ErrNoRuns):
		r.add("ledger", healthy, "", "none yet; the first run makes it")
	case !r.failed("ledger", err) && r.examineLedger(ctx, h):
		r.examineLeftovers(h)
	}
	r.examineContracts(ctx, c)
	var faults []string
	for _, f := range r.Checks {
		if f.Status == faulty {
			faults = append(faults, f.Name)
		}
	}
	if len(faults) > 0 {
		return r, &outcome.Error{Exit: outcome.No, Code: "doctor_fault", Message: "doctor found a fault in: " + strings.Join(slices.Compact(faults), ", ")}
	}
	return r, nil
}

func (r *doctorReport) examineSandbox() {
	r.Sandboxes = sandbox.Survey()
	for _, f := range r.Sandboxes {
		if !f.Works {
			r.add("sandbox", noted, f.Remedy, "%s does not work here: %s", f.Name, f.Problem)
			continue
		}
		r.add("sandbox", healthy, "", "runs use %s", f.Name)
		for _, gap := range f.Gaps {
			r.add("sandbox", noted, "", "it does not confine: %s", gap)
		}
		return
	}
	r.add("sandbox", faulty, "follow a hint above, or run unconfined with --sandbox none", "no sandbox works here")
}

func (r *doctorReport) examineHome(dir string) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, os.ErrNotExist):
		r.add("home", healthy, "", "%s, made on first use", dir)
		return
	case r.failed("home", err):
		return
	}
	probe, err := os.CreateTemp(dir, "doctor")
	if err != nil || errors.Join(probe.Close(), os.Remove(probe.Name())) != nil {
		r.add("home", faulty, "make it writable, or set DOCKET_HOME to a folder that is", "%s cannot be written: %v", dir, err)
		return
	}
	switch open := info.Mode().Perm()&0o077 != 0; {
	case !open:
		r.add("home", healthy, "", "%s", dir)
	case !r.repair:
		r.add("home", noted, "`docket doctor --repair` makes it private", "others can list %s", dir)
	case !r.failed("home", os.Chmod(dir, 0o700)):
		r.add("home", repaired, "", "%s is now private", dir)
	}
}

// examineLedger reports whether the ledger is sound enough to judge leftovers by.
func (r *doctorReport) examineLedger(ctx context.Context, h *runner.Home) bool {
	const restore = "keep a copy of DOCKET_HOME as it is, then restore a backup; `docket verify --all` says which runs are whole"
	problems, err := h.Ledger.Check()
	if r.failed("ledger", err) {
		return false
	}
	lost, err := h.LostTails()
	if len(lost) > 0 {
		problems = append(problems, "recorded events are missing from "+runner.SomeOf(lost))
	}
	for _, problem := range problems {
		r.add("ledger", faulty, restore, "%s", problem)
	}
	if r.failed("ledger", err) || len(problems) > 0 {
		return false
	}
	if r.repair {
		if _, err := h.Rebuild(ctx); r.failed("ledger", err) {
			return false
		}
	}
	runs, treeless := 0, []string(nil)
	for v, err := range h.Runs(runner.Filter{}) {
		if runs++; !r.failed("ledger", err) && v.State == engine.Interrupted {
			r.add("runs", noted, "`docket resume "+v.Run+"`, or cancel it", "run %s of %s was interrupted", v.Run, v.Name)
		}
		if err == nil && !h.HasStore(v) {
			treeless = append(treeless, v.Run)
		}
	}
	if len(treeless) > 0 {
		r.add("trees", faulty, "restore DOCKET_HOME/repositories from a backup", "the recorded trees of %s are gone", runner.SomeOf(treeless))
	}
	r.add("ledger", healthy, "", "the database is sound and holds %s", text.Count(runs, "run"))
	return true
}

func (r *doctorReport) examineLeftovers(h *runner.Home) {
	paths, err := h.Leftovers()
	switch {
	case r.failed("leftovers", err):
	case len(paths) == 0:
		r.add("leftovers", healthy, "", "none")
	case !r.repair:
		r.add("leftovers", noted, "`docket doctor --repair` removes them", "no run owns %s", runner.SomeOf(paths))
	default:
		for _, path := range paths {
			if !r.failed("leftovers", worktree.RemoveAll(path)) {
				r.add("leftovers", repaired, "", "removed %s", path)
			}
		}
	}
}

func (r *doctorReport) Print(p *text.Printer) {
	marks := map[health]text.Styled{healthy: text.Green.Of("✓"), repaired: text.Green.Of("✓"), noted: text.Yellow.Of("!"), faulty: text.Red.Of("✗")}
	for _, f := range r.Checks {
		p.Line("%s %-10s %s", marks[f.Status], f.Name, f.Detail)
		p.Block(strings.Repeat(" ", 13), f.Hint)
	}
}

func (r *doctorReport) examineKeys(home string) {
	records, err := keys.In(home).List()
	switch {
	case r.failed("keys", err):
	case len(records) == 0 || !records[0].Current:
		r.add("keys", healthy, "", "none yet; the first export makes one")
	default:
		r.add("keys", healthy, "", "bundles are signed by %s", records[0].Fingerprint)
	}
	_, err = keys.Secrets()
	r.failed("keys", err)
}
