package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/missions/document"
	"github.com/urfave/cli/v3"
)

// A command is one verb.
type command struct {
	name string
	// args names the arguments, as in "RUN [MISSION]". Brackets make one
	// optional, and a last "..." lets it repeat.
	args    string
	summary string
	// details, if any, follow the summary in the command's own help.
	details string
	example string
	flags   []cli.Flag
	// run returns what there is to report, with or without an error.
	run func(context.Context, *call) (outcome.Report, error)
	// subcommands stand in place of run.
	subcommands []command
}

type group struct {
	name     string
	commands []command
}

// A call is one use of a command.
type call struct {
	*app
	*cli.Command
}

func (c *call) arg(i int) string { return c.Args().Get(i) }

func (a *app) root() *cli.Command {
	root := a.wire(command{
		name: "docket", summary: "Run bounded work on a git repository, and leave evidence that a stranger can check",
		flags: []cli.Flag{
			switchFlag("json", "print one JSON envelope"),
			switchFlag("ndjson", "stream JSON lines"),
			textFlag("config", "read `FILE` in place of the project's docket.toml"),
			textFlag("profile", "lay the profile `NAME` over the configuration"),
			&cli.BoolFlag{Name: "version", Usage: "print the version", Local: true, HideDefault: true},
		},
	})
	for _, g := range groups() {
		for _, c := range g.commands {
			wired := a.wire(c)
			wired.Category = g.name
			root.Commands = append(root.Commands, wired)
		}
	}
	root.HideHelpCommand, root.EnableShellCompletion = false, true
	root.ConfigureShellCompletionCommand = func(c *cli.Command) {
		c.Hidden, c.Category, c.Usage = false, "Start", "Print a completion script for bash, zsh, fish or pwsh"
		c.Action, c.OnUsageError, c.CommandNotFound = a.chooseSubcommand, badFlag, root.CommandNotFound
	}
	root.ExitErrHandler = func(context.Context, *cli.Command, error) {}
	cli.HelpPrinter = a.printHelp
	return root
}

func (a *app) wire(c command) *cli.Command {
	wired := &cli.Command{
		Name: c.name, ArgsUsage: c.args, Usage: c.summary, Description: c.details, Flags: c.flags,
		Metadata: map[string]any{exampleKey: c.example}, OnUsageError: badFlag, Action: a.chooseSubcommand,
	}
	for _, sub := range c.subcommands {
		wired.Commands = append(wired.Commands, a.wire(sub))
	}
	if c.run == nil {
		return wired
	}
	// Else an argument that reads "help" would be taken for a command.
	wired.HideHelpCommand = true
	wired.CommandNotFound = func(_ context.Context, cmd *cli.Command, _ string) { a.printHelp(cmd.Root().Writer, "", cmd) }
	wired.Action = func(ctx context.Context, cmd *cli.Command) (err error) {
		if err = checkArguments(cmd); err == nil {
			a.report, err = c.run(ctx, &call{a, cmd})
		}
		if errors.Is(err, errStreamed) {
			return nil
		}
		a.answered = true
		return err
	}
	return wired
}

// errStreamed is how a command says that its output is complete, with no envelope to follow.
var errStreamed = errors.New("streamed")

// chooseSubcommand is the action of a command that only holds others.
func (a *app) chooseSubcommand(_ context.Context, cmd *cli.Command) error {
	var names []string
	for _, sub := range cmd.VisibleCommands() {
		names = append(names, sub.Name)
	}
	switch name := cmd.Args().First(); {
	case name != "":
		return misuse(cmd, names, name, "", "unknown command %q", name)
	case cmd != cmd.Root():
		return usageError("add one of: "+strings.Join(names, ", "), "%s needs a subcommand", cmd.FullName())
	case cmd.Bool("version"):
		a.report, a.answered = versionReport{Version: host.Version()}, true
	default:
		a.printHelp(cmd.Writer, "", cmd)
	}
	return nil
}

func checkArguments(cmd *cli.Command) error {
	names, given := strings.Fields(cmd.ArgsUsage), cmd.Args().Slice()
	usage := "usage: " + usageLine(cmd)
	if len(given) > len(names) && !strings.Contains(cmd.ArgsUsage, "...") {
		return usageError(usage, "unexpected argument %q", given[len(names)])
	}
	if len(given) < len(names) && !strings.HasPrefix(names[len(given)], "[") {
		if names[len(given)] == "RUN" {
			usage = "give a run's id, the start of one, or `last`"
		}
		return usageError(usage, "%s needs %s", cmd.FullName(), names[len(given)])
	}
	return nil
}

func badFlag(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		plainer := strings.NewReplacer("can't duplicate this flag", "it was given twice", "for flag -", "for --")
		return misuse(cmd, nil, "", "", "%s", plainer.Replace(err.Error()))
	}
	var names []string
	for _, f := range append(cmd.VisibleFlags(), cmd.Root().VisibleFlags()...) {
		names = append(names, f.Names()[0])
	}
	return misuse(cmd, names, name, "--", "unknown flag --%s", name)
}

// misuse suggests the known word that is nearest to a mistyped one.
func misuse(cmd *cli.Command, known []string, typed, prefix, format string, args ...any) error {
	hint := fmt.Sprintf("see `%s --help`", cmd.FullName())
	if nearest, edits := document.Nearest(typed, known); nearest != "" && edits <= 2 {
		hint = fmt.Sprintf("did you mean %s%s?", prefix, nearest)
	}
	return usageError(hint, format, args...)
}

func usageError(hint, format string, args ...any) error {
	return &outcome.Error{Exit: outcome.Usage, Code: "usage", Message: fmt.Sprintf(format, args...), Hint: hint}
}
