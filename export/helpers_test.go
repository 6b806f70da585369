package export

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

var (
	ourKey, otherKey, thirdKey = testKey(1), testKey(2), testKey(3)
	testSecret                 = &Secret{ID: "a", Key: bytes.Repeat([]byte("s"), 32)}
)

func trusting(keys ...ed25519.PrivateKey) *Trust {
	trust := new(Trust)
	for _, key := range keys {
		trust.Keys = append(trust.Keys, key.Public().(ed25519.PublicKey))
	}
	return trust
}

const testMission = `version = 1
name = "fix"
outputs = ["dist/*"]
budgets.max_duration = "1m"
policy = { commands = [["make", "*"]], write = ["src/**"] }
steps = [{ name = "edit", run = ["make", "edit"] }]
checks = [{ name = "test", run = ["make", "test"] }]`

// A story is a run that the engine drove from start to end, with all that it stored.
type story struct {
	id     string
	began  time.Time
	events []event.Payload
	blobs  map[chain.Hash][]byte
	patch  string
}

// newStory makes a completed run. Its id and all its content depend on the hex digit.
func newStory(digit string) *story {
	r := &story{
		id: strings.Repeat(digit, engine.RunIDLength), began: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), blobs: map[chain.Hash][]byte{},
		patch: "diff --git a/src/a b/src/a\n--- a/src/a\n+++ b/src/a\n@@ -1 +1 @@\n-old\n+" + digit + "\n",
	}
	box := event.Sandbox{Name: "bubblewrap", Contains: true}
	var p event.Payload = &event.RunOpened{
		Format: event.Format, Kind: event.Mission, Repository: event.Repository{ID: "r"}, Sandbox: box,
		Base: strings.Repeat("0", 40), BaseTree: strings.Repeat("1", 40), Plan: event.Pin(must(missions.Parse("mission.toml", []byte(testMission)))),
	}
	for s := new(engine.State); ; {
		r.events = append(r.events, p)
		must(0, engine.Apply(s, event.Event{Run: r.id, Data: p}))
		switch d := engine.Decide(s, r.began).(type) {
		case engine.Record:
			p = d.Event
		case engine.Prepare:
			p = &event.WorkspacePrepared{Stage: d.Stage, Tree: s.Tree}
		case engine.Start:
			p = s.Intent(d.Task, event.Effect{Command: s.Step(d.Task).Run})
		case engine.Wait:
			p = r.outcome(s.Open[0], digit)
		case engine.Collect:
			built := r.stream("built " + digit)
			p = &event.RunCompleted{Tree: s.Tree, Outputs: []event.Output{{Path: "dist/app", SHA256: built.SHA256, Size: built.Size}}}
		case engine.Stop:
			if s.Status.Ended() {
				return r
			}
			if p = (&event.RunResumed{Sandbox: box}); s.Question != nil {
				p = &event.ApprovalGranted{Answer: event.Answer{Subject: s.Question.Subject, Via: event.ViaFlag}}
			}
		}
	}
}

func (r *story) outcome(a engine.Attempt, digit string) event.Payload {
	p := &event.AttemptFinished{Attempt: a.Attempt, Result: event.Succeeded, ExitCode: new(0), DurationMS: 5, Stdout: r.stream("edited " + digit)}
	if a.Phase == event.Step {
		p.Tree, p.Changes = strings.Repeat(digit, 40), []event.Change{{Path: "src/a", Op: event.Modify, Size: 2}}
	} else {
		p.Stdout = r.stream(strings.Repeat("passed "+digit, 100))
	}
	return p
}

func (r *story) stream(content string) *event.Stream {
	hash := chain.Sum([]byte(content))
	r.blobs[hash] = []byte(content)
	return &event.Stream{SHA256: hash, Size: int64(len(content))}
}

// nth returns the nth event of a type, from 0, and its index.
func nth[P event.Payload](r *story, n int) (P, int) {
	for i, p := range r.events {
		if p, ok := p.(P); ok {
			if n--; n < 0 {
				return p, i
			}
		}
	}
	panic("no such event")
}

// lines chains the events, whether or not they are legal.
func (r *story) lines() (lines [][]byte) {
	var head chain.Head
	for _, p := range r.events {
		e := chain.Envelope{Seq: head.Seq + 1, Prev: head.Hash, Run: r.id, Time: r.began, Type: p.Type(), Actor: "operator", Data: must(event.Encode(p))}
		line := must(e.Encode())
		lines, head = append(lines, line), chain.Head{Seq: e.Seq, Hash: chain.Sum(line)}
	}
	return lines
}

