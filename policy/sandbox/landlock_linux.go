package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that added something used here.
const (
	abiRefer       = 2 // Linux 5.19: moving files between folders can be allowed
	abiTruncate    = 3 // Linux 6.2
	abiScopes      = 6 // Linux 6.12: signals and abstract sockets
	abiUnixSockets = 9
)

const (
	rightsRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// rightsFile are those that make sense for something other than a folder.
	rightsFile = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	rightsAll = ^uint64(0)
	// rightsShared serve POSIX semaphores, without listing anyone else's.
	rightsShared = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE
)

// landlockABI returns the kernel's version of Landlock, or 0.
func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// restrictFiles applies Landlock to the calling thread alone, which is why it
// uses no library: the supervisor's threads must stay outside.
func restrictFiles(plan setup) error {
	var attr unix.LandlockRulesetAttr
	if plan.ABI >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	// Behind mounts the file rules are a second wall. They would keep a program
	// from making a sandbox of its own, and the first version from moving files.
	if plan.Mechanism == LandlockSeccomp || plan.Mechanism == Landlock && plan.ABI >= abiRefer {
		attr.Handled_access_fs = handledRights(plan.ABI)
	}
	if attr == (unix.LandlockRulesetAttr{}) {
		return nil
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer closeAll(int(fd))
	if attr.Handled_access_fs != 0 {
		for path, rights := range grants(plan) {
			if err := grant(fd, path, rights&attr.Handled_access_fs); err != nil {
				return &fs.PathError{Op: "allow", Path: path, Err: err}
			}
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func handledRights(abi int) uint64 {
	rights := uint64(unix.LANDLOCK_ACCESS_FS_REFER - 1)
	if abi >= abiRefer {
		rights |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= abiTruncate {
		rights |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiUnixSockets {
		rights |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return rights
}

// grants renders the view as Landlock's rights by path.
func grants(plan setup) map[string]uint64 {
	rights := map[string]uint64{}
	if plan.Mechanism == Landlock {
		// The mounts have already left out what must not be read.
		rights["/"], rights["/dev"] = rightsRead, rightsAll
	} else {
		rights["/proc"] = rightsRead
		for _, device := range devices {
			rights[device] = rightsFile
		}
		// If the view has something to say about the folder, that stands.
		if !slices.ContainsFunc(plan.View, func(e entry) bool { return within(e.Path, "/dev/shm") }) {
			rights["/dev/shm"] = rightsShared
		}
	}
	// Rights only add up, so a folder with a secret in it is granted by parts.
	var allowRead func(path string)
	allowRead = func(path string) {
		if plan.View.at(path).Access == hidden {
			return
		}
		if !slices.ContainsFunc(plan.View, func(e entry) bool { return e.Access == hidden && within(e.Path, path) }) {
			rights[path] |= rightsRead
			return
		}
		children, _ := os.ReadDir(path)
		for _, child := range children {
			if child.Type() != fs.ModeSymlink {
				allowRead(filepath.Join(path, child.Name()))
			}
		}
	}
	for _, e := range plan.View {
		if e.Access == writable {
			rights[e.Path] = rightsAll
		} else if e.Access == readable && plan.Mechanism == LandlockSeccomp {
			allowRead(e.Path)
		}
	}
	return rights
}

func grant(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // what cannot be reached needs no right
	}
	defer closeAll(fd)
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil {
		return err
	}
	if status.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= rightsFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
