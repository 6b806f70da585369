package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

func TestOpenGivesBackWhatWasWritten(t *testing.T) {
	r := newStory("a")
	data := r.bundle(Options{})
	visited := 0
	b := must(Open(bytes.NewReader(data), int64(len(data)), trusting(ourKey), func(event.Event) { visited++ }))
	if visited != len(r.events) || b.State.Status != engine.Completed || !b.Complete.OK || !slices.Equal(b.Signers, []Signer{{Key: fingerprintOf(ourKey), Role: Exporter}}) {
		t.Fatalf("visited %d events; verdict %+v", visited, b.Verdict)
	}
	var got bytes.Buffer
	for hash, content := range r.blobs {
		if got.Reset(); must(b.CopyBlob(&got, hash)) != int64(len(content)) || !bytes.Equal(got.Bytes(), content) {
			t.Errorf("blob %s is %q", hash, &got)
		}
	}
	if got.Reset(); b.CopyPatch(&got) != nil || got.String() != r.patch {
		t.Errorf("the patch is %q", &got)
	}
	var lines [][]byte
	for line, err := range b.Lines() {
		lines = append(lines, bytes.Clone(must(line, err)))
	}
	if !slices.EqualFunc(lines, r.lines(), bytes.Equal) {
		t.Errorf("the lines are %s", lines)
	}
	if !bytes.Equal(data, r.bundle(Options{})) {
		t.Error("a second export differs")
	}
}

func TestContentIsCheckedAgainWhenRead(t *testing.T) {
	data := unzip(newStory("a").bundle(Options{})).zip()
	b := must(open(data, trusting(ourKey)))
	for _, text := range []string{"built a", "-old", "operator"} {
		data[bytes.Index(data, []byte(text))]++
	}
	_, blobErr := b.CopyBlob(io.Discard, chain.Sum([]byte("built a")))
	var linesErr error
	for _, linesErr = range b.Lines() {
	}
	if patchErr := b.CopyPatch(io.Discard); blobErr == nil || patchErr == nil || linesErr == nil {
		t.Errorf("blob: %v; patch: %v; lines: %v", blobErr, patchErr, linesErr)
	}
}

