package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supervisor stands in for namespaces where there are none. The kernel asks it
// about the system calls that Landlock does not cover. A command can change
// an argument after it was checked, so wherever it can the supervisor makes
// the call itself, on its own copy.
type supervisor struct {
	plan     setup
	readOnly []string // paths inside writable folders, which Landlock cannot except

	mu      sync.Mutex
	sockets socketTable
}

// call is the kernel's struct seccomp_notif, and the way to answer it.
type call struct {
	id       uint64
	thread   uint32
	_        uint32
	number   uint32
	_        uint32
	_        uint64
	args     [6]uint64
	listener int
}

// handler answers a call: nil for success, an errno, or one of these two.
type handler func(*call) error

var (
	errProceed  = errors.New("the kernel may carry the call out")
	errAnswered = errors.New("the handler answers by itself")
)

// supervise filters the calling thread, and answers for it on another.
func supervise(plan setup) (forget func(reachable ...string), err error) {
	s := &supervisor{plan: plan, readOnly: plan.View.holes(readable)}
	s.forget()
	rules := slices.Concat(commonRules(), s.socketRules(), s.fileRules(), s.processRules())
	// Linux 5.19 can keep a signal from restarting a call that is being served.
	listener, err := installFilter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		listener, err = installFilter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return nil, err
	}
	// Linux 6.6 can hand the processor straight over, which is only faster.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	handlers := map[uint32]handler{}
	for _, r := range rules {
		if r.handle != nil {
			handlers[r.call] = r.handle
		}
	}
	ready := make(chan error)
	go func() {
		// It acts for commands, so it must be able to do no more than they.
		runtime.LockOSThread()
		ready <- dropPrivileges()
		s.serve(listener, handlers)
	}()
	return s.forget, <-ready
}

func (s *supervisor) serve(listener int, handlers map[uint32]handler) {
	for {
		c := &call{listener: listener}
		switch _, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(c)); {
		case err == nil:
			s.mu.Lock()
			c.answer(0, handlers[c.number](c))
			s.mu.Unlock()
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT):
			// With no listener, every call that would be asked about fails.
			closeAll(listener)
			return
		}
	}
}

func (c *call) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

func (c *call) answer(value int, err error) {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id, value: int64(value)}
	switch errno := unix.EPERM; {
	case errors.Is(err, errAnswered):
		return
	case errors.Is(err, errProceed):
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case err != nil:
		errors.As(err, &errno)
		response.errno = -int32(errno)
	}
	// Any other failure means that the caller has died.
	_, _ = uninterrupted(func() (int, error) { return c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) })
}

// int returns an argument that the kernel reads as a C int.
func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// proc names an entry in the caller's folder of /proc.
func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// descriptor names the caller's descriptor that an argument holds.
func (c *call) descriptor(arg int) string { return c.proc("fd/" + strconv.Itoa(c.int(arg))) }

// peek copies up to size bytes of the caller's memory.
func (c *call) peek(address uint64, size int) []byte {
	memory, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeAll(memory)
	data := make([]byte, size)
	n, _ := unix.Pread(memory, data, int64(address))
	return data[:max(n, 0)]
}

// read copies exactly size bytes of the caller's memory.
func (c *call) read(address uint64, size int) ([]byte, error) {
	if data := c.peek(address, size); len(data) == size {
		return data, nil
	}
	return nil, unix.EFAULT
}

func (c *call) string(arg int) (string, error) {
	if text, _, ended := bytes.Cut(c.peek(c.args[arg], unix.PathMax), []byte{0}); ended {
		return string(text), nil
	}
	return "", unix.EFAULT
}

// process returns the id of the process that the calling thread is part of.
func (c *call) process() (pid int, err error) {
	status, err := os.ReadFile(c.proc("status"))
	if err == nil {
		_, rest, _ := bytes.Cut(status, []byte("\nTgid:"))
		_, err = fmt.Sscan(string(rest), &pid)
	}
	return pid, err
}

// processRules keep commands from harming process 1 or anything outside.
func (s *supervisor) processRules() []rule {
	self, starter := os.Getpid(), unix.Gettid()
	rules := []rule{
		allow(unix.SYS_TGKILL, equals(2, int(unix.SIGURG))), // Go's scheduler sends many, and they harm nobody
		refuse(unix.SYS_SETPGID, unix.EPERM, equals(1, self)),
		refuse(unix.SYS_PIDFD_SEND_SIGNAL, unix.ENOSYS),
		refuse(unix.SYS_FCNTL, unix.EPERM, equals(1, unix.F_SETSIG)),
		ask(unix.SYS_PRLIMIT64, ownProcess(0), equals(0, 0).not()),
	}
	for _, number := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		// Landlock's scope includes the thread that starts commands.
		for _, target := range []int{self, starter, -self, -1} {
			rules = append(rules, refuse(number, unix.EPERM, equals(0, target)))
		}
		if s.plan.ABI < abiScopes {
			rules = append(rules, ask(number, ownProcess(0)))
		}
	}
	if s.plan.ABI < abiScopes {
		const setOwnerOfFile = 0x8901 // FIOSETOWN
		rules = append(rules,
			ask(unix.SYS_FCNTL, ownProcess(2), equals(1, unix.F_SETOWN)),
			refuse(unix.SYS_FCNTL, unix.EPERM, equals(1, unix.F_SETOWN_EX)),
			refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, setOwnerOfFile)),
			refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, unix.SIOCSPGRP)))
	}
	return rules
}

// ownProcess allows a call whose argument names one of the command's
// processes or, if negative, one of its groups.
func ownProcess(arg int) handler {
	return func(c *call) error {
		target := c.int(arg)
		if target == 0 || target < 0 && slices.ContainsFunc(descendants(), func(p process) bool { return p.group == -target }) {
			return errProceed
		}
		for pid := target; pid > 1; {
			p, err := readProcess(pid)
			if err != nil {
				break
			}
			if pid = p.parent; pid == os.Getpid() {
				return errProceed
			}
		}
		// As in a PID namespace, other processes do not exist.
		return unix.ESRCH
	}
}
