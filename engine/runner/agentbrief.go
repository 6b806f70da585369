package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/agent/structured"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/policy"
)

// instructions tell an agent where it is and what it may do, so that it wastes no
// turns on finding out. They enforce nothing.
func (c *conversation) instructions() string {
	var b strings.Builder
	step, rules := c.x.step, &c.plan.Policy
	if role, ok := missions.FindRole(step.Agent.Role); ok {
		b.WriteString(role.Instructions + "\n\n")
	}
	if step.Agent.Tools != nil && len(step.Agent.Tools) == 0 {
		return strings.TrimSpace(b.String())
	}
	list := func(title, none string, items []string) {
		if len(items) == 0 {
			b.WriteString(none + "\n")
			return
		}
		fmt.Fprintf(&b, "%s\n- %s\n", title, strings.Join(items, "\n- "))
	}
	b.WriteString("You work alone in a checkout of a git repository, and nobody reads along. Paths are relative to its root. Do not commit.\n")
	if c.plan.Goal != "" {
		fmt.Fprintf(&b, "The goal of the whole mission: %s\n", c.plan.Goal)
	}
	if step.ReadOnly {
		b.WriteString("You may not change any file.\n")
	} else {
		list("You may change only these paths; a leading ! excludes:", "You may not change any file.", rules.Write)
	}
	var commands, checks []string
	for _, argv := range rules.Commands {
		commands = append(commands, strings.Join(argv, " "))
	}
	list("You may run only these commands; * stands for one argument, and a last ** for the rest:", "You may not run commands.", commands)
	list("You can reach only these hosts:", "There is no network.", step.Network)
	for _, check := range c.plan.Checks {
		checks = append(checks, policy.Quote(check.Run))
	}
	list("Afterwards these checks must pass:", "No checks follow.", checks)
	b.WriteString("When you are done, say briefly what you did.")
	return b.String()
}

// feedbackBytes is how much of the end of each of a failed check's streams an agent sees.
const feedbackBytes = 16 << 10

// prompt is the step's own, with the failed check that a repair sent back.
func (c *conversation) prompt() (string, error) {
	prompt := cmp.Or(string(c.x.prompt), c.x.step.Agent.Instructions)
	if c.feedback == nil {
		return prompt, nil
	}
	var output []byte
	for _, stream := range []*event.Stream{c.feedback.Outcome.Stdout, c.feedback.Outcome.Stderr} {
		text, err := c.home.ReadStream(stream)
		if err != nil {
			return "", err
		}
		output = append(output, last(text, feedbackBytes)...)
	}
	return fmt.Sprintf("%s\n\nThis was tried before, and the files hold that work. Then the %s. Put that right.\nThe end of its output:\n\n%s",
		prompt, c.feedback.Outcome.Failure.Message, output), nil
}

// givePacket records what a provider is given, by name. Empty parts are left out.
func (c *conversation) givePacket(p *provider.Resolved, parts map[string]string) error {
	return c.record(func(b *batch) error {
		packet := &event.PacketGiven{Attempt: c.x.attempt.Attempt, Agent: p.Name, Kind: p.Type}
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			content, err := b.keepWhole([]byte(c.redactor.String(parts[name])))
			if err != nil {
				return err
			}
			if content != nil {
				packet.Files = append(packet.Files, event.PacketFile{Name: name, Content: content})
			}
		}
		return b.record(runnerActor, packet)
	})
}

// takeTurn holds the step's own agent to the step's output schema, if it has one.
func (c *conversation) takeTurn(ctx context.Context, a agent.Agent, turn agent.Turn, depth int) (agent.Reply, error) {
	schema := c.x.step.Agent.OutputSchema
	if schema == nil || depth > 0 {
		return a.Turn(ctx, turn)
	}
	f, err := structured.New("", string(schema))
	if err != nil {
		return agent.Reply{}, err
	}
	// Only the valid object is the step's output.
	show := turn.Watch
	turn.Watch = nil
	reply, err := f.Call(ctx, a, turn, nil)
	show(agent.Update{Text: reply.Text})
	return reply, err
}
