package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/missions/schema"
	"example.com/docket/worktree"
	"golang.org/x/sync/errgroup"
)

// A desk keeps a run's artifacts and their files in step. Any process may have one:
// they take turns by the project's lock, which each holds from looking to recording.
type desk struct {
	*journal
	checker *engine.Checker
	// cabinet is where the run's steps find the files.
	cabinet worktree.Cabinet
	seen    sightings
	// listing is that of the last scan.
	listing worktree.Listing
	// broken is the failed commit after which the state cannot be trusted.
	broken error
	// unstored, if not nil, makes this a rehearsal: it holds the blobs, and nothing is written.
	unstored blobs
}

type blobs map[chain.Hash][]byte

func (h *Home) cabinet(root string) worktree.Cabinet {
	return worktree.Cabinet{Root: root, Dir: missions.ArtifactsDir, Clock: h.projectDir(root)}
}

func (d *desk) root() string { return d.state.Opened.Repository.Path }

// exclusively runs fn with the project's lock held and the state up to date.
func (d *desk) exclusively(fn func() error) error {
	if d.unstored != nil {
		return fn()
	}
	if d.broken != nil {
		return d.broken
	}
	unlock, err := d.home.lockProject(d.root())
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.refresh(); err != nil {
		return err
	}
	return fn()
}

// write commits events together with the blobs that they name.
func (d *desk) write(actor string, content blobs, payloads ...event.Payload) error {
	if d.unstored != nil {
		return d.rehearse(actor, content, payloads)
	}
	return d.commitOrBreak(func(b *batch) error {
		for hash, blob := range content {
			if err := b.tx.PutBlob(hash, bytes.NewReader(blob)); err != nil {
				return err
			}
		}
		for _, p := range payloads {
			if err := b.record(actor, p); err != nil {
				return err
			}
		}
		return nil
	})
}

// commitOrBreak commits, and after a failure lets nothing more be done.
func (d *desk) commitOrBreak(fn func(*batch) error) error {
	d.broken = d.commit(fn)
	return d.broken
}

func (d *desk) rehearse(actor string, content blobs, payloads []event.Payload) error {
	for hash, blob := range content {
		d.unstored[hash] = blob
	}
	for _, p := range payloads {
		e := event.Event{Run: d.chain.Run, Time: d.state.UpdatedAt, Actor: actor, Data: p}
		e.Seq = d.state.Head.Seq + 1
		if err := engine.Apply(d.state, e); err != nil {
			return errors.New("refused to record " + err.Error())
		}
	}
	return nil
}

// blob returns an artifact's stored content.
func (d *desk) blob(hash chain.Hash) ([]byte, error) {
	if content, held := d.unstored[hash]; held {
		return content, nil
	}
	var content bytes.Buffer
	_, err := d.home.Ledger.CopyBlob(&content, hash)
	return content.Bytes(), err
}

// A Scan is what one look at the artifacts' folder changed.
type Scan struct {
	New, Modified, Removed []event.Ref
	// Unrecognized lists the folders that are no declared type's.
	Unrecognized []string
}

// A scanScope says which files a scan is about.
type scanScope struct {
	cabinet worktree.Cabinet
	// only, if set, limits it to some types.
	only func(name string) bool
	// owed lists the types of which writing the same content again counts as output.
	owed []string
}

func (d *desk) scan(scope scanScope) (report Scan, err error) {
	err = d.exclusively(func() error { report, err = d.scanLocked(scope); return err })
	return report, err
}

// A reading is a file that a scan had to read.
type reading struct {
	worktree.Filed
	version event.Version
	blob    []byte
}

func (d *desk) scanLocked(scope scanScope) (report Scan, err error) {
	s := d.state
	wanted := func(name string) bool { return s.Plan.Type(name) != nil && (scope.only == nil || scope.only(name)) }
	if d.listing, err = scope.cabinet.List(wanted); errors.Is(err, fs.ErrNotExist) {
		return report, d.missingCabinet(scope.cabinet)
	} else if err != nil {
		return report, fmt.Errorf("list the artifacts: %w", err)
	}
	if n := len(d.listing.Files); n > engine.MaxArtifacts {
		return report, badInput("too_many_artifacts", "move finished work out of it", "%s holds %d artifacts; the limit is %d", missions.ArtifactsDir, n, engine.MaxArtifacts)
	}
	report.Unrecognized = slices.DeleteFunc(slices.Clone(d.listing.Folders), func(name string) bool { return s.Plan.Type(name) != nil })
	scanned, content, present := &event.ArtifactsScanned{}, blobs{}, make(map[event.Ref]bool, len(d.listing.Files))
	var suspects []worktree.Filed
	d.seen.load()
	for _, f := range d.listing.Files {
		ref := event.Ref{Type: f.Type, ID: f.ID}
		last, known := d.seen.files[ref], s.Work.Get(ref)
		if present[ref] = true; f.Err == nil && last.Stamp == f.Stamp && f.Stamp.Settled && known != nil && known.SHA256 == last.SHA256 {
			continue
		}
		if f.Err == nil && (!utf8.ValidString(f.ID) || strings.ContainsFunc(f.ID, unicode.IsControl) || d.redactor.Contains([]byte(f.ID))) {
			f.ID, f.Err = "", errors.New("a file's name is not plain text, or holds a secret")
		}
		suspects = append(suspects, f)
	}
	for _, r := range d.read(scope.cabinet, suspects) {
		ref := event.Ref{Type: r.Type, ID: r.ID}
		switch known := s.Work.Get(ref); {
		case errors.Is(r.Err, fs.ErrNotExist):
			delete(present, ref)
			continue
		case r.Err != nil:
			scanned.Unreadable = append(scanned.Unreadable, event.Unreadable{Ref: ref, Reason: rootCause(r.Err).Error()})
			continue
		case known == nil:
			report.New = append(report.New, ref)
		case known.SHA256 != r.version.SHA256:
			report.Modified = append(report.Modified, ref)
		case slices.Contains(scope.owed, r.Type) && d.seen.files[ref].Stamp.Status != r.Stamp.Status:
			scanned.Rewritten = append(scanned.Rewritten, ref)
		}
		if d.seen.note(ref, r.Stamp, r.version.SHA256); r.version.Status != "" {
			if scanned.Found = append(scanned.Found, r.version); r.version.Status != event.Refused {
				content[r.version.SHA256] = r.blob
			}
		}
	}
	scanned.Removed = d.removed(wanted, present, scanned.Unreadable)
	if report.Removed = scanned.Removed; len(scanned.Found)+len(scanned.Rewritten)+len(scanned.Removed) == 0 && slices.Equal(scanned.Unreadable, s.Work.Unreadable) {
		return report, nil
	}
	return report, d.write(runnerActor, content, scanned)
}

