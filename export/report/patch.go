package report

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
)

// How much of a patch is shown. The counts are always of the whole.
const (
	MaxDiffLines     = 5000
	MaxDiffBytes     = 512 << 10
	maxLinesOfFile   = 1000
	maxDiffLineBytes = 500
	// keptLineBytes holds the two quoted paths of a header.
	keptLineBytes = 64 << 10
)

// A Change is the patch from the base to the result.
type Change struct {
	Files   List[*File] `json:"files"`
	Added   int         `json:"added"`
	Removed int         `json:"removed"`
}

// A File is one path's part of the change.
type File struct {
	Path string   `json:"path"`
	Op   event.Op `json:"op"`
	// Note tells what the lines do not: binary content, a link, a change of mode.
	Note    string `json:"note,omitempty"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Lines   []Line `json:"lines"`
	Omitted int    `json:"omitted_lines"`
}

// A Line is a line of a unified diff, with its numbers before and after.
type Line struct {
	Old  int    `json:"old,omitzero"`
	New  int    `json:"new,omitzero"`
	Text string `json:"text"`
}

// Kind returns add, remove, context, or hunk for a line about the others.
func (l Line) Kind() string {
	switch {
	case strings.HasPrefix(l.Text, "+"):
		return "add"
	case strings.HasPrefix(l.Text, "-"):
		return "remove"
	case strings.HasPrefix(l.Text, " "):
		return "context"
	}
	return "hunk"
}

// A patchReader folds a patch from git, as it is written, in bounded memory.
type patchReader struct {
	change *Change
	line   []byte

	file                   *File
	listed, inHunks        bool
	old, new               int
	shownLines, shownBytes int
}

func (p *patchReader) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		p.line = append(p.line, text[:min(len(text), keptLineBytes-len(p.line))]...)
		if ended {
			p.take(p.line)
			p.line = p.line[:0]
		}
	}
	return len(data), nil
}

// take can tell a header by its start, since each line of a hunk has a prefix
// and binary data has no spaces.
func (p *patchReader) take(line []byte) {
	switch names, isHeader := bytes.CutPrefix(line, []byte("diff --git ")); {
	case isHeader:
		p.file = &File{Path: clip(pathOf(string(names))), Op: event.Modify}
		p.change.Files.add(p.file)
		p.listed, p.inHunks = p.change.Files.Omitted == 0, false
	case p.file == nil || len(line) == 0:
	case bytes.HasPrefix(line, []byte("@@ -")):
		before, after, _ := strings.Cut(string(line[4:]), " +")
		p.inHunks, p.old, p.new = true, leadingNumber(before), leadingNumber(after)
		p.show(0, 0, line)
	case !p.inHunks:
		p.file.header(string(line))
	case line[0] == '+':
		p.show(0, p.new, line)
		p.new, p.file.Added, p.change.Added = p.new+1, p.file.Added+1, p.change.Added+1
	case line[0] == '-':
		p.show(p.old, 0, line)
		p.old, p.file.Removed, p.change.Removed = p.old+1, p.file.Removed+1, p.change.Removed+1
	case line[0] == ' ':
		p.show(p.old, p.new, line)
		p.old, p.new = p.old+1, p.new+1
	default:
		p.show(0, 0, line)
	}
}

func (p *patchReader) show(before, after int, line []byte) {
	if !p.listed || len(p.file.Lines) == maxLinesOfFile || p.shownLines == MaxDiffLines || p.shownBytes >= MaxDiffBytes {
		p.file.Omitted++
		return
	}
	text := plain.Clip(string(line), maxDiffLineBytes)
	p.file.Lines = append(p.file.Lines, Line{before, after, text})
	p.shownLines, p.shownBytes = p.shownLines+1, p.shownBytes+len(text)
}

func leadingNumber(s string) int {
	var n int
	_, _ = fmt.Sscanf(s, "%d", &n) // a malformed hunk only gets wrong line numbers
	return n
}

// pathOf reads "a/PATH b/PATH". The two are the same, as the patch has no renames.
func pathOf(names string) string {
	name := names[:len(names)/2]
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	return strings.TrimPrefix(name, "a/")
}

func (f *File) header(line string) {
	note := func(text string) { f.Note = clip(strings.TrimPrefix(f.Note+", "+text, ", ")) }
	switch mode := line[strings.LastIndexByte(line, ' ')+1:]; {
	case line == "GIT binary patch":
		note("binary")
	case strings.HasPrefix(line, "new mode "):
		note("mode changed to " + mode)
	case strings.HasPrefix(line, "deleted file mode "):
		f.Op = event.Delete
	case strings.HasPrefix(line, "new file mode "), strings.HasPrefix(line, "index "):
		if line[0] == 'n' {
			f.Op = event.Add
		}
		if kind := map[string]string{"100755": "executable", "120000": "symbolic link", "160000": "submodule"}[mode]; kind != "" {
			note(kind)
		}
	}
}
