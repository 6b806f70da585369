// Package acp makes an [agent.Agent] of a program that speaks version 1 of the
// Agent Client Protocol on its standard input and output.
//
// Such a program runs its own tools, and what it reports of them is its own word.
// Nothing here confines it: that is the [Launcher]'s job.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/agent"
	sdk "github.com/coder/acp-go-sdk"
)

// DefaultStartTimeout leaves room for a large program on a busy machine.
const DefaultStartTimeout = time.Minute

// Config describes a program and its session. Launch and Dir are required.
type Config struct {
	// Name stands for the program in errors.
	Name   string
	Launch Launcher
	// Dir is the absolute path of the working directory, as the program sees it.
	Dir string
	// Session, if set, is an earlier session to reattach to.
	Session string
	// Meta is sent as the session's _meta.
	Meta Meta
	// Servers gives, by name, the URLs of MCP servers for the program to use.
	Servers map[string]string
	// Instructions go before the first prompt of a new session.
	Instructions string

	// Model, Mode and Effort are set once the session is attached.
	Model, Mode, Effort string
	// ModelOption and EffortOption are the program's ids for those two options.
	// They default to "model" and "reasoning_effort".
	ModelOption, EffortOption string

	// StartTimeout bounds each of launching and attaching. InitializeTimeout, if
	// set, replaces it for the first. A prompt has no limit but its context's.
	StartTimeout, InitializeTimeout time.Duration

	// Permit answers a request for permission with "", or with why not. If it is
	// nil, all are refused. An error from it or from Finished ends the turn.
	Permit func(ToolCall) (refusal string, err error)
	// Finished is told of each tool call once, when it or its turn ends.
	Finished func(ToolCall) error
	// ModelFault, if set, returns how the program's latest model call failed, or
	// nil. Programs blur such failures, and some show them as the model's words.
	ModelFault func() error
}

// An Agent is one program with one session.
type Agent struct {
	config Config

	life    sync.Mutex
	process *process
	closed  bool
	info    Info
	briefed bool

	mu   sync.Mutex
	turn *turn // nil between turns
}

// Meta holds JSON values by name, for one program's own extensions.
type Meta = sdk.Meta

// Info is what a program said of itself and its session.
type Info struct{ Name, Version, Session string }

// New checks the configuration. The program starts with Start, or the first turn.
func New(c Config) (*Agent, error) {
	switch {
	case c.Launch == nil:
		return nil, errors.New("acp: there is no launcher")
	case !filepath.IsAbs(c.Dir):
		return nil, fmt.Errorf("acp: the working directory %q is not absolute", c.Dir)
	case c.StartTimeout < 0 || c.InitializeTimeout < 0:
		return nil, errors.New("acp: a timeout is negative")
	}
	c.Name = cmp.Or(c.Name, "the agent program")
	c.StartTimeout = cmp.Or(c.StartTimeout, DefaultStartTimeout)
	c.InitializeTimeout = cmp.Or(c.InitializeTimeout, c.StartTimeout)
	return &Agent{config: c, info: Info{Session: c.Session}, briefed: c.Session != ""}, nil
}

// Start launches the program and attaches its session, unless that has been done.
// After a program has died, it launches another and reattaches.
func (a *Agent) Start(ctx context.Context) (Info, error) {
	_, info, err := a.start(ctx)
	return info, err
}

func (a *Agent) start(ctx context.Context) (*process, Info, error) {
	a.life.Lock()
	if a.closed {
		a.life.Unlock()
		return nil, Info{}, errors.New("the agent is closed")
	}
	if p := a.process; p != nil && p.alive() {
		defer a.life.Unlock()
		return p, a.info, nil
	}
	p, err := launch(a.config.Name, a.config.Launch, a.serve, a.update)
	a.process = p
	a.life.Unlock()
	if err != nil {
		return nil, Info{}, err
	}
	info, err := attach(ctx, p, &a.config, a.info.Session)
	if err != nil {
		return nil, Info{}, errors.Join(err, p.stop(0))
	}
	a.info = info
	return p, info, nil
}

// maxNudges bounds how often one turn goes on after a refusal has ended it.
const maxNudges = 8

// Turn implements [agent.Agent].
func (a *Agent) Turn(ctx context.Context, t agent.Turn) (agent.Reply, error) {
	p, info, err := a.start(ctx)
	if err != nil {
		return agent.Reply{}, err
	}
	prompt := t.Prompt
	if !a.briefed && a.config.Instructions != "" {
		prompt = a.config.Instructions + "\n\n" + prompt
	}
	a.briefed = true
	var usage agent.Usage
	for nudges := 0; ; nudges++ {
		reply, refusals, err := a.prompt(ctx, p, sdk.SessionId(info.Session), &t, prompt)
		usage = usage.Plus(reply.Usage)
		// Some programs take a refusal as the order to stop, and none passes on its reason.
		if err != nil || len(refusals) == 0 || nudges == maxNudges {
			return agent.Reply{Text: reply.Text, Usage: usage}, err
		}
		prompt = "That was refused: " + strings.Join(refusals, "; ") + ". Go on with the task in another way."
	}
}

// prompt also returns the refusals after which the program said nothing.
func (a *Agent) prompt(outer context.Context, p *process, session sdk.SessionId, t *agent.Turn, text string) (agent.Reply, []string, error) {
	ctx, abort := context.WithCancelCause(outer)
	defer abort(nil)
	current := &turn{config: &a.config, to: t, session: session, abort: abort, calls: map[string]*ToolCall{}}
	a.setTurn(current)
	answered := make(chan struct{})
	// The request outlives ctx, so that the program's next prompt finds it at rest.
	defer context.AfterFunc(ctx, func() { p.interrupt(session, answered) })()
	response, err := call[sdk.PromptResponse](context.WithoutCancel(ctx), p, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: session, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
	close(answered)
	a.setTurn(nil)
	err = a.verdict(response, err, current)
	current.end(err == nil && ctx.Err() == nil)
	if ctx.Err() != nil {
		err = cmp.Or(outer.Err(), context.Cause(ctx))
	}
	return agent.Reply{Text: current.text.String(), Usage: usageOf(response.Usage)}, current.refusals, err
}

func (a *Agent) verdict(response sdk.PromptResponse, err error, t *turn) error {
	if fault := t.modelFault(); fault != nil {
		return fault
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch reason := response.StopReason; {
	case err != nil:
		return err
	case reason == sdk.StopReasonEndTurn && len(t.calls)+t.text.Len()+len(t.held) == 0:
		return agent.Failure(agent.InvalidReply, "%s ended its turn with no word and no action", a.config.Name)
	case reason == sdk.StopReasonEndTurn, reason == sdk.StopReasonCancelled && len(t.refusals) > 0:
		return nil
	default:
		return agent.Failure(agent.InvalidReply, "%s stopped before it was done (%s)", a.config.Name, reason)
	}
}

func (a *Agent) setTurn(t *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turn = t
}

func (a *Agent) current() *turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turn
}

// Close ends the program's input, and after two seconds the program.
func (a *Agent) Close() error {
	a.life.Lock()
	p := a.process
	a.closed, a.process = true, nil
	a.life.Unlock()
	if p == nil {
		return nil
	}
	return p.stop(grace)
}

func usageOf(u *sdk.Usage) agent.Usage {
	if u == nil {
		return agent.Usage{}
	}
	// Programs differ on whether the input count holds the cache's, but not on the total.
	return agent.Usage{Input: max(u.InputTokens, u.TotalTokens-u.OutputTokens), Output: u.OutputTokens}
}
