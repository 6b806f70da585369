package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Forget stops keeping objects for run. Collect frees them.
func (st *Store) Forget(ctx context.Context, run string) error {
	dir, err := st.runRefs(run)
	if err != nil {
		return err
	}
	return st.writing(ctx, func() error { return os.RemoveAll(dir) })
}

// Collect frees the objects that no run keeps, and packs the rest. Live runs
// may read meanwhile; those that write wait for it.
func (st *Store) Collect(ctx context.Context) error {
	unlock, err := st.lock(ctx, "write.lock", unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	out, err := st.git.output(ctx, "", "for-each-ref", "--format=%(objectname)")
	if err != nil {
		return err
	}
	roots := split(out, "\n")
	slices.Sort(roots)
	roots = slices.Compact(roots)
	tags, err := st.dropRecords(roots)
	if err != nil {
		return err
	}
	// Unlike `git gc`, this copes with the history of a partial clone.
	out, err = st.git.output(ctx, join("", append(roots, tags...), "\n"), "pack-objects", "--revs", "--quiet",
		"--non-empty", "--delta-base-offset", "--missing=allow-any", st.path("objects", "pack", "pack"))
	if err != nil {
		return err
	}
	if err := syncPaths(st.path("objects", "pack")); err != nil {
		return err
	}
	err = errors.Join(
		removeExcept(st.path("objects", "pack"), func(name string) bool {
			return out != "" && strings.HasPrefix(name, "pack-"+strings.TrimSpace(out))
		}),
		removeExcept(st.path("objects"), func(name string) bool { return name == "pack" }),
		emptyDir(st.path("tmp")))
	if len(roots) == 0 {
		err = errors.Join(err, os.RemoveAll(st.path("lfs")))
	}
	return err
}

// dropRecords forgets the imports that are not among the sorted roots, and
// returns the tags of the rest.
func (st *Store) dropRecords(roots []string) (tags []string, err error) {
	var unread error
	kept := func(id string) bool {
		_, ok := slices.BinarySearch(roots, id)
		return ok
	}
	err = errors.Join(
		removeExcept(st.path("bases"), func(id string) bool {
			if !kept(id) {
				return false
			}
			_, list, err := st.baseRecord(id)
			tags, unread = append(tags, tagIDs(list)...), errors.Join(unread, err)
			return true
		}),
		removeExcept(st.path("modules"), func(commit string) bool {
			tree, _ := readOptional(st.path("modules", commit))
			return kept(tree)
		}))
	// A record must never outlive its objects.
	return tags, errors.Join(err, unread, syncPaths(st.path("bases"), st.path("modules")))
}

func removeExcept(dir string, keep func(name string) bool) error {
	names, err := listDir(dir)
	for _, name := range names {
		if !keep(name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

// CopyTo makes the new folder dir a store that holds every tree recorded
// before the call.
func (st *Store) CopyTo(ctx context.Context, dir string) error {
	if exists(filepath.Join(dir, "config")) {
		return &InputError{Problem: dir + " already holds a git store", Next: "choose an empty folder"}
	}
	err := st.writing(ctx, func() error {
		if err := os.MkdirAll(filepath.Join(dir, "tmp"), 0o700); err != nil {
			return err
		}
		// Objects are written before whatever names them, so they are copied
		// after. Without its config, a copy cut short does not open.
		for _, part := range []string{"refs", "bases", "modules", "shallow", "objects", "lfs", "HEAD", "config"} {
			if err := copyDurably(ctx, st.path(part), filepath.Join(dir, part)); err != nil {
				return err
			}
		}
		return syncPaths(dir, filepath.Dir(dir))
	})
	if err != nil {
		return fmt.Errorf("copy git store: %w", err)
	}
	return nil
}

// copyDurably copies a file or folder, except git's unfinished files and any
// that vanish meanwhile.
func copyDurably(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
	case strings.HasPrefix(info.Name(), "tmp"):
		return nil
	case info.Mode().Type() != fs.ModeDir:
		err = copyFile(from, to, 0o600)
	default:
		var names []string
		if names, err = listDir(from); err == nil {
			err = os.MkdirAll(to, 0o700)
		}
		for _, name := range names {
			if err == nil {
				err = copyDurably(ctx, filepath.Join(from, name), filepath.Join(to, name))
			}
		}
	}
	if absent(err) && !exists(from) {
		return nil
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return syncPaths(to)
}
