// Package missions compiles mission files to a Plan. Nothing outside it knows
// which file format a plan came from.
package missions

import "example.com/docket/policy"

// A Plan is a compiled mission with every default filled in. A run's first
// event pins it, so its JSON form is part of the evidence format.
type Plan struct {
	Name string `json:"name"`
	Goal string `json:"goal,omitempty"`
	// Repository and Base are as the file gave them; a run records what they resolved to.
	Repository string    `json:"repository,omitempty"`
	Base       string    `json:"base,omitempty"`
	Workspace  Workspace `json:"workspace"`
	// Exclusive keeps the mission from starting while its last run is unfinished.
	Exclusive bool          `json:"exclusive,omitzero"`
	Carry     []string      `json:"carry,omitempty"`
	Outputs   []string      `json:"outputs,omitempty"`
	Policy    policy.Policy `json:"policy"`
	Budgets   Budgets       `json:"budgets"`
	Setup     []Step        `json:"setup,omitempty"`
	Steps     []Step        `json:"steps,omitempty"`
	Checks    []Step        `json:"checks,omitempty"`
	// Types are the artifact types that contracts name, sorted by name.
	Types []ArtifactType `json:"artifact_types,omitempty"`
	// Open says that work arrives as artifacts do, so that the run has no natural end.
	Open bool `json:"open,omitzero"`
	// Methodology names the set of protocols that an open plan's steps came from.
	Methodology string `json:"methodology,omitempty"`
	// Claims are what the author asserts. They are recorded and never acted on.
	Claims Claims `json:"claims,omitzero"`

	notes []string // warnings that only the loader could give
}

// Workspace says where steps run.
type Workspace string

// Steps run in a detached worktree, or in the repository's own folder.
const (
	Worktree Workspace = "worktree"
	InPlace  Workspace = "in-place"
)

// Budgets bound a run.
type Budgets struct {
	// MaxSteps counts the steps that start. Retries, setup and checks are free.
	MaxSteps   int `json:"max_steps"`
	MaxRepairs int `json:"max_repairs"`
	// MaxDurationMS bounds working time, not waiting. Zero leaves only the timeouts.
	MaxDurationMS int64 `json:"max_duration_ms,omitzero"`
	// StepTimeoutMS is the timeout of a command that names none.
	StepTimeoutMS int64 `json:"step_timeout_ms"`
	// MaxOutputBytes is how much of each output stream of one attempt is kept.
	MaxOutputBytes int64 `json:"max_output_bytes"`
	// MaxWriteBytes bounds the total size of the files that one attempt adds or changes.
	MaxWriteBytes int64 `json:"max_write_bytes"`
	MaxTokens     int64 `json:"max_tokens,omitzero"`
	MaxToolCalls  int   `json:"max_tool_calls,omitzero"`
	MaxToolTurns  int   `json:"max_tool_turns,omitzero"`
	// MaxRounds is how often a step with a contract may fire in one sitting.
	MaxRounds int `json:"max_rounds,omitzero"`
}

// A Step is one unit of work: exactly one of Run, Write, Approval and Agent is set.
// Setup entries and checks are steps too, always commands, run in list order.
// Names are unique within each of the three lists.
type Step struct {
	Name string `json:"name"`
	// After names every step that must succeed first, the implied one included.
	After    []string   `json:"after,omitempty"`
	Run      []string   `json:"run,omitempty"`
	Write    *FileWrite `json:"write,omitzero"`
	Approval *Approval  `json:"approval,omitzero"`
	Agent    *Agent     `json:"agent,omitzero"`
	// Terminal, if set, runs the command on a terminal.
	Terminal *Terminal `json:"terminal,omitzero"`
	// Contract, if set, also decides when the step fires and whether it succeeded.
	Contract *Contract `json:"contract,omitzero"`
	// ReadOnly makes the worktree read-only for the command.
	ReadOnly bool `json:"read_only,omitzero"`
	// Repeatable says that trying again is harmless even if the outside was reached.
	Repeatable bool  `json:"repeatable,omitzero"`
	TimeoutMS  int64 `json:"timeout_ms,omitzero"`
	// Network and Secrets are the command's own, or else copied from the policy.
	Network []string `json:"network,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
}

// ChoosesEffects reports whether the step's effects are chosen as it runs, by an
// agent, rather than declared in the plan.
func (s *Step) ChoosesEffects() bool { return s.Run == nil && s.Write == nil && s.Approval == nil }

// FileWrite replaces one file's content.
type FileWrite struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Approval is a question that a person must answer before the run goes on.
type Approval struct {
	Question string `json:"question"`
	// Approvers, if any, are the only user names or key fingerprints that may answer.
	Approvers []string `json:"approvers,omitempty"`
	// ExpiresMS is how long the question stays open. Zero is for ever.
	ExpiresMS int64 `json:"expires_ms,omitzero"`
}

// Claims are statements in a mission file that Docket cannot check.
type Claims struct {
	Approved bool     `json:"approved,omitzero"`
	Actor    string   `json:"actor,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Criteria []string `json:"criteria,omitempty"`
}
