// Package plain keeps what users and commands wrote as mere text, in a page, a
// Markdown file or a spreadsheet.
package plain

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line spells out each character that a terminal would obey or that reorders the
// text around it, tabs aside.
func Line(s string) string {
	if s = strings.ToValidUTF8(s, "\uFFFD"); !strings.ContainsFunc(s, obeyed) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if obeyed(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func obeyed(r rune) bool {
	return r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Lines is like [Line], but keeps the line breaks, as LF.
func Lines(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Clip cuts s to at most limit bytes, and marks the cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

// A word joiner, which is invisible, keeps a forge from making a mention, an
// issue's link or an address's.
var markdown = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8288;", "#", "\\#&#8288;", "://", `\://`, "www.", `www\.`,
)

// Markdown returns s for use within a line or a table's cell, but not at its start.
func Markdown(s string) string { return markdown.Replace(Line(s)) }

// Fenced returns s as a Markdown code block that nothing in it can close.
func Fenced(language, s string) string {
	longest, run := 2, 0
	for _, b := range []byte(s) {
		if run++; b != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(Lines(s), "\n") + "\n" + fence + "\n"
}

// Cell returns s such that a spreadsheet takes it for neither a formula nor a
// number. It also guards the places where a reader that splits at semicolons or
// tabs would start a cell.
func Cell(s string) string {
	parts := strings.Split(strings.ReplaceAll(Line(s), "\t", `\t`), ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(part, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }))
		isNumber := i == 0 && unicode.IsDigit(first) && strings.Trim(part, "0123456789eE") == ""
		if isNumber || strings.ContainsRune("=+-@＝＋－＠", first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// Count returns a number with its noun, such as "2 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}
