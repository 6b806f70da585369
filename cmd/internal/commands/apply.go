package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func applyCommand() command {
	return command{
		name: "apply", args: "RUN", summary: "Take a completed run's change as a branch",
		details: "The branch is one commit on the run's base, with exactly the result tree.",
		example: "docket apply last --branch fix-parser",
		flags: []cli.Flag{
			textFlag("branch", "call the branch `NAME` (default docket/RUN)"),
			switchFlag("worktree", "change your working files instead of making a branch"),
			textFlag("repo", "apply to the repository around `DIR`, if the run's own has moved"),
		},
		run: applyRun,
	}
}

type applyReport struct {
	runner.View
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

func applyRun(ctx context.Context, c *call) (outcome.Report, error) {
	if err := c.exclusive("branch", "worktree"); err != nil {
		return nil, err
	}
	h, s, err := c.loadRun(nil)
	if err != nil {
		return nil, err
	}
	applied, err := h.Apply(ctx, s, runner.Delivery{Repo: c.String("repo"), Branch: c.String("branch"), Files: c.Bool("worktree")})
	if applied == nil {
		return nil, err
	}
	return applyReport{View: h.View(s.Summary()), Branch: applied.Branch, Commit: applied.Commit}, err
}

func (r applyReport) Print(p *text.Printer) {
	if r.Branch == "" {
		p.Line("Applied the change of run %s to your working files.", r.Run)
		return
	}
	p.Line("Branch %s is commit %s, with tree %s.", text.Bold.Of(r.Branch), text.Short(r.Commit), r.Tree)
}
