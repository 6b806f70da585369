package commands

import (
	"context"
	"os"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy"
	"github.com/urfave/cli/v3"
)

const agentFlag = "agent-command"

func workFlags() []cli.Flag {
	return []cli.Flag{unitFlag(), settleFlag(), switchFlag(agentFlag, "have the command that follows -- carry out protocols, in place of [agent] command")}
}

func stepCommand() command {
	return oneStepCommand("step", "Have the agent carry out the first ready protocol", event.WorkRequested{Once: true})
}

func goCommand() command {
	return oneStepCommand("go", "Have the agent fetch, carry out and advance one step of an MCP session", event.WorkRequested{Once: true, Session: true})
}

func oneStepCommand(name, summary string, request event.WorkRequested) command {
	return command{
		name: name, summary: summary,
		example: "docket " + name + " --dry-run\ndocket " + name + " --work-unit login --agent-command -- ./agent.sh",
		flags:   sittingFlags(append(workFlags(), switchFlag("dry-run", "show what would be done, and do nothing"))...),
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			m, err := loadContracts("")
			if err != nil {
				return nil, err
			}
			if !m.plan.Open {
				return nil, usageError("use `docket run --pause-after STEP`", "%s is for a methodology, and mission %q names none", name, m.plan.Name)
			}
			return c.work(ctx, m, request)
		},
	}
}

// work carries the project's open run on, as far as the request allows.
func (c *call) work(ctx context.Context, m contracted, request event.WorkRequested) (outcome.Report, error) {
	for _, name := range []string{"repo", "base", "include-uncommitted", "fixture", "replay"} {
		if c.IsSet(name) {
			return nil, usageError("leave it out", "--%s does not apply to a methodology, which runs in place", name)
		}
	}
	settings, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	request.Unit, request.Agent, request.Redact = c.String("work-unit"), settings.Agent.Command, settings.Transcript.RedactEnv
	if c.Bool(agentFlag) {
		if request.Agent = c.agent; len(c.agent) == 0 {
			return nil, usageError("write --agent-command -- PROGRAM ARGUMENT...", "--agent-command needs a command after --")
		}
	}
	if named := m.plan.AgentNames(); len(named) > 0 {
		if c.Bool(agentFlag) || request.Session {
			return nil, usageError("use `docket step` or `docket run`, or take agent out of the mission", "the mission names the agent %s", named[0].Provider)
		}
		request.Agent = []string{named[0].Provider}
	}
	options, err := c.options(m.plan.Digest)
	if err == nil {
		err = runner.NeedStep(m.plan, options.PauseAfter)
	}
	if err != nil {
		return nil, err
	}
	p, err := c.project(ctx, m, c.Bool("dry-run"))
	if err != nil {
		return nil, err
	}
	p.Close()
	s := p.State()
	if !c.json {
		warn(m.warnings(p)...)
	}
	if c.Bool("dry-run") {
		return rehearsal(p, request, settings.AgentVariables())
	}
	_, ready := s.Work.Next(request.Unit, func(engine.Judgement) bool { return true })
	switch idle := !ready && s.Resting(); {
	case idle && (len(s.Work.Failures) == 0 || len(request.Agent) == 0):
		r := workReport{newRunReport(ctx, c.opened, s), briefing.Protocols(s, request.Unit, false), nil, request.Unit}
		return r, unfinishedWork(s, r.Protocols)
	case len(request.Agent) == 0:
		return nil, &outcome.Error{
			Exit: outcome.Usage, Code: "no_agent", Message: "no agent command is set",
			Hint: "add --agent-command -- PROGRAM ARGUMENT..., or set [agent] command in docket.toml",
		}
	}
	options.Work = &request
	return c.sit(ctx, runner.Resumption{Options: options, Settle: event.Settlement(c.String("settle"))}, func(h *runner.Home, o runner.Resumption) (*engine.State, error) {
		return h.Resume(ctx, s.Run, o)
	})
}

// missionWork reads the flags that a mission with steps of its own may take.
func (c *call) missionWork(draft *runner.Draft) (*event.WorkRequested, error) {
	switch unit, scoped := c.String("work-unit"), hasScopedSteps(draft.Plan); {
	case c.Bool(agentFlag):
		return nil, usageError("leave it out", "--agent-command is for a methodology, and mission %q names none", draft.Plan.Name)
	case c.IsSet("settle") && c.Name != "fork":
		return nil, usageError("use `docket resume --settle`", "a new run has nothing to settle")
	case scoped && unit == "":
		return nil, usageError("add --work-unit ID", "mission %q has scoped steps", draft.Plan.Name)
	case !scoped && unit != "":
		return nil, usageError("leave out --work-unit", "mission %q has no scoped step", draft.Plan.Name)
	case scoped:
		return &event.WorkRequested{Unit: unit}, nil
	}
	return nil, nil
}

