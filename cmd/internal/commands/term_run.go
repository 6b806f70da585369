package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/missions"
	"example.com/docket/missions/document"
	"github.com/urfave/cli/v3"
	"golang.org/x/term"
)

func termRunCommands() []command {
	runFlags := func() []cli.Flag {
		return launchFlags(sizeFlags(boundsFlags(secondsFlag("timeout", "end it after `SECONDS` (default: 30)"), screenFlag(),
			switchFlag("separate-streams", "put standard error on a pipe, and report it apart"))...)...)
	}
	return []command{{
		name: "run", args: "COMMAND...", summary: "Run a program on a terminal, and exit as it does",
		example: "docket term run --tail 20 -- npm test", flags: runFlags(),
		run: func(_ context.Context, c *call) (outcome.Report, error) {
			return c.runOnTerminal(c.Args().Slice(), nil)
		},
	}, {
		name: "script", args: "FILE COMMAND...", summary: "Run a program, and answer it from a script of waits, keys and pauses",
		example: "docket term script answers.toml -- npm init", flags: runFlags(), run: playScript,
	}, {
		name: "watch", args: "COMMAND...", summary: "Use a program yourself, while its output is logged",
		example: "docket term watch --log session.ndjson -- vim",
		flags: launchFlags(textFlag("log", "write JSON lines to `FILE` (default: a private temporary one)"),
			secondsFlag("timeout", "end it after `SECONDS`"), secondsFlag("idle-timeout", "end it after `SECONDS` without output or keys")),
		run: watchTerminal,
	}}
}

// timeoutExit is the code that timeout(1) gives.
const timeoutExit = 124

// A termEnding is how a program that was run to its end got there.
type termEnding struct {
	Command     []string `json:"command"`
	ExitCode    int      `json:"exit_code"`
	DurationMS  int64    `json:"duration_ms"`
	TimedOut    bool     `json:"timed_out"`
	TimeoutKind string   `json:"timeout_kind,omitempty"`
	// LaunchError says why it never started.
	LaunchError string `json:"launch_error,omitempty"`
	Run         string `json:"run,omitempty"`
	last        terminal.Snapshot
}

func (e termEnding) printNotices() {
	if p := text.NewPrinter(os.Stderr); e.TimedOut {
		p.Line("docket: ended by its %s", strings.ReplaceAll(e.TimeoutKind, "_", " "))
	} else if e.LaunchError != "" {
		p.Line("docket: %s", e.LaunchError)
	}
}

// A vigil sees one program through to its end.
type vigil struct {
	spec          terminal.Spec
	timeout, idle time.Duration
	// drive runs beside the program, which its error ends.
	drive func(context.Context, *terminal.Session) error
	// note hears of the start, interruptions and timeouts.
	note func(logLine)
}

