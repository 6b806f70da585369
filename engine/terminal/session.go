// Package terminal drives an interactive program on a pseudo-terminal, and knows
// when it is waiting for input.
//
//	s, err := terminal.Start(terminal.Spec{Argv: []string{"bash"}})
//	defer s.Stop()
//	s.Wait(ctx, terminal.Until{})
//	result, err := s.Send(ctx, terminal.Input{Text: "sleep 2; echo done", Enter: true}, terminal.Until{})
package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"example.com/docket/engine/terminal/screen"
	"example.com/docket/policy/spawn"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// The size of a terminal that is given none.
const (
	DefaultRows = 40
	DefaultCols = 120
)

// recentBytes is how much output a wait, or a new viewer, can look back on.
const recentBytes = 128 << 10

// A Spec says what to run.
type Spec struct {
	Argv []string
	Dir  string
	// Env holds NAME=value entries, laid over this process's own.
	Env        []string
	Rows, Cols int
	// Stderr, if set, takes standard error through a pipe. The program keeps /dev/tty.
	Stderr io.Writer `json:"-"`
	// Observers see everything from the first byte.
	Observers []Observer `json:"-"`
	// Relayed says that a real terminal shows the output, and answers its queries.
	Relayed bool
	// Launch, if set, runs the program in place of Argv, Dir, Env and Stderr, as a
	// sandbox does. It makes tty the controlling terminal of a new session, and
	// returns the exit code once that has ended, as it must when ctx does.
	Launch func(ctx context.Context, tty *os.File) int `json:"-"`
}

// An Observer sees what crosses a terminal, in order. Its methods are called one at
// a time, hold up the output, and must neither keep p nor call the session.
type Observer interface {
	// Output never ends inside a character or a short escape sequence.
	Output(p []byte)
	// Input is hidden if it was typed at a password prompt.
	Input(p []byte, hidden bool)
	Resize(rows, cols int)
}

// OutputFunc is an Observer of output alone.
type OutputFunc func(p []byte)

func (f OutputFunc) Output(p []byte)  { f(p) }
func (OutputFunc) Input([]byte, bool) {}
func (OutputFunc) Resize(int, int)    {}

// An Error has a code that programs can branch on, and a next move.
type Error struct {
	Code, Message, Next string
	// Exit is what a shell would give for a program that did not start.
	Exit int
}

func (e *Error) Error() string { return e.Message }

// Hint returns the next move.
func (e *Error) Hint() string { return e.Next }

var errExited = &Error{Code: "session_not_running", Message: "the program has exited", Next: "read its output, or start it again"}

// A Session is one program on one terminal. It is safe for concurrent use.
type Session struct {
	// One of cmd and, for a Launch, cancel is set.
	cmd    *spawn.Cmd
	cancel context.CancelFunc
	// tty, the program's side, stays open here to ask what is unread.
	master, tty     *os.File
	masterFD, ttyFD int
	device          uint64
	done            chan struct{}
	typing          sync.Mutex

	mu        sync.Mutex
	screen    *screen.Screen
	observers []Observer
	relays    int
	buffer    []byte
	// held is the length of the unfinished sequence at the start of buffer.
	held       int
	recent     []byte
	cursor     int64
	lastOutput time.Time
	turn       turn
	exited     bool
	exitCode   int
}

// CheckSize refuses a size that a screen cannot have. Zero means the default.
func CheckSize(rows, cols int) error {
	if rows < 0 || cols < 0 || rows > screen.MaxRows || cols > screen.MaxCols {
		return &Error{Code: "usage", Message: fmt.Sprintf("a terminal cannot have %d rows and %d columns", rows, cols),
			Next: fmt.Sprintf("ask for at most %d rows and %d columns", screen.MaxRows, screen.MaxCols)}
	}
	return nil
}

