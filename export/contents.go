package export

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"example.com/docket/ledger/chain"
)

// ErrWithheld reports a blob that the bundle does not hold.
var ErrWithheld = errors.New("withheld from the bundle")

// Lines yields the events' exact lines, each good until the next. If the file
// has changed since it was verified, it ends with an error.
func (b *Bundle) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if b.State == nil {
			yield(nil, b.Err())
			return
		}
		u := b.archive.unpacker()
		for line, err := range u.lines(b.events) {
			if !yield(line, err) || err != nil {
				return
			}
		}
		if err := b.Statement.needSubject(eventsEntry, u.digest()); err != nil {
			yield(nil, err)
		}
	}
}

// CopyBlob writes a blob to w and returns its size, or fails with [ErrWithheld].
func (b *Bundle) CopyBlob(w io.Writer, hash chain.Hash) (int64, error) {
	if b.State == nil {
		return 0, b.Err()
	}
	e := b.blobs.find(hash)
	if e == nil {
		return 0, fmt.Errorf("blob %s: %w", hash, ErrWithheld)
	}
	return e.size, b.archive.unpacker().copyExactly(w, e, hash)
}

// CopyPatch writes change.patch to w.
func (b *Bundle) CopyPatch(w io.Writer) error {
	if b.State == nil {
		return b.Err()
	}
	sum, err := b.archive.unpacker().copy(w, b.patch)
	if err != nil {
		return err
	}
	return b.Statement.needSubject(patchEntry, sum)
}

// StatementDigest returns the SHA-256 of the signed bytes. It names the bundle
// however that is zipped or countersigned.
func (b *Bundle) StatementDigest() chain.Hash {
	if b.signed == nil {
		return chain.Hash{}
	}
	return chain.Sum(b.signed.payload)
}
