package event

// An attempt at a declared step has one effect, which its own two events hold. An
// attempt whose effects an agent chooses starts with none, and has these two for each.

// EffectStarted is the intent to do what an agent asked for. With Refusal set,
// policy said no: nothing was done, no outcome follows, and the attempt goes on.
type EffectStarted struct {
	Attempt int `json:"attempt"`
	// Number counts from 1 within the attempt.
	Number int `json:"number"`
	// Tool is what the agent called, and Input its arguments.
	Tool  string  `json:"tool"`
	Input *Stream `json:"input,omitzero"`
	// Effect is the part of the call that policy judges, if it has one.
	Effect Effect `json:"effect,omitzero"`
	Facts  *Facts `json:"facts,omitzero"`
	// Outside says that it is carried out beyond the sandbox, as by an MCP server.
	Outside bool   `json:"outside,omitzero"`
	Refusal string `json:"refusal,omitempty"`
}

// EffectFinished is the outcome of one such effect.
type EffectFinished struct {
	Attempt    int     `json:"attempt"`
	Number     int     `json:"number"`
	DurationMS int64   `json:"duration_ms"`
	Failed     bool    `json:"failed,omitzero"`
	Output     *Stream `json:"output,omitzero"`
	// Tree is the worktree after an effect that changed it. Only the attempt's own
	// outcome can make that the run's tree.
	Tree    string   `json:"tree,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Undone says that policy did not allow the changes, so there is no Tree.
	Undone bool `json:"undone,omitzero"`
}

// Type implements [Payload].
func (*EffectStarted) Type() string  { return "effect.started" }
func (*EffectFinished) Type() string { return "effect.finished" }
