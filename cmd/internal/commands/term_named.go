package commands

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/engine/terminal/supervisor"
	"example.com/docket/missions/document"
	"example.com/docket/policy"
	"example.com/docket/policy/spawn"
	"github.com/urfave/cli/v3"
)

func termNamedCommands() []command {
	named := func(more ...cli.Flag) []cli.Flag {
		return append([]cli.Flag{textFlag("name", "the terminal's `NAME`")}, more...)
	}
	waiting := func(timeout time.Duration, more ...cli.Flag) []cli.Flag {
		return named(sizeFlags(boundsFlags(append(more,
			textFlag("wait-for-regex", "wait for `PATTERN`, and for nothing else"),
			countFlag("settle-ms", "take `MS` of silence for an answer, where nothing surer is known", terminal.DefaultSettle.Milliseconds()),
			countFlag("timeout-ms", "wait at most `MS`", timeout.Milliseconds()), screenFlag())...)...)...)
	}
	return []command{{
		name: "start", args: "COMMAND...", summary: "Start a terminal that outlives this command, and wait until it is ready",
		example: "docket term start --name py -- python3", run: startTerminal,
		flags: waiting(10*time.Second, launchFlags(switchFlag("no-wait", "return at once"))...),
	}, {
		name: "send", args: "[TEXT]", summary: "Type a line or keys, and wait for the answer",
		example: "docket term send --name py '6 * 7'", run: sendToTerminal,
		flags: waiting(terminal.DefaultTimeout, repeatedFlag("key", "press `KEY`, such as up, esc or ctrl-c, in place of Enter; may be repeated"),
			switchFlag("no-newline", "do not press Enter"), switchFlag("no-wait", "return at once"), switchFlag("stdin", "take the text from standard input")),
	}, {
		name: "wait", summary: "Wait for the answer to the last input, or resize",
		example: "docket term wait --name build --wait-for-regex 'Compiled'", flags: waiting(terminal.DefaultTimeout),
		run: onTerminal(func(ctx context.Context, c *call, t supervisor.Terminal) (outcome.Report, error) {
			turn, err := c.turn()
			if err != nil {
				return nil, err
			}
			return c.takeTurn(ctx, t, turn)
		}),
	}, {
		name: "read", summary: "Read a terminal's output or screen, even after its end",
		example: "docket term read --name py --screen", run: onTerminal(readTerminal),
		flags: named(boundsFlags(countFlag("since", "start at the byte `CURSOR`", 0), textFlag("grep", "keep the lines that match `PATTERN`"),
			countFlag("context", "keep `N` lines around each match", 0), screenFlag())...),
	}, {
		name: "attach", summary: "Sit at a terminal yourself, until Ctrl-]",
		example: "docket term attach --name py", flags: named(), run: onTerminal(attachTerminal),
	}, {
		name: "list", summary: "List the project's terminals", example: "docket term list", run: listTerminals,
		flags: []cli.Flag{switchFlag("all-projects", "list every project's"), switchFlag("archived", "list the archived ones instead")},
	}, {
		name: "stop", summary: "End a terminal's program and all its descendants", example: "docket term stop --name py", flags: named(),
		run: onTerminal(func(_ context.Context, _ *call, t supervisor.Terminal) (outcome.Report, error) {
			return describeTerminal(t.Stop())
		}),
	}, {
		name: "archive", summary: "Free an ended terminal's name, and keep its transcript", example: "docket term archive --name py", flags: named(),
		run: onTerminal(func(_ context.Context, _ *call, t supervisor.Terminal) (outcome.Report, error) {
			return describeTerminal(t.Archive())
		}),
	}}
}

// superviseArg starts the process that holds a named terminal.
const superviseArg = "--supervise-terminal"

