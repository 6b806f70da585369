// Package runner carries out runs. It commits what [engine.Decide] decides,
// does the work that an intent announces, and recovers after a crash.
//
// Only the holder of a run's lock acts on its worktree. Any process may append a
// request, such as a pause or an approval.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger"
	"example.com/docket/missions"
	"example.com/docket/worktree"
)

// Settings say where an installation lives and who is using it.
type Settings struct {
	// Dir is the absolute path of DOCKET_HOME.
	Dir string
	// Private lists other paths that no command may see.
	Private []string
	// Actor is the user's name, for the events that they cause.
	Actor string
	// Version and Job are recorded in each new run.
	Version, Job string
}

// A Home is an installation: its ledger, stores, worktrees and caches.
//
//	ledger.db, heads/      the ledger, and each chain's head
//	locks/RUN              held by the process that acts on the run
//	repositories/ID/       the recorded trees of one repository
//	worktrees/RUN/         the run's files and scratch space
//	caches/ID/STAGE/       tool caches for one repository's steps, or its checks
//	projects/ID/           the lock and the caches of one folder's artifacts
//	saved/                 patches of edits that cleanup found
type Home struct {
	Settings
	Ledger *ledger.Ledger
	// Stopped, if set, is told when a commit of this process stops a run.
	Stopped func(engine.Summary)
	// AgentVariables holds NAME=value entries for the commands of steps with contracts.
	AgentVariables []string
	// Redact names variables whose values are kept out of a project's run, besides its plan's secrets.
	Redact []string

	now    func() time.Time
	update func(func(*ledger.Tx) error) error
}

// Open opens the installation, and creates it on first use.
func Open(s Settings) (*Home, error) { return open(s, ledger.Open) }

// ErrNoRuns is what OpenExisting returns before the first run.
var ErrNoRuns = badInput("run_not_found", "start one with `docket run`, or try `docket demo`", "there are no runs yet")

// OpenExisting opens the installation, and creates nothing.
func OpenExisting(s Settings) (*Home, error) {
	h, err := open(s, ledger.OpenExisting)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoRuns
	}
	return h, err
}

func open(s Settings, openLedger func(string) (*ledger.Ledger, error)) (*Home, error) {
	l, err := openLedger(s.Dir)
	if err != nil {
		return nil, err
	}
	// A sandbox is given real paths.
	if s.Dir, err = filepath.EvalSymlinks(s.Dir); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &Home{Settings: s, Ledger: l, now: time.Now, update: l.Update}, nil
}

// Close releases the ledger.
func (h *Home) Close() error { return h.Ledger.Close() }

// Store opens the git directory that holds a run's trees.
func (h *Home) Store(ctx context.Context, s *engine.State) (*worktree.Store, error) {
	dir := h.storeDir(s.Opened.Repository.ID)
	store, err := worktree.OpenStore(ctx, dir, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrTreesLost, dir)
	}
	return store, err
}

// ErrTreesLost reports that the git directory with a run's trees was removed.
var ErrTreesLost = problem(Unable, "trees_lost", "restore that folder from a backup, or use a bundle that was exported before",
	"the run's recorded trees are gone")

func (h *Home) storeDir(repository string) string {
	return filepath.Join(h.Dir, "repositories", repository)
}

func (h *Home) cacheDir(repository string, stage event.Stage) string {
	return filepath.Join(h.Dir, "caches", repository, string(stage))
}

func (h *Home) runDir(run string) string { return filepath.Join(h.Dir, "worktrees", run) }

func (h *Home) workspaceDir(run string) string { return filepath.Join(h.runDir(run), "work") }

// worktreePath is where a person finds the run's files.
func (h *Home) worktreePath(s *engine.Summary) string {
	if s.Workspace == missions.InPlace {
		return s.Repository.Path
	}
	return worktree.FilesDir(h.workspaceDir(s.Run))
}

func makeDirs(dirs ...string) error {
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}
