package worktree

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Store is Docket's own git directory for one repository. It reads no outside
// configuration and so runs no hook or filter. Any number of goroutines and
// processes may use it at once.
//
// Beside git's own files it holds:
//
//	refs/runs/RUN/ID  keeps the object ID for the run; never packed, never rewritten
//	bases/ID          says that the commit ID was imported, and lists its tags
//	modules/ID        names the tree of the submodule commit ID
//	lfs/              LFS content of uncommitted work
//	tmp/              scratch space
//	write.lock        shared by writers, and held alone by Collect
//	import.lock       lets one import run at a time
type Store struct {
	dir    string
	format objectFormat
	git    git
}

// formatConfig starts the configuration of a git directory.
func (f objectFormat) formatConfig() string {
	if f == "sha1" {
		return "[core]\n\trepositoryFormatVersion = 0\n"
	}
	return "[extensions]\n\tobjectFormat = " + string(f) + "\n[core]\n\trepositoryFormatVersion = 1\n"
}

// fsyncObjectFiles is what git before 2.36 knows.
const storeConfig = `	bare = true
	hooksPath = /dev/null
	excludesFile = /dev/null
	attributesFile = /dev/null
	safecrlf = false
	fsync = objects,pack-metadata,reference
	fsyncObjectFiles = true
[index]
	version = 2
[checkout]
	workers = 0
[gc]
	auto = 0
`

// OpenStore opens the store in dir, making it for s if need be. s may be nil
// if the store exists.
func OpenStore(_ context.Context, dir string, s *Source) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	config, err := os.ReadFile(filepath.Join(dir, "config"))
	if absent(err) && s != nil {
		if err = createStore(dir, s.format); err == nil {
			config, err = os.ReadFile(filepath.Join(dir, "config"))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open git store: %w", err)
	}
	st := &Store{dir: dir, format: "sha1"}
	if bytes.Contains(config, []byte("sha256")) {
		st.format = "sha256"
	}
	st.git = git{dir: dir, env: environ("GIT_EXEC_PATH")}.withEnv(
		"GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ATTR_NOSYSTEM=1")
	return st, nil
}

// createStore makes the store appear whole, whoever else is making it too.
func createStore(dir string, format objectFormat) error {
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	tmp, err := os.MkdirTemp(parent, ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	err = writeFiles(tmp, map[string]string{
		"HEAD": "ref: refs/heads/none\n", "config": format.formatConfig() + storeConfig,
		"objects/pack/": "", "refs/runs/": "", "bases/": "", "modules/": "", "tmp/": "",
	})
	if err == nil {
		err = syncPaths(tmp+"/HEAD", tmp+"/config", tmp+"/objects", tmp+"/refs", tmp)
	}
	if err != nil {
		return err
	}
	if err := unix.Rename(tmp, dir); err != nil && !exists(filepath.Join(dir, "config")) {
		return fmt.Errorf("make %s: %w", dir, err)
	}
	return syncPaths(parent)
}

func (st *Store) path(names ...string) string {
	return filepath.Join(st.dir, filepath.Join(names...))
}

// lock takes a lock that the kernel frees if the process dies.
func (st *Store) lock(ctx context.Context, name string, how int) (unlock func(), err error) {
	f, err := os.OpenFile(st.path(name), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
		if err == nil {
			return func() { f.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ctx.Err()
		}
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("lock %s: %w", f.Name(), err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// writing runs write while Collect cannot, so that objects last until they are pinned.
func (st *Store) writing(ctx context.Context, write func() error) error {
	unlock, err := st.lock(ctx, "write.lock", unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	return write()
}

// withScratch is writing, with a folder that is removed afterwards.
func (st *Store) withScratch(ctx context.Context, write func(scratch string) error) error {
	return st.writing(ctx, func() error {
		scratch, err := os.MkdirTemp(st.path("tmp"), "")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		return write(scratch)
	})
}

// save durably writes one of the store's small files.
func (st *Store) save(file, content string) error {
	if err := replaceFile(st.path("tmp"), file, []byte(content), true); err != nil {
		return err
	}
	return syncPaths(filepath.Dir(file))
}

func (st *Store) runRefs(run string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if run == "" || strings.Trim(run, allowed) != "" {
		return "", fmt.Errorf("%q cannot name a run's refs", run)
	}
	return st.path("refs", "runs", run), nil
}

// pin durably makes id reachable from run.
func (st *Store) pin(run, id string) error {
	dir, err := st.runRefs(run)
	if err = errors.Join(err, st.format.checkIDs(id)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err == nil {
		return errors.Join(st.save(filepath.Join(dir, id), id+"\n"), syncPaths(filepath.Dir(dir)))
	}
	if exists(filepath.Join(dir, id)) {
		return syncPaths(dir)
	}
	return st.save(filepath.Join(dir, id), id+"\n")
}

// Keep makes a tree or commit of another run reachable from run too.
func (st *Store) Keep(ctx context.Context, run, tree string) error {
	if err := st.format.checkIDs(tree); err != nil {
		return err
	}
	return st.writing(ctx, func() error {
		if err := st.git.do(ctx, "", "cat-file", "-e", tree); err != nil {
			return fmt.Errorf("find %s in the git store: %w", tree, err)
		}
		return st.pin(run, tree)
	})
}

var compressors = sync.Pool{New: func() any {
	z, _ := zlib.NewWriterLevel(nil, zlib.NoCompression) // a tree is mostly hashes
	return z
}}

// writeObjects durably stores objects. It also syncs the folders of the blobs
// that git has just stored, which git does not.
func (st *Store) writeObjects(objects []object, blobs []string) error {
	var group errgroup.Group
	group.SetLimit(8)
	folders := map[string]bool{st.path("objects"): true}
	for _, id := range blobs {
		folders[st.path("objects", id[:2])] = true
	}
	for _, o := range objects {
		folders[st.path("objects", o.id[:2])] = true
		group.Go(func() error { return st.writeObject(o) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for folder := range folders {
		if exists(folder) { // it need not be, for a blob that was in a pack
			group.Go(func() error { return syncPaths(folder) })
		}
	}
	return group.Wait()
}

func (st *Store) writeObject(o object) error {
	file := st.path("objects", o.id[:2], o.id[2:])
	if exists(file) {
		return nil
	}
	if err := os.Mkdir(filepath.Dir(file), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var packed bytes.Buffer
	z := compressors.Get().(*zlib.Writer)
	defer compressors.Put(z)
	z.Reset(&packed)
	if _, err := z.Write(o.raw); err != nil {
		return err
	}
	if err := z.Close(); err != nil {
		return err
	}
	return replaceFile(st.path("tmp"), file, packed.Bytes(), true)
}

// list returns everything in tree, folders too.
func (st *Store) list(ctx context.Context, tree string) ([]entry, error) {
	if err := st.format.checkIDs(tree); err != nil {
		return nil, err
	}
	out, err := st.git.output(ctx, "", "ls-tree", "-r", "-t", "-z", tree)
	if err != nil {
		return nil, err
	}
	return parseListing(out, 2), nil
}
