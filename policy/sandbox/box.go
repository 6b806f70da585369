package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/docket/policy/spawn"
)

// Spec says what a sandbox's commands may see and do. Paths are absolute.
type Spec struct {
	// Tree is the host folder holding the files. Commands start at its root.
	Tree string
	// SeenAt is where commands see Tree, if [Mechanism.CanShowAt] agrees. What
	// the host keeps at that path is never visible. Empty means Tree.
	SeenAt string
	// ReadOnly makes Tree and its overlays read-only.
	ReadOnly bool
	// Network gives the host's network in place of a private loopback.
	Network bool
	// Proxied readies tools for a proxy that leads to some hosts. See [Box.Listen].
	Proxied bool
	// Scratch is a writable host folder for HOME and temporary files. Close
	// its boxes before wiping it or replacing Tree: they hold mounts on both.
	Scratch string
	// Cache is a writable host folder for tool caches, kept between runs.
	Cache string
	// Read lists more read-only host paths. Missing ones are skipped.
	Read []string
	// Write lists more writable host folders.
	Write []string
	// Hide lists paths that are never visible, except that Tree, Scratch,
	// Cache and a Read path may lie inside one.
	Hide []string
	// Overlays protect or replace parts of Tree.
	Overlays []Overlay
	// Door, if set, is a host folder for this box alone, through which its
	// commands reach [Command.Serve] with or without a network.
	Door string
}

// Overlay puts the host path Source in place of Path, which is relative to
// the tree; both are files or both are folders. With no Source, or without
// mounts, Path is read-only instead.
type Overlay struct {
	Path   string
	Source string
	// Writable keeps Path writable instead, even in a read-only tree.
	Writable bool
}

// Command is a program to run.
type Command struct {
	Argv []string
	// Env holds NAME=value entries, added over the box's minimal environment.
	Env []string
	// Terminal, if set, is its controlling terminal and all three of its streams.
	Terminal *os.File
	// Pipe, if set, is its input for as long as it runs.
	Pipe *os.File
	// Stdout and Stderr are written by the goroutine that calls Run. Nil
	// discards. If they are the same writer, the two streams keep their order.
	Stdout, Stderr io.Writer
	// Stdin is its input if there is no Pipe. With neither, that is /dev/null.
	Stdin []byte
	// Serve, if set, is called on its own goroutine for each connection to
	// [Box.DoorPath]. When the command ends, Run closes them and waits for it.
	Serve func(net.Conn)
}

// Exit says how a command ended.
type Exit struct {
	Code       int    // 128 plus the signal's number after a signal
	Signal     string // such as "SIGKILL"
	Stopped    bool   // the context ended it
	StartError string // why it never started; Code is then 127 or 126
	Strays     int    // processes that outlived it and were killed
}

// patience is how long process 1 may take to obey before it is killed.
const patience = 5 * time.Second

// Box is one long-lived sandbox. It runs one command at a time.
type Box struct {
	mechanism Mechanism
	spec      Spec
	setup     setup

	process  *spawn.Cmd
	stderr   bytes.Buffer // process 1's own complaints; read after it ends
	lifeline *os.File     // carries stop orders; closing it ends the sandbox
	end      func() error // waits for process 1, once

	running sync.Mutex
	channel *channel // nil once closed
	serial  uint64
	buffer  []byte
	lastEnv []string

	reachable []string // the host's listeners that the next command may connect to
}

// Open starts a sandbox.
func (m Mechanism) Open(spec Spec) (*Box, error) {
	plan, err := m.prepare(spec)
	if err != nil {
		return nil, err
	}
	box, err := start(plan)
	if err != nil {
		return nil, err
	}
	box.mechanism, box.spec = m, spec
	return box, nil
}

// Dir is the path at which commands see the tree.
func (b *Box) Dir() string { return b.setup.Dir }

// start launches process 1 and waits until it has confined itself.
func start(plan setup) (*Box, error) {
	process, err := launcher(plan)
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	orders, lifeline, err := os.Pipe()
	if err != nil {
		closeAll(near, far)
		return nil, err
	}
	b := &Box{setup: plan, process: process, lifeline: lifeline, channel: newChannel(near)}
	b.end = sync.OnceValue(b.wait)
	farFile := os.NewFile(uintptr(far), "channel")
	process.Env = []string{}
	process.Dir = "/"
	process.Stderr = &b.stderr
	process.ExtraFiles = []*os.File{farFile, orders}
	err = process.Start()
	farFile.Close()
	orders.Close()
	if err != nil {
		lifeline.Close()
		closeAll(near)
		return nil, fmt.Errorf("start process 1: %w", err)
	}
	var ready bool
	if err = b.channel.send(plan); err == nil {
		err = b.channel.receive(&ready)
	}
	if err != nil {
		return nil, b.fault(err)
	}
	return b, nil
}

