package export

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/export/report/plain"
	"example.com/docket/ledger/chain"
	"example.com/docket/ledger/merkle"
)

// PeriodType is the predicate type of a period: a zip of the whole log of runs,
// its checkpoint, and a bundle of each run that the log places in a span of time.
// No proof of a single leaf can show that no other leaf lies in the span, so the
// verifier is given them all.
const PeriodType = "https://example.com/docket/period/v1"

const (
	logEntry        = "log.jsonl"
	checkpointEntry = "checkpoint"
	runsFolder      = "runs/"
)

// Suffix ends the usual name of a bundle.
const Suffix = ".docket.zip"

// A Span is a period's predicate. A zero bound is no bound, and Until is excluded.
type Span struct {
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Exported time.Time `json:"exported"`
	// Pruned lists the runs of the span that have no bundle.
	Pruned []Pruned `json:"pruned"`
}

// Pruned says who removed a run, and when.
type Pruned struct {
	Run  string     `json:"run"`
	Head chain.Hash `json:"head"`
	By   string     `json:"by"`
	At   time.Time  `json:"at"`
}

// holds reports whether the run was under way at any time in the span.
func (s *Span) holds(t Trail) bool {
	last := t.Last()
	return (s.Until.IsZero() || t[0].Time.Before(s.Until)) && (last.State == engine.Running || !last.Time.Before(s.Since))
}

// A PeriodRun is one run of a period.
type PeriodRun struct {
	Run    string        `json:"run"`
	Name   string        `json:"name,omitempty"`
	State  engine.Status `json:"state"`
	Opened time.Time     `json:"opened"`
	Events int64         `json:"events"`
	Pruned *Pruned       `json:"pruned,omitzero"`
}

func presentRun(s *engine.State) PeriodRun {
	return PeriodRun{Run: s.Run, Name: s.Plan.Name, State: s.Status, Opened: s.OpenedAt, Events: s.Head.Seq}
}

func prunedRun(t Trail, record Pruned) (PeriodRun, error) {
	last := t.Last()
	if record.Head != last.Head {
		return PeriodRun{}, Damage(fmt.Errorf("run %s: the record of its pruning does not name its last head in the log", last.Run))
	}
	return PeriodRun{Run: last.Run, State: last.State, Opened: t[0].Time, Events: last.Events, Pruned: &record}, nil
}

// A Period is what a period's file holds.
type Period struct {
	Span       Span              `json:"period"`
	Checkpoint merkle.Checkpoint `json:"checkpoint"`
	Runs       []PeriodRun       `json:"runs"`
}

// A PeriodSource is an installation.
type PeriodSource struct {
	Leaves iter.Seq2[[]byte, error]
	// Admit sees the log before it is signed, and may refuse it.
	Admit  func(*Log) error
	Run    func(id string) (Source, error)
	Pruned map[string]Pruned
}

// WritePeriod streams every run of the span to w, unfinished ones too.
func WritePeriod(w io.Writer, src PeriodSource, span Span, opts Options) (*Period, error) {
	z := newPacker(w)
	var subjects []Subject
	add := func(method uint16, name string, write func(io.Writer) error) error {
		sum, err := z.streamAs(method, name, write)
		subjects = append(subjects, Subject{Name: name, Digest: Digest{SHA256: sum}})
		return err
	}
	var log *Log
	if err := add(zip.Deflate, logEntry, func(w io.Writer) (err error) {
		if log, err = ReadLog(Tee(src.Leaves, w)); err != nil {
			return err
		}
		return src.Admit(log)
	}); err != nil {
		return nil, err
	}
	p := &Period{Span: span, Checkpoint: log.Checkpoint()}
	if err := add(zip.Deflate, checkpointEntry, func(w io.Writer) error {
		signed, err := p.Checkpoint.Sign(opts.Key)
		if err == nil {
			_, err = w.Write(signed)
		}
		return err
	}); err != nil {
		return nil, err
	}
	opts.Partial = true
	for _, trail := range log.Trails() {
		if !span.holds(trail) {
			continue
		}
		var run PeriodRun
		var err error
		id := trail[0].Run
		if record, pruned := src.Pruned[id]; pruned {
			run, err = prunedRun(trail, record)
			p.Span.Pruned = append(p.Span.Pruned, record)
		} else {
			err = add(zip.Store, runsFolder+id+Suffix, func(w io.Writer) (err error) {
				run, err = writeRun(w, src, trail, opts)
				return err
			})
		}
		if err != nil {
			return nil, fmt.Errorf("run %s: %w", id, err)
		}
		p.Runs = append(p.Runs, run)
	}
	_, err := z.signAndClose(statement[Span]{StatementType, subjects, PeriodType, p.Span}, opts)
	return p, err
}

