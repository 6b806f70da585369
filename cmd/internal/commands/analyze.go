package commands

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/policy/shell"
	"github.com/urfave/cli/v3"
)

func analyzeCommand() command {
	return command{
		name: "analyze", args: "COMMAND", summary: "Say what a shell command would touch, without running it",
		details: "It knows only the command and the context that you give it, and reports the rest\nas unknown.",
		example: "docket analyze 'rm -rf dist && make' --cwd $PWD --format text",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "cwd", Usage: "the `FOLDER` that it would run in", OnlyOnce: true},
			textFlag("context-file", "read cwd, root, files and env from the JSON in `FILE`"),
			choiceFlag("format", "print `FORMAT`, by default facts", "facts", "impact", "text"),
		},
		run: analyze,
	}
}

type summaryReport struct{ shell.Summary }

func (r summaryReport) Print(p *text.Printer) { _ = outcome.WriteJSON(p, r) }

type impactReport struct{ shell.Impact }

func (r impactReport) Print(p *text.Printer) { _ = outcome.WriteJSON(p, r) }

type factLines struct {
	Lines []string `json:"lines"`
}

func (r factLines) Print(p *text.Printer) {
	for _, line := range r.Lines {
		p.Line("%s", line)
	}
}

func analyze(_ context.Context, c *call) (outcome.Report, error) {
	context, err := c.shellContext()
	if err == nil {
		err = shell.CheckInput(c.arg(0), context)
	}
	if bad, ok := errors.AsType[*shell.InputError](err); ok && c.json {
		return nil, &outcome.Error{Exit: outcome.Usage, Code: bad.Code, Message: bad.Message, Hint: "see `docket analyze --help`"}
	} else if ok {
		// Its callers are programs, which read its errors too.
		c.exit = outcome.Usage
		return nil, errors.Join(outcome.WriteJSON(os.Stderr, bad), errStreamed)
	} else if err != nil {
		return nil, usageError("name a context file that you can read", "%v", err)
	}
	switch facts := shell.Analyze(c.arg(0), context); c.String("format") {
	case "impact":
		return impactReport{facts.Impact()}, nil
	case "text":
		return factLines{facts.Lines()}, nil
	default:
		return summaryReport{facts.Summary()}, nil
	}
}

func (c *call) shellContext() (context shell.Context, err error) {
	if c.IsSet("context-file") {
		file, err := os.Open(c.String("context-file"))
		if err != nil {
			return context, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, shell.MaxContextBytes+1))
		if err != nil {
			return context, err
		}
		if context, err = shell.ParseContext(bytes.TrimPrefix(data, []byte("\ufeff"))); err != nil {
			return context, err
		}
	}
	if c.IsSet("cwd") {
		context.Cwd = c.String("cwd")
	}
	if context.Cwd == "" && (c.IsSet("cwd") || c.IsSet("context-file")) {
		return context, &shell.InputError{Code: "invalid_cwd", Message: "cwd is missing or empty; give an absolute path or logical://NAME"}
	}
	return context, nil
}
