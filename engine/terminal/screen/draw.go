package screen

import (
	"slices"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// lineDrawing gives the DEC special graphics for '`' to '~'.
var lineDrawing = []rune("◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

// widths does not ask the locale, so that a screen is the same on every machine.
var widths = runewidth.Condition{StrictEmojiNeutral: true}

// printASCII writes printable ASCII, a row at a time.
func (s *Screen) printASCII(text []byte) {
	if s.insert || s.noWrap || s.graphics[s.shift] {
		for _, b := range text {
			s.print(rune(b))
		}
		return
	}
	for s.last = rune(text[len(text)-1]); len(text) > 0; {
		if s.x == s.cols {
			s.wrap()
		}
		cells := s.lines[s.y].open(s.x, min(len(text), s.cols-s.x))
		for i, b := range text[:len(cells)] {
			cells[i] = cell(b)
		}
		s.x, text = s.x+len(cells), text[len(cells):]
	}
}

func (s *Screen) print(r rune) {
	if s.last = r; s.graphics[s.shift] && '`' <= r && r <= '~' {
		r = lineDrawing[r-'`']
	}
	width := widths.RuneWidth(r)
	switch {
	case unicode.IsControl(r):
		return
	case width == 0 || r >= 0x300 && unicode.In(r, unicode.Mn, unicode.Me):
		s.combine(r)
		return
	case width > s.cols || s.noWrap && s.x+width > s.cols:
		return
	case s.x+width > s.cols:
		s.wrap()
	}
	l := &s.lines[s.y]
	if s.insert {
		l.insert(s.x, width, s.cols)
	}
	cells := l.open(s.x, width)
	cells[width-1], cells[0] = padding, cell(r)
	if s.x += width; s.noWrap {
		s.x = min(s.x, s.cols-1)
	}
}

// combine adds a mark to the character before the cursor. Past the limits, marks are dropped.
func (s *Screen) combine(mark rune) {
	const maxClusterBytes, maxClusters = 32, 1 << 16
	l := &s.lines[s.y]
	l.reach(s.x)
	x := s.x - 1
	if x > 0 && l.cells[x] == padding {
		x--
	}
	if x < 0 {
		return
	}
	text := s.text(&line{cells: l.cells[x : x+1]}) + string(mark)
	if s.interned[text] == 0 && len(text) <= maxClusterBytes && len(s.clusters) < maxClusters {
		if s.interned == nil {
			s.interned = map[string]cell{}
		}
		s.interned[text], s.clusters = firstCluster+cell(len(s.clusters)), append(s.clusters, text)
	}
	if c := s.interned[text]; c != 0 {
		l.cells[x] = c
	}
}

func (s *Screen) wrap() {
	s.lines[s.y].wrapped, s.x = true, 0
	s.lineFeed()
}

func (s *Screen) lineFeed() {
	if s.y == s.bottom {
		s.scrollUp(s.top, 1, true)
	} else if s.y < s.rows-1 {
		s.y++
	}
}

func (s *Screen) reverseLineFeed() {
	if s.y == s.top {
		s.scrollDown(s.top, 1)
	} else if s.y > 0 {
		s.y--
	}
}

// below returns the rows from y to the end of the region, or of the screen if y is outside it.
func (s *Screen) below(y int) []line {
	if y < s.top || y > s.bottom {
		return s.lines[y:]
	}
	return s.lines[y : s.bottom+1]
}

// scrollUp moves the rows from y on up by n. With keep, those that leave go to the scrollback.
func (s *Screen) scrollUp(y, n int, keep bool) {
	rows := s.below(y)
	for range min(n, len(rows)) {
		gone := rows[0]
		copy(rows, rows[1:])
		if keep && y == 0 && !s.modes.Alternate {
			gone = s.remember(gone)
		}
		gone.clear()
		rows[len(rows)-1] = gone
	}
}

// remember keeps a line, and returns one whose memory can be used again.
func (s *Screen) remember(l line) line {
	if len(s.history) < Scrollback {
		s.history = append(s.history, l)
		return line{}
	}
	l, s.history[s.next] = s.history[s.next], l
	s.next = (s.next + 1) % Scrollback
	return l
}

func (s *Screen) scrollDown(y, n int) {
	rows := s.below(y)
	n = min(n, len(rows))
	gone := slices.Clone(rows[len(rows)-n:])
	copy(rows[n:], rows)
	copy(rows, gone)
	clearLines(rows[:n])
}

func clearLines(lines []line) {
	for i := range lines {
		lines[i].clear()
	}
}

func (s *Screen) backspace() {
	switch {
	case s.x > 0:
		s.x--
	case s.y > 0 && s.lines[s.y-1].wrapped:
		s.x, s.y = s.cols-1, s.y-1
	}
}

func (s *Screen) tab() {
	for s.x < s.cols-1 {
		if s.x++; s.tabs[s.x] {
			return
		}
	}
}

func (s *Screen) backTab(n int) {
	for s.x = min(s.x, s.cols-1); s.x > 0 && n > 0; {
		if s.x--; s.tabs[s.x] {
			n--
		}
	}
}

// moveTo takes a row that counts from the region's top in origin mode.
func (s *Screen) moveTo(x, y int) {
	if s.origin {
		y = min(s.top+y, s.bottom)
	}
	s.x, s.y = min(x, s.cols-1), min(y, s.rows-1)
}

// moveDown moves by n rows, or up if that is negative, and stops at a margin that is in the way.
func (s *Screen) moveDown(n int) {
	first, last := 0, s.rows-1
	if s.y >= s.top {
		first = s.top
	}
	if s.y <= s.bottom {
		last = s.bottom
	}
	s.x, s.y = min(s.x, s.cols-1), min(max(s.y+n, first), last)
}

func (s *Screen) restore(c cursor) {
	s.cursor = c
	s.x, s.y = min(s.x, s.cols-1), min(s.y, s.rows-1)
}

func (s *Screen) useAlternate(on bool) {
	switch {
	case on == s.modes.Alternate:
	case on:
		s.primary, s.lines = s.lines, make([]line, s.rows)
	default:
		s.primary, s.lines = nil, s.primary
	}
	s.modes.Alternate = on
}

func (s *Screen) reset() {
	s.useAlternate(false)
	clearLines(s.lines)
	s.resetTabs()
	s.cursor, s.saved, s.modes, s.insert, s.noWrap, s.top, s.bottom = cursor{}, cursor{}, Modes{}, false, false, 0, s.rows-1
}
