package commands

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/export/keys"
	"example.com/docket/policy"
	"github.com/urfave/cli/v3"
)

func exportCommand() command {
	return command{
		name: "export", args: "[RUN]", summary: "Write a run's evidence as one signed file",
		details: "With --since or --until in place of RUN, the file holds every run of that period and\nthe proof that none was left out. A TIME is RFC 3339, or a date, which is that whole day in UTC.",
		example: "docket export last -o fix.docket.zip\ndocket export --since 2027-01-01 --until 2027-03-31",
		flags: []cli.Flag{
			textFlag("output", "write to `FILE` (default RUN"+export.Suffix+")", "o"),
			switchFlag("partial", "sign a run that has not finished"),
			switchFlag("withhold", "leave out transcripts, such as what commands printed"),
			textFlag("key-id", "also seal it with the HMAC secret of this `ID` in "+keys.SecretsVariable),
			signWithFlag(),
			textFlag("since", "export the runs under way at or after `TIME`"),
			textFlag("until", "export the runs opened up to `TIME`"),
		},
		run: exportEvidence,
	}
}

type exportReport struct {
	runner.View
	File     string `json:"file"`
	Key      string `json:"key"`
	KeyID    string `json:"key_id,omitempty"`
	Withheld int    `json:"withheld"`
}

func exportEvidence(ctx context.Context, c *call) (outcome.Report, error) {
	switch isPeriod := c.IsSet("since") || c.IsSet("until"); {
	case isPeriod && c.NArg() > 0:
		return nil, usageError("give RUN, or --since and --until", "a run and a period exclude each other")
	case isPeriod:
		return exportPeriod(ctx, c)
	case c.NArg() == 0:
		return nil, usageError("give a run's id, the start of one, or `last`; or a period, with --since", "docket export needs RUN")
	}
	h, run, err := c.findRun()
	if err != nil {
		return nil, err
	}
	opts, err := c.exportOptions()
	if err != nil {
		return nil, err
	}
	var written *export.Written
	path, err := writeOutput(c.String("output"), run+export.Suffix, func(w io.Writer) (err error) {
		written, err = evidence.Export(ctx, h, run, w, opts)
		return err
	})
	if errors.Is(err, export.ErrUnfinished) {
		return nil, &outcome.Error{Exit: outcome.Unfinished, Code: "run_unfinished", Message: err.Error(),
			Hint: "finish it first, or sign it as it stands with --partial"}
	}
	if err != nil {
		return nil, err
	}
	return exportReport{View: h.View(written.State.Summary()), File: path, Key: written.Key,
		KeyID: c.String("key-id"), Withheld: len(written.Predicate.Withheld)}, nil
}

func (c *call) exportOptions() (opts export.Options, err error) {
	opts.Partial, opts.Withhold = c.Bool("partial"), c.Bool("withhold")
	if c.IsSet("key-id") {
		if opts.HMAC, err = keys.Secret(c.String("key-id")); err != nil {
			return opts, err
		}
	}
	opts.Key, err = c.signer()
	return opts, err
}

func (r exportReport) Print(p *text.Printer) {
	p.Line("Wrote %s: run %s, %s, %s.", text.Bold.Of(r.File), r.Run, stateWord(r.State), text.Count(r.Events, "event"))
	if r.Withheld > 0 {
		p.Line("It withholds %s.", text.Count(r.Withheld, "transcript"))
	}
	printSigned(p, r.File, r.Key)
}

func printSigned(p *text.Printer, file, key string) {
	p.Line("Signed by %s. With the output of `docket keys public` as key.pem, anyone can check it:", key)
	p.Line("  docket verify %s --key key.pem", policy.Quote([]string{file}))
}

type periodReport struct {
	File string `json:"file"`
	Key  string `json:"key"`
	*export.Period
}

func exportPeriod(ctx context.Context, c *call) (outcome.Report, error) {
	since, err := c.bound("since", 0)
	if err != nil {
		return nil, err
	}
	until, err := c.bound("until", 1)
	if err != nil {
		return nil, err
	}
	if c.IsSet("until") && !since.Before(until) {
		return nil, usageError("swap them", "--since is not before --until")
	}
	h, err := c.home()
	if err != nil {
		return nil, err
	}
	opts, err := c.exportOptions()
	if err != nil {
		return nil, err
	}
	span := export.Span{Since: since, Until: until, Exported: time.Now().UTC().Truncate(time.Second)}
	report := periodReport{Key: keys.Fingerprint(opts.Key)}
	if report.File, err = writeOutput(c.String("output"), span.FileName(), func(w io.Writer) (err error) {
		report.Period, err = evidence.ExportPeriod(ctx, h, span, w, opts)
		return err
	}); err != nil {
		return nil, err
	}
	return report, nil
}

// bound reads a time, or a date, to which it adds days.
func (c *call) bound(flag string, days int) (time.Time, error) {
	if !c.IsSet(flag) {
		return time.Time{}, nil
	}
	if date, err := time.Parse(time.DateOnly, c.String(flag)); err == nil {
		return date.AddDate(0, 0, days), nil
	}
	t, err := time.Parse(time.RFC3339, c.String(flag))
	if err != nil {
		return t, usageError("write it as 2027-01-31 or 2027-01-31T09:00:00Z", "--%s: %q is not a date or a time", flag, c.String(flag))
	}
	return t.UTC(), nil
}

func (r periodReport) Print(p *text.Printer) {
	verifier.PrintPeriod(p, r.Period)
	p.Line("Wrote %s.", text.Bold.Of(r.File))
	printSigned(p, r.File, r.Key)
}

// writeOutput replaces a file whole or not at all, and returns its path. If path
// is "" or a folder, the file gets the given name.
func writeOutput(path, name string, write func(io.Writer) error) (string, error) {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		path = filepath.Join(path, name)
	}
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return "", usageError("name a file", "%s is not a regular file", path)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	if replacesState(target) {
		return "", usageError("name a file outside DOCKET_HOME", "%s is one of Docket's own files", path)
	}
	draft, err := keys.NewDraft(target, 0o666)
	if err != nil {
		return "", usageError("name a file in a folder that exists and that you can write to", "%v", err)
	}
	defer draft.Discard()
	if err := write(draft); err != nil {
		return "", err
	}
	return path, draft.Commit()
}

// replacesState reports whether path is the ledger or a key, which nothing could make again.
func replacesState(path string) bool {
	dir, _ := host.Home()
	for _, pattern := range []string{"ledger.db*", "keys/*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			own, _ := os.Stat(filepath.Join(dir, name))
			if named, _ := os.Stat(path); os.SameFile(own, named) {
				return true
			}
		}
	}
	return false
}
