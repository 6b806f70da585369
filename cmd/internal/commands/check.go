package commands

import (
	"context"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"example.com/docket/missions"
	"example.com/docket/policy"
)

func checkCommand() command {
	return command{
		name: "check", args: "[MISSION]", summary: "Check a mission, and show what it would do and what it asks for",
		example: "docket check\ndocket run --approve-plan \"$(docket check --json | jq -r .data.digest)\"",
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			plan, _, err := loadMission(c.arg(0))
			if err == nil {
				err = runner.NeedCleanPlan(plan)
			}
			if err != nil {
				return nil, err
			}
			warnings, err := c.agentWarnings(ctx, plan)
			if err != nil {
				return nil, err
			}
			report := newPlanReport(plan)
			report.Warnings = append(report.Warnings, warnings...)
			return report, nil
		},
	}
}

type planReport struct {
	Name     string         `json:"name"`
	Digest   string         `json:"digest"`
	Grants   []string       `json:"grants"`
	Warnings []string       `json:"warnings"`
	Plan     *missions.Plan `json:"plan"`
}

func newPlanReport(plan *missions.Plan) planReport {
	return planReport{Name: plan.Name, Digest: plan.Digest(), Grants: plan.Grants(), Warnings: plan.Warnings(), Plan: plan}
}

func (r planReport) Print(p *text.Printer) {
	p.Line("Mission %s is valid.", text.Bold.Of(r.Name))
	p.Line("Plan digest: %s\n", r.Digest)
	var rows [][]any
	for i, steps := range [][]missions.Step{r.Plan.Setup, r.Plan.Steps, r.Plan.Checks} {
		for j := range steps {
			note := ""
			if after := steps[j].After; i == 1 && j > 0 && (steps[j].Contract == nil || after != nil) && !slices.Equal(after, []string{steps[j-1].Name}) {
				note = "after [" + strings.Join(after, ", ") + "]"
			}
			rows = append(rows, []any{text.Dim.Of([]string{"setup", "step", "check"}[i]), steps[j].Name, action(&steps[j]), text.Dim.Of(note)})
		}
	}
	p.Table("  ", rows)
	if len(r.Grants) > 0 {
		p.Line("\nIt needs approval to:")
		printList(p, r.Grants)
	}
	if len(r.Warnings) > 0 {
		p.Line("")
	}
	for _, warning := range r.Warnings {
		p.Line("%s %s", text.Yellow.Of("warning:"), warning)
	}
}

// action says in a few words what a step does.
func action(step *missions.Step) string {
	const maxRunes = 100
	var words string
	switch {
	case step.Write != nil:
		words = "write " + step.Write.Path
	case step.Approval != nil:
		words = "ask: " + step.Approval.Question
	case step.Agent != nil && step.Contract == nil:
		words = step.Agent.Provider + ": " + step.Agent.Instructions
	case step.Agent != nil:
		words = strings.TrimSuffix("agent, on "+step.Contract.Trigger.String()+": "+strings.Join(step.Contract.Outputs(), ", "), ": ")
	default:
		words = policy.Quote(step.Run)
	}
	return text.Clip(words, maxRunes)
}

func printList(p *text.Printer, items []string) {
	for _, item := range items {
		p.Line("  - %s", item)
	}
}
