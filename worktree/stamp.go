package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// stamp is a file's status, in the fields and widths of git's index. No
// program can set the change time, so a file with the same stamp has the same
// content, provided that the stamp was taken after its clock tick had passed.
type stamp struct {
	Ctime, CtimeNano, Mtime, MtimeNano uint32
	Inode, UID, GID, Size              uint32
}

// found is a file as lstat saw it.
type found struct {
	path  string
	mode  uint32 // type and permissions
	size  int64
	stamp stamp
}

func (f found) kind() uint32 { return f.mode & unix.S_IFMT }

// storable reports whether git could hold f as a blob.
func (f found) storable() bool { return f.kind() == unix.S_IFREG || f.kind() == unix.S_IFLNK }

func (f found) gitMode() uint32 {
	switch {
	case f.kind() != unix.S_IFREG:
		return f.kind()
	case f.mode&0o100 != 0:
		return modeExecutable
	}
	return modeFile
}

func lstat(file string) (found, error) { return lstatAt(unix.AT_FDCWD, file) }

func lstatAt(dir int, name string) (found, error) {
	var st unix.Stat_t
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return found{}, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return found{
		mode: uint32(st.Mode), //nolint:unconvert // 16 bits on macOS
		size: st.Size,
		stamp: stamp{
			uint32(st.Ctim.Sec), uint32(st.Ctim.Nsec), uint32(st.Mtim.Sec), uint32(st.Mtim.Nsec),
			uint32(st.Ino), st.Uid, st.Gid, uint32(st.Size),
		},
	}, nil
}

func (s stamp) changed() time.Time { return time.Unix(int64(s.Ctime), int64(s.CtimeNano)) }

// coarsestTick is the longest that a file system's clock stands still.
const coarsestTick = 2 * time.Second

// settled reports whether any write from now on must give a different stamp.
func (s stamp) settled(now time.Time) bool {
	if s.CtimeNano == 0 { // a file system that counts whole seconds
		now = now.Add(-coarsestTick)
	}
	return s.changed().Before(now)
}

// ifSettled is s if it can be relied on, and else a stamp that no file has.
func (s stamp) ifSettled(now time.Time) stamp {
	if s.settled(now) {
		return s
	}
	return stamp{}
}

// fileClock reads the clock that stamps files, which lags the real one.
func fileClock(dir string) (time.Time, error) {
	file := filepath.Join(dir, "clock")
	err := unix.Utimes(file, nil)
	if err != nil {
		err = os.WriteFile(file, nil, 0o600)
	}
	if err != nil {
		return time.Time{}, err
	}
	f, err := lstat(file)
	return f.stamp.changed(), err
}

// settle waits until the stamps of the entries can be relied on.
func settle(dir string, entries []entry) error {
	var newest stamp
	for _, e := range entries {
		// A stamp from the future is no danger: a write now would not repeat it.
		if t := e.stamp.changed(); t.After(newest.changed()) && time.Until(t) < coarsestTick {
			newest = e.stamp
		}
	}
	for {
		now, err := fileClock(dir)
		if err != nil || newest.settled(now) || newest.changed().Sub(now) > 2*coarsestTick {
			return err
		}
		time.Sleep(250 * time.Microsecond)
	}
}
