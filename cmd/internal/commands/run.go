package commands

import (
	"context"
	"errors"
	"slices"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy/sandbox"
)

func runCommand() command {
	return command{
		name: "run", args: "[MISSION]", summary: "Run a mission in a worktree of its own, and record all that happens",
		details: "MISSION defaults to mission.toml. Your files, index and branches stay as they are\nuntil you use `docket apply`. A methodology runs in place, until no protocol is ready.",
		example: "docket run --approve",
		flags: sittingFlags(append(slices.Concat(workFlags(), fixtureFlags()),
			textFlag("prompt", "give this `TEXT` to --agent, under the project's policy and checks"),
			textFlag("agent", "use the provider `NAME` for every agent's step"),
			textFlag("model", "use this `MODEL` in place of the provider's own"),
			textFlag("repo", "work on the repository around `DIR`"),
			textFlag("base", "start from the commit `REV`, leaving out uncommitted work"),
			switchFlag("include-uncommitted", "start from your files as they are, recorded as your own change"),
			switchFlag("dry-run", "show what would be done, and do nothing"),
		)...),
		run: runMission,
	}
}

func runMission(ctx context.Context, c *call) (outcome.Report, error) {
	plan, path, err := c.missionToRun(ctx)
	if err != nil {
		return nil, err
	}
	if plan.Open {
		return c.work(ctx, contracted{plan, path}, event.WorkRequested{})
	}
	draft, err := c.draft(ctx, runner.Request{
		Plan: plan, Mission: path, Repo: c.String("repo"), Base: c.String("base"), IncludeUncommitted: c.Bool("include-uncommitted"),
	})
	if err == nil {
		draft.Fixture, err = c.fixture()
	}
	if err != nil {
		return nil, err
	}
	return c.start(ctx, draft)
}

// draft resolves a request, and asks at a terminal what to do with uncommitted work.
func (c *call) draft(ctx context.Context, req runner.Request) (*runner.Draft, error) {
	s, err := settings()
	if err != nil {
		return nil, err
	}
	draft, err := runner.NewDraft(ctx, s, req)
	uncommitted, ok := errors.AsType[*runner.UncommittedWork](err)
	if !ok || !c.canAsk() {
		return draft, err
	}
	switch ask(ctx, uncommitted.Error(), "include it as your own change", "leave it out", "quit") {
	case 'i':
		req.IncludeUncommitted = true
	case 'l':
		req.Base = "HEAD"
	default:
		return nil, err
	}
	return runner.NewDraft(ctx, s, req)
}

// start opens a run of the draft, whichever command made that.
func (c *call) start(ctx context.Context, draft *runner.Draft) (outcome.Report, error) {
	options, err := c.options(draft.Plan.Digest)
	if err == nil {
		err = runner.NeedStep(draft.Plan, options.PauseAfter)
	}
	if err == nil {
		options.Work, err = c.missionWork(draft)
	}
	if err == nil && len(draft.Plan.AgentNames()) > 0 {
		if options.Agents, err = c.catalog(ctx); err == nil {
			err = runner.CheckAgents(draft.Plan, options.Agents, draft.Fixture)
		}
	}
	if err != nil {
		return nil, err
	}
	if c.Bool("dry-run") {
		mechanism, err := sandbox.Choose(options.Sandbox)
		if err != nil {
			return nil, err
		}
		return dryRunReport{newPlanReport(draft.Plan), draft.Source.Root, draft.Base.ID, draft.Uncommitted, mechanism.Name}, nil
	}
	return c.sit(ctx, runner.Resumption{Options: options}, func(h *runner.Home, o runner.Resumption) (*engine.State, error) {
		return h.Start(ctx, draft, o.Options)
	})
}

type dryRunReport struct {
	planReport
	Repository  string `json:"repository"`
	Base        string `json:"base"`
	Uncommitted bool   `json:"include_uncommitted"`
	Sandbox     string `json:"sandbox"`
}

func (r dryRunReport) Print(p *text.Printer) {
	r.planReport.Print(p)
	from := text.Short(r.Base)
	if r.Uncommitted {
		from += " and your uncommitted work"
	}
	p.Line("\nIt would start from %s in %s (%s, sandbox %s). Nothing was done.", from, r.Repository, r.Plan.Workspace, r.Sandbox)
}
