package provider

import (
	"bytes"
	"context"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/gateway"
	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxCapabilityCalls bounds one program's calls of Docket's tools, whatever the budgets.
const MaxCapabilityCalls = 10_000

// A capability is a program's way to Docket's tools, over MCP. Its secret is its
// path on the gateway, so it dies with the program.
type capability struct {
	server http.Handler

	mu    sync.Mutex
	spent map[[sha256.Size]byte]bool
}

func serveTools(tools []agent.Tool, call func(agent.Call) (agent.Result, error)) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: toolServer, Version: "1"}, nil)
	for _, tool := range tools {
		var root struct {
			Type string `json:"type"`
		}
		schema := stdjson.RawMessage(tool.Schema)
		if json.Unmarshal(schema, &root) != nil || root.Type != "object" {
			schema = stdjson.RawMessage(`{"type":"object"}`) // the library panics at any other
		}
		server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: schema},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				result, err := call(agent.Call{Tool: tool.Name, Arguments: request.Params.Arguments})
				if err != nil {
					return nil, err
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.Failed}, nil
			})
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	return &capability{server: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options), spent: map[[sha256.Size]byte]bool{}}
}

func (c *capability) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, gateway.MaxBodyBytes))
	var message struct {
		Method string `json:"method"`
	}
	// A batch would hide its calls from the count.
	if err != nil || len(body) > 0 && json.Unmarshal(body, &message, lenient) != nil {
		http.Error(w, "docket: send one JSON-RPC message", http.StatusBadRequest)
		return
	}
	if message.Method == "tools/call" {
		if refusal := c.spend(body); refusal != "" {
			http.Error(w, "docket: "+refusal, http.StatusConflict)
			return
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	c.server.ServeHTTP(w, r)
}

// spend counts a call. Each has an id of its own, so the same bytes again are a replay.
func (c *capability) spend(request []byte) (refusal string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch digest := sha256.Sum256(request); {
	case c.spent[digest]:
		return "this call has been made before"
	case len(c.spent) >= MaxCapabilityCalls:
		return "the capability's calls are used up"
	default:
		c.spent[digest] = true
		return ""
	}
}

func (g *program) offerTools(ctx context.Context, l *launch, rt Runtime, address string, grant *Grant) error {
	var toolbox agent.Toolbox
	if rt.Tools != nil {
		toolbox = rt.Tools(l.Resolved)
	}
	if toolbox == nil {
		return nil
	}
	tools, err := toolbox.Tools(ctx)
	if err != nil || len(tools) == 0 {
		return err
	}
	prefix := g.gateway.Mount(serveTools(tools, func(c agent.Call) (agent.Result, error) {
		g.mu.Lock()
		turn := g.turn
		g.mu.Unlock()
		if turn == nil || turn.Err() != nil {
			return agent.Result{}, errors.New("the capability has expired")
		}
		result, err := agent.Result{}, g.loan.keep()
		if err == nil {
			result, err = toolbox.Call(turn, c)
		}
		if err != nil {
			g.end(err)
		}
		return result, err
	}))
	l.session.Servers = map[string]string{toolServer: "http://" + address + prefix + "/mcp"}
	grant.Capability = fmt.Sprintf("%x", sha256.Sum256([]byte(prefix[1:])))
	return nil
}
