package export

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/ledger/merkle"
	"github.com/go-json-experiment/json"
)

func day(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }

// leafOf returns the run's leaf after its first n events.
func leafOf(r *story, n int) engine.Leaf {
	var s engine.State
	must(0, engine.Replay(&s, each(r.lines()[:n]), nil))
	return s.Leaf()
}

// An installation has run a on day 1, b on day 2 and c on day 3.
type installation struct {
	runs   map[string]*story
	leaves [][]byte
	pruned map[string]Pruned
}

func id(digit string) string { return strings.Repeat(digit, engine.RunIDLength) }

func newInstallation() *installation {
	in := &installation{runs: map[string]*story{}, pruned: map[string]Pruned{}}
	for i, digit := range []string{"a", "b", "c"} {
		r := newStory(digit)
		r.began, in.runs[r.id] = day(i+1), r
		in.leaves = append(in.leaves, must(json.Marshal(leafOf(r, 1))), must(json.Marshal(leafOf(r, len(r.events)))))
	}
	return in
}

func (in *installation) write(w io.Writer, span Span) (*Period, error) {
	return WritePeriod(w, PeriodSource{
		Leaves: each(in.leaves), Admit: func(*Log) error { return nil }, Pruned: in.pruned,
		Run: func(id string) (Source, error) { return in.runs[id].source(), nil },
	}, span, Options{Key: ourKey})
}

func (in *installation) period(span Span) []byte {
	var out bytes.Buffer
	must(in.write(&out, span))
	return out.Bytes()
}

func (in *installation) checkpoint(size int) *merkle.Checkpoint {
	return new(must(ReadLog(each(in.leaves[:size]))).Checkpoint())
}

func openPeriod(data []byte, kept *merkle.Checkpoint) (*Period, *Verdict, error) {
	return OpenPeriod(bytes.NewReader(data), int64(len(data)), trusting(ourKey), kept)
}

// resignedPeriod signs whatever the files now hold.
func (all files) resignedPeriod(change func(*Span)) []byte {
	s := must(parseStatement[Span](all.payload(), PeriodType))
	s.Subject = nil
	for _, f := range all.without(attestationEntry) {
		s.Subject = append(s.Subject, Subject{Name: f.name, Digest: Digest{SHA256: chain.Sum(f.content)}})
	}
	if change != nil {
		change(&s.Predicate)
	}
	return all.signing(must(json.Marshal(s))).zip()
}

func TestAPeriodHoldsTheRunsOfItsSpan(t *testing.T) {
	in := newInstallation()
	runsIn := func(span Span) (digits string) {
		data := in.period(span)
		deflated := unzip(data).zipWith(func(h *zip.FileHeader) { h.Method = zip.Deflate })
		p, _, err := openPeriod(data, in.checkpoint(3))
		if _, _, again := openPeriod(deflated, nil); err != nil || again != nil {
			t.Fatal(err, again)
		}
		for _, run := range p.Runs {
			digits += run.Run[:1]
		}
		return digits
	}
	for want, span := range map[string]Span{"abc": {}, "bc": {Since: day(2)}, "a": {Until: day(2)}, "b": {Since: day(2), Until: day(3)}, "": {Since: day(4)}} {
		if got := runsIn(span); got != want {
			t.Errorf("%+v holds %q, want %q", span, got, want)
		}
	}
	// A run that never stopped may still be at work.
	if in.leaves = in.leaves[:5]; runsIn(Span{Since: day(9)}) != "c" {
		t.Error("a running run was left out")
	}
}

func TestAPrunedRunStaysInThePeriod(t *testing.T) {
	in := newInstallation()
	r := in.runs[id("b")]
	in.pruned[r.id] = Pruned{Run: r.id, Head: leafOf(r, len(r.events)).Head, By: "operator"}
	delete(in.runs, r.id)
	data := in.period(Span{})
	p, v, err := openPeriod(data, in.checkpoint(6))
	if err != nil || len(p.Runs) != 3 || p.Runs[1].Pruned.By != "operator" || p.Runs[1].State != engine.Completed || !strings.Contains(v.Notes[1], "pruned: 1 run") {
		t.Fatalf("%+v, %+v, %v", p, v, err)
	}
	_, _, err = openPeriod(unzip(data).resignedPeriod(func(s *Span) { s.Pruned[0].Head[0]++ }), nil)
	wantFault(t, err, Damaged, "record of its pruning")
}

