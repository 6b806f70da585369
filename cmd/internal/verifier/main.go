package verifier

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
)

const usageLine = "docket-verify FILE [--key FILE]... [--checkpoint FILE [--log FILE]] [--json]"

// Main is the docket-verify program. It takes the arguments after the program's
// name, and returns the exit code.
func Main(args []string) int {
	// Read ahead of the parser, so that its own errors come in the form asked for.
	asJSON := slices.Contains(args[:slices.Index(slices.Concat(args, []string{"--"}), "--")], "--json")
	report, err := run(args)
	failure := Classify(err)
	if err != nil && failure == nil {
		failure = outcome.Wrap(outcome.Unable, "fault", err)
	}
	return int(outcome.Finish(os.Stdout, os.Stderr, asJSON, report, failure))
}

func run(args []string) (outcome.Report, error) {
	var o Options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var((*Files)(&o.Keys), "key", KeyUsage)
	flags.Func("checkpoint", CheckpointUsage, once(&o.Checkpoint))
	flags.Func("log", LogUsage, once(&o.Log))
	flags.Bool("json", false, "print one JSON envelope")
	version := flags.Bool("version", false, "print the version")

	files, err := parse(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return describe(flags), nil
	case err == nil && *version:
		return versionReport{host.Version()}, nil
	case err == nil && len(files) != 1:
		err = fmt.Errorf("docket-verify needs one FILE, and was given %d", len(files))
	}
	if err != nil {
		return nil, &outcome.Error{Exit: outcome.Usage, Code: "usage", Message: err.Error(), Hint: "usage: " + usageLine}
	}
	return File(context.Background(), files[0], o)
}

// parse lets flags stand before or after arguments, up to "--".
func parse(flags *flag.FlagSet, args []string) (files []string, err error) {
	var rest []string
	if end := slices.Index(args, "--"); end >= 0 {
		args, rest = args[:end], args[end+1:]
	}
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return append(files, rest...), err
		}
		files, args = append(files, flags.Arg(0)), flags.Args()[1:]
	}
}

func once(value *string) func(string) error {
	return func(given string) error {
		if given == "" || *value != "" {
			return errors.New("it is empty, or was given twice")
		}
		*value = given
		return nil
	}
}

type versionReport struct {
	Version string `json:"version"`
}

func (v versionReport) Print(p *text.Printer) { p.Line("docket-verify %s", v.Version) }

type help struct {
	Usage string     `json:"usage"`
	Flags []flagHelp `json:"flags"`
}

type flagHelp struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	Usage string `json:"usage"`
}

func describe(flags *flag.FlagSet) help {
	h := help{Usage: usageLine}
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		h.Flags = append(h.Flags, flagHelp{"--" + f.Name, value, usage})
	})
	return h
}

func (h help) Print(p *text.Printer) {
	p.Line("Check a Docket bundle, or the file of a period.\n\n%s %s\n", text.Bold.Of("Usage:"), h.Usage)
	var rows [][]any
	for _, f := range h.Flags {
		rows = append(rows, []any{strings.TrimSpace(f.Name + " " + f.Value), f.Usage})
	}
	p.Table("  ", rows)
	p.Line("\nExit 4 means damage or an illegal history, 5 that no trusted key signed, and 3 that the run had not finished.")
}