func TestDamageIsNamedWhoeverIsTrusted(t *testing.T) {
	r := newStory("a")
	good, lines := unzip(r.bundle(Options{})), r.lines()
	blob, n := good.find(blobsFolder).name, len(lines)
	longer := newStory("a")
	longer.events = append(longer.events, &event.RunCancelled{})
	statement := func(before, after string) files { return good.signing(replace(good.payload(), before, after)) }
	patch := func(text string) files { return good.with(patchEntry, []byte(text)).resigned(nil) }
	resized := newStory("a")
	finished, _ := nth[*event.AttemptFinished](resized, 0)
	finished.Stdout.Size++

	for name, c := range map[string]struct {
		files  files
		reason string
	}{
		"edited event":                     {good.edit(eventsEntry, `"via":"flag"`, `"via":"prompt"`), "event 4: previous hash does not match event 3"},
		"edited event that looks illegal":  {good.edit(eventsEntry, `"exit_code":0`, `"exit_code":1`), "previous hash does not match event 7"},
		"edited last event":                {good.edit(eventsEntry, `dist/app`, `dist/bad`), "event 11: it is not the last event"},
		"dropped event":                    {good.withLines(slices.Delete(r.lines(), 4, 5)), "event 5: missing"},
		"dropped tail":                     {good.withLines(lines[:n-1]), "event 11: missing: the statement covers 11"},
		"reordered events":                 {good.withLines(slices.Concat(lines[:2], lines[3:4], lines[2:3], lines[4:])), "event 3: missing"},
		"appended event":                   {good.withLines(longer.lines()), "event 12: the statement covers only 11"},
		"no events":                        {good.with(eventsEntry, nil), "event 1: missing"},
		"no last newline":                  {good.with(eventsEntry, bytes.Join(lines, []byte("\n"))), "line 11 of events.jsonl has no newline"},
		"CRLF":                             {good.edit(eventsEntry, "\n", "\r\n"), "event 1:"},
		"changed blob":                     {good.edit(blob, "edited", "EDITED"), blob},
		"missing blob":                     {good.without(blob), blob + `" is missing`},
		"extra blob":                       {good.with(blobsFolder+chain.Sum(nil).String(), nil), "nothing that was signed covers it"},
		"blob of another size":             {good.withLines(resized.lines()).resigned(nil), "but its event says 9"},
		"extra entry":                      {good.with("README", nil), `"README": nothing`},
		"extra folder":                     {good.with("docs/", nil), `"docs/": nothing`},
		"unclean name":                     {good.with("blobs/../"+patchEntry, nil), "nothing that was signed"},
		"unclean countersignature":         {good.with(countersFolder+"../x.json", good.find(attestationEntry).content), "nothing that was signed"},
		"name in another case":             {good.with("Events.jsonl", nil), "nothing that was signed"},
		"repeated entry":                   {append(slices.Clone(good), *good.find(patchEntry)), "appears twice"},
		"repeated under another spelling":  {good.with("./"+patchEntry, nil), "appears twice"},
		"repeated blob":                    {append(slices.Clone(good), *good.find(blob)), "appears twice"},
		"missing patch":                    {good.without(patchEntry), `"change.patch" is missing`},
		"missing attestation":              {good.without(attestationEntry), `"attestation.json" is missing`},
		"changed patch":                    {good.edit(patchEntry, "+a", "+b"), `"change.patch": it is not the one`},
		"signed empty patch":               {patch(""), "must be empty exactly when"},
		"signed text for a patch":          {patch("--- a/x\n"), "not a git patch"},
		"signed patch to another file":     {patch(r.patch + `diff --git "a/\303\251 x" "b/\303\251 x"` + "\n"), `it changes "é x", which no event`},
		"signed patch with a rename":       {patch("diff --git a/src/a b/src/b\n"), "malformed header"},
		"payload type":                     {good.edit(attestationEntry, "in-toto+json", "in-toto+JSON"), "payload type"},
		"statement type":                   {statement("Statement/v1", "Statement/v0.1"), "statement's type"},
		"predicate type":                   {statement("run/v1", "run/v11"), "predicate type"},
		"data after the envelope":          {good.edit(attestationEntry, "\n", "{}"), "not a DSSE envelope"},
		"data after the statement":         {good.signing(append(good.payload(), "{}"...)), "malformed"},
		"repeated key":                     {statement(`"state":`, `"state":"failed","state":`), "malformed"},
		"key in another case":              {statement(`"state":`, `"State":"failed","state":`), "malformed"},
		"key that folds to a known one":    {statement(`"state":`, `"ſtate":`), "malformed"},
		"two signatures":                   {good.edit(attestationEntry, `"signatures":[`, `"signatures":[{},`), "exactly one"},
		"signed count":                     {good.resigned(func(s *Statement) { s.Predicate.Events-- }), "covers only 10"},
		"signed head":                      {good.resigned(func(s *Statement) { s.Predicate.Head[0]++ }), "not the last event"},
		"signed run":                       {good.resigned(func(s *Statement) { s.Predicate.Run = "b" }), "gives the run"},
		"signed base":                      {good.resigned(func(s *Statement) { s.Predicate.Base = "b" }), "gives the base"},
		"signed tree":                      {good.resigned(func(s *Statement) { s.Predicate.Tree = "b" }), "gives the tree"},
		"signed state":                     {good.resigned(func(s *Statement) { s.Predicate.State = engine.Failed }), "gives the state"},
		"signed tree subject":              {good.resigned(func(s *Statement) { s.Subject[2].Digest.GitTree = "b" }), "subjects"},
		"signed output's path":             {good.resigned(func(s *Statement) { s.Subject[3].Annotations.Path = "b" }), "subjects"},
		"signed extra subject":             {good.resigned(func(s *Statement) { s.Subject = append(s.Subject, s.Subject[3]) }), "subjects"},
		"signed as withheld, but present":  {good.resigned(withholding("edited a")), "withholds"},
		"signed as withheld, but no blob":  {good.resigned(withholding("unknown")), "withholds"},
		"signed with an output withheld":   {good.without(blobsFolder + chain.Sum([]byte("built a")).String()).resigned(withholding("built a")), "withholds"},
		"malformed HMAC":                   {good.with(hmacEntry, []byte(`{"key_id":"a","algorithm":"none"}`)), "hmac-sha256"},
		"countersignature of another text": {good.with(countersFolder+"x.json", must(sign([]byte("{}"), otherKey))), "another statement"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, trust := range []*Trust{trusting(ourKey), trusting(otherKey)} {
				b, err := open(c.files.zip(), trust)
				wantFault(t, err, Damaged, c.reason)
				if b.State != nil || b.Signers != nil || b.CopyPatch(io.Discard) == nil {
					t.Errorf("a damaged bundle gives %+v", b)
				}
			}
		})
	}
}

