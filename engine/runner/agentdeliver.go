package runner

import (
	"context"
	"slices"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/event"
	"example.com/docket/engine/mcpserver"
)

// delivers reports whether the tool is one of the step's outputs.
func (c *conversation) delivers(tool string) bool {
	return c.x.step.Contract != nil && slices.Contains(c.x.step.Contract.Outputs(), tool)
}

// deliveryTools are the tools that `docket mcp` offers for the step, with the same clerk behind them.
func (c *conversation) deliveryTools() (tools []tool) {
	for _, output := range c.outputs {
		tools = append(tools, tool{output.Tool(), func(arguments []byte) (action, error) {
			id, value, err := output.Split(arguments, c.x.attempt.Unit)
			ref := event.Ref{Type: output.Tool().Name, ID: id}
			return action{do: func(context.Context) (agent.Result, error) {
				if refusal := c.clerk.Deliver(ref, value); refusal != nil {
					return agent.Result{Text: refusal.Error(), Failed: true}, nil //nolint:nilerr // it is the agent's to put right
				}
				return agent.Result{Text: "Produced " + ref.String()}, nil
			}}, err
		}})
	}
	return tools
}

func (c *conversation) loadOutputs() (err error) {
	if contract := c.x.step.Contract; contract != nil {
		if c.outputs, err = mcpserver.Outputs(c.plan, contract, false); err != nil {
			return &ending{failure: &event.Failure{Class: event.PolicyViolation, Step: c.x.attempt.Step, Message: err.Error()}}
		}
	}
	return nil
}