// Start runs a program, with no shell, on a new terminal.
func Start(spec Spec) (*Session, error) {
	if err := CheckSize(spec.Rows, spec.Cols); err != nil {
		return nil, err
	}
	if len(spec.Argv) == 0 && spec.Launch == nil {
		return nil, &Error{Code: "usage", Message: "no program was named", Next: "name one"}
	}
	rows, cols := cmp.Or(spec.Rows, DefaultRows), cmp.Or(spec.Cols, DefaultCols)
	s := &Session{
		done: make(chan struct{}), screen: screen.New(rows, cols), observers: slices.Clone(spec.Observers),
		buffer: make([]byte, 32<<10), lastOutput: time.Now(),
	}
	s.turn.at = s.lastOutput
	if spec.Relayed {
		s.relays++
	}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	// Sized before it starts, or an editor may draw for 24 rows.
	err := s.Resize(rows, cols)
	if err == nil {
		err = s.launch(spec)
	}
	if err != nil {
		s.master.Close()
		s.tty.Close()
		return nil, err
	}
	go s.pump()
	return s, nil
}

func (s *Session) launch(spec Spec) error {
	if spec.Launch != nil {
		var ctx context.Context
		ctx, s.cancel = context.WithCancel(context.Background())
		go func() { s.end(spec.Launch(ctx, s.tty)) }()
		return nil
	}
	s.cmd = spawn.OnTerminal(s.tty, spec.Argv[0], spec.Argv[1:]...)
	s.cmd.Dir = spec.Dir
	s.cmd.Env = slices.Concat(s.cmd.Environ(), Environment(spec.Relayed), spec.Env)
	if spec.Stderr != nil {
		s.cmd.Stderr, s.cmd.WaitDelay = spec.Stderr, time.Second
	}
	if err := s.cmd.Start(); err != nil {
		return launchError(spec.Argv[0], err)
	}
	go s.reap()
	return nil
}

// Environment returns the variables that a program on a terminal is given.
func Environment(relayed bool) []string {
	env := []string{"PAGER=cat", "GIT_PAGER=cat"}
	if !relayed {
		env = append(env, "TERM=xterm-256color")
	}
	return env
}

func launchError(program string, err error) error {
	e := &Error{Code: "launch_failed", Message: fmt.Sprintf("start %s: %v", program, err), Next: "check that it is a program that you may run", Exit: 126}
	if errors.Is(err, spawn.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		e.Next, e.Exit = "check its name and PATH; no shell reads the command", 127
	}
	return e
}

func (s *Session) open() error {
	master, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer master.Close()
	s.tty, s.ttyFD = tty, int(tty.Fd())
	// A copy that never blocks, so that a wait can learn that output is drained.
	var stat unix.Stat_t
	if s.masterFD, err = unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 3); err == nil {
		err = errors.Join(unix.SetNonblock(s.masterFD, true), unix.Fstat(s.ttyFD, &stat))
		s.master, s.device = os.NewFile(uintptr(s.masterFD), "terminal"), uint64(stat.Rdev) //nolint:unconvert // narrower on macOS
	}
	if err != nil {
		s.master.Close()
		tty.Close()
	}
	return err
}

func (s *Session) pump() {
	conn, err := s.master.SyscallConn()
	for ended := false; err == nil && !ended; {
		err = conn.Read(func(uintptr) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			got, end := s.take()
			ended = end
			return got || end
		})
	}
}

// take reads once. Only a holder of the lock reads, so if it gets nothing then
// everything written so far has been seen.
func (s *Session) take() (got, ended bool) {
	if s.exited {
		return false, true
	}
	n, err := unix.Read(s.masterFD, s.buffer[s.held:])
	if n <= 0 {
		return errors.Is(err, unix.EINTR), !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
	}
	p := s.buffer[:s.held+n]
	_, _ = s.screen.Write(p[s.held:])
	if replies := s.screen.TakeReplies(); len(replies) > 0 && s.relays == 0 {
		_, _ = unix.Write(s.masterFD, replies) // lost on a program that asks and never reads
	}
	end := whole(p)
	s.deliver(p[:end])
	s.held = copy(s.buffer, p[end:])
	return true, false
}

