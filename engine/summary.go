package engine

import (
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

// A Summary is what a listing says about a run.
type Summary struct {
	Run        string             `json:"run"`
	Name       string             `json:"name"`
	Kind       event.Kind         `json:"kind"`
	State      Status             `json:"state"`
	Failure    *event.Failure     `json:"failure"`
	Base       string             `json:"base"`
	Tree       string             `json:"tree"`
	Sandbox    string             `json:"sandbox"`
	Events     int64              `json:"events"`
	Head       chain.Hash         `json:"head"`
	Plan       chain.Hash         `json:"plan"`
	Workspace  missions.Workspace `json:"workspace"`
	Repository event.Repository   `json:"repository"`
	Parent     string             `json:"parent,omitempty"`
	Initiator  string             `json:"initiator"`
	Opened     time.Time          `json:"opened"`
	Updated    time.Time          `json:"updated"`
	DurationMS int64              `json:"duration_ms"`
	Tokens     int64              `json:"tokens"`
	Attempts   int                `json:"attempts"`
	Repairs    int                `json:"repairs"`
	CanRepair  bool               `json:"can_repair,omitzero"`
	Question   *Question          `json:"question,omitzero"`
	Unsettled  []string           `json:"unsettled,omitempty"`
	Cancelled  *Cancellation      `json:"cancelled,omitzero"`
	// Resting says that a waiting run has no step to start, and needs no answer.
	Resting bool `json:"resting,omitzero"`
}

// Summary folds an opened run down to one row.
func (s *State) Summary() Summary {
	row := Summary{
		Run: s.Run, Name: s.Plan.Name, Kind: s.Opened.Kind, State: s.Status, Failure: s.Failure,
		Base: s.Opened.Base, Tree: s.Tree, Sandbox: s.Sandbox.Name, Events: s.Head.Seq, Head: s.Head.Hash,
		Plan: s.Opened.Plan.Digest, Workspace: s.Plan.Workspace, Repository: s.Opened.Repository,
		Initiator: s.Initiator, Opened: s.OpenedAt, Updated: s.UpdatedAt, DurationMS: s.SpentMS,
		Tokens: s.Tokens, Attempts: s.Attempts, Repairs: s.Repairs, CanRepair: s.Repairable() == nil, Question: s.Question, Cancelled: s.Cancel,
		Resting: s.Resting(),
	}
	if s.Opened.Parent != nil {
		row.Parent = s.Opened.Parent.Run
	}
	for _, a := range s.Unsettled {
		row.Unsettled = append(row.Unsettled, a.Step)
	}
	return row
}

// A Leaf is a run's entry in the log of runs, made when it opens, each time it
// stops, and when it is exported or pruned.
type Leaf struct {
	Run    string     `json:"run"`
	State  Status     `json:"state"`
	Events int64      `json:"events"`
	Head   chain.Hash `json:"head"`
	Time   time.Time  `json:"time"`
	// Statement and Key are set in the leaf of an export: the SHA-256 of what was
	// signed, and the fingerprint of the key that signed it.
	Statement chain.Hash `json:"statement,omitzero"`
	Key       string     `json:"key,omitempty"`
}

// Leaf returns the entry for the run as it now stands.
func (s *State) Leaf() Leaf {
	return Leaf{Run: s.Run, State: s.Status, Events: s.Head.Seq, Head: s.Head.Hash, Time: s.UpdatedAt}
}