func supervise() int {
	a := new(app)
	defer a.close()
	if supervisor.Serve(func(o supervisor.Orders) (supervisor.Recorder, error) {
		h, err := a.createHome()
		if err != nil {
			return nil, err
		}
		return h.RecordTerminal(o.Name, o.Spec, o.Secrets)
	}) != nil {
		return int(outcome.Unable)
	}
	return int(outcome.OK)
}

func terminalStore() (supervisor.Store, error) {
	s, err := settings()
	if err != nil {
		return supervisor.Store{}, err
	}
	dir, err := os.Getwd()
	return supervisor.Store{Root: filepath.Join(s.Dir, "terminals"), Project: supervisor.ProjectOf(dir)}, err
}

func onTerminal(run func(context.Context, *call, supervisor.Terminal) (outcome.Report, error)) func(context.Context, *call) (outcome.Report, error) {
	return func(ctx context.Context, c *call) (outcome.Report, error) {
		if !c.IsSet("name") {
			return nil, usageError("`docket term list` gives the names", "%s needs --name", c.FullName())
		}
		store, err := terminalStore()
		if err != nil {
			return nil, err
		}
		t, err := store.Find(c.String("name"))
		if err != nil {
			return nil, err
		}
		return run(ctx, c, t)
	}
}

func (c *call) turn() (turn supervisor.Turn, err error) {
	millis := func(name string) time.Duration {
		return time.Duration(min(max(c.Int64(name), 1), document.MaxDuration.Milliseconds())) * time.Millisecond
	}
	turn = supervisor.Turn{Rows: int(c.Int64("rows")), Cols: int(c.Int64("cols")), NoWait: c.Bool("no-wait")}
	turn.Until = terminal.Until{Settle: millis("settle-ms"), Timeout: millis("timeout-ms")}
	if pattern := c.String("wait-for-regex"); pattern != "" {
		if turn.Until.Pattern, err = regexp.Compile("(?m)" + pattern); err != nil {
			return turn, usageError("put a backslash before each character that is meant as itself", "--wait-for-regex: %v", err)
		}
	}
	turn.Until.Bounds, err = c.bounds()
	return turn, cmp.Or(err, c.exclusive("no-wait", "wait-for-regex"))
}

type outputFields struct {
	supervisor.Info
	Output         string `json:"output"`
	CleanOutput    string `json:"clean_output"`
	Cursor         int64  `json:"cursor"`
	PromptDetected bool   `json:"prompt_detected"`
	terminal.Kept
	screenFields
}

func (c *call) outputOf(s supervisor.Status, output string, kept terminal.Kept) outputFields {
	return outputFields{s.Info, output, parse.Clean(output), s.Now.Cursor, terminal.LooksLikePrompt(s.Now.Screen), kept, c.screenOf(s.Now, s.Info.State != supervisor.Dead)}
}

func (r outputFields) Print(p *text.Printer) {
	if r.printOr(p, r.CleanOutput); r.State != supervisor.Running {
		text.NewPrinter(os.Stderr).Line("docket: %s", terminalState(r.Info))
	}
}

type turnReport struct {
	outputFields
	Sent            bool            `json:"sent"`
	Waited          bool            `json:"waited"`
	Signal          terminal.Signal `json:"signal,omitempty"`
	BusyAtSend      bool            `json:"busy_at_send"`
	Settled         bool            `json:"settled"`
	Matched         bool            `json:"matched"`
	TimedOut        bool            `json:"timed_out"`
	ChildExited     bool            `json:"child_exited"`
	CommandExitCode *int            `json:"command_exit_code,omitzero"`
	started         bool
}

func (r turnReport) Print(p *text.Printer) {
	notices := text.NewPrinter(os.Stderr)
	if r.started {
		notices.Line("docket: started terminal %s", r.Name)
	}
	if r.outputFields.Print(p); r.TimedOut {
		notices.Line("docket: the wait timed out; go on with `docket term wait --name %s`", r.Name)
	}
}

