package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/engine/mcpserver"
	"example.com/docket/missions"
)

// A clerk answers an agent's MCP calls: in an attempt, or for an agent that Docket did not start.
type clerk struct {
	*desk
	actor   string
	attempt int
	unit    string
	// held is the step in hand. Its Contract is nil if there is none.
	held engine.Judgement
	// do runs a call on the goroutine that owns the state.
	do func(func() error) error
	// advanced, if set, is told of each advance.
	advanced func(mcpserver.Advance) error
}

func (c *clerk) locked(fn func() error) error { return c.do(func() error { return c.exclusively(fn) }) }

// Step implements [mcpserver.Desk].
func (c *clerk) Step() (job event.Job, contract *missions.Contract) {
	_ = c.do(func() error { job, contract = c.held.Job, c.held.Contract; return nil })
	return job, contract
}

func (c *clerk) rescan() error {
	scope := scanScope{cabinet: c.cabinet, owed: owedByAttempts(c.state)}
	if c.attempt == 0 {
		scope.owed = nil
	}
	if c.held.Contract != nil {
		scope.owed = append(scope.owed, c.held.Outputs()...)
	}
	_, err := c.scanLocked(scope)
	return err
}

// Deliver implements [mcpserver.Desk]. The event is durable before the file is written.
func (c *clerk) Deliver(ref event.Ref, value []byte) error {
	v, blob := engine.Identify(ref, value)
	return c.locked(func() error {
		if c.held.Contract == nil {
			return c.noStep()
		}
		// What is about to be replaced is recorded first.
		if c.seen.load(); c.cabinet.Stat(ref.Type, ref.ID).Status != c.seen.files[ref].Stamp.Status {
			if err := c.rescan(); err != nil {
				return err
			}
		}
		c.judge(&v, blob, len(value))
		delivered := &event.ArtifactDelivered{Attempt: c.attempt, Job: c.held.Job, Artifact: v}
		refusal := c.state.Deliverable(delivered)
		if v.Status != event.Valid {
			refusal = violations(&v)
		}
		if refusal != nil {
			return errors.Join(refusal, c.refuse(ref, value, refusal))
		}
		if err := c.write(c.actor, blobs{v.SHA256: blob}, delivered); err != nil {
			return err
		}
		return c.file(&v, blob, true)
	})
}

