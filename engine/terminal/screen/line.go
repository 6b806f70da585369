package screen

import (
	"slices"
	"unicode/utf8"
)

// A cell is a rune, the second half of a wide one, or a rune with its combining marks.
type cell int32

const (
	blank   cell = ' '
	padding cell = 0
	// firstCluster and those after it are indexes into the screen's clusters.
	firstCluster cell = utf8.MaxRune + 1
)

// A line holds its cells only as far as any was written.
type line struct {
	cells []cell
	// wrapped says that its text goes on in the next row.
	wrapped bool
}

func (l *line) clear() { l.cells, l.wrapped = l.cells[:0], false }

// reach makes the line at least n cells long.
func (l *line) reach(n int) {
	for len(l.cells) < n {
		l.cells = append(l.cells, blank)
	}
}

// split blanks a wide character that straddles the boundary before x.
func (l *line) split(x int) {
	if 0 < x && x < len(l.cells) && l.cells[x] == padding {
		l.cells[x-1], l.cells[x] = blank, blank
	}
}

// cut drops the cells from x on.
func (l *line) cut(x int) {
	if x < len(l.cells) {
		l.split(x)
		l.cells = l.cells[:x]
	}
}

// open returns n cells from x, to be overwritten.
func (l *line) open(x, n int) []cell {
	if x < len(l.cells) {
		l.split(x)
		l.split(x + n)
	}
	if l.reach(x); len(l.cells) < x+n {
		l.cells = slices.Grow(l.cells, x+n-len(l.cells))[:x+n]
	}
	return l.cells[x : x+n]
}

func (l *line) erase(x, n int) {
	if x+n >= len(l.cells) {
		l.cut(x)
		return
	}
	cells := l.open(x, n)
	for i := range cells {
		cells[i] = blank
	}
}

func (l *line) insert(x, n, cols int) {
	if x < len(l.cells) {
		l.split(x)
		l.cells = slices.Insert(l.cells, x, slices.Repeat([]cell{blank}, n)...)
		l.cut(cols)
	}
}

func (l *line) remove(x, n int) {
	if x < len(l.cells) {
		l.split(x)
		l.split(x + n)
		l.cells = slices.Delete(l.cells, x, min(x+n, len(l.cells)))
	}
}
