package agent

import (
	"bytes"

	"github.com/go-json-experiment/json"
)

// counts has the names that the vendors give their token counts.
type counts struct {
	Prompt     int64 `json:"prompt_tokens"` // OpenAI chat
	Completion int64 `json:"completion_tokens"`

	Input      int64 `json:"input_tokens"` // OpenAI responses, and Anthropic, which counts the cache apart
	Output     int64 `json:"output_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`

	GeminiPrompt     int64 `json:"promptTokenCount"`
	GeminiCandidates int64 `json:"candidatesTokenCount"`
	GeminiThoughts   int64 `json:"thoughtsTokenCount"`
}

// Note takes in the counts that one JSON reply, or one event of a stream, holds.
// A stream repeats running totals, so the highest stands.
func (u *Usage) Note(data []byte) {
	if !bytes.Contains(data, []byte(`"usage`)) {
		return
	}
	type holder struct {
		Usage  counts `json:"usage"`
		Gemini counts `json:"usageMetadata"`
	}
	var v struct {
		holder
		Message  holder `json:"message"`
		Response holder `json:"response"`
	}
	if json.Unmarshal(data, &v) != nil {
		return
	}
	for _, c := range []counts{v.Usage, v.Gemini, v.Message.Usage, v.Response.Usage, v.Response.Gemini} {
		u.Input = max(u.Input, c.Prompt, c.Input+c.CacheWrite+c.CacheRead, c.GeminiPrompt)
		u.Output = max(u.Output, c.Completion, c.Output, c.GeminiCandidates+c.GeminiThoughts)
	}
}
