// Package hook speaks the hook protocol of Claude Code and Codex: it reads an
// event, finds the facts of a tool call, decides on it, and says how to record it.
// It also registers Docket in those clients' settings.
package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
	"example.com/docket/policy"
	"example.com/docket/policy/shell"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Client is an agent program that calls hooks.
type Client string

// The clients, by their names on the command line.
const (
	Claude Client = "claude"
	Codex  Client = "codex"
)

// Clients lists them all.
func Clients() []Client { return []Client{Claude, Codex} }

// The events that Docket takes part in.
const (
	PromptSubmitted = "UserPromptSubmit"
	BeforeTool      = "PreToolUse"
	AfterTool       = "PostToolUse"
	ToolFailed      = "PostToolUseFailure"
	TurnEnded       = "Stop"
	SessionEnded    = "SessionEnd"
)

// MaxInputBytes bounds one event.
const MaxInputBytes = 64 << 20

// An Input is one event. The clients send more fields, which are ignored.
type Input struct {
	Event    string         `json:"hook_event_name"`
	Session  string         `json:"session_id"`
	Cwd      string         `json:"cwd"`
	Prompt   string         `json:"prompt"`
	Tool     string         `json:"tool_name"`
	Call     string         `json:"tool_use_id"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`
	Error    string         `json:"error"`
	Reply    string         `json:"last_assistant_message"`
}

// lenient lets through the half of a surrogate pair that JavaScript leaves when it cuts text.
var lenient = jsontext.AllowInvalidUTF8(true)

// Read reads one event. Its errors never quote it.
func Read(r io.Reader) (in Input, err error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxInputBytes+1))
	switch {
	case err != nil:
		return in, fmt.Errorf("read the event: %w", err)
	case len(data) > MaxInputBytes:
		return in, errors.New("the event is larger than 64 MiB")
	case json.Unmarshal(data, &in, lenient) != nil || in.Event == "":
		return Input{}, errors.New("standard input is not a hook event in JSON")
	}
	return in, nil
}

// A Call is what is known of a tool call before it runs.
type Call struct {
	// Command is the shell string, if the tool runs one.
	Command string
	// Facts is nil for a tool that neither runs commands nor names files.
	Facts *shell.Facts
}

// Analyze finds the facts of the event's tool call.
func (in Input) Analyze(context shell.Context) (Call, error) {
	kind := shell.Write
	switch in.Tool {
	case "Read", "Grep", "Glob":
		kind = shell.Read
	case "Bash", "Monitor", "PowerShell", "apply_patch", "Write", "Edit", "MultiEdit", "NotebookEdit":
	default:
		return Call{}, nil
	}
	var args struct {
		Command  string `json:"command"`
		File     string `json:"file_path"`
		Notebook string `json:"notebook_path"`
		Path     string `json:"path"`
	}
	if json.Unmarshal(in.Input, &args, lenient) != nil {
		return Call{}, fmt.Errorf("the input of %s is not as its client documents it", in.Tool)
	}
	switch file := cmp.Or(args.File, args.Notebook, args.Path); {
	case in.Tool == "apply_patch":
		if paths := shell.PatchPaths(args.Command); len(paths) > 0 {
			return Call{Facts: shell.Touch(in.Tool, paths, context)}, nil
		}
	case args.Command != "":
		if in.Tool == "PowerShell" {
			context.Shell = "pwsh"
		}
		return Call{args.Command, shell.Analyze(args.Command, context)}, nil
	case in.Tool == "Monitor": // of something other than a command
		return Call{}, nil
	case file != "" || kind == shell.Read:
		return Call{Facts: shell.Touch(in.Tool, map[shell.Kind][]string{kind: {cmp.Or(file, ".")}}, context)}, nil
	}
	return Call{}, fmt.Errorf("the input of %s names no command or file", in.Tool)
}

// A Decision is a verdict with its reason. The zero value leaves the call to the client.
type Decision struct {
	Verdict event.Verdict
	Reason  string
}

// For returns the decision as the client can carry it out. Codex would run a
// command that it was told to ask about.
func (d Decision) For(client Client) Decision {
	if client != Codex || d.Verdict != event.Ask {
		return d
	}
	return Decision{event.Deny, d.Reason + " This needs a person's approval, which a Codex hook cannot ask for. " +
		"Ask the user to do it themselves, or to change [hook] in docket.toml and run `docket trust`."}
}

// Answer writes the reply to a PreToolUse event, or nothing if there is nothing to say.
func Answer(w io.Writer, client Client, call Call, d Decision) error {
	var out struct {
		Event    string        `json:"hookEventName"`
		Verdict  event.Verdict `json:"permissionDecision,omitempty"`
		Reason   string        `json:"permissionDecisionReason,omitempty"`
		Informed string        `json:"additionalContext,omitempty"`
	}
	// Codex takes "allow" only with a rewritten input, and goes ahead without it.
	if out.Event = BeforeTool; client != Codex || d.Verdict != event.Allow {
		out.Verdict, out.Reason = d.Verdict, d.Reason
	}
	// An editor's own arguments already say which file it touches.
	if f := call.Facts; f != nil && !f.Harmless() && (call.Command != "" || len(f.Flags()) > 0) {
		lines := []string{"Docket's analysis of this call:"}
		for _, line := range f.Lines() {
			lines = append(lines, plain.Clip(plain.Line(line), maxLineBytes))
		}
		out.Informed = strings.Join(lines, "\n")
	}
	if out.Verdict == "" && out.Informed == "" {
		return nil
	}
	return json.MarshalEncode(jsontext.NewEncoder(w, lenient), map[string]any{"hookSpecificOutput": out})
}

const maxLineBytes = 1000

// shellQuoted spells a program's path for the shell that a client starts hooks with.
func shellQuoted(program string) string { return policy.Quote([]string{program}) }
