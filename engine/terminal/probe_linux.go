package terminal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxPolled is the most descriptors that are looked through. More make an event loop.
const maxPolled = 1024

// probe asks the kernel what the foreground processes are doing.
func (s *Session) probe() activity {
	s.mu.Lock()
	if s.exited {
		s.mu.Unlock()
		return working
	}
	// Polling also hands over input that is on its way, which wakes its reader.
	unread, pollErr := unix.Poll([]unix.PollFd{{Fd: int32(s.ttyFD), Events: unix.POLLIN}}, 0)
	group, err := unix.IoctlGetInt(s.masterFD, unix.TIOCGPGRP)
	leader, unled := unix.IoctlGetInt(s.masterFD, unix.TIOCGSID)
	s.mu.Unlock()
	if err != nil {
		return unknown
	}
	if unread > 0 || pollErr != nil || unled != nil {
		return working
	}
	state := working
	for _, pid := range groupMembers(leader, group) {
		for _, thread := range threads(pid) {
			if state = max(state, s.probeThread(pid, thread)); state == blocked {
				return state
			}
		}
	}
	return state
}

type waitCall int

const (
	otherCall waitCall = iota
	readCall
	selectCall
	pollCall
	epollCall
)

func classifyCall(number uint64) waitCall {
	amd64 := runtime.GOARCH == "amd64" // which keeps the older calls
	switch {
	case number == unix.SYS_READ, number == unix.SYS_READV, number == unix.SYS_SPLICE:
		return readCall
	case number == unix.SYS_PSELECT6, amd64 && number == 23:
		return selectCall
	case number == unix.SYS_PPOLL, amd64 && number == 7:
		return pollCall
	case number == unix.SYS_EPOLL_PWAIT, number == unix.SYS_EPOLL_PWAIT2, amd64 && number == 232:
		return epollCall
	}
	return otherCall
}

func (s *Session) probeThread(pid, thread int) activity {
	path := fmt.Sprintf("/proc/%d/task/%d/syscall", pid, thread)
	line, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) && unix.Access("/proc/self/syscall", unix.F_OK) != nil {
		if Born(pid) != 0 {
			return unknown
		}
	}
	fields := strings.Fields(string(line)) // "running", or the call's number and arguments
	if len(fields) < 7 {
		return working
	}
	arg := func(i int) uint64 { n, _ := strconv.ParseUint(fields[i], 0, 64); return n }
	var fds []int
	call := classifyCall(arg(0))
	switch call {
	case otherCall:
		return working
	case readCall:
		fds = []int{int(arg(1))}
	case selectCall:
		fds, err = selected(pid, min(uint64(uint32(arg(1))), maxPolled), arg(2))
	case pollCall:
		fds, err = polled(pid, arg(1), min(uint64(uint32(arg(2))), maxPolled))
	case epollCall:
		fds, err = epolled(pid, int(arg(1)))
	}
	if errors.Is(err, fs.ErrPermission) {
		return unknown
	}
	ours := 0
	for _, fd := range fds {
		var stat unix.Stat_t
		if unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR &&
			(stat.Rdev == s.device || stat.Rdev == unix.Mkdev(5, 0)) { // or /dev/tty
			ours++
		}
	}
	if ours == 0 {
		return working
	}
	// It may have moved on while its memory was read.
	if again, _ := os.ReadFile(path); string(again) != string(line) {
		return working
	}
	if ours == len(fds) && call != epollCall {
		return blocked
	}
	return listening
}

func peek(pid int, address, size uint64) ([]byte, error) {
	if address == 0 {
		return nil, nil
	}
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil, err
	}
	defer mem.Close()
	data := make([]byte, size)
	n, err := mem.ReadAt(data, int64(address))
	return data[:n], err
}

func selected(pid int, count, readSet uint64) (fds []int, err error) {
	set, err := peek(pid, readSet, (count+7)/8)
	for fd := range min(int(count), 8*len(set)) {
		if set[fd/8]&(1<<(fd%8)) != 0 {
			fds = append(fds, fd)
		}
	}
	return fds, err
}

func polled(pid int, address, count uint64) (fds []int, err error) {
	list, err := peek(pid, address, 8*count)
	for ; len(list) >= 8; list = list[8:] {
		if fd := int32(binary.NativeEndian.Uint32(list)); fd >= 0 && binary.NativeEndian.Uint16(list[4:])&unix.POLLIN != 0 {
			fds = append(fds, int(fd))
		}
	}
	return fds, err
}

func epolled(pid, epoll int) (fds []int, err error) {
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, epoll))
	for line := range strings.Lines(string(info)) {
		var fd, events int
		if n, _ := fmt.Sscanf(line, "tfd: %d events: %x", &fd, &events); n == 2 && events&unix.EPOLLIN != 0 && len(fds) < maxPolled {
			fds = append(fds, fd)
		}
	}
	return fds, err
}
