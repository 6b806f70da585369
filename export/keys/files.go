package keys

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A Draft is a file that gets its name only once it is whole and durable.
type Draft struct {
	*os.File
	path string
}

// NewDraft starts a file that will replace path.
func NewDraft(path string, mode fs.FileMode) (*Draft, error) {
	f, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".docket-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	return &Draft{f, path}, nil
}

// Commit puts the file in place.
func (d *Draft) Commit() error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if err := os.Rename(d.Name(), d.path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(d.path))
}

// Discard removes the file, unless it was committed.
func (d *Draft) Discard() { _, _ = d.Close(), os.Remove(d.Name()) }

// WriteFile replaces a file that only its owner may read.
func WriteFile(path string, content []byte) error {
	d, err := NewDraft(path, 0o600)
	if err != nil {
		return err
	}
	defer d.Discard()
	if _, err := d.Write(content); err != nil {
		return err
	}
	return d.Commit()
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