func each(lines [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, line := range lines {
			if !yield(line, nil) {
				return
			}
		}
	}
}

func (r *story) source() Source {
	return Source{
		Lines: each(r.lines()),
		CopyBlob: func(w io.Writer, hash chain.Hash) (int64, error) {
			if r.blobs[hash] == nil {
				return 0, Damage(errors.New("no such blob"))
			}
			return io.Copy(w, bytes.NewReader(r.blobs[hash]))
		},
		CopyPatch: func(w io.Writer, _ *engine.State) error {
			_, err := io.WriteString(w, r.patch)
			return err
		},
	}
}

func (r *story) bundle(opts Options) []byte {
	if opts.Key == nil {
		opts.Key = ourKey
	}
	var out bytes.Buffer
	must(Write(&out, r.source(), opts))
	return out.Bytes()
}

func open(data []byte, trust *Trust) (*Bundle, error) {
	return Open(bytes.NewReader(data), int64(len(data)), trust, nil)
}

func countersigned(data []byte, key ed25519.PrivateKey) []byte {
	var out bytes.Buffer
	must(0, must(open(data, trusting(ourKey))).Countersign(&out, key))
	return out.Bytes()
}

type file struct {
	name    string
	content []byte
}

// files are a zip's entries, as the standard library reads and writes them.
type files []file

func unzip(data []byte) (all files) {
	for _, f := range must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		all = append(all, file{f.Name, must(io.ReadAll(must(f.Open())))})
	}
	return all
}

func (all files) zip() []byte { return all.zipWith(func(*zip.FileHeader) {}) }

func (all files) zipWith(adjust func(*zip.FileHeader)) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range all {
		h := &zip.FileHeader{Name: f.name}
		adjust(h)
		must(must(w.CreateHeader(h)).Write(f.content))
	}
	must(0, w.Close())
	return out.Bytes()
}

// find returns the first entry whose name starts with prefix.
func (all files) find(prefix string) *file {
	return &all[slices.IndexFunc(all, func(f file) bool { return strings.HasPrefix(f.name, prefix) })]
}

func (all files) with(name string, content []byte) files {
	return append(all.without(name), file{name, content})
}

func (all files) without(name string) files {
	return slices.DeleteFunc(slices.Clone(all), func(f file) bool { return f.name == name })
}

// edit replaces text that must be in an entry.
func (all files) edit(name, before, after string) files {
	return all.with(name, replace(all.find(name).content, before, after))
}

func replace(content []byte, before, after string) []byte {
	if !bytes.Contains(content, []byte(before)) {
		panic("no " + before)
	}
	return bytes.Replace(content, []byte(before), []byte(after), 1)
}

func (all files) withLines(lines [][]byte) files {
	return all.with(eventsEntry, append(bytes.Join(lines, []byte("\n")), '\n'))
}

func (all files) payload() []byte {
	var env envelope
	must(0, json.Unmarshal(all.find(attestationEntry).content, &env))
	return env.Payload
}

func (all files) signing(payload []byte) files {
	return all.with(attestationEntry, must(sign(payload, ourKey)))
}

// resigned is what a dishonest holder of the trusted key would make of the files.
func (all files) resigned(change func(*Statement)) files {
	var s Statement
	must(0, json.Unmarshal(all.payload(), &s))
	lines := bytes.Split(bytes.TrimSuffix(all.find(eventsEntry).content, []byte("\n")), []byte("\n"))
	s.Predicate.Events, s.Predicate.Head = int64(len(lines)), chain.Sum(lines[len(lines)-1])
	s.Subject[0].Digest.SHA256, s.Subject[1].Digest.SHA256 = chain.Sum(all.find(eventsEntry).content), chain.Sum(all.find(patchEntry).content)
	if change != nil {
		change(&s)
	}
	return all.signing(must(json.Marshal(s)))
}

func wantFault(t *testing.T, err error, fault Fault, reason string) {
	t.Helper()
	if r, ok := errors.AsType[*Rejection](err); !ok || r.Fault != fault || !strings.Contains(r.Reason, reason) {
		t.Errorf("got %v, want %s with %q", err, fault, reason)
	}
}
