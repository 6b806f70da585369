package runner

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// These files only save time. Each is checked against the ledger and the artifacts'
// stamps before use, and losing one changes no answer.

// sightings remember what each file held when it had some stamp.
type sightings struct {
	path    string // "" keeps them in memory alone
	files   map[event.Ref]sighting
	changed bool
}

type sighting struct {
	Stamp  worktree.Stamp
	SHA256 chain.Hash
}

func (s *sightings) load() {
	if s.files != nil {
		return
	}
	data, _ := os.ReadFile(s.path)
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&s.files) != nil || s.files == nil {
		s.files = map[event.Ref]sighting{}
	}
}

func (s *sightings) note(ref event.Ref, stamp worktree.Stamp, hash chain.Hash) {
	s.load()
	s.files[ref], s.changed = sighting{stamp, hash}, true
}

func (s *sightings) forget(ref event.Ref) {
	delete(s.files, ref)
	s.changed = true
}

func (s *sightings) save() {
	var data bytes.Buffer
	if s.changed && s.path != "" && gob.NewEncoder(&data).Encode(s.files) == nil {
		keepCache(s.path, data.Bytes())
	}
}

func keepCache(path string, data []byte) {
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if os.WriteFile(draft, data, 0o600) != nil || os.Rename(draft, path) != nil {
		_ = os.Remove(draft)
	}
}

func (h *Home) answerPath(root, question string) string {
	return filepath.Join(h.projectDir(root), "answer-"+chain.Sum([]byte(question)).String()[:16])
}

// premise names all that an answer about a project depends on.
func (h *Home) premise(run string, head chain.Head, plan string, listing *worktree.Listing, size int) (string, bool) {
	files, ok := listing.Fingerprint()
	return fmt.Sprintf("%s %d %s %s %x %d %s\n", run, head.Seq, head.Hash, plan, files, size, h.Version), ok
}

// Remember keeps the answer to a question about the project as it was last scanned.
func (p *Project) Remember(question string, answer []byte) {
	s := p.state
	premise, ok := p.home.premise(s.Run, s.Head, s.Opened.Plan.Digest.String(), &p.listing, len(answer))
	if ok && p.unstored == nil && len(s.Open) == 0 && len(s.Work.Unreadable) == 0 {
		keepCache(p.home.answerPath(p.root(), question), append([]byte(premise), answer...))
	}
}

// Recall returns that answer if the plan, the run and every artifact's stamp are as
// they were. It calls open for the installation while it looks at the files.
func Recall(s Settings, open func() (*Home, error), plan *missions.Plan, mission, question string) (answer []byte, ok bool) {
	root, err := projectRoot(mission)
	if err != nil {
		return nil, false
	}
	unopened := &Home{Settings: s}
	kept, err := os.ReadFile(unopened.answerPath(root, question))
	if err != nil {
		return nil, false
	}
	var run string
	var head chain.Head
	var digest string
	_, _ = fmt.Sscan(string(kept[:min(len(kept), 64)]), &run)
	unmoved := make(chan bool)
	go func() {
		digest = plan.Digest()
		h, err := open()
		if err == nil && isRunID(run) {
			head, err = h.Ledger.KeptHead(run)
		}
		unmoved <- err == nil && head.Seq > 0 && h.endsAt(run, head.Seq)
	}()
	listing, err := unopened.cabinet(root).List(func(name string) bool { return plan.Type(name) != nil })
	if !<-unmoved || err != nil {
		return nil, false
	}
	first, answer, _ := bytes.Cut(kept, []byte("\n"))
	premise, ok := unopened.premise(run, head, digest, &listing, len(answer))
	return answer, ok && premise == string(first)+"\n"
}

// endsAt reports whether a run is there and has no event after seq.
func (h *Home) endsAt(run string, seq int64) bool {
	c, err := h.Ledger.Chain(h.Ledger, run)
	if err != nil {
		return false
	}
	for range c.Lines(h.Ledger, seq) {
		return false
	}
	return true
}
