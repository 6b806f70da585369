package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/engine/terminal/screen"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/redact"
)

const (
	// A stretch of output lasts for stretchTime, and its ends are kept, stretchBytes in all.
	stretchTime  = 250 * time.Millisecond
	stretchBytes = 256 << 10
	// flushDelay is the most that a crash can lose.
	flushDelay = time.Second
)

// A TerminalRecord observes a terminal, and keeps it as a run.
type TerminalRecord struct {
	// home is nil for a step's terminal, which is stored with its outcome.
	home     *Home
	subject  Subject
	redactor *redact.Redactor
	began    time.Time

	flushing sync.Mutex
	opened   *event.TerminalOpened
	run      string
	stored   storedOutput

	mu sync.Mutex
	// output redacts across reads. The screen is drawn from what it lets through.
	output    io.WriteCloser
	screen    *screen.Screen
	stretches []*stretch
	// open is the last of them, while it may still grow.
	open  *stretch
	timer *time.Timer
	// room bounds the output that a step's terminal holds, and omitted counts the stretches that went.
	room, omitted int
}

type stretch struct {
	event.TerminalObserved
	began  time.Time
	input  string
	output capture
	screen string
}

// RecordTerminal prepares a run for spec. secrets names the variables to redact.
func (h *Home) RecordTerminal(name string, spec terminal.Spec, secrets []string) (*TerminalRecord, error) {
	redactor, err := newRedactor(&missions.Plan{}, secrets...)
	if err != nil {
		return nil, err
	}
	for _, entry := range spec.Env {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(secrets, name) {
			err = errors.Join(err, redactor.Add(map[string]string{name: value}))
		}
	}
	t := &TerminalRecord{
		home: h, redactor: redactor, began: time.Now(),
		subject: Subject{Key: "terminal " + rand.Text(), Name: redactor.String("terminal " + name), Dir: spec.Dir, NoTree: true},
		opened:  &event.TerminalOpened{Rows: cmp.Or(spec.Rows, terminal.DefaultRows), Cols: cmp.Or(spec.Cols, terminal.DefaultCols)},
	}
	for _, word := range spec.Argv {
		t.opened.Command = append(t.opened.Command, redactor.String(word))
	}
	t.screen, t.output = screen.New(t.opened.Rows, t.opened.Cols), redactor.Writer(redactedOutput{t})
	return t, err
}

type redactedOutput struct{ *TerminalRecord }

func (t redactedOutput) Write(p []byte) (int, error) {
	if t.open == nil || t.open.input == "" && time.Since(t.open.began) > stretchTime {
		t.begin()
	}
	_, _ = t.screen.Write(p)
	t.screen.TakeReplies()
	return t.open.output.Write(p)
}

func (t *TerminalRecord) begin() *stretch {
	t.seal()
	t.open = &stretch{began: time.Now(), output: capture{limit: stretchBytes}}
	t.open.AtMS = time.Since(t.began).Milliseconds()
	if t.home == nil {
		t.makeRoom()
	}
	t.stretches = append(t.stretches, t.open)
	t.flushSoon()
	return t.open
}

func (t *TerminalRecord) flushSoon() {
	if t.timer == nil && t.home != nil {
		t.timer = time.AfterFunc(flushDelay, func() { _, _ = t.Flush() }) // what fails is kept for the next
	}
}

// seal ends the open stretch, and masks its input unless the output shows it anyway.
func (t *TerminalRecord) seal() {
	s := t.open
	if t.open = nil; s == nil {
		return
	}
	if s.input != "" && (s.Masked || !echoed(s.input, string(s.output.head))) {
		s.input, s.Masked = "", true
	}
}

// echoed reports whether output shows each line of input, in order.
func echoed(input, output string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	// Typed key by key, a password could be found in any repainted screen.
	if !strings.ContainsAny(input, "\r\n") {
		return squeeze(terminal.Typed(input)) == ""
	}
	rest, found := squeeze(parse.Clean(output)), true
	for line := range strings.FieldsFuncSeq(input, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if _, rest, found = strings.Cut(rest, squeeze(terminal.Typed(line))); !found {
			break
		}
	}
	return found
}