func writeRun(w io.Writer, src PeriodSource, trail Trail, opts Options) (PeriodRun, error) {
	stored, err := src.Run(trail[0].Run)
	if err != nil {
		return PeriodRun{}, err
	}
	visit, passedLeaves := trail.follow()
	written, err := write(w, stored, opts, visit)
	if err != nil {
		return PeriodRun{}, err
	}
	return presentRun(written.State), passedLeaves()
}

// IsPeriod reports whether a file is laid out as a period rather than a bundle.
func IsPeriod(file io.ReaderAt, size int64) bool {
	a, err := readArchive(file, size)
	has := func(name string) bool {
		return slices.ContainsFunc(a.entries, func(e entry) bool { return e.name == name })
	}
	return err == nil && !has(eventsEntry) && (has(logEntry) || has(checkpointEntry))
}

// OpenPeriod verifies a period, whose log must extend kept if that is not nil.
// Its errors are those of [Open]. The Period is nil unless it is intact and legal.
func OpenPeriod(file io.ReaderAt, size int64, trust *Trust, kept *merkle.Checkpoint) (*Period, *Verdict, error) {
	var p *Period
	var v Verdict
	a, err := readArchive(faultMarker{file}, size)
	if err == nil {
		r := periodReader{u: a.unpacker(), entries: map[string]*entry{}}
		p, v, err = r.verify(a, trust, kept)
	}
	switch {
	case isReadFault(err):
		return nil, nil, err
	case isIllegal(err):
		v = unlawful(err)
	case err != nil:
		v = Broken(err)
	}
	return p, &v, v.Err()
}

// A periodReader takes entries out as it checks them, so that strays remain.
type periodReader struct {
	u       *unpacker
	entries map[string]*entry
	digests map[string]Digest
}

func (r *periodReader) verify(a *archive, trust *Trust, kept *merkle.Checkpoint) (*Period, Verdict, error) {
	signed, tally, err := r.readStatement(a, trust)
	if err != nil {
		return nil, Verdict{}, err
	}
	log, err := r.readLog()
	if err == nil && kept != nil {
		err = log.Extends(*kept)
	}
	if err != nil {
		return nil, Verdict{}, err
	}
	p := &Period{Span: signed.Predicate, Checkpoint: log.Checkpoint()}
	if p.Runs, err = r.readRuns(log, &p.Span, trust); err != nil {
		return nil, Verdict{}, err
	}
	v := Verdict{
		Intact:   yes(plain.Count(len(p.Runs), "run") + ", each as the log of runs recorded it"),
		Legal:    yes("the engine allows every event"),
		Complete: yes("every run that the log places in the period is accounted for"),
		Notes:    []string{"only a checkpoint that you kept from before (--checkpoint) can show that the log itself lost no run"},
	}
	if kept != nil {
		v.Notes = []string{fmt.Sprintf("the kept checkpoint proves the first %d of the log's %d entries; keep this file's checkpoint to prove the rest next time",
			kept.Size, len(log.Leaves))}
	}
	if n := len(p.Span.Pruned); n > 0 {
		v.Notes = append(v.Notes, "pruned: "+plain.Count(n, "run")+", known only from the log")
	}
	tally.conclude(&v)
	return p, v, nil
}

