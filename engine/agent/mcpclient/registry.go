// Package mcpclient offers the tools of MCP servers to an agent. A server is
// connected when its tools are first asked for, and one that is dead costs the
// agent only its tools.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/agent"
)

// A Server says how to reach an MCP server: by Command, or at URL.
type Server struct {
	Command []string
	// Env is the program's whole environment.
	Env []string
	Dir string

	URL string
	// SSE chooses the older of the two HTTP transports.
	SSE     bool
	Headers map[string]string

	// StartTimeout, if set, replaces the registry's.
	StartTimeout time.Duration

	// Servers with the same DedupKey are one, however alike others look. The
	// Preferred one stands for them, or else the first by name.
	DedupKey  string
	Preferred bool
}

// Config describes a registry.
type Config struct {
	Servers map[string]Server
	// StartTimeout bounds connecting, and then listing tools. The default is 10 seconds.
	StartTimeout time.Duration
	// CallTimeout bounds a call, with any reconnection. The default is 2 minutes.
	CallTimeout time.Duration
	// OnFault, if set, is told of each server that had to be left out.
	OnFault func(server string, err error)
}

// Separator joins a server's name to a tool's.
const Separator = "__"

// A Registry is an [agent.Toolbox]. It is safe for concurrent use.
type Registry struct {
	config      Config
	connections map[string]*connection
	// life ends when the registry closes, and all pending work with it.
	life  context.Context
	end   context.CancelFunc
	close func() error
}

// New returns a registry. It starts nothing.
func New(c Config) *Registry {
	c.StartTimeout, c.CallTimeout = cmp.Or(c.StartTimeout, 10*time.Second), cmp.Or(c.CallTimeout, 2*time.Minute)
	r := &Registry{config: c, connections: map[string]*connection{}}
	r.life, r.end = context.WithCancel(context.Background())
	for _, name := range survivors(c.Servers) {
		r.connections[name] = &connection{server: c.Servers[name], timeout: cmp.Or(c.Servers[name].StartTimeout, c.StartTimeout), turn: make(chan struct{}, 1)}
	}
	r.close = sync.OnceValue(func() error {
		r.end()
		return errors.Join(r.each(func(_ int, _ string, c *connection) error { return c.close() })...)
	})
	return r
}

func survivors(servers map[string]Server) (names []string) {
	byKey := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s := servers[name]
		if first, taken := byKey[s.DedupKey]; s.DedupKey == "" {
			names = append(names, name)
		} else if !taken || s.Preferred && !servers[first].Preferred {
			byKey[s.DedupKey] = name
		}
	}
	return slices.AppendSeq(names, maps.Values(byKey))
}

// each works on all servers at once, and returns their errors in order of name.
func (r *Registry) each(fn func(i int, name string, c *connection) error) []error {
	errs := make([]error, len(r.connections))
	var wg sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(r.connections)) {
		wg.Go(func() {
			if err := fn(i, name, r.connections[name]); err != nil {
				errs[i] = &serverError{name, err}
			}
		})
	}
	wg.Wait()
	return errs
}

type serverError struct {
	server string
	err    error
}

func (e *serverError) Error() string { return fmt.Sprintf("MCP server %s: %v", e.server, e.err) }
func (e *serverError) Unwrap() error { return e.err }

// ErrClosed reports the use of a closed registry.
var ErrClosed = errors.New("the MCP registry is closed")

// bound ends ctx when the registry closes. stop says why the caller must give up, if it must.
func (r *Registry) bound(ctx context.Context) (_ context.Context, stop func() error) {
	bounded, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(r.life, cancel)
	if r.life.Err() != nil {
		cancel()
	}
	return bounded, func() error {
		release()
		if cancel(); r.life.Err() != nil {
			return ErrClosed
		}
		return ctx.Err()
	}
}

// Tools implements [agent.Toolbox]. Each name is the server's, Separator, and the tool's.
func (r *Registry) Tools(ctx context.Context) ([]agent.Tool, error) {
	ctx, stop := r.bound(ctx)
	lists := make([][]agent.Tool, len(r.connections))
	errs := r.each(func(i int, name string, c *connection) (err error) {
		lists[i], err = c.tools(ctx, name+Separator)
		return err
	})
	if err := stop(); err != nil {
		return nil, err
	}
	for _, err := range errs {
		if fault, ok := errors.AsType[*serverError](err); ok && r.config.OnFault != nil {
			r.config.OnFault(fault.server, fault.err)
		}
	}
	return slices.Concat(lists...), nil
}

// Has reports whether a tool's name is that of one of the servers.
func (r *Registry) Has(tool string) bool {
	c, _ := r.find(tool)
	return c != nil
}

func (r *Registry) find(tool string) (found *connection, name string) {
	for server, c := range r.connections {
		// The longest server's name wins, as one may hold the separator.
		if rest, ok := strings.CutPrefix(tool, server+Separator); ok && (found == nil || len(rest) < len(name)) {
			found, name = c, rest
		}
	}
	return found, name
}

// Call implements [agent.Toolbox]. A call is never sent twice.
func (r *Registry) Call(ctx context.Context, call agent.Call) (agent.Result, error) {
	c, name := r.find(call.Tool)
	if c == nil {
		return agent.Result{Text: "there is no tool " + call.Tool, Failed: true}, nil
	}
	ctx, stop := r.bound(ctx)
	ctx, cancel := context.WithTimeout(ctx, r.config.CallTimeout)
	defer cancel()
	result, err := c.call(ctx, name, call.Arguments)
	if err != nil {
		result = agent.Result{Text: fmt.Sprintf("%s failed: %v", call.Tool, err), Failed: true}
	}
	return result, stop()
}

// Close ends every connection and program, for good. It may be called again.
func (r *Registry) Close() error { return r.close() }