func violations(v *event.Version) error {
	lines := make([]string, len(v.Violations))
	for i, violation := range v.Violations {
		lines[i] = violation.String()
	}
	if v.MoreViolations > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", v.MoreViolations))
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (c *clerk) refuse(ref event.Ref, value []byte, reason error) error {
	return c.commitOrBreak(func(b *batch) error {
		input, err := b.keep(value)
		if err != nil {
			return err
		}
		return b.record(c.actor, &event.ArtifactRefused{Attempt: c.attempt, Job: c.held.Job, Artifact: ref, Input: input, Reason: reason.Error()})
	})
}

func (c *clerk) noStep() error {
	if c.attempt != 0 {
		return errors.New("this tick's step is done: stop now")
	}
	return errors.New("no step is ready; the readiness tool says what each waits for")
}

// A sessionClerk also moves from step to step, though within an attempt it does only one.
type sessionClerk struct{ *clerk }

// pick takes up the next ready step, unless one is held.
func (c sessionClerk) pick() error {
	if c.held.Contract != nil || c.attempt != 0 {
		return nil
	}
	j, ok := c.state.Work.Next(c.unit, func(j engine.Judgement) bool {
		return !slices.ContainsFunc(c.state.Open, func(a engine.Attempt) bool { return a.Job() == j.Job })
	})
	if !ok {
		return nil
	}
	c.held = j
	return c.write(c.actor, nil, &event.StepClaimed{Job: j.Job, Inputs: j.Starting()})
}

func stepOf(job event.Job) *mcpserver.Step {
	if job.Step == "" {
		return nil
	}
	return &mcpserver.Step{Protocol: job.Step, Unit: job.Unit}
}

func (c sessionClerk) readiness(s *engine.State) mcpserver.Readiness {
	return mcpserver.Readiness{
		Version: 1, Methodology: s.Plan.Methodology, ScanWarnings: briefing.ScanWarnings(s),
		Current: stepOf(c.held.Job), Protocols: briefing.Protocols(s, c.unit, true),
	}
}

// afresh runs fn after a scan, holding a step if one is ready.
func (c sessionClerk) afresh(fn func() error) error {
	return c.locked(func() error {
		if err := c.rescan(); err != nil {
			return err
		}
		if err := c.pick(); err != nil {
			return err
		}
		return fn()
	})
}

// Readiness implements [mcpserver.Session].
func (c sessionClerk) Readiness() (r mcpserver.Readiness, err error) {
	err = c.afresh(func() error { r = c.readiness(c.state); return nil })
	return r, err
}

// Context implements [mcpserver.Session]. The inputs that it shows are the ones recorded.
func (c sessionClerk) Context() (answer mcpserver.Context, err error) {
	err = c.afresh(func() error {
		if c.held.Contract == nil {
			return c.noStep()
		}
		if err := c.needWorkable(); err != nil {
			return err
		}
		if renewal := c.state.Renewal(c.held); renewal != nil && c.attempt == 0 {
			if err := c.write(c.actor, nil, renewal); err != nil {
				return err
			}
		}
		answer = mcpserver.Context{Version: 1, Context: briefing.For(c.state, c.held)}
		prompt, err := answer.Context.Markdown(c.blob)
		answer.Prompt = string(prompt)
		return err
	})
	return answer, err
}

// needWorkable lets go of a step that has lost an input since it was taken up.
func (c sessionClerk) needWorkable() error {
	standing, step := c.held.Standing(), c.held.Step
	if standing != engine.ScanIncomplete && !slices.ContainsFunc(c.held.Requires, c.held.Lacks) {
		return nil
	}
	if c.attempt == 0 {
		c.held = engine.Judgement{}
	}
	return fmt.Errorf("%q is no longer ready; the readiness tool says what it waits for", step)
}

// Advance implements [mcpserver.Session].
func (c sessionClerk) Advance() (answer mcpserver.Advance, err error) {
	err = c.afresh(func() error {
		if c.held.Contract == nil {
			return c.noStep()
		}
		advanced := &event.StepAdvanced{Attempt: c.attempt, Job: c.held.Job}
		if err := c.needWorkable(); err != nil {
			return err
		}
		if err := c.state.Advanceable(advanced); err != nil {
			return err
		}
		if err := c.write(c.actor, nil, advanced); err != nil {
			return err
		}
		c.held = engine.Judgement{}
		if err := c.pick(); err != nil {
			return err
		}
		after, next := c.state, c.held
		if a := c.state.OpenAttempt(c.attempt); a != nil {
			after = c.state.Supposing(a)
			next, _ = after.Work.Next(c.unit, func(engine.Judgement) bool { return true })
		}
		answer = mcpserver.Advance{Version: 1, Completed: *stepOf(advanced.Job), Next: stepOf(next.Job), Readiness: c.readiness(after)}
		if c.advanced == nil {
			return nil
		}
		return c.advanced(answer)
	})
	return answer, err
}

// A Service says what `docket mcp` offers: the outputs of one step or, with no step, a session.
type Service struct {
	event.Job
	// Advanced, if set, is told of each advance of a session.
	Advanced func(mcpserver.Advance) error
}

// Serve speaks MCP to an agent that Docket did not start, until in ends.
func (p *Project) Serve(ctx context.Context, service Service, in io.ReadCloser, out io.WriteCloser) error {
	c := &clerk{desk: p.desk, actor: p.home.Actor, unit: service.Unit, advanced: service.Advanced, do: func(fn func() error) error { return fn() }}
	var desk mcpserver.Desk = c
	var err error
	if service.Step == "" {
		desk, err = sessionClerk{c}, c.locked(sessionClerk{c}.pick)
	} else if c.held, err = p.state.Job(service.Job); err != nil {
		return badInput("unknown_protocol", "`docket state` lists the protocols; a scoped one needs --work-unit, and no other takes it", "%v", err)
	}
	if err != nil {
		return err
	}
	server, err := mcpserver.New(p.state.Plan, desk, p.home.Version)
	if err != nil {
		return badInput("unsuitable_schema", `a tool's schema needs "type": "object" at its root, without allOf, anyOf, oneOf or $ref`, "%v", err)
	}
	return server.Serve(ctx, in, out)
}
