package runner

import (
	"bytes"
	"fmt"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

const (
	// Past terminalBytes of output, the oldest goes until trimmedBytes are left.
	terminalBytes = 32 << 20
	trimmedBytes  = 24 << 20
	// rowBytes is charged for each blob, so that a trickle of output is bounded too.
	rowBytes = 512
)

// storedOutput is what the ledger holds of a terminal's output, oldest first.
type storedOutput struct {
	blobs []outputBlob
	bytes int
}

// An outputBlob is one event's own copy of its output.
type outputBlob struct {
	seq   int64
	hash  chain.Hash
	bytes int
}

func (b outputBlob) owner(r Recorder) string { return fmt.Sprint(r.b.state.Run, " ", b.seq) }

// put stores output for the next event to name.
func (s *storedOutput) put(r Recorder, hash chain.Hash, output []byte) error {
	blob := outputBlob{r.b.state.Head.Seq + 1, hash, rowBytes + len(output)}
	s.blobs, s.bytes = append(s.blobs, blob), s.bytes+blob.bytes
	return r.b.tx.PutOwnBlob(blob.owner(r), hash, bytes.NewReader(output))
}

// trim drops the oldest output if there is too much, and records that in the same commit.
func (s *storedOutput) trim(r Recorder) error {
	if s.bytes <= terminalBytes {
		return nil
	}
	var dropped event.TerminalDropped
	for s.bytes > trimmedBytes {
		oldest := s.blobs[0]
		if err := r.b.tx.DropOwnBlob(oldest.owner(r), oldest.hash); err != nil {
			return err
		}
		s.blobs, s.bytes, dropped.Through = s.blobs[1:], s.bytes-oldest.bytes, oldest.seq
	}
	return r.Record(runnerActor, &dropped)
}
