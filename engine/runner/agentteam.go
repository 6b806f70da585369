package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/docket/engine/agent"
	"example.com/docket/missions"
)

// Limits on agents working together. Jobs are done one at a time, in the order
// asked, since the worktree has one writer.
const (
	maxJobs          = 32 // in one attempt
	maxJobDepth      = 3
	maxQuestionBytes = 8 << 10
)

type (
	delegateArguments struct {
		Agent string `json:"agent" about:"Who is to do it"`
		Job   string `json:"job" about:"The whole job: that agent sees nothing of this conversation"`
	}
	askArguments struct {
		Question string `json:"question" about:"The whole question: the person sees nothing of this conversation"`
	}
)

func (c *conversation) teamTools(depth int) (tools []tool) {
	a := c.x.step.Agent
	if len(a.Delegates) > 0 && depth < maxJobDepth {
		about := "Hand a job to another agent, who works on the same files under the same rules, and get its answer. The agents: " + strings.Join(a.Delegates, ", ")
		tools = append(tools, defineTool(missions.ToolDelegate, about, func(job delegateArguments) (action, error) { return c.planJob(job, depth) }))
	}
	if a.MayAsk {
		tools = append(tools, defineTool(missions.ToolAsk, "Ask a person, when you cannot go on without them. The answer may take hours.", c.planQuestion))
	}
	return tools
}

func (c *conversation) planJob(a delegateArguments, depth int) (action, error) {
	if names := c.x.step.Agent.Delegates; !slices.Contains(names, a.Agent) {
		return action{}, fmt.Errorf("jobs can go only to: %s", strings.Join(names, ", "))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs++; c.jobs > maxJobs {
		return action{}, fmt.Errorf("a step may hand on at most %d jobs", maxJobs)
	}
	return action{do: func(ctx context.Context) (agent.Result, error) {
		answer, err := c.converse(ctx, c.cast[castKey{name: a.Agent}], a.Job, depth+1)
		// A provider's failure ends the step, so that a repair can go on from these very turns.
		return agent.Result{Text: answer}, err
	}}, nil
}

func (c *conversation) planQuestion(a askArguments) (action, error) {
	if strings.TrimSpace(a.Question) == "" || len(a.Question) > maxQuestionBytes {
		return action{}, errors.New("ask in a few sentences")
	}
	// The run waits without a runner. The next attempt finds the answer on its tape.
	return action{do: func(context.Context) (agent.Result, error) {
		return agent.Result{}, c.end(&ending{question: a.Question})
	}}, nil
}
