package acp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/docket/engine/agent"
	sdk "github.com/coder/acp-go-sdk"
)

// attached is what any of the three ways to a session answers.
type attached struct {
	Session sdk.SessionId `json:"sessionId"`
	Options []option      `json:"configOptions"`
	Modes   *struct{}     `json:"modes"`
	Models  *struct{}     `json:"models"`
}

type option struct {
	ID string `json:"id"`
}

// attach greets the program, and opens its session or returns to the one named.
func attach(ctx context.Context, p *process, c *Config, session string) (info Info, err error) {
	var hello sdk.InitializeResponse
	err = within(ctx, p, c.InitializeTimeout, "start", func(ctx context.Context) (err error) {
		// No files and no terminal are offered: programs ignore them, or break on them.
		hello, err = call[sdk.InitializeResponse](ctx, p, sdk.AgentMethodInitialize, sdk.InitializeRequest{
			ProtocolVersion: 1, ClientInfo: &sdk.Implementation{Name: "docket", Version: "1"},
		})
		return err
	})
	switch {
	case err != nil:
		return info, err
	case hello.ProtocolVersion != 1:
		return info, agent.Failure(agent.Unavailable, "%s speaks version %d of ACP, not 1", c.Name, hello.ProtocolVersion)
	case len(c.Servers) > 0 && !hello.AgentCapabilities.McpCapabilities.Http:
		return info, agent.Failure(agent.BadRequest, "%s cannot use MCP over HTTP, so it cannot be given this step's tools", c.Name)
	case hello.AgentInfo != nil:
		info.Name, info.Version = hello.AgentInfo.Name, hello.AgentInfo.Version
	}
	err = within(ctx, p, c.StartTimeout, "open its session", func(ctx context.Context) error {
		s, err := openSession(ctx, p, c, &hello.AgentCapabilities, sdk.SessionId(session))
		if err != nil {
			return err
		}
		info.Session = string(s.Session)
		if hello.AgentCapabilities.SessionCapabilities.Title != nil && session == "" {
			// Or else it would pay a model to think of one.
			_, _ = call[struct{}](ctx, p, sdk.AgentMethodSessionSetTitle, map[string]string{"sessionId": info.Session, "title": "Docket"})
		}
		return s.configure(ctx, p, c)
	})
	return info, err
}

func within(outer context.Context, p *process, limit time.Duration, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(outer, limit, agent.Failure(agent.Unavailable, "%s did not %s within %s", p.name, what, limit))
	defer cancel()
	// A program that reads nothing would hold a write for ever.
	defer context.AfterFunc(ctx, func() { p.input.Close() })()
	err := do(ctx)
	return cmp.Or(outer.Err(), err)
}

func openSession(ctx context.Context, p *process, c *Config, can *sdk.AgentCapabilities, id sdk.SessionId) (s attached, err error) {
	servers := []sdk.McpServer{}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		servers = append(servers, sdk.McpServer{Http: &sdk.McpServerHttpInline{Type: "http", Name: name, Url: c.Servers[name], Headers: []sdk.HttpHeader{}}})
	}
	switch {
	case id == "":
		return call[attached](ctx, p, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: c.Dir, McpServers: servers, Meta: c.Meta})
	case can.SessionCapabilities.Resume != nil:
		s, err = call[attached](ctx, p, sdk.AgentMethodSessionResume, sdk.ResumeSessionRequest{SessionId: id, Cwd: c.Dir, McpServers: servers, Meta: c.Meta})
	case can.LoadSession:
		s, err = call[attached](ctx, p, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{SessionId: id, Cwd: c.Dir, McpServers: servers, Meta: c.Meta})
	default:
		err = agent.Failure(agent.BadRequest, "%s cannot return to an earlier session", c.Name)
	}
	s.Session = id
	return s, err
}

// configure sets the model first, since it decides which efforts there are.
func (s *attached) configure(ctx context.Context, p *process, c *Config) error {
	for _, o := range []struct {
		id, value string
		// A program that does not list the option may have an older method for it.
		older         bool
		method, field string
	}{
		{cmp.Or(c.ModelOption, "model"), c.Model, s.Models != nil, "session/set_model", "modelId"},
		{"mode", c.Mode, s.Modes != nil, sdk.AgentMethodSessionSetMode, "modeId"},
		{id: cmp.Or(c.EffortOption, "reasoning_effort"), value: c.Effort},
	} {
		if o.value == "" {
			continue
		}
		method, params := sdk.AgentMethodSessionSetConfigOption, map[string]string{"configId": o.id, "value": o.value}
		if o.older && !slices.Contains(s.Options, option{o.id}) {
			method, params = o.method, map[string]string{o.field: o.value}
		}
		params["sessionId"] = string(s.Session)
		if _, err := call[struct{}](ctx, p, method, params); err != nil {
			return fmt.Errorf("set %s to %q: %w", o.id, o.value, err)
		}
	}
	return nil
}
