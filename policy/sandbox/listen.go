package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Listen returns a listener on the loopback that the box's next command sees. It
// is how a command with no network reaches Docket. The caller closes it.
func (b *Box) Listen() (net.Listener, error) {
	b.running.Lock()
	defer b.running.Unlock()
	if b.channel == nil {
		return nil, errors.New("sandbox is closed")
	}
	if !b.mechanism.Mounts() {
		return b.listenOnHost()
	}
	var opened bool
	err := b.channel.send(request{Listen: true})
	if err == nil {
		err = b.channel.receive(&opened)
	}
	if err != nil || len(b.channel.incoming) != 1 {
		return nil, fmt.Errorf("sandbox ended: %w", b.fault(errors.Join(err, errors.New("it sent no listener"))))
	}
	file := os.NewFile(uintptr(b.channel.incoming[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// listenOnHost serves a box that shares the host's loopback, and notes the one
// socket there that the next command may connect to.
func (b *Box) listenOnHost() (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // the kernel's table would show another socket
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	var info unix.Stat_t
	raw, err := listener.(*net.TCPListener).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { _ = unix.Fstat(int(fd), &info) }) // no inode, no access
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	b.reachable = append(b.reachable, fmt.Sprintf("socket:[%d]", info.Ino))
	return listener, nil
}

// handListener opens a port in process 1's network namespace, and gives it away.
func handListener(runner *channel) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return fmt.Errorf("listen on loopback: %w", err)
	}
	defer closeAll(fd)
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		return fmt.Errorf("listen on loopback: %w", err)
	}
	return runner.send(true, fd)
}
