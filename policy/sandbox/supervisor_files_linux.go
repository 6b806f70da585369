package sandbox

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const openToChange = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// fileRules cover the changes to files that Landlock does not.
func (s *supervisor) fileRules() []rule {
	rules := append(s.olderMetadataRules(),
		ask(unix.SYS_FCHMOD, s.change(byDescriptor(0), setMode(1))),
		ask(unix.SYS_FCHMODAT, s.change(byPathAt(0), setMode(2))),
		ask(unix.SYS_FCHMODAT2, s.change(byPathAt(0).withFlags(3), setMode(2))),
		ask(unix.SYS_FCHOWN, s.change(byDescriptor(0), setOwner(1))),
		ask(unix.SYS_FCHOWNAT, s.change(byPathAt(0).withFlags(4), setOwner(2))),
		ask(unix.SYS_UTIMENSAT, s.change(byPathAt(0).withFlags(3), setTimes(2, 1))),
		ask(unix.SYS_TRUNCATE, s.change(byPath(0), func(c *call, file string) error { return unix.Truncate(file, int64(c.args[1])) })),
		// Its flags lie in memory, where a filter cannot see them.
		refuse(unix.SYS_OPENAT2, unix.ENOSYS),
	)
	// Programs expect some file systems to lack attributes.
	for _, number := range []uint32{
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
	} {
		rules = append(rules, refuse(number, unix.EOPNOTSUPP))
	}
	const setExtendedFlags = 0x401c5820 // FS_IOC_FSSETXATTR
	for _, request := range []int{unix.FS_IOC_SETFLAGS, setExtendedFlags, unix.FS_IOC_ENABLE_VERITY} {
		rules = append(rules, refuse(unix.SYS_IOCTL, unix.EOPNOTSUPP, equals(1, request)))
	}
	if s.plan.ABI < abiTruncate {
		rules = append(append(rules, olderTruncationRules()...), refuseTruncatingRead(unix.SYS_OPENAT, 2)...)
	}
	if len(s.readOnly) == 0 {
		return rules
	}
	first, second := byPathAt(0).itself(), byPathAt(2).itself()
	return append(append(rules, s.olderGuardRules()...),
		ask(unix.SYS_OPENAT, s.guard(byPathAt(0)), hasAny(2, openToChange)),
		ask(unix.SYS_MKDIRAT, s.guard(first)),
		ask(unix.SYS_MKNODAT, s.guard(first)),
		ask(unix.SYS_UNLINKAT, s.guard(first)),
		ask(unix.SYS_SYMLINKAT, s.guard(byPathAt(1).itself())),
		ask(unix.SYS_LINKAT, s.guard(byPathAt(0), second)),
		ask(unix.SYS_RENAMEAT, s.guard(first, second)),
		ask(unix.SYS_RENAMEAT2, s.guard(first, second)),
	)
}

// refuseTruncatingRead stops O_TRUNC on an open that needs no right to write.
func refuseTruncatingRead(number uint32, flagsArg int) []rule {
	const mask = unix.O_ACCMODE | unix.O_TRUNC
	return []rule{
		refuse(number, unix.EACCES, masked(flagsArg, mask, unix.O_RDONLY|unix.O_TRUNC)),
		refuse(number, unix.EACCES, masked(flagsArg, mask, mask)),
	}
}

// fileArgs says which arguments of a call name a file.
type fileArgs struct {
	descriptor, path, flags int // positions, or absent
	noFollow                bool
}

const absent = -1

func byPath(arg int) fileArgs       { return fileArgs{descriptor: absent, path: arg, flags: absent} }
func byPathAt(arg int) fileArgs     { return fileArgs{descriptor: arg, path: arg + 1, flags: absent} }
func byDescriptor(arg int) fileArgs { return fileArgs{descriptor: arg, path: absent, flags: absent} }

// itself means a link and not what it points to.
func (f fileArgs) itself() fileArgs {
	f.noFollow = true
	return f
}

