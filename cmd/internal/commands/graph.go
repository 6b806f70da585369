package commands

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"example.com/docket/cmd/internal/drawing"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/briefing"
	"github.com/urfave/cli/v3"
)

func graphCommand() command {
	return command{
		name: "graph", args: "[MISSION]", summary: "Draw the order of the steps, and where each stands",
		example: "docket graph\ndocket graph --format svg -o graph.svg",
		flags: []cli.Flag{
			choiceFlag("format", "draw it as `FORMAT`", "text", "mermaid", "svg"),
			textFlag("output", "write it to `FILE`", "o"),
			unitFlag(),
		},
		run: drawGraph,
	}
}

type graphReport struct {
	*drawing.Graph
	// Drawing is the Mermaid or SVG text, if one was asked for.
	Drawing string `json:"drawing,omitempty"`
	File    string `json:"file,omitempty"`
}

func drawGraph(ctx context.Context, c *call) (outcome.Report, error) {
	plan, path, err := loadMission(c.arg(0))
	if err != nil {
		return nil, err
	}
	statuses := map[string]string{}
	if plan.HasContracts() {
		p, err := c.project(ctx, contracted{plan, path}, false)
		if err != nil {
			return nil, err
		}
		defer p.Close()
		plan = p.State().Plan
		for _, step := range plan.Steps {
			if step.Contract != nil {
				statuses[step.Name] = map[bool]string{true: "scoped", false: "unscoped"}[step.Contract.Scoped]
			}
		}
		for _, protocol := range briefing.Protocols(p.State(), c.String("work-unit"), false) {
			if statuses[protocol.Name] = protocol.Status; protocol.Attempt != 0 {
				statuses[protocol.Name] = "running"
			} else if protocol.Done {
				statuses[protocol.Name] = "done"
			}
		}
	}
	g, err := drawing.New(plan, func(step string) string { return cmp.Or(statuses[step], "pending") })
	if err != nil {
		return nil, usageError("`docket state` lists the steps", "%v", err)
	}
	r := graphReport{Graph: g}
	switch c.String("format") {
	case "mermaid":
		r.Drawing = g.Mermaid()
	case "svg":
		r.Drawing = g.SVG()
	}
	if !c.IsSet("output") {
		return r, nil
	}
	f, err := os.Create(c.String("output"))
	if err != nil {
		return nil, usageError("name a file that you can write", "%v", err)
	}
	r.Print(text.NewPrinter(f))
	return graphReport{Graph: g, File: f.Name()}, f.Close()
}

func (r graphReport) Print(p *text.Printer) {
	if r.File != "" {
		p.Line("Wrote %s.", r.File)
		return
	}
	if r.Drawing != "" {
		_, _ = io.WriteString(p, r.Drawing)
		return
	}
	var rows [][]any
	for i, needs := range r.Needs() {
		if n := r.Nodes[i]; n.Status != drawing.Input {
			from := ""
			if len(needs) > 0 {
				from = "← " + strings.Join(needs, ", ")
			}
			rows = append(rows, []any{statusWord(n.Status), n.Name, text.Dim.Of(from)})
		}
	}
	p.Line("%s", text.Bold.Of(r.Name))
	p.Table("  ", rows)
}
