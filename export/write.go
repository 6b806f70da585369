package export

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A Source is a run as it is stored.
type Source struct {
	Lines iter.Seq2[[]byte, error]
	// CopyBlob must fail, with [Damage], if it has no content with that hash,
	// or with [ErrDropped] if the run has dropped it since Lines were read.
	CopyBlob func(w io.Writer, hash chain.Hash) (int64, error)
	// CopyPatch writes the change from the base's tree to the run's.
	CopyPatch func(w io.Writer, s *engine.State) error
}

// ErrDropped reports output that a live terminal dropped while its run was being read.
var ErrDropped = errors.New("the terminal dropped it meanwhile: try again, or stop the terminal first")

// Options say how to sign, and what to leave out.
type Options struct {
	Key ed25519.PrivateKey
	// HMAC, if set, signs too.
	HMAC *Secret
	// Partial allows a run that has not finished.
	Partial bool
	// Withhold leaves out transcripts.
	Withhold bool
}

// Written describes a new bundle.
type Written struct {
	Signed
	State     *engine.State
	Predicate Predicate
}

// ErrUnfinished reports a run that needs [Options.Partial].
var ErrUnfinished = errors.New("has not finished")

// Write streams a signed bundle to w. It signs only a history that replays.
// After an error, what w received is no bundle.
func Write(w io.Writer, src Source, opts Options) (*Written, error) {
	return write(w, src, opts, func(event.Event) {})
}

func write(w io.Writer, src Source, opts Options, visit func(event.Event)) (*Written, error) {
	z := newPacker(w)
	s := new(engine.State)
	var blobs blobSet
	events, err := z.stream(eventsEntry, func(w io.Writer) error {
		return engine.Replay(s, Tee(src.Lines, w), func(e event.Event) {
			blobs.add(e)
			visit(e)
		})
	})
	switch {
	case err != nil || blobs.err != nil:
		return nil, cmp.Or(err, blobs.err)
	case s.Opened == nil:
		return nil, errors.New("there are no events to export")
	case !s.Concluded() && !opts.Partial:
		return nil, fmt.Errorf("run %s %w: it is %s", s.Run, ErrUnfinished, s.Status)
	}
	patch, err := z.stream(patchEntry, func(w io.Writer) error {
		if s.Tree == s.Opened.BaseTree {
			return nil
		}
		return src.CopyPatch(w, s)
	})
	if err != nil {
		return nil, err
	}
	blobs.index = nil
	var withheld []chain.Hash
	for _, blob := range blobs.list {
		if opts.Withhold && blob.Transcript || blobs.drops.Has(blob.SHA256) {
			withheld = append(withheld, blob.SHA256)
			continue
		}
		if err := z.sized(blobsFolder+blob.SHA256.String(), blob.Size, func(w io.Writer) error { return src.copyBlob(w, blob) }); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(withheld, func(a, b chain.Hash) int { return bytes.Compare(a[:], b[:]) })
	statement := describe(s, events, patch, withheld)
	signed, err := z.signAndClose(statement, opts)
	if err != nil {
		return nil, err
	}
	return &Written{Signed: signed, State: s, Predicate: statement.Predicate}, nil
}

func (src *Source) copyBlob(w io.Writer, blob event.Blob) error {
	size, err := src.CopyBlob(w, blob.SHA256)
	if err != nil {
		return err
	}
	return needSize(blob, size)
}

// Tee writes each line, and a newline, to w as it passes.
func Tee(lines iter.Seq2[[]byte, error], w io.Writer) iter.Seq2[[]byte, error] {
	newline := []byte{'\n'}
	return func(yield func([]byte, error) bool) {
		for line, err := range lines {
			if err == nil {
				_, err = w.Write(line)
			}
			if err == nil {
				_, err = w.Write(newline)
			}
			if !yield(line, err) {
				return
			}
		}
	}
}
