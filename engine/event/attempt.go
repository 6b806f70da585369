package event

import "example.com/docket/ledger/chain"

// Phase says which of a plan's lists a step is from.
type Phase string

// The phases of a plan.
const (
	Setup Phase = "setup"
	Step  Phase = "step"
	Check Phase = "check"
)

// An Effect is one thing that Docket does for a step: a command or a write.
type Effect struct {
	Command []string `json:"command,omitempty"`
	// Shell is a string that an agent gives to bash, in the folder Dir.
	Shell string `json:"shell,omitempty"`
	Dir   string `json:"dir,omitempty"`
	// Scripts gives the SHA-256 that was found for each pinned script that the command names.
	Scripts map[string]string `json:"scripts,omitempty"`
	Write   *Write            `json:"write,omitzero"`
}

// Write replaces the file at Path, which is what remains once links are followed.
type Write struct {
	Path   string     `json:"path"`
	SHA256 chain.Hash `json:"sha256"`
}

// Provenance says how Docket knows what an attempt did.
type Provenance string

// Mediated actions are those that Docket itself carried out. Of an agent's command
// it knows only what that reported, and what the tree shows.
const (
	Mediated Provenance = "mediated"
	Reported Provenance = "observed"
)

// AttemptStarted is the intent to try a step. It is durable before anything is done.
type AttemptStarted struct {
	// Attempt counts from 1 across the whole run.
	Attempt int    `json:"attempt"`
	Phase   Phase  `json:"phase"`
	Step    string `json:"step"`
	// Tree is what the attempt starts from.
	Tree    string     `json:"tree"`
	Effect  Effect     `json:"effect"`
	Sandbox string     `json:"sandbox"`
	Network bool       `json:"network,omitzero"`
	How     Provenance `json:"how"`
	// A step with a contract starts in a scope, from inputs, and reads Prompt as its standard input.
	Unit   string  `json:"work_unit,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`
	Prompt *Stream `json:"prompt,omitzero"`
}

// AttemptFinished is the outcome of an attempt.
type AttemptFinished struct {
	Attempt    int    `json:"attempt"`
	Result     Result `json:"result"`
	DurationMS int64  `json:"duration_ms"`
	// ExitCode is absent for a write, and when the runner died before seeing it.
	ExitCode *int    `json:"exit_code,omitzero"`
	Signal   string  `json:"signal,omitempty"`
	TimedOut bool    `json:"timed_out,omitzero"`
	Stdout   *Stream `json:"stdout,omitzero"`
	Stderr   *Stream `json:"stderr,omitzero"`
	// Terminal is set for a step that ran on one.
	Terminal *Recording `json:"terminal,omitzero"`
	// Tree is what the attempt left, if that differs from what it started from.
	// It becomes the run's tree only when a step succeeds; otherwise it was undone.
	Tree string `json:"tree,omitempty"`
	// Changes lead to Tree. The list is complete whenever the tree is kept.
	Changes []Change `json:"changes,omitempty"`
	// MoreChanges counts those left off the list.
	MoreChanges int      `json:"more_changes,omitzero"`
	Failure     *Failure `json:"failure,omitzero"`
	StoppedBy   Cause    `json:"stopped_by,omitempty"`
	// Question is what an agent stopped to ask a person.
	Question string `json:"question,omitempty"`
}

// Result is how an attempt ended.
type Result string

// An attempt that was stopped has neither succeeded nor failed.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Stopped   Result = "stopped"
)

// Cause is what stopped an attempt.
type Cause string

// ByCrash is recorded by the next runner, on finding an intent with no outcome.
const (
	ByInterrupt Cause = "interrupt"
	ByPause     Cause = "pause"
	ByCancel    Cause = "cancel"
	ByCrash     Cause = "crash"
	ByQuestion  Cause = "question"
)

// A Stream is redacted output. If there was too much, the blob holds its head
// and tail, and Omitted bytes are missing at offset CutAt.
type Stream struct {
	SHA256  chain.Hash `json:"sha256"`
	Size    int64      `json:"size"`
	Omitted int64      `json:"omitted_bytes,omitzero"`
	CutAt   int64      `json:"cut_at,omitzero"`
}

// A Change is one path that differs between two trees.
type Change struct {
	Path string `json:"path"`
	Op   Op     `json:"op"`
	// Size is that of the new content.
	Size int64 `json:"size,omitzero"`
}

// Op is how a path changed. A rename is a delete and an add.
type Op string

// The ways in which a path changes.
const (
	Add    Op = "add"
	Modify Op = "modify"
	Delete Op = "delete"
)

// EffectRefused says that an effect was not allowed, and so never began.
type EffectRefused struct {
	Phase   Phase   `json:"phase"`
	Step    string  `json:"step"`
	Effect  Effect  `json:"effect"`
	Failure Failure `json:"failure"`
}

// SettlementRequested makes the run wait: an attempt that did not succeed may
// have reached the outside, and only a person can tell whether it did.
type SettlementRequested struct {
	Attempt int `json:"attempt"`
}

// AttemptSettled is that person's answer.
type AttemptSettled struct {
	Attempt int        `json:"attempt"`
	As      Settlement `json:"as"`
}

// Settlement says what is to become of the step.
type Settlement string

// The step is tried again, counts as done, or fails the run.
const (
	Retry Settlement = "retry"
	Done  Settlement = "done"
	Fail  Settlement = "fail"
)

// Type implements [Payload].
func (*AttemptStarted) Type() string      { return "attempt.started" }
func (*AttemptFinished) Type() string     { return "attempt.finished" }
func (*EffectRefused) Type() string       { return "effect.refused" }
func (*SettlementRequested) Type() string { return "settlement.requested" }
func (*AttemptSettled) Type() string      { return "attempt.settled" }
