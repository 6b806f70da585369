package event

import "example.com/docket/ledger/chain"

// Fixture says that no live model was called in a run.
type Fixture struct {
	// Replay names the run whose recorded answers stand in for the models'.
	Replay string `json:"replay,omitempty"`
}

// A Model is one that a run has called.
type Model struct {
	Provider string `json:"provider"`
	Name     string `json:"model"`
}

// PacketGiven is the manifest of what an agent was given.
type PacketGiven struct {
	Attempt int `json:"attempt"`
	// Agent is the provider's name, and Kind its type.
	Agent string       `json:"agent"`
	Kind  string       `json:"kind"`
	Files []PacketFile `json:"files"`
}

// FixtureKind is the type of the provider that calls no model.
const FixtureKind = "fixture"

// A PacketFile is one part of an agent's brief, such as its prompt.
type PacketFile struct {
	Name    string  `json:"name"`
	Content *Stream `json:"content"`
}

// ModelCalled is the intent to send a request to a model.
type ModelCalled struct {
	Attempt int `json:"attempt"`
	// Number counts from 1 within the attempt.
	Number   int    `json:"number"`
	Provider string `json:"provider"`
	Model    string `json:"model,omitempty"`
	Path     string `json:"path"`
	// The redacted request has this hash. It is its Spans, joined.
	SHA256 chain.Hash `json:"sha256"`
	Spans  []Span     `json:"spans,omitempty"`
	// Text holds what no earlier request of the attempt held.
	Text *Stream `json:"text,omitzero"`
}

// A Span is Length bytes of an earlier call's request, from Offset. With no Call,
// it is the next Length bytes of the new text.
type Span struct {
	Call   int `json:"call,omitzero"`
	Offset int `json:"offset,omitzero"`
	Length int `json:"length"`
}

// ModelAnswered is the outcome of a model call.
type ModelAnswered struct {
	Attempt    int   `json:"attempt"`
	Number     int   `json:"number"`
	DurationMS int64 `json:"duration_ms"`
	// Status is HTTP's, and absent if there was no response.
	Status      int     `json:"status,omitzero"`
	ContentType string  `json:"content_type,omitempty"`
	Body        *Stream `json:"body,omitzero"`
	// Fault says why the body is not whole.
	Fault        string `json:"fault,omitempty"`
	InputTokens  int64  `json:"input_tokens,omitzero"`
	OutputTokens int64  `json:"output_tokens,omitzero"`
	// Estimated says that the provider reported no usage, so sizes stand in for it.
	Estimated bool `json:"estimated,omitzero"`
}

// Whole reports whether the model answered in full.
func (a *ModelAnswered) Whole() bool { return a.Status == 200 && a.Fault == "" }

// ProviderDropped says that an attempt went on without a pool's member, or without an MCP server.
type ProviderDropped struct {
	Attempt int    `json:"attempt"`
	Name    string `json:"name"`
	// Pool is absent for an MCP server.
	Pool    string `json:"pool,omitempty"`
	Class   string `json:"class,omitempty"`
	Message string `json:"message"`
	// RestMS is how long the member is left alone. Without it, the member is retired.
	RestMS int64 `json:"rest_ms,omitzero"`
}

// Type implements [Payload].
func (*PacketGiven) Type() string     { return "packet.given" }
func (*ModelCalled) Type() string     { return "model.called" }
func (*ModelAnswered) Type() string   { return "model.answered" }
func (*ProviderDropped) Type() string { return "provider.dropped" }
