package terminal

import (
	"strings"

	"golang.org/x/sys/unix"
)

const (
	getTermios   = unix.TIOCGETA
	maxLineBytes = 1023
)

// AdoptOrphans does nothing: macOS cannot hand orphans to an ancestor.
func AdoptOrphans() {}

// ReapOrphans does nothing, as none are adopted.
func (*Session) ReapOrphans() {}

func (*Session) probe() activity { return unknown }

func describe(k *unix.KinfoProc) process {
	const zombie = 5
	pid := int(k.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return process{pid: pid, parent: int(k.Eproc.Ppid), group: int(k.Eproc.Pgid), session: session, born: k.Proc.P_starttime.Nano(), zombie: k.Proc.P_stat == zombie}
}

func inspect(pid int) (process, bool) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return describe(k), true
}

// environment includes the arguments, which the kernel gives with it.
func environment(pid int) []string {
	entries, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(entries), "\x00")
}

func processes() (all []process) {
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range list {
		all = append(all, describe(&list[i]))
	}
	return all
}
