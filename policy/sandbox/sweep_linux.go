package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// sweep kills whatever a command left and counts it. Orphans become children
// of process 1, so having no child proves that nothing is left.
func sweep(int) (strays int) {
	for {
		var status unix.WaitStatus
		pid, err := uninterrupted(func() (int, error) { return unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil) })
		switch {
		case err != nil:
			return strays
		case pid == 0:
			killDescendants()
			time.Sleep(200 * time.Microsecond)
		case status.Signaled() && status.Signal() == unix.SIGKILL:
			strays++
		}
	}
}

func killDescendants() {
	self := os.Getpid()
	if self == 1 {
		// Everything else in this PID namespace is the command's.
		_ = unix.Kill(-1, unix.SIGKILL)
		return
	}
	for _, p := range descendants() {
		// A group dies as one, so forking fast does not outrun the listing.
		// Groups never span sessions, and no outsider is in a command's.
		if p.group > 1 && p.group != self {
			kill(-p.group)
		}
		kill(p.pid)
	}
}

// kill tells Go's scheduler that it may block, as unix.Kill does not: the call
// can wait for the supervisor, which is another goroutine of this process.
func kill(pid int) { _, _, _ = unix.Syscall(unix.SYS_KILL, uintptr(pid), uintptr(unix.SIGKILL), 0) }

type process struct{ pid, parent, group int }

func readProcess(pid int) (process, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return process{}, err
	}
	p, state := process{pid: pid}, ""
	// The name before the last parenthesis is the process's own choice.
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group)
	return p, err
}

// descendants lists the processes below this one, parents first.
func descendants() []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := readProcess(pid); err == nil {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}