func (f fileArgs) withFlags(arg int) fileArgs {
	f.flags = arg
	return f
}

// locate returns a path by which the supervisor reaches the caller's file.
func (f fileArgs) locate(c *call) (path string, noFollow bool, err error) {
	base, flags := c.proc("cwd"), 0
	if f.descriptor != absent && c.int(f.descriptor) != unix.AT_FDCWD {
		base = c.descriptor(f.descriptor)
	}
	if f.flags != absent {
		flags = c.int(f.flags)
	}
	if f.path == absent || c.args[f.path] == 0 && f.descriptor != absent {
		return base, false, nil
	}
	if path, err = c.string(f.path); path == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return base, false, err
	}
	return c.translate(base, path), f.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0, err
}

func (c *call) translate(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		return c.proc(rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return base + "/" + path
}

// pinned is a file held open, so that what was checked is what gets used.
type pinned struct {
	fd   int
	name string // reaches exactly this file
	real string // where it is
}

func pin(path string, noFollow bool) (pinned, error) {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if noFollow {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return pinned{}, err
	}
	p := pinned{fd: fd, name: descriptorFolder + "/" + strconv.Itoa(fd)}
	if p.real, err = os.Readlink(p.name); err != nil {
		closeAll(fd)
	}
	return p, err
}

// change makes a change to a file's metadata, if the file is writable.
func (s *supervisor) change(f fileArgs, apply func(c *call, file string) error) handler {
	return func(c *call) error {
		path, noFollow, err := f.locate(c)
		if err != nil {
			return err
		}
		file, err := pin(path, noFollow)
		if err != nil {
			return err
		}
		defer closeAll(file.fd)
		if s.plan.View.at(file.real).Access != writable {
			return unix.EROFS
		}
		return apply(c, file.name)
	}
}

func setMode(arg int) func(*call, string) error {
	return func(c *call, file string) error { return unix.Chmod(file, uint32(c.args[arg])) }
}

func setOwner(arg int) func(*call, string) error {
	return func(c *call, file string) error { return unix.Chown(file, c.int(arg), c.int(arg+1)) }
}

// setTimes reads two times, each in seconds and, unless unitNanoseconds is
// zero, a fraction in that unit.
func setTimes(arg int, unitNanoseconds int64) func(*call, string) error {
	return func(c *call, file string) error {
		if c.args[arg] == 0 {
			return unix.UtimesNano(file, nil)
		}
		size := 16
		if unitNanoseconds == 0 {
			size = 8
		}
		data, err := c.read(c.args[arg], 2*size)
		if err != nil {
			return err
		}
		times := make([]unix.Timespec, 2)
		for i := range times {
			times[i].Sec = int64(binary.NativeEndian.Uint64(data[i*size:]))
			times[i].Nsec = int64(binary.NativeEndian.Uint64(data[(i+1)*size-8:])) * unitNanoseconds
		}
		return unix.UtimesNano(file, times)
	}
}

// guard refuses a call that names a read-only path inside a writable folder.
// The kernel reads the name again afterwards, so this stops mistakes only.
func (s *supervisor) guard(files ...fileArgs) handler {
	return func(c *call) error {
		for _, f := range files {
			path, noFollow, err := f.locate(c)
			if err != nil {
				return err
			}
			if withinAny(whereIs(path, noFollow), s.readOnly) {
				return unix.EROFS
			}
		}
		return errProceed
	}
}

// whereIs returns the real path of a file that may not exist yet, or "".
func whereIs(path string, noFollow bool) string {
	for range maxLinks {
		folder, name := filepath.Split(strings.TrimRight(path, "/"))
		parent, err := pin(folder, false)
		if err != nil {
			return ""
		}
		closeAll(parent.fd)
		path = filepath.Join(parent.real, name)
		target, err := os.Readlink(path)
		if noFollow || err != nil {
			return path
		}
		if path = target; !filepath.IsAbs(target) {
			path = parent.real + "/" + target
		}
	}
	return ""
}