func (c *call) takeTurn(ctx context.Context, t supervisor.Terminal, turn supervisor.Turn) (outcome.Report, error) {
	a, err := t.Take(ctx, turn)
	if err != nil {
		return nil, err
	}
	r := turnReport{
		outputFields: c.outputOf(a.Status, string(a.Output), a.Kept), Sent: turn.Input != nil, Waited: !turn.NoWait, Signal: a.Signal,
		BusyAtSend: a.BusyAtSend, Matched: a.Signal == terminal.Matched, TimedOut: a.Signal == terminal.Timeout,
		ChildExited: a.Status.Now.ExitCode != nil, CommandExitCode: a.CommandExit, started: c.Name == "start",
	}
	r.Settled = r.Waited && !r.Matched && !r.TimedOut && a.Signal != terminal.Exited
	return r, nil
}

func startTerminal(ctx context.Context, c *call) (outcome.Report, error) {
	turn, badTurn := c.turn()
	spec, badSpec := c.terminalSpec(c.Args().Slice())
	store, noStore := terminalStore()
	self, noSelf := os.Executable()
	if err := cmp.Or(badTurn, badSpec, noStore, noSelf); err != nil {
		return nil, err
	}
	process := spawn.Session(self, superviseArg)
	process.Args[0] = os.Args[0]
	t, status, err := store.Start(supervisor.Orders{Name: c.String("name"), Spec: spec, Record: !c.Bool("no-record"), Secrets: c.terminalSecrets(spec)}, process)
	if err != nil {
		return nil, err
	} else if turn.NoWait {
		return turnReport{outputFields: outputFields{Info: status.Info}, started: true}, nil
	}
	turn.Rows, turn.Cols, turn.Until.EvenIfWorking = 0, 0, true
	return c.takeTurn(ctx, t, turn)
}

func sendToTerminal(ctx context.Context, c *call) (outcome.Report, error) {
	const maxInputBytes = 1 << 20
	turn, err := c.turn()
	if err != nil {
		return nil, err
	}
	keys := c.repeated("key")
	turn.Input = &terminal.Input{Text: c.arg(0), Keys: keys, Enter: len(keys) == 0 && !c.Bool("no-newline")}
	if c.Bool("stdin") {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, maxInputBytes+1))
		if err != nil {
			return nil, err
		} else if len(data) > maxInputBytes || c.NArg() > 0 {
			return nil, usageError("give it in one way, and at most 1 MiB at once", "too much text to send")
		}
		turn.Input.Text = string(bytes.TrimRight(data, "\r\n"))
	}
	return onTerminal(func(ctx context.Context, c *call, t supervisor.Terminal) (outcome.Report, error) {
		return c.takeTurn(ctx, t, turn)
	})(ctx, c)
}

type readReport struct {
	outputFields
	supervisor.Missing
	IdleMS      int64  `json:"idle_ms"`
	ChildBusy   bool   `json:"child_busy"`
	GrepMatches *int   `json:"grep_matches,omitzero"`
	GrepError   string `json:"grep_error,omitempty"`
}

func (r readReport) Print(p *text.Printer) {
	if r.outputFields.Print(p); r.GrepError != "" {
		text.NewPrinter(os.Stderr).Line("docket: --grep: %s", r.GrepError)
	}
}

