// Package text writes for people at terminals. What users and commands wrote
// passes through it as text, and can neither move the cursor nor change colours.
package text

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"example.com/docket/export/report/plain"
	"golang.org/x/term"
)

// A Printer writes lines, in colour if they go to a terminal.
type Printer struct {
	io.Writer
	terminal *os.File
	colour   bool
}

// NewPrinter returns a printer that respects NO_COLOR, dumb terminals and pipes.
func NewPrinter(w io.Writer) *Printer {
	p := &Printer{Writer: w}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.terminal = f
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return p
}

// IsTerminal reports whether a person is watching.
func (p *Printer) IsTerminal() bool { return p.terminal != nil }

// Width returns the terminal's columns, or 0 if lines cannot be redrawn.
func (p *Printer) Width() int {
	if p.terminal == nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// A Style is an SGR parameter.
type Style string

// The styles in use.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Styled is text with a style, to pass to Line.
type Styled struct {
	Style Style
	Text  string
}

// Of returns text in this style.
func (s Style) Of(text string) Styled { return Styled{s, text} }

// Line formats and prints one line. The format is trusted; strings, errors and
// Styled values among the arguments are made safe with [plain.Line].
func (p *Printer) Line(format string, args ...any) {
	_, _ = io.WriteString(p.Writer, p.Sprintf(format, args...)+"\n")
}

// Sprintf is like Line, but returns the text, with no newline.
func (p *Printer) Sprintf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch v := arg.(type) {
		case Styled:
			if safe[i] = plain.Line(v.Text); p.colour && v.Style != "" {
				safe[i] = fmt.Sprintf("\x1b[%sm%s\x1b[0m", v.Style, safe[i])
			}
		case int, int64, float64, bool:
			safe[i] = v
		default:
			safe[i] = plain.Line(fmt.Sprint(v))
		}
	}
	return fmt.Sprintf(format, safe...)
}

// Block prints text of several lines, each after the indent.
func (p *Printer) Block(indent, block string) {
	for line := range strings.Lines(block) {
		p.Line("%s%s", indent, strings.TrimRight(line, "\r\n"))
	}
}

// Table prints rows with their columns aligned. Cells are strings or Styled.
func (p *Printer) Table(indent string, rows [][]any) {
	var widths []int
	width := func(cell any) int {
		if styled, ok := cell.(Styled); ok {
			cell = styled.Text
		}
		return len([]rune(plain.Line(fmt.Sprint(cell))))
	}
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += p.Sprintf("%v", cell) + strings.Repeat(" ", widths[i]-width(cell)+2)
		}
		_, _ = io.WriteString(p.Writer, strings.TrimRight(line, " ")+"\n")
	}
}

// Duration rounds a span of milliseconds to what a person cares about.
func Duration(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", ms)
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Count returns "1 file" or "2 files".
func Count[N int | int64](n N, noun string) string { return plain.Count(n, noun) }

// Short abbreviates a git id or a digest.
func Short(id string) string { return id[:min(len(id), 12)] }

// Clip cuts s to at most n characters, and marks the cut.
func Clip(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:max(n-1, 0)]) + "…"
	}
	return s
}
