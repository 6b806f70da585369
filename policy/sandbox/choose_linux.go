package sandbox

import (
	"os"
	"strings"

	"example.com/docket/policy/spawn"
)

func strongestFirst() []string { return []string{Bubblewrap, Landlock, LandlockSeccomp} }

func gaps(name string) []string {
	abi := landlockABI()
	if name != LandlockSeccomp {
		if abi < abiScopes {
			return []string{"with the network open, the host's abstract sockets can be reached"}
		}
		return nil
	}
	found := []string{
		"file names outside the sandbox, and other processes' command lines, are visible",
		"shared memory and loopback ports are the host's",
		"other processes of the user can be slowed down",
		"a command that races the check can send UDP to the host or, in place, write to .git",
	}
	if abi < abiScopes {
		found = append(found, "a command that races the check can signal another process")
	}
	return found
}

// remedy says how to get a mechanism that does not work here.
func remedy(name string) string {
	var steps []string
	if _, err := spawn.LookPath("bwrap"); name == Bubblewrap && err != nil {
		steps = append(steps, "install bubblewrap (`apt install bubblewrap` or `dnf install bubblewrap`)")
	}
	if name != Bubblewrap && landlockABI() == 0 {
		steps = append(steps, "use Linux 5.13 or later with landlock in its lsm= list, and in a container Docker 23 or later")
	}
	if name == LandlockSeccomp {
		if tracingForbidden() {
			steps = append(steps, "let a process inspect its children: `sysctl kernel.yama.ptrace_scope=1`")
		}
	} else if len(steps) == 0 || name == Bubblewrap && probe(Landlock) != nil {
		steps = append(steps, namespaceRemedy(sysctl, exists("/.dockerenv") || exists("/run/.containerenv")))
	}
	return strings.Join(steps, "; ")
}

func namespaceRemedy(sysctl func(string) string, inContainer bool) string {
	const docker = "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
	switch {
	case inContainer:
		return "allow user namespaces: " + docker
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "allow user namespaces: give bwrap an AppArmor profile with a `userns` rule (bwrap-userns-restrict in the apparmor-profiles package), " +
			"or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return "allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case sysctl("user/max_user_namespaces") == "0":
		return "allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`"
	}
	return "allow user namespaces and mounts in them; under Docker, " + docker
}

// tracingForbidden reports whether Yama keeps even a parent from reading a
// process's memory, as the supervisor must.
func tracingForbidden() bool { return sysctl("kernel/yama/ptrace_scope") >= "2" }

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(value))
}
