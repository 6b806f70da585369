package event

import (
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
)

// RunOpened is the first event of a run. It pins all that the run depends on.
type RunOpened struct {
	Format int  `json:"format"`
	Kind   Kind `json:"kind"`
	// Docket is the version of the program that opened the run.
	Docket     string     `json:"docket"`
	Repository Repository `json:"repository"`
	Base       string     `json:"base,omitempty"`
	BaseTree   string     `json:"base_tree,omitempty"`
	// Mission is the mission file's path, if it lay in the repository.
	Mission string `json:"mission,omitempty"`
	// Job is the address of the CI job that opened the run.
	Job     string   `json:"job,omitempty"`
	Sandbox Sandbox  `json:"sandbox"`
	Fixture *Fixture `json:"fixture,omitzero"`
	Parent  *Parent  `json:"parent,omitzero"`
	Plan    Plan     `json:"plan"`
}

// Kind says where a run's work comes from.
type Kind string

// A mission's work is all in its plan. An observed run's is another program's,
// and it has a base only if that works in a repository. An open run's arrives as
// artifacts, and it has a base only if it may change files.
const (
	Mission  Kind = "mission"
	Open     Kind = "open"
	Observed Kind = "observed"
)

// Repository names the repository that a run started from.
type Repository struct {
	// ID is the same for every checkout that shares a git directory.
	ID     string `json:"id,omitempty"`
	Path   string `json:"path"`
	Remote string `json:"remote,omitempty"`
}

// Sandbox describes the confinement of the attempts that follow.
type Sandbox struct {
	Name string `json:"name"`
	// Gaps are what it could not confine.
	Gaps []string `json:"gaps,omitempty"`
	// Contains says that a command with no network can have no effect outside.
	Contains bool `json:"contains"`
}

// NoSandbox is the name of running unconfined.
const NoSandbox = "none"

// Parent links a run to the one that it was forked or rebased from.
type Parent struct {
	Run    string     `json:"run"`
	Events int64      `json:"events"`
	Head   chain.Hash `json:"head"`
	// Done names the steps of this plan that the parent finished.
	Done []string `json:"done,omitempty"`
	// Authors, Models and Exposure come along with the parent's work.
	Models   []Model  `json:"models,omitempty"`
	Authors  []string `json:"authors,omitempty"`
	Exposure Exposure `json:"exposure,omitzero"`
}

// Exposure lists the ways in which a result may depend on more than its plan.
type Exposure struct {
	// Unconfined means that a command ran with no sandbox.
	Unconfined bool `json:"unconfined,omitzero"`
	// Network means that a command could use the network.
	Network bool `json:"network,omitzero"`
	// Edited means that part of the change is a person's own.
	Edited bool `json:"edited,omitzero"`
	// Fixture means that something stood in for a live model.
	Fixture bool `json:"fixture,omitzero"`
}

// A Plan is a compiled mission, with the SHA-256 of the bytes that pinned it.
type Plan struct {
	*missions.Plan
	Digest chain.Hash
}

// Pin prepares a plan for a run's first event.
func Pin(plan *missions.Plan) Plan { return Plan{plan, chain.Sum(plan.Encode())} }

// MarshalJSON implements [json.Marshaler].
func (p Plan) MarshalJSON() ([]byte, error) { return p.Encode(), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Plan) UnmarshalJSON(data []byte) error {
	p.Plan, p.Digest = new(missions.Plan), chain.Sum(data)
	return json.Unmarshal(data, p.Plan, strict)
}

// RunPaused says that the runner stopped between steps, as was asked.
type RunPaused struct{}

// RunResumed says that a runner took the run up again.
type RunResumed struct {
	Sandbox Sandbox `json:"sandbox"`
	// WorkspaceLost says that the worktree was gone and must be prepared again.
	WorkspaceLost bool `json:"workspace_lost,omitzero"`
}

// RunRepaired reopens the work that failed.
type RunRepaired struct{}

// RunFailed stops a run until it is repaired.
type RunFailed struct {
	Failure Failure `json:"failure"`
}

// RunCompleted ends a run whose steps are done and whose checks passed on Tree.
type RunCompleted struct {
	Tree    string   `json:"tree"`
	Outputs []Output `json:"outputs,omitempty"`
}

// An Output is a built file that the run attests.
type Output struct {
	Path       string     `json:"path"`
	SHA256     chain.Hash `json:"sha256"`
	Size       int64      `json:"size"`
	Executable bool       `json:"executable,omitzero"`
}

// RunCancelled ends a run, as was asked.
type RunCancelled struct{}

// PauseRequested asks the runner to stop at the next step boundary.
type PauseRequested struct {
	// After puts the pause off until this step has succeeded.
	After string `json:"after,omitempty"`
	// Now also ends the attempts in progress.
	Now bool `json:"now,omitzero"`
}

// CancelRequested asks for the run to end. Its actor is who asked.
type CancelRequested struct {
	Reason string `json:"reason,omitempty"`
}

// Type implements [Payload].
func (*RunOpened) Type() string       { return "run.opened" }
func (*RunPaused) Type() string       { return "run.paused" }
func (*RunResumed) Type() string      { return "run.resumed" }
func (*RunRepaired) Type() string     { return "run.repaired" }
func (*RunFailed) Type() string       { return "run.failed" }
func (*RunCompleted) Type() string    { return "run.completed" }
func (*RunCancelled) Type() string    { return "run.cancelled" }
func (*PauseRequested) Type() string  { return "pause.requested" }
func (*CancelRequested) Type() string { return "cancel.requested" }
