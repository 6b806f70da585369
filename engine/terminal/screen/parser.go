package screen

import "unicode/utf8"

// Limits on one sequence. What goes past them is ignored.
const (
	maxParams      = 24
	maxParam       = 1<<16 - 1
	maxStringBytes = 256
)

// parser is the state of the DEC ANSI state machine, and of a rune that is not yet whole.
type parser struct {
	state   state
	params  []int // -1 for one that was left out
	prefix  byte  // a private marker, such as '?'
	inter   byte  // the last intermediate byte
	str     []byte
	partial []byte
}

type state uint8

const (
	ground state = iota
	inEscape
	inCSI
	inOSC
	inString // DCS, SOS, PM, APC or a title, none of which is shown
)

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
)

// Write implements [io.Writer]. It never fails.
func (s *Screen) Write(p []byte) (int, error) {
	for i := 0; i < len(p); {
		end := i
		for s.state == ground && end < len(p) && p[end]-' ' < del-' ' {
			end++
		}
		if end == i {
			s.advance(p[i])
			i++
			continue
		}
		s.partial = s.partial[:0]
		s.printASCII(p[i:end])
		i = end
	}
	return len(p), nil
}

func (s *Screen) advance(b byte) {
	if b < utf8.RuneSelf {
		s.partial = s.partial[:0]
	}
	switch {
	case b == esc, b == can, b == sub, b == bel && s.state == inOSC:
		if s.state == inOSC && b != can && b != sub {
			s.command(s.str)
		}
		if s.state, s.prefix, s.inter = ground, 0, 0; b == esc {
			s.state = inEscape
		}
	case s.state == inOSC && len(s.str) < maxStringBytes:
		s.str = append(s.str, b)
	case s.state == inOSC, s.state == inString, b == del:
	case b < ' ':
		s.control(b)
	case s.state == ground:
		s.decode(b)
	case b > del:
	case b < '0':
		s.inter = b
	case s.state == inEscape:
		s.state = ground
		s.escape(b)
	case b < '@':
		s.parameter(b)
	default:
		s.state = ground
		s.sequence(b)
	}
}

// decode drops what is not UTF-8.
func (s *Screen) decode(b byte) {
	if utf8.RuneStart(b) {
		s.partial = s.partial[:0]
	}
	if s.partial = append(s.partial, b); utf8.FullRune(s.partial) {
		r, size := utf8.DecodeRune(s.partial)
		if s.partial = s.partial[:0]; size > 1 {
			s.print(r)
		}
	}
}

func (s *Screen) parameter(b byte) {
	last := &s.params[len(s.params)-1]
	switch {
	case b <= '9':
		*last = min(max(*last, 0)*10+int(b-'0'), maxParam)
	case b > ';':
		s.prefix = b
	case len(s.params) < maxParams:
		s.params = append(s.params, -1)
	}
}

// param returns the parameter at i, but no less than least, which is also its default.
func (s *Screen) param(i, least int) int {
	if i < len(s.params) {
		return max(s.params[i], least)
	}
	return least
}
