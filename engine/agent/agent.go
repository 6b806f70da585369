// Package agent defines what Docket asks of any agent: a hosted model, an agent
// program, or a pool of them. Its subpackages need nothing else of Docket's.
package agent

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// An Agent is one conversation. It takes one turn at a time.
type Agent interface {
	// Turn gives the agent a prompt and lets it work until it has answered. If ctx
	// ends, the error is ctx's. A provider's failure is an [*Error].
	Turn(ctx context.Context, t Turn) (Reply, error)
	// Close ends the agent and whatever it started. It may be called again.
	Close() error
}

// A Turn is one prompt.
type Turn struct {
	Prompt string
	// Watch, if set, is told of each piece of output as it appears, in order.
	Watch func(Update)
}

// Report passes an update to the turn's watcher.
func (t *Turn) Report(u Update) {
	if t.Watch != nil {
		t.Watch(u)
	}
}

// An Update is a piece of the agent's text, or the name of a tool that it uses.
type Update struct {
	Text string
	Tool string
}

// A Reply is what the agent said last in a turn, and what the turn cost.
type Reply struct {
	Text  string
	Usage Usage
}

// Usage counts tokens. Input includes those read from or written to a cache, and
// Output those spent on reasoning.
type Usage struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// Total is what counts against a budget.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Plus adds two counts.
func (u Usage) Plus(v Usage) Usage { return Usage{u.Input + v.Input, u.Output + v.Output} }

// A Tool is something that an agent can call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of its arguments, an object.
	Schema jsontext.Value `json:"schema"`
}

// A Call is an agent's use of a tool.
type Call struct {
	Tool string
	// Arguments is as the agent wrote it, and so may not be JSON at all.
	Arguments []byte
}

// A Result goes back to the agent.
type Result struct {
	Text string
	// Failed marks a refusal, or a tool's own failure. The agent may try something else.
	Failed bool
}

// A Toolbox holds the tools that an agent is offered.
type Toolbox interface {
	Tools(ctx context.Context) ([]Tool, error)
	// Call returns an error only to end the turn.
	Call(ctx context.Context, c Call) (Result, error)
}
