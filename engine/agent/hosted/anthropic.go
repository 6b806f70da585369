package hosted

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// anthropic speaks the Messages API.
type anthropic struct{}

// anthropicMaxTokens stands in for a limit, which that API requires.
const anthropicMaxTokens = 32_000

type anthropicRequest struct {
	Model     string             `json:"model"`
	Stream    bool               `json:"stream"`
	MaxTokens int64              `json:"max_tokens"`
	System    string             `json:"system,omitempty"`
	Tools     []anthropicTool    `json:"tools,omitempty"`
	Messages  []anthropicMessage `json:"messages"`
}

type anthropicTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"input_schema"`
}

type anthropicMessage struct {
	Role    string           `json:"role"`
	Content []anthropicBlock `json:"content"`
}

type anthropicBlock struct {
	Type    string         `json:"type"`
	Text    string         `json:"text,omitempty"`
	ID      string         `json:"id,omitempty"`
	Name    string         `json:"name,omitempty"`
	Input   jsontext.Value `json:"input,omitzero"`
	CallID  string         `json:"tool_use_id,omitempty"`
	Content string         `json:"content,omitempty"`
	IsError bool           `json:"is_error,omitzero"`
	Cache   jsontext.Value `json:"cache_control,omitzero"`
}

func (anthropic) request(a *Agent, maxOutput int64) (string, any) {
	r := anthropicRequest{
		Model: a.config.Model, Stream: true, System: a.config.Instructions,
		MaxTokens: min(cmp.Or(maxOutput, anthropicMaxTokens), anthropicMaxTokens),
	}
	for _, tool := range a.tools {
		r.Tools = append(r.Tools, anthropicTool(tool))
	}
	for _, m := range a.history {
		next := anthropicMessage{Role: "user"}
		text := m.prompt
		if m.answer != nil {
			next.Role, text = "assistant", m.answer.text.String()
		}
		if strings.TrimSpace(text) != "" {
			next.Content = append(next.Content, anthropicBlock{Type: "text", Text: text})
		}
		for i := 0; m.answer != nil && i < len(m.answer.calls); i++ {
			c := &m.answer.calls[i]
			input, _ := c.object()
			next.Content = append(next.Content, anthropicBlock{Type: "tool_use", ID: c.id, Name: c.name, Input: input})
		}
		for _, result := range m.results {
			next.Content = append(next.Content, anthropicBlock{Type: "tool_result", CallID: result.id, Content: result.Text, IsError: result.Failed})
		}
		r.Messages = append(r.Messages, next)
	}
	// The next request repeats all of this one, and a cached token costs a tenth.
	if last := r.Messages[len(r.Messages)-1].Content; len(last) > 0 && len(a.tools) > 0 {
		last[len(last)-1].Cache = jsontext.Value(`{"type":"ephemeral"}`)
	}
	return "/v1/messages", r
}

func (anthropic) read(data []byte, into *answer) (text string, err error) {
	var e struct {
		Type  string         `json:"type"`
		Error jsontext.Value `json:"error"`
		Block anthropicBlock `json:"content_block"`
		Delta struct {
			Text       string `json:"text"`
			JSON       string `json:"partial_json"`
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
		// These two are of a reply that was not streamed.
		Content    []anthropicBlock `json:"content"`
		StopReason string           `json:"stop_reason"`
	}
	if err := cmp.Or(json.Unmarshal(data, &e, lenient), streamError(e.Error, data)); err != nil {
		return "", err
	}
	for _, block := range append(e.Content, e.Block) {
		if text += block.Text; block.Type == "tool_use" {
			c := call{id: block.ID, name: block.Name}
			// A stream starts each call with {} and sends the real arguments in pieces.
			if string(block.Input) != "{}" {
				c.arguments = block.Input
			}
			into.calls = append(into.calls, c)
		}
	}
	if n := len(into.calls); n > 0 {
		into.calls[n-1].arguments = append(into.calls[n-1].arguments, e.Delta.JSON...)
	}
	switch stop := cmp.Or(e.Delta.StopReason, e.StopReason); stop {
	case "max_tokens", "refusal", "model_context_window_exceeded":
		into.cut = stop
	}
	into.ended = into.ended || e.Type == "message_stop"
	return text + e.Delta.Text, nil
}
