package commands

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/docket/cmd/internal/hook"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/missions/document"
	"github.com/urfave/cli/v3"
	"golang.org/x/term"
)

func termCommand() command {
	verbs := slices.Concat(termRunCommands(), termNamedCommands(), []command{termParseCommand()})
	for i := range verbs {
		run := verbs[i].run
		verbs[i].run = func(ctx context.Context, c *call) (outcome.Report, error) {
			report, err := run(ctx, c)
			return report, classifyTerminal(err)
		}
	}
	return command{
		name: "term", summary: "Drive interactive programs, and know when they are waiting",
		example: "docket term start --name py -- python3", subcommands: append(verbs, termCastCommand()),
	}
}

// pipedTerm reports whether args are a term command whose answer a program will read.
func pipedTerm(args []string) bool {
	return len(args) > 2 && args[1] == "term" && args[2] != "cast" && !term.IsTerminal(int(os.Stdout.Fd()))
}

func classifyTerminal(err error) error {
	e, ok := errors.AsType[*terminal.Error](err)
	if !ok {
		return err
	}
	exit := outcome.No
	switch e.Code {
	case "usage", "unknown_key", "line_too_long":
		exit = outcome.Usage
	case "fault":
		exit = outcome.Unable
	}
	return outcome.Wrap(exit, e.Code, err)
}

func boundsFlags(more ...cli.Flag) []cli.Flag {
	return append(more, countFlag("max-output", "keep `BYTES` of output, half from each end", 0), countFlag("tail", "keep the last `N` lines", 0))
}

func (c *call) bounds() (terminal.Bounds, error) {
	for _, name := range []string{"max-output", "tail"} {
		if c.IsSet(name) && c.Int64(name) == 0 {
			return terminal.Bounds{}, usageError("give at least 1, or leave it out", "--%s is 0", name)
		}
	}
	return terminal.Bounds{MaxOutput: int(c.Int64("max-output")), Tail: int(c.Int64("tail"))}, c.exclusive("max-output", "tail")
}

func sizeFlags(more ...cli.Flag) []cli.Flag {
	return append(more, countFlag("rows", "make the terminal `N` rows high", 0), countFlag("cols", "make the terminal `N` columns wide", 0))
}

// A repeated flag keeps each value whole, commas and all.
type repeated []string

func (r *repeated) Set(value string) error { *r = append(*r, value); return nil }
func (r *repeated) String() string         { return strings.Join(*r, " ") }
func (r *repeated) Get() any               { return []string(*r) }

func repeatedFlag(name, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, Value: new(repeated), HideDefault: true}
}

func (c *call) repeated(name string) []string {
	values, _ := c.Value(name).([]string)
	return values
}

func launchFlags(more ...cli.Flag) []cli.Flag {
	return append(more, textFlag("cwd", "start it in `DIR`"), repeatedFlag("env", "set `NAME=VALUE` for it; may be repeated"),
		repeatedFlag("secret", "keep the value of the variable `NAME` out of the evidence; may be repeated"),
		switchFlag("no-record", "leave no run in the ledger"))
}

func (c *call) terminalSpec(argv []string) (terminal.Spec, error) {
	spec := terminal.Spec{Argv: argv, Env: c.repeated("env"), Rows: int(c.Int64("rows")), Cols: int(c.Int64("cols"))}
	for _, entry := range spec.Env {
		if strings.Index(entry, "=") < 1 {
			return spec, usageError("write --env NAME=VALUE", "an --env has no name or no value")
		}
	}
	var err error
	if spec.Dir, err = filepath.Abs(c.String("cwd")); err != nil {
		return spec, err
	}
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return spec, usageError("give --cwd a folder that exists", "%s is not a folder", spec.Dir)
	}
	return spec, terminal.CheckSize(spec.Rows, spec.Cols)
}

func (c *call) terminalSecrets(spec terminal.Spec) []string {
	return append(hook.SecretNames(append(os.Environ(), spec.Env...)), c.repeated("secret")...)
}

