package event

import "example.com/docket/ledger/chain"

// A Subject is what an approval is about. With no Step, it is the plan's grants.
type Subject struct {
	Plan chain.Hash `json:"plan"`
	Step string     `json:"step,omitempty"`
	Tree string     `json:"tree"`
}

// ApprovalRequested makes the run wait for a person.
type ApprovalRequested struct {
	Subject
}

// An Answer is a person's reply to the open request. The event's actor gave it.
type Answer struct {
	Subject
	// Via is how a local user gave it.
	Via    Via    `json:"via"`
	Reason string `json:"reason,omitempty"`
	// Signature is an armored SSH signature over the request. Without one, the
	// answer is only the word of whoever could write to the ledger.
	Signature string `json:"signature,omitempty"`
}

// Via is the way in which an answer reached Docket.
type Via string

// An answer is typed at a prompt, given ahead by a flag of run, or given by a command.
const (
	ViaPrompt  Via = "prompt"
	ViaFlag    Via = "flag"
	ViaDigest  Via = "plan-digest"
	ViaCommand Via = "command"
)

// ApprovalGranted lets the run go on.
type ApprovalGranted struct {
	Answer
}

// ApprovalRejected fails the run.
type ApprovalRejected struct {
	Answer
}

// Type implements [Payload].
func (*ApprovalRequested) Type() string { return "approval.requested" }
func (*ApprovalGranted) Type() string   { return "approval.granted" }
func (*ApprovalRejected) Type() string  { return "approval.rejected" }
