package spawn

import "syscall"

// tiedGroup asks for a new process group. macOS cannot tie it to its parent.
func tiedGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
