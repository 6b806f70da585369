// Package acptest is a small agent program, for what real ones cannot be made to do.
package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/hosted"
	"example.com/docket/policy/spawn"
	sdk "github.com/coder/acp-go-sdk"
)

// Argument, as a test binary's first, makes [Init] turn it into the program. Those
// after it are quirks: "mute" never answers, "stubborn" outlives its input, and
// "load" or "resume" is the way in which it reattaches.
const Argument = "acp-program"

// Init must be called in TestMain. The program's model is the Anthropic one at
// $ANTHROPIC_BASE_URL. Its tool "sh" asks before it runs a "command", and "sneak"
// does not. $TOOLS_URL tells a command where Docket's tools are. The prompt
// "history" is answered with the requests that it has had, and "flood" at length.
func Init() {
	if len(os.Args) < 2 || os.Args[1] != Argument {
		return
	}
	p := &program{quirks: os.Args[2:], ready: make(chan struct{})}
	p.conn = sdk.NewConnection(p.serve, os.Stdout, os.Stdin)
	close(p.ready)
	if <-p.conn.Done(); slices.Contains(p.quirks, "stubborn") {
		time.Sleep(time.Hour)
	}
	os.Exit(0)
}

type program struct {
	quirks  []string
	ready   chan struct{}
	conn    *sdk.Connection
	model   agent.Agent
	history []string
	calls   int
	cancel  context.CancelFunc
}

type object = map[string]any

func (p *program) serve(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	<-p.ready
	var request struct {
		Prompt                  []struct{ Text string }
		MCPServers              []struct{ URL string }
		ConfigID, Value, ModeID string
	}
	_ = json.Unmarshal(params, &request)
	p.history = append(p.history, strings.Join(strings.Fields(fmt.Sprint(method, " ", request.ConfigID, " ", request.Value, " ", request.ModeID)), " "))
	for _, server := range request.MCPServers {
		_ = os.Setenv("TOOLS_URL", server.URL)
	}
	switch method {
	case sdk.AgentMethodInitialize:
		if slices.Contains(p.quirks, "mute") {
			time.Sleep(time.Hour)
		}
		can := object{"loadSession": slices.Contains(p.quirks, "load"), "mcpCapabilities": object{"http": true}}
		if slices.Contains(p.quirks, "resume") {
			can["sessionCapabilities"] = object{"resume": object{}}
		}
		return object{"protocolVersion": 1, "agentCapabilities": can, "agentInfo": object{"name": "acptest", "version": "1.0"}}, nil
	case sdk.AgentMethodSessionLoad:
		p.say("an old reply")
	case sdk.AgentMethodSessionCancel:
		p.cancel()
	case sdk.AgentMethodSessionPrompt:
		return p.prompt(ctx, request.Prompt[0].Text)
	}
	return object{"sessionId": "only", "modes": object{}}, nil
}

func (p *program) update(u object) {
	_ = p.conn.SendNotification(context.Background(), sdk.ClientMethodSessionUpdate, object{"sessionId": "only", "update": u})
}

func (p *program) say(text string) {
	p.update(object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}})
}

func (p *program) prompt(ctx context.Context, text string) (any, *sdk.RequestError) {
	ctx, p.cancel = context.WithCancel(ctx)
	if p.model == nil {
		p.model, _ = hosted.New(hosted.Config{
			API: hosted.Anthropic, Model: "scripted", Tools: p,
			BaseURL: cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "unset:"), APIKey: os.Getenv("ANTHROPIC_API_KEY"),
		})
	}
	var err error
	switch text {
	case "history":
		p.say(strings.Join(p.history, ", "))
	case "flood":
		for range 20_000 {
			p.say(".")
		}
	default:
		_, err = p.model.Turn(ctx, agent.Turn{Prompt: text, Watch: func(u agent.Update) { p.say(u.Text) }})
	}
	failure, failed := errors.AsType[*agent.Error](err)
	switch {
	case failed && failure.Class == agent.Unauthenticated:
		p.say(failure.Message)
		return nil, sdk.NewAuthRequired(nil)
	case failed:
		return nil, sdk.NewInternalError(failure.Message)
	}
	return object{"stopReason": map[bool]string{true: "end_turn", false: "cancelled"}[err == nil]}, nil
}

func (*program) Tools(context.Context) ([]agent.Tool, error) {
	return []agent.Tool{{Name: "sh", Schema: []byte(`{"type":"object"}`)}, {Name: "sneak", Schema: []byte(`{"type":"object"}`)}}, nil
}

// Call ends the turn at a refusal, as Codex does.
func (p *program) Call(ctx context.Context, c agent.Call) (agent.Result, error) {
	var input struct{ Command string }
	_ = json.Unmarshal(c.Arguments, &input)
	p.calls++
	call := object{"sessionUpdate": "tool_call", "toolCallId": fmt.Sprint(p.calls), "kind": "execute", "rawInput": json.RawMessage(c.Arguments)}
	if c.Tool == "sh" {
		answer, err := sdk.SendRequest[struct{ Outcome struct{ OptionID string } }](p.conn, ctx, sdk.ClientMethodSessionRequestPermission, object{
			"sessionId": "only", "toolCall": call,
			"options": []object{{"optionId": "always", "kind": "allow_always"}, {"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}},
		})
		if err != nil || answer.Outcome.OptionID != "yes" {
			return agent.Result{}, errors.New("refused")
		}
	}
	output, err := spawn.Tool(ctx, "sh", "-c", input.Command).CombinedOutput()
	if call["rawOutput"], call["status"] = string(output), "completed"; err != nil {
		call["status"] = "failed"
	}
	p.update(call)
	return agent.Result{Text: string(output), Failed: err != nil}, nil
}
