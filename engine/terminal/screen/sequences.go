package screen

import (
	"fmt"
	"strconv"
	"strings"
)

func (s *Screen) control(b byte) {
	const shiftOut, shiftIn = 0x0e, 0x0f
	switch b {
	case '\r':
		s.x = 0
	case '\n', '\v', '\f':
		s.lineFeed()
	case '\b':
		s.backspace()
	case '\t':
		s.tab()
	case shiftOut:
		s.shift = 1
	case shiftIn:
		s.shift = 0
	}
}

func (s *Screen) escape(final byte) {
	if s.inter == '(' || s.inter == ')' {
		s.graphics[s.inter-'('] = final == '0'
	}
	if s.inter != 0 {
		return
	}
	switch final {
	case '[':
		s.state, s.params = inCSI, append(s.params[:0], -1)
	case ']':
		s.state, s.str = inOSC, s.str[:0]
	case 'P', 'X', '^', '_', 'k':
		s.state = inString
	case '7':
		s.saved = s.cursor
	case '8':
		s.restore(s.saved)
	case 'D':
		s.lineFeed()
	case 'E':
		s.x = 0
		s.lineFeed()
	case 'M':
		s.reverseLineFeed()
	case 'H':
		if s.x < s.cols {
			s.tabs[s.x] = true
		}
	case 'c':
		s.reset()
	}
}

// sequence carries out a control sequence.
func (s *Screen) sequence(final byte) {
	switch {
	case final == 'h' || final == 'l':
		for _, mode := range s.params {
			s.setMode(mode, final == 'h')
		}
	case strings.IndexByte("cnpqt", final) >= 0:
		s.answer(final)
	case s.prefix == 0 && s.inter == 0:
		s.move(final)
		s.edit(final)
	}
}

func (s *Screen) move(final byte) {
	switch n := s.param(0, 1); final {
	case 'A':
		s.moveDown(-n)
	case 'B':
		s.moveDown(n)
	case 'C':
		s.x = min(s.x+n, s.cols-1)
	case 'D':
		s.x = max(s.x-n, 0)
	case 'E':
		s.x = 0
		s.moveDown(n)
	case 'F':
		s.x = 0
		s.moveDown(-n)
	case 'G', '`':
		s.x = min(n, s.cols) - 1
	case 'H', 'f':
		s.moveTo(s.param(1, 1)-1, n-1)
	case 'd':
		x := s.x
		s.moveTo(0, n-1)
		s.x = x
	case 'Z':
		s.backTab(n)
	case 's':
		s.saved = s.cursor
	case 'u':
		s.restore(s.saved)
	case 'r':
		bottom := s.rows
		if given := s.param(1, 0); given > 0 {
			bottom = min(given, s.rows)
		}
		if n < bottom {
			s.top, s.bottom, s.x, s.y = n-1, bottom-1, 0, 0
		}
	}
}

func (s *Screen) edit(final byte) {
	l, n := &s.lines[s.y], s.param(0, 1)
	within := min(n, s.cols-s.x)
	switch final {
	case '@':
		l.insert(s.x, within, s.cols)
	case 'P':
		l.remove(s.x, within)
	case 'X':
		l.erase(s.x, within)
	case 'K':
		s.eraseInLine(s.param(0, 0))
	case 'J':
		s.eraseInDisplay(s.param(0, 0))
	case 'L':
		s.scrollDown(s.y, n)
	case 'M':
		s.scrollUp(s.y, n, false)
	case 'S':
		s.scrollUp(s.top, n, true)
	case 'T':
		s.scrollDown(s.top, n)
	case 'b':
		for range within {
			s.print(s.last)
		}
	case 'g':
		if which := s.param(0, 0); which == 3 {
			clear(s.tabs)
		} else if which == 0 && s.x < s.cols {
			s.tabs[s.x] = false
		}
	}
}

// The parts that ED and EL erase.
const (
	toEnd = iota
	fromStart
	whole
	savedLines
)

func (s *Screen) eraseInLine(part int) {
	switch l := &s.lines[s.y]; {
	case part == whole, part == toEnd && s.x == 0:
		l.clear()
	case part == toEnd:
		l.cut(s.x)
	case part == fromStart:
		l.erase(0, s.x+1)
	}
}

