package commands

import (
	"context"
	"fmt"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export/report"
	"example.com/docket/missions"
	"github.com/urfave/cli/v3"
)

func showCommand() command {
	return command{
		name: "show", args: "RUN", summary: "Show where a run stands, step by step",
		example: "docket show last\ndocket show last --output tests",
		flags:   []cli.Flag{textFlag("output", "print instead all that was kept of the last output of `STEP`, or of a conversation's entry by number")},
		run:     showRun,
	}
}

type showReport struct {
	runReport
	Goal     string          `json:"goal,omitempty"`
	Gaps     []string        `json:"sandbox_gaps,omitempty"`
	Exposure event.Exposure  `json:"exposure"`
	Claims   missions.Claims `json:"claims,omitzero"`
	Steps    []stepRow       `json:"steps"`
	// Calls are the latest prompts and tool calls of an observed run.
	Calls        []*report.Call    `json:"calls,omitempty"`
	EarlierCalls int               `json:"earlier_calls,omitzero"`
	Approvals    []engine.Approval `json:"approvals"`
	Outputs      []event.Output    `json:"outputs"`
	Artifacts    []event.Instance  `json:"artifacts,omitempty"`
}

type stepRow struct {
	Phase event.Phase `json:"phase"`
	Name  string      `json:"name"`
	// State is a result, or pending, running, waiting or refused.
	State    string                 `json:"state"`
	Attempts int                    `json:"attempts"`
	Last     *event.AttemptFinished `json:"last,omitzero"`

	step *missions.Step
}

func showRun(ctx context.Context, c *call) (outcome.Report, error) {
	var history engine.History
	var conversation report.Conversation
	h, s, err := c.loadRun(func(e event.Event) {
		history.Add(e)
		conversation.Add(e)
	})
	if err != nil {
		return nil, err
	}
	observed := s.Opened.Kind == event.Observed
	if c.IsSet("output") && observed {
		return callOutput(h, conversation.Calls, c.String("output"))
	} else if c.IsSet("output") {
		return stepOutput(h, &history, c.String("output"))
	}
	r := showReport{
		runReport: newRunReport(ctx, h, s), Goal: s.Plan.Goal, Gaps: s.Sandbox.Gaps, Exposure: s.Exposure,
		Claims: s.Plan.Claims, Approvals: s.Approvals, Outputs: s.Outputs, Artifacts: artifactsOf(s),
	}
	r.Steps = stepRows(s, &history, r.State)
	if observed {
		r.Calls, err = latestCalls(h, conversation.Calls)
		r.EarlierCalls = len(conversation.Calls) - len(r.Calls)
	}
	return r, err
}

func stepRows(s *engine.State, history *engine.History, status engine.Status) []stepRow {
	type key struct {
		phase event.Phase
		name  string
	}
	var rows []stepRow
	index := map[key]int{}
	for i, steps := range [][]missions.Step{s.Plan.Setup, s.Plan.Steps, s.Plan.Checks} {
		phase := []event.Phase{event.Setup, event.Step, event.Check}[i]
		for j := range steps {
			index[key{phase, steps[j].Name}] = len(rows)
			rows = append(rows, stepRow{Phase: phase, Name: steps[j].Name, State: "pending", step: &steps[j]})
		}
	}
	for _, try := range history.Attempts {
		row := &rows[index[key{try.Intent.Phase, try.Intent.Step}]]
		row.Attempts++
		if row.Last, row.State = try.Outcome, string(status); try.Outcome != nil {
			row.State = string(try.Outcome.Result)
		}
	}
	for _, refusal := range history.Refusals {
		rows[index[key{refusal.Phase, refusal.Step}]].State = "refused"
	}
	for i, step := range s.Plan.Steps {
		if row := &rows[len(s.Plan.Setup)+i]; s.StepDone(i) {
			if row.State = string(event.Succeeded); step.Contract != nil && row.Attempts == 0 {
				row.State = "not taken"
			}
		} else if s.Question != nil && s.Question.Step == step.Name {
			row.State = string(engine.Waiting)
		}
	}
	return rows
}

