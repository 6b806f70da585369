// Package redact removes secrets from text: declared values, raw and in their
// common encodings, and anything shaped like a well-known token.
//
// Each becomes a marker, [REDACTED:NAME]. Secrets that overlap give one marker
// each. Markers are left alone, so redacting twice changes nothing more.
package redact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// Limits on a declared value. A shorter one occurs in ordinary text, where its
// markers would give it away.
const (
	MinSecretBytes = 6
	MaxSecretBytes = 128 << 10
)

const markerPrefix = "[REDACTED:"

// A Redactor is safe for concurrent use.
type Redactor struct {
	// filter has a bit set for the hash of each key of rules.
	filter [1 << 10]uint64
	// rules are keyed by the first anchorBytes of their text.
	rules map[uint32][]rule
	// openings are the shorter starts of those keys, which a chunk may end in.
	openings map[string]bool
	markers  [][]byte
	declared bool
	// sets are the secrets that it was built from, and grown its successor after Add.
	sets  []map[string]string
	grown atomic.Pointer[Redactor]
}

// A rule is a declared secret's text, or the text that a shape starts with.
type rule struct {
	name  string
	text  []byte
	shape shape
}

// A SecretError says why a declared value cannot be redacted.
type SecretError struct{ Name, Reason string }

func (e *SecretError) Error() string {
	return fmt.Sprintf("secret %s cannot be redacted safely: %s", e.Name, e.Reason)
}

// Hint returns the next move.
func (e *SecretError) Hint() string {
	return fmt.Sprintf("give %s its real value or, if it is no secret, list it in policy.env instead", e.Name)
}

// New returns a Redactor for secrets, a map from name to value, and for the
// known token shapes. Empty values are skipped.
func New(secrets map[string]string) (*Redactor, error) {
	return build([]map[string]string{maps.Clone(secrets)})
}

func (r *Redactor) declare(secrets map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		value := secrets[name]
		switch {
		case value == "":
			continue
		case len(value) < MinSecretBytes:
			return &SecretError{name, fmt.Sprintf("it is shorter than %d bytes", MinSecretBytes)}
		case len(value) > MaxSecretBytes:
			return &SecretError{name, fmt.Sprintf("it is longer than %d KiB", MaxSecretBytes>>10)}
		case strings.Contains(value, markerPrefix):
			return &SecretError{name, "it holds a redaction marker"}
		}
		r.declared = true
		r.markers = append(r.markers, appendMarker(nil, name))
		for _, form := range encodings(value) {
			r.add(rule{name: name, text: []byte(form)})
		}
	}
	return nil
}

func build(sets []map[string]string) (*Redactor, error) {
	r := &Redactor{rules: map[uint32][]rule{}, openings: map[string]bool{}, sets: sets}
	for _, secrets := range sets {
		if err := r.declare(secrets); err != nil {
			return nil, err
		}
	}
	for _, known := range knownShapes() {
		r.markers = append(r.markers, appendMarker(nil, known.name))
		for _, prefix := range known.prefixes {
			r.add(rule{name: known.name, text: []byte(prefix), shape: known.shape})
		}
	}
	r.watch([]byte(markerPrefix))
	return r, nil
}

func (r *Redactor) add(ru rule) {
	if len(ru.text) >= anchorBytes {
		key := r.watch(ru.text)
		r.rules[key] = append(r.rules[key], ru)
		return
	}
	// A prefix one byte short, such as "://", is filed under each byte that may follow.
	only := []rule{ru}
	for next := byte('!'); next <= '~'; next++ {
		key := r.watch(append(slices.Clip(ru.text), next))
		if r.rules[key] == nil {
			r.rules[key] = only
		} else {
			r.rules[key] = append(slices.Clip(r.rules[key]), ru)
		}
	}
}

// watch makes the scanner stop wherever text may start.
func (r *Redactor) watch(text []byte) (key uint32) {
	key = binary.LittleEndian.Uint32(text)
	h := hash(key)
	r.filter[h>>6] |= 1 << (h & 63)
	if !r.openings[string(text[:anchorBytes-1])] {
		for n := 1; n < anchorBytes; n++ {
			r.openings[string(text[:n])] = true
		}
	}
	return key
}

func appendMarker(dst []byte, name string) []byte {
	return append(append(append(dst, markerPrefix...), name...), ']')
}

// String returns s with its secrets replaced.
func (r *Redactor) String(s string) string {
	text := []byte(s)
	if !r.changes(text) {
		return s
	}
	st := stream{scanner: scanner{r: r.latest()}, buf: text}
	return string(st.redact(nil, true))
}

// Contains reports whether redaction would change b, as it stands or once its
// JSON escapes are decoded.
func (r *Redactor) Contains(b []byte) bool {
	if r.changes(b) {
		return true
	}
	return bytes.IndexByte(b, '\\') >= 0 && r.changes(unescapeJSON(b))
}

func (r *Redactor) changes(b []byte) bool {
	s := scanner{r: r.latest()}
	_, found := s.next(b, true)
	return found
}
