package provider

import (
	"context"
	"errors"

	"example.com/docket/engine/agent"
)

// program checks a provider whose type is neither hosted, a pool nor the fixture.
func (r *resolver) program(key string, p *Resolved) {
	r.fault(key+".type", "write openai, anthropic, aistudio, pool or fixture", "unknown type %q", p.Type)
}

func (p *Resolved) startProgram(context.Context, Runtime) (agent.Agent, error) {
	return nil, errors.New("unknown type " + p.Type)
}
