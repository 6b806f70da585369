package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"example.com/docket/engine"
	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/mcpclient"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/engine/gateway"
	"example.com/docket/engine/mcpserver"
	"example.com/docket/missions"
	"example.com/docket/policy/redact"
	"example.com/docket/policy/sandbox"
	"example.com/docket/worktree"
)

// A cast is the providers of a plan's agents, resolved before anything is done.
type cast map[castKey]*provider.Resolved

type castKey struct{ name, model string }

// newCast resolves each provider that the plan names. Under a fixture nothing is
// called, so a provider needs no key, and without a replay no settings at all.
func newCast(plan *missions.Plan, catalog *provider.Catalog, fixture *event.Fixture) (cast, error) {
	if catalog == nil {
		catalog = new(provider.Catalog)
	}
	c := cast{}
	var faults provider.Faults
	for _, a := range plan.AgentNames() {
		key := castKey{a.Provider, a.Model}
		if c[key] != nil {
			continue
		}
		p, err := catalog.Resolve(a.Provider, a.Model)
		found, _ := errors.AsType[provider.Faults](err)
		switch {
		case fixture != nil && fixture.Replay == "":
			p, found = &provider.Resolved{Name: a.Provider, Provider: provider.Provider{Type: provider.Fixture}}, nil
		case fixture != nil:
			found = found.Offline()
		}
		c[key], faults = p, append(faults, found...)
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return c, nil
}

// mediated reports whether Docket itself will carry out all that the step's agents do.
func (c cast) mediated(a *missions.Agent) bool {
	return !c[castKey{a.Provider, a.Model}].IsProgram() &&
		!slices.ContainsFunc(a.Delegates, func(name string) bool { return c[castKey{name: name}].IsProgram() })
}

// CheckAgents says what is wrong with the providers that a plan names. It starts nothing.
func CheckAgents(plan *missions.Plan, catalog *provider.Catalog, fixture *event.Fixture) error {
	_, err := newCast(plan, catalog, fixture)
	return err
}

// useAgents resolves the plan's providers, and teaches the redactor their keys.
func (r *session) useAgents(plan *missions.Plan, catalog *provider.Catalog, fixture *event.Fixture, more ...string) (err error) {
	if r.cast, err = newCast(plan, catalog, fixture); err != nil || len(r.cast) == 0 {
		return err
	}
	secrets := r.cast.secrets()
	for _, name := range append(plan.SecretNames(), more...) {
		secrets[name] = os.Getenv(name)
	}
	r.redactor, err = redact.New(secrets)
	return err
}

// secrets returns the providers' keys, for the redactor. A stand-in such as "x" is none.
func (c cast) secrets() map[string]string {
	all := map[string]string{}
	for _, p := range c {
		maps.Copy(all, p.Secrets)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return len(value) < redact.MinSecretBytes })
	return all
}

// A conversation is one attempt at an agent's step. It runs beside the loop, so
// it reaches the run's state only through ask. While a writing attempt is open,
// the workspace is its alone.
type conversation struct {
	*session
	x         *execution
	plan      *missions.Plan
	opened    *event.RunOpened
	workspace *worktree.Workspace
	env       []string
	feedback  *engine.Feedback
	protected []sandbox.Overlay
	outputs   []mcpserver.Output
	clerk     *clerk
	// porous means that its commands can have effects outside the sandbox.
	porous bool
	// said receives the agent's text, as a command's output would.
	said io.Writer

	// tape holds what earlier attempts have done already, and replay another run's answers.
	tape, replay *tape

	// tools is held by the one tool that is at work.
	tools      sync.Mutex
	checkpoint string // the worktree's tree
	terminal   *agentTerminal
	registries []*mcpclient.Registry
	jobs       int

	mu        sync.Mutex
	requests  gateway.Deduplicator
	allowance int64 // tokens left, or 0 for no limit
	// ending is why Docket itself ended the attempt, whatever error the agent made of that.
	ending error
}

func (r *session) newConversation(ctx context.Context, x *execution) *conversation {
	s := r.state
	c := &conversation{
		session: r, x: x, plan: s.Plan, opened: s.Opened, workspace: r.workspace(s.Stage), env: r.environment(x), checkpoint: s.Tree,
	}
	if s.Feedback != nil && s.Feedback.Step == x.attempt.Task.Index {
		c.feedback = s.Feedback
	}
	if s.Plan.Workspace == missions.InPlace {
		c.protected = r.protectedPaths(c.workspace.Path())
	}
	if x.step.Contract != nil {
		c.clerk = r.clerkFor(ctx, x)
	}
	c.allowance, c.porous = tokensLeft(s), x.attempt.Network || !s.Sandbox.Contains
	return c
}

func tokensLeft(s *engine.State) int64 {
	if limit := s.Plan.Budgets.MaxTokens; limit > 0 {
		return max(limit-s.Tokens, 1)
	}
	return 0
}

// An ending stops an attempt with a failure, or with a question for a person.
type ending struct {
	failure  *event.Failure
	question string
}

func (e *ending) Error() string {
	if e.failure != nil {
		return e.failure.Message
	}
	return "the agent waits for an answer"
}

// end notes the first reason for which Docket stops the attempt, and returns err.
func (c *conversation) end(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ending == nil {
		c.ending = err
	}
	return err
}

