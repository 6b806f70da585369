package agenttest

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A wire renders a reply as one API's stream: up to the end of its text, and the rest.
type wire func(id string, r Reply) (text, rest string)

// wires is keyed by the end of a request's path.
var wires = map[string]wire{
	"/chat/completions":      chatCompletions,
	"/responses":             responses,
	"/v1/messages":           messages,
	":streamGenerateContent": generateContent,
}

type stream struct{ strings.Builder }

// send writes one event. Each %s takes a string, and quotes it.
func (s *stream) send(name, format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			quoted, _ := json.Marshal(text)
			args[i] = quoted
		}
	}
	if name != "" {
		fmt.Fprintf(s, "event: %s\n", name)
	}
	fmt.Fprintf(s, "data: "+format+"\n\n", args...)
}

// halves splits text in two, so that every client has to join pieces.
func halves(text string) []string {
	if runes := []rune(text); len(runes) > 0 {
		return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
	}
	return nil
}

func chatCompletions(id string, r Reply) (string, string) {
	var text, rest stream
	head := `{"id":"chatcmpl-` + id + `","object":"chat.completion.chunk","created":1,"model":"scripted","choices":[`
	text.send("", head+`{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}`)
	for _, piece := range halves(r.Text) {
		text.send("", head+`{"index":0,"delta":{"content":%s},"finish_reason":null}]}`, piece)
	}
	finish := "stop"
	for i, c := range r.Calls {
		finish = "tool_calls"
		rest.send("", head+`{"index":0,"delta":{"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]}}]}`,
			i, fmt.Sprint("call_", id, "_", i), c.Tool)
		for _, piece := range halves(c.Arguments) {
			rest.send("", head+`{"index":0,"delta":{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}}]}`, i, piece)
		}
	}
	rest.send("", head+`{"index":0,"delta":{},"finish_reason":%s}]}`, finish)
	rest.send("", head+`],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`, InputTokens, OutputTokens, InputTokens+OutputTokens)
	rest.send("", "[DONE]")
	return text.String(), rest.String()
}

func messages(id string, r Reply) (string, string) {
	var text, rest stream
	text.send("message_start", `{"type":"message_start","message":{"id":%s,"type":"message","role":"assistant","model":"scripted","content":[],`+
		`"stop_reason":null,"usage":{"input_tokens":%d,"cache_read_input_tokens":40,"output_tokens":1}}}`, "msg_"+id, InputTokens-40)
	index, stop := 0, "end_turn"
	if r.Text != "" {
		text.send("content_block_start", `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`)
		for _, piece := range halves(r.Text) {
			text.send("content_block_delta", `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%s}}`, piece)
		}
		rest.send("content_block_stop", `{"type":"content_block_stop","index":0}`)
		index++
	}
	for _, c := range r.Calls {
		rest.send("content_block_start", `{"type":"content_block_start","index":%d,"content_block":{"type":"tool_use","id":%s,"name":%s,"input":{}}}`,
			index, fmt.Sprint("toolu_", id, "_", index), c.Tool)
		for _, piece := range halves(c.Arguments) {
			rest.send("content_block_delta", `{"type":"content_block_delta","index":%d,"delta":{"type":"input_json_delta","partial_json":%s}}`, index, piece)
		}
		rest.send("content_block_stop", `{"type":"content_block_stop","index":%d}`, index)
		index, stop = index+1, "tool_use"
	}
	rest.send("message_delta", `{"type":"message_delta","delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%d}}`, stop, OutputTokens)
	rest.send("message_stop", `{"type":"message_stop"}`)
	return text.String(), rest.String()
}

func generateContent(id string, r Reply) (string, string) {
	var text, rest stream
	for _, piece := range halves(r.Text) {
		text.send("", `{"responseId":%s,"candidates":[{"index":0,"content":{"role":"model","parts":[{"text":%s}]}}]}`, id, piece)
	}
	var parts []string
	for _, c := range r.Calls {
		// This API's arguments are always JSON, though they need not be an object.
		arguments := []byte(c.Arguments)
		if !json.Valid(arguments) {
			arguments, _ = json.Marshal(c.Arguments)
		}
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s},"thoughtSignature":"c2lnbmVk"}`, c.Tool, arguments))
	}
	rest.send("", `{"responseId":%s,"candidates":[{"index":0,"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		id, []byte(strings.Join(parts, ",")), InputTokens, OutputTokens, InputTokens+OutputTokens)
	return text.String(), rest.String()
}
