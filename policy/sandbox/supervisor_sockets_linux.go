package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socketTable knows the running command's sockets, by the names that /proc
// gives them, such as "socket:[123]".
//
// Docker forbids borrowing another process's descriptor. So the supervisor
// makes each socket, and keeps a copy for as long as it may have to connect it.
type socketTable struct {
	held    map[string]heldSocket
	own     map[string]bool // those that can receive: listeners and UDP
	pruneAt int
}

type heldSocket struct {
	fd       int
	datagram bool
	handedTo string // the command's descriptor, in /proc
}

const socketTypeMask = 0xf

func (s *supervisor) socketRules() []rule {
	rules := []rule{
		allow(unix.SYS_SOCKET, equals(0, unix.AF_NETLINK), equals(2, unix.NETLINK_ROUTE)), // lists interfaces
		ask(unix.SYS_SOCKET, s.socket),
		ask(unix.SYS_BIND, s.bind),
		ask(unix.SYS_LISTEN, s.listen),
		ask(unix.SYS_CONNECT, s.connect),
		// One of a pair of datagram sockets could still send anywhere.
		allow(unix.SYS_SOCKETPAIR, equals(0, unix.AF_UNIX), masked(1, socketTypeMask, unix.SOCK_STREAM)),
		allow(unix.SYS_SOCKETPAIR, equals(0, unix.AF_UNIX), masked(1, socketTypeMask, unix.SOCK_SEQPACKET)),
		refuse(unix.SYS_SOCKETPAIR, unix.EPROTONOSUPPORT),
	}
	if s.plan.Network {
		return rules
	}
	return append(rules,
		// A fast open connects without calling connect.
		refuse(unix.SYS_SENDTO, unix.EOPNOTSUPP, hasAny(3, unix.MSG_FASTOPEN)),
		refuse(unix.SYS_SENDMSG, unix.EOPNOTSUPP, hasAny(2, unix.MSG_FASTOPEN)),
		refuse(unix.SYS_SENDMMSG, unix.EOPNOTSUPP, hasAny(3, unix.MSG_FASTOPEN)),
		allow(unix.SYS_SENDTO, equals(4, 0), equals(4, 0).high()),
		ask(unix.SYS_SENDTO, func(c *call) error { return s.send(c, c.args[4], c.int(5)) }),
		ask(unix.SYS_SENDMSG, func(c *call) error { return s.sendMessages(c, 1) }),
		ask(unix.SYS_SENDMMSG, func(c *call) error { return s.sendMessages(c, min(int(uint32(c.args[2])), 1024)) }),
	)
}

// forget lets go of the sockets of a command that has ended, and lets the
// next one connect to those named.
func (s *supervisor) forget(reachable ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.sockets.held {
		s.sockets.release(name)
	}
	s.sockets = socketTable{held: map[string]heldSocket{}, own: map[string]bool{}}
	for _, name := range reachable {
		s.sockets.own[name] = true
	}
}

func (t *socketTable) release(name string) {
	if socket, ok := t.held[name]; ok {
		closeAll(socket.fd)
		delete(t.held, name)
	}
}

// prune lets go of the sockets that the command has closed.
func (t *socketTable) prune() {
	for name, socket := range t.held {
		if current, _ := os.Readlink(socket.handedTo); current != name {
			t.release(name)
		}
	}
	t.pruneAt = 2*len(t.held) + 16
}

func (s *supervisor) socket(c *call) error {
	family, kind, protocol := c.int(0), c.int(1)&socketTypeMask, c.int(2)
	internet := family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_UNIX && (kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET):
	case internet && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
	case internet && kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP):
	case internet:
		return unix.EPROTONOSUPPORT
	default:
		return unix.EAFNOSUPPORT
	}
	if len(s.sockets.held) >= s.sockets.pruneAt {
		s.sockets.prune()
	}
	fd, err := unix.Socket(family, c.int(1)|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	if internet && !s.plan.Network {
		// Only a capability can undo this, so no other machine reaches a listener.
		err = unix.BindToDevice(fd, "lo")
	}
	name, nameErr := os.Readlink(fmt.Sprintf("%s/%d", descriptorFolder, fd))
	pid, pidErr := c.process()
	theirs := 0
	if err = errors.Join(err, nameErr, pidErr); err == nil {
		theirs, err = c.hand(fd, c.int(1)&unix.SOCK_CLOEXEC)
	}
	if err != nil {
		closeAll(fd)
		return err
	}
	s.sockets.held[name] = heldSocket{fd: fd, datagram: kind == unix.SOCK_DGRAM, handedTo: fmt.Sprintf("/proc/%d/fd/%d", pid, theirs)}
	if kind == unix.SOCK_DGRAM {
		s.sockets.own[name] = true
	}
	c.answer(theirs, nil)
	return errAnswered
}

// hand gives the caller a copy of fd, and returns the copy's number.
func (c *call) hand(fd, flags int) (int, error) {
	request := struct {
		id                            uint64
		_, source, _, descriptorFlags uint32
	}{id: c.id, source: uint32(fd), descriptorFlags: uint32(flags)}
	return uninterrupted(func() (int, error) { return c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)) })
}

// bind first frees any port that only the supervisor's copy still occupies.
func (s *supervisor) bind(*call) error {
	s.sockets.prune()
	return errProceed
}

func (s *supervisor) listen(c *call) error {
	name, err := os.Readlink(c.descriptor(0))
	if err != nil {
		return unix.EBADF
	}
	s.sockets.own[name] = true
	s.sockets.release(name)
	return errProceed
}

