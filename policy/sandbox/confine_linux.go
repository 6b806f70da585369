package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/docket/policy/spawn"
)

// launcher prepares process 1.
func launcher(plan setup) (*spawn.Cmd, error) {
	switch {
	case plan.Mechanism == Bubblewrap:
		return bubblewrap(plan)
	case plan.Mechanism != None && plan.ABI == 0:
		return nil, errors.New("the kernel offers no Landlock")
	case plan.Mechanism == LandlockSeccomp && tracingForbidden():
		return nil, errors.New("kernel.yama.ptrace_scope forbids inspecting commands")
	}
	// This name holds even after an upgrade has replaced the file.
	cmd := spawn.Session("/proc/self/exe", initArgument)
	cmd.Args[0] = "docket"
	if plan.Mechanism == Landlock {
		attr := cmd.SysProcAttr
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
		if !plan.Network {
			attr.Cloneflags |= unix.CLONE_NEWNET
		}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP}
	}
	return cmd, nil
}

// confine restricts the calling thread of process 1, and so every command.
// The returned function must be called after each command.
func confine(plan setup) (forget func(reachable ...string), err error) {
	forget = func(...string) {}
	// Not dumpable: no command can trace this process or open its descriptors.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return nil, fmt.Errorf("protect process 1: %w", err)
	}
	switch {
	case plan.Mechanism == None:
		return forget, nil
	case plan.Mechanism == Landlock:
		err = enterNamespaces(plan)
	case plan.Mechanism == Bubblewrap && os.Getuid() == 0:
		err = sealDevices()
	}
	if err != nil {
		return nil, err
	}
	if err := dropPrivileges(); err != nil {
		return nil, fmt.Errorf("drop privileges: %w", err)
	}
	if err := restrictFiles(plan); err != nil {
		return nil, fmt.Errorf("apply Landlock: %w", err)
	}
	if plan.Mechanism == LandlockSeccomp {
		forget, err = supervise(plan)
	} else {
		_, err = installFilter(commonRules(), 0)
	}
	if err != nil {
		return nil, fmt.Errorf("apply seccomp: %w", err)
	}
	return forget, nil
}

// dropPrivileges leaves the calling thread no capability and no way to one.
func dropPrivileges() error {
	// This ends at the last capability, or at once for an ordinary user.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
