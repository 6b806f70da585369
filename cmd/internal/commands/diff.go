package commands

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func diffCommand() command {
	return command{
		name: "diff", args: "RUN", summary: "Show a run's change",
		details: "Into a pipe or a file it writes the exact patch, for `git apply`.",
		example: "docket diff last\ndocket diff last --event 7 | git apply",
		flags: []cli.Flag{
			countFlag("event", "show what the event numbered `SEQ` changed, undid or set aside", 0),
		},
		run: diffRun,
	}
}

type diffReport struct {
	runner.View
	Files []fileRow `json:"files"`
	Patch string    `json:"patch"`
}

type fileRow struct {
	Path    string `json:"path"`
	Op      string `json:"op"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
}

// Print has nothing to add: text is streamed.
func (diffReport) Print(*text.Printer) {}

func diffRun(ctx context.Context, c *call) (outcome.Report, error) {
	seq, left := c.Int64("event"), ""
	h, s, err := c.loadRun(func(e event.Event) {
		if e.Seq == seq {
			left = treeLeftBy(e.Data)
		}
	})
	if err != nil {
		return nil, err
	}
	if s.Tree == "" { // it may change no file
		return diffReport{View: h.View(s.Summary())}, nil
	}
	from, to := s.Opened.BaseTree, cmp.Or(left, s.Tree)
	if c.IsSet("event") {
		if left == "" {
			return nil, usageError("`docket events "+s.Run+"` lists them", "event %d of run %s records no change", seq, s.Run)
		}
		before, err := h.LoadAt(s.Run, seq-1)
		if err != nil {
			return nil, err
		}
		from = before.Tree
	}
	store, err := h.Store(ctx, s)
	if err != nil {
		return nil, err
	}
	if p := text.NewPrinter(os.Stdout); !c.json && p.IsTerminal() {
		return nil, printDiff(ctx, p, h, s, from, to)
	} else if !c.json {
		return nil, store.Patch(ctx, os.Stdout, from, to)
	}
	var patch strings.Builder
	stats, err := store.Stat(ctx, from, to)
	if err == nil {
		err = store.Patch(ctx, &patch, from, to)
	}
	if err != nil {
		return nil, err
	}
	report := diffReport{View: h.View(s.Summary()), Patch: patch.String()}
	for _, stat := range stats {
		report.Files = append(report.Files, fileRow(stat))
	}
	return report, nil
}

func treeLeftBy(p event.Payload) string {
	switch p := p.(type) {
	case *event.AttemptFinished:
		return p.Tree
	case *event.ChangeAdopted:
		return p.Tree
	case *event.ChangeSetAside:
		return p.Tree
	}
	return ""
}

// printDiff shows a change in colour, with the files' content made safe.
func printDiff(ctx context.Context, p *text.Printer, h *runner.Home, s *engine.State, from, to string) error {
	store, err := h.Store(ctx, s)
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(store.Diff(ctx, w, from, to)) }()
	styles := map[byte]text.Style{'+': text.Green, '-': text.Red, '@': text.Cyan, 'd': text.Bold}
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			p.Line("%s", styles[line[0]].Of(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
