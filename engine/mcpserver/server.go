// Package mcpserver offers a step's outputs to an agent as MCP tools. It knows the
// protocol alone: a [Desk] validates, records and writes what is delivered.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Desk takes the outputs of one step. Its errors go back to the agent as text.
type Desk interface {
	// Step returns the job in hand, and a nil contract if there is none.
	Step() (event.Job, *missions.Contract)
	// Deliver writes an artifact if it is valid.
	Deliver(ref event.Ref, value []byte) error
}

// A Session is a desk that moves from step to step.
type Session interface {
	Desk
	Readiness() (Readiness, error)
	Context() (Context, error)
	Advance() (Advance, error)
}

// A Step names a job in a session's answers.
type Step struct {
	Protocol string `json:"protocol"`
	Unit     string `json:"work_unit,omitempty"`
}

// Readiness answers the readiness tool.
type Readiness struct {
	Version      int                 `json:"version"`
	Methodology  string              `json:"methodology"`
	ScanWarnings []string            `json:"scan_warnings"`
	Current      *Step               `json:"current_step,omitzero"`
	Protocols    []briefing.Protocol `json:"protocols"`
}

// Context answers the next-protocol-context tool.
type Context struct {
	Version int              `json:"version"`
	Context briefing.Context `json:"context"`
	Prompt  string           `json:"rendered_prompt"`
}

// Advance answers the advance tool.
type Advance struct {
	Version   int       `json:"version"`
	Completed Step      `json:"completed_step"`
	Next      *Step     `json:"next_step,omitzero"`
	Readiness Readiness `json:"readiness"`
}

// A Server serves one client.
type Server struct {
	plan    *missions.Plan
	desk    Desk
	session bool
	inner   *mcp.Server

	job     event.Job
	offered []string
}

// New returns a server for the desk, with a session's tools if it is a [Session].
// With an error, the server gives that same error to every request.
func New(plan *missions.Plan, desk Desk, version string) (*Server, error) {
	s := &Server{plan: plan, desk: desk, inner: mcp.NewServer(&mcp.Implementation{Name: "docket", Version: version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}}})}
	if session, ok := desk.(Session); ok {
		s.session = true
		addSessionTool(s, readinessTool, "Rescan, and say which protocols are ready, blocked or waiting.", session.Readiness)
		addSessionTool(s, contextTool, "Return the current step's instructions, inputs and owed outputs.", session.Context)
		addSessionTool(s, advanceTool, "Check that the current step's outputs are delivered, record it as done, and pick the next.", session.Advance)
	}
	err := s.offerOutputs()
	if err != nil {
		s.inner.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(context.Context, string, mcp.Request) (mcp.Result, error) { return nil, err }
		})
	}
	return s, err
}

func reply(text string, err error) (*mcp.CallToolResult, error) {
	if err != nil {
		text = err.Error()
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
}

func addSessionTool[T any](s *Server, name, description string, answer func() (T, error)) {
	tool := &mcp.Tool{Name: name, Description: description, InputSchema: jsontext.Value(`{"type":"object","properties":{}}`)}
	s.inner.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		value, err := answer()
		return reply(string(encode(value)), errors.Join(err, s.offerOutputs()))
	})
}

// offerOutputs makes the tools those of the step in hand. The SDK tells the client of a change.
func (s *Server) offerOutputs() (err error) {
	job, contract := s.desk.Step()
	if job == s.job {
		return nil
	}
	s.inner.RemoveTools(s.offered...)
	if s.job, s.offered = job, nil; contract == nil {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil { // how the SDK refuses a schema
			err = fmt.Errorf("%v", cause)
		}
	}()
	offered, err := Outputs(s.plan, contract, s.session)
	for _, o := range offered {
		s.offered = append(s.offered, o.tool.Name)
		s.inner.AddTool(o.tool, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			id, value, err := o.Split(call.Params.Arguments, job.Unit)
			if err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
			}
			ref := event.Ref{Type: o.tool.Name, ID: id}
			return reply("Produced "+ref.String(), s.desk.Deliver(ref, value))
		})
	}
	return err
}

// Serve speaks MCP, a message to a line, until in ends or ctx does.
func (s *Server) Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	err := s.inner.Run(ctx, inOrder{&mcp.IOTransport{Reader: in, Writer: out}})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// inOrder reads a request only once the last has its answer. The SDK would run them
// side by side, so that advance could overtake a delivery, and would drop those that
// are still running when the input ends.
type inOrder struct{ mcp.Transport }

func (t inOrder) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	closed := make(chan struct{})
	return &orderedConn{Connection: conn, closed: closed, shut: sync.OnceFunc(func() { close(closed) }), busy: make(chan struct{}, 1)}, err
}

type orderedConn struct {
	mcp.Connection
	busy, closed chan struct{}
	shut         func()
}

func (c *orderedConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case c.busy <- struct{}{}:
	case <-c.closed:
		return nil, io.EOF
	}
	message, err := c.Connection.Read(ctx)
	// A subscription is answered only when it ends.
	if request, ok := message.(*jsonrpc.Request); !ok || !request.IsCall() || request.Method == "subscriptions/listen" {
		c.release()
	}
	return message, err
}

func (c *orderedConn) release() {
	select {
	case <-c.busy:
	default:
	}
}

func (c *orderedConn) Write(ctx context.Context, message jsonrpc.Message) error {
	if _, answers := message.(*jsonrpc.Response); answers {
		defer c.release()
	}
	return c.Connection.Write(ctx, message)
}

func (c *orderedConn) Close() error {
	c.shut()
	return c.Connection.Close()
}
