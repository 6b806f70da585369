package commands

import (
	"strconv"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"example.com/docket/export/report"
)

// maxShownCalls is how many of a conversation's latest entries show lists.
const maxShownCalls = 50

// latestCalls fills in the words of the entries that have no action of their own.
func latestCalls(h *runner.Home, calls []*report.Call) ([]*report.Call, error) {
	calls = calls[max(0, len(calls)-maxShownCalls):]
	for _, call := range calls {
		if call.Action == "" && call.Said != nil {
			said, err := readStream(h, call.Said)
			if err != nil {
				return nil, err
			}
			call.Action = text.Clip(strings.TrimSpace(said), 1000)
		}
	}
	return calls, nil
}

func (r showReport) printCalls(p *text.Printer) {
	if r.EarlierCalls > 0 {
		p.Line("  %d earlier entries are in `docket events %s`.", r.EarlierCalls, r.Run)
	}
	styles := map[report.Tone]text.Style{report.Bad: text.Red, report.Caution: text.Yellow, report.Quiet: text.Dim}
	rows := make([][]any, len(r.Calls))
	for i, call := range r.Calls {
		rows[i] = []any{
			text.Dim.Of(strconv.FormatInt(call.Seq, 10)), text.Clip(call.Tool, 24), text.Clip(strings.Join(strings.Fields(call.Action), " "), 60),
			styles[call.Tone()].Of(call.Outcome()),
		}
	}
	p.Table("  ", rows)
}

// callOutput prints all that was kept of one entry, by its number.
func callOutput(h *runner.Home, calls []*report.Call, number string) (outcome.Report, error) {
	for _, call := range calls {
		if strconv.FormatInt(call.Seq, 10) == number {
			said, err := readStream(h, call.Said)
			if err != nil {
				return nil, err
			}
			output, err := readStream(h, call.Output)
			return callReport{call, said, output}, err
		}
	}
	return nil, usageError("leave out --output to see their numbers", "the conversation has no entry %q", number)
}

type callReport struct {
	Call   *report.Call `json:"call"`
	Input  string       `json:"input"`
	Output string       `json:"output"`
}

func (r callReport) Print(p *text.Printer) {
	p.Block("", r.Input)
	p.Block("facts: ", r.Call.Foreseen())
	p.Block("verdict: ", r.Call.Reason)
	p.Block("", r.Output)
}
