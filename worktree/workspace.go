package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Config describes a workspace.
type Config struct {
	Run     string
	Dir     string // a folder for this workspace alone
	Base    Commit
	Source  *Source  // nil if gone; needed in place, for Carry and for submodules not yet imported
	InPlace bool     // work on the source's own files
	Own     []string // in place: doublestar patterns of Docket's own files, which are never a change
	Apart   string   // not in place: a folder whose content is never a change
	Carry   []string // ignored paths or patterns to copy from the source
	SeenAt  string   // where commands will see the files, if not at Path
}

// Workspace is the files on which a run works. Its caller holds the run's
// lock and uses it from one goroutine at a time, but for Path, Readable,
// Writable and PrivateGit. Its folder holds:
//
//	files/      the files, with the steps' own .git (not in place)
//	git/        the steps' own .git (in place)
//	index       the stamps of files whose content is known without reading them
//	edits       an index of just the files that git is to store or write
//	rules       an index of the ignore files that are not on disk (in place)
//	ready       what Prepare set up; missing while it is at work
//	carried     the stamps and digests of carried files
//	originals/  files whose edits the user hides from git (in place)
//	modules/    a folder like this one for each submodule
type Workspace struct {
	config Config
	store  *Store
	dir    string
	files  string
	nested bool // a submodule's content

	// What earlier calls learned. All of it can be found again.
	setup   *setup
	root    *node
	ignores ignoreCache
	modules map[string]*Workspace
}

// setup is what Prepare leaves for later calls, in this process or another.
type setup struct {
	Attributes string            // digest of the attribute files under which the index's files were written
	Carried    []string          // paths
	Modules    map[string]string // the tree that each submodule must keep
	Settings   map[string]string // in place: the user's git settings that bear on files
	LFS        string            // in place: the user's LFS folder, if files may hold what their pointers name
}

// Workspace returns the workspace that c describes. It touches nothing.
func (st *Store) Workspace(c Config) *Workspace {
	w := &Workspace{config: c, store: st, dir: c.Dir}
	if abs, err := filepath.Abs(c.Dir); err == nil && c.Dir != "" {
		w.dir = abs
	}
	if w.files = w.own("files"); c.InPlace {
		if w.files = ""; c.Source != nil {
			w.files = c.Source.Root
		}
	}
	return w
}

func (w *Workspace) own(name string) string { return filepath.Join(w.dir, name) }

func (w *Workspace) file(path string) string { return w.files + "/" + path }

// Path is the folder of the files. In place it is the source's root.
func (w *Workspace) Path() string { return w.files }

// Intact reports whether Prepare finished and the files are still there.
func (w *Workspace) Intact() bool {
	_, err := w.readSetup()
	return err == nil && exists(w.files) && exists(w.own("index"))
}

// Readable lists the host paths that commands must be able to read, at those
// same paths, for git to work.
func (w *Workspace) Readable() []string { return []string{w.store.path("objects")} }

// Writable lists the host paths besides Path that commands must be able to
// write, at those same paths, for git to work.
func (w *Workspace) Writable() []string {
	if w.PrivateGit() == w.own("gitfile") {
		return []string{w.own("git")}
	}
	return nil
}

// PrivateGit is what a sandbox mounts over the user's .git in place: a folder
// or a file, as theirs is. It is "" for a workspace that is not in place.
func (w *Workspace) PrivateGit() string {
	if !w.config.InPlace {
		return ""
	}
	if info, err := os.Stat(w.file(".git")); err == nil && !info.IsDir() {
		return w.own("gitfile")
	}
	return w.own("git")
}

// Remove deletes the workspace's own folder, and never the source.
func (w *Workspace) Remove() error {
	if err := w.checkDir(); err != nil {
		return err
	}
	return errors.Join(w.forget(), removeAll(w.dir))
}

func (w *Workspace) checkDir() error {
	if s := w.config.Source; w.dir == "" || s != nil && strings.HasPrefix(s.Root+"/", strings.TrimSuffix(w.dir, "/")+"/") {
		return fmt.Errorf("%q cannot be a workspace's own folder", w.dir)
	}
	return nil
}

// forget marks the workspace as unprepared.
func (w *Workspace) forget() error {
	w.setup, w.root, w.ignores, w.modules = nil, nil, ignoreCache{}, nil
	return os.RemoveAll(w.own("ready"))
}

func (w *Workspace) readSetup() (*setup, error) {
	var s setup
	return &s, readGob(w.own("ready"), &s)
}

// Gob, unlike JSON, keeps file names that are not UTF-8.
func readGob(file string, value any) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	return gob.NewDecoder(f).Decode(value)
}

func writeGob(file string, value any) error {
	var data strings.Builder
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return replaceFile(filepath.Dir(file), file, []byte(data.String()), false)
}

// open loads what Prepare set up.
func (w *Workspace) open() error {
	if w.setup != nil {
		return nil
	}
	s, err := w.readSetup()
	if err != nil || w.files == "" {
		return errors.Join(fmt.Errorf("workspace %s is not prepared", w.dir), err)
	}
	w.setup = s
	return nil
}

// git is the store's git, at work on these files with the named index.
func (w *Workspace) git(index string) git {
	g := w.store.git.withEnv("GIT_WORK_TREE=" + w.files).withIndex(w.own(index))
	g.dir = w.files
	if w.config.InPlace {
		g = g.withConfig("core.excludesFile="+w.own("exclude"), "core.attributesFile="+w.own("attributes"))
		for key, value := range w.setup.Settings {
			g = g.withConfig("core." + key + "=" + value)
		}
	}
	return g
}

// module returns the workspace of the submodule at path.
func (w *Workspace) module(path string) *Workspace {
	if w.modules[path] == nil {
		if w.modules == nil {
			w.modules = map[string]*Workspace{}
		}
		w.modules[path] = &Workspace{
			config: Config{Run: w.config.Run, InPlace: w.config.InPlace},
			store:  w.store,
			dir:    w.own(fmt.Sprintf("modules/%x", sha256.Sum256([]byte(path)))),
			files:  w.file(path),
			nested: true,
		}
	}
	return w.modules[path]
}

// stamped lists tree, with the index's stamps where the content is the same.
func (w *Workspace) stamped(ctx context.Context, tree string) ([]entry, error) {
	entries, err := w.store.list(ctx, tree)
	if err != nil {
		return nil, err
	}
	index, err := w.store.format.readIndex(w.own("index"))
	if err != nil {
		return nil, err
	}
	known := byPath(index)
	for i, e := range entries {
		if known[e.path].sameContent(e) {
			entries[i] = known[e.path]
		}
	}
	return entries, nil
}

// load makes tree the one that the files are compared with.
func (w *Workspace) load(ctx context.Context, tree string) error {
	if err := w.open(); err != nil {
		return err
	}
	if w.root == nil {
		index, err := w.store.format.readIndex(w.own("index"))
		if err != nil {
			return err
		}
		w.root = newTree(index)
		w.root.seal(w.store.format, nil)
	}
	if w.root.id == tree {
		return nil
	}
	entries, err := w.stamped(ctx, tree)
	if err != nil {
		return err
	}
	w.root = newTree(entries)
	w.root.id = tree
	return nil
}
