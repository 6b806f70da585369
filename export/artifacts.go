package export

import (
	"bytes"
	"cmp"
	"io"
	"runtime"
	"sync"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// A verdictSet holds each distinct verdict that a run recorded on an artifact.
type verdictSet struct {
	list []recordedVerdict
	seen map[verdictKey]bool
}

type recordedVerdict struct {
	seq int64
	event.Version
}

type verdictKey struct {
	artifactType, unit string
	hash               chain.Hash
	status             event.Validity
}

func (s *verdictSet) add(e event.Event) {
	for _, v := range event.Versions(e.Data) {
		if key := (verdictKey{v.Type, v.Unit, v.SHA256, v.Status}); v.Status != event.Refused && !s.seen[key] {
			if s.seen == nil {
				s.seen = map[verdictKey]bool{}
			}
			v.Violations = nil
			s.seen[key], s.list = true, append(s.list, recordedVerdict{e.Seq, v})
		}
	}
}

// revalidate checks each artifact again, against the schemas that the run pinned. A
// verdict that does not hold makes the history illegal.
func (h *history) revalidate(copyBlob func(io.Writer, event.Blob) error) error {
	verdicts := h.verdicts.list
	if len(verdicts) == 0 || h.refusal != nil {
		return nil
	}
	checker, refusals := engine.NewChecker(h.state.Plan), make([]error, len(verdicts))
	var workers sync.WaitGroup
	defer func() { workers.Wait(); h.refusal = cmp.Or(refusals...) }()
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, v := range verdicts {
		var blob bytes.Buffer
		if err := copyBlob(&blob, event.Blob{SHA256: v.SHA256, Size: v.Size}); err != nil {
			return err
		}
		turns <- struct{}{}
		workers.Go(func() {
			if err := checker.Confirm(v.Version, blob.Bytes()); err != nil {
				refusals[i] = &engine.Illegal{Seq: v.seq, Err: err}
			}
			<-turns
		})
	}
	return nil
}
