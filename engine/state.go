// Package engine holds the rules of a run, and nothing that acts.
//
// [Apply] folds one event into a [State], or refuses it. It guards every event
// before it is written and again when a verifier replays it. [Decide] says what
// a runner should do next. Both are pure: times and results are inputs.
package engine

import (
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

// Status is where a run stands.
type Status string

// The statuses of a run. The log never says Interrupted: that is Running with
// nobody holding the run's lock.
const (
	Waiting     Status = "waiting"
	Running     Status = "running"
	Paused      Status = "paused"
	Interrupted Status = "interrupted"
	Failed      Status = "failed"
	Completed   Status = "completed"
	Cancelled   Status = "cancelled"
)

// Statuses lists every status.
var Statuses = []Status{Waiting, Running, Paused, Interrupted, Failed, Completed, Cancelled}

// Ended reports whether the chain is closed to further events.
func (s Status) Ended() bool { return s == Completed || s == Cancelled }

// Finished reports whether the run has an answer, even one that repair may change.
func (s Status) Finished() bool { return s.Ended() || s == Failed }

// State is the fold of a run's events. The zero State is a run not yet opened.
// Only [Apply] changes it, and its size does not grow with the number of attempts.
type State struct {
	Run       string
	Head      chain.Head
	Opened    *event.RunOpened
	Plan      *missions.Plan
	Initiator string
	// Authors started this run or one that it builds on, or edited the change.
	Authors   []string
	OpenedAt  time.Time
	UpdatedAt time.Time
	// WorkedAt is when the run itself last had cause to write in its workspace.
	WorkedAt time.Time

	Status Status
	// Failure is set from the first failure on, while other attempts drain.
	Failure *event.Failure
	// FailedOutcome is the outcome that Failure came from, if it came from one.
	FailedOutcome *event.AttemptFinished
	// Tree is the last good tree, and at the end the result.
	Tree     string
	Sandbox  event.Sandbox
	Exposure event.Exposure
	// Stage is what the workspace is prepared for, if anything.
	Stage   event.Stage
	Outputs []event.Output
	// Work holds the artifacts, if the plan has contracts.
	Work *Work

	// Open holds the attempts that have an intent and no outcome.
	Open []Attempt
	// Unsettled holds those that did not succeed and may have reached the outside.
	Unsettled []Attempt
	// Question is the approval being waited for.
	Question  *Question
	Approvals []Approval
	// Pause and Cancel are requests that the runner has yet to honour.
	Pause  *event.PauseRequested
	Cancel *Cancellation

	Attempts int
	Repairs  int
	// ToolCalls counts what agents asked for, allowed or not.
	ToolCalls int
	// Tokens counts those of the Models, in and out.
	Tokens int64
	Models []event.Model
	// Programs holds each different way in which an agent program was launched.
	Programs []*event.ProgramLaunched
	// Feedback is set from a repair until the agent that it goes to has succeeded.
	Feedback *Feedback
	// SpentMS is working time. Attempts that overlap count once.
	SpentMS int64
	// ChecksPassed counts the checks, in order, that have passed on Tree.
	ChecksPassed int
	// LeftByChecks is Tree with the files that passing checks added, if they added any.
	LeftByChecks string

	approved   bool
	inquiry    *inquiry
	toolTurns  int
	pauseAfter string
	setupDone  int
	steps      graph
}

// A Cancellation says who asked for a run to end, and why.
type Cancellation struct {
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
}

// A Task is one entry of a plan.
type Task struct {
	Phase event.Phase
	Index int
}

// An Attempt is one try at a task.
type Attempt struct {
	Task Task
	*event.AttemptStarted
	// Effects counts those that an agent has asked for.
	Effects    int
	ModelCalls int
	// Advanced says that its session has declared the step done.
	Advanced bool

	watched
	since      int64
	unfinished []int
	unanswered []int
	// exposed lists the effects that could reach outside the sandbox.
	exposed       []int
	answered      bool // by a model, since the last call
	goesOn        bool // from its recorded turns
	spentBeforeMS int64
}

// Step returns the plan's entry for t.
func (s *State) Step(t Task) *missions.Step {
	switch t.Phase {
	case event.Setup:
		return &s.Plan.Setup[t.Index]
	case event.Check:
		return &s.Plan.Checks[t.Index]
	}
	return &s.Plan.Steps[t.Index]
}

// StepDone reports whether the plan's step at index needs no more work.
func (s *State) StepDone(index int) bool { return s.steps.nodes[index].done }

// Timeout returns how long an attempt may take: its step's timeout, or what is
// left of the run's budget if that is less.
func (s *State) Timeout(a Attempt) time.Duration {
	limit := s.stepTimeoutMS(a.Task)
	if budget := s.Plan.Budgets.MaxDurationMS; budget > 0 {
		limit = min(limit, budget-a.spentBeforeMS)
	}
	return time.Duration(limit) * time.Millisecond
}

func (s *State) stepTimeoutMS(t Task) int64 {
	if own := s.Step(t).TimeoutMS; own > 0 {
		return own
	}
	return s.Plan.Budgets.StepTimeoutMS
}
