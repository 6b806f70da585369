package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/docket/policy/spawn"
)

// initArgument is the only argument of a process 1.
const initArgument = "--docket-sandbox-process-1"

// The descriptors that process 1 inherits.
const (
	channelFD  = 3
	lifelineFD = 4
)

// Init must be called first in main and in TestMain. If this process was
// started as a sandbox's process 1, it serves and never returns.
func Init() {
	if len(os.Args) != 2 || os.Args[1] != initArgument {
		return
	}
	// Confinement belongs to a thread, and commands inherit this one's.
	runtime.LockOSThread()
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		unix.Exit(1)
	}
	unix.Exit(0)
}

// server is the state of process 1.
type server struct {
	env  []string
	null uintptr

	mu      sync.Mutex
	serial  uint64 // of the latest command
	pid     int    // of the running command, or 0
	stopped uint64 // commands up to this serial must end
}

func serve() error {
	if err := keepDescriptorsPrivate(); err != nil {
		return err
	}
	// Caught, not ignored: commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), fatalSignals...)
	runner := newChannel(channelFD)
	var plan setup
	if err := runner.receive(&plan); err != nil {
		return fmt.Errorf("read sandbox setup: %w", err)
	}
	forget, err := confine(plan)
	if err != nil {
		return err
	}
	if err := os.Chdir(plan.Dir); err != nil {
		return err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	s := &server{env: plan.Env, null: uintptr(null)}
	go s.obey(os.NewFile(lifelineFD, "lifeline"))

	for err = runner.send(true); err == nil; {
		var r request
		if err = runner.receive(&r); err != nil {
			break
		}
		if r.Listen {
			err = handListener(runner)
			continue
		}
		if r.Reachable != nil {
			forget(r.Reachable...)
		}
		exit, fault := s.run(r, runner.incoming)
		if fault != nil {
			return fault
		}
		forget()
		err = runner.send(exit)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// keepDescriptorsPrivate keeps commands from inheriting the channel, or
// anything that Docket's own parent left open.
func keepDescriptorsPrivate() error {
	entries, err := os.ReadDir(descriptorFolder)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// obey ends commands when told to, and all of them once the runner is gone.
func (s *server) obey(lifeline io.Reader) {
	for serial := uint64(0); serial != math.MaxUint64; {
		if binary.Read(lifeline, binary.LittleEndian, &serial) != nil {
			serial = math.MaxUint64
		}
		s.mu.Lock()
		s.stopped = max(s.stopped, serial)
		s.enforce()
		s.mu.Unlock()
	}
}

// enforce kills the running command if it must end. The sweep takes the rest.
func (s *server) enforce() {
	if s.pid != 0 && s.serial <= s.stopped {
		_ = unix.Kill(s.pid, unix.SIGKILL)
	}
}

func (s *server) run(r request, outputs []int) (Exit, error) {
	if len(outputs) < 2 {
		return Exit{}, fmt.Errorf("received %d output descriptors, not 2", len(outputs))
	}
	pid, err := s.start(r, outputs)
	closeAll(outputs...)
	if err != nil {
		exit := Exit{Code: 126, StartError: r.Argv[0] + ": " + err.Error()}
		if errors.Is(err, errNotFound) || errors.Is(err, unix.ENOENT) {
			exit.Code = 127
		}
		return exit, nil
	}
	s.mu.Lock()
	s.serial, s.pid = r.Serial, pid
	s.enforce()
	s.mu.Unlock()

	var status unix.WaitStatus
	for reaped := 0; reaped != pid || status.Stopped(); {
		if reaped, err = uninterrupted(func() (int, error) { return unix.Wait4(-1, &status, 0, nil) }); err != nil {
			return Exit{}, fmt.Errorf("wait for command: %w", err)
		}
		if status.Stopped() {
			// It asked its parent to trace it, and nothing here would resume it.
			go unix.Kill(reaped, unix.SIGKILL) //nolint:errcheck // it may be gone already
		}
	}
	s.mu.Lock()
	s.pid = 0
	stopped := r.Serial <= s.stopped
	s.mu.Unlock()

	exit := Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit = Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal()), Stopped: stopped}
	}
	exit.Strays = sweep(pid)
	return exit, nil
}

func (s *server) start(r request, outputs []int) (int, error) {
	env := mergeEnv(s.env, r.Env)
	path, err := lookPath(r.Argv[0], getenv(env, "PATH"))
	if err != nil {
		return 0, err
	}
	input := s.null
	if len(outputs) > 2 {
		input = uintptr(outputs[2])
	}
	return spawn.Child(path, r.Argv, env, []uintptr{input, uintptr(outputs[0]), uintptr(outputs[1])}, r.Terminal)
}

var errNotFound = errors.New("command not found")

// lookPath searches the command's PATH, which is not this process's.
func lookPath(name, searchPath string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", errNotFound
}

// mergeEnv returns base with each entry of extra in place of its namesake.
func mergeEnv(base, extra []string) []string {
	if len(extra) == 0 {
		return base
	}
	merged := slices.Clone(base)
	for _, entry := range extra {
		name, _, _ := strings.Cut(entry, "=")
		merged = slices.DeleteFunc(merged, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		merged = append(merged, entry)
	}
	return merged
}

func getenv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
