package redact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// anchorBytes is how much of the text at each position the filter hashes.
	anchorBytes = 4
	// lookBehind is how much of the text before its prefix a shape may see.
	lookBehind = 32
)

// A span is a stretch of text to replace.
type span struct {
	start, end int
	name       string
	shaped     bool
}

// A scanner finds spans in one pass. What it finds at a position never depends
// on where the buffer ends: when it would, the scanner waits there for more.
type scanner struct {
	r            *Redactor
	declaredOnly bool
	pos          int    // every rule has been tried before here
	covered      int    // the end of the spans returned so far
	shapeEnd     int    // the same, for shapes alone
	lastName     string // of the span that ends at covered
	queue        []span // found and not yet returned, in order
}

func hash(anchor uint32) uint32 { return anchor * 0x9e3779b1 >> 16 }

// candidate returns the first position from i that passes the filter, or that
// is too near the end to hash.
func (r *Redactor) candidate(buf []byte, i int) int {
	filter := &r.filter
	for ; i+anchorBytes <= len(buf); i++ {
		h := hash(binary.LittleEndian.Uint32(buf[i : i+anchorBytes]))
		if filter[h>>6]&(1<<(h&63)) != 0 {
			break
		}
	}
	return i
}

// next returns the next span that needs a marker of its own, without the part
// that earlier spans cover. It is empty-named if it only lengthens the last one.
func (s *scanner) next(buf []byte, final bool) (span, bool) {
	for {
		s.pos = s.r.candidate(buf, s.pos)
		if len(s.queue) > 0 && s.queue[0].start < s.pos {
			if found, ok := s.pop(); ok {
				return found, true
			}
		} else if s.pos == len(buf) || !s.advance(buf, final) {
			return span{}, false
		}
	}
}

func (s *scanner) pop() (span, bool) {
	found := s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	if found.shaped {
		s.shapeEnd = max(s.shapeEnd, found.end)
	}
	if found.end <= s.covered {
		return span{}, false
	}
	name := found.name
	if found.start < s.covered && name == s.lastName {
		found.name = ""
	}
	found.start = max(found.start, s.covered)
	s.covered, s.lastName = found.end, name
	return found, true
}

// advance tries the rules at pos and moves on. It returns false, having changed
// nothing, if that takes more text.
func (s *scanner) advance(buf []byte, final bool) bool {
	text := buf[s.pos:]
	if len(text) < anchorBytes {
		if !final && s.r.openings[string(text)] {
			return false
		}
		s.pos++
		return true
	}
	in := input{text: text}
	if n := s.markerAt(&in, 0); n > 0 {
		s.pos += n
		return true
	}
	queued := len(s.queue)
	for _, ru := range s.r.rules[binary.LittleEndian.Uint32(text)] {
		if start, end := s.match(&in, ru, buf); end > start {
			s.queue = append(s.queue, span{s.pos + start, s.pos + end, ru.name, ru.shape.kind != declared})
		}
	}
	if in.short && !final {
		s.queue = s.queue[:queued]
		return false
	}
	if len(s.queue) > 1 {
		slices.SortStableFunc(s.queue, compareSpans)
	}
	s.pos++
	return true
}

// compareSpans puts the longest first among those that start together, and a
// declared name before a shape's.
func compareSpans(a, b span) int {
	if order := cmp.Or(a.start-b.start, b.end-a.end); order != 0 || a.shaped == b.shaped {
		return order
	}
	if a.shaped {
		return 1
	}
	return -1
}

func (s *scanner) match(in *input, ru rule, buf []byte) (start, end int) {
	if ru.shape.kind != declared && (s.declaredOnly || s.pos < s.shapeEnd) || !in.has(0, ru.text) {
		return 0, 0
	}
	if ru.shape.kind != declared {
		// Replaced text is hidden from a shape, as it would be on a second pass.
		before := buf[min(s.pos, max(0, s.covered, s.pos-lookBehind)):s.pos]
		return ru.shape.match(in, before, len(ru.text))
	}
	if i := bytes.LastIndexByte(ru.text, '['); i >= 0 && s.markerAt(in, i) > 0 {
		return 0, 0
	}
	return 0, len(ru.text)
}

// markerAt returns the length of the marker at i, if there is one to leave alone.
func (s *scanner) markerAt(in *input, i int) int {
	if s.declaredOnly || in.text[i] != '[' {
		return 0
	}
	for _, marker := range s.r.markers {
		if in.has(i, marker) {
			return len(marker)
		}
	}
	return 0
}

// shift tells the scanner that the buffer has lost its first n bytes.
func (s *scanner) shift(n int) {
	s.pos -= n
	s.covered = max(0, s.covered-n)
	s.shapeEnd = max(0, s.shapeEnd-n)
	for i := range s.queue {
		s.queue[i].start -= n
		s.queue[i].end -= n
	}
}

// input is the text from one position on. It notes any look past its end.
type input struct {
	text  []byte
	short bool
}

func (in *input) has(i int, want []byte) bool {
	got := in.text[i:]
	if len(got) < len(want) && bytes.HasPrefix(want, got) {
		in.short = true
	}
	return bytes.HasPrefix(got, want)
}

// run returns the end of the bytes of class c that start at i, up to limit of them.
func (in *input) run(i int, c class, limit int) int {
	for stop := i + limit; i < stop; i++ {
		if i == len(in.text) {
			in.short = true
			break
		}
		if classes[in.text[i]]&c == 0 {
			break
		}
	}
	return i
}
