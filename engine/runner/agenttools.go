package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/mcpclient"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/worktree"
	"github.com/go-json-experiment/json"
)

// maxResultBytes is how much of a tool's output an agent sees, and the evidence keeps.
const maxResultBytes = 64 << 10

// A tool is one that Docket carries out itself.
type tool struct {
	agent.Tool
	// plan reads the arguments. Its error is a refusal.
	plan func(arguments []byte) (action, error)
}

// An action is a call that is ready to be put to policy.
type action struct {
	effect event.Effect
	facts  *event.Facts
	// writes means that the tree must be recorded afterwards.
	writes bool
	// outside means that it reaches beyond the sandbox.
	outside bool
	// do returns an error only to end the attempt.
	do func(context.Context) (agent.Result, error)
}

// A toolbox is what one provider is offered. It is an [agent.Toolbox].
type toolbox struct {
	*conversation
	provider *provider.Resolved
	own      []tool
	servers  *mcpclient.Registry
}

func (c *conversation) newToolbox(p *provider.Resolved, depth int) *toolbox {
	a := c.x.step.Agent
	t := &toolbox{conversation: c, provider: p}
	offered := a.Tools
	if offered == nil {
		offered = missions.DefaultTools
	}
	for _, candidate := range c.fileTools() {
		writes := candidate.Name == missions.ToolWrite || candidate.Name == missions.ToolEdit
		// A program has tools of its own for these.
		if p.Program == nil && slices.Contains(offered, candidate.Name) && (!writes || !c.x.step.ReadOnly) {
			t.own = append(t.own, candidate)
		}
	}
	if slices.Contains(offered, missions.ToolTerminal) {
		t.own = append(t.own, c.terminalTools()...)
	}
	t.own = slices.Concat(t.own, c.teamTools(depth), c.deliveryTools())
	servers := map[string]mcpclient.Server{}
	for name, s := range p.Servers {
		if c.opened.Fixture == nil {
			servers[name] = s.Connection(os.Environ())
		}
	}
	t.servers = mcpclient.New(mcpclient.Config{Servers: servers, OnFault: func(name string, err error) {
		_ = c.record(recording(&event.ProviderDropped{Attempt: c.x.attempt.Attempt, Name: name, Message: err.Error()})) // it ends the attempt itself
	}})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.registries = append(c.registries, t.servers)
	return t
}

func (t *toolbox) Tools(ctx context.Context) ([]agent.Tool, error) {
	var tools []agent.Tool
	for _, own := range t.own {
		tools = append(tools, own.Tool)
	}
	more, err := t.servers.Tools(ctx)
	if tools = append(tools, more...); err != nil || len(tools) == 0 {
		return nil, err
	}
	manifest, err := json.Marshal(tools)
	if err != nil {
		return nil, err
	}
	return tools, t.givePacket(t.provider, map[string]string{"tools.json": string(manifest)})
}

// Call is the one path for effects: ask policy, commit the intent, act, commit the outcome.
func (t *toolbox) Call(ctx context.Context, call agent.Call) (agent.Result, error) {
	// Relay's missions know these tools under a prefix.
	if name := strings.TrimPrefix(strings.TrimPrefix(call.Tool, "relay."), "relay_"); slices.Contains(missions.DefaultTools, name) {
		call.Tool = name
	}
	// A job that is handed on has tools of its own, which take the lock in their turn.
	if call.Tool != missions.ToolDelegate {
		t.tools.Lock()
		defer t.tools.Unlock()
	}
	if t.taped(call.Tool) {
		if taped := t.tape.nextEffect(call.Tool); taped != nil {
			return t.fastForward(ctx, taped)
		}
	}
	if err := ctx.Err(); err != nil {
		return agent.Result{}, err
	}
	act, refusal := t.plan(call)
	intent, err := t.intendEffect(call, act, refusal)
	if err != nil || intent.Refusal != "" {
		return refused(intent), err
	}
	outcome := &event.EffectFinished{Attempt: intent.Attempt, Number: intent.Number}
	began := time.Now()
	result, err := act.do(ctx)
	if err == nil && ctx.Err() == nil && act.writes {
		err = t.recordTree(ctx, outcome, &result)
	}
	if err != nil || ctx.Err() != nil {
		return agent.Result{}, errors.Join(err, ctx.Err())
	}
	outcome.DurationMS, outcome.Failed = time.Since(began).Milliseconds(), result.Failed
	result.Text = t.clip(result.Text)
	return result, t.record(func(b *batch) (err error) {
		if outcome.Output, err = b.keepWhole([]byte(result.Text)); err != nil {
			return err
		}
		return b.record(runnerActor, outcome)
	})
}

