package runner

import (
	"bytes"
	"slices"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/screen"
	"example.com/docket/ledger/chain"
)

// maxStepStretches bounds the outcome that lists them.
const maxStepStretches = 256

func (r *session) recordStepTerminal(room int) *TerminalRecord {
	t := &TerminalRecord{redactor: r.redactor, began: time.Now(), room: room, screen: screen.New(terminal.DefaultRows, terminal.DefaultCols)}
	t.output = r.redactor.Writer(redactedOutput{t})
	return t
}

// makeRoom forgets the oldest stretches, so that the one that is opening fits.
func (t *TerminalRecord) makeRoom() {
	t.open.output.limit = min(stretchBytes, t.room/2)
	held := t.open.output.limit
	for i, s := range slices.Backward(t.stretches) {
		if held += min(int(s.output.total), s.output.limit); held > t.room || len(t.stretches)-i >= maxStepStretches {
			t.stretches, t.omitted = slices.Delete(t.stretches, 0, i+1), t.omitted+i+1
			return
		}
	}
}

// recording stores the blobs of a step's terminal, which has ended, and describes it.
func (t *TerminalRecord) recording(b *batch) (*event.Recording, error) {
	recording := &event.Recording{Omitted: t.omitted}
	recording.Rows, recording.Cols = t.screen.Size()
	for _, s := range t.stretches {
		p, err := s.store(Recorder{b}, func(hash chain.Hash, output []byte) error { return b.tx.PutBlob(hash, bytes.NewReader(output)) })
		if err != nil {
			return nil, err
		}
		recording.Stretches = append(recording.Stretches, p)
	}
	return recording, nil
}
