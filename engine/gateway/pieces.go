package gateway

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// RedactPieces removes secrets that a stream of events spells out over several of
// them. The strings at one place in the events are read as one text. If redact
// changes that, the first of them becomes the whole result, and the rest empty.
func RedactPieces(stream []byte, redact func(string) string) []byte {
	joined := map[jsontext.Pointer][]byte{}
	eachString(stream, func(at jsontext.Pointer, text string, _, _ int) { joined[at] = append(joined[at], text...) })
	replaced := map[jsontext.Pointer]string{}
	for at, text := range joined {
		if clean := redact(string(text)); clean != string(text) {
			replaced[at] = clean
		}
	}
	if len(replaced) == 0 {
		return stream
	}
	var out []byte
	done := 0
	eachString(stream, func(at jsontext.Pointer, _ string, start, end int) {
		if text, ok := replaced[at]; ok {
			out, _ = jsontext.AppendQuote(append(out, stream[done:start]...), text) // bad UTF-8 is mended
			done, replaced[at] = end, ""
		}
	})
	return append(out, stream[done:]...)
}

// eachString visits the string values in a stream's data lines, with their offsets.
func eachString(stream []byte, visit func(at jsontext.Pointer, text string, start, end int)) {
	offset := 0
	dec := new(jsontext.Decoder)
	for line := range bytes.Lines(stream) {
		offset += len(line)
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		for dec.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); ok; {
			before := int(dec.InputOffset())
			token, err := dec.ReadToken()
			if ok = err == nil; !ok || token.Kind() != '"' {
				continue
			}
			if container, read := dec.StackIndex(dec.StackDepth()); container != '{' || read%2 == 0 {
				base, text := offset-len(data), token.String()
				visit(dec.StackPointer(), text, base+before+bytes.IndexByte(data[before:], '"'), base+int(dec.InputOffset()))
			}
		}
	}
}
