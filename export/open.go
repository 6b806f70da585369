package export

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
	"example.com/docket/ledger/chain"
)

// A Bundle is a bundle that has been through verification. Its methods read the
// file again, so that must stay open, and they check again what they read.
type Bundle struct {
	Verdict
	// State and Statement are nil unless the bundle is intact and legal.
	State     *engine.State
	Statement *Statement

	archive       *archive
	events, patch *entry
	blobs         blobEntries
	signed        *tally
	refusal       error
}

// Open verifies a bundle, and shows visit (if not nil) each event as it replays.
// Believe what visit saw only once Open has returned.
//
// The error is nil only if the bundle is intact and legal and a trusted key
// signed it; the run may be unfinished. With a [*Rejection], the Bundle still
// holds the verdict. Any other error is one of reading, and the Bundle is nil.
func Open(file io.ReaderAt, size int64, trust *Trust, visit func(event.Event)) (*Bundle, error) {
	a, err := readArchive(faultMarker{file}, size)
	b := &Bundle{archive: a}
	if err == nil {
		err = b.verify(trust, visit)
	}
	if isReadFault(err) {
		return nil, err
	}
	if err != nil {
		b = &Bundle{Verdict: Broken(err)}
	}
	return b, b.Err()
}

// verify returns any damage. The other answers go into the verdict.
func (b *Bundle) verify(trust *Trust, visit func(event.Event)) error {
	u := b.archive.unpacker()
	sigs, err := b.sortEntries(u)
	if err != nil {
		return err
	}
	if b.signed, err = sigs.check(u, trust); err != nil {
		return err
	}
	signed, err := parseStatement[Predicate](b.signed.payload, RunType)
	if err != nil {
		return sigs.attestation.fault(err)
	}
	h, err := readHistory(u.lines(b.events), visit)
	if err != nil {
		return err
	}
	events := u.digest()
	if err := cmp.Or(needHead(h.head, &signed.Predicate), signed.needSubject(eventsEntry, events)); err != nil {
		return err
	}
	if err := u.open(b.patch); err != nil {
		return err
	}
	contradiction, err := h.changed.check(u, &h.state)
	patch := u.digest()
	if err := cmp.Or(err, signed.needSubject(patchEntry, patch)); err != nil {
		return err
	}
	if b.blobs, err = h.matchBlobs(b.archive, signed.Predicate.Withheld); err != nil {
		return err
	}
	if err := b.archive.hashBlobs(u); err != nil {
		return err
	}
	if err := h.revalidate(func(w io.Writer, blob event.Blob) error {
		return u.copyExactly(w, b.blobs.find(blob.SHA256), blob.SHA256)
	}); err != nil {
		return err
	}
	if h.refusal != nil {
		b.Verdict, b.refusal = unlawful(h.refusal), h.refusal
	} else {
		if err := cmp.Or(agree(signed, describe(&h.state, events, patch, nil)), b.patch.fault(contradiction)); err != nil {
			return err
		}
		b.Verdict, b.State, b.Statement = sound(&h.state), &h.state, signed
	}
	if n := len(signed.Predicate.Withheld); n > 0 {
		b.Notes = append(b.Notes, "withheld: "+plain.Count(n, "transcript")+", known only by SHA-256 and size")
	}
	b.signed.conclude(&b.Verdict)
	return nil
}

var (
	errRepeated = errors.New("it appears twice")
	errOther    = errors.New("it is not the one that the statement names")
	errUnsigned = errors.New("nothing that was signed covers it")
)

func missing(name string) error { return fmt.Errorf("entry %q is missing", name) }

func assign(slot **entry, e *entry) error {
	if *slot != nil {
		return e.fault(errRepeated)
	}
	*slot = e
	return nil
}

// sortEntries gives each entry its part, and refuses one that has none.
func (b *Bundle) sortEntries(u *unpacker) (*signatures, error) {
	sigs, err := b.archive.sortEntries(u, blobsFolder, func(e *entry) error {
		switch _, isBlob := e.blob(); {
		case e.name == eventsEntry:
			return assign(&b.events, e)
		case e.name == patchEntry:
			return assign(&b.patch, e)
		case !isBlob:
			return e.fault(errUnsigned)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case b.events == nil:
		return nil, missing(eventsEntry)
	case b.patch == nil:
		return nil, missing(patchEntry)
	}
	return sigs, nil
}

// sortEntries keeps the signatures, passes over the entries that zip tools add
// for folders, and hands on the rest.
func (a *archive) sortEntries(u *unpacker, folder string, other func(*entry) error) (*signatures, error) {
	sigs := new(signatures)
	folders := map[string]bool{topFolder: true, folder: true, countersFolder: true}
	for i := range a.entries {
		e := &a.entries[i]
		claimed, err := sigs.claim(e)
		switch {
		case e.isFolder() && folders[e.name]:
			delete(folders, e.name)
			_, err = u.bytes(e, 0)
		case !claimed:
			err = other(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return sigs, nil
}

// A history is what an intact chain says.
type history struct {
	state    engine.State
	head     chain.Head
	blobs    blobSet
	changed  changedPaths
	verdicts verdictSet
	// refusal is the first event that the engine would not allow.
	refusal error
	// opaque means that some event could not be decoded, and may name more blobs.
	opaque bool
}

// readHistory fails if the chain is damaged. It may go over lines twice.
func readHistory(lines iter.Seq2[[]byte, error], visit func(event.Event)) (*history, error) {
	h := new(history)
	err := engine.Replay(&h.state, lines, func(e event.Event) {
		h.changed.add(&h.state, e)
		h.verdicts.add(e)
		if h.blobs.add(e); visit != nil {
			visit(e)
		}
	})
	if h.head = h.state.Head; !isIllegal(err) {
		if err == nil && h.head.Seq == 0 {
			err = &chain.Error{Seq: 1, Reason: "missing: there are no events"}
		}
		return h, err
	}
	// An edited event may look illegal before the next one shows the broken link.
	h.refusal, h.head = err, chain.Head{}
	for line, err := range lines {
		var e event.Event
		if err == nil {
			e, err = engine.Read(h.head, line)
		}
		if err != nil && !isIllegal(err) {
			return nil, err
		}
		h.head, h.opaque = e.Head, h.opaque || err != nil
		h.blobs.add(e)
	}
	return h, nil
}

func isIllegal(err error) bool {
	_, is := errors.AsType[*engine.Illegal](err)
	return is
}

func needHead(head chain.Head, signed *Predicate) error {
	switch {
	case head.Seq < signed.Events:
		return &chain.Error{Seq: head.Seq + 1, Reason: fmt.Sprintf("missing: the statement covers %d events", signed.Events)}
	case head.Seq > signed.Events:
		return &chain.Error{Seq: signed.Events + 1, Reason: fmt.Sprintf("the statement covers only %d events", signed.Events)}
	case head.Hash != signed.Head:
		return &chain.Error{Seq: head.Seq, Reason: "it is not the last event that the statement names"}
	}
	return nil
}
