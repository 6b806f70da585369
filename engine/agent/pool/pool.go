// Package pool makes several agents act as one. A turn goes to the first member
// that is fit, and moves on only for a failure of an account or a service, and
// only while nothing has appeared that a second try would repeat.
package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/agent"
)

// A Member is an agent that is started when it is first needed.
type Member struct {
	Name  string
	Start func(context.Context) (agent.Agent, error)
}

// A Failover is a turn leaving one member.
type Failover struct {
	Member string
	Cause  *agent.Error
	// Rest is how long the member is left alone. Zero means for good.
	Rest time.Duration
}

// Health remembers which members are resting or retired. Pools that share one
// spare each other a member's failure. The zero Health is ready for use.
type Health struct {
	mu    sync.Mutex
	unfit map[string]penalty
	// Now replaces the clock.
	Now func() time.Time
}

type penalty struct {
	Failover
	until time.Time
}

// The bounds on a rest that a provider asks for.
const (
	MinRest = 30 * time.Second
	MaxRest = 24 * time.Hour
)

// rests has an entry for each class that is the member's own fault.
var rests = map[agent.Class]time.Duration{
	agent.RateLimited: 5 * time.Minute, agent.OutOfQuota: time.Hour, agent.Unavailable: 5 * time.Minute,
	agent.Unauthenticated: 0, agent.Unpaid: 0,
}

func (h *Health) now() time.Time {
	if h.Now != nil {
		return h.Now()
	}
	return time.Now()
}

// penalise reports whether err was the member's fault.
func (h *Health) penalise(member string, err error) (Failover, bool) {
	cause, ok := errors.AsType[*agent.Error](err)
	if !ok {
		return Failover{}, false
	}
	rest, ok := rests[cause.Class]
	if !ok {
		return Failover{}, false
	}
	if rest > 0 && cause.RetryAfter > 0 {
		rest = min(max(cause.RetryAfter, MinRest), MaxRest)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unfit == nil {
		h.unfit = map[string]penalty{}
	}
	h.unfit[member] = penalty{Failover{member, cause, rest}, h.now().Add(rest)}
	return h.unfit[member].Failover, true
}

func (h *Health) penalty(member string) (Failover, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, ok := h.unfit[member]
	return p.Failover, ok && (p.Rest == 0 || h.now().Before(p.until))
}

// Config describes a pool.
type Config struct {
	// Members are in order of preference. One that has rested regains its place.
	Members []Member
	// Health may be nil.
	Health *Health
	// OnFailover, if set, is told before the next member is tried. Its error ends the turn.
	OnFailover func(Failover) error
}

// closeWait is how long Close waits for a member that is still starting.
const closeWait = 5 * time.Second

// A Pool is an [agent.Agent]. Each member keeps its own conversation.
type Pool struct {
	config   Config
	starting sync.WaitGroup

	mu      sync.Mutex
	started map[string]agent.Agent
	closed  bool
}

// New returns a pool. It starts no member.
func New(c Config) *Pool {
	if c.Health == nil {
		c.Health = new(Health)
	}
	return &Pool{config: c, started: map[string]agent.Agent{}}
}

var errClosed = errors.New("the pool is closed")

// Turn implements [agent.Agent].
func (p *Pool) Turn(ctx context.Context, t agent.Turn) (agent.Reply, error) {
	var spent agent.Usage
	var failures []Failover
	for _, m := range p.config.Members {
		if earlier, unfit := p.config.Health.penalty(m.Name); unfit {
			failures = append(failures, earlier)
			continue
		}
		reply, appeared, err := p.try(ctx, m, t)
		spent = spent.Plus(reply.Usage)
		if reply.Usage = spent; err == nil || ctx.Err() != nil {
			return reply, err
		}
		failover, penalised := p.config.Health.penalise(m.Name, err)
		if !penalised || appeared {
			return reply, err
		}
		if failures = append(failures, failover); p.config.OnFailover != nil {
			if err := p.config.OnFailover(failover); err != nil {
				return reply, err
			}
		}
	}
	return agent.Reply{Usage: spent}, exhausted(failures)
}

func (p *Pool) try(ctx context.Context, m Member, t agent.Turn) (reply agent.Reply, appeared bool, err error) {
	member, err := p.start(ctx, m)
	if err != nil {
		return reply, false, err
	}
	watched := t
	watched.Watch = func(u agent.Update) {
		appeared = true
		t.Report(u)
	}
	reply, err = member.Turn(ctx, watched)
	return reply, appeared, err
}

func (p *Pool) start(ctx context.Context, m Member) (agent.Agent, error) {
	p.mu.Lock()
	member, closed := p.started[m.Name], p.closed
	if member == nil && !closed {
		p.starting.Add(1)
		defer p.starting.Done()
	}
	p.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	if member != nil {
		return member, nil
	}
	member, err := m.Start(ctx)
	if _, classified := errors.AsType[*agent.Error](err); err != nil && !classified {
		err = agent.Failure(agent.Unavailable, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.Join(errClosed, member.Close())
	}
	p.started[m.Name] = member
	return member, nil
}

// exhausted gives each member's reason. Its class is that of a member which may
// recover, if there is one.
func exhausted(failures []Failover) error {
	all := &agent.Error{Class: agent.Unavailable}
	reasons := make([]string, len(failures))
	for i, f := range failures {
		if reasons[i] = fmt.Sprintf("%s (%s): %v", f.Member, f.Cause.Class, f.Cause); i == 0 || f.Rest > 0 {
			all.Class = f.Cause.Class
		}
	}
	all.Message = "no member of the pool could answer: " + strings.Join(reasons, "; ")
	return all
}

// Close implements [agent.Agent].
func (p *Pool) Close() (err error) {
	p.mu.Lock()
	started := p.started
	p.started, p.closed = nil, true
	p.mu.Unlock()
	for name, member := range started {
		if closeErr := member.Close(); closeErr != nil {
			err = errors.Join(err, fmt.Errorf("close %s: %w", name, closeErr))
		}
	}
	done := make(chan struct{})
	go func() { p.starting.Wait(); close(done) }()
	select {
	case <-done:
		return err
	case <-time.After(closeWait):
		return errors.Join(err, errors.New("a member is still starting, and will be closed once it has"))
	}
}