// Output implements terminal.Observer.
func (t *TerminalRecord) Output(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.output.Write(p) // into memory
}

// Input implements terminal.Observer.
func (t *TerminalRecord) Input(p []byte, hidden bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if bytes.ContainsAny(p, "\r\n") {
		t.noteScreen()
	}
	s := t.begin()
	s.input, s.Masked = t.redactor.String(string(p)), hidden
}

func (t *TerminalRecord) noteScreen() {
	if t.open == nil {
		t.begin()
	}
	t.open.screen = t.redactor.String(t.screen.Unwrapped(0))
}

// Resize implements terminal.Observer.
func (t *TerminalRecord) Resize(rows, cols int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if oldRows, oldCols := t.screen.Size(); rows != oldRows || cols != oldCols {
		t.screen.Resize(rows, cols)
		s := t.begin()
		s.Rows, s.Cols = rows, cols
	}
	t.flushSoon()
}

// Flush stores what has been seen, and returns the run's id.
func (t *TerminalRecord) Flush() (string, error) { return t.flush(nil) }

// Close stores the rest, and completes the run.
func (t *TerminalRecord) Close(exitCode int, stopped bool) error {
	_, err := t.flush(&event.TerminalClosed{ExitCode: exitCode, Stopped: stopped})
	return err
}

// Run returns the run's id, once anything has been stored.
func (t *TerminalRecord) Run() string {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	return t.run
}

// due returns the stretches that have ended.
func (t *TerminalRecord) due(closing bool) []*stretch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if closing {
		_ = t.output.Close() // into memory
		t.noteScreen()
	}
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	switch s := t.open; {
	case s == nil:
	case closing || time.Since(s.began) > flushDelay/2:
		t.seal()
	default: // its echo may be on the way
		t.flushSoon()
	}
	if t.open != nil {
		return slices.Clone(t.stretches[:len(t.stretches)-1])
	}
	return slices.Clone(t.stretches)
}

func (t *TerminalRecord) flush(closed *event.TerminalClosed) (string, error) {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	due := t.due(closed != nil)
	if len(due) == 0 && t.opened == nil && closed == nil {
		return t.run, nil
	}
	var stored storedOutput
	run, err := t.home.Observe(context.Background(), t.subject, func(r Recorder) (err error) {
		stored = t.stored // a commit that fails must leave it as it was
		if t.opened != nil {
			err = r.Record(t.home.Actor, t.opened)
		}
		for _, s := range due {
			if err == nil {
				err = s.record(r, t.home.Actor, &stored)
			}
		}
		if err == nil {
			err = stored.trim(r)
		}
		if err != nil || closed == nil {
			return err
		}
		r.b.stopping = true
		return errors.Join(r.Record(runnerActor, closed), r.Record(runnerActor, &event.RunCompleted{}))
	})
	if err != nil {
		return t.run, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.run, t.opened, t.stored, t.stretches = run, nil, stored, slices.Delete(t.stretches, 0, len(due))
	return run, nil
}

func (s *stretch) record(r Recorder, actor string, stored *storedOutput) error {
	p, err := s.store(r, func(hash chain.Hash, output []byte) error { return stored.put(r, hash, output) })
	if err != nil || p == (event.TerminalObserved{AtMS: p.AtMS}) {
		return err
	}
	return r.Record(actor, &p)
}

// store keeps the stretch's blobs, and describes it.
func (s *stretch) store(r Recorder, putOutput func(chain.Hash, []byte) error) (p event.TerminalObserved, err error) {
	p = s.TerminalObserved
	var output []byte
	if output, p.Output = s.output.stream(); p.Output != nil {
		err = putOutput(p.Output.SHA256, output)
	}
	if err == nil {
		p.Input, err = r.Keep([]byte(s.input))
	}
	if err == nil {
		p.Screen, err = r.Keep([]byte(strings.TrimRight(s.screen, "\n")))
	}
	return p, err
}
