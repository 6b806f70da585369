// Package screen keeps what a terminal would show, as text. Where terminals
// differ, it does as tmux does. Colours and other attributes are read and dropped.
//
// Any bytes are safe to write, however they are split: memory is bounded by the
// size, and every parameter is clamped.
package screen

import (
	"slices"
	"strings"
)

// Limits on a screen.
const (
	MaxRows, MaxCols = 300, 1000
	// Scrollback is how many lines are kept above the top row.
	Scrollback = 1000
)

// A Screen is an [io.Writer]. One goroutine at a time may use it.
type Screen struct {
	rows, cols int
	lines      []line
	// primary holds the ordinary screen while the alternate one is shown.
	primary []line
	history []line // a ring, whose oldest line is at next once it is full
	next    int

	cursor
	saved             cursor
	savedForAlternate *cursor
	top, bottom       int // the scrolling region's rows, both included
	tabs              []bool
	modes             Modes
	insert, noWrap    bool
	last              rune // for REP

	clusters []string
	interned map[string]cell
	// frame is the text as it was when a synchronized update began.
	frame   []string
	replies []byte
	marks   Marks
	parser
}

// A cursor's x is cols once the last column has been written: the wrap is put off
// until there is more to write.
type cursor struct {
	x, y     int
	origin   bool
	graphics [2]bool // whether G0 and G1 are the line-drawing set
	shift    int
}

// Modes are those that change what a key sends, or tell what the program is doing.
type Modes struct {
	ApplicationCursor bool
	BracketedPaste    bool
	Alternate         bool
	// Updating says that a synchronized update has begun and not ended.
	Updating bool
}

// Marks count the signs by which programs show that they have put up a prompt.
type Marks struct {
	// PasteEnabled counts the times that bracketed paste was turned on.
	PasteEnabled int
	// Prompts counts OSC 133 A, and Commands OSC 133 D.
	Prompts, Commands int
	// ExitCode is the one that the last D gave, or -1.
	ExitCode int
}

// New returns a blank screen. The size is clamped to the limits.
func New(rows, cols int) *Screen {
	s := &Screen{marks: Marks{ExitCode: -1}}
	s.Resize(rows, cols)
	return s
}

// Size returns the rows and columns.
func (s *Screen) Size() (rows, cols int) { return s.rows, s.cols }

// Cursor returns the cursor's row and column, from 0.
func (s *Screen) Cursor() (row, col int) { return s.y, min(s.x, s.cols-1) }

// Modes returns the modes in force.
func (s *Screen) Modes() Modes { return s.modes }

// Marks returns the marks so far.
func (s *Screen) Marks() Marks { return s.marks }

// TakeReplies returns the answers to the program's queries since the last call.
// They belong on the program's input.
func (s *Screen) TakeReplies() []byte {
	replies := s.replies
	s.replies = nil
	return replies
}

// Resize changes the size. Lines are cut, not wrapped again, and the cursor's stays in view.
func (s *Screen) Resize(rows, cols int) {
	rows, cols = min(max(rows, 1), MaxRows), min(max(cols, 1), MaxCols)
	if above := s.y + 1 - rows; above > 0 {
		s.top, s.bottom = 0, s.rows-1
		s.scrollUp(0, above, true)
		s.y -= above
	}
	if cols != s.cols {
		s.cols = cols
		s.resetTabs()
	}
	s.rows, s.top, s.bottom = rows, 0, rows-1
	fit := func(lines []line) []line {
		lines = append(lines[:min(len(lines), rows)], make([]line, max(rows-len(lines), 0))...)
		for i := range lines {
			lines[i].cut(cols)
		}
		return lines
	}
	if s.lines = fit(s.lines); s.primary != nil {
		s.primary = fit(s.primary)
	}
	s.x = min(s.x, cols)
}

func (s *Screen) resetTabs() {
	const every = 8
	s.tabs = make([]bool, s.cols)
	for x := every; x < s.cols; x += every {
		s.tabs[x] = true
	}
}

// Lines returns each row's text, without trailing spaces. During a synchronized
// update it is the last whole frame.
func (s *Screen) Lines() []string {
	if s.modes.Updating {
		return slices.Clone(s.frame)
	}
	return s.liveLines()
}

func (s *Screen) liveLines() []string {
	rows := make([]string, len(s.lines))
	for i := range s.lines {
		rows[i] = strings.TrimRight(s.text(&s.lines[i]), " ")
	}
	return rows
}

// String returns the rows, without the blank ones at the end.
func (s *Screen) String() string { return strings.TrimRight(strings.Join(s.Lines(), "\n"), "\n") }

// Unwrapped returns the screen after at most above lines of scrollback, with the
// rows that a long line was wrapped over joined again.
func (s *Screen) Unwrapped(above int) string {
	all := slices.Concat(s.history[s.next:], s.history[:s.next])
	all = append(all[len(all)-min(max(above, 0), len(all)):], s.lines...)
	var b strings.Builder
	for i := range all {
		if text := s.text(&all[i]); all[i].wrapped {
			b.WriteString(text)
		} else {
			b.WriteString(strings.TrimRight(text, " ") + "\n")
		}
	}
	return strings.TrimRight(b.String(), "\n")
}

func (s *Screen) text(l *line) string {
	var b strings.Builder
	for _, c := range l.cells {
		switch {
		case c >= firstCluster:
			b.WriteString(s.clusters[c-firstCluster])
		case c != padding:
			b.WriteRune(rune(c))
		}
	}
	return b.String()
}
