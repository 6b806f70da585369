package runner

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A capture keeps the head and the tail of a stream, limit bytes in all.
type capture struct {
	limit int
	show  func([]byte)

	total int64
	head  []byte
	// tail grows to twice what is kept before it is shifted, so a byte moves once.
	tail []byte
}

func (c *capture) tailLimit() int { return c.limit - c.limit/2 }

func (c *capture) Write(p []byte) (int, error) {
	if c.show != nil {
		c.show(p)
	}
	c.total += int64(len(p))
	n := min(len(p), c.limit/2-len(c.head))
	c.head = append(c.head, p[:n]...)
	keep := c.tailLimit()
	c.tail = append(c.tail, last(p[n:], keep)...)
	if len(c.tail) > 2*keep {
		c.tail = append(c.tail[:0], last(c.tail, keep)...)
	}
	return len(p), nil
}

// stream returns what was kept and its description, or nil if nothing was written.
func (c *capture) stream() ([]byte, *event.Stream) {
	if c.total == 0 {
		return nil, nil
	}
	kept := slices.Concat(c.head, last(c.tail, c.tailLimit()))
	s := &event.Stream{SHA256: chain.Sum(kept), Size: int64(len(kept)), Omitted: c.total - int64(len(kept))}
	if s.Omitted > 0 {
		s.CutAt = int64(len(c.head))
	}
	return kept, s
}

// text returns what was kept, with a line where any was left out.
func (c *capture) text() string {
	kept, stream := c.stream()
	return MarkCut(kept, stream)
}

// MarkCut returns a stream's kept bytes, with a line where any were left out.
func MarkCut(kept []byte, stream *event.Stream) string {
	if stream == nil || stream.Omitted == 0 {
		return string(kept)
	}
	cut := min(int(stream.CutAt), len(kept))
	return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", kept[:cut], stream.Omitted, kept[cut:])
}

// ReadStream returns what was kept of a stream, which may be nil.
func (h *Home) ReadStream(stream *event.Stream) ([]byte, error) {
	if stream == nil {
		return nil, nil
	}
	var text bytes.Buffer
	_, err := h.Ledger.CopyBlob(&text, stream.SHA256)
	return text.Bytes(), err
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }
