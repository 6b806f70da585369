package commands

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/worktree"
	"github.com/charmbracelet/x/ansi"
)

// A briefReport says only where a run stands.
type briefReport struct{ runner.View }

func brief(h *runner.Home, s *engine.State) briefReport { return briefReport{h.View(s.Summary())} }

func (r briefReport) Print(p *text.Printer) {
	p.Line("Run %s: %s.", r.Run, stateWord(r.State))
}

// A runReport ends a sitting: the change, the checks and the next command.
type runReport struct {
	runner.View
	ctx   context.Context
	home  *runner.Home
	state *engine.State
}

func newRunReport(ctx context.Context, h *runner.Home, s *engine.State) runReport {
	return runReport{View: h.View(s.Summary()), ctx: ctx, home: h, state: s}
}

func stateWord(s engine.Status) text.Styled {
	switch s {
	case engine.Completed:
		return text.Green.Of(string(s))
	case engine.Failed, engine.Cancelled:
		return text.Red.Of(string(s))
	case engine.Running:
		return text.Cyan.Of(string(s))
	}
	return text.Yellow.Of(string(s))
}

func (r runReport) Print(p *text.Printer) {
	p.Line("\nRun %s: %s (%s, %s).", r.Run, stateWord(r.State), text.Count(r.Attempts, "attempt"), text.Duration(r.DurationMS))
	r.printResult(p)
}

func (r runReport) printResult(p *text.Printer) {
	s := r.state
	if s.Attempts > 0 && s.Tree != "" || s.Tree != s.Opened.BaseTree {
		printChange(r.ctx, p, r.home, s)
	}
	if len(s.Plan.Checks) > 0 && s.Stage == event.ForChecks {
		p.Line("%s %d of %d passed", text.Bold.Of("Checks:"), s.ChecksPassed, len(s.Plan.Checks))
	}
	if len(s.Outputs) > 0 {
		paths := make([]string, len(s.Outputs))
		for i, output := range s.Outputs {
			paths[i] = output.Path
		}
		p.Line("%s %s", text.Bold.Of("Outputs:"), runner.SomeOf(paths))
	}
	printArtifacts(p, artifactsOf(s))
	if s.FailedOutcome != nil {
		printOutputTail(p, r.home, s.Failure.Step, s.FailedOutcome)
	}
	printNext(p, nextMoves(&r.View)...)
}

func printChange(ctx context.Context, p *text.Printer, h *runner.Home, s *engine.State) {
	const maxShown = 20
	if s.Tree == s.Opened.BaseTree {
		p.Line("%s none", text.Bold.Of("Change:"))
		return
	}
	stats, err := changeStats(ctx, h, s, s.Opened.BaseTree, s.Tree)
	if err != nil {
		p.Line("%s cannot be shown: %v", text.Bold.Of("Change:"), err)
		return
	}
	var added, removed int
	var rows [][]any
	for i, stat := range stats {
		added, removed = added+stat.Added, removed+stat.Removed
		if i < maxShown && stat.Binary {
			rows = append(rows, []any{text.Dim.Of(stat.Op), stat.Path, "binary"})
		} else if i < maxShown {
			rows = append(rows, []any{text.Dim.Of(stat.Op), stat.Path, text.Green.Of(fmt.Sprint("+", stat.Added)), text.Red.Of(fmt.Sprint("-", stat.Removed))})
		}
	}
	p.Line("%s %s, +%d -%d", text.Bold.Of("Change:"), text.Count(len(stats), "file"), added, removed)
	p.Table("  ", rows)
	if len(stats) > maxShown {
		p.Line("  and %d more", len(stats)-maxShown)
	}
}

func changeStats(ctx context.Context, h *runner.Home, s *engine.State, from, to string) ([]worktree.FileStat, error) {
	store, err := h.Store(ctx, s)
	if err != nil {
		return nil, err
	}
	return store.Stat(ctx, from, to)
}

// printOutputTail shows the end of what an attempt printed.
func printOutputTail(p *text.Printer, h *runner.Home, step string, outcome *event.AttemptFinished) {
	const maxLines, maxRunes = 20, 400
	for i, stream := range []*event.Stream{outcome.Stdout, outcome.Stderr} {
		if stream == nil {
			continue
		}
		var kept bytes.Buffer
		if _, err := h.Ledger.CopyBlob(&kept, stream.SHA256); err != nil {
			p.Line("\nThe output of %s cannot be shown: %v", step, err)
			continue
		}
		lines := strings.Split(strings.TrimRight(kept.String()[min(int(stream.CutAt), kept.Len()):], "\r\n"), "\n")
		p.Line("\n%s", text.Bold.Of(fmt.Sprintf("End of the %s of %s:", []string{"output", "error output"}[i], step)))
		for _, line := range lines[max(0, len(lines)-maxLines):] {
			line = strings.TrimRight(line, "\r")
			p.Line("  %s", text.Clip(ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:]), maxRunes))
		}
	}
}

// A next is a command that a person may want now.
type next struct{ command, purpose string }

func nextMoves(v *runner.View) []next {
	move := func(command, purpose string) next { return next{"docket " + fmt.Sprintf(command, v.Run), purpose} }
	if v.Kind == event.Observed && !v.State.Finished() {
		return []next{move("report %s", "read it in full"), move("export %s --partial", "sign the evidence so far")}
	} else if v.Kind == event.Observed {
		return []next{move("report %s", "read it in full"), move("export %s", "sign the evidence")}
	}
	switch v.State {
	case engine.Completed:
		return []next{move("export %s", "sign the evidence"), move("apply %s", "take the change as a branch")}
	case engine.Failed:
		fork := move("fork %s MISSION", "go on from here under a changed mission")
		if v.CanRepair {
			return []next{move("repair %s", "try again"), fork}
		}
		return []next{fork}
	case engine.Waiting:
		if v.Resting {
			return []next{move("state %s", "see what each step waits for")}
		}
		if v.Question == nil {
			return []next{move("resume %s --settle retry|done|fail", "find out what it did, then say so")}
		}
		if v.Question.FromAgent {
			return []next{move("approve %s --reason ANSWER --resume", "answer it"), move("reject %s", "end the run")}
		}
		return []next{move("approve %s --resume", "say yes"), move("reject %s", "say no")}
	case engine.Paused, engine.Interrupted:
		return []next{move("resume %s", "go on")}
	}
	return nil
}

func printNext(p *text.Printer, moves ...next) {
	if len(moves) == 0 {
		return
	}
	rows := make([][]any, len(moves))
	for i, move := range moves {
		rows[i] = []any{text.Cyan.Of(move.command), text.Dim.Of("# " + move.purpose)}
	}
	p.Line("\n%s", text.Bold.Of("Next:"))
	p.Table("  ", rows)
}
