package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const descriptorFolder = "/proc/self/fd"

// fatalSignals would end a Go program, even as a namespace's first process.
var fatalSignals = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGILL,
	unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, unix.SIGSTKFLT,
}

// programFolders hold the system's programs and libraries.
var programFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"}

// devices are the harmless files of /dev.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// settings are the names in /etc that ordinary programs need. The rest may
// hold passwords, which root could read even without capabilities.
var settings = []string{
	"alternatives", "ld.so.cache", "ld-musl-*", "passwd", "group", "nsswitch.conf", "hosts", "services", "protocols",
	"localtime", "timezone", "os-release", "debian_version", "mime.types", "fonts", "terminfo",
	"ssl", "pki", "ca-certificates", "crypto-policies",
	"python3*", "perl", "php", "java*", "maven", "R", "mono", "clang", "texmf",
}

func systemPaths(network bool) []string {
	paths := append(slices.Clone(programFolders), "/snap", "/sys/devices/system/cpu", "/sys/fs/cgroup")
	if network {
		paths = append(paths, "/etc/resolv.conf", "/etc/gai.conf", "/etc/host.conf")
	}
	entries, _ := os.ReadDir("/etc")
	for _, e := range entries {
		if slices.ContainsFunc(settings, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, e.Name())
			return matched
		}) {
			paths = append(paths, "/etc/"+e.Name())
		}
	}
	return paths
}

func pipe() (fds [2]int, err error) {
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds, err
}

// growPipe saves wake-ups. Past the user's quota the pipe just stays small.
func growPipe(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, pipeBytes) }
