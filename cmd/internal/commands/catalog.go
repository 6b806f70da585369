package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/missions"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

// catalog returns the providers of the configuration, under the chosen profile.
func (c *call) catalog(ctx context.Context) (*provider.Catalog, error) {
	settings, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	return settings.Catalog(cmp.Or(c.String("profile"), os.Getenv("DOCKET_PROFILE")))
}

func fixtureFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("fixture", "call no model: agents give a fixed reply, and the evidence says so"),
		textFlag("replay", "call no model: agents get the answers recorded in `RUN`"),
	}
}

// fixture reads those flags. It returns nil for a live run.
func (c *call) fixture() (*event.Fixture, error) {
	if !c.IsSet("replay") {
		if c.Bool("fixture") {
			return &event.Fixture{}, nil
		}
		return nil, nil
	}
	h, err := c.home()
	if err != nil {
		return nil, err
	}
	run, err := h.Resolve(c.String("replay"))
	return &event.Fixture{Replay: run}, err
}

// missionToRun returns the mission that run's arguments and flags describe, and its file.
func (c *call) missionToRun(ctx context.Context) (plan *missions.Plan, path string, err error) {
	agent := missions.Agent{Provider: c.String("agent"), Model: c.String("model"), Instructions: c.String("prompt")}
	if c.IsSet("prompt") && c.NArg() == 0 && !exists(projectFile(defaultMission)) {
		plan, err = scaffoldedPlan(ctx, cmp.Or(c.String("repo"), "."))
	} else {
		plan, path, err = loadMission(c.arg(0))
	}
	switch {
	case err != nil:
		return nil, "", err
	case c.IsSet("prompt") && !c.IsSet("agent"):
		return nil, "", usageError("add --agent NAME; `docket models list` shows them", "--prompt needs an agent")
	case c.IsSet("prompt"):
		return plan.WithPrompt(agent), path, nil
	case c.IsSet("agent") || c.IsSet("model"):
		if len(plan.AgentNames()) == 0 && !plan.Open {
			return nil, "", usageError("add --prompt TEXT", "the mission has no agent step for --agent or --model to apply to")
		}
		return plan.WithAgent(agent.Provider, agent.Model), path, nil
	}
	return plan, path, nil
}

// scaffoldedPlan compiles what init would write for the project around dir.
func scaffoldedPlan(ctx context.Context, dir string) (*missions.Plan, error) {
	source, err := worktree.Find(ctx, dir)
	if err != nil {
		return nil, err
	}
	content, _ := scaffold(ctx, source)
	return missions.Parse(defaultMission, content)
}

func scaffold(ctx context.Context, source *worktree.Source) (content []byte, kind string) {
	ignored := func(path string) bool { return source.CheckCarry(ctx, []string{path}) == nil }
	return missions.Scaffold(os.DirFS(source.Root), filepath.Base(source.Root), ignored)
}

// agentWarnings checks a plan's providers. What only this machine lacks, a key or
// a program, does not make the mission wrong.
func (c *call) agentWarnings(ctx context.Context, plan *missions.Plan) (warnings []string, err error) {
	if len(plan.AgentNames()) == 0 {
		return nil, nil
	}
	catalog, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	faults, _ := errors.AsType[provider.Faults](runner.CheckAgents(plan, catalog, nil))
	for _, f := range faults {
		if !strings.HasSuffix(f.Key, ".api_key") && !strings.HasSuffix(f.Key, ".cmd") {
			return nil, faults
		}
		warnings = append(warnings, fmt.Sprintf("%s: %s; %s", f.Key, f.Message, f.Hint))
	}
	return warnings, nil
}
