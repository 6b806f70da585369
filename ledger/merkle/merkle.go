// Package merkle hashes the log of runs as an RFC 6962 tree, and signs its head
// as a C2SP checkpoint (https://c2sp.org/tlog-checkpoint):
//
//	docket/<16 hex digits of the first leaf's hash>
//	<number of leaves>
//	<root hash, base64>
//
//	— docket/<the same> <key hash and Ed25519 signature, base64>
//
// Whoever keeps a checkpoint can tell if any leaf before it is later changed.
package merkle

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Tree holds the hashes of a log. The zero Tree is empty.
type Tree struct {
	size   int64
	hashes stored
}

type stored []tlog.Hash

func (s stored) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = s[index]
	}
	return hashes, nil
}

// Add appends a leaf.
func (t *Tree) Add(leaf []byte) {
	hashes, _ := tlog.StoredHashes(t.size, leaf, t.hashes) // Only reading can fail.
	t.hashes = append(t.hashes, hashes...)
	t.size++
}

// A Checkpoint is the head of a log.
type Checkpoint struct {
	// Origin comes from the first leaf, so it stays the same when keys change.
	Origin string    `json:"origin"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
}

// Checkpoint returns the tree's head.
func (t *Tree) Checkpoint() Checkpoint { return t.checkpointAt(t.size) }

func (t *Tree) checkpointAt(size int64) Checkpoint {
	c := Checkpoint{Origin: "docket/empty", Size: size}
	if size > 0 {
		c.Origin = "docket/" + hex.EncodeToString(t.hashes[0][:8])
	}
	c.Root, _ = tlog.TreeHash(size, t.hashes) // Only reading can fail.
	return c
}

// Extends returns nil if the tree starts with exactly the leaves that old covers.
func (t *Tree) Extends(old Checkpoint) error {
	switch now := t.checkpointAt(min(old.Size, t.size)); {
	case now.Size > 0 && now.Origin != old.Origin:
		return fmt.Errorf("the checkpoint is of the log %s, but this is %s", old.Origin, now.Origin)
	case now.Size < old.Size:
		return fmt.Errorf("the log ends after %d of the %d entries that the checkpoint covers: entries were removed, or this is an older copy", now.Size, old.Size)
	case now != old:
		return fmt.Errorf("the log's first %d entries are not those that the checkpoint covers", old.Size)
	}
	return nil
}

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// VerifierKey returns key in the form that witnesses and note tools take.
func (c Checkpoint) VerifierKey(key ed25519.PublicKey) (string, error) {
	return note.NewEd25519VerifierKey(c.Origin, key)
}

func (c Checkpoint) verifier(key ed25519.PublicKey) (note.Verifier, error) {
	encoded, err := c.VerifierKey(key)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

type signer struct {
	note.Verifier
	key ed25519.PrivateKey
}

func (s signer) Sign(text []byte) ([]byte, error) { return ed25519.Sign(s.key, text), nil }

// Sign returns the checkpoint as a signed note.
func (c Checkpoint) Sign(key ed25519.PrivateKey) ([]byte, error) {
	v, err := c.verifier(key.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: c.text()}, signer{v, key})
}

// The reasons for which a checkpoint is refused.
var (
	ErrMalformed = errors.New("not a checkpoint as `docket checkpoint` prints it")
	ErrUnsigned  = errors.New("no trusted key signed this checkpoint")
)

// Parse reads a signed checkpoint without asking who signed it.
func Parse(signed []byte) (Checkpoint, error) {
	lines := strings.SplitN(string(signed), "\n", 4)
	if len(lines) < 4 {
		return Checkpoint{}, ErrMalformed
	}
	// A value that does not parse is not spelled the same way again.
	c := Checkpoint{Origin: lines[0]}
	c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
	c.Root, _ = tlog.ParseHash(lines[2])
	_, err := note.Open(signed, note.VerifierList())
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok || c.Size < 0 || !strings.HasPrefix(c.Origin, "docket/") || unverified.Note.Text != c.text() {
		return Checkpoint{}, ErrMalformed
	}
	return c, nil
}

// Open returns a checkpoint only if one of the keys signed it. The signatures
// of others, such as witnesses, are passed over.
func Open(signed []byte, keys []ed25519.PublicKey) (Checkpoint, error) {
	c, err := Parse(signed)
	if err != nil {
		return c, err
	}
	for _, key := range keys {
		v, err := c.verifier(key)
		if err != nil {
			return Checkpoint{}, ErrMalformed
		}
		if _, err := note.Open(signed, note.VerifierList(v)); err == nil {
			return c, nil
		}
	}
	return Checkpoint{}, ErrUnsigned
}
