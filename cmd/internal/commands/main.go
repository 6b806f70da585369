// Package commands is the docket command line: flags, wiring and rendering, with
// a file for each command.
package commands

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"example.com/docket/cmd/internal/outcome"
)

// groups lists every command, in the order of the help.
func groups() []group {
	return []group{
		{"Start", []command{
			demoCommand(),
			initCommand(),
			checkCommand(),
			trustCommand(),
			doctorCommand(),
			schemaCommand(),
		}},
		{"Run", []command{
			runCommand(),
			applyCommand(),
		}},
		{"Operate", []command{
			pauseCommand(),
			resumeCommand(),
			repairCommand(),
			cancelCommand(),
			approveCommand(),
			rejectCommand(),
			forkCommand(),
			rebaseCommand(),
		}},
		{"Keep house", []command{
			cleanupCommand(),
			pruneCommand(),
			holdCommand(),
			rebuildCommand(),
			backupCommand(),
		}},
		{"Contracts", []command{
			scanCommand(),
			stateCommand(),
			graphCommand(),
			stepCommand(),
			goCommand(),
			mcpCommand(),
			transcriptCommand(),
		}},
		{"Inspect", []command{
			runsCommand(),
			statsCommand(),
			showCommand(),
			eventsCommand(),
			diffCommand(),
			outputsCommand(),
			reportCommand(),
		}},
		{"Agents", []command{
			chatCommand(),
			modelsCommand(),
			agentsCommand(),
			analyzeCommand(),
			hookCommand(),
		}},
		{"Terminals", []command{termCommand()}},
		{"Prove", []command{
			exportCommand(),
			verifyCommand(),
			gateCommand(),
			countersignCommand(),
			checkpointCommand(),
			keysCommand(),
		}},
	}
}

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	if isHookCall(args) {
		return hookMain(args)
	}
	if len(args) == 2 && args[1] == superviseArg {
		return supervise()
	}
	return runLine(args)
}

func runLine(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C ends the process at once, which is as safe as any crash.
	context.AfterFunc(ctx, stop)

	// Read ahead of the parser, so that its own errors come in the form asked for.
	flags := args
	if end := slices.Index(args, "--"); end >= 0 {
		flags = args[:end]
	}
	a := &app{stream: slices.Contains(flags, "--ndjson")}
	if len(flags) < len(args) && slices.Contains(flags, "--"+agentFlag) {
		args, a.agent = flags, args[len(flags)+1:]
	}
	a.json = a.stream || slices.Contains(flags, "--json") || pipedTerm(flags)
	defer a.close()

	err := a.root().Run(ctx, args)
	if err == nil && !a.answered {
		return int(a.exit)
	}
	return int(cmp.Or(outcome.Finish(os.Stdout, os.Stderr, a.json, a.report, classify(ctx, err)), a.exit))
}
