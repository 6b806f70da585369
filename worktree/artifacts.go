package worktree

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Cabinet is a folder of TYPE/ID.json files. Commands can write there, so no link
// inside it is followed, and none may lead it out of its project.
type Cabinet struct {
	// Root is the project, and Dir the folder's path within it.
	Root, Dir string
	// Clock is a folder of Docket's own, in which the file system's time is read.
	Clock string
}

// A Stamp is equal to an earlier one only if nobody wrote the file in between.
type Stamp struct {
	Status stamp
	// Settled says that a write within the same tick of the clock is ruled out too.
	Settled bool
}

// A Filed is one file in a cabinet, or with Err and no ID a type's whole folder.
type Filed struct {
	Type, ID string
	Stamp    Stamp
	Err      error
}

// A Listing is what a cabinet holds.
type Listing struct {
	Files []Filed
	// Folders names every folder in it, asked for or not.
	Folders []string
}

const artifactSuffix = ".json"

func (c Cabinet) open(create bool) (*os.File, error) {
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if create {
		if err := root.MkdirAll(c.Dir, 0o777); err != nil {
			return nil, err
		}
	}
	return root.OpenFile(c.Dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func openIn(dir *os.File, name string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o666)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

func (c Cabinet) openType(name string, create bool) (*os.File, error) {
	top, err := c.open(create)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if create && unix.Mkdirat(int(top.Fd()), name, 0o777) == nil {
		if err := top.Sync(); err != nil {
			return nil, err
		}
	}
	return openIn(top, name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// List stamps the regular files of the types that wanted accepts, and reads none.
// It fails with [fs.ErrNotExist] if there is no cabinet.
func (c Cabinet) List(wanted func(name string) bool) (listing Listing, err error) {
	var now time.Time
	if c.Clock != "" {
		now, _ = fileClock(c.Clock) // without it, no stamp is relied on
	}
	top, err := c.open(false)
	if err != nil {
		return listing, err
	}
	defer top.Close()
	names, err := top.Readdirnames(0)
	slices.Sort(names)
	for _, name := range names {
		if f, err := lstatAt(int(top.Fd()), name); absent(err) || err == nil && f.kind() != unix.S_IFDIR {
			continue
		}
		if listing.Folders = append(listing.Folders, name); wanted(name) {
			listing.Files = listType(listing.Files, top, name, now)
		}
	}
	return listing, err
}

// listType stamps each batch of names while it reads the next.
func listType(files []Filed, top *os.File, name string, now time.Time) []Filed {
	const batchNames = 512
	dir, err := openIn(top, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return append(files, Filed{Type: name, Err: err})
	}
	defer dir.Close()
	var batches []*[]Filed
	var workers sync.WaitGroup
	fd, turns := int(dir.Fd()), make(chan struct{}, runtime.GOMAXPROCS(0))
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(batchNames)
		batch := new([]Filed)
		if batches = append(batches, batch); len(names) < batchNames {
			*batch = stampAll(fd, name, names, now)
			continue
		}
		workers.Go(func() {
			turns <- struct{}{}
			*batch = stampAll(fd, name, names, now)
			<-turns
		})
	}
	workers.Wait()
	if len(batches) > 2 {
		files = slices.Grow(files, len(batches)*batchNames)
	}
	for _, batch := range batches {
		files = append(files, *batch...)
	}
	if !errors.Is(err, io.EOF) {
		files = append(files, Filed{Type: name, Err: err})
	}
	return files
}

func stampAll(dir int, typeName string, names []string, now time.Time) []Filed {
	files := make([]Filed, 0, len(names))
	for _, name := range names {
		id, isJSON := strings.CutSuffix(name, artifactSuffix)
		if !isJSON || id == "" {
			continue
		}
		if f, err := lstatAt(dir, name); err == nil && f.kind() == unix.S_IFREG || err != nil && !absent(err) {
			files = append(files, Filed{Type: typeName, ID: id, Stamp: Stamp{f.stamp, f.stamp.settled(now)}, Err: err})
		}
	}
	return files
}

// Fingerprint is equal for two listings only if nothing was written between them.
// There is none while a stamp cannot be relied on.
func (l *Listing) Fingerprint() (sum [sha256.Size]byte, ok bool) {
	hash, line := sha256.New(), []byte(strings.Join(l.Folders, "/"))
	for i := range l.Files {
		f, s := &l.Files[i], &l.Files[i].Stamp.Status
		if !f.Stamp.Settled || f.Err != nil {
			return sum, false
		}
		line = append(append(append(append(line, f.Type...), '/'), f.ID...), 0)
		for _, n := range [...]uint32{s.Ctime, s.CtimeNano, s.Mtime, s.MtimeNano, s.Inode, s.Size} {
			line = binary.LittleEndian.AppendUint32(line, n)
		}
		if len(line) > 32<<10 {
			hash.Write(line)
			line = line[:0]
		}
	}
	hash.Write(line)
	return [sha256.Size]byte(hash.Sum(nil)), true
}

// Read passes each of the files, which share a type, to use: its first limit bytes,
// or why it could not be read.
func (c Cabinet) Read(files []Filed, limit int64, use func(i int, content []byte, err error)) {
	dir, dirErr := c.openType(files[0].Type, false)
	if dirErr == nil {
		defer dir.Close()
	}
	for i, f := range files {
		if dirErr != nil {
			use(i, nil, dirErr)
		} else {
			content, err := readIn(dir, f.ID+artifactSuffix, limit)
			use(i, content, err)
		}
	}
}

func readIn(dir *os.File, name string, limit int64) ([]byte, error) {
	f, err := openIn(dir, name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, errors.New("it is no longer an ordinary file"))
	}
	content := make([]byte, min(info.Size(), limit))
	n, err := io.ReadFull(f, content)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = nil // it shrank, which the next stamp will show
	}
	return content[:n], err
}

// Stat returns a file's stamp, or the zero Stamp if there is no such file.
func (c Cabinet) Stat(typeName, id string) Stamp {
	f, _ := lstat(path.Join(c.Root, c.Dir, typeName, id+artifactSuffix))
	return Stamp{Status: f.stamp}
}

// Write replaces a file at one stroke and, if durable, syncs it.
func (c Cabinet) Write(typeName, id string, content []byte, durable bool) (Stamp, error) {
	dir, err := c.openType(typeName, true)
	if err != nil {
		return Stamp{}, err
	}
	defer dir.Close()
	fd, draft := int(dir.Fd()), ".draft-"+rand.Text()
	f, err := openIn(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return Stamp{}, err
	}
	if _, err = f.Write(content); err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = unix.Renameat(fd, draft, fd, id+artifactSuffix)
	}
	if err != nil {
		_ = unix.Unlinkat(fd, draft, 0)
		return Stamp{}, err
	}
	written, err := lstatAt(fd, id+artifactSuffix)
	if err == nil && durable {
		err = dir.Sync()
	}
	return Stamp{Status: written.stamp}, err
}

// Create makes the cabinet if there is none. With empty, it first removes what is there.
func (c Cabinet) Create(empty bool) error {
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if empty {
		if err := root.RemoveAll(c.Dir); err != nil {
			return err
		}
	}
	return root.MkdirAll(c.Dir, 0o777)
}

// ChangedAt returns the file system's time of a path's last change, which no program
// can set. It is zero if there is no such path.
func ChangedAt(file string) time.Time {
	f, err := lstat(file)
	if err != nil {
		return time.Time{}
	}
	return f.stamp.changed()
}
