package provider

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/acp"
	"example.com/docket/engine/gateway"
	"example.com/docket/policy"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Action is a use of one of a program's own tools, as the program told of it.
type Action struct {
	// ID is the program's own.
	ID, Tool string
	Input    []byte
	// Command is the shell string, if it runs one.
	Command string
	// Writes lists the files that it says it will change.
	Writes []string
}

// actions puts each call to the witness once, whether it comes by hook, by a
// request for permission, or both.
type actions struct {
	witness Witness
	// before comes ahead of each report.
	before func() error
	abort  func(error)

	mu    sync.Mutex
	asked map[string]answered
}

type answered struct {
	Action
	refusal string
}

var lenient = jsontext.AllowInvalidUTF8(true)

// actionOf reads the arguments by the names that the four programs use.
func actionOf(id, tool string, input jsontext.Value) Action {
	a := Action{ID: id, Tool: tool, Input: input}
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(input, &fields, lenient) // it may be anything
	text := func(names ...string) (value string) {
		for _, name := range names {
			var argv []string
			if json.Unmarshal(fields[name], &value, lenient) == nil && value != "" {
				return value
			} else if json.Unmarshal(fields[name], &argv, lenient) == nil && len(argv) > 0 {
				return policy.Quote(argv)
			}
		}
		return ""
	}
	switch strings.ToLower(tool) {
	case "apply_patch":
		for line := range strings.Lines(text("command", "input", "patchText")) {
			for _, verb := range []string{"Add File", "Update File", "Delete File", "Move to"} {
				if file, ok := strings.CutPrefix(line, "*** "+verb+": "); ok {
					a.Writes = append(a.Writes, strings.TrimSpace(file))
				}
			}
		}
	case "write", "edit", "multiedit", "notebookedit":
		if file := text("file_path", "notebook_path", "filePath", "filepath"); file != "" {
			a.Writes = []string{file}
		}
	default:
		a.Command = text("command", "cmd")
	}
	return a
}

// reported reads a call that came over ACP. Docket's own tools are recorded
// where they are carried out, so those are no action.
func reported(c acp.ToolCall) (a Action, isAction bool) {
	var mcp struct {
		Server string `json:"server"`
	}
	_ = json.Unmarshal(c.Input, &mcp, lenient) // only Codex's calls have these
	if name, _, ok := strings.Cut(c.ID, "__"); ok && c.Name == "" {
		c.Name = name // Gemini's
	}
	switch {
	case c.Kind != "execute" && isOwnTool(cmp.Or(c.Name, c.Title)), mcp.Server == toolServer && actionOf("", "", c.Input).Command == "":
		return a, false
	case c.Kind == "edit" || c.Kind == "delete" || c.Kind == "move":
		a = actionOf(c.ID, "edit", c.Input)
		for _, l := range c.Locations {
			if !slices.Contains(a.Writes, l.Path) {
				a.Writes = append(a.Writes, l.Path)
			}
		}
	default:
		a = actionOf(c.ID, c.Name, c.Input)
	}
	if a.Tool = cmp.Or(c.Name, c.Kind, "other"); c.Kind == "execute" && c.Input == nil {
		a.Command = c.Title // Gemini sends no arguments
	}
	if a.Input == nil {
		a.Input = []byte(c.Title)
	}
	return a, true
}

func isOwnTool(name string) bool {
	return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(name, "mcp_"), "_"), toolServer+"_")
}

func (s *actions) ask(a Action) (refusal string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, ok := s.asked[a.ID]; ok && (a.Command == "" || a.Command == earlier.Command) {
		return earlier.refusal, nil
	}
	if err = s.before(); err == nil {
		refusal, err = s.witness.Ask(a)
	}
	if err == nil && a.ID != "" {
		s.asked[a.ID] = answered{a, refusal}
	}
	return refusal, err
}

func (s *actions) permit(c acp.ToolCall) (refusal string, err error) {
	if a, isAction := reported(c); isAction {
		return s.ask(a)
	}
	return "", nil
}

// ServeHTTP answers a PreToolUse hook: with no content, or with the refusal.
func (s *actions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		ID    string         `json:"tool_use_id"`
		Tool  string         `json:"tool_name"`
		Input jsontext.Value `json:"tool_input"`
	}
	refusal, err := "", json.UnmarshalRead(io.LimitReader(r.Body, gateway.MaxBodyBytes), &call, lenient)
	if err == nil && !isOwnTool(call.Tool) {
		if refusal, err = s.ask(actionOf(call.ID, call.Tool, call.Input)); err != nil {
			s.abort(err)
		}
	}
	switch {
	case err != nil:
		http.Error(w, "Docket could not judge this call", http.StatusBadRequest)
	case refusal != "":
		http.Error(w, "Refused by Docket: "+refusal, http.StatusForbidden)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *actions) finished(c acp.ToolCall) error {
	a, isAction := reported(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, asked := s.asked[a.ID]
	delete(s.asked, a.ID)
	result := agent.Result{Text: outputOf(c), Failed: c.Status != "completed"}
	// Claude marks so the calls that it threw out before they began.
	neverRan := c.Status == "pending" || c.Status == "" || result.Failed && strings.Contains(result.Text, "<tool_use_error>")
	same := asked && (a.Command == "" || a.Command == earlier.Command)
	if !isAction || same && earlier.refusal != "" && result.Failed || !same && neverRan {
		return nil
	}
	if err := s.before(); err != nil {
		return err
	}
	if same {
		a = earlier.Action
	} else if a.Command == "" && c.Name == "exec_command" {
		a.Command = c.Title // Codex hides a reader's command, which then matches no policy
	}
	return s.witness.Done(a, same && earlier.refusal == "", result)
}

func outputOf(c acp.ToolCall) string {
	text := string(c.Terminal)
	if text != "" || json.Unmarshal(c.Output, &text, lenient) == nil {
		return text
	}
	if c.Output != nil {
		return string(c.Output)
	}
	return string(c.Content)
}
