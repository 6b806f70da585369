package hosted

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// gemini speaks the Gemini API's generateContent.
type gemini struct{}

type geminiRequest struct {
	System     *geminiContent `json:"systemInstruction,omitzero"`
	Tools      []geminiTools  `json:"tools,omitempty"`
	Generation struct {
		MaxTokens int64 `json:"maxOutputTokens,omitzero"`
	} `json:"generationConfig,omitzero"`
	Contents []geminiContent `json:"contents"`
}

type geminiTools struct {
	Functions []geminiTool `json:"functionDeclarations"`
}

type geminiTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"parametersJsonSchema"`
}

type geminiContent struct {
	Role string `json:"role,omitempty"`
	// Parts holds a geminiPart, or the model's own part with its thought signature.
	Parts []any `json:"parts"`
}

type geminiPart struct {
	Text     string          `json:"text,omitempty"`
	Thought  bool            `json:"thought,omitzero"`
	Call     *geminiFunction `json:"functionCall,omitzero"`
	Response *geminiFunction `json:"functionResponse,omitzero"`
}

type geminiFunction struct {
	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name"`
	Arguments jsontext.Value    `json:"args,omitzero"`
	Response  map[string]string `json:"response,omitempty"`
}

func (gemini) request(a *Agent, maxOutput int64) (string, any) {
	var r geminiRequest
	r.Generation.MaxTokens = maxOutput
	if a.config.Instructions != "" {
		r.System = &geminiContent{Parts: []any{geminiPart{Text: a.config.Instructions}}}
	}
	if len(a.tools) > 0 {
		r.Tools = make([]geminiTools, 1)
	}
	for _, tool := range a.tools {
		r.Tools[0].Functions = append(r.Tools[0].Functions, geminiTool(tool))
	}
	for _, m := range a.history {
		next := geminiContent{Role: "user"}
		if m.prompt != "" {
			next.Parts = append(next.Parts, geminiPart{Text: m.prompt})
		}
		for i := 0; m.answer != nil && i < len(m.answer.parts); i++ {
			next.Role, next.Parts = "model", append(next.Parts, m.answer.parts[i])
		}
		for _, result := range m.results {
			key := "output"
			if result.Failed {
				key = "error"
			}
			next.Parts = append(next.Parts, geminiPart{Response: &geminiFunction{ID: result.id, Name: result.name, Response: map[string]string{key: result.Text}}})
		}
		r.Contents = append(r.Contents, next)
	}
	model := url.PathEscape(strings.TrimPrefix(a.config.Model, "models/"))
	return "/v1beta/models/" + model + ":streamGenerateContent?alt=sse", r
}

func (gemini) read(data []byte, into *answer) (text string, err error) {
	var chunk struct {
		Error      jsontext.Value `json:"error"`
		Candidates []struct {
			Content struct {
				Parts []jsontext.Value `json:"parts"`
			} `json:"content"`
			Finish string `json:"finishReason"`
		} `json:"candidates"`
		Feedback struct {
			BlockReason string `json:"blockReason"`
		} `json:"promptFeedback"`
	}
	if err := cmp.Or(json.Unmarshal(data, &chunk, lenient), streamError(chunk.Error, data)); err != nil {
		return "", err
	}
	finish := chunk.Feedback.BlockReason
	for _, candidate := range chunk.Candidates[:min(len(chunk.Candidates), 1)] {
		finish = candidate.Finish
		for _, raw := range candidate.Content.Parts {
			var part geminiPart
			if err := json.Unmarshal(raw, &part, lenient); err != nil {
				return "", err
			}
			if into.parts = append(into.parts, raw); part.Call != nil {
				into.calls = append(into.calls, call{id: part.Call.ID, name: part.Call.Name, arguments: part.Call.Arguments})
			} else if !part.Thought {
				text += part.Text
			}
		}
	}
	if into.ended = into.ended || finish != ""; finish != "" && finish != "STOP" {
		into.cut = finish
	}
	return text, nil
}
