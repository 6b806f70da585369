package gateway

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// A Span is a stretch of a request. With Call set, it repeats Length bytes of that
// earlier request, from Offset. Otherwise it is the next Length bytes of new text.
type Span struct {
	Call   int `json:"call,omitzero"`
	Offset int `json:"offset,omitzero"`
	Length int `json:"length"`
}

// A Deduplicator splits requests into what is new and what was sent before, since
// an agent sends the whole conversation again on each turn. The zero value is ready.
type Deduplicator struct {
	// recent holds the last few requests: an agent's side jobs interleave with its main line.
	recent []request
}

type request struct {
	call int
	body []byte
	// offsets gives, by its text, where each piece starts.
	offsets map[string]int
}

const (
	maxRecent = 4
	// minShared keeps a span from costing more than the text that it saves.
	minShared = 48
)

// Split returns the spans that make up the body of the numbered call, and their
// new text. It keeps body.
func (d *Deduplicator) Split(call int, body []byte) (spans []Span, fresh []byte) {
	text := string(body)
	current := request{call: call, body: body, offsets: map[string]int{}}
	start := 0
	for _, end := range boundaries(body) {
		piece := text[start:end]
		if _, seen := current.offsets[piece]; !seen {
			current.offsets[piece] = start
		}
		start = end
		var last *Span
		if len(spans) > 0 {
			last = &spans[len(spans)-1]
		}
		switch found := d.find(piece); {
		case last != nil && d.continues(*last, piece):
			last.Length += len(piece)
		case found.Call != 0:
			spans = append(spans, found)
		case last != nil && last.Call == 0:
			last.Length, fresh = last.Length+len(piece), append(fresh, piece...)
		default:
			spans, fresh = append(spans, Span{Length: len(piece)}), append(fresh, piece...)
		}
	}
	d.recent = append(d.recent[max(0, len(d.recent)-maxRecent+1):], current)
	return spans, fresh
}

func (d *Deduplicator) find(piece string) Span {
	for i := len(d.recent) - 1; i >= 0 && len(piece) >= minShared; i-- {
		if offset, ok := d.recent[i].offsets[piece]; ok {
			return Span{Call: d.recent[i].call, Offset: offset, Length: len(piece)}
		}
	}
	return Span{}
}

func (d *Deduplicator) continues(s Span, piece string) bool {
	for _, r := range d.recent {
		if rest := r.body[min(s.Offset+s.Length, len(r.body)):]; r.call == s.Call {
			return len(rest) >= len(piece) && string(rest[:len(piece)]) == piece
		}
	}
	return false
}

// boundaries returns where a request's pieces end. A piece is a value of the
// request's object, or an item of one that is a list, such as a message or a tool.
func boundaries(body []byte) (ends []int) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		var err error
		kind, depth := dec.PeekKind(), dec.StackDepth()
		if kind == '}' || kind == ']' || depth == 0 || depth == 1 && kind == '[' {
			_, err = dec.ReadToken()
		} else {
			_, err = dec.ReadValue()
		}
		if err != nil {
			return append(ends, len(body))
		}
		ends = append(ends, int(dec.InputOffset()))
	}
}

// Join undoes Split. earlier returns the whole body of a call.
func Join(spans []Span, fresh []byte, earlier func(call int) []byte) (body []byte, err error) {
	for _, s := range spans {
		from := fresh
		if s.Call != 0 {
			from = earlier(s.Call)
		}
		if s.Offset < 0 || s.Length < 0 || s.Offset > len(from) || s.Length > len(from)-s.Offset || len(body)+s.Length > MaxBodyBytes {
			return nil, errors.New("a span lies outside the text that it names")
		}
		if body = append(body, from[s.Offset:s.Offset+s.Length]...); s.Call == 0 {
			fresh = fresh[s.Length:]
		}
	}
	return body, nil
}
