// Package chain defines the event line of evidence format 1 and its hashing.
//
// A line is one JSON object with exactly these keys, in this order, and no
// white space outside data:
//
//	{"seq":1,"prev":"<64 hex>","run":"<id>","time":"<RFC 3339, UTC>","type":"…","actor":"…","data":{…}}
//
// Its hash is the SHA-256 of those bytes, without a newline. seq counts from 1.
// prev is the hash of the line before, and 64 zeros on the first.
//
// A chain shows any edit, removal or reordering within it. It cannot show a
// removed tail: that takes a head kept elsewhere.
package chain

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// MaxLineBytes bounds one line. The first, which holds the plan, is the largest.
const MaxLineBytes = 64 << 20

// A Hash is a SHA-256 digest. Its text form is lower-case hex.
type Hash [sha256.Size]byte

// Sum returns the hash of a line.
func Sum(line []byte) Hash { return sha256.Sum256(line) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. A hash has one spelling.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) || !IsHex(text) {
		return errors.New("not 64 lower-case hex digits")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// IsHex reports whether text holds only lower-case hex digits.
func IsHex[T string | []byte](text T) bool {
	var all byte = 1
	for i := range len(text) {
		all &= hexDigits[text[i]]
	}
	return all == 1
}

// A table, because branches on random digits mispredict.
var hexDigits = [256]byte{
	'0': 1, '1': 1, '2': 1, '3': 1, '4': 1, '5': 1, '6': 1, '7': 1, '8': 1, '9': 1,
	'a': 1, 'b': 1, 'c': 1, 'd': 1, 'e': 1, 'f': 1,
}

// A Head is the last event of a chain. The zero Head is an empty chain.
type Head struct {
	Seq  int64
	Hash Hash
}

// Admit checks that e is the next event after h.
func (h Head) Admit(e *Envelope) error {
	switch {
	case e.Seq != h.Seq+1:
		return &Error{Seq: h.Seq + 1, Reason: fmt.Sprintf("missing: event %d stands in its place", e.Seq)}
	case e.Prev != h.Hash && h.Seq == 0:
		return &Error{Seq: e.Seq, Reason: "previous hash is not all zeros"}
	case e.Prev != h.Hash:
		return &Error{Seq: e.Seq, Reason: fmt.Sprintf("previous hash does not match event %d", h.Seq)}
	}
	return nil
}

// An Error reports damage to a chain.
type Error struct {
	Seq    int64
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("event %d: %s", e.Seq, e.Reason) }