func (c *call) keepVigil(v vigil) (end termEnding, err error) {
	var record *runner.TerminalRecord
	if !c.Bool("no-record") {
		h, err := c.createHome()
		if err == nil {
			record, err = h.RecordTerminal(filepath.Base(v.spec.Argv[0]), v.spec, c.terminalSecrets(v.spec))
		}
		if err != nil {
			return end, err
		}
		v.spec.Observers = append(v.spec.Observers, record)
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	terminal.AdoptOrphans()
	began, stopped := time.Now(), false
	end.Command = v.spec.Argv
	session, err := terminal.Start(v.spec)
	if e, ok := errors.AsType[*terminal.Error](err); ok && e.Exit != 0 {
		end.ExitCode, end.LaunchError, err = e.Exit, e.Message+"; "+e.Next, nil
	} else if err != nil {
		return termEnding{}, err
	} else {
		go session.ReapOrphans()
		v.note(logLine{Event: "start", Command: end.Command, Pid: session.Pid()})
		stopped, err = v.await(session, signals, &end)
		end.last = session.Snapshot()
		end.ExitCode = *end.last.ExitCode
	}
	end.DurationMS = time.Since(began).Milliseconds()
	if record != nil {
		err = errors.Join(err, record.Close(end.ExitCode, stopped))
		end.Run = record.Run()
	}
	if end.TimedOut {
		end.ExitCode = timeoutExit
	}
	v.note(logLine{Event: "exit", ExitCode: &end.ExitCode})
	c.exit = outcome.Exit(end.ExitCode)
	return end, err
}

func (v vigil) await(session *terminal.Session, signals <-chan os.Signal, end *termEnding) (stopped bool, err error) {
	const forever, insistence, grace = 100 * document.MaxDuration, 5 * time.Second, time.Second
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	driven := make(chan error, 1)
	go func() { driven <- v.drive(ctx, session) }()
	deadline, idle := time.After(cmp.Or(v.timeout, forever)), time.NewTimer(cmp.Or(v.idle, forever))
	var interrupted time.Time
	for !stopped {
		select {
		case <-session.Done():
			if driven != nil {
				err = <-driven
			}
			return false, err
		case err = <-driven:
			driven, stopped = nil, err != nil
		case sig := <-signals:
			v.note(logLine{Event: "interrupted"})
			session.Signal(sig.(syscall.Signal))
			stopped, interrupted = time.Since(interrupted) < insistence, time.Now()
		case <-deadline:
			end.TimeoutKind, stopped = "timeout", true
		case <-idle.C:
			now := session.Snapshot()
			if left := v.idle - min(time.Since(now.LastOutput), time.Since(now.LastInput)); left > 0 {
				idle.Reset(left)
			} else {
				end.TimeoutKind, stopped = "idle_timeout", true
			}
		}
	}
	if end.TimedOut = end.TimeoutKind != ""; end.TimedOut {
		v.note(logLine{Event: end.TimeoutKind})
	}
	session.StopWithin(grace)
	return true, err
}

// A logLine is one line of watch's log, or of run's stream.
type logLine struct {
	Event    string    `json:"event"`
	Time     time.Time `json:"ts"`
	Command  []string  `json:"command,omitzero"`
	Pid      int       `json:"pid,omitzero"`
	Bytes    int       `json:"bytes,omitzero"`
	Text     string    `json:"text,omitempty"`
	ExitCode *int      `json:"exit_code,omitzero"`
}

// logTo makes v write its lines to w, the start first, and returns a way to learn the first failure.
func (v *vigil) logTo(w io.Writer) (failure func() error) {
	var mu sync.Mutex
	var failed error
	started := make(chan struct{})
	v.note = func(line logLine) {
		mu.Lock()
		defer mu.Unlock()
		line.Time = time.Now().UTC()
		if failed = cmp.Or(failed, outcome.WriteJSON(w, line)); line.Event == "start" {
			close(started)
		}
	}
	note := v.note
	v.spec.Observers = append(v.spec.Observers, terminal.OutputFunc(func(p []byte) {
		<-started
		note(logLine{Event: "output", Bytes: len(p), Text: string(p)})
	}))
	return func() error { return failed }
}

type termRunReport struct {
	termEnding
	RawOutput      string  `json:"raw_output"`
	CleanOutput    string  `json:"clean_output"`
	CleanStdout    *string `json:"clean_stdout,omitzero"`
	CleanStderr    *string `json:"clean_stderr,omitzero"`
	PromptDetected bool    `json:"prompt_detected"`
	terminal.Kept
	screenFields
}

func (r termRunReport) Print(p *text.Printer) {
	r.printOr(p, r.CleanOutput)
	if r.OmittedLines > 0 {
		text.NewPrinter(os.Stderr).Line("docket: %s omitted", text.Count(r.OmittedLines, "earlier line"))
	}
	r.printNotices()
}

func playScript(_ context.Context, c *call) (outcome.Report, error) {
	path := c.arg(0)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, usageError("name the script's file first, then -- and the command", "%v", err)
	}
	script, err := missions.ReadScript(path, data)
	if err == nil {
		err = terminal.CheckScript(script)
	}
	if err != nil {
		return nil, err
	}
	return c.runOnTerminal(c.Args().Tail(), func(ctx context.Context, s *terminal.Session) error { return s.Play(ctx, script) })
}

func (c *call) runOnTerminal(argv []string, drive func(context.Context, *terminal.Session) error) (outcome.Report, error) {
	bounds, err := c.bounds()
	if err != nil {
		return nil, err
	}
	v := vigil{timeout: cmp.Or(parseSeconds(c.String("timeout")), 30*time.Second), drive: drive, note: func(logLine) {}}
	if v.spec, err = c.terminalSpec(argv); err != nil {
		return nil, err
	}
	if drive == nil {
		v.drive = typeStandardInput
	}
	output, stderr := terminal.NewKeeper(bounds), terminal.NewKeeper(bounds)
	v.spec.Observers = []terminal.Observer{terminal.OutputFunc(func(p []byte) { _, _ = output.Write(p) })}
	if c.Bool("separate-streams") {
		v.spec.Stderr = stderr
	}
	if c.stream {
		v.logTo(os.Stdout) // if it fails, so does the envelope after it
	}
	end, err := c.keepVigil(v)
	if end.Command == nil {
		return nil, err
	}
	r := termRunReport{termEnding: end, Kept: output.Kept(), screenFields: c.screenOf(end.last, true)}
	r.RawOutput, r.CleanOutput = r.Text, parse.Clean(r.Text)
	r.PromptDetected = terminal.LooksLikePrompt(r.CleanOutput)
	if v.spec.Stderr != nil {
		kept := stderr.Kept()
		r.CleanStdout, r.CleanStderr = new(r.CleanOutput), new(parse.Clean(kept.Text))
		r.RawOutput, r.CleanOutput, r.Truncated = r.RawOutput+kept.Text, r.CleanOutput+*r.CleanStderr, r.Truncated || kept.Truncated
	}
	return r, err
}

