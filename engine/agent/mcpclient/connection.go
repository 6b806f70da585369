package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/policy/spawn"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Limits on a server.
const (
	MaxTools = 1000
	// closeTimeout covers closing its input, a signal and a kill, or deleting its HTTP session.
	closeTimeout = 5 * time.Second
)

// A connection does one thing at a time.
type connection struct {
	server  Server
	timeout time.Duration
	turn    chan struct{}

	session *mcp.ClientSession
	// kill ends the program's whole process group, or the streams.
	kill context.CancelFunc
	dead chan struct{}
}

// use waits for the connection's turn, and connects anew if the server has gone.
func (c *connection) use(ctx context.Context, fn func(*mcp.ClientSession) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case <-c.dead:
		_ = c.disconnect() // its end was its own
	default:
	}
	if c.session == nil {
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	return fn(c.session)
}

func (c *connection) connect(ctx context.Context) error {
	// The connection outlives the request that made it, unless that gives up first.
	life, kill := context.WithCancel(context.Background())
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	release := context.AfterFunc(ctx, kill)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "docket", Version: "1"}, nil).Connect(life, c.transport(life), nil)
	if !release() {
		if err == nil {
			_ = session.Close()
		}
		err = fmt.Errorf("it did not start in time: %w", ctx.Err())
	}
	if err != nil {
		kill()
		return err
	}
	dead := make(chan struct{})
	go func() { _ = session.Wait(); close(dead) }()
	c.session, c.kill, c.dead = session, kill, dead
	return nil
}

func (c *connection) transport(life context.Context) mcp.Transport {
	s := &c.server
	if len(s.Command) > 0 {
		cmd := spawn.Tool(life, s.Command[0], s.Command[1:]...)
		cmd.Env, cmd.Dir = append([]string{}, s.Env...), s.Dir
		return &mcp.CommandTransport{Command: cmd, TerminateDuration: closeTimeout / 3}
	}
	client := &http.Client{Transport: headers{s}}
	if s.SSE {
		return &mcp.SSEClientTransport{Endpoint: s.URL, HTTPClient: client}
	}
	return &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true}
}

// headers sends a server's headers, which may hold a token, to its own origin alone.
type headers struct{ server *Server }

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	if own, err := url.Parse(h.server.URL); err == nil && own.Scheme == req.URL.Scheme && own.Host == req.URL.Host {
		req = req.Clone(req.Context())
		for name, value := range h.server.Headers {
			req.Header.Set(name, value)
		}
	}
	return http.DefaultTransport.RoundTrip(req)
}

func (c *connection) tools(ctx context.Context, prefix string) (tools []agent.Tool, err error) {
	err = c.use(ctx, func(session *mcp.ClientSession) error {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		for tool, err := range session.Tools(ctx, nil) {
			var schema []byte
			if err == nil {
				schema, err = json.Marshal(tool.InputSchema, json.Deterministic(true))
			}
			if err != nil {
				return err
			}
			if tools = append(tools, agent.Tool{Name: prefix + tool.Name, Description: tool.Description, Schema: schema}); len(tools) > MaxTools {
				return fmt.Errorf("it has more than %d tools", MaxTools)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tools, nil
}

func (c *connection) call(ctx context.Context, name string, arguments jsontext.Value) (result agent.Result, err error) {
	if arguments.Kind() != '{' || !arguments.IsValid() {
		return result, errors.New("its arguments are not a JSON object")
	}
	err = c.use(ctx, func(session *mcp.ClientSession) error {
		answer, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err == nil {
			result = agent.Result{Text: textOf(answer), Failed: answer.IsError}
		}
		return err
	})
	return result, err
}

func textOf(answer *mcp.CallToolResult) string {
	var parts []string
	for _, content := range answer.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, content.Text)
		case *mcp.EmbeddedResource:
			if content.Resource != nil {
				parts = append(parts, content.Resource.URI+"\n"+content.Resource.Text)
			}
		case *mcp.ResourceLink:
			parts = append(parts, content.URI)
		default:
			parts = append(parts, "(an image or a sound, left out)")
		}
	}
	if len(parts) == 0 && answer.StructuredContent != nil {
		encoded, _ := json.Marshal(answer.StructuredContent, json.Deterministic(true)) // it was just decoded
		return string(encoded)
	}
	return strings.Join(parts, "\n")
}

// close waits for the work in hand, which the registry has already cancelled.
func (c *connection) close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	return c.disconnect()
}

func (c *connection) disconnect() error {
	session, kill := c.session, c.kill
	if session == nil {
		return nil
	}
	c.session, c.dead = nil, nil
	defer kill()
	closed := make(chan error, 1)
	go func() { closed <- session.Close() }()
	select {
	case err := <-closed:
		if _, bySignal := errors.AsType[*spawn.ExitError](err); bySignal {
			return nil // it has ended, which is all that was asked
		}
		return err
	case <-time.After(closeTimeout):
		return fmt.Errorf("it did not close within %s", closeTimeout)
	}
}
