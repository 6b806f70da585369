package commands

import (
	"io"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/text"
	"github.com/urfave/cli/v3"
)

const exampleKey = "example"

// help describes a command, to a person or as JSON.
type help struct {
	Name     string     `json:"name"`
	Group    string     `json:"group,omitempty"`
	Summary  string     `json:"summary"`
	Details  string     `json:"details,omitempty"`
	Usage    string     `json:"usage"`
	Example  string     `json:"example,omitempty"`
	Flags    []flagHelp `json:"flags"`
	Commands []help     `json:"commands,omitempty"`
}

type flagHelp struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	Value   string   `json:"value,omitempty"`
	Usage   string   `json:"usage"`
}

// printHelp stands in for the library's, and leaves the printing to Main.
func (a *app) printHelp(_ io.Writer, _ string, data any) {
	if cmd, ok := data.(*cli.Command); ok {
		a.report, a.answered = describe(cmd), true
	}
}

func usageLine(cmd *cli.Command) string {
	if len(cmd.VisibleCommands()) > 0 {
		return cmd.FullName() + " COMMAND [flags]"
	}
	return strings.TrimSpace(cmd.FullName()+" "+cmd.ArgsUsage) + " [flags]"
}

func describe(cmd *cli.Command) help {
	h := help{Name: cmd.Name, Group: cmd.Category, Summary: cmd.Usage, Details: cmd.Description, Usage: usageLine(cmd)}
	h.Example, _ = cmd.Metadata[exampleKey].(string)
	for _, f := range cmd.VisibleFlags() {
		documented, ok := f.(cli.DocGenerationFlag)
		if !ok || f.Names()[0] == "help" {
			continue
		}
		fh := flagHelp{Name: "--" + f.Names()[0], Aliases: f.Names()[1:], Usage: strings.ReplaceAll(documented.GetUsage(), "`", "")}
		if parts := strings.Split(documented.GetUsage(), "`"); len(parts) > 2 {
			fh.Value = parts[1]
		}
		if value := documented.GetValue(); documented.IsDefaultVisible() && strings.Trim(value, `"`) != "" {
			fh.Usage += " (default " + value + ")"
		}
		h.Flags = append(h.Flags, fh)
	}
	for _, sub := range cmd.VisibleCommands() {
		h.Commands = append(h.Commands, describe(sub))
	}
	return h
}

func (h help) Print(p *text.Printer) {
	p.Line("%s.\n\n%s %s", h.Summary, text.Bold.Of("Usage:"), h.Usage)
	if h.Details != "" {
		p.Line("")
		p.Block("", h.Details)
	}
	section := func(title string, rows [][]any) {
		if len(rows) > 0 {
			p.Line("\n%s", text.Bold.Of(title))
			p.Table("  ", rows)
		}
	}
	section("Commands:", h.commandRows())
	var flags [][]any
	for _, f := range h.Flags {
		name := f.Name
		for _, alias := range f.Aliases {
			name = "-" + alias + ", " + name
		}
		flags = append(flags, []any{name + " " + f.Value, f.Usage})
	}
	section("Flags:", flags)
	if h.Example != "" {
		p.Line("\n%s", text.Bold.Of("Example:"))
		p.Block("  ", h.Example)
	}
	if h.Name == "docket" {
		p.Line("\nNew here? Try `docket demo`. `docket COMMAND --help` explains a command.")
		p.Line("RUN is a run's id, the start of one, or `last`.")
	}
}

// commandRows gives a row to each group, or to each command that has none.
func (h help) commandRows() (rows [][]any) {
	for _, sub := range h.Commands {
		label := text.Cyan.Of(sub.Group)
		switch i := slices.IndexFunc(rows, func(row []any) bool { return row[0] == label }); {
		case sub.Group == "":
			rows = append(rows, []any{sub.Name, sub.Summary})
		case i < 0:
			rows = append(rows, []any{label, sub.Name})
		default:
			rows[i][1] = rows[i][1].(string) + "  " + sub.Name
		}
	}
	return rows
}
