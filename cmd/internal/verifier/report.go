package verifier

import (
	"cmp"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/export"
)

// A Report is a verdict and what it is about: a run, a period, or neither if
// the evidence could not be believed.
type Report struct {
	File string `json:"file,omitempty"`
	*engine.Summary
	Worktree string `json:"worktree,omitempty"`
	*export.Period
	// Withheld counts the transcripts that a bundle leaves out.
	Withheld int `json:"withheld,omitzero"`
	export.Verdict
}

// About returns the report on a bundle.
func About(path string, b *export.Bundle) *Report {
	r := &Report{File: path, Verdict: b.Verdict}
	if b.State != nil {
		r.Summary, r.Withheld = new(b.State.Summary()), len(b.Statement.Predicate.Withheld)
	}
	return r
}

// Ending returns nil only if no answer is no.
func (r *Report) Ending() error {
	if err := r.Err(); err != nil || r.Complete.OK {
		return err
	}
	return &outcome.Error{Exit: outcome.Unfinished, Code: "evidence_partial", Message: "the evidence is partial: " + r.Complete.Detail,
		Hint: "it is sound as far as it goes; verify again once the run has finished"}
}

// Print implements [outcome.Report].
func (r *Report) Print(p *text.Printer) {
	if s := r.Summary; s != nil {
		about := string(s.State)
		if s.Base != "" {
			about += ", base " + text.Short(s.Base) + ", tree " + text.Short(s.Tree)
		}
		p.Line("Run %s (%s): %s", text.Bold.Of(s.Run), s.Name, about)
	}
	if r.Period != nil {
		PrintPeriod(p, r.Period)
	}
	PrintVerdict(p, &r.Verdict)
}

// PrintVerdict prints a line for each question, and then the notes.
func PrintVerdict(p *text.Printer, v *export.Verdict) {
	row := func(question string, f export.Finding) []any {
		switch {
		case f.OK:
			return []any{question, text.Green.Of("yes"), f.Detail}
		case f.Checked:
			return []any{question, text.Red.Of("no"), f.Detail}
		}
		return []any{question, text.Dim.Of("-"), text.Dim.Of(cmp.Or(f.Detail, "not checked"))}
	}
	p.Table("  ", [][]any{row("chain intact", v.Intact), row("history legal", v.Legal), row("complete", v.Complete), row("signer trusted", v.Trusted)})
	for _, note := range v.Notes {
		p.Line("  %s %s", text.Dim.Of("note:"), note)
	}
}

// PrintPeriod lists the runs of a period.
func PrintPeriod(p *text.Printer, period *export.Period) {
	span, from, to := &period.Span, "the first run", period.Span.Exported
	if !span.Since.IsZero() {
		from = span.Since.Format(time.RFC3339)
	}
	if !span.Until.IsZero() && span.Until.Before(to) {
		to = span.Until
	}
	p.Line("%s from %s until %s, in the log %s", text.Bold.Of(text.Count(len(period.Runs), "run")), from, to.Format(time.RFC3339), period.Checkpoint.Origin)
	var rows [][]any
	for _, run := range period.Runs {
		about := text.Styled{Text: run.Name}
		if run.Pruned != nil {
			about = text.Yellow.Of("pruned by " + run.Pruned.By + " on " + run.Pruned.At.Format(time.DateOnly))
		}
		rows = append(rows, []any{run.Run, run.Opened.Format(time.RFC3339), string(run.State), about})
	}
	p.Table("    ", rows)
}
