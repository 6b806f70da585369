package worktree

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// walk calls visit, in parallel, for root and each folder that it descends to.
func walk(root *node, visit func(dir *node, descend func(*node)) error) error {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	var work func(*node) error
	work = func(first *node) error {
		for todo := []*node{first}; len(todo) > 0; {
			// An idle worker gets the oldest folder, which is likely the largest.
			if oldest := todo[0]; len(todo) > 1 && group.TryGo(func() error { return work(oldest) }) {
				todo = todo[1:]
			}
			dir := todo[len(todo)-1]
			todo = todo[:len(todo)-1]
			if err := visit(dir, func(n *node) { todo = append(todo, n) }); err != nil {
				return err
			}
		}
		return nil
	}
	group.Go(func() error { return work(root) })
	return group.Wait()
}

// readFolder calls visit for each name in dir. It remembers the names if the
// folder last changed before now, and lists it again only once it changes.
func (w *Workspace) readFolder(dir *node, now time.Time, visit func(fd int, name string) error) error {
	folder := w.file(dir.path)
	f, err := lstat(folder)
	if err != nil {
		return err
	}
	if f.mode&0o500 != 0o500 {
		_ = unix.Chmod(folder, f.mode&0o7777|0o500) // if it is not ours, opening it says so
	}
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: folder, Err: err}
	}
	open := os.NewFile(uintptr(fd), folder)
	defer open.Close()
	if f.stamp != dir.stamp {
		if dir.listing, err = open.Readdirnames(-1); err != nil {
			return err
		}
		dir.stamp = f.stamp.ifSettled(now)
	}
	for _, name := range dir.listing {
		if err := visit(fd, name); err != nil {
			return err
		}
	}
	return nil
}

// scan is how the files may differ from the workspace's tree.
type scan struct {
	now time.Time // by the file clock, before anything was looked at

	mu        sync.Mutex
	suspect   []found // new, or with another stamp
	gone      []string
	untracked []found // not yet tried against the ignore rules
	modules   []string
	rules     map[string]stamp // ignore files
}

// ignoreCache spares asking git about the same build output after each step.
type ignoreCache struct {
	rules   map[string]stamp
	ignored map[ignoreKey]bool
}

type ignoreKey struct {
	path string
	kind uint32
}

func (w *Workspace) scan(ctx context.Context) (*scan, error) {
	now, err := fileClock(w.dir)
	if err != nil {
		return nil, err
	}
	s := &scan{now: now, rules: map[string]stamp{}}
	err = walk(w.root, func(dir *node, descend func(*node)) error {
		return errors.Join(ctx.Err(), w.scanFolder(s, dir, descend))
	})
	if err != nil {
		return nil, err
	}
	if !maps.Equal(s.rules, w.ignores.rules) || w.ignores.ignored == nil {
		w.ignores = ignoreCache{map[string]stamp{}, map[ignoreKey]bool{}}
		for file, stamp := range s.rules {
			w.ignores.rules[file] = stamp.ifSettled(now)
		}
	}
	// Each round goes one level into new folders, and never into ignored ones.
	for top := true; len(s.untracked) > 0; top = false {
		if err := w.sortUntracked(ctx, s, top); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (w *Workspace) scanFolder(s *scan, dir *node, descend func(*node)) error {
	present := 0
	err := w.readFolder(dir, s.now, func(fd int, name string) error {
		if name == ".git" {
			return nil
		}
		f, err := lstatAt(fd, name)
		if absent(err) {
			dir.stamp = stamp{}
			return nil
		}
		if err != nil {
			return err
		}
		n := dir.children[name]
		if n != nil {
			present++
		}
		if name == ".gitignore" || name == ".gitattributes" {
			if err := w.noteRules(s, child(dir.path, name), f); err != nil {
				return err
			}
		}
		switch {
		case n != nil && n.mode == modeFolder && f.kind() == unix.S_IFDIR:
			descend(n)
		case n == nil || n.stamp != f.stamp || n.mode == modeSubmodule:
			f.path = child(dir.path, name)
			w.note(s, n, f)
		}
		return nil
	})
	if err != nil || present == len(dir.children) {
		return err
	}
	listed := make(map[string]bool, len(dir.listing))
	for _, name := range dir.listing {
		listed[name] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, n := range dir.children {
		if !listed[name] {
			n.files(func(file *node) {
				if !file.sparse && !w.excluded(file.path) {
					s.gone = append(s.gone, file.path)
				}
			})
		}
	}
	return nil
}

// noteRules records a file that git will open for its rules.
func (w *Workspace) noteRules(s *scan, file string, f found) error {
	if f.kind() == unix.S_IFIFO { // git would wait on it for ever
		return &InputError{Problem: "a file of git rules is a pipe", Paths: []string{file}, Next: "make the step write an ordinary file"}
	}
	if path.Base(file) == ".gitignore" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rules[file] = f.stamp
	}
	return nil
}

// note records that f is on disk where the tree has n, which may be nil.
func (w *Workspace) note(s *scan, n *node, f found) {
	if w.excluded(f.path) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case n == nil:
	case n.mode == modeSubmodule && f.kind() == unix.S_IFDIR:
		s.modules = append(s.modules, f.path)
		return
	case n.mode != modeFolder && f.storable():
		s.suspect = append(s.suspect, f)
		return
	default:
		n.files(func(file *node) { s.gone = append(s.gone, file.path) })
	}
	if f.storable() || f.kind() == unix.S_IFDIR {
		s.untracked = append(s.untracked, f)
	}
}

// excluded reports whether nothing that happens at path is a change.
func (w *Workspace) excluded(path string) bool {
	if w.config.InPlace {
		return matchAny(w.config.Own, path)
	}
	return slices.Contains(w.setup.Carried, path) || w.config.Apart != "" && strings.HasPrefix(path+"/", w.config.Apart+"/")
}

// sortUntracked drops the ignored paths, makes suspects of the other files,
// and leaves the contents of the other folders as untracked. Only top-level
// answers are cached, as the walk sees every ignore file that bears on those.
func (w *Workspace) sortUntracked(ctx context.Context, s *scan, top bool) error {
	batch := slices.DeleteFunc(s.untracked, func(f found) bool { return top && w.ignores.ignored[ignoreKey{f.path, f.kind()}] })
	s.untracked = nil
	paths := make([]string, len(batch))
	for i, f := range batch {
		paths[i] = f.path
	}
	ignored, err := w.git("rules").ignored(ctx, paths)
	if err != nil {
		return err
	}
	for _, f := range batch {
		switch {
		case ignored[f.path]:
			w.ignores.ignored[ignoreKey{f.path, f.kind()}] = top
		case f.storable():
			s.suspect = append(s.suspect, f)
		default:
			err := w.scanFolder(s, &node{entry: entry{path: f.path}}, nil)
			// Like git, pass over another user's folder among the user's files.
			if err != nil && (!w.config.InPlace || !errors.Is(err, fs.ErrPermission)) {
				return err
			}
		}
	}
	return nil
}
