package export

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/docket/ledger/chain"
)

// ErrCannotCountersign reports a key that has signed already, or a full bundle.
var ErrCannotCountersign = errors.New("cannot countersign")

// Countersign writes a copy of the bundle that key has signed too. It refuses a
// bundle that Open rejected.
func (b *Bundle) Countersign(w io.Writer, key ed25519.PrivateKey) error {
	if err := b.Err(); err != nil {
		return err
	}
	id := fingerprintOf(key)
	name := countersFolder + chain.Sum([]byte(id)).String()[:16] + ".json"
	switch {
	case slices.Contains(b.signed.keys, id) || slices.ContainsFunc(b.archive.entries, func(e entry) bool { return e.name == name }):
		return fmt.Errorf("%w: the bundle already has a signature in the name of key %s", ErrCannotCountersign, id)
	case len(b.signed.keys) > MaxCountersignatures:
		return fmt.Errorf("%w: the bundle has the limit of %d countersignatures", ErrCannotCountersign, MaxCountersignatures)
	}
	z, u := newPacker(w), b.archive.unpacker()
	for i := range b.archive.entries {
		e := &b.archive.entries[i]
		if e.isFolder() {
			continue
		}
		err := z.sized(e.name, e.size, func(w io.Writer) error {
			_, err := u.copy(w, e)
			return err
		})
		if err != nil {
			return err
		}
	}
	content, err := sign(b.signed.payload, key)
	if err == nil {
		err = z.bytes(name, content)
	}
	if err != nil {
		return err
	}
	return z.zip.Close()
}
