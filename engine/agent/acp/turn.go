package acp

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/agent"
	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A ToolCall is what a program has said so far about one use of a tool.
type ToolCall struct {
	ID    string `json:"toolCallId"`
	Name  string `json:"name"`
	Title string `json:"title"`
	// Kind is the protocol's, such as "read", "edit" or "execute".
	Kind string `json:"kind"`
	// Status is "pending", "in_progress", "completed" or "failed".
	Status    string         `json:"status"`
	Input     jsontext.Value `json:"rawInput"`
	Output    jsontext.Value `json:"rawOutput"`
	Content   jsontext.Value `json:"content"`
	Locations []struct {
		Path string `json:"path"`
	} `json:"locations"`
	// Terminal is what its command printed, from a program that streams that.
	Terminal []byte `json:"-"`
}

func (c *ToolCall) merge(u *ToolCall) {
	c.Name, c.Title = cmp.Or(u.Name, c.Name), cmp.Or(u.Title, c.Title)
	c.Kind, c.Status = cmp.Or(u.Kind, c.Kind), cmp.Or(u.Status, c.Status)
	for into, value := range map[*jsontext.Value]jsontext.Value{&c.Input: u.Input, &c.Output: u.Output, &c.Content: u.Content} {
		if text := string(value); text != "" && text != "null" && text != "{}" && text != "[]" {
			*into = value
		}
	}
	if len(c.Terminal) < MaxReplyBytes {
		c.Terminal = append(c.Terminal, u.Terminal...)
	}
	if len(u.Locations) > 0 {
		c.Locations = u.Locations
	}
}

const (
	// holdBack is how long text waits to be shown. A program's account of an error
	// comes as text just ahead of the error, and is not output.
	holdBack = 200 * time.Millisecond
	// MaxReplyBytes bounds a program's answer, and maxOpenCalls the calls that it has not finished.
	MaxReplyBytes = 16 << 20
	maxOpenCalls  = 4096
)

// A turn gathers what a program says during one prompt.
type turn struct {
	config  *Config
	to      *agent.Turn
	session sdk.SessionId
	abort   context.CancelCauseFunc

	mu       sync.Mutex
	text     strings.Builder // since the last tool call
	held     []byte
	timer    *time.Timer
	calls    map[string]*ToolCall // nil for one that has ended
	open     int
	refusals []string
	over     bool
}

func (t *turn) modelFault() error {
	if t.config.ModelFault == nil {
		return nil
	}
	return t.config.ModelFault()
}

// update takes in a notification. Between turns it is history being replayed.
func (a *Agent) update(params jsontext.Value) {
	var n struct {
		Session sdk.SessionId `json:"sessionId"`
		Update  struct {
			Type string `json:"sessionUpdate"`
			ToolCall
			Meta struct {
				Printed struct {
					Data string `json:"data"`
				} `json:"terminal_output_delta"`
			} `json:"_meta"`
		} `json:"update"`
	}
	t := a.current()
	if t == nil || json.Unmarshal(params, &n, lenient) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch u := &n.Update; {
	case t.over:
	case u.Type == "agent_message_chunk" && n.Session == t.session:
		var block struct {
			Text string `json:"text"`
		}
		if json.Unmarshal(u.Content, &block, lenient) == nil && block.Text != "" && t.modelFault() == nil {
			t.say(block.Text)
		}
	case u.Type == "tool_call", u.Type == "tool_call_update":
		u.Terminal = []byte(u.Meta.Printed.Data)
		if c := t.note(&u.ToolCall); c != nil && (c.Status == "completed" || c.Status == "failed") {
			t.finish(c)
		}
	}
}

func (t *turn) say(text string) {
	if t.text.Len()+len(t.held)+len(text) > MaxReplyBytes {
		t.abort(agent.Failure(agent.InvalidReply, "%s answered with over %d MiB", t.config.Name, MaxReplyBytes>>20))
		return
	}
	t.held, t.refusals = append(t.held, text...), nil
	if t.timer == nil {
		t.timer = time.AfterFunc(holdBack, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.timer = nil
			t.show()
		})
	}
}

func (t *turn) show() {
	if len(t.held) > 0 {
		t.text.Write(t.held)
		t.to.Report(agent.Update{Text: string(t.held)})
		t.held = nil
	}
}

// note returns the call as it now stands, or nil if it had ended.
func (t *turn) note(u *ToolCall) *ToolCall {
	c, known := t.calls[u.ID]
	if !known {
		c = &ToolCall{ID: u.ID}
		t.calls[u.ID] = c
		t.show()
		t.text.Reset()
		t.to.Report(agent.Update{Tool: cmp.Or(u.Name, u.Title, u.Kind, "tool")})
		if t.open++; t.open > maxOpenCalls {
			t.abort(agent.Failure(agent.InvalidReply, "%s has over %d tool calls in progress", t.config.Name, maxOpenCalls))
		}
	}
	if c != nil {
		c.merge(u)
	}
	return c
}

func (t *turn) finish(c *ToolCall) {
	t.calls[c.ID] = nil
	t.open--
	if t.config.Finished != nil {
		if err := t.config.Finished(*c); err != nil {
			t.abort(err)
		}
	}
}

// end reports the calls that are still open. Held text is shown only after a success.
func (t *turn) end(succeeded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if succeeded {
		t.show()
	}
	t.held, t.over = nil, true
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		if c := t.calls[id]; c != nil {
			t.finish(c)
		}
	}
}

// serve answers the program's requests, of which only permission is offered.
func (a *Agent) serve(_ context.Context, method string, params stdjson.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request struct {
		Call    ToolCall `json:"toolCall"`
		Options []struct {
			ID   sdk.PermissionOptionId `json:"optionId"`
			Kind string                 `json:"kind"`
		} `json:"options"`
	}
	if err := json.Unmarshal(params, &request, lenient); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	// Never "always", which would be the last time that it asked.
	answer := "reject_once"
	if t := a.current(); t != nil && t.permit(&request.Call) {
		answer = "allow_once"
	}
	for _, o := range request.Options {
		if o.Kind == answer {
			return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(o.ID)}, nil
		}
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
}

func (t *turn) permit(asked *ToolCall) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return false
	}
	c := cmp.Or(t.note(asked), asked)
	refusal := "no tool is allowed here"
	if t.config.Permit != nil {
		var err error
		if refusal, err = t.config.Permit(*c); err != nil {
			t.abort(err)
			return false
		}
	}
	if refusal != "" {
		t.refusals = append(t.refusals, refusal)
	}
	return refusal == ""
}
