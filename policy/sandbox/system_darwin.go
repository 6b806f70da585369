package sandbox

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/docket/policy/spawn"
)

const descriptorFolder = "/dev/fd"

var fatalSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}

func landlockABI() int { return 0 }

// programFolders hold the system's programs and libraries. /System as a whole
// would include the users' data, which is mounted below it.
var programFolders = []string{
	"/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes",
	"/Library/Apple", "/private/var/db/dyld", "/nix/store",
}

func systemPaths(network bool) []string {
	paths := append(slices.Clone(programFolders),
		"/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app",
		"/Library/Preferences/com.apple.dt.Xcode.plist", "/var/select", "/var/db/xcode_select_link", "/var/db/timezone",
		"/etc/passwd", "/etc/group", "/etc/hosts", "/etc/services", "/etc/protocols", "/etc/localtime", "/etc/ssl",
		"/opt/homebrew/etc/openssl@3", "/opt/homebrew/etc/ca-certificates")
	if network {
		paths = append(paths, "/etc/resolv.conf")
	}
	return paths
}

func pipe() (fds [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err = unix.Pipe(fds[:]); err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	return fds, err
}

func growPipe(int) {}

func strongestFirst() []string { return []string{SandboxExec} }

func gaps(string) []string {
	return []string{
		"the host's loopback servers can be reached",
		"a process that leaves its group can outlive its command",
		"a command can end its sandbox's first process",
		"the names and sizes of hidden files are visible",
		"shared memory is the host's",
	}
}

func remedy(string) string {
	return "sandbox-exec comes with macOS, but cannot start inside another sandbox: run Docket outside it"
}

func launcher(plan setup) (*spawn.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if plan.Mechanism == None {
		return spawn.Session(self, initArgument), nil
	}
	self = realPath(self)
	return spawn.Session("/usr/bin/sandbox-exec", "-p", seatbeltProfile(plan, self), self, initArgument), nil
}

// confine has little to do: sandbox-exec came first.
func confine(setup) (forget func(...string), err error) {
	return func(...string) {}, unix.PtraceDenyAttach()
}

// sweep kills the command's process group. macOS gives orphans to launchd, so
// those that left the group are lost, and the rest cannot be counted.
func sweep(group int) (strays int) {
	if unix.Kill(-group, unix.SIGKILL) == nil {
		return 1
	}
	return 0
}
