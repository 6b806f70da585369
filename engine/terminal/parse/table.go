package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Layout says what separates a table's columns.
type Layout string

// Auto takes a table whose first line has a bar for a Pipe one.
const (
	Auto  Layout = "auto"
	Pipe  Layout = "pipe"
	Space Layout = "space"
)

// A Table has a cell for each key in each row, even an empty one.
type Table struct {
	// Keys are the headings in lower_snake case, made distinct.
	Keys []string
	Rows [][]string
}

// ReadTable reads text whose first line has the headings. Blank lines and rules are passed over.
func ReadTable(text string, layout Layout) (t Table) {
	var starts []int
	for line := range strings.Lines(strings.TrimPrefix(Clean(text), "\uFEFF")) {
		line = strings.TrimRight(strings.ReplaceAll(line, "│", "|"), " \t\n")
		if isRule(line) {
			continue
		}
		if layout == Auto {
			if layout = Space; strings.Contains(line, "|") {
				layout = Pipe
			}
		}
		var cells []string
		at, runes := []int(nil), []rune(line)
		if layout == Pipe {
			cells = splitAtBars(line)
		} else if cells, at = splitAtGaps(runes); t.Keys != nil && len(cells) < len(t.Keys) {
			cells = cutAt(runes, starts)
		}
		if t.Keys == nil {
			t.Keys, starts = keysOf(cells), at
			continue
		}
		if last := len(t.Keys) - 1; len(cells) > last+1 {
			cells = append(cells[:last], strings.Join(cells[last:], " "))
		}
		t.Rows = append(t.Rows, append(cells, make([]string, len(t.Keys)-len(cells))...))
	}
	return t
}

// isRule does not take a row of lone dashes, which stand for empty cells, for a rule.
func isRule(line string) bool {
	drawn := !strings.ContainsFunc(line, func(r rune) bool { return !strings.ContainsRune("-=+|: \t", r) && (r < 0x2500 || r > 0x257f) })
	return drawn && (strings.TrimSpace(line) == "" || strings.Contains(line, "--") || strings.Contains(line, "==") || strings.ContainsAny(line, "─━═") ||
		!strings.ContainsAny(strings.TrimSpace(line), " \t"))
}

func splitAtBars(line string) []string {
	line = strings.TrimSpace(line)
	// A bar at the end closes a frame only if one opened it. Otherwise an empty cell follows.
	if rest, framed := strings.CutPrefix(line, "|"); framed {
		line = strings.TrimSuffix(rest, "|")
	}
	cells := strings.Split(line, "|")
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// splitAtGaps splits at tabs and at two or more spaces, and says where each cell starts.
func splitAtGaps(line []rune) (cells []string, starts []int) {
	for i := 0; i < len(line); i++ {
		if line[i] == ' ' || line[i] == '\t' {
			continue
		}
		start := i
		for i < len(line) && line[i] != '\t' && (line[i] != ' ' || i+1 < len(line) && line[i+1] != ' ' && line[i+1] != '\t') {
			i++
		}
		cells, starts = append(cells, string(line[start:i])), append(starts, start)
	}
	return cells, starts
}

// cutAt cuts a row where the headings start, but never within a word.
func cutAt(line []rune, starts []int) (cells []string) {
	from := 0
	for _, start := range append(slices.Clone(starts[1:]), len(line)) {
		to := max(min(start, len(line)), from)
		for to > from && to < len(line) && !unicode.IsSpace(line[to]) && !unicode.IsSpace(line[to-1]) {
			to--
		}
		cells, from = append(cells, strings.TrimSpace(string(line[from:to]))), to
	}
	return cells
}

func keysOf(headings []string) (keys []string) {
	taken := map[string]bool{}
	for i, heading := range headings {
		words := strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
		key := cmp.Or(strings.Join(words, "_"), "column")
		for len(words) == 0 && key == "column" || taken[key] {
			key = fmt.Sprint(key, "_", i+1)
		}
		keys, taken[key] = append(keys, key), true
	}
	return keys
}