func TestNoRunCanBeLeftOutOfAPeriod(t *testing.T) {
	in := newInstallation()
	good, name := unzip(in.period(Span{})), runsFolder+id("b")+Suffix
	cleaned := newInstallation()
	cleaned.leaves = slices.Delete(cleaned.leaves, 2, 4)
	short, illegal := newInstallation().runs[id("b")], newInstallation().runs[id("b")]
	short.events = short.events[:5]
	illegal.events = append(illegal.events, &event.RunCancelled{})
	inner := unzip(good.find(name).content)

	for about, c := range map[string]struct {
		data   []byte
		fault  Fault
		reason string
	}{
		"bundle removed":          {good.without(name).zip(), Damaged, "missing"},
		"signed without a bundle": {good.without(name).resignedPeriod(nil), Damaged, name + `" is missing`},
		"bundle swapped":          {good.with(name, in.runs[id("b")].bundle(Options{Withhold: true})).zip(), Damaged, "not the one"},
		"signed with another run": {good.with(name, newStory("d").bundle(Options{})).resignedPeriod(nil), Damaged, "not the one that the log"},
		"signed with a prefix":    {good.with(name, short.bundle(Options{Partial: true})).resignedPeriod(nil), Damaged, "event 11: missing"},
		"signed with damage":      {good.with(name, inner.without(patchEntry).zip()).resignedPeriod(nil), Damaged, "change.patch"},
		"signed and illegal":      {good.with(name, inner.withLines(illegal.lines()).resigned(nil).zip()).resignedPeriod(nil), Illegal, "already completed"},
		"signed with a stray":     {good.with("notes", nil).resignedPeriod(nil), Damaged, "no place"},
		"signed as pruned":        {good.resignedPeriod(func(s *Span) { s.Pruned = []Pruned{{Run: id("d")}} }), Damaged, "pruned run"},
		"log cut":                 {good.with(logEntry, unzip(cleaned.period(Span{})).find(logEntry).content).resignedPeriod(nil), Damaged, "not the head"},
		"log rewritten":           {cleaned.period(Span{}), Damaged, "not those that the checkpoint covers"},
		"an older state":          {(&installation{runs: in.runs, leaves: in.leaves[:2]}).period(Span{}), Damaged, "older copy"},
		"a bundle's statement":    {good.with(attestationEntry, inner.find(attestationEntry).content).zip(), Damaged, "predicate type"},
		"another's key":           {good.with(attestationEntry, must(sign(good.payload(), otherKey))).zip(), Untrusted, "not among"},
	} {
		t.Run(about, func(t *testing.T) {
			_, _, err := openPeriod(c.data, in.checkpoint(4))
			wantFault(t, err, c.fault, c.reason)
		})
	}
	in.runs[id("b")] = short
	if _, err := in.write(io.Discard, Span{}); err == nil {
		t.Error("a run that lost its tail was exported")
	}
}

func TestACheckpointWitnessesOnlyEarlierExports(t *testing.T) {
	in := newInstallation()
	leaf := leafOf(in.runs[id("a")], 1)
	leaf.Statement, leaf.Key = chain.Sum(nil), "key"
	in.leaves = append(in.leaves, must(json.Marshal(leaf)))
	log := must(ReadLog(each(in.leaves)))
	if before, after := must(log.Witnessed(*in.checkpoint(6))), must(log.Witnessed(*in.checkpoint(7))); len(before) != 0 || !after[Signed{leaf.Statement, "key"}] {
		t.Errorf("before: %v; after: %v", before, after)
	}
	kept := in.checkpoint(7)
	kept.Root[0]++
	_, err := log.Witnessed(*kept)
	wantFault(t, err, Damaged, "checkpoint")
}
