package export

import (
	"fmt"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A blobSet holds the blobs that a run's events name, once each, in order.
type blobSet struct {
	list  []event.Blob
	index map[chain.Hash]int32
	// err is the first contradiction between events.
	err error
}

func (s *blobSet) add(e event.Event) {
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
