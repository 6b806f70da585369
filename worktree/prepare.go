package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Prepare makes the files exactly tree, a fresh copy of what is carried, and a
// new .git for steps. It rewrites only what differs from that.
//
// In place it leaves the user's files alone and carries nothing; any way in
// which they differ from tree shows in the next Snapshot.
func (w *Workspace) Prepare(ctx context.Context, tree string) ([]Carried, error) {
	if err := errors.Join(w.checkDir(), w.store.format.checkIDs(tree, w.config.Base.ID)); err != nil {
		return nil, err
	}
	carried, err := w.prepare(ctx, tree)
	if err != nil {
		w.setup = nil
		return nil, fmt.Errorf("prepare worktree: %w", err)
	}
	return carried, nil
}

func (w *Workspace) prepare(ctx context.Context, tree string) (carried []Carried, err error) {
	previous, _ := w.readSetup() // without one, nothing on disk is trusted
	if err := errors.Join(w.forget(), os.MkdirAll(w.dir, 0o700)); err != nil {
		return nil, err
	}
	w.setup = &setup{Modules: map[string]string{}}
	var entries, copies []entry
	if w.config.InPlace {
		entries, err = w.adopt(ctx, tree)
	} else {
		var c *carrier
		if c, err = w.newCarrier(ctx); err != nil {
			return nil, err
		}
		if entries, err = w.checkout(ctx, tree, previous, c.stamps()); err != nil {
			return nil, err
		}
		carried, copies, err = c.carry(ctx, entries)
	}
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.mode == modeSubmodule && !e.sparse {
			if err := w.prepareModule(ctx, e); err != nil {
				return nil, fmt.Errorf("submodule %s: %w", e.path, err)
			}
		}
	}
	if !w.nested {
		if err := w.resetStepGit(); err != nil {
			return nil, err
		}
	}
	if err := settle(w.dir, append(copies, entries...)); err != nil {
		return nil, err
	}
	return carried, writeGob(w.own("ready"), w.setup)
}

func (w *Workspace) prepareModule(ctx context.Context, e entry) (err error) {
	var tree string
	m := w.module(e.path)
	if w.config.InPlace {
		if m.config.Source, err = w.config.Source.submodule(ctx, e.path); err != nil {
			return err
		}
	}
	if w.config.InPlace && m.config.Source != nil {
		tree, err = w.store.Capture(ctx, m.config.Source, w.config.Run, nil)
	} else if w.config.InPlace {
		tree = w.store.format.object("tree", nil).id
	} else {
		tree, m.config.Source, err = w.store.importModule(ctx, w.config.Source, w.config.Run, e.path, e.id)
	}
	if err != nil {
		return err
	}
	w.setup.Modules[e.path] = tree
	_, err = m.prepare(ctx, tree)
	return err
}

// checkout removes every file that is not as the last checkout wrote it or as
// keep lists it, then has git write what tree needs.
func (w *Workspace) checkout(ctx context.Context, tree string, previous *setup, keep map[string]stamp) ([]entry, error) {
	index := w.own("index")
	known, err := w.store.format.readIndex(index)
	if err != nil || previous.Attributes == "" {
		known = nil
		err = errors.Join(emptyDir(w.files), os.RemoveAll(index))
	} else {
		// Sweeping was exact, so spare git its own second look at recent files.
		future := time.Now().Add(time.Hour)
		err = errors.Join(w.sweep(known, keep), os.Chtimes(index, future, future))
	}
	if err = errors.Join(err, os.RemoveAll(index+".lock")); err != nil {
		return nil, err
	}
	if err := w.git("index").do(ctx, "", "read-tree", "--reset", "-u", tree); err != nil {
		return nil, err
	}
	entries, err := w.store.format.readIndex(index)
	if err != nil {
		return nil, err
	}
	w.setup.Attributes = attributesDigest(entries)
	if len(known) > 0 && (w.setup.Attributes != previous.Attributes || lostModule(known, entries)) {
		// Files that git left alone may now convert differently, and it never
		// empties a submodule.
		return w.checkout(ctx, tree, &setup{}, nil)
	}
	return entries, nil
}

func attributesDigest(entries []entry) string {
	sum := sha256.New()
	for _, e := range entries {
		if path.Base(e.path) == ".gitattributes" {
			fmt.Fprintf(sum, "%o %s %s\x00", e.mode, e.id, e.path)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func lostModule(before, after []entry) bool {
	lost := map[string]bool{}
	for _, e := range before {
		if e.mode == modeSubmodule {
			lost[e.path] = true
		}
	}
	for _, e := range after {
		if e.mode == modeSubmodule {
			delete(lost, e.path)
		}
	}
	return len(lost) > 0
}

// sweep removes all but the files that still bear the given stamps. Submodules
// sweep themselves.
func (w *Workspace) sweep(known []entry, keep map[string]stamp) error {
	root := newTree(known)
	for path, s := range keep {
		root.put(entry{path: path, mode: modeFile, stamp: s})
	}
	if f, err := lstat(w.files); err != nil || f.kind() != unix.S_IFDIR {
		return emptyDir(w.files)
	}
	return walk(root, func(dir *node, descend func(*node)) error {
		return w.readFolder(dir, time.Time{}, func(fd int, name string) error {
			f, err := lstatAt(fd, name)
			n := dir.children[name]
			switch {
			case err != nil:
				return err
			case n != nil && n.mode == modeFolder && f.kind() == unix.S_IFDIR:
				if f.mode&0o7777 != 0o755 {
					err = os.Chmod(w.file(n.path), 0o755)
				}
				descend(n)
				return err
			case n != nil && (n.stamp == f.stamp || n.mode == modeSubmodule && f.kind() == unix.S_IFDIR):
				return nil
			}
			if err := unix.Fchmod(fd, 0o755); err != nil {
				return err
			}
			return removeAll(w.file(child(dir.path, name)))
		})
	})
}

// resetStepGit gives steps a new git directory, whose HEAD is the base and
// whose index is the prepared tree. Docket never reads it.
func (w *Workspace) resetStepGit() error {
	_, tags, err := w.store.baseRecord(w.config.Base.ID)
	if err != nil {
		return err
	}
	config := w.store.format.formatConfig()
	for key, value := range w.setup.Settings {
		config += "\t" + key + " = " + value + "\n"
	}
	files := map[string]string{
		"HEAD":                    w.config.Base.ID + "\n",
		"config":                  config + "[user]\n\tname = Docket\n\temail = docket@localhost\n[gc]\n\tauto = 0\n",
		"objects/info/alternates": w.store.path("objects") + "\n",
		"refs/":                   "",
	}
	copies := map[string]string{"index": w.own("index"), "shallow": w.store.path("shallow")}
	dir := w.file(".git")
	if w.config.InPlace {
		dir = w.own("git")
		copies["info/exclude"], copies["info/attributes"] = w.own("exclude"), w.own("attributes")
		if err := os.WriteFile(w.own("gitfile"), []byte("gitdir: "+dir+"\n"), 0o644); err != nil {
			return err
		}
	}
	for name, from := range copies {
		content, err := readOptional(from)
		if err != nil {
			return err
		}
		if content != "" {
			files[name] = content
		}
	}
	if tags != "" {
		files["packed-refs"] = tags
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, carried := range w.setup.Carried {
		files["info/exclude"] += "/" + literal.Replace(carried) + "\n"
	}
	if err := emptyDir(dir); err != nil {
		return err
	}
	return writeFiles(dir, files)
}
