package worktree

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Snapshot records the files as a tree, durable and reachable from the run,
// and lists how it differs from last, the latest recorded tree.
//
// An InputError means that the files hold something that no tree can. If that
// is an edit inside a submodule, the tree and its changes are returned too, and
// Restore undoes the edit. Prepare undoes the rest, except in place.
func (w *Workspace) Snapshot(ctx context.Context, last string) (tree string, changes []Change, err error) {
	var s *scan
	if err = w.load(ctx, last); err == nil {
		s, err = w.scan(ctx)
	}
	if err == nil {
		tree, changes, err = w.record(ctx, s, last)
	}
	if err != nil {
		w.root = nil // it may be half updated
		return "", nil, fmt.Errorf("record worktree: %w", err)
	}
	return tree, changes, w.checkModules(ctx, s.modules)
}

func (w *Workspace) record(ctx context.Context, s *scan, last string) (string, []Change, error) {
	edits, err := w.read(ctx, s)
	if err != nil || len(edits)+len(s.gone) == 0 {
		return last, nil, err
	}
	var changes []Change
	converted := false
	err = w.store.writing(ctx, func() error {
		if err := w.storeBlobs(ctx, edits); err != nil {
			return err
		}
		for _, path := range s.gone {
			w.root.remove(path)
			changes = append(changes, Change{Path: path, Op: Delete})
		}
		var blobs []string
		for _, e := range edits {
			if e.before.sameContent(e.after) {
				w.root.find(e.path).entry = e.after
				continue
			}
			w.root.put(e.after)
			blobs, converted = append(blobs, e.after.id), converted || e.after.id != e.rawID
			changes = append(changes, Change{e.path, e.op(), e.size})
		}
		if len(changes) == 0 {
			return nil
		}
		if err := w.store.writeObjects(w.root.seal(w.store.format, nil), blobs); err != nil {
			return err
		}
		return w.store.pin(w.config.Run, w.root.id)
	})
	if err == nil && converted { // only the store knows the converted sizes
		changes, err = w.store.Changes(ctx, last, w.root.id)
	}
	return w.root.id, sortChanges(changes), err
}

func (w *Workspace) checkModules(ctx context.Context, paths []string) error {
	var edited []string
	for _, path := range paths {
		tree, ok := w.setup.Modules[path]
		if !ok {
			continue
		}
		_, changes, err := w.module(path).Snapshot(ctx, tree)
		if input, ok := errors.AsType[*InputError](err); ok {
			for _, inner := range input.Paths {
				edited = append(edited, child(path, inner))
			}
		} else if err != nil {
			return err
		}
		for _, change := range changes {
			edited = append(edited, child(path, change.Path))
		}
	}
	if len(edited) == 0 {
		return nil
	}
	slices.Sort(edited)
	return &InputError{
		Problem: "files changed inside a submodule, which a change to this repository cannot hold",
		Paths:   edited,
		Next:    "run that part of the mission on the submodule's own repository",
	}
}

// edit is a file that may have changed. after.id is "" until git has stored it.
type edit struct {
	delta
	size  int64
	rawID string // the id of the bytes on disk, unconverted
}

// read hashes the suspects, and returns those that are not plainly unchanged.
// A file that holds its blob's very bytes keeps that blob, even where git's
// attributes would now convert it.
func (w *Workspace) read(ctx context.Context, s *scan) ([]*edit, error) {
	edits := make([]*edit, len(s.suspect))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range s.suspect {
		e := &edit{size: f.size}
		e.path, e.after = f.path, entry{path: f.path, mode: f.gitMode(), stamp: f.stamp.ifSettled(s.now)}
		if n := w.root.find(f.path); n != nil && n.mode != modeFolder {
			e.before = n.entry
		}
		edits[i] = e
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return w.hash(e, f)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(edits, func(e *edit) bool {
		same := e.before.sameContent(e.after)
		if same {
			w.root.find(e.path).entry = e.after
		}
		return same
	}), nil
}

func (w *Workspace) hash(e *edit, f found) error {
	file, format := w.file(f.path), w.store.format
	if f.kind() == unix.S_IFLNK {
		target, err := os.Readlink(file)
		if e.rawID = format.object("blob", []byte(target)).id; e.rawID == e.before.id {
			e.after.id = e.before.id
		}
		return err
	}
	if f.mode&0o400 == 0 {
		_ = unix.Chmod(file, f.mode&0o7777|0o400) // if it is not ours, opening it says so
	}
	in, err := os.OpenFile(file, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	sum, lfs := format.hash(), newPointer()
	sum.Write(header("blob", f.size))
	var out io.Writer = sum
	if w.setup.LFS != "" {
		out = io.MultiWriter(sum, lfs)
	}
	if _, err := io.Copy(out, in); err != nil {
		return err
	}
	e.rawID = hex.EncodeToString(sum.Sum(nil))
	if e.rawID == e.before.id || w.setup.LFS != "" && format.object("blob", lfs.text()).id == e.before.id {
		e.after.id = e.before.id
		if w.setup.Settings["filemode"] == "false" || w.setup.Settings["symlinks"] == "false" && e.before.mode == modeLink {
			e.after.mode = e.before.mode
		}
	}
	return nil
}

// storeBlobs has git convert and store the edits. It gives git an index of
// just their old entries, by which a file that had CRLF endings keeps them.
func (w *Workspace) storeBlobs(ctx context.Context, edits []*edit) error {
	var paths []string
	var old []entry
	for _, e := range edits {
		if e.after.id == "" {
			if paths = append(paths, e.path); e.before.isBlob() {
				old = append(old, entry{path: e.path, mode: e.before.mode, id: e.before.id})
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	if err := w.store.format.writeIndex(w.own("edits"), old); err != nil {
		return err
	}
	g := w.git("edits")
	if len(paths) > 16 { // one flush for them all
		g = g.withConfig("core.fsyncMethod=batch")
	}
	slices.Sort(paths)
	if err := g.do(ctx, join("", paths, "\x00"), "update-index", "--add", "-z", "--stdin"); err != nil {
		if mentions(err, "failed to encode", "BOM is") {
			return &InputError{Problem: err.Error(), Next: "write the file in the encoding that .gitattributes gives it"}
		}
		return err
	}
	entries, err := w.store.format.readIndex(w.own("edits"))
	if err != nil {
		return err
	}
	stored := byPath(entries)
	var refused []string
	for _, e := range edits {
		if e.after.id == "" {
			if e.after.id, e.after.mode = stored[e.path].id, stored[e.path].mode; e.after.id == "" {
				refused = append(refused, e.path)
			}
		}
	}
	if len(refused) > 0 {
		return &InputError{Problem: "git does not allow these names in a tree", Paths: refused, Next: "make the step use other names"}
	}
	return nil
}
