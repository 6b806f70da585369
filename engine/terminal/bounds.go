package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"unicode/utf8"
)

// MaxOutputBytes is the most output that one result holds, whatever the bounds.
const MaxOutputBytes = 32 << 20

// Bounds limit the output that is returned. At most one is set.
type Bounds struct {
	// MaxOutput keeps this many bytes, half from the start and half from the end.
	MaxOutput int
	// Tail keeps this many last lines. A carriage return also ends one.
	Tail int
}

// Kept is output within bounds.
type Kept struct {
	Text         string `json:"-"`
	Truncated    bool   `json:"truncated"`
	OmittedBytes int64  `json:"omitted_bytes,omitzero"`
	OmittedLines int64  `json:"omitted_lines,omitzero"`
}

// A Keeper is a writer that holds little more than its bounds keep.
type Keeper struct {
	tailLines, headBytes, tailBytes int
	head, tail                      []byte
	trimAt                          int
	total, omittedLines             int64
}

// NewKeeper returns an empty Keeper.
func NewKeeper(b Bounds) *Keeper {
	limit := min(cmp.Or(b.MaxOutput, MaxOutputBytes), MaxOutputBytes)
	if b.Tail > 0 {
		return &Keeper{tailLines: b.Tail, tailBytes: limit}
	}
	return &Keeper{headBytes: limit / 2, tailBytes: limit - limit/2}
}

// Write implements io.Writer. It never fails.
func (k *Keeper) Write(p []byte) (int, error) {
	k.total += int64(len(p))
	n := min(len(p), k.headBytes-len(k.head))
	k.head, k.tail = append(k.head, p[:n]...), append(k.tail, p[n:]...)
	if len(k.tail) > k.trimAt {
		k.trim(maxSequenceBytes)
		k.trimAt = 2*len(k.tail) + 64<<10
	}
	return len(p), nil
}

// trim drops what is out of bounds, but for a margin in which to find a clean cut.
func (k *Keeper) trim(margin int) {
	cut := max(0, len(k.tail)-k.tailBytes-margin)
	if k.tailLines > 0 {
		cut = max(cut, startOfLastLines(k.tail, k.tailLines))
		gone := k.tail[:cut]
		k.omittedLines += int64(countLineEnds(gone))
	}
	k.tail = append(k.tail[:0], k.tail[cut:]...)
}

func countLineEnds(p []byte) int {
	return bytes.Count(p, []byte("\n")) + bytes.Count(p, []byte("\r")) - bytes.Count(p, []byte("\r\n"))
}

func startOfLastLines(p []byte, lines int) int {
	for i := len(p) - 2; i >= 0; i-- {
		if p[i] == '\n' || p[i] == '\r' && p[i+1] != '\n' {
			if lines--; lines == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// Kept returns the output so far. A line, which is not charged, marks a cut in the middle.
func (k *Keeper) Kept() Kept {
	k.trim(maxSequenceBytes)
	if k.total <= int64(k.headBytes+k.tailBytes) && k.omittedLines == 0 {
		return Kept{Text: string(k.head) + string(k.tail)}
	}
	head, tail := k.head[:whole(k.head)], k.tail
	if k.total == int64(len(k.head)+len(k.tail)) {
		tail = append(bytes.Clone(k.head[len(head):]), tail...) // a sequence may span the two
	}
	tail = LastWhole(tail, k.tailBytes)
	kept := Kept{Text: string(tail), Truncated: true, OmittedBytes: k.total - int64(len(head)+len(tail)), OmittedLines: k.omittedLines}
	if k.tailLines == 0 {
		kept.Text = fmt.Sprintf("%s\n[%d bytes omitted]\n%s", head, kept.OmittedBytes, tail)
	}
	return kept
}

// maxSequenceBytes is the longest escape sequence that is never cut.
const maxSequenceBytes = 512

// whole returns the length of p without an unfinished character or escape sequence at its end.
func whole(p []byte) int {
	from := max(0, len(p)-maxSequenceBytes)
	if i := bytes.LastIndexByte(p[from:], 0x1b); i >= 0 && unfinished(p[from+i+1:]) {
		// A last escape may begin the terminator of a string.
		if j := bytes.LastIndexByte(p[from:from+i], 0x1b); j >= 0 && from+i == len(p)-1 && unfinished(p[from+j+1:from+i]) {
			return from + j
		}
		return from + i
	}
	for i := len(p) - 1; i >= max(0, len(p)-utf8.UTFMax); i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				return i
			}
			break
		}
	}
	return len(p)
}

// unfinished reports whether the bytes after an escape need more to end it.
func unfinished(p []byte) bool {
	if len(p) == 0 {
		return true
	}
	switch p[0] {
	case '[':
		return !bytes.ContainsFunc(p[1:], func(r rune) bool { return r < ' ' || r > '?' })
	case ']', 'P', '_', '^', 'X':
		return !bytes.ContainsAny(p, "\a\n")
	}
	return !bytes.ContainsFunc(p, func(r rune) bool { return r < ' ' || r > '/' })
}

// LastWhole returns at most n last bytes of p, starting outside any character or sequence.
func LastWhole(p []byte, n int) []byte {
	cut := max(0, len(p)-n)
	for cut < len(p) && whole(p[:cut]) < cut {
		cut++
	}
	return p[cut:]
}
