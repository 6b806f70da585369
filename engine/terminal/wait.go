package terminal

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"example.com/docket/engine/terminal/parse"
	"example.com/docket/engine/terminal/screen"
)

// The defaults of Until.
const (
	DefaultSettle  = 800 * time.Millisecond
	DefaultTimeout = 2 * time.Minute
)

const (
	// maxMatchBytes is the longest match that is sure to be found.
	maxMatchBytes = 32 << 10
	// echoPatience is how long an echo may take before any output counts as an answer.
	echoPatience = 500 * time.Millisecond
	// screenHistory is how many lines above the screen a pattern is tried on.
	screenHistory = 100
)

// A Signal is what ended a wait.
type Signal string

// The signals, from the surest to the least sure.
const (
	Exited  Signal = "exit"    // the program ended
	Matched Signal = "pattern" // the pattern was seen
	Blocked Signal = "blocked" // the program is blocked on this terminal and nothing else
	Marked  Signal = "mark"    // it turned on bracketed paste, or sent OSC 133
	Prompt  Signal = "prompt"  // the cursor rests after what looks like a prompt
	Silence Signal = "silence" // it answered, then printed nothing for a while
	Timeout Signal = "timeout"
)

// Until says when a wait ends, and how much output it returns.
type Until struct {
	// Pattern, if set, stands in place of every signal but exit and timeout.
	Pattern *regexp.Regexp
	// Settle is the length of a silence.
	Settle, Timeout time.Duration
	// EvenIfWorking lets silence end the wait for a program that may never read, such as a server.
	EvenIfWorking bool
	Bounds
}

// A Result is the output since the last input, and why the wait for it ended.
type Result struct {
	Snapshot
	Kept
	Signal     Signal
	BusyAtSend bool
	// CommandExit is the exit code that a shell gave through OSC 133 in this turn.
	CommandExit *int
}

// A turn is the terminal as it stood at the last input.
type turn struct {
	at             time.Time
	cursor         int64
	marks          screen.Marks
	prompt, screen string
	text           string
	submitted      bool
}

// An activity is what the foreground processes are doing.
type activity int

const (
	working   activity = iota // none is waiting for this terminal
	unknown                   // the system does not say
	listening                 // one waits for it among other things, as event loops and relays do
	blocked                   // one waits for it alone
)

// Send types input and waits for the answer. A timeout is a result, not an error.
func (s *Session) Send(ctx context.Context, in Input, until Until) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(until.Timeout, DefaultTimeout))
	defer cancel()
	w := newWatcher(until)
	busy, err := s.begin(ctx, in, w)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.forget(w)
		return Result{}, err
	}
	result := s.await(ctx, w)
	result.BusyAtSend = busy
	return result, nil
}

// Wait waits for the answer to the last input, or for the program's first prompt.
func (s *Session) Wait(ctx context.Context, until Until) Result {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(until.Timeout, DefaultTimeout))
	defer cancel()
	w := newWatcher(until)
	s.mu.Lock()
	s.watch(w)
	s.mu.Unlock()
	return s.await(ctx, w)
}

// A watcher follows one turn's output. The session's lock guards it.
type watcher struct {
	OutputFunc
	Until
	turn
	keeper *Keeper
	missed int64
	wake   chan struct{}
	// window holds the output that is still to be searched, after what a match may begin in.
	window                          []byte
	fresh                           bool
	newline                         bool
	echoed, answered, said, matched bool
	// screenSeen is the cursor at which the screen was last searched.
	screenSeen int64
}

