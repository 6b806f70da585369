package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxFaults is how many faults one Error lists.
const MaxFaults = 50

// A Fault is one thing wrong with a file. Line is 0 if no line is to blame.
type Fault struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func (f Fault) String() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == 0:
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
}

// An Error holds the faults of a file, in the order of their lines.
type Error struct {
	Faults []Fault
	// Cause is the error from reading the file, if that was the fault.
	Cause error
}

// Error gives one fault a line.
func (e *Error) Error() string {
	lines := make([]string, len(e.Faults))
	for i, f := range e.Faults {
		lines[i] = f.String()
	}
	if len(lines) == MaxFaults {
		lines = append(lines, fmt.Sprintf("(stopped after %d faults)", MaxFaults))
	}
	return strings.Join(lines, "\n")
}

// Hint gives each distinct next move a line, numbered if there are several faults.
func (e *Error) Hint() string {
	var hints, lines []string
	for _, f := range e.Faults {
		if f.Hint == "" || slices.Contains(hints, f.Hint) {
			continue
		}
		hints = append(hints, f.Hint)
		if len(e.Faults) > 1 && f.Line > 0 {
			f.Hint = fmt.Sprintf("line %d: %s", f.Line, f.Hint)
		}
		lines = append(lines, f.Hint)
	}
	return strings.Join(lines, "\n")
}

func (e *Error) Unwrap() error { return e.Cause }

// A Key leads from the top of a file to a value: a string for each table key
// and an int for each array index.
type Key []any

// With returns a longer key.
func (k Key) With(parts ...any) Key { return append(slices.Clip(k), parts...) }

// String gives the dotted name, without indexes: the line says which is meant.
func (k Key) String() string {
	var names []string
	for _, part := range k {
		if name, ok := part.(string); ok {
			if name == "" || len(name) > maxShown || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
				name = Show(name)
			}
			names = append(names, name)
		}
	}
	return strings.Join(names, ".")
}

const maxShown = 120

// Show quotes a user's text for a message, cut short if it is long.
func Show(text string) string {
	if len(text) > maxShown {
		return strconv.Quote(strings.ToValidUTF8(text[:maxShown], "")) + "..."
	}
	return strconv.Quote(text)
}

// Nearest returns the known word that is fewest edits from word, whatever its
// case, and that number. A swap of two neighbours is one edit.
func Nearest(word string, known []string) (nearest string, edits int) {
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), 64)]) }
	word = fold(word)
	edits = 1 << 10
	var rows [3][65]int
	for _, candidate := range known {
		other := fold(candidate)
		if len(other) > 64 || max(len(word)-len(other), len(other)-len(word)) >= edits {
			continue
		}
		for i := range len(word) + 1 {
			row, above, twoAbove := &rows[i%3], &rows[(i+2)%3], &rows[(i+1)%3]
			for j := range len(other) + 1 {
				switch {
				case i == 0 || j == 0:
					row[j] = i + j
				case word[i-1] == other[j-1]:
					row[j] = above[j-1]
				case i > 1 && j > 1 && word[i-1] == other[j-2] && word[i-2] == other[j-1]:
					row[j] = 1 + min(above[j], row[j-1], twoAbove[j-2])
				default:
					row[j] = 1 + min(above[j], row[j-1], above[j-1])
				}
			}
		}
		if n := rows[len(word)%3][len(other)]; n < edits {
			nearest, edits = candidate, n
		}
	}
	return nearest, edits
}