func (r showReport) Print(p *text.Printer) {
	p.Line("Run %s of %s: %s.", r.Run, text.Bold.Of(r.Name), stateWord(r.State))
	p.Block("", r.Goal)
	p.Line("")
	p.Table("  ", r.facts())
	p.Line("")
	rows := make([][]any, len(r.Steps))
	for i, row := range r.Steps {
		mark, note := text.Dim.Of("·"), row.State
		if row.State != "pending" {
			mark = resultMark(event.Result(row.State))
		}
		if row.Last != nil && string(row.Last.Result) == row.State {
			note = outcomeNote(row.Last)
		}
		if row.Attempts > 1 {
			note += fmt.Sprintf(" (%d attempts)", row.Attempts)
		}
		rows[i] = []any{mark, text.Dim.Of(string(row.Phase)), row.Name, text.Clip(action(row.step), 50), text.Dim.Of(note)}
	}
	p.Table("  ", rows)
	r.printCalls(p)
	p.Line("")
	if f := r.Failure; f != nil {
		p.Line("%s %s (%s)", text.Red.Of("Failure:"), f.Message, f.Class)
		p.Block("  ", f.Hint)
	}
	if r.State == engine.Waiting {
		p.Line("It %s", waitingFor(&r.View))
	}
	r.printResult(p)
}

func (r showReport) facts() (rows [][]any) {
	add := func(label, format string, args ...any) {
		rows = append(rows, []any{text.Dim.Of(label), fmt.Sprintf(format, args...)})
	}
	add("opened", "%s by %s", r.Opened.Local().Format(time.DateTime), r.Initiator)
	if r.Base != "" {
		add("base", "%s in %s", r.Base, r.Repository.Path)
	}
	if r.Parent != "" {
		add("parent", "run %s", r.Parent)
	}
	if r.Tree != "" {
		add("tree", "%s", r.Tree)
	}
	if r.Kind == event.Observed {
		add("observed", "in %s; Docket neither ran nor confined it", r.Worktree)
	} else {
		add("worktree", "%s", r.Worktree)
		add("sandbox", "%s", r.Sandbox)
	}
	for _, gap := range r.Gaps {
		add("", "does not confine: %s", gap)
	}
	for _, a := range r.Approvals {
		proof := "a local user's word"
		if a.Key != "" {
			proof = "signed by " + a.Key
		}
		add("approved", "%s, by %s (%s)", describeSubject(a.Subject), a.By, proof)
	}
	if r.Claims.Approved {
		add("claimed", "the file's author says that %s approved it", r.Claims.Actor)
	}
	if r.Cancelled != nil {
		add("cancelled", "by %s %s", r.Cancelled.By, r.Cancelled.Reason)
	}
	add("evidence", "%s, head %s", text.Count(r.Events, "event"), text.Short(r.Head.String()))
	return rows
}

type outputReport struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
}

func stepOutput(h *runner.Home, history *engine.History, step string) (outcome.Report, error) {
	for i := len(history.Attempts) - 1; i >= 0; i-- {
		if try := history.Attempts[i]; try.Intent.Step == step && try.Outcome != nil {
			stdout, err := readStream(h, try.Outcome.Stdout)
			if err != nil {
				return nil, err
			}
			stderr, err := readStream(h, try.Outcome.Stderr)
			return outputReport{stdout, stderr}, err
		}
	}
	return nil, usageError("leave out --output to see the steps", "no attempt at %q has finished", step)
}

// readStream returns the kept output, with a line where any was left out.
func readStream(h *runner.Home, stream *event.Stream) (string, error) {
	kept, err := h.ReadStream(stream)
	return runner.MarkCut(kept, stream), err
}

func (r outputReport) Print(p *text.Printer) {
	p.Block("", r.Stdout)
	p.Block("", r.Stderr)
}
