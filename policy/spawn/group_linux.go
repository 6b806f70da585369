package spawn

import "syscall"

// tiedGroup asks for a new process group whose leader dies with its parent.
// The kernel watches the parent thread, which Go ends only when a goroutine
// returns while locked to it.
func tiedGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
