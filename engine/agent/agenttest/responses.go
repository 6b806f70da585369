package agenttest

import (
	"fmt"
	"strings"
)

// responses is OpenAI's Responses API. A tool named "space.name" is in a namespace,
// and "apply_patch" takes free text, as Codex offers them.
func responses(id string, r Reply) (string, string) {
	var text, rest stream
	text.send("response.created", `{"type":"response.created","response":{"id":%s,"created_at":1,"model":"scripted"}}`, "resp_"+id)
	item := func(s *stream, stage string, index int, format string, args ...any) {
		name := "response.output_item." + stage
		s.send(name, `{"type":%s,"output_index":%d,"item":`+format+`}`, append([]any{name, index}, args...)...)
	}
	if r.Text != "" {
		const message = `{"type":"message","role":"assistant","id":%s,"content":[{"type":"output_text","text":%s,"annotations":[]}]}`
		item(&text, "added", 0, message, "msg_"+id, "")
		for _, piece := range halves(r.Text) {
			text.send("response.output_text.delta", `{"type":"response.output_text.delta","item_id":%s,"output_index":0,"content_index":0,"delta":%s}`, "msg_"+id, piece)
		}
		item(&rest, "done", 0, message, "msg_"+id, r.Text)
	}
	for i, c := range r.Calls {
		call := fmt.Sprint("call_", id, "_", i)
		for _, stage := range []string{"added", "done"} {
			const fields = `{"id":%s,"call_id":%s,"status":"completed",`
			switch space, name, spaced := strings.Cut(c.Tool, "."); {
			case spaced:
				item(&rest, stage, i+1, fields+`"type":"function_call","namespace":%s,"name":%s,"arguments":%s}`, "fc_"+call, call, space, name, c.Arguments)
			case c.Tool == "apply_patch":
				item(&rest, stage, i+1, fields+`"type":"custom_tool_call","name":%s,"input":%s}`, "ctc_"+call, call, c.Tool, c.Arguments)
			default:
				item(&rest, stage, i+1, fields+`"type":"function_call","name":%s,"arguments":%s}`, "fc_"+call, call, c.Tool, c.Arguments)
			}
		}
	}
	rest.send("response.completed", `{"type":"response.completed","response":{"id":%s,"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}}`,
		"resp_"+id, InputTokens, OutputTokens, InputTokens+OutputTokens)
	return text.String(), rest.String()
}