func (s *supervisor) connect(c *call) error {
	name, err := os.Readlink(c.descriptor(0))
	if err != nil {
		return unix.EBADF
	}
	socket, ok := s.sockets.held[name]
	if !ok {
		return unix.EISCONN
	}
	address, err := c.address(c.args[1], c.int(2))
	if err != nil {
		return err
	}
	var opened []int
	switch family := binary.NativeEndian.Uint16(address); {
	case family == unix.AF_UNSPEC: // disconnects
	case family != unix.AF_UNIX:
		err = s.mayReach(address, socket.datagram)
	case len(address) > 2 && address[2] == 0:
		err = s.mayReachAbstract(string(address[3:]))
	default:
		path, _, _ := strings.Cut(string(address[2:]), "\x00")
		file, pinErr := pin(c.translate(c.proc("cwd"), path), false)
		if pinErr != nil {
			return pinErr
		}
		opened, address = append(opened, file.fd), append(address[:2], file.name...)
		if s.plan.View.at(file.real).Access != writable {
			err = unix.EACCES
		}
	}
	fd := 0
	if err == nil {
		fd, err = unix.FcntlInt(uintptr(socket.fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		closeAll(opened...)
		return err
	}
	// It may wait for a listener whose own calls need answers meanwhile.
	go func() {
		_, err := uninterrupted(func() (int, error) {
			if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address))); errno != 0 {
				return 0, errno
			}
			return 0, nil
		})
		closeAll(append(opened, fd)...)
		if !socket.datagram && (err == nil || errors.Is(err, unix.EINPROGRESS)) {
			s.mu.Lock()
			s.sockets.release(name)
			s.mu.Unlock()
		}
		c.answer(0, err)
	}()
	return errAnswered
}

func (c *call) address(pointer uint64, size int) ([]byte, error) {
	if size < 2 || size > 128 {
		return nil, unix.EINVAL
	}
	return c.read(pointer, size)
}

// send checks where a datagram goes.
func (s *supervisor) send(c *call, pointer uint64, size int) error {
	if pointer == 0 || size == 0 {
		return errProceed
	}
	address, err := c.address(pointer, size)
	if err == nil && binary.NativeEndian.Uint16(address) != unix.AF_NETLINK {
		err = s.mayReach(address, true)
	}
	if err != nil {
		return err
	}
	return errProceed
}

func (s *supervisor) sendMessages(c *call, count int) error {
	const stride = unix.SizeofMsghdr + 8 // struct mmsghdr
	for i := range count {
		header, err := c.read(c.args[1]+uint64(i*stride), 12)
		if err == nil {
			err = s.send(c, binary.NativeEndian.Uint64(header), int(binary.NativeEndian.Uint32(header[8:])))
		}
		if !errors.Is(err, errProceed) {
			return err
		}
	}
	return errProceed
}

// mayReach allows a loopback port on which only the command receives.
func (s *supervisor) mayReach(address []byte, datagram bool) error {
	if s.plan.Network {
		return nil
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(address); {
	case family == unix.AF_INET && len(address) >= 8:
		ip = netip.AddrFrom4([4]byte(address[4:]))
	case family == unix.AF_INET6 && len(address) >= 24:
		ip = netip.AddrFrom16([16]byte(address[8:])).Unmap()
	}
	// Docker redirects this address to its resolver, on another port.
	if !ip.IsLoopback() && !ip.IsUnspecified() || ip == netip.AddrFrom4([4]byte{127, 0, 0, 11}) {
		return unix.ENETUNREACH
	}
	const localAddress, state, inode, listening = 1, 3, 9, "0A"
	port, table := fmt.Sprintf(":%04X", binary.BigEndian.Uint16(address[2:])), "tcp"
	if datagram {
		table = "udp"
	}
	var receivers []string
	for _, name := range []string{table, table + "6"} {
		err := scanSockets(name, func(row []string) bool {
			if len(row) <= inode || !datagram && row[state] != listening {
				return false // listeners come first
			}
			if strings.HasSuffix(row[localAddress], port) {
				receivers = append(receivers, row[inode])
			}
			return true
		})
		if err != nil && (name == table || !errors.Is(err, os.ErrNotExist)) {
			return err
		}
	}
	if datagram && len(receivers) == 0 {
		return nil
	}
	return s.allOwn(receivers)
}

func (s *supervisor) mayReachAbstract(name string) error {
	const flags, inode, path, accepting = 3, 6, 7, "00010000"
	// The table shows a zero byte as @, and cannot show white space clearly.
	words := strings.Fields("@" + strings.ReplaceAll(name, "\x00", "@"))
	var receivers []string
	err := scanSockets("unix", func(row []string) bool {
		if len(row) > path && row[flags] == accepting && row[path] == words[0] {
			receivers = append(receivers, row[inode])
		}
		return true
	})
	if err != nil {
		return err
	}
	return s.allOwn(receivers)
}

func (s *supervisor) allOwn(inodes []string) error {
	if len(inodes) == 0 || slices.ContainsFunc(inodes, func(inode string) bool { return !s.sockets.own["socket:["+inode+"]"] }) {
		return unix.ECONNREFUSED
	}
	return nil
}

// scanSockets visits the rows of one of the kernel's socket tables.
func scanSockets(table string, visit func(row []string) (more bool)) error {
	file, err := os.Open("/proc/net/" + table)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() && visit(strings.Fields(lines.Text())) {
	}
	return lines.Err()
}
