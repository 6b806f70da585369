package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// makeMountPoints creates the mount points and links that lie inside host
// folders, and returns the view without those links. An earlier command may
// have put a link in the way, which a mount would follow.
func (v view) makeMountPoints(scratch string) (view, error) {
	var rest view
	for _, e := range v {
		var err error
		switch above := rest.at(e.Path); {
		case above.Access == hidden:
		case e.Access == link:
			if err = makeLink(above.Source, rebase(e.Path, above.Path, "."), e.Source); err == nil {
				continue
			}
		default:
			err = makeMountPoint(above.Source, rebase(e.Path, above.Path, "."), e.Folder, within(above.Source, scratch))
		}
		if err != nil && e.Access == readable {
			err = hinted{err, "bring a file of the repository along with `carry`, not `policy.read`"}
		}
		if err != nil {
			return nil, fmt.Errorf("show %s: %w", e.Path, err)
		}
		rest = append(rest, e)
	}
	return rest, nil
}

func makeLink(base, name, text string) error {
	if have, _ := os.Readlink(filepath.Join(base, name)); have == text {
		return nil
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := errors.Join(makeMountPoint(base, filepath.Dir(name), true, true), root.RemoveAll(name)); err != nil {
		return err
	}
	if err := root.Symlink(text, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // another box made it meanwhile
}

func makeMountPoint(base, name string, folder, disposable bool) error {
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	path := ""
	for part := range strings.SplitSeq(name, "/") {
		path = filepath.Join(path, part)
		wantFolder := folder || path != name
		if info, err := root.Lstat(path); err == nil {
			if info.IsDir() == wantFolder && info.Mode()&fs.ModeSymlink == 0 {
				continue
			}
			if !disposable {
				return fmt.Errorf("%s is another kind of file", filepath.Join(base, path))
			}
			if err := root.RemoveAll(path); err != nil {
				return err
			}
		}
		switch {
		case wantFolder:
			err = root.MkdirAll(path, 0o755)
		case disposable:
			err = root.WriteFile(path, nil, 0o600)
		default:
			err = fmt.Errorf("%s does not exist", filepath.Join(base, path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
