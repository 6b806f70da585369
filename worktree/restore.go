package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Restore rolls the files back from the snapshot from to the tree to. It
// touches only paths that differ between the two and that only, if given,
// accepts. Files that are ignored under to's rules stay. Submodules go back to
// how Prepare left them.
func (w *Workspace) Restore(ctx context.Context, from, to string, only func(path string) bool) error {
	if err := w.restore(ctx, from, to, only); err != nil {
		return fmt.Errorf("roll back worktree: %w", err)
	}
	return nil
}

func (w *Workspace) restore(ctx context.Context, from, to string, only func(string) bool) error {
	deltas, err := w.store.deltas(ctx, from, to)
	if err = errors.Join(err, w.open()); err != nil {
		return err
	}
	var rules, added []string
	var wanted []entry
	spared := newTree(nil)
	for _, d := range deltas {
		switch {
		case only != nil && !only(d.path):
			if d.before.mode != 0 {
				spared.put(d.before)
			}
		case d.op() != Delete:
			wanted = append(wanted, d.after)
		case path.Base(d.path) == ".gitignore" || path.Base(d.path) == ".gitattributes":
			rules = append(rules, d.path)
		default:
			added = append(added, d.path)
		}
	}
	// Git clears whatever is in a file's way, which must not be a spared file.
	wanted = slices.DeleteFunc(wanted, func(e entry) bool {
		parent := obstacle(w.files, e.path)
		return spared.find(e.path) != nil || parent != "" && spared.find(parent) != nil
	})
	// Rules go back first: a step that dropped a line from .gitignore did not
	// make the files that this uncovered.
	var wantedRules []entry
	for _, e := range wanted {
		if path.Base(e.path) == ".gitignore" {
			wantedRules = append(wantedRules, e)
		}
	}
	if len(rules) > 0 && len(wantedRules) > 0 {
		if _, err := w.writeOut(ctx, wantedRules); err != nil {
			return err
		}
	}
	if err := w.removeUnignored(ctx, rules); err != nil {
		return err
	}
	written, err := w.writeOut(ctx, wanted)
	if err != nil {
		return err
	}
	if err := w.removeUnignored(ctx, added); err != nil {
		return err
	}
	if err := w.remember(ctx, to, written); err != nil {
		return err
	}
	return w.restoreModules(ctx, to, only)
}

func (w *Workspace) restoreModules(ctx context.Context, to string, only func(string) bool) error {
	for name, tree := range w.setup.Modules {
		if err := w.load(ctx, to); err != nil {
			return err
		}
		f, _ := lstat(w.file(name))
		if n := w.root.find(name); n == nil || n.mode != modeSubmodule || f.kind() != unix.S_IFDIR || obstacle(w.files, name) != "" {
			continue
		}
		m := w.module(name)
		from, _, err := m.Snapshot(ctx, tree)
		if from != "" {
			err = m.restore(ctx, from, tree, func(inner string) bool { return only == nil || only(child(name, inner)) })
		}
		if err != nil {
			return fmt.Errorf("submodule %s: %w", name, err)
		}
	}
	return nil
}

// writeOut puts the entries on disk, and returns them with their stamps.
func (w *Workspace) writeOut(ctx context.Context, entries []entry) ([]entry, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	for _, e := range entries {
		w.unlockParents(e.path)
		if f, err := lstat(w.file(e.path)); err == nil && f.kind() == unix.S_IFDIR && e.isBlob() && obstacle(w.files, e.path) == "" {
			if err := removeAll(w.file(e.path)); err != nil {
				return nil, err
			}
		}
	}
	if err := w.store.format.writeIndex(w.own("edits"), entries); err != nil {
		return nil, err
	}
	if err := w.git("edits").do(ctx, "", "checkout-index", "--all", "--force"); err != nil {
		return nil, err
	}
	for i, e := range entries {
		var err error
		if w.config.InPlace {
			err = w.personalise(e)
		} else if e.mode == modeSubmodule && w.setup.Modules[e.path] == "" {
			err = w.prepareModule(ctx, e)
		}
		if err != nil {
			return nil, err
		}
		f, err := lstat(w.file(e.path))
		if err != nil {
			return nil, err
		}
		entries[i].stamp = f.stamp
	}
	return entries, nil
}

// unlockParents makes the folders above name writable, as a step may have left
// them otherwise. If it cannot, the write that follows says so.
func (w *Workspace) unlockParents(name string) {
	for i, c := range "/" + name {
		if c != '/' {
			continue
		}
		dir := w.file(name[:max(i-1, 0)])
		f, err := lstat(dir)
		if err != nil || f.kind() != unix.S_IFDIR {
			return
		}
		if f.mode&0o700 != 0o700 {
			_ = unix.Chmod(dir, f.mode&0o7777|0o700)
		}
	}
}

func (w *Workspace) removeUnignored(ctx context.Context, paths []string) error {
	paths = slices.DeleteFunc(paths, func(name string) bool {
		f, err := lstat(w.file(name))
		return absent(err) || f.kind() == unix.S_IFDIR || obstacle(w.files, name) != ""
	})
	ignored, err := w.git("rules").ignored(ctx, paths)
	if err != nil {
		return err
	}
	for _, name := range paths {
		if !ignored[name] {
			w.unlockParents(name)
			if err := os.Remove(w.file(name)); err != nil {
				return err
			}
			removeEmptyParents(w.files, name)
		}
	}
	return nil
}

// remember makes the index describe tree, with the stamps of the files just
// written, so that no later snapshot converts them afresh.
func (w *Workspace) remember(ctx context.Context, tree string, written []entry) error {
	w.root = nil
	if len(written) == 0 {
		return nil
	}
	entries, err := w.stamped(ctx, tree)
	if err != nil {
		return err
	}
	fresh := byPath(written)
	for i, e := range entries {
		if known, ok := fresh[e.path]; ok {
			entries[i] = known
		}
	}
	if attributesDigest(entries) != w.setup.Attributes {
		w.setup.Attributes = "" // the index now mixes two sets of rules
	}
	if err := errors.Join(settle(w.dir, written), writeGob(w.own("ready"), w.setup)); err != nil {
		return err
	}
	return w.store.format.writeIndex(w.own("index"), entries)
}