func rootCause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (d *desk) missingCabinet(c worktree.Cabinet) error {
	if s := d.state; s.Work.Count() > 0 && c == d.cabinet {
		return badInput("workspace_missing", fmt.Sprintf("bring them back with `docket outputs %s -o .`, or start afresh with `mkdir -p %s`", s.Run, c.Dir),
			"%s is gone, though artifacts are recorded there", filepath.Join(c.Root, c.Dir))
	}
	return nil
}

// removed lists the artifacts that have no file, of the types that were wholly read.
func (d *desk) removed(wanted func(string) bool, present map[event.Ref]bool, unreadable []event.Unreadable) (refs []event.Ref) {
	for _, t := range d.state.Plan.Types {
		if !wanted(t.Name) || slices.ContainsFunc(unreadable, func(u event.Unreadable) bool { return u.Type == t.Name }) {
			continue
		}
		for _, i := range d.state.Work.Visible(t.Name, "") {
			if !present[i.Ref] {
				refs = append(refs, i.Ref)
				d.seen.forget(i.Ref)
			}
		}
	}
	return refs
}

// read reads and judges files on every core, and returns them in order. One whose
// content is recorded already is not validated again, and gets no status.
func (d *desk) read(cabinet worktree.Cabinet, files []worktree.Filed) []reading {
	const share = 128
	slices.SortFunc(files, func(a, b worktree.Filed) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID)) })
	readings := make([]reading, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start, end := 0, 0; start < len(files); start = end {
		for end < len(files) && end-start < share && files[end].Type == files[start].Type {
			end++
		}
		part, into := files[start:end], readings[start:end]
		group.Go(func() error {
			cabinet.Read(part, engine.MaxArtifactBytes+1, func(i int, content []byte, err error) {
				r := &into[i]
				if r.Filed = part[i]; r.Err == nil {
					r.Err = err
				}
				if r.Err != nil {
					return
				}
				r.version, r.blob = engine.Identify(event.Ref{Type: r.Type, ID: r.ID}, content)
				known := d.state.Work.Get(r.version.Ref)
				if known != nil && known.SHA256 == r.version.SHA256 {
					r.version.Status = ""
				} else if d.judge(&r.version, r.blob, len(content)); known != nil && r.version.Status != event.Valid && r.version.Status != event.Invalid {
					r.version.Unit = known.Unit
				}
			})
			return nil
		})
	}
	_ = group.Wait() // each file has its own error
	return readings
}

// judge gives the verdict on a version. What redaction would change is refused, since
// steps may act only on stored bytes.
func (d *desk) judge(v *event.Version, blob []byte, fileSize int) {
	refuse := func(reason string) { v.Status, v.Violations = event.Refused, []schema.Violation{{Message: reason}} }
	switch {
	case max(fileSize, len(blob)) > engine.MaxArtifactBytes:
		refuse(fmt.Sprintf("it is larger than %d MiB", engine.MaxArtifactBytes>>20))
	case d.redactor.Contains(blob) || d.redactor.Contains([]byte(v.ID)):
		refuse("it holds a secret or something shaped like a token, which evidence cannot store")
	default:
		d.checker.Validate(v, blob)
	}
}

// lay makes a worktree's cabinet hold exactly the recorded artifacts.
func (d *desk) lay(cabinet worktree.Cabinet) error {
	d.cabinet = cabinet
	if err := cabinet.Create(true); err != nil {
		return fmt.Errorf("make %s: %w", cabinet.Dir, err)
	}
	for _, t := range d.state.Plan.Types {
		for _, i := range d.state.Work.Visible(t.Name, "") {
			if i.Status == event.Refused {
				continue
			}
			blob, err := d.blob(i.SHA256)
			if err == nil {
				err = d.file(&i.Version, blob, false)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// file writes a recorded version to its file.
func (d *desk) file(v *event.Version, blob []byte, durable bool) error {
	stamp, err := d.cabinet.Write(v.Type, v.ID, engine.Legible(v, blob), durable)
	if err != nil {
		return fmt.Errorf("write %s: %w", v.Ref, err)
	}
	d.seen.note(v.Ref, stamp, v.SHA256)
	return nil
}