// secondsFlag takes a number of seconds, or a duration with its unit.
func secondsFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, OnlyOnce: true, Validator: func(value string) error {
		if parseSeconds(value) <= 0 {
			return errors.New("write a number of seconds above 0, or a duration such as 5m")
		}
		return nil
	}}
}

func parseSeconds(value string) time.Duration {
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	d, _ := document.ParseDuration(value) // 0 if it is none
	return d
}

type screenFields struct {
	Screen     *string `json:"screen,omitzero"`
	ScreenRows int     `json:"screen_rows,omitzero"`
	ScreenCols int     `json:"screen_cols,omitzero"`
	// SizeRecorded is false if the size may have changed since it was last saved.
	SizeRecorded *bool `json:"screen_size_recorded,omitzero"`
}

func screenFlag() cli.Flag { return switchFlag("screen", "add what the screen shows") }

func (c *call) screenOf(now terminal.Snapshot, sizeRecorded bool) screenFields {
	if !c.Bool("screen") {
		return screenFields{}
	}
	return screenFields{&now.Screen, now.Rows, now.Cols, &sizeRecorded}
}

func (s screenFields) printOr(p *text.Printer, output string) {
	if s.Screen != nil {
		output = *s.Screen
	}
	p.Block("", output)
}

func termParseCommand() command {
	return command{
		name: "parse", args: "table|pairs|text", summary: "Read a table, keys with values, or clean text from standard input",
		example: "df | docket term parse table",
		flags:   []cli.Flag{choiceFlag("format", "a table's columns are parted by `KIND`", parse.Auto, parse.Pipe, parse.Space)},
		run:     parseInput,
	}
}

type parsedReport struct {
	Keys  []string            `json:"keys,omitzero"`
	Rows  []map[string]string `json:"rows,omitzero"`
	Pairs map[string]any      `json:"pairs,omitzero"`
	Text  *string             `json:"text,omitzero"`
	cells [][]any
}

func parseInput(_ context.Context, c *call) (outcome.Report, error) {
	kinds := []string{"table", "pairs", "text"}
	if !slices.Contains(kinds, c.arg(0)) {
		return nil, misuse(c.Command, kinds, c.arg(0), "", "cannot parse %q", c.arg(0))
	}
	raw, err := io.ReadAll(io.LimitReader(os.Stdin, terminal.MaxOutputBytes+1))
	if err != nil {
		return nil, err
	} else if len(raw) > terminal.MaxOutputBytes {
		return nil, usageError("parse it in parts", "the input is larger than %d MiB", terminal.MaxOutputBytes>>20)
	}
	clean := parse.Clean(strings.TrimPrefix(string(raw), "\uFEFF"))
	var r parsedReport
	switch c.arg(0) {
	case "text":
		r.Text = &clean
	case "pairs":
		r.Pairs = map[string]any{}
		for _, pair := range parse.ReadPairs(clean) {
			r.Pairs[pair.Key], r.cells = pair.Value, append(r.cells, []any{pair.Key, pair.Value})
		}
	default:
		layout := parse.Auto
		if c.IsSet("format") {
			layout = parse.Layout(c.String("format"))
		}
		table := parse.ReadTable(clean, layout)
		r.Keys, r.Rows = table.Keys, []map[string]string{}
		for n, row := range append([][]string{table.Keys}, table.Rows...) {
			byKey, cells := map[string]string{}, make([]any, len(row))
			for i, cell := range row {
				byKey[table.Keys[i]], cells[i] = cell, cell
			}
			if r.cells = append(r.cells, cells); n > 0 {
				r.Rows = append(r.Rows, byKey)
			}
		}
	}
	return r, nil
}

func (r parsedReport) Print(p *text.Printer) {
	if p.Table("", r.cells); r.Text != nil {
		p.Block("", *r.Text)
	}
}