func withholding(content string) func(*Statement) {
	return func(s *Statement) { s.Predicate.Withheld = []chain.Hash{chain.Sum([]byte(content))} }
}

func TestEntriesCannotBeSwappedBetweenBundles(t *testing.T) {
	full := func(digit string) files {
		return unzip(countersigned(newStory(digit).bundle(Options{HMAC: testSecret}), otherKey))
	}
	a, b := full("a"), full("b")
	for i := range a {
		for _, pair := range [][2]files{{a, b}, {b, a}} {
			mixed := slices.Clone(pair[0])
			mixed[i].content = pair[1][i].content
			trust, fault := trusting(ourKey), Damaged
			if mixed[i].name == hmacEntry {
				trust, fault = &Trust{Secrets: map[string][]byte{"a": testSecret.Key}}, Untrusted
			}
			_, err := open(mixed.zip(), trust)
			wantFault(t, err, fault, "")
		}
	}
}

// A holder of the trusted key can rehash and sign anything, but not make it legal.
func TestSignedIllegalHistories(t *testing.T) {
	drop := func(r *story, from, n int) { r.events = slices.Delete(r.events, from, from+n) }
	for reason, forge := range map[string]func(*story){
		"not in the allowlist": func(r *story) {
			p, _ := nth[*event.AttemptStarted](r, 0)
			p.Effect.Command = []string{"git", "push"}
		},
		"has not been approved": func(r *story) { drop(r, 1, 3) },
		"budgets.max_duration": func(r *story) {
			p, _ := nth[*event.AttemptFinished](r, 0)
			p.DurationMS = 61_000
		},
		"no open intent": func(r *story) {
			_, i := nth[*event.AttemptStarted](r, 0)
			drop(r, i, 1)
		},
		`check "test" has not passed`: func(r *story) {
			p, i := nth[*event.AttemptFinished](r, 1)
			delete(r.blobs, p.Stdout.SHA256)
			drop(r, i-1, 2)
		},
		"made a change": func(r *story) {
			p, _ := nth[*event.AttemptFinished](r, 0)
			p.Changes[0].Path = "src/../secret"
		},
		"unknown evidence format 2": func(r *story) { r.events[0].(*event.RunOpened).Format = 2 },
		"unknown event type":        func(r *story) { r.events[6] = &foreign{kind: "attempt.blessed"} },
		"unknown object member":     func(r *story) { r.events[6] = &foreign{kind: "attempt.finished", Result: "succeeded"} },
		"no place in a run":         func(r *story) { r.events = slices.Insert(r.events, 1, event.Payload(&event.HoldPlaced{})) },
	} {
		t.Run(reason, func(t *testing.T) {
			r := newStory("a")
			all := unzip(r.bundle(Options{}))
			forge(r)
			all = slices.DeleteFunc(all, func(f file) bool {
				return strings.HasPrefix(f.name, blobsFolder) && r.blobs[chain.Sum(f.content)] == nil
			})
			b, err := open(all.withLines(r.lines()).resigned(nil).zip(), trusting(ourKey))
			if wantFault(t, err, Illegal, reason); !b.Intact.OK || !b.Trusted.OK || b.State != nil {
				t.Errorf("verdict %+v", b.Verdict)
			}
			if _, err := Write(io.Discard, r.source(), Options{Key: ourKey}); !isIllegal(err) {
				t.Errorf("Write gave %v", err)
			}
			if v, _, _ := Check(r.source(), nil); !v.Intact.OK || v.Legal.OK {
				t.Errorf("Check gave %+v", v)
			}
		})
	}
}

// foreign spells its key with a capital, which a lenient decoder would take.
type foreign struct {
	kind   string
	Result string
}

func (f *foreign) Type() string { return f.kind }

func TestPartialAndWithheld(t *testing.T) {
	r := newStory("a")
	// A transcript that is also an output stays.
	check, _ := nth[*event.AttemptFinished](r, 1)
	check.Stdout = r.stream("built a")
	b := must(open(r.bundle(Options{Withhold: true}), trusting(ourKey)))
	_, transcriptErr := b.CopyBlob(io.Discard, chain.Sum([]byte("edited a")))
	if _, err := b.CopyBlob(io.Discard, check.Stdout.SHA256); err != nil || !errors.Is(transcriptErr, ErrWithheld) || len(b.Statement.Predicate.Withheld) != 1 {
		t.Errorf("output: %v; transcript: %v; %+v", err, transcriptErr, b.Statement.Predicate)
	}
	for r.events = r.events[:len(r.events)-1]; len(r.events) > 0; r.events = r.events[:len(r.events)-1] {
		if _, err := Write(io.Discard, r.source(), Options{Key: ourKey}); !errors.Is(err, ErrUnfinished) {
			t.Errorf("%d events: %v", len(r.events), err)
		}
		if b := must(open(r.bundle(Options{Partial: true}), trusting(ourKey))); b.Complete.OK || !b.Complete.Checked {
			t.Errorf("%d events: %+v", len(r.events), b.Verdict)
		}
	}
}

