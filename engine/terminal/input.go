package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Input is typed in this order: the text, the keys, then Enter.
type Input struct {
	Text  string
	Keys  []string
	Enter bool
}

// pasteGap parts text from Enter for a program that takes both at once for a paste.
const pasteGap = 250 * time.Millisecond

const keyNames = "enter, tab, shift-tab, esc, space, backspace, delete, insert, up, down, left, right, home, end, pageup, pagedown, f1 to f12, ctrl-X, alt-X"

// keyBytes returns what a named key sends.
func keyBytes(name string, applicationCursor bool) (string, error) {
	lower := strings.ToLower(name)
	if final, ok := map[string]string{"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}[lower]; ok {
		if applicationCursor {
			return "\x1bO" + final, nil
		}
		return "\x1b[" + final, nil
	}
	if sent, ok := map[string]string{
		"enter": "\r", "tab": "\t", "shift-tab": "\x1b[Z", "esc": "\x1b", "escape": "\x1b", "space": " ", "backspace": "\x7f",
		"insert": "\x1b[2~", "delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}[lower]; ok {
		return sent, nil
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(lower, "f")); err == nil && lower[0] == 'f' && n >= 1 && n <= 12 {
		return "\x1b" + strings.Fields("OP OQ OR OS [15~ [17~ [18~ [19~ [20~ [21~ [23~ [24~")[n-1], nil
	}
	if key, ok := strings.CutPrefix(lower, "ctrl-"); ok && len(key) == 1 && strings.Contains(`@abcdefghijklmnopqrstuvwxyz[\]^_`, key) {
		return string(rune(key[0] & 0x1f)), nil
	}
	if strings.HasPrefix(lower, "alt-") && len(name) == len("alt-x") {
		return "\x1b" + name[len("alt-"):], nil
	}
	return "", &Error{Code: "unknown_key", Message: fmt.Sprintf("unknown key %q", name), Next: "use " + keyNames}
}

// Type sends input and does not wait for an answer. It reports whether the program
// was busy.
func (s *Session) Type(ctx context.Context, in Input) (busy bool, err error) {
	return s.begin(ctx, in, nil)
}

// begin starts a turn, which w, if any, watches from its first byte.
func (s *Session) begin(ctx context.Context, in Input, w *watcher) (busy bool, err error) {
	s.typing.Lock()
	defer s.typing.Unlock()
	state := s.probe()
	s.mu.Lock()
	modes, text := s.screen.Modes(), in.Text
	for _, name := range in.Keys {
		sent, unknown := keyBytes(name, modes.ApplicationCursor)
		text, err = text+sent, errors.Join(err, unknown)
	}
	if err == nil {
		err = s.checkLines(text)
	}
	if err != nil {
		s.mu.Unlock()
		return false, err
	}
	busy = state == working || state == unknown && time.Since(s.lastOutput) < DefaultSettle
	s.turn = turn{
		at: time.Now(), cursor: s.cursor, marks: s.screen.Marks(), prompt: s.promptLine(), screen: s.screen.Unwrapped(screenHistory),
		text: in.Text, submitted: in.Enter && in.Text != "",
	}
	if w != nil {
		s.watch(w)
	}
	enter := ""
	if in.Enter {
		enter = "\r"
	}
	s.announce(text + enter)
	s.mu.Unlock()
	if in.Enter && text != "" && modes.BracketedPaste && (state == listening || state == unknown) {
		if err := s.write(ctx, text); err != nil {
			return busy, err
		}
		time.Sleep(pasteGap)
		s.mu.Lock()
		s.turn.marks = s.screen.Marks()
		s.mu.Unlock()
		text = ""
	}
	return busy, s.write(ctx, text+enter)
}

// announce shows input to the observers. The caller holds the lock.
func (s *Session) announce(text string) {
	if text == "" {
		return
	}
	canonical, echo := s.localModes()
	for _, o := range s.observers {
		o.Input([]byte(text), canonical && !echo)
	}
}

// localModes returns the terminal's line settings. The caller holds the lock.
func (s *Session) localModes() (canonical, echo bool) {
	t, err := unix.IoctlGetTermios(s.ttyFD, getTermios)
	return err == nil && t.Lflag&unix.ICANON != 0, err == nil && t.Lflag&unix.ECHO != 0
}

// checkLines refuses a line that the kernel would cut without a word.
func (s *Session) checkLines(text string) error {
	if s.exited {
		return errExited
	}
	if canonical, _ := s.localModes(); !canonical {
		return nil
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if len(line) > maxLineBytes {
			return &Error{Code: "line_too_long", Next: "send shorter lines, or put the text in a file",
				Message: fmt.Sprintf("a line has %d bytes, and the terminal now takes at most %d", len(line), maxLineBytes)}
		}
	}
	return nil
}

// Write passes on a person's keys, or a pipe's lines, as they are.
func (s *Session) Write(p []byte) (int, error) {
	s.typing.Lock()
	defer s.typing.Unlock()
	s.mu.Lock()
	err := s.checkLines(string(p))
	if err == nil {
		s.turn = turn{at: time.Now(), cursor: s.cursor, marks: s.screen.Marks()}
		s.announce(string(p))
	}
	s.mu.Unlock()
	if err == nil {
		err = s.write(context.Background(), string(p))
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *Session) write(ctx context.Context, text string) error {
	if text == "" {
		return nil
	}
	deadline, _ := ctx.Deadline()
	_ = s.master.SetWriteDeadline(deadline) // fails only if it is closed, as the write then does
	n, err := s.master.WriteString(text)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &Error{Code: "input_unread", Message: fmt.Sprintf("the program took only %d of %d bytes", n, len(text)), Next: "wait until it reads, then send the rest"}
	case err != nil:
		return errExited
	}
	return nil
}
