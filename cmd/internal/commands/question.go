package commands

import (
	"context"
	"time"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/policy"
)

// printQuestion shows a person all that their answer is about.
func printQuestion(ctx context.Context, p *text.Printer, h *runner.Home, s *engine.State) error {
	q := s.Question
	if q.Step == "" {
		p.Line("\nMission %s may start these commands:", text.Bold.Of(s.Plan.Name))
		for _, argv := range s.Plan.Policy.Commands {
			p.Line("  - %s", policy.Quote(argv))
		}
		p.Line("It needs approval to:")
		printList(p, q.Grants)
		for _, warning := range s.Plan.Policy.Warnings() {
			p.Line("%s %s", text.Yellow.Of("warning:"), warning)
		}
		return nil
	}
	p.Line("")
	if err := printDiff(ctx, p, h, s, s.Opened.BaseTree, q.Tree); err != nil {
		return err
	}
	printChange(ctx, p, h, s)
	var history engine.History
	if _, err := h.Load(s.Run, history.Add); err != nil {
		return err
	}
	if n := len(history.Attempts); n > 0 && history.Attempts[n-1].Outcome != nil {
		printOutputTail(p, h, history.Attempts[n-1].Intent.Step, history.Attempts[n-1].Outcome)
	}
	p.Line("\nStep %s of run %s asks, about tree %s: %s", text.Bold.Of(q.Step), s.Run, text.Short(q.Tree), q.Text)
	if !q.Expires.IsZero() {
		p.Line("The question expires at %s.", q.Expires.Local().Format(time.DateTime))
	}
	return nil
}