func refused(intent *event.EffectStarted) agent.Result {
	return agent.Result{Text: "Refused: " + intent.Refusal, Failed: true}
}

func (t *toolbox) plan(call agent.Call) (action, error) {
	if t.redactor.Contains(call.Arguments) {
		return action{}, errors.New("the call holds a secret, or something shaped like a token, which evidence cannot store")
	}
	if err := t.terminal.blocks(call.Tool); err != nil {
		return action{}, err
	}
	if i := slices.IndexFunc(t.own, func(own tool) bool { return own.Name == call.Tool }); i >= 0 {
		return t.own[i].plan(call.Arguments)
	}
	if !t.servers.Has(call.Tool) {
		return action{}, fmt.Errorf("this step has no tool %q", call.Tool)
	}
	return action{outside: true, do: func(ctx context.Context) (agent.Result, error) { return t.servers.Call(ctx, call) }}, nil
}

// intendEffect records the intent, or the refusal: the planner's, or else policy's.
func (c *conversation) intendEffect(call agent.Call, act action, refusal error) (*event.EffectStarted, error) {
	const maxToolName = 200
	intent := &event.EffectStarted{
		Attempt: c.x.attempt.Attempt, Tool: call.Tool[:min(len(call.Tool), maxToolName)], Effect: act.effect, Facts: act.facts, Outside: act.outside,
	}
	var spent *event.Failure
	err := c.record(func(b *batch) (err error) {
		s := b.state
		a := s.OpenAttempt(intent.Attempt)
		if r := s.PermitChosen(*a, &intent.Effect); r != nil && r.Rule == "budgets.max_tool_calls" {
			refusal, spent = r, s.UsedUp(a.Task, "max_tool_calls", int64(s.Plan.Budgets.MaxToolCalls))
		} else if r != nil && refusal == nil {
			refusal = r
		}
		if intent.Number = a.Effects + 1; refusal != nil {
			intent.Refusal = c.redactor.String(refusal.Error())
		}
		if intent.Input, err = b.keep(call.Arguments); err != nil {
			return err
		}
		return b.record(runnerActor, intent)
	})
	if err == nil && spent != nil {
		err = c.end(&ending{failure: spent})
	}
	return intent, err
}

// clip redacts a result and keeps its head and tail. The agent sees what is stored.
func (c *conversation) clip(text string) string {
	kept := capture{limit: int(min(maxResultBytes, c.plan.Budgets.MaxOutputBytes))}
	_, _ = kept.Write([]byte(c.redactor.String(text)))
	return kept.text()
}

// recordTree snapshots the worktree after a call that may have written. A change
// that policy does not allow is undone at once, and the agent is told.
func (c *conversation) recordTree(ctx context.Context, outcome *event.EffectFinished, result *agent.Result) error {
	tree, changes, err := c.workspace.Snapshot(ctx, c.checkpoint)
	if mistake, ok := errors.AsType[*worktree.InputError](err); ok {
		return c.end(&ending{failure: &event.Failure{
			Class: event.PolicyViolation, Step: c.x.attempt.Step, Hint: mistake.Hint(),
			Message: fmt.Sprintf("step %q left files that no tree can record: %v", c.x.attempt.Step, mistake),
		}})
	}
	if err != nil || tree == c.checkpoint {
		return err
	}
	objection, err := c.findSecret(ctx, c.plan, c.checkpoint, tree)
	for _, change := range changes {
		if r := c.plan.Policy.AllowWrite(change.Path); r != nil && objection == "" {
			objection = r.Reason
		}
	}
	outcome.Changes, _ = listed(changes, maxListed)
	if err != nil || objection == "" {
		outcome.Tree, c.checkpoint = tree, tree
		return err
	}
	outcome.Undone, result.Failed = true, true
	result.Text += "\nEvery change that this call made was undone: " + objection
	return c.workspace.Restore(ctx, tree, c.checkpoint, nil)
}

// fastForward gives an agent the recorded result of a call, and the worktree the
// tree that it led to, without doing it again.
func (c *conversation) fastForward(ctx context.Context, t *tapedEffect) (agent.Result, error) {
	switch {
	case t.reply != "":
		return agent.Result{Text: t.reply}, nil
	case t.outcome == nil:
		return refused(t.intent), nil
	case t.outcome.Tree != "":
		if err := c.workspace.Restore(ctx, c.checkpoint, t.outcome.Tree, nil); err != nil {
			return agent.Result{}, err
		}
		c.checkpoint = t.outcome.Tree
	}
	text, err := c.home.ReadStream(t.outcome.Output)
	return agent.Result{Text: string(text), Failed: t.outcome.Failed}, err
}
