package missions

import (
	"cmp"
	"slices"
	"strings"

	"example.com/docket/missions/document"
)

// agentTable holds the keys of an agent's step.
type agentTable struct {
	Agent     string   `key:"agent" alias:"provider"`
	Prompt    *string  `key:"prompt" alias:"instructions task"`
	Model     string   `key:"model"`
	Role      string   `key:"role"`
	Tools     []string `key:"tools"`
	Delegates []string `key:"delegates"`
	MayAsk    bool     `key:"may_ask"`
}

func (t *agentTable) isAgent() bool { return t.Agent != "" || t.Prompt != nil }

func (t *agentTable) hasOptions() bool {
	return t.Model != "" || t.Role != "" || t.Tools != nil || t.Delegates != nil || t.MayAsk
}

// agentStep makes step an agent's.
func (l *loader) agentStep(at key, t *agentTable, step *Step) {
	a := &Agent{Provider: cmp.Or(t.Agent, l.agent), Model: t.Model, Role: t.Role, Tools: t.Tools, Delegates: distinct(t.Delegates), MayAsk: t.MayAsk}
	if step.Agent = a; t.Prompt != nil {
		a.Instructions = *t.Prompt
	}
	if a.Provider == "" {
		l.add(at.With("agent"), `name one, such as agent = "claude", here or at the top of the mission`, "the prompt has no agent")
		a.Provider = "?" // so that no second fault follows from this one
	}
	if strings.TrimSpace(a.Instructions) == "" {
		l.add(at.With("prompt"), `say what the agent is to do, as in prompt = "Fix the failing test."`, "the agent has no prompt")
	}
	if role, ok := FindRole(t.Role); ok {
		step.ReadOnly = step.ReadOnly || !role.Writes
	} else if t.Role != "" {
		l.add(at.With("role"), "`docket agents list` shows the roles", "unknown role %s", document.Show(t.Role))
	}
	for i, tool := range t.Tools {
		if !slices.Contains(DefaultTools, tool) && tool != ToolTerminal {
			l.add(at.With("tools", i), "choose among "+strings.Join(DefaultTools, ", ")+", "+ToolTerminal, "unknown tool %s", document.Show(tool))
		}
	}
}

// NamesAgent reports whether a provider carries the step out, rather than a command.
func (s *Step) NamesAgent() bool { return s.Agent != nil && s.Agent.Provider != "" }

// AgentNames lists the providers that the plan's steps name, each with its model.
func (p *Plan) AgentNames() (agents []Agent) {
	for i := range p.Steps {
		if a := p.Steps[i].Agent; p.Steps[i].NamesAgent() {
			agents = append(agents, Agent{Provider: a.Provider, Model: a.Model})
			for _, name := range a.Delegates {
				agents = append(agents, Agent{Provider: name})
			}
		}
	}
	return agents
}

// WithAgent returns the plan with its agents' provider or model replaced, where those are given.
func (p *Plan) WithAgent(provider, model string) *Plan {
	changed := *p
	changed.Steps = slices.Clone(p.Steps)
	for i, step := range changed.Steps {
		if step.Agent == nil {
			continue
		}
		a := *step.Agent
		if provider != "" {
			a.Provider, a.Model = provider, ""
		}
		a.Model = cmp.Or(model, a.Model)
		changed.Steps[i].Agent = &a
	}
	return &changed
}

// WithPrompt returns a plan with p's policy, setup and checks, whose one step is the agent's.
func (p *Plan) WithPrompt(a Agent) *Plan {
	const maxNameRunes = 72
	name := []rune(strings.Join(strings.Fields(a.Instructions), " "))
	changed := &Plan{
		Name: string(name[:min(len(name), maxNameRunes)]), Goal: a.Instructions, Repository: p.Repository, Base: p.Base, Workspace: Worktree,
		Carry: p.Carry, Policy: p.Policy, Budgets: p.Budgets, Setup: p.Setup, Checks: p.Checks,
		Steps: []Step{{Name: "agent", Agent: &a, Network: p.Policy.Network, Secrets: p.Policy.Secrets}},
	}
	if changed.Budgets.MaxSteps, changed.Budgets.MaxRounds = 1, 0; len(p.Policy.Write) == 0 {
		changed.Policy.Write = []string{"**"}
	}
	return changed
}

// Conversation returns a plan that only asks the agent, and offers it no files.
func Conversation(name string, a Agent) *Plan {
	a.Tools = []string{}
	return &Plan{
		Name: name, Workspace: Worktree, Budgets: defaultBudgets.compile(1),
		Steps: []Step{{Name: name, Agent: &a, ReadOnly: true}},
	}
}
