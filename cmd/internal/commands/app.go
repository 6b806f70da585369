package commands

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export/keys"
)

// An app is what one invocation's commands share.
type app struct {
	// json asks for an envelope, and stream for JSON lines before it.
	json, stream bool
	// agent is what follows "--" after --agent-command.
	agent []string
	// redact names variables to keep out of a project's run.
	redact []string
	// transcribe saves a run's transcripts, if the configuration asks for them.
	transcribe func(*engine.State)

	report   outcome.Report
	answered bool
	// exit is the code of a command that has printed its own answer, or that exits as its child did.
	exit   outcome.Exit
	opened *runner.Home
}

func (a *app) close() {
	if a.opened != nil {
		_ = a.opened.Close() // all was synced as it was committed
	}
}

// settings finds the installation, without touching it.
func settings() (runner.Settings, error) {
	dir, err := host.Home()
	if err != nil {
		return runner.Settings{}, usageError("set DOCKET_HOME to a folder for Docket's ledger", "no home for Docket: %v", err)
	}
	s := runner.Settings{Dir: dir, Actor: actor(), Version: host.Version(), Job: job()}
	if config, err := host.ConfigDir(); err == nil {
		s.Private = []string{config}
	}
	if key := os.Getenv(keys.PrivateKeyFileVariable); key != "" {
		key, err = filepath.Abs(key)
		s.Private = append(s.Private, key)
	}
	return s, err
}

// actor names the user in the events that they cause. It is only their word.
func actor() string {
	if name := cmp.Or(os.Getenv("DOCKET_ACTOR"), os.Getenv("GITHUB_ACTOR"), os.Getenv("GITLAB_USER_LOGIN")); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// job returns the address of the CI job that this process is part of, or "".
func job() string {
	if id := os.Getenv("GITHUB_RUN_ID"); id != "" {
		return os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY") + "/actions/runs/" + id
	}
	return cmp.Or(os.Getenv("CI_JOB_URL"), os.Getenv("BUILDKITE_BUILD_URL"), os.Getenv("CIRCLE_BUILD_URL"), os.Getenv("BUILD_URL"))
}

// home opens the installation. Before the first run it fails with runner.ErrNoRuns.
func (a *app) home() (*runner.Home, error) { return a.open(runner.OpenExisting) }

// createHome opens the installation, and creates it on first use.
func (a *app) createHome() (*runner.Home, error) { return a.open(runner.Open) }

func (a *app) open(open func(runner.Settings) (*runner.Home, error)) (*runner.Home, error) {
	if a.opened != nil {
		a.opened.Redact = a.redact
		return a.opened, nil
	}
	s, err := settings()
	if err == nil {
		a.opened, err = open(s)
	}
	if err == nil {
		a.opened.Redact = a.redact
	}
	return a.opened, err
}

// findRun resolves the command's first argument.
func (c *call) findRun() (*runner.Home, string, error) {
	h, err := c.home()
	if err != nil {
		return nil, "", err
	}
	run, err := h.Resolve(c.arg(0))
	return h, run, err
}

// loadRun folds the run that the first argument names. visit may be nil.
func (c *call) loadRun(visit func(event.Event)) (*runner.Home, *engine.State, error) {
	h, run, err := c.findRun()
	if err != nil {
		return nil, nil, err
	}
	s, err := h.Load(run, visit)
	return h, s, err
}
