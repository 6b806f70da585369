package commands

import (
	"cmp"
	"context"
	"errors"
	"os"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
	"github.com/urfave/cli/v3"
)

func verifyCommand() command {
	return command{
		name: "verify", args: "[RUN|FILE]", summary: "Check a bundle, a run in the ledger, or the whole ledger",
		details: "Exit 4 means damage or an illegal history, 5 that no trusted key signed, and 3 that the run\nhad not finished. Without --key, the installation's own keys are trusted. Nothing is written.",
		example: "docket verify fix.docket.zip --key key.pem\ndocket verify last\ndocket verify --all --checkpoint kept.txt",
		flags:   trustFlags(switchFlag("all", "check every run, and that none is missing")),
		run:     verifyEvidence,
	}
}

// trustFlags are those of every command that opens a bundle.
func trustFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.GenericFlag{Name: "key", Usage: verifier.KeyUsage, Value: new(verifier.Files), HideDefault: true},
		textFlag("checkpoint", verifier.CheckpointUsage),
		textFlag("log", verifier.LogUsage),
	}, more...)
}

// trustOptions reads the flags of trustFlags.
func (c *call) trustOptions() (verifier.Options, error) {
	o := verifier.Options{Checkpoint: c.String("checkpoint"), Log: c.String("log")}
	o.Keys, _ = c.Value("key").([]string)
	if o.Checkpoint == "" || o.Log != "" {
		return o, nil
	}
	h, err := c.home()
	if err == nil {
		o.OwnLog = h.Ledger.Leaves(0)
	} else if errors.Is(err, runner.ErrNoRuns) {
		err = nil
	}
	return o, err
}

// namesRun tells a run from a file. A file that exists wins.
func namesRun(name string) bool {
	info, err := os.Stat(name)
	return (err != nil || info.IsDir()) && (name == "last" || len(name) <= engine.RunIDLength && chain.IsHex(name))
}

func verifyEvidence(ctx context.Context, c *call) (outcome.Report, error) {
	if c.Bool("all") == (c.NArg() > 0) {
		return nil, usageError("give a bundle's file, a run's id, `last`, or --all", "docket verify needs exactly one of FILE, RUN and --all")
	}
	o, err := c.trustOptions()
	if err != nil {
		return nil, err
	}
	if c.NArg() > 0 && !namesRun(c.arg(0)) {
		return verifier.File(ctx, c.arg(0), o)
	}
	if o.Log != "" {
		return nil, usageError("leave out --log", "--log is for a bundle: the ledger has its own log")
	}
	_, kept, err := o.Load()
	if err != nil {
		return nil, err
	}
	h, err := c.home()
	if dir, _ := host.Home(); errors.Is(err, runner.ErrNoRuns) && (ledger.Lost(dir) || kept != nil && kept.Size > 0) {
		err = export.Damage(errors.New("runs were recorded, but there is no ledger in " + dir))
	}
	if err != nil {
		return nil, err
	}
	if c.Bool("all") {
		audit, err := evidence.CheckAll(ctx, h, kept)
		if err != nil {
			return nil, err
		}
		return auditReport{audit}, auditEnding(audit)
	}
	run, err := h.Resolve(c.arg(0))
	if err != nil {
		return nil, err
	}
	verdict, s, err := evidence.CheckRun(ctx, h, run, kept)
	if err != nil {
		return nil, err
	}
	r := &verifier.Report{Verdict: verdict}
	if s != nil {
		view := h.View(s.Summary())
		r.Summary, r.Worktree = &view.Summary, view.Worktree
	}
	return r, r.Ending()
}

type auditReport struct{ *evidence.Audit }

func auditEnding(a *evidence.Audit) error {
	if len(a.Faults) == 0 {
		return nil
	}
	return &export.Rejection{Fault: a.Faults[0].Code, Reason: "the ledger has " + text.Count(len(a.Faults), "fault"),
		Advice: "keep a copy of DOCKET_HOME as it is, then restore a backup or use exported bundles"}
}

func (r auditReport) Print(p *text.Printer) {
	for _, fault := range r.Faults {
		p.Line("%s  %s", text.Red.Of(cmp.Or(fault.Run, "installation")), fault.Message)
	}
	p.Line("Checked %s, of which %d unfinished; %d more pruned.", text.Count(r.Runs, "run"), r.Unfinished, r.Pruned)
	if len(r.Faults) == 0 {
		p.Line("%s", text.Green.Of("Every chain is intact, every history is legal, and no run is missing."))
	}
}
