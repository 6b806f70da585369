// Package parse reads what programs print for people: clean text, tables, and keys with values.
package parse

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Clean returns terminal output as plain text. Escapes go, and what a carriage
// return, a backspace or an erase overwrote goes too, so a progress bar leaves
// only its last state.
func Clean(raw string) string {
	var out strings.Builder
	out.Grow(len(raw))
	for line := range strings.Lines(strings.ToValidUTF8(raw, "\uFFFD")) {
		text, ended := strings.CutSuffix(line, "\n")
		if text = strings.TrimRight(text, "\r"); strings.ContainsFunc(text, isControl) {
			text = overwritten(text)
		}
		if out.WriteString(text); ended {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || 0x7f <= r && r <= 0x9f }

// overwritten plays out one line.
func overwritten(text string) string {
	var cells []string
	x, state := 0, byte(0)
	for text != "" {
		piece, _, n, next := ansi.DecodeSequence(text, state, nil)
		text, state = text[max(n, 1):], next
		switch {
		case piece == "\r", piece == "\x1b[G", piece == "\x1b[1G", piece == "\x1b[0G":
			x = 0
		case piece == "\b":
			x = max(x-1, 0)
		case piece == "\x1b[K", piece == "\x1b[0K":
			cells = cells[:min(x, len(cells))]
		case piece == "\x1b[2K":
			cells, x = cells[:0], 0
		case piece == "" || strings.ContainsFunc(piece, isControl):
		case x < len(cells):
			cells[x] = piece
			x++
		default:
			cells = append(cells, piece)
			x = len(cells)
		}
	}
	return strings.Join(cells, "")
}