func newWatcher(until Until) *watcher {
	w := &watcher{Until: until, keeper: NewKeeper(until.Bounds), wake: make(chan struct{}, 1)}
	w.OutputFunc = func(p []byte) {
		_, _ = w.keeper.Write(p)
		w.newline = w.newline || bytes.IndexByte(p, '\n') >= 0
		if !w.matched && (w.Pattern != nil || !w.answered) {
			if w.window, w.fresh = append(w.window, p...), true; len(w.window) > 8*maxMatchBytes {
				w.search()
			}
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return w
}

func (s *Session) watch(w *watcher) {
	w.turn, w.screenSeen = s.turn, s.turn.cursor
	since := min(s.cursor-w.cursor, int64(len(s.recent)))
	w.missed = s.cursor - w.cursor - since
	w.Output(s.recent[len(s.recent)-int(since):])
	s.observers = append(s.observers, w)
}

func (s *Session) await(ctx context.Context, w *watcher) Result {
	signal := s.judge(w)
	for pause := 100 * time.Microsecond; signal == ""; signal = cmp.Or(s.judge(w), signal) {
		// The kernel does not say when a process blocks, so look soon after output, then ever less often.
		select {
		case <-w.wake:
			pause = 100 * time.Microsecond
			time.Sleep(min(time.Since(w.at)/20, 10*time.Millisecond))
		case <-time.After(pause):
			pause = min(2*pause, 25*time.Millisecond)
		case <-s.done:
		case <-ctx.Done():
			signal = Timeout
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(w)
	result := Result{Snapshot: s.snapshot(), Kept: w.keeper.Kept(), Signal: signal}
	result.OmittedBytes += w.missed
	result.Truncated = result.Truncated || w.missed > 0
	if marks := s.screen.Marks(); marks.Commands > w.marks.Commands && marks.ExitCode >= 0 {
		result.CommandExit = &marks.ExitCode
	}
	return result
}

// judge returns the signal that ends the wait now, or "".
func (s *Session) judge(w *watcher) Signal {
	s.mu.Lock()
	before := s.cursor
	s.mu.Unlock()
	state := working
	if w.Pattern == nil {
		state = s.probe()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	more, _ := s.take()
	w.search()
	if w.Pattern != nil && !w.matched && w.screenSeen != s.cursor {
		w.screenSeen = s.cursor
		w.matched = w.count(s.screen.Unwrapped(screenHistory)) > w.count(w.screen)
	}
	marks := s.screen.Marks()
	silent := min(time.Since(s.lastOutput), time.Since(w.at)) >= cmp.Or(w.Settle, DefaultSettle)
	switch {
	case w.matched:
		return Matched
	case s.exited:
		return Exited
	case w.Pattern != nil, more, s.cursor != before: // what was probed may be out of date
		return ""
	case state == blocked:
		return Blocked
	case silent && w.EvenIfWorking:
		return Silence
	case state == working:
		return ""
	case marks.PasteEnabled > w.marks.PasteEnabled, marks.Prompts > w.marks.Prompts, marks.Commands > w.marks.Commands:
		return Marked
	case (w.newline || w.cursor == 0 && w.text == "") && s.atPrompt(w.prompt):
		return Prompt
	case silent && (!w.submitted || w.answered):
		return Silence
	}
	return ""
}

// atPrompt reports whether the last prompt has come back, or another stands with a space after it.
func (s *Session) atPrompt(last string) bool {
	line := s.promptLine()
	_, col := s.screen.Cursor()
	return line != "" && (line == last || col == len([]rune(line))+1) && LooksLikePrompt(line)
}

// promptLine returns the cursor's line, if the cursor is at the end of all that the screen shows.
func (s *Session) promptLine() string {
	lines := s.screen.Lines()
	row, col := s.screen.Cursor()
	if s.screen.Modes().Alternate || row >= len(lines) || col < len([]rune(lines[row])) || strings.Join(lines[row+1:], "") != "" {
		return ""
	}
	return lines[row]
}

// search looks through new output for the echo, an answer and the pattern.
func (w *watcher) search() {
	late := time.Since(w.at) > echoPatience
	if !w.fresh && (w.echoed || !late) {
		return
	}
	// A line editor wraps its echo with a space and a carriage return.
	text := parse.Clean(strings.NewReplacer(" \r\n", " \n", " \r", "").Replace(string(w.window)))
	squeezed := squeeze(text)
	w.said = w.said || squeezed != ""
	if _, after, found := strings.Cut(squeezed, squeeze(w.text)); found {
		w.echoed, w.answered = true, w.answered || after != ""
	} else if late || w.echoed {
		w.echoed, w.answered = true, w.said
	}
	if w.Pattern != nil && !w.matched {
		w.matched = w.Pattern.MatchString(w.withoutInput(text))
	}
	w.window, w.fresh = append(w.window[:0], LastWhole(w.window, maxMatchBytes)...), false
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

func (w *watcher) count(text string) int {
	return len(w.Pattern.FindAllStringIndex(w.withoutInput(text), -1))
}

// withoutInput removes each copy of the input, and the start of an echo that is still arriving.
func (w *watcher) withoutInput(text string) string {
	for line := range strings.FieldsFuncSeq(w.text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if line = strings.TrimSpace(line); len(line) < minCopyBytes {
			// So short a text is also part of other words: only a line's end can be its echo.
			text = strings.Replace(text, line+"\n", "\n", 1)
			continue
		}
		text = strings.ReplaceAll(text, line, "")
		for n := min(len(line), len(text)); n > 0 && !w.echoed; n-- {
			if rest, cut := strings.CutSuffix(text, line[:n]); cut {
				text = rest
				break
			}
		}
	}
	return text
}

const minCopyBytes = 4