func (s *Session) deliver(p []byte) {
	if len(p) == 0 {
		return
	}
	s.cursor += int64(len(p))
	s.lastOutput = time.Now()
	if s.recent = append(s.recent, p...); len(s.recent) > 2*recentBytes {
		s.recent = append(s.recent[:0], LastWhole(s.recent, recentBytes)...)
	}
	for _, o := range s.observers {
		o.Output(p)
	}
}

func (s *Session) reap() {
	_ = s.cmd.Wait() // the state says how it went
	code := s.cmd.ProcessState.ExitCode()
	if status, ok := s.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	s.end(code)
}

// end closes the session with its program, whoever else still holds the terminal.
func (s *Session) end(code int) {
	s.mu.Lock()
	// More reads than the kernel can have buffered, yet an end to a noisy orphan.
	for range 512 {
		if got, _ := s.take(); !got {
			break
		}
	}
	s.deliver(s.buffer[:s.held])
	s.exited, s.exitCode = true, code
	s.mu.Unlock()
	s.master.Close()
	s.tty.Close()
	close(s.done)
}

// Pid returns the program's process id, which is also that of its session. It is 0 after a Launch.
func (s *Session) Pid() int {
	if s.cmd == nil {
		return 0
	}
	return s.cmd.Process.Pid
}

// Done is closed once the program has exited and its output has been delivered.
func (s *Session) Done() <-chan struct{} { return s.done }

// Signal sends sig to the terminal's foreground processes, as its keys would.
func (s *Session) Signal(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exited {
		return
	}
	group, err := unix.IoctlGetInt(s.masterFD, unix.TIOCGPGRP)
	if err != nil || group <= 1 {
		group = s.Pid()
	}
	if group > 1 {
		_ = unix.Kill(-group, sig) // they may have just gone
	}
}

// Grace is how long Stop lets processes end by themselves.
const Grace = 3 * time.Second

// Stop ends the program and every descendant: it asks, waits, then kills.
func (s *Session) Stop() { s.StopWithin(Grace) }

// StopWithin is Stop with another grace.
func (s *Session) StopWithin(grace time.Duration) {
	if s.cmd == nil {
		s.cancel()
	} else {
		EndTree(s.Pid(), grace)
	}
	<-s.done
}

// Resize changes the size. Zero leaves a side as it is.
func (s *Session) Resize(rows, cols int) error {
	if err := CheckSize(rows, cols); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exited {
		return errExited
	}
	oldRows, oldCols := s.screen.Size()
	rows, cols = cmp.Or(rows, oldRows), cmp.Or(cols, oldCols)
	s.screen.Resize(rows, cols)
	for _, o := range s.observers {
		o.Resize(rows, cols)
	}
	return unix.IoctlSetWinsize(s.ttyFD, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(rows), Col: uint16(cols)})
}

// Relay gives show the recent output, then all that follows, until stop is called.
// Meanwhile the terminal behind show answers the program's queries.
func (s *Session) Relay(show OutputFunc) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	show(queries().ReplaceAll(s.recent, nil))
	s.observers = append(s.observers, &show)
	s.relays++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.forget(&show)
		s.relays--
	}
}

func (s *Session) forget(o Observer) {
	s.observers = slices.DeleteFunc(s.observers, func(other Observer) bool { return other == o })
}

// A Snapshot is a terminal at one moment.
type Snapshot struct {
	// Cursor counts the bytes of output so far.
	Cursor int64
	// TurnCursor is what it was at the last input.
	TurnCursor            int64
	LastOutput, LastInput time.Time
	Screen                string
	Rows, Cols            int
	// ExitCode is nil while the program runs, and 128+N after signal N.
	ExitCode *int
}

// Snapshot returns the terminal as it is now.
func (s *Session) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot()
}

func (s *Session) snapshot() Snapshot {
	now := Snapshot{Cursor: s.cursor, TurnCursor: s.turn.cursor, LastInput: s.turn.at, LastOutput: s.lastOutput, Screen: s.screen.String()}
	now.Rows, now.Cols = s.screen.Size()
	if s.exited {
		now.ExitCode = new(s.exitCode)
	}
	return now
}