// Run runs a command to its end, or until ctx ends. On return none of its
// processes is alive and its output has been written. An error is a fault of
// the sandbox or of a writer, never of the command.
func (b *Box) Run(ctx context.Context, c Command) (Exit, error) {
	b.running.Lock()
	defer b.running.Unlock()
	switch {
	case b.channel == nil:
		return Exit{}, errors.New("sandbox is closed")
	case len(c.Argv) == 0:
		return Exit{Code: 127, StartError: "the command is empty"}, nil
	case ctx.Err() != nil:
		return Exit{Code: 128 + int(unix.SIGKILL), Stopped: true}, nil
	}
	if b.buffer == nil {
		b.buffer = make([]byte, 256<<10)
	}
	out, err := newOutput(c.Stdout, c.Stderr, b.buffer)
	if err != nil {
		return Exit{}, fmt.Errorf("make output pipes: %w", err)
	}
	defer out.close()

	descriptors := out.writeEnds()
	if c.Terminal != nil {
		tty := int(c.Terminal.Fd())
		descriptors = []int{tty, tty, tty}
	} else if c.Pipe != nil {
		descriptors = append(descriptors, int(c.Pipe.Fd()))
	} else if c.Stdin != nil {
		input, end, err := feed(c.Stdin)
		if err != nil {
			return Exit{}, err
		}
		defer end()
		descriptors = append(descriptors, input)
	}
	if c.Serve != nil {
		shut, err := b.openDoor(c.Serve)
		if err != nil {
			return Exit{}, err
		}
		defer shut()
	}

	b.serial++
	b.lastEnv = c.Env
	serial := b.serial
	if err := b.channel.send(request{Serial: serial, Argv: c.Argv, Env: c.Env, Terminal: c.Terminal != nil, Reachable: b.reachable}, descriptors...); err != nil {
		return Exit{}, fmt.Errorf("sandbox ended: %w", b.fault(err))
	}
	b.reachable = nil
	done := make(chan struct{})
	defer close(done)
	stop := func() { b.stop(serial, done) }
	defer context.AfterFunc(ctx, stop)()

	var exit Exit
	if err = out.copyUntilReadable(b.channel.fd, stop); err == nil {
		err = b.channel.receive(&exit)
	}
	if err != nil {
		return Exit{}, fmt.Errorf("sandbox ended: %w", b.fault(err))
	}
	if out.failure != nil {
		return exit, fmt.Errorf("keep output: %w", out.failure)
	}
	return exit, nil
}

// stop orders a command's end, and kills the sandbox if that does not help.
func (b *Box) stop(serial uint64, done <-chan struct{}) {
	// A failed write means that process 1 is ending anyway.
	_, _ = b.lifeline.Write(binary.LittleEndian.AppendUint64(nil, serial))
	select {
	case <-done:
	case <-time.After(patience):
		_ = b.end()
	}
}

// Close ends the sandbox and any command in it. It may be called again.
func (b *Box) Close() error {
	b.lifeline.Close()
	b.running.Lock()
	defer b.running.Unlock()
	if b.channel == nil {
		return nil
	}
	if err := b.fault(nil); err != nil {
		return fmt.Errorf("close sandbox: %w", err)
	}
	return nil
}

// fault ends the sandbox and returns the best account of what went wrong.
func (b *Box) fault(cause error) error {
	closeAll(b.channel.fd)
	b.channel = nil
	if err := b.end(); err != nil {
		return err
	}
	return cause
}

func (b *Box) wait() error {
	b.lifeline.Close()
	killer := time.AfterFunc(patience, func() { _ = syscall.Kill(-b.process.Process.Pid, syscall.SIGKILL) })
	defer killer.Stop()
	err := b.process.Wait()
	if complaint, _, _ := strings.Cut(strings.TrimSpace(b.stderr.String()), "\n"); err != nil && complaint != "" {
		return errors.New(complaint)
	}
	return err
}
