package hosted

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// openAI speaks Chat Completions.
type openAI struct{}

type openAIRequest struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens int64           `json:"max_completion_tokens,omitzero"`
	Thinking  jsontext.Value  `json:"thinking,omitzero"`
	Tools     []openAICall    `json:"tools,omitempty"`
	Messages  []openAIMessage `json:"messages"`
}

type openAIMessage struct {
	Role    string       `json:"role"`
	Content string       `json:"content,omitempty"`
	Refusal string       `json:"refusal,omitempty"`
	Calls   []openAICall `json:"tool_calls,omitempty"`
	CallID  string       `json:"tool_call_id,omitempty"`
}

// openAICall is the shape of a tool's declaration, of a call, and of a piece of one.
type openAICall struct {
	Index    *int           `json:"index,omitzero"`
	ID       string         `json:"id,omitempty"`
	Type     string         `json:"type"`
	Function openAIFunction `json:"function"`
}

type openAIFunction struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	Arguments   string         `json:"arguments,omitempty"`
}

func (openAI) request(a *Agent, maxOutput int64) (string, any) {
	r := openAIRequest{Model: a.config.Model, Stream: true, MaxTokens: maxOutput}
	r.StreamOptions.IncludeUsage = true
	if a.config.NoReasoning {
		r.Thinking = jsontext.Value(`{"type":"disabled"}`)
	}
	for _, tool := range a.tools {
		r.Tools = append(r.Tools, openAICall{Type: "function", Function: openAIFunction{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema}})
	}
	if a.config.Instructions != "" {
		r.Messages = append(r.Messages, openAIMessage{Role: "system", Content: a.config.Instructions})
	}
	for _, m := range a.history {
		if m.prompt != "" {
			r.Messages = append(r.Messages, openAIMessage{Role: "user", Content: m.prompt})
		}
		if m.answer != nil {
			said := openAIMessage{Role: "assistant", Content: m.answer.text.String()}
			for _, c := range m.answer.calls {
				arguments, _ := c.object()
				said.Calls = append(said.Calls, openAICall{ID: c.id, Type: "function", Function: openAIFunction{Name: c.name, Arguments: string(arguments)}})
			}
			r.Messages = append(r.Messages, said)
		}
		for _, result := range m.results {
			r.Messages = append(r.Messages, openAIMessage{Role: "tool", CallID: result.id, Content: result.Text})
		}
	}
	return "/chat/completions", r
}

func (openAI) read(data []byte, into *answer) (string, error) {
	var chunk struct {
		Error   jsontext.Value `json:"error"`
		Choices []struct {
			Delta   openAIMessage  `json:"delta"`
			Message *openAIMessage `json:"message"`
			Finish  string         `json:"finish_reason"`
		} `json:"choices"`
	}
	if err := cmp.Or(json.Unmarshal(data, &chunk, lenient), streamError(chunk.Error, data)); err != nil || len(chunk.Choices) == 0 {
		return "", err
	}
	choice := chunk.Choices[0]
	piece := cmp.Or(choice.Message, &choice.Delta)
	for _, part := range piece.Calls {
		// Some compatible servers number every call 0, or none, and tell them apart by id.
		i := len(into.calls) - 1
		if part.Index != nil && *part.Index >= 0 {
			i = *part.Index
		}
		if i < 0 || i >= len(into.calls) || part.ID != "" && part.ID != into.calls[i].id {
			i = len(into.calls)
			into.calls = append(into.calls, call{id: cmp.Or(part.ID, fmt.Sprint("call_", i))})
		}
		c := &into.calls[i]
		c.name, c.arguments = cmp.Or(c.name, part.Function.Name), append(c.arguments, part.Function.Arguments...)
	}
	if into.ended = into.ended || choice.Finish != ""; choice.Finish == "length" || choice.Finish == "content_filter" {
		into.cut = choice.Finish
	}
	if piece.Refusal != "" {
		into.cut = "refusal"
	}
	return piece.Content + piece.Refusal, nil
}