func (s *Screen) eraseInDisplay(part int) {
	switch s.eraseInLine(part); part {
	case toEnd:
		clearLines(s.lines[s.y+1:])
	case fromStart:
		clearLines(s.lines[:s.y])
	case whole:
		clearLines(s.lines)
	case savedLines:
		s.history, s.next = nil, 0
	}
}

// The modes that matter to text. All but the first are DEC's private ones.
const (
	insertMode             = 4
	applicationCursorMode  = 1
	originMode             = 6
	wrapMode               = 7
	oldAlternateMode       = 47
	alternateMode          = 1047
	savingAlternateMode    = 1049
	bracketedPasteMode     = 2004
	synchronizedUpdateMode = 2026
)

func (s *Screen) setMode(mode int, on bool) {
	if s.prefix == 0 && mode == insertMode {
		s.insert = on
	}
	if s.prefix != '?' {
		return
	}
	switch mode {
	case applicationCursorMode:
		s.modes.ApplicationCursor = on
	case originMode:
		s.origin = on
		s.moveTo(0, 0)
	case wrapMode:
		s.noWrap = !on
	case oldAlternateMode, alternateMode:
		s.useAlternate(on)
	case savingAlternateMode:
		if on && !s.modes.Alternate {
			s.savedForAlternate = new(s.cursor)
		} else if !on && s.savedForAlternate != nil {
			s.restore(*s.savedForAlternate)
		}
		s.useAlternate(on)
	case bracketedPasteMode:
		if s.modes.BracketedPaste = on; on {
			s.marks.PasteEnabled++
		}
	case synchronizedUpdateMode:
		if on && !s.modes.Updating {
			s.frame = s.liveLines()
		}
		s.modes.Updating = on
	}
}

// answer replies to a query, since some programs wait until they have a reply.
func (s *Screen) answer(final byte) {
	row, col := s.Cursor()
	if s.origin {
		row -= s.top
	}
	type query struct {
		prefix, inter, final byte
		n                    int
	}
	switch q := (query{s.prefix, s.inter, final, s.param(0, 0)}); q {
	case query{0, 0, 'c', 0}:
		s.reply("[?62;22c")
	case query{'>', 0, 'c', 0}:
		s.reply("[>1;10;0c")
	case query{0, 0, 'n', 5}:
		s.reply("[0n")
	case query{0, 0, 'n', 6}:
		s.reply("[%d;%dR", max(row, 0)+1, col+1)
	case query{'?', 0, 'n', 6}:
		s.reply("[?%d;%dR", max(row, 0)+1, col+1)
	case query{'>', 0, 'q', 0}:
		s.reply("P>|docket\x1b\\")
	case query{0, 0, 't', 18}:
		s.reply("[8;%d;%dt", s.rows, s.cols)
	case query{'?', '$', 'p', q.n}:
		s.reply("[?%d;%d$y", q.n, s.modeReport(q.n))
	}
}

// modeReport is DECRPM's 1 for set, 2 for reset and 0 for unknown.
func (s *Screen) modeReport(mode int) int {
	on, known := map[int]bool{
		applicationCursorMode: s.modes.ApplicationCursor, originMode: s.origin, wrapMode: !s.noWrap, savingAlternateMode: s.modes.Alternate,
		bracketedPasteMode: s.modes.BracketedPaste, synchronizedUpdateMode: s.modes.Updating,
	}[mode]
	switch {
	case on:
		return 1
	case known:
		return 2
	}
	return 0
}

// reply never echoes the program's own text, so output cannot type a command.
func (s *Screen) reply(format string, args ...any) {
	const maxUntaken = 4096
	if len(s.replies) < maxUntaken {
		s.replies = fmt.Appendf(append(s.replies, esc), format, args...)
	}
}

// command carries out an operating system command.
func (s *Screen) command(text []byte) {
	fields := append(strings.Split(string(text), ";"), "", "")
	switch fields[0] + ";" + fields[1] {
	case "10;?":
		s.reply("]10;rgb:ffff/ffff/ffff\x1b\\")
	case "11;?":
		s.reply("]11;rgb:0000/0000/0000\x1b\\")
	case "133;A":
		s.marks.Prompts++
	case "133;D":
		s.marks.Commands++
		if code, err := strconv.Atoi(fields[2]); err == nil {
			s.marks.ExitCode = code
		} else {
			s.marks.ExitCode = -1
		}
	}
}
