package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// rule decides a system call whose arguments pass every test. The first rule
// that matches wins, and a call that matches none is allowed.
type rule struct {
	call   uint32
	tests  []test
	action uint32
	handle handler // for the action "ask the supervisor"
}

// test compares the masked bits of one 32-bit word of the arguments.
type test struct {
	offset      uint32 // in the kernel's struct seccomp_data
	mask, value uint32
	differs     bool
}

func equals(arg, value int) test { return masked(arg, ^uint32(0), uint32(value)) }

func masked(arg int, mask, value uint32) test {
	return test{offset: 16 + 8*uint32(arg), mask: mask, value: value}
}

func hasAny(arg int, bits uint32) test { return masked(arg, bits, 0).not() }

func (t test) not() test {
	t.differs = !t.differs
	return t
}

// high tests the upper half of the argument instead.
func (t test) high() test {
	t.offset += 4
	return t
}

func allow(call uint32, tests ...test) rule {
	return rule{call: call, tests: tests, action: unix.SECCOMP_RET_ALLOW}
}

func refuse(call uint32, errno unix.Errno, tests ...test) rule {
	return rule{call: call, tests: tests, action: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func ask(call uint32, handle handler, tests ...test) rule {
	return rule{call: call, tests: tests, action: unix.SECCOMP_RET_USER_NOTIF, handle: handle}
}

// commonRules close what no namespace covers.
func commonRules() []rule {
	return []rule{
		// The kernel's keyrings hold the user's credentials.
		refuse(unix.SYS_KEYCTL, unix.ENOSYS),
		refuse(unix.SYS_ADD_KEY, unix.ENOSYS),
		refuse(unix.SYS_REQUEST_KEY, unix.ENOSYS),
		// A ring makes calls that no filter sees.
		refuse(unix.SYS_IO_URING_SETUP, unix.ENOSYS),
		refuse(unix.SYS_SYSLOG, unix.EPERM),
		refuse(unix.SYS_SOCKET, unix.EAFNOSUPPORT, equals(0, unix.AF_VSOCK)),
		refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, unix.TIOCSTI)),
		refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, unix.TIOCLINUX)),
	}
}

// lastKnownCall is the newest system call that the rules have taken account
// of. Later ones, setxattrat first, seem not to exist.
const lastKnownCall = unix.SYS_MSEAL

func compile(rules []rule) []unix.SockFilter {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		and     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAbove = unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K
	)
	program := []unix.SockFilter{
		// Another architecture numbers its calls differently.
		{Code: load, K: 4},
		{Code: ifEqual, K: auditArch, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: load, K: 0},
		{Code: ifAbove, K: lastKnownCall, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	for _, r := range rules {
		toNextRule := uint8(3*len(r.tests) + 1)
		program = append(program, unix.SockFilter{Code: load, K: 0}, unix.SockFilter{Code: ifEqual, K: r.call, Jf: toNextRule})
		for _, t := range r.tests {
			toNextRule -= 3
			jump := unix.SockFilter{Code: ifEqual, K: t.value, Jf: toNextRule}
			if t.differs {
				jump.Jt, jump.Jf = jump.Jf, jump.Jt
			}
			program = append(program, unix.SockFilter{Code: load, K: t.offset}, unix.SockFilter{Code: and, K: t.mask}, jump)
		}
		program = append(program, unix.SockFilter{Code: answer, K: r.action})
	}
	return append(program, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})
}

// installFilter applies the rules to the calling thread. It returns the
// supervisor's descriptor if flags ask for one.
func installFilter(rules []rule, flags uintptr) (int, error) {
	program := compile(rules)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Without SPEC_ALLOW, older kernels slow every filtered program down.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
