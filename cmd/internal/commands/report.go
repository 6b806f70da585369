package commands

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine"
	"example.com/docket/export"
	"example.com/docket/export/gate"
	"example.com/docket/export/report"
)

func reportCommand() command {
	return command{
		name: "report", args: "RUN|FILE", summary: "Render a run or a bundle as one page",
		details: "The format follows the ending of -o. Otherwise it is HTML, or Markdown on a terminal.\n" +
			"The evidence is verified first: exit 4 and 5 are as for verify, and the report says why.",
		example: "docket report last -o report.html\ndocket report fix.docket.zip --key key.pem --format md",
		flags: trustFlags(
			choiceFlag("format", "write it as `FORMAT`", "html", "md", "json"),
			textFlag("output", "write to `FILE`", "o"),
		),
		run: renderReport,
	}
}

var reportFormats = map[string]func(*report.Report, io.Writer) error{
	"html": (*report.Report).WriteHTML,
	"md":   (*report.Report).WriteMarkdown,
	"json": func(r *report.Report, w io.Writer) error { return outcome.WriteJSON(w, r) },
}

type renderedReport struct {
	*report.Report
	Worktree string `json:"worktree,omitempty"`
	File     string `json:"file,omitempty"`
}

func (r renderedReport) Print(p *text.Printer) {
	p.Line("Wrote %s. %s.", text.Bold.Of(r.File), r.Verdict.Headline)
}

func renderReport(ctx context.Context, c *call) (outcome.Report, error) {
	format := cmp.Or(c.String("format"), c.defaultReportFormat())
	if c.json && !c.IsSet("output") && format != "json" {
		return nil, usageError("add -o FILE, or leave out --json", "--json and --format %s cannot both go to standard output", format)
	}
	build := c.reportOfBundle
	if namesRun(c.arg(0)) {
		build = c.reportOfRun
	}
	r, err := build(ctx)
	if err != nil {
		return nil, err
	}
	write := func(to io.Writer) error {
		w := bufio.NewWriter(to)
		return cmp.Or(reportFormats[format](r.Report, w), w.Flush())
	}
	switch {
	case c.IsSet("output"):
		name := "report." + format
		if r.Run != nil {
			name = r.Summary.Run + "." + format
		}
		if r.File, err = writeOutput(c.String("output"), name, write); err != nil {
			return nil, err
		}
	case !c.json:
		return nil, cmp.Or(write(os.Stdout), r.Verdict.Err())
	}
	return r, r.Verdict.Err()
}

func (c *call) defaultReportFormat() string {
	switch ending := strings.ToLower(filepath.Ext(c.String("output"))); {
	case ending == ".json", c.json && !c.IsSet("output"):
		return "json"
	case ending == ".md", ending == ".markdown", !c.IsSet("output") && text.NewPrinter(os.Stdout).IsTerminal():
		return "md"
	}
	return "html"
}

func (c *call) reportOfBundle(context.Context) (r renderedReport, err error) {
	f, size, err := verifier.OpenFile(c.arg(0))
	if err != nil {
		return r, err
	}
	defer f.Close()
	if in, err := f.Stat(); err == nil {
		if out, err := os.Stat(c.String("output")); err == nil && os.SameFile(in, out) {
			return r, usageError("name another file with -o", "the report would replace the bundle %s", c.arg(0))
		}
	}
	options, err := c.trustOptions()
	if err != nil {
		return r, err
	}
	trust, err := options.Trust()
	if err != nil {
		return r, err
	}
	var log report.Log
	b, err := export.Open(f, size, trust, log.Add)
	if b == nil {
		return r, err
	}
	file := &report.Bundle{File: filepath.Base(c.arg(0))}
	if file.SHA256, err = gate.Digest(f); err != nil {
		return r, err
	}
	if b.Statement != nil {
		file.Withheld = len(b.Statement.Predicate.Withheld)
	}
	r.Report, err = report.Build(report.Source{Verdict: b.Verdict, Bundle: file, State: b.State, Log: &log, CopyBlob: b.CopyBlob, CopyPatch: b.CopyPatch})
	return r, err
}

func (c *call) reportOfRun(ctx context.Context) (r renderedReport, err error) {
	if c.IsSet("key") || c.IsSet("checkpoint") || c.IsSet("log") {
		return r, usageError("export the run, and give its bundle", "--key, --checkpoint and --log are for a bundle: a run in the ledger is not signed")
	}
	h, run, err := c.findRun()
	if err != nil {
		return r, err
	}
	src := report.Source{Log: new(report.Log)}
	if src.Verdict, src.State, err = evidence.CheckRun(ctx, h, run, nil); err != nil {
		return r, err
	}
	if s := src.State; s != nil {
		stored, err := evidence.Source(ctx, h, run)
		if err != nil {
			return r, err
		}
		// A live run may have gone on since it was checked.
		if _, err = h.Load(run, src.Log.UpTo(s.Head.Seq)); err != nil {
			return r, err
		}
		view := h.View(s.Summary())
		r.Worktree, src.Interrupted = view.Worktree, view.State == engine.Interrupted
		src.CopyBlob, src.CopyPatch = stored.CopyBlob, func(w io.Writer) error { return stored.CopyPatch(w, s) }
	}
	r.Report, err = report.Build(src)
	return r, err
}
