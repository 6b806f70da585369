package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/engine/terminal/screen"
)

// A transcript keeps its last 24 to 32 MiB.
const (
	segmentBytes = 8 << 20
	keptSegments = 4
)

// A transcript appends output to numbered files. After a failed write it begins
// another, so that the names show the gap.
type transcript struct {
	Terminal
	file          *os.File
	start, cursor int64
}

func (t *transcript) write(p []byte) {
	if t.file == nil || t.cursor-t.start >= segmentBytes {
		t.file.Close()
		t.start = t.cursor
		t.file, _ = os.OpenFile(t.segment(t.start), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // a nil file fails the write
		starts := t.segments()
		for _, old := range starts[:max(0, len(starts)-keptSegments)] {
			os.Remove(t.segment(old))
		}
	}
	t.cursor += int64(len(p))
	if n, err := t.file.Write(p); err != nil {
		if t.file.Close(); n == 0 && t.cursor-t.start == int64(len(p)) {
			os.Remove(t.segment(t.start))
		}
		t.file = nil
	}
}

func (t Terminal) segment(start int64) string { return t.path(fmt.Sprint("output.", start)) }

func (t Terminal) segments() (starts []int64) {
	entries, _ := os.ReadDir(t.dir)
	for _, entry := range entries {
		if start, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), "output."), 10, 64); err == nil {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	return starts
}

// Missing counts the bytes that were asked for and are not in the transcript.
type Missing struct {
	// Dropped were too old to keep, and Gap could not be written.
	Dropped int64 `json:"dropped_bytes"`
	Gap     int64 `json:"transcript_gap_bytes,omitzero"`
}

// Copy writes the output between two cursors to w.
func (t Terminal) Copy(w io.Writer, from, to int64) (missing Missing, err error) {
	lost := &missing.Dropped
	for _, start := range t.segments() {
		file, err := os.Open(t.segment(start))
		if errors.Is(err, fs.ErrNotExist) {
			continue // dropped just now
		} else if err != nil {
			return missing, err
		}
		if next := min(start, to); next > from {
			*lost, from = *lost+next-from, next
		}
		n, err := io.Copy(w, io.NewSectionReader(file, max(0, from-start), max(0, to-from)))
		if file.Close(); err != nil {
			return missing, err
		}
		from, lost = from+n, &missing.Gap
	}
	missing.Gap += max(0, to-from)
	return missing, nil
}

// replay works out the screen that a dead supervisor did not save.
func (t Terminal) replay(now *terminal.Snapshot) error {
	if starts := t.segments(); len(starts) > 0 {
		last := starts[len(starts)-1]
		info, err := os.Stat(t.segment(last))
		if err != nil {
			return err
		}
		now.Cursor, now.LastOutput = last+info.Size(), info.ModTime()
	}
	s := screen.New(now.Rows, now.Cols)
	_, err := t.Copy(s, 0, now.Cursor)
	now.Screen = s.String()
	return err
}

// Grep copies the clean lines that match, with lines of context, and counts the matches.
func Grep(w io.Writer, raw io.Reader, pattern *regexp.Regexp, context int) (matches int, err error) {
	lines := bufio.NewReader(raw)
	var before []string
	for after := 0; err == nil; {
		var line string
		if line, err = lines.ReadString('\n'); line == "" {
			break
		}
		line = parse.Clean(line)
		switch {
		case pattern.MatchString(strings.TrimSuffix(line, "\n")):
			line, before, after, matches = strings.Join(before, "")+line, nil, context, matches+1
		case after > 0:
			after--
		default:
			before = append(before, line)
			before = before[max(0, len(before)-context):]
			continue
		}
		if _, err := io.WriteString(w, line); err != nil {
			return matches, err
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return matches, err
}