// record commits what fn adds. If that fails, so does the attempt.
func (c *conversation) record(fn result) error {
	if err := c.ask(fn); err != nil {
		return c.end(err)
	}
	return nil
}

// run carries the step out. Its error is an *ending, an agent's, ctx's, or a fault.
func (c *conversation) run(ctx context.Context, said io.Writer) (err error) {
	c.said = said
	defer func() {
		c.terminal.stop()
		for _, registry := range c.registries {
			_ = registry.Close() // the work is done, and their processes are killed in any case
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.ending != nil {
			err = c.ending
		}
	}()
	if err := errors.Join(c.loadTapes(), c.loadOutputs()); err != nil {
		return err
	}
	prompt, err := c.prompt()
	if err != nil {
		return err
	}
	answers, err := c.answersSoFar()
	if err != nil {
		return err
	}
	a := c.x.step.Agent
	_, err = c.converse(ctx, c.cast[castKey{a.Provider, a.Model}], prompt+answers, 0)
	return err
}

// converse gives one agent one job: the step's own, or one handed on depth times.
func (c *conversation) converse(ctx context.Context, p *provider.Resolved, prompt string, depth int) (string, error) {
	// The agent gets exactly what the evidence says that it got.
	instructions, prompt := c.redactor.String(c.instructions()), c.redactor.String(prompt)
	if err := c.givePacket(p, map[string]string{"instructions.md": instructions, "provider.md": p.Instructions, "prompt.md": prompt}); err != nil {
		return "", err
	}
	a, err := p.Start(ctx, c.runtime(instructions, depth))
	if err != nil {
		return "", err
	}
	defer a.Close()
	midLine := false
	turn := agent.Turn{Prompt: prompt, Watch: func(u agent.Update) {
		if u.Tool != "" && midLine {
			u.Text += "\n"
		}
		if u.Text != "" {
			midLine = u.Text[len(u.Text)-1] != '\n'
			_, _ = io.WriteString(c.said, u.Text) // a capture cannot fail
		}
	}}
	reply, err := c.takeTurn(ctx, a, turn, depth)
	if midLine {
		_, _ = io.WriteString(c.said, "\n")
	}
	return reply.Text, err
}

func (c *conversation) runtime(instructions string, depth int) provider.Runtime {
	return provider.Runtime{
		Instructions: instructions, Correlation: fmt.Sprintf("%s-%d", c.chain.Run, c.x.attempt.Attempt),
		Host: c.host, Record: c.recorder, OnFailover: c.noteFailover,
		Tools: func(p *provider.Resolved) agent.Toolbox { return c.newToolbox(p, depth) },
		MaxOutput: func() int64 {
			c.mu.Lock()
			defer c.mu.Unlock()
			// An API refuses a limit above its model's own, so only a tight one is sent.
			const tight = 8192
			if c.allowance > tight {
				return 0
			}
			return c.allowance
		},
	}
}

var failureClasses = map[agent.Class]struct {
	class event.Class
	hint  string
}{
	agent.RateLimited:     {event.RateLimit, "wait, then `docket repair` goes on from the recorded turns; or `docket fork` with a mission that names another provider or a pool"},
	agent.OutOfQuota:      {event.RateLimit, "once the account has quota, `docket repair` goes on from the recorded turns"},
	agent.Unpaid:          {event.RateLimit, "once the account has credit, `docket repair` goes on from the recorded turns"},
	agent.Unavailable:     {event.ProviderFailure, "`docket repair` goes on from the recorded turns"},
	agent.BadRequest:      {event.ProviderFailure, "check the provider with `docket models probe`"},
	agent.Unauthenticated: {event.AuthenticationFailure, "put the provider's key right, check it with `docket models probe`, then use `docket fork`"},
	agent.InvalidReply:    {event.InvalidModelResponse, "try another model or a narrower prompt, with `docket fork`"},
	agent.MalformedCall:   {event.MalformedToolCall, "try another model, with `docket fork`"},
}

// concludeAgent turns how a conversation ended into its outcome. It returns any
// error that is Docket's own fault.
func (r *session) concludeAgent(x *execution, outcome *event.AttemptFinished) error {
	task := x.attempt.Task
	end, ended := errors.AsType[*ending](x.err)
	failure, failed := errors.AsType[*agent.Error](x.err)
	switch {
	case x.err == nil || x.cause != nil:
	case ended && end.failure == nil:
		outcome.StoppedBy, outcome.Question = event.ByQuestion, end.question
	case ended:
		outcome.Failure = end.failure
	case errors.Is(x.err, gateway.ErrUnverified):
		outcome.Failure = r.state.Fault(task, event.IntegrationFailure, "see what Watchdog has on record for this run", "failed: %v", x.err)
	case failed && failure.Class == agent.InvalidReply && tokensLeft(r.state) == 1: // it was cut off at the budget
		outcome.Failure = r.state.UsedUp(task, "max_tokens", r.state.Plan.Budgets.MaxTokens)
	case failed:
		kind := failureClasses[failure.Class]
		if x.attempt.How != event.Mediated {
			kind.hint = strings.Replace(kind.hint, "goes on from the recorded turns", "tries the step afresh", 1)
		}
		outcome.Failure = r.state.Fault(task, kind.class, kind.hint, "failed: agent %s: %v", x.step.Agent.Provider, x.err)
	default:
		return x.err
	}
	return nil //nolint:nilerr // the outcome holds it
}
