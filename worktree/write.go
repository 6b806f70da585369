package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the longest chain of links that is followed, as on Linux.
const maxLinks = 40

func entersGit(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") })
}

func inModule(tree *node, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if n := tree.find(name); n != nil && n.mode == modeSubmodule {
			return true
		}
	}
	return false
}

// ResolveWrite returns the clean path of the file that a write to name would
// reach, following links that stay inside the tree. It returns an InputError
// if that is outside the tree, in .git or a submodule, or not an ordinary file.
func (w *Workspace) ResolveWrite(name string) (string, error) {
	if err := w.open(); err != nil {
		return "", err
	}
	refuse := func(why string) (string, error) {
		return "", &InputError{Problem: fmt.Sprintf("cannot write %q: %s", name, why), Next: "name a file in the repository, relative to its top"}
	}
	if path.IsAbs(name) {
		return refuse("the path is absolute")
	}
	resolved, rest, links := ".", strings.Split(name, "/"), 0
	kind := fs.ModeDir
	for len(rest) > 0 {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		_, inModule := w.setup.Modules[next]
		switch {
		case !filepath.IsLocal(next):
			return refuse("it leads out of the tree")
		case entersGit(next):
			return refuse("it is inside .git")
		case inModule:
			return refuse("it is inside a submodule")
		}
		info, err := os.Lstat(w.file(next))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			resolved, kind = next, 0
		case errors.Is(err, unix.ENOTDIR):
			return refuse(resolved + " is a file")
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENAMETOOLONG):
			return refuse("no file can have that name")
		case err != nil:
			return "", err
		case info.Mode().Type() != fs.ModeSymlink:
			resolved, kind = next, info.Mode().Type()
		default:
			target, err := os.Readlink(w.file(next))
			if err != nil {
				return "", err
			}
			if links++; links > maxLinks {
				return refuse("its links form a loop")
			}
			if path.IsAbs(target) {
				var inside bool
				if target, inside = w.relative(target); !inside {
					return refuse("it leads out of the tree")
				}
				resolved = "."
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	if kind == fs.ModeDir || strings.HasSuffix(name, "/") {
		return refuse("it is a folder")
	}
	if kind != 0 {
		return refuse("it is not an ordinary file")
	}
	return resolved, nil
}

// relative cuts the top of the files, as commands see it, from an absolute path.
func (w *Workspace) relative(abs string) (string, bool) {
	top := w.config.SeenAt
	if top == "" {
		top = w.files
	}
	return strings.CutPrefix(abs, top+"/")
}

// WriteFile replaces or makes the file at a path that ResolveWrite returned,
// all at once. An existing file keeps its mode.
func (w *Workspace) WriteFile(name string, content []byte) error {
	if resolved, err := w.ResolveWrite(name); err != nil {
		return err
	} else if resolved != name {
		return fmt.Errorf("write %q: it now leads to %q", name, resolved)
	}
	root, err := os.OpenRoot(w.files)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	// A new file also parts it from any hard link that leads out of the tree.
	tmp := path.Join(path.Dir(name), ".docket-write")
	_ = root.Remove(tmp) // left by a crash, if it is there at all
	f, err := root.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if info, missing := root.Lstat(name); missing == nil {
		err = f.Chmod(info.Mode().Perm())
	}
	if err == nil {
		_, err = f.Write(content)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(tmp, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(tmp))
	}
	return nil
}
