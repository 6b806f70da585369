package export

import (
	"errors"
	"io"

	"example.com/docket/engine"
	"example.com/docket/ledger/chain"
)

// Check judges a run where it is stored, as [Open] would judge its bundle, and
// holds it to its leaves in the log. The state is nil unless the run is intact
// and legal. An error is one of reading, and no verdict.
func Check(src Source, trail Trail) (Verdict, *engine.State, error) {
	h, err := checkStored(src, trail)
	_, broken := errors.AsType[*chain.Error](err)
	_, rejected := errors.AsType[*Rejection](err)
	switch {
	case broken || rejected:
		return Broken(err), nil, nil
	case err != nil:
		return Verdict{}, nil, err
	case h.refusal != nil:
		return unlawful(h.refusal), nil, nil //nolint:nilerr // the refusal is the verdict
	}
	return sound(&h.state), &h.state, nil
}

func checkStored(src Source, trail Trail) (*history, error) {
	visit, passedLeaves := trail.follow()
	h, err := readHistory(src.Lines, visit)
	if err != nil || h.refusal != nil {
		return h, err
	}
	if err := passedLeaves(); err != nil {
		return nil, err
	}
	for _, blob := range h.blobs.list {
		if h.blobs.drops.Has(blob.SHA256) {
			continue
		}
		if err := src.copyBlob(io.Discard, blob); err != nil && !errors.Is(err, ErrDropped) {
			return nil, err
		}
	}
	if h.blobs.err != nil {
		return nil, h.blobs.err
	}
	return h, h.revalidate(src.copyBlob)
}