// finishFirst lets an agent finish its step after one Ctrl-C, but after no other signal.
func finishFirst(ctx context.Context) func() bool {
	return func() bool {
		patient := strings.HasPrefix(context.Cause(ctx).Error(), os.Interrupt.String())
		if patient {
			text.NewPrinter(os.Stderr).Line("Stopping after the steps in progress. Press Ctrl-C again to stop now.")
		}
		return patient
	}
}

// A workReport ends a sitting that left no step to start.
type workReport struct {
	runReport
	Protocols []briefing.Protocol `json:"protocols"`
	Failures  []event.Failure     `json:"failures"`

	unit string
}

func restingReport(base runReport) (outcome.Report, error) {
	s := base.state
	r := workReport{base, briefing.Protocols(s, s.Work.Request.Unit, false), nil, s.Work.Request.Unit}
	for _, row := range s.Work.Survey(r.unit) {
		if f := s.Work.Failures[row.Index]; f != nil {
			r.Failures = append(r.Failures, *f)
		} else if row.Standing == engine.Ready && s.OutOfRounds(row.Index) {
			r.Failures = append(r.Failures, *s.Fault(engine.Task{Phase: event.Step, Index: row.Index}, event.BudgetExceeded,
				"break the loop, run again, or raise budgets.max_rounds", "is ready again after budgets.max_rounds (%d)", s.Plan.Budgets.MaxRounds))
		}
	}
	if len(r.Failures) > 0 {
		e := &outcome.Error{Exit: outcome.No, Code: string(r.Failures[0].Class), Hint: r.Failures[0].Hint}
		for _, f := range r.Failures {
			e.Message = strings.TrimPrefix(e.Message+"\n"+f.Message, "\n")
		}
		if e.Hint == "" {
			e.Hint = "`docket show " + s.Run + " --output " + r.Failures[0].Step + "` has all that it printed"
		}
		return r, e
	}
	if s.Work.Request.Once && len(s.Work.Fired) > 0 {
		return r, nil
	}
	return r, unfinishedWork(s, r.Protocols)
}

// unfinishedWork names the first step that is still owed something, or returns nil.
func unfinishedWork(s *engine.State, protocols []briefing.Protocol) error {
	e := &outcome.Error{Exit: outcome.Unfinished, Code: "run_waiting"}
	switch i := slices.IndexFunc(protocols, func(p briefing.Protocol) bool { return !p.Done && p.Status != "ready" }); {
	case i >= 0:
		p := protocols[i]
		e.Message, e.Hint = "\""+p.Name+"\" is "+p.Status, p.Unblock
	case len(protocols) == 0 && hasScopedSteps(s.Plan):
		e.Message, e.Hint = "every protocol is scoped", "add --work-unit ID"
	default:
		return nil
	}
	return e
}

func (r workReport) Print(p *text.Printer) {
	s := r.state
	p.Line("\nRun %s rests (%s in all).", r.Run, text.Count(r.Attempts, "attempt"))
	printProtocols(p, r.Protocols)
	printBroken(p, brokenArtifacts(s, r.unit))
	if s.Tree != s.Opened.BaseTree {
		printChange(r.ctx, p, r.home, s)
	}
	for _, f := range r.Failures {
		if outcome := s.Work.FailedOutcomes[f.Step]; outcome != nil {
			printOutputTail(p, r.home, f.Step, outcome)
		}
	}
	var moves []next
	if units := s.Work.Visible("work-unit", ""); r.unit == "" && len(units) > 0 && s.Plan.Open {
		moves = append(moves, next{"docket run --work-unit " + policy.Quote([]string{units[0].ID}), "work on a unit"})
	}
	if s.Concluded() {
		moves = append(moves, next{"docket export " + r.Run, "sign the evidence"})
	} else if !s.Plan.Open {
		moves = append(moves, next{"docket resume " + r.Run, "go on, once the artifacts are there"})
	}
	printNext(p, moves...)
}
