package event

// These events tell of what another program says that it did. Docket carried out
// none of it, so they pair up only as well as that program's reports do.

// PromptObserved is what a person said to an agent.
type PromptObserved struct {
	Text *Stream `json:"text,omitzero"`
}

// CallObserved is a tool call that an agent was about to make.
type CallObserved struct {
	// Attempt is absent in an observed run.
	Attempt int `json:"attempt,omitzero"`
	// Call is the agent's own id for it.
	Call  string  `json:"call,omitempty"`
	Tool  string  `json:"tool"`
	Input *Stream `json:"input,omitzero"`
	// Command is the shell string, if the tool runs one.
	Command string `json:"command,omitempty"`
	Facts   *Facts `json:"facts,omitzero"`
	// Scripts gives the SHA-256 that was found for each pinned script that the command names.
	Scripts map[string]string `json:"scripts,omitempty"`
	// Verdict is what Docket told the agent, if it was asked to decide.
	Verdict Verdict `json:"verdict,omitempty"`
	Reason  string  `json:"reason,omitempty"`
}

// Facts say what a call would touch, as far as can be proved without running it.
type Facts struct {
	Read   []string `json:"read,omitempty"`
	Write  []string `json:"write,omitempty"`
	Delete []string `json:"delete,omitempty"`
	// Boundary names the lines that it crosses, such as "external_network".
	Boundary []string `json:"boundary,omitempty"`
	// Unknown holds a code for each thing that could not be proved.
	Unknown []string `json:"unknown,omitempty"`
}

// Verdict is a decision about a call.
type Verdict string

// A call may go ahead, needs a person's word, or may not.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// ReplyTool is the Tool of the result that holds an agent's own words at the end of a turn.
const ReplyTool = "reply"

// ResultObserved is what a tool call gave.
type ResultObserved struct {
	Attempt int     `json:"attempt,omitzero"`
	Call    string  `json:"call,omitempty"`
	Tool    string  `json:"tool"`
	Failed  bool    `json:"failed,omitzero"`
	Output  *Stream `json:"output,omitzero"`
}

// TreeObserved is the repository's files as they were found when a turn ended.
// Anyone may have made the changes.
type TreeObserved struct {
	Tree        string   `json:"tree"`
	Changes     []Change `json:"changes,omitempty"`
	MoreChanges int      `json:"more_changes,omitzero"`
}

// Type implements [Payload].
func (*PromptObserved) Type() string { return "prompt.observed" }
func (*CallObserved) Type() string   { return "call.observed" }
func (*ResultObserved) Type() string { return "result.observed" }
func (*TreeObserved) Type() string   { return "tree.observed" }