func readTerminal(_ context.Context, c *call, t supervisor.Terminal) (outcome.Report, error) {
	// besideScreen is how much output comes with a screen, unless more is asked for.
	const besideScreen = 16 << 10
	bounds, err := c.bounds()
	if err != nil {
		return nil, err
	}
	status, err := t.Status()
	if err != nil {
		return nil, err
	}
	from, to, skipped := c.Int64("since"), status.Now.Cursor, int64(0)
	var r readReport
	keeper := terminal.NewKeeper(bounds)
	var raw bytes.Buffer
	switch {
	case c.IsSet("grep"):
		pattern, bad := regexp.Compile(c.String("grep"))
		if r.GrepMatches = new(0); bad != nil {
			r.GrepError = bad.Error()
		} else if r.Missing, err = t.Copy(&raw, from, to); err == nil {
			*r.GrepMatches, err = supervisor.Grep(keeper, &raw, pattern, int(c.Int64("context")))
		}
	case c.Bool("screen") && !c.IsSet("since") && bounds == terminal.Bounds{} && to > 2*besideScreen:
		_, err = t.Copy(&raw, to-2*besideScreen, to)
		n, _ := keeper.Write(terminal.LastWhole(raw.Bytes(), besideScreen))
		skipped = to - int64(n)
	default:
		r.Missing, err = t.Copy(keeper, from, to)
	}
	kept := keeper.Kept()
	kept.OmittedBytes, kept.Truncated = kept.OmittedBytes+skipped, kept.Truncated || skipped > 0
	idle := time.Since(status.Now.LastOutput)
	r.outputFields, r.IdleMS = c.outputOf(status, kept.Text, kept), idle.Milliseconds()
	r.ChildBusy = status.Info.State == supervisor.Running && idle < terminal.DefaultSettle
	return r, err
}

func attachTerminal(ctx context.Context, c *call, t supervisor.Terminal) (outcome.Report, error) {
	rows, cols, err := c.needPerson()
	if err != nil {
		return nil, err
	}
	a, err := t.Attach(ctx, rows, cols)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	defer context.AfterFunc(ctx, a.Detach)()
	restore, err := relayPerson(a, a.Detach)
	if err != nil {
		return nil, err
	}
	_, _ = io.Copy(c.display(), a) // however it ends, the status below says how things stand
	// Leave the alternate screen, mouse reports, pastes, key modes, a hidden cursor and colours behind.
	_, _ = c.display().WriteString("\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?1l\x1b>\x1b[?25h\x1b[m\r\n")
	restore()
	return describeTerminal(t.Status())
}

type terminalReport struct {
	supervisor.Info
	IdleMS   int64  `json:"idle_ms"`
	LastLine string `json:"last_line"`
}

func summarize(s supervisor.Status) terminalReport {
	return terminalReport{s.Info, time.Since(s.Now.LastOutput).Milliseconds(), terminal.LastLine(s.Now.Screen)}
}

func describeTerminal(s supervisor.Status, err error) (outcome.Report, error) {
	if err != nil {
		return nil, err
	}
	return summarize(s), nil
}

func terminalState(i supervisor.Info) string {
	line := "terminal " + i.Name + ": " + string(i.State)
	if i.ExitCode != nil {
		line += fmt.Sprintf(", exit code %d", *i.ExitCode)
	}
	if i.Fault != "" {
		line += "; its evidence is not whole: " + i.Fault
	}
	return line
}

func (r terminalReport) Print(p *text.Printer) { p.Line("%s", terminalState(r.Info)) }

type terminalsReport struct {
	Sessions    []terminalReport `json:"sessions"`
	allProjects bool
}

func listTerminals(_ context.Context, c *call) (outcome.Report, error) {
	store, err := terminalStore()
	if err != nil {
		return nil, err
	}
	r := terminalsReport{allProjects: c.Bool("all-projects")}
	for _, s := range store.List(r.allProjects, c.Bool("archived")) {
		r.Sessions = append(r.Sessions, summarize(s))
	}
	return r, nil
}

func (r terminalsReport) Print(p *text.Printer) {
	if len(r.Sessions) == 0 {
		p.Line("No terminals. Start one with `docket term start -- bash`.")
	}
	var rows [][]any
	for _, s := range r.Sessions {
		row := []any{s.Name, string(s.State), text.Clip(policy.Quote(s.Command), 40), "idle " + text.Duration(s.IdleMS), text.Clip(s.LastLine, 40)}
		if r.allProjects {
			row = append(row, s.Project)
		}
		rows = append(rows, row)
	}
	p.Table("", rows)
}