func TestPatchesThatEventsCannotDescribeExactly(t *testing.T) {
	for _, recorded := range []string{"src/[REDACTED:token]", "src/\xff"} {
		r := newStory("a")
		p, _ := nth[*event.AttemptFinished](r, 0)
		p.Changes[0].Path = recorded
		// A line longer than any buffer is not searched for a header.
		r.patch += "+" + strings.Repeat("x", 64<<10-1) + "diff --git nonsense\n"
		if _, err := open(r.bundle(Options{}), trusting(ourKey)); err != nil {
			t.Error(err)
		}
	}
}

// So many blobs are hashed side by side.
func TestEachOfManyBlobsIsChecked(t *testing.T) {
	r := newStory("a")
	completed, _ := nth[*event.RunCompleted](r, 0)
	for i := range 2000 {
		s := r.stream(fmt.Sprint("file ", i))
		completed.Outputs = append(completed.Outputs, event.Output{Path: fmt.Sprintf("dist/f%04d", i), SHA256: s.SHA256, Size: s.Size})
	}
	good := unzip(r.bundle(Options{}))
	must(open(good.zip(), trusting(ourKey)))
	for _, i := range []int{2, 1000, 2003} {
		changed := slices.Clone(good)
		changed[i].content = bytes.ToUpper(changed[i].content)
		_, err := open(changed.zip(), trusting(ourKey))
		wantFault(t, err, Damaged, changed[i].name)
	}
}

func TestObservedRuns(t *testing.T) {
	for _, inRepository := range []bool{true, false} {
		r := newStory("a")
		opened, tree := r.events[0].(*event.RunOpened), ""
		opened.Kind, opened.Plan = event.Observed, event.Pin(&missions.Plan{Name: "chat"})
		r.events = []event.Payload{opened, &event.PromptObserved{Text: r.stream("hello")}}
		if inRepository {
			tree = strings.Repeat("2", 40)
			r.events = append(r.events, &event.TreeObserved{Tree: tree, Changes: []event.Change{{Path: "src/a", Op: event.Modify}}})
		} else {
			opened.Repository, opened.Base, opened.BaseTree = event.Repository{}, "", ""
		}
		r.events = append(r.events, &event.RunCompleted{Tree: tree})
		b := must(open(r.bundle(Options{Withhold: true}), trusting(ourKey)))
		if (len(b.Statement.Subject) == 3) != inRepository || len(b.Statement.Predicate.Withheld) != 1 || !strings.Contains(b.Notes[0], "only observed") {
			t.Errorf("%+v, %v", b.Statement, b.Notes)
		}
	}
}

type failingDisk struct {
	io.ReaderAt
	reads int
}

func (d *failingDisk) ReadAt(p []byte, offset int64) (int, error) {
	if d.reads--; d.reads == 0 {
		return 0, os.ErrDeadlineExceeded
	}
	return d.ReaderAt.ReadAt(p, offset)
}

func TestADiskFaultIsNoVerdict(t *testing.T) {
	data := newStory("a").bundle(Options{})
	for n := 1; n <= 4; n++ {
		if b, err := Open(&failingDisk{bytes.NewReader(data), n}, int64(len(data)), trusting(ourKey), nil); b != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("read %d: %v", n, err)
		}
	}
}

func TestCheckHoldsARunToItsLeavesAndBlobs(t *testing.T) {
	r := newStory("a")
	trail := Trail{leafOf(r, 1), leafOf(r, len(r.events))}
	if v, s, err := Check(r.source(), trail); err != nil || v.Err() != nil || s == nil {
		t.Fatalf("%+v, %v", v, err)
	}
	short, rewritten, lossy := newStory("a"), newStory("a"), newStory("a")
	short.events = short.events[:5]
	rewritten.began = r.began.Add(1000)
	clear(lossy.blobs)
	for reason, r := range map[string]*story{"event 11: missing": short, "event 1: missing, or not the one": rewritten, "no such blob": lossy} {
		v, _, _ := Check(r.source(), trail)
		wantFault(t, v.Err(), Damaged, reason)
	}
}
