package chain

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// An Envelope is one line, with its data left as JSON.
type Envelope struct {
	Seq   int64
	Prev  Hash
	Run   string
	Time  time.Time
	Type  string
	Actor string
	Data  []byte
}

const timeLayout = "2006-01-02T15:04:05.000000Z"

// Encode returns the line, without a newline. Time is cut to microseconds.
func (e *Envelope) Encode() ([]byte, error) {
	line := make([]byte, 0, 256+len(e.Data))
	line = strconv.AppendInt(append(line, `{"seq":`...), e.Seq, 10)
	line = append(hex.AppendEncode(append(line, `,"prev":"`...), e.Prev[:]), '"')
	for _, field := range [...][2]string{
		{`,"run":`, e.Run},
		{`,"time":`, e.Time.UTC().Format(timeLayout)},
		{`,"type":`, e.Type},
		{`,"actor":`, e.Actor},
	} {
		var err error
		if line, err = jsontext.AppendQuote(append(line, field[0]...), field[1]); err != nil {
			return nil, fmt.Errorf("encode event: %w", err)
		}
	}
	line = append(append(append(line, `,"data":`...), e.Data...), '}')
	if len(line) > MaxLineBytes {
		return nil, fmt.Errorf("%s event of %d bytes is over the limit of %d", e.Type, len(line), MaxLineBytes)
	}
	return line, nil
}

// Parse splits a line. Data aliases the line, and whoever decodes it must
// refuse anything but one JSON object.
func Parse(line []byte) (Envelope, error) {
	var e Envelope
	s := scanner{rest: line}
	e.Seq = s.number(`{"seq":`)
	prev := s.text(`,"prev":`)
	e.Run = string(s.text(`,"run":`))
	stamp := s.text(`,"time":`)
	e.Type = string(s.text(`,"type":`))
	e.Actor = string(s.text(`,"actor":`))
	s.expect(`,"data":`)
	if s.err != nil {
		return e, s.err
	}
	if err := e.Prev.UnmarshalText(prev); err != nil {
		return e, fmt.Errorf("prev is %w", err)
	}
	if e.Time.UnmarshalText(stamp) != nil || !bytes.HasSuffix(stamp, []byte("Z")) {
		return e, errors.New("time is not RFC 3339 in UTC")
	}
	if !bytes.HasPrefix(s.rest, []byte("{")) || !bytes.HasSuffix(s.rest, []byte("}}")) {
		return e, errors.New("data is not an object that ends the line")
	}
	e.Data = s.rest[:len(s.rest)-1]
	return e, nil
}

// A scanner reads the fixed layout of a line, and keeps the first fault.
type scanner struct {
	rest []byte
	err  error
}

func (s *scanner) fail(key string) {
	if s.err == nil {
		s.err = fmt.Errorf("not an event line: expected %s and its value", key[1:])
	}
	s.rest = nil
}

func (s *scanner) expect(key string) {
	if len(s.rest) < len(key) || string(s.rest[:len(key)]) != key {
		s.fail(key)
		return
	}
	s.rest = s.rest[len(key):]
}

func (s *scanner) number(key string) int64 {
	const maxDigits = 18
	s.expect(key)
	var n int64
	i := 0
	for ; i < len(s.rest) && i < maxDigits && s.rest[i]-'0' <= 9; i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	if i == 0 || s.rest[0] == '0' {
		s.fail(key)
		return 0
	}
	s.rest = s.rest[i:]
	return n
}

func (s *scanner) text(key string) []byte {
	s.expect(key)
	plain := true
	for i := 1; i < len(s.rest) && s.rest[0] == '"'; i++ {
		switch c := s.rest[i]; {
		case c == '"':
			quoted := s.rest[:i+1]
			s.rest = s.rest[i+1:]
			if plain {
				return quoted[1:i]
			}
			text, err := jsontext.AppendUnquote(nil, quoted)
			if err != nil {
				s.fail(key)
			}
			return text
		case c == '\\':
			plain = false
			i++
		case c < ' ' || c > '~':
			plain = false
		}
	}
	s.fail(key)
	return nil
}
