package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
)

// A page writes Markdown in which every argument is only text.
type page struct{ *bufio.Writer }

func (p page) line(format string, args ...any) {
	for i, arg := range args {
		if _, isNumber := arg.(int); !isNumber {
			args[i] = plain.Markdown(fmt.Sprint(arg))
		}
	}
	fmt.Fprintf(p, format+"\n", args...)
}

func (p page) block(language, text string) { fmt.Fprint(p, "\n", plain.Fenced(language, text)) }

func (p page) omitted(n int) {
	if n > 0 {
		p.line("\n%d more not shown.", n)
	}
}

// table writes a row for each item, or the sentence if there are none.
func table[T any](p page, list List[T], none string, heads []string, cells func(T) []any) {
	if len(list.Items) == 0 {
		p.line("\n%s", none)
		return
	}
	p.line("\n| " + strings.Join(heads, " | ") + " |\n|" + strings.Repeat("---|", len(heads)))
	for _, item := range list.Items {
		p.line("|"+strings.Repeat(" %v |", len(heads)), cells(item)...)
	}
	p.omitted(list.Omitted)
}

// WriteMarkdown writes the report as GitHub and GitLab read it.
func (r *Report) WriteMarkdown(w io.Writer) error {
	p := page{bufio.NewWriter(w)}
	r.verdictMarkdown(p)
	if r.Run == nil {
		return p.Flush()
	}
	if r.Observed() {
		r.callsMarkdown(p)
		r.changeMarkdown(p)
		return r.limitsMarkdown(p)
	}
	r.peopleMarkdown(p)
	p.line("\n## Timeline")
	table(p, List[Span]{r.Timeline.Rows, r.Timeline.Omitted}, "Nothing has happened yet.", []string{"After", "What", "Took"}, func(s Span) []any {
		if s.IsMoment() {
			return []any{duration(s.StartMS), s.Label, ""}
		}
		return []any{duration(s.StartMS), s.Kind + " " + s.Label, s.took()}
	})
	r.changeMarkdown(p)
	r.callsMarkdown(p)
	p.line("\n## Checks")
	table(p, r.Checks, "The plan has no checks.", []string{"Check", "Command", "On the result"}, func(c Check) []any { return []any{c.Name, c.Command, c.State} })
	p.line("\n## Refusals")
	table(p, r.Refusals, "The policy refused nothing.", []string{"Step", "Action", "Reason", "Outcome"}, func(f Refusal) []any {
		return []any{f.Step, f.Action, f.Reason, f.Outcome()}
	})
	r.attemptsMarkdown(p)
	p.line("\n## Outputs")
	table(p, r.Outputs, "The run attests no built file.", []string{"File", "SHA-256", "Bytes"}, func(o event.Output) []any { return []any{o.Path, o.SHA256, o.Size} })
	if p.line("\n## Tokens\n"); r.Tokens == nil {
		p.line("The evidence records no call to a model.")
	} else {
		p.line("%s", *r.Tokens)
	}
	p.line("\n## What the plan allowed")
	table(p, r.Commands, "No commands.", []string{"Commands"}, func(s string) []any { return []any{s} })
	table(p, r.Grants, "No grants.", []string{"Grants"}, func(s string) []any { return []any{s} })
	return r.limitsMarkdown(p)
}

func (r *Run) limitsMarkdown(p page) error {
	p.line("\n## What this evidence cannot show\n")
	for _, limit := range r.Limits {
		p.line("- %s", limit)
	}
	return p.Flush()
}

func (r *Report) verdictMarkdown(p page) {
	v := r.Verdict
	if r.Run == nil {
		p.line("# Docket report")
	} else {
		p.line("# Docket report: %s", r.Name)
	}
	p.line("\n**%s.** %s", v.Headline, v.Detail)
	if r.Run != nil && r.Failure != nil && r.Failure.Hint != "" {
		p.line("\nNext: %s", r.Failure.Hint)
	}
	table(p, List[Finding]{Items: v.Findings()}, "", []string{"Question", "Answer", "Why"}, func(f Finding) []any { return []any{f.Question, f.Answer, f.Detail} })
	p.line("")
	for _, note := range v.Notes {
		p.line("- Note: %s", note)
	}
	if r.Run != nil && r.Goal != "" {
		p.line("- Goal: %s", strings.Join(strings.Fields(r.Goal), " "))
	}
	for _, f := range r.Facts() {
		p.line("- %s: %s", f.Label, f.Value)
	}
}

func (r *Run) peopleMarkdown(p page) {
	p.line("\n## Who approved what")
	table(p, r.Approvals, "Nobody approved anything.", []string{"Who", "What", "Question", "Proof", "When"}, func(a Approval) []any {
		who, what, proof := a.By, a.Answer(), "a local user's word"
		if a.Own {
			who += " (started the run)"
		}
		if a.Reason != "" {
			what += ": " + a.Reason
		}
		if a.Key != "" {
			proof = "signed by " + a.Key
		}
		return []any{who, what, a.Question, proof, stamp(a.At)}
	})
	if r.Interventions.Total() > 0 {
		table(p, r.Interventions, "", []string{"Who", "What else they did", "When"}, func(i Intervention) []any { return []any{i.By, i.What, stamp(i.At)} })
	}
}

func (r *Run) changeMarkdown(p page) {
	c := &r.Change
	if p.line("\n## Change\n"); c.Files.Total() == 0 && r.Base == "" {
		p.line("No files were recorded: the work had no commit to compare with.")
		return
	} else if c.Files.Total() == 0 {
		p.line("The result is the base: nothing changed.")
		return
	}
	p.line("%s, +%d −%d.", plain.Count(c.Files.Total(), "file"), c.Added, c.Removed)
	for _, f := range c.Files.Items {
		p.line("\n### %s (%s, +%d −%d)", f.Path, strings.TrimSuffix(string(f.Op)+", "+f.Note, ", "), f.Added, f.Removed)
		var diff strings.Builder
		for _, l := range f.Lines {
			diff.WriteString(plain.Line(l.Text) + "\n")
		}
		if diff.Len() > 0 {
			p.block("diff", diff.String())
		}
		p.omitted(f.Omitted)
	}
	if c.Files.Omitted > 0 {
		p.line("\n%d more files not shown.", c.Files.Omitted)
	}
}

func (r *Run) attemptsMarkdown(p page) {
	p.line("\n## Attempts, and what they printed")
	table(p, r.Tries, "Nothing was attempted.", []string{"Attempt", "Step", "Action", "Result", "Note"}, func(a *Attempt) []any {
		return []any{a.Number, string(a.Phase) + " " + a.Step, a.Action, cmp.Or(a.Result, "no outcome"), a.Note}
	})
	if r.NotDone.Total() > 0 {
		p.line("\nSteps not done: %s", strings.Join(r.NotDone.Items, ", "))
		p.omitted(r.NotDone.Omitted)
	}
	for _, a := range r.Tries.Items {
		for _, t := range a.Printed {
			if p.line("\nAttempt %d (%s), %s: %s", a.Number, a.Step, t.Name, cmp.Or(t.Absent, plain.Count(t.Size, "byte"))); t.Absent == "" {
				p.block("text", t.Text)
			}
		}
	}
}
