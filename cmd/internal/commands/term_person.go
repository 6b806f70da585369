package commands

import (
	"bytes"
	"io"
	"os"
	"os/signal"
	"syscall"

	"example.com/docket/engine/terminal/screen"
	"golang.org/x/term"
)

// needPerson returns the size of the terminal on standard input.
func (c *call) needPerson() (rows, cols int, err error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return 0, 0, usageError("use `docket term run`, or start and send, from a program", "%s needs a terminal", c.FullName())
	}
	rows, cols = personSize()
	return rows, cols, nil
}

func personSize() (rows, cols int) {
	cols, rows, _ = term.GetSize(int(os.Stdin.Fd())) // zero leaves the size alone
	return min(rows, screen.MaxRows), min(cols, screen.MaxCols)
}

// display is where a person sees live output.
func (c *call) display() *os.File {
	if c.json {
		return os.Stderr
	}
	return os.Stdout
}

// A keyboard takes a person's keys and the size of their window.
type keyboard interface {
	io.Writer
	Resize(rows, cols int) error
}

// detachKey is Ctrl-].
const detachKey = 0x1d

// relayPerson passes keys and sizes on until restore is called. If detach is set,
// Ctrl-] or the end of input calls it.
func relayPerson(to keyboard, detach func()) (restore func(), err error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			_ = to.Resize(personSize()) // the program may have ended
		}
	}()
	go func() {
		for buffer := make([]byte, 1024); ; {
			n, err := os.Stdin.Read(buffer)
			keys, leaving := buffer[:n], err != nil
			if i := bytes.IndexByte(keys, detachKey); i >= 0 && detach != nil {
				keys, leaving = keys[:i], true
			}
			if len(keys) > 0 {
				_, _ = to.Write(keys)
			}
			if leaving {
				break
			}
		}
		if detach != nil {
			detach()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(int(os.Stdin.Fd()), before)
	}, nil
}