func (r *periodReader) readStatement(a *archive, trust *Trust) (*statement[Span], *tally, error) {
	sigs, err := a.sortEntries(r.u, runsFolder, func(e *entry) error {
		if r.entries[e.name] != nil {
			return e.fault(errRepeated)
		}
		r.entries[e.name] = e
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	tally, err := sigs.check(r.u, trust)
	if err != nil {
		return nil, nil, err
	}
	signed, err := parseStatement[Span](tally.payload, PeriodType)
	if err != nil {
		return nil, nil, sigs.attestation.fault(err)
	}
	r.digests = map[string]Digest{}
	for _, subject := range signed.Subject {
		if _, repeated := r.digests[subject.Name]; repeated || r.entries[subject.Name] == nil {
			return nil, nil, fmt.Errorf("entry %q is missing, or the statement names it twice", subject.Name)
		}
		r.digests[subject.Name] = subject.Digest
	}
	return signed, tally, nil
}

// take lets read use up an entry, which must be the one that was signed.
func (r *periodReader) take(name string, read func(*entry) error) error {
	e := r.entries[name]
	if e == nil {
		return missing(name)
	}
	delete(r.entries, name)
	if err := read(e); err != nil {
		return err
	}
	if r.digests[name] != (Digest{SHA256: r.u.digest()}) {
		return e.fault(errOther)
	}
	return nil
}

func (r *periodReader) readLog() (log *Log, err error) {
	if err := r.take(logEntry, func(e *entry) (err error) {
		log, err = ReadLog(r.u.lines(e))
		return err
	}); err != nil {
		return nil, err
	}
	return log, r.take(checkpointEntry, func(e *entry) error {
		const maxBytes = 64 << 10
		text, err := r.u.bytes(e, maxBytes)
		if err != nil {
			return err
		}
		if c, err := merkle.Parse(text); err != nil || c != log.Checkpoint() {
			return e.fault(errors.New("it is not the head of " + logEntry))
		}
		return nil
	})
}

func (r *periodReader) readRuns(log *Log, span *Span, trust *Trust) (runs []PeriodRun, err error) {
	pruned := map[string]Pruned{}
	for _, record := range span.Pruned {
		pruned[record.Run] = record
	}
	// Damage anywhere comes before an illegal history.
	var refusal error
	prunedLeft := len(span.Pruned)
	for _, trail := range log.Trails() {
		if !span.holds(trail) {
			continue
		}
		var run PeriodRun
		if record, is := pruned[trail[0].Run]; is {
			run, err = prunedRun(trail, record)
			prunedLeft--
		} else {
			run, err = r.readRun(trail, trust)
		}
		if err != nil && !isIllegal(err) {
			return nil, err
		}
		runs, refusal = append(runs, run), cmp.Or(refusal, err)
	}
	if prunedLeft != 0 {
		return nil, errors.New("the statement lists a pruned run twice, or one that the log does not place in the period")
	}
	for _, e := range r.entries {
		return nil, e.fault(errors.New("the log of runs gives it no place in this period"))
	}
	return runs, refusal
}

func (r *periodReader) readRun(trail Trail, trust *Trust) (PeriodRun, error) {
	var file io.ReaderAt
	var inner *entry
	if err := r.take(runsFolder+trail[0].Run+Suffix, func(e *entry) error {
		if inner = e; e.method == stored {
			_, err := r.u.copy(io.Discard, e)
			file = io.NewSectionReader(r.u.file, r.u.position-e.packed, e.packed)
			return err
		}
		// A tool compressed it again, and a zip cannot be read from a stream.
		const maxBytes = 256 << 20
		content, err := r.u.bytes(e, maxBytes)
		file = bytes.NewReader(content)
		return err
	}); err != nil {
		return PeriodRun{}, err
	}
	visit, passedLeaves := trail.follow()
	// Who signed the bundle does not matter: the period's statement covers its bytes.
	switch b, err := Open(file, inner.size, trust, visit); {
	case b == nil:
		return PeriodRun{}, err
	case !b.Intact.OK:
		return PeriodRun{}, inner.fault(errors.New(b.Intact.Detail))
	case !b.Legal.OK:
		return PeriodRun{}, inner.fault(b.refusal)
	default:
		return presentRun(b.State), inner.fault(passedLeaves())
	}
}

// FileName returns the usual name of the period's file.
func (s *Span) FileName() string {
	parts := []string{"runs"}
	if !s.Since.IsZero() {
		parts = append(parts, "from", s.Since.Format("20060102"))
	}
	last := s.Exported
	if !s.Until.IsZero() {
		last = s.Until.Add(-time.Nanosecond)
	}
	return strings.Join(append(parts, "to", last.Format("20060102")), "-") + Suffix
}
