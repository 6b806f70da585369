// Package supervisor keeps named terminals alive between calls. Each has a process
// of its own, and an owner-only folder:
//
//	lock        held for as long as the supervisor lives
//	state.json  replaced whole, at the start and at the end
//	socket      takes one JSON request on each connection
//	output.N    the transcript from byte N
package supervisor

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/terminal"
	"golang.org/x/sys/unix"
)

// State is where a terminal stands.
type State string

// A terminal is dead if its supervisor ended without a word.
const (
	Running State = "running"
	Exited  State = "exited"
	Stopped State = "stopped"
	Dead    State = "dead"
)

// Info describes a terminal.
type Info struct {
	Name          string    `json:"name"`
	Project       string    `json:"project"`
	Command       []string  `json:"command"`
	Run           string    `json:"run,omitempty"`
	ChildPid      int       `json:"child_pid"`
	SupervisorPid int       `json:"supervisor_pid"`
	State         State     `json:"state"`
	ExitCode      *int      `json:"exit_code"`
	StartedAt     time.Time `json:"started_at"`
	// OrphanedChildPid is set if the program has outlived a dead supervisor.
	OrphanedChildPid int `json:"orphaned_child_pid,omitzero"`
	// Fault says why the transcript or the evidence is not whole.
	Fault string `json:"fault,omitempty"`
}

// Status is a terminal, with its screen.
type Status struct {
	Info      Info
	Now       terminal.Snapshot
	ChildBorn int64
	// Mark is an entry of the environment that only this terminal's processes inherit.
	Mark string
}

// A Store holds one project's terminals.
type Store struct {
	// Root is the folder of every project's terminals.
	Root    string
	Project string
}

// A Terminal is the folder of one.
type Terminal struct{ dir string }

// ProjectOf returns the git work tree around dir, or else dir.
func ProjectOf(dir string) string {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

func (s Store) dir() string {
	sum := sha256.Sum256([]byte(s.Project))
	return filepath.Join(s.Root, fmt.Sprintf("%x", sum[:6]))
}

// archiveMark parts an archived terminal's name from its time. No live name has it.
const archiveMark = "@"

func checkName(name string) error {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if name == "" || len(name) > 64 || !strings.Contains(plain, name[:1]) || strings.Trim(name, plain+"._-") != "" {
		return &terminal.Error{Code: "usage", Message: fmt.Sprintf("%q cannot name a terminal", name),
			Next: "use up to 64 letters, digits, dots, hyphens and underscores, with a letter or digit first"}
	}
	return nil
}

// Find returns the project's terminal of that name, which may be an archive's.
func (s Store) Find(name string) (Terminal, error) {
	if err := checkName(strings.Replace(name[:min(len(name), 64)], archiveMark, "-", 1)); err != nil || strings.Contains(name, "/") {
		return Terminal{}, checkName(name)
	}
	t := Terminal{filepath.Join(s.dir(), name)}
	if _, err := os.Stat(t.path("state.json")); !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	if t.supervised() {
		return t, &terminal.Error{Code: "session_starting", Message: fmt.Sprintf("terminal %q is still starting", name), Next: "try again in a moment"}
	}
	miss := &terminal.Error{Code: "session_not_found", Message: fmt.Sprintf("no terminal %q in %s", name, s.Project), Next: "see `docket term list`"}
	for _, other := range s.List(true, false) {
		if other.Info.Name == name {
			miss.Next = "the project " + other.Info.Project + " has one: run the command there"
		}
	}
	return t, miss
}

// List returns the live or the archived terminals, oldest first.
func (s Store) List(allProjects, archived bool) (list []Status) {
	pattern := filepath.Base(s.dir()) + "/*/state.json"
	if allProjects {
		pattern = "*/*/state.json"
	}
	files, _ := fs.Glob(os.DirFS(s.Root), pattern) // the pattern is sound
	for _, file := range files {
		if strings.Contains(file, archiveMark) != archived {
			continue
		}
		if status, err := (Terminal{filepath.Join(s.Root, filepath.Dir(file))}).Status(); err == nil {
			list = append(list, status)
		}
	}
	slices.SortFunc(list, func(a, b Status) int { return a.Info.StartedAt.Compare(b.Info.StartedAt) })
	return list
}

func (t Terminal) path(file string) string { return filepath.Join(t.dir, file) }

func (t Terminal) name() string { return filepath.Base(t.dir) }

func (t Terminal) supervised() bool {
	lock, err := os.Open(t.path("lock"))
	if err != nil {
		return false
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

func (t Terminal) save(status Status) error {
	data, err := json.Marshal(status)
	if err == nil {
		err = os.WriteFile(t.path("state.new"), data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(t.path("state.new"), t.path("state.json"))
}

func (t Terminal) saved() (status Status, err error) {
	data, err := os.ReadFile(t.path("state.json"))
	if err == nil {
		err = json.Unmarshal(data, &status)
	}
	status.Info.Name = t.name()
	return status, err
}

// Status asks the supervisor, or reads what it left.
func (t Terminal) Status() (Status, error) {
	if answer, err := t.call(request{Do: doStatus}, answerPatience); err == nil {
		return answer.Status, nil
	}
	alive := t.supervised()
	status, err := t.saved()
	if err != nil || alive || status.Info.State != Running {
		return status, err
	}
	status.Info.State = Dead
	if status.ChildBorn != 0 && terminal.Born(status.Info.ChildPid) == status.ChildBorn {
		status.Info.OrphanedChildPid = status.Info.ChildPid
	}
	return status, t.replay(&status.Now)
}

// Stop ends the program and its descendants, even those of a dead supervisor.
func (t Terminal) Stop() (Status, error) {
	_, _ = t.call(request{Do: doStop}, 0) // it may have ended already
	t.awaitEnd()
	status, err := t.Status()
	if err != nil || status.Info.State != Dead {
		return status, err
	}
	terminal.EndStrays(status.Mark, status.Info.ChildPid, status.ChildBorn, terminal.Grace)
	status.Info.State, status.Info.OrphanedChildPid = Stopped, 0
	return status, t.save(status)
}

// awaitEnd lets a supervisor whose program has ended finish its records.
func (t Terminal) awaitEnd() {
	for end := time.Now().Add(answerPatience); t.supervised() && time.Now().Before(end); {
		time.Sleep(2 * time.Millisecond)
	}
}

// Archive frees the name of a terminal that has ended, and returns the archive.
func (t Terminal) Archive() (Status, error) {
	status, err := t.Status()
	if err != nil || strings.Contains(t.name(), archiveMark) {
		return status, err
	}
	if status.Info.State == Running || status.Info.OrphanedChildPid != 0 {
		return status, t.stillRunning()
	}
	t.awaitEnd()
	status.Info.Name += archiveMark + status.Info.StartedAt.UTC().Format("20060102T150405.000")
	return status, os.Rename(t.dir, filepath.Join(filepath.Dir(t.dir), status.Info.Name))
}

func (t Terminal) stillRunning() error {
	return &terminal.Error{Code: "session_already_running", Message: fmt.Sprintf("terminal %q is running", t.name()),
		Next: "stop it with `docket term stop --name " + t.name() + "`, or use another name"}
}