// typeStandardInput types what is piped in, then its end. With nothing piped in, a
// program that asks a question is left waiting, so that the question can be reported.
func typeStandardInput(_ context.Context, s *terminal.Session) error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	refused := make(chan error, 1)
	go func() {
		blocks, end := bufio.NewScanner(os.Stdin), ""
		blocks.Buffer(make([]byte, typedBlockBytes), typedBlockBytes)
		blocks.Split(scanWholeLines)
		for blocks.Scan() {
			if end = "\x04"; !strings.HasSuffix(blocks.Text(), "\n") {
				end += end // the first only hands over the unfinished line
			}
			_, err := s.Write(blocks.Bytes())
			if e, ok := errors.AsType[*terminal.Error](err); ok && e.Code == "line_too_long" {
				refused <- err
			}
			if err != nil {
				return
			}
		}
		if end != "" {
			// A change of the terminal's mode would swallow an early end of input.
			s.Wait(context.Background(), terminal.Until{Timeout: document.MaxDuration, Bounds: terminal.Bounds{Tail: 1}})
			_, _ = s.Write([]byte(end))
		}
	}()
	select {
	case err := <-refused:
		return err
	case <-s.Done():
		return nil
	}
}

const typedBlockBytes = 64 << 10

// scanWholeLines gives all the whole lines that have arrived, so that a large input makes few events.
func scanWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	n := bytes.LastIndexByte(data, '\n') + 1
	if n == 0 && (atEOF || len(data) == typedBlockBytes) {
		n = len(data)
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

type watchReport struct {
	termEnding
	LogPath string `json:"log_path"`
}

func (r watchReport) Print(*text.Printer) {
	r.printNotices()
	text.NewPrinter(os.Stderr).Line("docket: the log is %s", r.LogPath)
}

func watchTerminal(_ context.Context, c *call) (outcome.Report, error) {
	spec, err := c.terminalSpec(c.Args().Slice())
	if err == nil {
		spec.Rows, spec.Cols, err = c.needPerson()
	}
	if err != nil {
		return nil, err
	}
	var log *os.File
	if c.IsSet("log") {
		log, err = os.OpenFile(c.String("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	} else {
		log, err = os.CreateTemp("", "docket-watch-*.ndjson")
	}
	if err != nil {
		return nil, usageError("give --log a file that you can write", "%v", err)
	}
	defer log.Close()
	spec.Relayed = true
	spec.Observers = []terminal.Observer{terminal.OutputFunc(func(p []byte) { _, _ = c.display().Write(p) })}
	v := vigil{spec: spec, timeout: parseSeconds(c.String("timeout")), idle: parseSeconds(c.String("idle-timeout"))}
	unlogged := v.logTo(log)
	// The keyboard is raw before the program's first word, and restored after its last.
	keys := &lateKeyboard{ready: make(chan struct{})}
	restore, err := relayPerson(keys, nil)
	if err != nil {
		return nil, err
	}
	v.drive = func(_ context.Context, s *terminal.Session) error {
		keys.session = s
		close(keys.ready)
		return nil
	}
	end, err := c.keepVigil(v)
	if restore(); end.Command == nil {
		return nil, err
	}
	return watchReport{end, log.Name()}, errors.Join(err, unlogged())
}

// A lateKeyboard holds keys back until there is a session for them.
type lateKeyboard struct {
	ready   chan struct{}
	session *terminal.Session
}

func (k *lateKeyboard) Write(p []byte) (int, error) { <-k.ready; return k.session.Write(p) }
func (k *lateKeyboard) Resize(rows, cols int) error { <-k.ready; return k.session.Resize(rows, cols) }
