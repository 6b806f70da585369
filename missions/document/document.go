// Package document reads the TOML and JSON files that people write into Go
// structs, and reports every fault with its line and the next move.
//
//	doc, err := document.Parse(name, data)
//	if err != nil {
//		return err
//	}
//	doc.Decode(&config)
//	if config.Port > 65535 {
//		doc.Fault(document.Key{"port"}, "port is too high", "write one below 65536")
//	}
//	return doc.Err()
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file.
const (
	MaxBytes  = 16 << 20
	MaxValues = 2_000_000
)

// A Document is a parsed file and the faults found in it so far.
type Document struct {
	// JSON says that the file is JSON rather than TOML.
	JSON bool
	// IgnoreUnknown makes Decode pass over a key unless it nearly is a known one.
	IgnoreUnknown bool
	// WarnOfUnknown makes it pass over those too, and list them in Warnings.
	WarnOfUnknown bool
	Warnings      []Fault

	name   string
	text   []byte
	root   *value
	spare  []value
	values int
	faults []Fault
}

// Read returns a file's bytes, or one more than MaxBytes of them for Parse to refuse.
func Read(fsys fs.FS, name string) ([]byte, error) {
	var data []byte
	file, err := fsys.Open(name)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, MaxBytes+1))
	}
	if err == nil {
		return data, nil
	}
	reason := err
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		reason = pathErr.Err
	}
	return nil, &Error{Cause: err, Faults: []Fault{{File: name, Message: reason.Error(), Hint: "name a file that exists and that you can read"}}}
}

// Parse reads JSON if name ends in .json or the text starts with "{", and TOML
// otherwise. A byte order mark, UTF-16 and CRLF line ends make no difference.
func Parse(name string, data []byte) (*Document, error) {
	d := &Document{name: name}
	if len(data) > MaxBytes {
		d.report(-1, fmt.Sprintf("the file is larger than %d MiB", MaxBytes>>20), "keep large content in files of its own")
		return nil, d.Err()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", name, err)
	}
	d.text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	d.JSON = strings.EqualFold(path.Ext(name), ".json") || bytes.HasPrefix(bytes.TrimSpace(d.text), []byte("{"))
	switch offset := notText(d.text); {
	case offset >= 0:
		d.report(offset, "the file is not UTF-8 text", "save it as UTF-8")
	case bytes.HasPrefix(d.text, []byte("```")):
		d.report(0, "the file starts with a Markdown fence", "remove the ``` lines around the text")
	case bytes.Contains(d.text, []byte("\r")) && !bytes.Contains(d.text, []byte("\n")) && !d.JSON:
		d.report(0, "the file's lines end in CR alone", "save it with LF or CRLF line ends")
	case d.JSON:
		d.parseJSON()
	default:
		d.parseTOML()
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	return d, nil
}

// notText returns the offset of the first NUL or invalid byte, or -1.
func notText(text []byte) int {
	if utf8.Valid(text) {
		return bytes.IndexByte(text, 0)
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
}

// Size returns the length of the text in UTF-8.
func (d *Document) Size() int { return len(d.text) }

// Has reports whether the file has a value at key.
func (d *Document) Has(key Key) bool {
	_, found := d.root.find(key)
	return found
}

// Text returns the string or number at key, or "".
func (d *Document) Text(key Key) string {
	if v, found := d.root.find(key); found {
		return v.text
	}
	return ""
}

// Sound reports whether Decode understood what the file says at key. It did not
// if the value is of the wrong type, or is absent from a table with a key that
// Decode refused, which may be this one misspelt.
func (d *Document) Sound(key Key) bool {
	v, found := d.root.find(key)
	return !v.refused && (found || !v.hasStrangers)
}

// Fault records a fault at the line of key, or of the nearest table around it.
// Unless key is Sound, the fault only follows from another, and is dropped.
func (d *Document) Fault(key Key, message, hint string) {
	if v, _ := d.root.find(key); d.Sound(key) {
		d.report(v.offset, message, hint)
	}
}

// report is the only place that counts lines, so a good file never pays for it.
func (d *Document) report(offset int, message, hint string) {
	if d.full() {
		return
	}
	line := 0
	if offset >= 0 {
		line = 1 + bytes.Count(d.text[:min(offset, len(d.text))], []byte("\n"))
	}
	d.faults = append(d.faults, Fault{File: d.name, Line: line, Message: message, Hint: hint})
}

func (d *Document) full() bool { return len(d.faults) >= MaxFaults }

// Err returns an *Error with the faults so far, or nil.
func (d *Document) Err() error {
	if len(d.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(d.faults, func(a, b Fault) int { return a.Line - b.Line })
	return &Error{Faults: d.faults}
}
