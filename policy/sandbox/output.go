package sandbox

import (
	"io"
	"reflect"

	"golang.org/x/sys/unix"
)

// pipeBytes is the size to which a busy pipe grows.
const pipeBytes = 1 << 20

// stream is one pipe from a command to a writer.
type stream struct {
	read, write int
	to          io.Writer
	grown       bool
}

// output copies a command's streams on the calling goroutine. It keeps the
// write ends open: process 1 says when the command is over, and an end of
// file would only be one more wake-up.
type output struct {
	streams []stream
	buffer  []byte
	failure error // the first error from a writer
}

func newOutput(stdout, stderr io.Writer, buffer []byte) (*output, error) {
	writers := []io.Writer{stdout, stderr}
	if stdout == nil && stderr == nil || reflect.ValueOf(stdout).Comparable() && stdout == stderr {
		writers = writers[:1]
	}
	o := &output{buffer: buffer}
	for _, to := range writers {
		fds, err := pipe()
		if err != nil {
			o.close()
			return nil, err
		}
		o.streams = append(o.streams, stream{read: fds[0], write: fds[1], to: to})
	}
	return o, nil
}

func (o *output) writeEnds() []int {
	return []int{o.streams[0].write, o.streams[len(o.streams)-1].write}
}

func (o *output) close() {
	for _, s := range o.streams {
		closeAll(s.read, s.write)
	}
}

// copyUntilReadable copies until fd is readable and the pipes are empty. If a
// writer fails it starts stop and discards the rest.
func (o *output) copyUntilReadable(fd int, stop func()) error {
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for _, s := range o.streams {
		polled = append(polled, unix.PollFd{Fd: int32(s.read), Events: unix.POLLIN})
	}
	// The bound matters only where a process can outlive its command.
	for afterEnd := 0; afterEnd < 16*pipeBytes; {
		if _, err := uninterrupted(func() (int, error) { return unix.Poll(polled, -1) }); err != nil {
			return err
		}
		copied := 0
		for i := range o.streams {
			if polled[i+1].Revents == 0 {
				continue
			}
			n, err := o.copyOnce(&o.streams[i], stop)
			if err != nil {
				return err
			}
			copied += n
		}
		// Poll looks at fd first, so pipes found empty after it are drained.
		if polled[0].Revents != 0 {
			if copied == 0 {
				break
			}
			afterEnd += copied
		}
	}
	return nil
}

func (o *output) copyOnce(s *stream, stop func()) (int, error) {
	n, err := uninterrupted(func() (int, error) { return unix.Read(s.read, o.buffer) })
	if err != nil {
		return 0, err
	}
	if n >= 32<<10 && !s.grown {
		s.grown = true
		growPipe(s.read)
	}
	if s.to != nil && o.failure == nil {
		if _, o.failure = s.to.Write(o.buffer[:n]); o.failure != nil {
			go stop()
		}
	}
	return n, nil
}
