package export

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A blobSet holds the blobs that a run's events name, once each, in order.
type blobSet struct {
	list  []event.Blob
	index map[chain.Hash]int32
	drops event.Drops
	// err is the first contradiction between events.
	err error
}

func (s *blobSet) add(e event.Event) {
	s.drops.Add(e)
	for _, blob := range event.Blobs(e.Data) {
		i, seen := s.index[blob.SHA256]
		switch {
		case s.err != nil:
		case len(s.list) == MaxEntries:
			s.err = fmt.Errorf("event %d: the run names more blobs than the limit of %d", e.Seq, MaxEntries)
		case !seen:
			if s.index == nil {
				s.index = map[chain.Hash]int32{}
			}
			s.index[blob.SHA256] = int32(len(s.list))
			s.list = append(s.list, blob)
		case s.list[i].Size != blob.Size:
			s.err = Damage(fmt.Errorf("event %d: it gives blob %s another size than an earlier event does", e.Seq, blob.SHA256))
		default:
			// What is also an output is never withheld.
			s.list[i].Transcript = s.list[i].Transcript && blob.Transcript
		}
	}
}

func needSize(blob event.Blob, size int64) error {
	if size != blob.Size {
		return Damage(fmt.Errorf("blob %s has %d bytes, but its event says %d", blob.SHA256, size, blob.Size))
	}
	return nil
}

// blob returns the hash that names an entry, if it is a blob's.
func (e *entry) blob() (hash chain.Hash, is bool) {
	name, is := strings.CutPrefix(e.name, blobsFolder)
	is = is && hash.UnmarshalText([]byte(name)) == nil
	return hash, is
}

// blobEntries finds the entry of each blob in a blobSet, through the set's own index.
type blobEntries struct {
	index   map[chain.Hash]int32
	entries []*entry
}

func (b *blobEntries) find(hash chain.Hash) *entry {
	if i, named := b.index[hash]; named {
		return b.entries[i]
	}
	return nil
}

// matchBlobs requires each blob that events name to be present or withheld, and
// no other.
func (h *history) matchBlobs(a *archive, withheld []chain.Hash) (blobEntries, error) {
	named := h.blobs.list
	found := blobEntries{h.blobs.index, make([]*entry, len(named))}
	if h.blobs.err != nil {
		return found, h.blobs.err
	}
	for i := range a.entries {
		e := &a.entries[i]
		var err error
		hash, isBlob := e.blob()
		if n, isNamed := found.index[hash]; isBlob && isNamed {
			err = cmp.Or(assign(&found.entries[n], e), e.fault(needSize(named[n], e.size)))
		} else if isBlob && !h.opaque {
			err = e.fault(errUnsigned)
		}
		if err != nil {
			return found, err
		}
	}
	absent := make([]bool, len(named))
	for _, hash := range withheld {
		if n, isNamed := found.index[hash]; isNamed && named[n].Transcript && !absent[n] && found.entries[n] == nil {
			absent[n] = true
		} else if !h.opaque {
			return found, fmt.Errorf("the statement withholds blob %s, which is present, listed twice or no transcript of this run", hash)
		}
	}
	for n, blob := range named {
		if found.entries[n] == nil && !absent[n] {
			return found, missing(blobsFolder + blob.SHA256.String())
		}
	}
	return found, nil
}

// hashBlobs checks each blob against its name. Many are shared among a few goroutines.
func (a *archive) hashBlobs(u *unpacker) error {
	const leastShare, maxShares = 512, 8
	shares := slices.Collect(slices.Chunk(a.entries, len(a.entries)/min(runtime.GOMAXPROCS(0), maxShares)+leastShare))
	errs := make([]error, len(shares))
	var others sync.WaitGroup
	for i := 1; i < len(shares); i++ {
		others.Go(func() { errs[i] = a.unpacker().hashBlobs(shares[i]) })
	}
	errs[0] = u.hashBlobs(shares[0])
	others.Wait()
	return cmp.Or(errs...)
}

func (u *unpacker) hashBlobs(entries []entry) error {
	for i := range entries {
		if hash, isBlob := entries[i].blob(); isBlob {
			if err := u.copyExactly(io.Discard, &entries[i], hash); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *unpacker) copyExactly(w io.Writer, e *entry, want chain.Hash) error {
	got, err := u.copy(w, e)
	if err == nil && got != want {
		err = e.fault(errors.New("its content does not match its SHA-256"))
	}
	return err
}
