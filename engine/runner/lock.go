package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A lock is held for as long as its process lives, so a dead runner needs no
// timeout to be noticed.
type lock struct{ file *os.File }

const codeBusy = "run_busy"

func (h *Home) lockPath(name string) string { return filepath.Join(h.Dir, "locks", name) }

// lockRun takes the right to act on a run, or says who has it.
func (h *Home) lockRun(run string) (*lock, error) {
	return h.acquire(run, "run "+run, fmt.Sprintf("wait for it, or stop it with `docket pause %s`", run))
}

func (h *Home) acquire(name, what, advice string) (*lock, error) {
	path := h.lockPath(name)
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		if err = tryLock(f, syscall.LOCK_EX); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		// If a shared lock can be had, it was only someone asking who holds it.
		if isHeld(path) {
			_ = f.Close()
			return nil, problem(Blocked, codeBusy, advice, "%s is held by %s", what, holder(path))
		}
		time.Sleep(time.Millisecond)
	}
	if err == nil {
		err = f.Truncate(0)
	}
	if err == nil {
		host, _ := os.Hostname()
		_, err = fmt.Fprintf(f, "process %d (%s on %s, since %s)\n", os.Getpid(), h.Actor, host, h.now().Format(time.DateTime))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", what, err), f.Close())
	}
	return &lock{f}, nil
}

func (l *lock) release() {
	_ = l.file.Truncate(0)
	// A child between fork and exec shares the descriptor, so closing is not enough.
	_ = tryLock(l.file, syscall.LOCK_UN)
	_ = l.file.Close()
}

func tryLock(f *os.File, how int) error { return syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB) }

func isHeld(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	defer tryLock(f, syscall.LOCK_UN) //nolint:errcheck // as in release
	return errors.Is(tryLock(f, syscall.LOCK_SH), syscall.EWOULDBLOCK)
}

func holder(path string) string {
	// The holder writes its name just after it takes the lock.
	for range 20 {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			return strings.TrimSpace(string(text))
		}
		time.Sleep(time.Millisecond)
	}
	return "another process"
}

func isBusy(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == codeBusy
}

// Live reports whether some process is acting on the run.
func (h *Home) Live(run string) bool { return isHeld(h.lockPath(run)) }
