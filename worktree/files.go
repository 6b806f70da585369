package worktree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// absent reports whether err says that there is no such file.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// readOptional reads a file, taking a missing one for empty.
func readOptional(file string) (string, error) {
	data, err := os.ReadFile(file)
	if absent(err) {
		return "", nil
	}
	return string(data), err
}

// writeFiles makes files under dir. A name that ends in a slash is a folder.
func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755); err != nil {
			return err
		}
		if !strings.HasSuffix(name, "/") {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceFile puts data in file all at once, by way of a file in the folder tmp.
func replaceFile(tmp, file string, data []byte, durable bool) error {
	f, err := os.CreateTemp(tmp, "tmp_")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), file)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}

func syncPaths(paths ...string) error {
	for _, name := range paths {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// copyFile makes the new file to, sharing blocks with from where it can.
func copyFile(from, to string, perm fs.FileMode) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	// On Linux this is copy_file_range, which reflinks.
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(perm), out.Close())
}

// removeAll is os.RemoveAll that read-only folders do not stop.
func removeAll(name string) error {
	if os.RemoveAll(name) == nil {
		return nil
	}
	_ = filepath.WalkDir(name, func(dir string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(dir, 0o700) // the second removal reports what matters
		}
		return nil
	})
	return os.RemoveAll(name)
}

// emptyDir leaves dir in being and empty. An existing folder stays the same
// folder, since a sandbox may have it mounted.
func emptyDir(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return errors.Join(removeAll(dir), os.MkdirAll(dir, 0o755))
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	names, err := listDir(dir)
	for _, name := range names {
		err = errors.Join(err, removeAll(filepath.Join(dir, name)))
	}
	return err
}

// listDir returns the names in dir, in no order. A missing folder is empty.
func listDir(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

// obstacle returns the first parent of name under root that is a file or a
// link, or "".
func obstacle(root, name string) string {
	for i, c := range name {
		if c == '/' {
			if info, err := os.Lstat(filepath.Join(root, name[:i])); err == nil && !info.IsDir() {
				return name[:i]
			}
		}
	}
	return ""
}

// removeEmptyParents removes the folders above name, for as long as they are empty.
func removeEmptyParents(root, name string) {
	for dir := path.Dir(name); dir != "." && unix.Rmdir(filepath.Join(root, dir)) == nil; {
		dir = path.Dir(dir)
	}
}

// child is the path of name in dir, where "" is the top.
func child(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
