package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/policy"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

func applyCommand() command {
	return command{
		name: "apply", args: "RUN", summary: "Take a completed run's change as a branch, with its evidence",
		details: "The branch is one commit on the run's base, with exactly the result tree. The signed bundle\n" +
			"goes under refs/docket, where `docket gate` finds it. What commands printed is withheld\nunless you ask for --evidence full.",
		example: "docket apply last --branch fix-parser",
		flags: []cli.Flag{
			textFlag("branch", "call the branch `NAME` (default docket/RUN)"),
			switchFlag("worktree", "change your working files instead of making a branch"),
			choiceFlag("evidence", "store this `KIND` of bundle", "withheld", "full", "none"),
			textFlag("bundle", "store the run's bundle in `FILE`, such as a countersigned one"),
			signWithFlag(),
			textFlag("repo", "apply to the repository around `DIR`, if the run's own has moved"),
		},
		run: applyRun,
	}
}

type applyReport struct {
	runner.View
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Evidence is the ref of the stored bundle.
	Evidence string `json:"evidence,omitempty"`
	Withheld int    `json:"withheld"`
}

func applyRun(ctx context.Context, c *call) (outcome.Report, error) {
	if err := cmp.Or(c.exclusive("branch", "worktree"), c.exclusive("bundle", "evidence"), c.exclusive("bundle", "sign-with")); err != nil {
		return nil, err
	}
	h, s, err := c.loadRun(nil)
	if err != nil {
		return nil, err
	}
	// The bundle comes first, so that evidence that cannot be stored changes nothing.
	var bundle storedBundle
	switch {
	case s.Status != engine.Completed, c.String("evidence") == "none":
	case c.IsSet("bundle"):
		err = bundle.read(c.String("bundle"), s)
	default:
		err = bundle.export(ctx, c, h, s)
	}
	if err != nil {
		return nil, err
	}
	to := runner.Delivery{Repo: c.String("repo"), Branch: c.String("branch"), Files: c.Bool("worktree")}
	applied, err := h.Apply(ctx, s, to)
	if applied == nil {
		return nil, err
	}
	r := applyReport{View: h.View(s.Summary()), Branch: applied.Branch, Commit: applied.Commit, Withheld: bundle.withheld}
	if err == nil && bundle.data.Len() > 0 {
		r.Evidence, err = h.StoreEvidence(ctx, s, to, &bundle.data)
	}
	return r, err
}

// A storedBundle is one that is small enough to travel with git.
type storedBundle struct {
	data     bytes.Buffer
	withheld int
}

func (b *storedBundle) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > worktree.MaxEvidenceBytes {
		return 0, usageError("apply with --evidence none, and give `docket gate` the file that `docket export` writes",
			"the bundle is over the limit of %d MiB for evidence in git", worktree.MaxEvidenceBytes>>20)
	}
	return b.data.Write(p)
}

func (b *storedBundle) export(ctx context.Context, c *call, h *runner.Home, s *engine.State) error {
	key, err := c.signer()
	if err != nil {
		return err
	}
	written, err := evidence.Export(ctx, h, s.Run, b, export.Options{Key: key, Withhold: c.String("evidence") != "full"})
	if err == nil {
		b.withheld = len(written.Predicate.Withheld)
	}
	return err
}

// read leaves it to the gate whether the signers are trusted.
func (b *storedBundle) read(name string, s *engine.State) error {
	f, _, err := verifier.OpenFile(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(b, f)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	opened, err := export.Open(bytes.NewReader(b.data.Bytes()), int64(b.data.Len()), &export.Trust{}, nil)
	if opened == nil || opened.State == nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if opened.State.Head != s.Head {
		return usageError("give the file that `docket export "+s.Run+"` wrote", "%s is not the bundle of the completed run %s", name, s.Run)
	}
	b.withheld = len(opened.Statement.Predicate.Withheld)
	return nil
}

func (r applyReport) Print(p *text.Printer) {
	if r.Branch == "" {
		p.Line("Applied the change of run %s to your working files.", r.Run)
	} else {
		p.Line("Branch %s is commit %s, with tree %s.", text.Bold.Of(r.Branch), text.Short(r.Commit), r.Tree)
	}
	if r.Evidence == "" {
		return
	}
	withheld := ""
	if r.Withheld > 0 {
		withheld = ", with " + text.Count(r.Withheld, "transcript") + " withheld"
	}
	p.Line("Its evidence is stored in the repository%s. To publish it:", withheld)
	push := []string{"git", "push", "origin", r.Branch, r.Evidence}
	if r.Branch == "" {
		push = []string{"git", "push", "origin", r.Evidence}
	}
	p.Line("  %s", policy.Quote(push))
}
