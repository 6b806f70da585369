package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// DoorVariable holds, for a command with a way to its runner, the path to give [Dial].
const DoorVariable = "DOCKET_DOOR"

// DoorPath is the socket at which the box's commands reach [Command.Serve]. It is a
// file and not a descriptor, since programs close those before they start others.
func (b *Box) DoorPath() string { return filepath.Join(b.spec.Door, "socket") }

// Dial connects a command to its runner.
func Dial(path string) (conn *net.UnixConn, err error) {
	err = withShortPath(path, func(address *net.UnixAddr) error {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}

// withShortPath reaches a socket through a link if its own path is too long for an address.
func withShortPath(path string, use func(*net.UnixAddr) error) error {
	const maxAddressBytes = 100
	if len(path) <= maxAddressBytes {
		return use(&net.UnixAddr{Name: path})
	}
	// /proc costs no file, and serves where even the temporary folder's path is too long.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		defer dir.Close()
		if link := fmt.Sprintf("/proc/self/fd/%d", dir.Fd()); exists(link) {
			return use(&net.UnixAddr{Name: link + "/" + filepath.Base(path)})
		}
	}
	temp, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := os.Symlink(filepath.Dir(path), temp+"/d"); err != nil {
		return err
	}
	return use(&net.UnixAddr{Name: temp + "/d/" + filepath.Base(path)})
}

// maxVisitors bounds the connections that are served at once. Others wait their turn.
const maxVisitors = 64

// openDoor serves connections until shut, which ends them and waits for serve to return.
func (b *Box) openDoor(serve func(net.Conn)) (shut func(), err error) {
	if b.spec.Door == "" {
		return nil, errors.New("the sandbox has no door")
	}
	var listener *net.UnixListener
	if err = os.RemoveAll(b.DoorPath()); err == nil {
		err = withShortPath(b.DoorPath(), func(address *net.UnixAddr) error {
			listener, err = net.ListenUnix("unix", address)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the sandbox's door: %w", err)
	}
	listener.SetUnlinkOnClose(false)
	var visitors sync.WaitGroup
	closing, places := make(chan struct{}), make(chan struct{}, maxVisitors)
	visitors.Go(func() {
		for {
			places <- struct{}{}
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			served := make(chan struct{})
			visitors.Go(func() { serve(conn); close(served) })
			visitors.Go(func() {
				select {
				case <-served:
				case <-closing:
				}
				_ = conn.Close()
				<-places
			})
		}
	})
	return func() {
		_ = listener.Close()
		close(closing)
		visitors.Wait()
	}, nil
}

// feed returns a descriptor from which input can be read. Call end once the command has.
func feed(input []byte) (fd int, end func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, nil, fmt.Errorf("make the input pipe: %w", err)
	}
	go func() {
		_, _ = w.Write(input) // a command need not read all of it
		_ = w.Close()
	}()
	return int(r.Fd()), func() { _, _ = w.Close(), r.Close() }, nil
}
