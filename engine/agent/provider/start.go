package provider

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/hosted"
	"example.com/docket/engine/agent/pool"
	"example.com/docket/engine/gateway"
)

// Runtime is what an agent gets from whoever runs it. Every field may be left out.
type Runtime struct {
	// Instructions come before the provider's own.
	Instructions string
	// Tools returns the toolbox of one provider, whose MCP servers are p.Servers.
	Tools func(p *Resolved) agent.Toolbox
	// Record returns the recorder of one provider's model calls.
	Record func(p *Resolved) gateway.Recorder
	// Host returns where one agent program runs. Without it none can. See [Isolated].
	Host func(p *Resolved) (*Host, error)
	// MaxOutput gives the most tokens that the next reply may take, or 0.
	MaxOutput func() int64
	// OnFailover is told when a pool gives up on a member.
	OnFailover func(pool string, f pool.Failover) error
	// Correlation names these calls to Watchdog.
	Correlation string
	// Transport reaches the network. The default is [http.DefaultTransport].
	Transport http.RoundTripper
}

// retries is for a provider on its own. In a pool, the next member is the retry.
const retries = 2

// Start returns the provider's agent. A pool starts each member when it is first needed.
func (p *Resolved) Start(ctx context.Context, rt Runtime) (agent.Agent, error) {
	return p.start(ctx, rt, retries)
}

func (p *Resolved) start(ctx context.Context, rt Runtime, retries int) (agent.Agent, error) {
	rt.Instructions = strings.TrimSpace(rt.Instructions + "\n\n" + p.Instructions)
	t, isHosted := hostedTypes[p.Type]
	switch {
	case p.Type == Fixture:
		return fixture{}, nil
	case p.Type == Pool:
		return p.startPool(rt), nil
	case !isHosted:
		return p.startProgram(ctx, rt, retries)
	}
	c := hosted.Config{
		API: t.api, Model: p.Model, APIKey: p.APIKey, BaseURL: p.BaseURL, Instructions: rt.Instructions,
		NoReasoning: p.Effort == "none", MaxOutput: rt.MaxOutput, Timeout: p.Timeout, Retries: retries, Transport: p.transport(ctx, rt),
	}
	if rt.Tools != nil {
		c.Tools = rt.Tools(p)
	}
	return hosted.New(c)
}

func (p *Resolved) startPool(rt Runtime) agent.Agent {
	c := pool.Config{Health: p.health}
	if rt.OnFailover != nil {
		c.OnFailover = func(f pool.Failover) error { return rt.OnFailover(p.Name, f) }
	}
	for _, member := range p.Pool {
		c.Members = append(c.Members, pool.Member{Name: member.Name, Start: func(ctx context.Context) (agent.Agent, error) {
			return member.start(ctx, rt, 0)
		}})
	}
	return pool.New(c)
}

// transport is the one route of a provider's model calls: recorded, and through
// Watchdog if there is one.
func (p *Resolved) transport(ctx context.Context, rt Runtime) http.RoundTripper {
	direct := rt.Transport
	if direct == nil {
		direct = http.DefaultTransport
	}
	record := func(gateway.Call) (*gateway.Answer, func(gateway.Answer) error, error) {
		return nil, func(gateway.Answer) error { return nil }, nil
	}
	if rt.Record != nil {
		record = rt.Record(p)
	}
	if p.Watchdog == nil {
		return &gateway.Transport{Record: record, Next: direct}
	}
	confirmed := func(call gateway.Call) (*gateway.Answer, func(gateway.Answer) error, error) {
		play, done, err := record(call)
		return play, func(a gateway.Answer) error {
			if err := done(a); err != nil || play != nil {
				return err
			}
			return p.Watchdog.Confirm(ctx, direct, rt.Correlation, a)
		}, err
	}
	return &gateway.Transport{Record: confirmed, Next: p.Watchdog.Transport(rt.Correlation, direct)}
}

// fixture stands in for a model, offline. It uses no tool, and its reply depends
// on the prompt alone.
type fixture struct{}

func (fixture) Turn(ctx context.Context, t agent.Turn) (agent.Reply, error) {
	text := fmt.Sprintf("This is a fixture reply to the prompt with SHA-256 %x. No model was called.", sha256.Sum256([]byte(t.Prompt)))
	t.Report(agent.Update{Text: text})
	return agent.Reply{Text: text}, ctx.Err()
}

func (fixture) Close() error { return nil }
