package sandbox

import (
	"encoding/gob"
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// setup is the first message to process 1, which answers true when ready.
type setup struct {
	Mechanism string
	View      view
	Dir       string
	Env       []string
	Network   bool
	ABI       int // the version of Landlock to use
}

// request asks for one command, and travels with its two output descriptors
// and, if it has one, its input's.
// Process 1 answers with an Exit.
type request struct {
	Serial uint64
	Argv   []string
	Env    []string
	// Terminal says that the descriptors are a terminal for the command to control.
	Terminal bool
	// Reachable names sockets of the runner's that the command may connect to.
	Reachable []string
	// Listen asks for a listener in place of a command.
	Listen bool
}

// channel carries messages and descriptors between the runner and process 1.
// It blocks in the kernel, since Go's poller would add a thread switch to
// every command.
type channel struct {
	fd       int
	encoder  *gob.Encoder
	decoder  *gob.Decoder
	outgoing []int
	incoming []int
	control  []byte
}

func newChannel(fd int) *channel {
	c := &channel{fd: fd, control: make([]byte, unix.CmsgSpace(8*4))}
	c.encoder, c.decoder = gob.NewEncoder(c), gob.NewDecoder(c)
	return c
}

func (c *channel) send(message any, fds ...int) error {
	c.outgoing = fds
	return c.encoder.Encode(message)
}

// receive reads a message, and leaves its descriptors in c.incoming.
func (c *channel) receive(message any) error {
	c.incoming = c.incoming[:0]
	return c.decoder.Decode(message)
}

func (c *channel) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); {
		n, err := uninterrupted(func() (int, error) {
			if len(c.outgoing) == 0 {
				return unix.Write(c.fd, p[sent:])
			}
			return unix.SendmsgN(c.fd, p[sent:], unix.UnixRights(c.outgoing...), nil, 0)
		})
		if err != nil {
			return sent, err
		}
		c.outgoing = nil
		sent += n
	}
	return len(p), nil
}

func (c *channel) Read(p []byte) (int, error) {
	var controlBytes int
	n, err := uninterrupted(func() (n int, err error) {
		n, controlBytes, _, _, err = unix.Recvmsg(c.fd, p, c.control, 0)
		return n, err
	})
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(c.control[:controlBytes])
	if err != nil {
		return 0, err
	}
	for i := range messages {
		fds, err := unix.ParseUnixRights(&messages[i])
		if err != nil {
			return 0, err
		}
		for _, fd := range fds {
			unix.CloseOnExec(fd)
		}
		c.incoming = append(c.incoming, fds...)
	}
	return n, nil
}

func socketPair() (near, far int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, 0, err
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
