package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/export"
	"example.com/docket/export/gate"
	"example.com/docket/export/keys"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"
)

func gateCommand() command {
	return command{
		name: "gate", args: "[FILE]", summary: "Say whether evidence proves a commit",
		details: "Without FILE, it looks for bundles under refs/docket, by the commit's tree. Exit 1 means denied,\n" +
			"4 damaged evidence, and 5 that no trusted key signed. Nothing is written or fetched, and no\n" +
			"key or policy is looked for in the checkout.",
		example: "docket gate --commit HEAD --key key.pem\ndocket gate --range v1.0..main --key key.pem --policy gate.toml --format csv",
		flags: trustFlags(
			textFlag("commit", "judge the commit `REV`"),
			textFlag("range", "judge each first-parent commit of `A..B`"),
			textFlag("policy", "also apply the rules in `FILE`"),
			&cli.GenericFlag{Name: "artifact", Usage: "require `FILE` to be a signed output; may be repeated", Value: new(verifier.Files), HideDefault: true},
			choiceFlag("format", "print as `FORMAT`", "text", "json", "junit", "md", "csv"),
			textFlag("repo", "judge the repository around `DIR`"),
		),
		run: runGate,
	}
}

var gateFormats = map[string]func(*gate.Result, io.Writer) error{
	"junit": (*gate.Result).WriteJUnit, "md": (*gate.Result).WriteMarkdown, "csv": (*gate.Result).WriteCSV,
}

func runGate(ctx context.Context, c *call) (outcome.Report, error) {
	format := c.String("format")
	if c.json && format != "" && format != "json" {
		return nil, usageError("use one of them", "--json and --format %s exclude each other", format)
	}
	c.json = c.json || format == "json"
	if err := cmp.Or(c.exclusive("commit", "range"), c.exclusive("range", "artifact")); err != nil {
		return nil, err
	}
	if !c.IsSet("commit") && !c.IsSet("range") {
		return nil, usageError("add --commit REV, such as --commit HEAD, or --range A..B", "docket gate needs a commit to judge")
	}
	history, err := worktree.OpenHistory(ctx, cmp.Or(c.String("repo"), "."))
	if err != nil {
		return nil, err
	}
	defer history.Close()
	g := &gating{call: c, history: history, question: gate.Question{Now: time.Now()}}
	result, err := g.decide(ctx)
	if err != nil {
		return nil, err
	}
	if write := gateFormats[format]; write != nil {
		return nil, cmp.Or(write(result, os.Stdout), gateEnding(result))
	}
	return gateReport{result}, gateEnding(result)
}

// A gating gathers the facts for one use of the gate.
type gating struct {
	*call
	history  *worktree.History
	question gate.Question
	trust    *export.Trust
	landings []worktree.Landing
	// refs is by tree.
	refs map[string][]string
	// changed is by commit, and nil until something needs it.
	changed map[string][]string
}

func (g *gating) decide(ctx context.Context) (*gate.Result, error) {
	options, err := g.trustOptions()
	if err == nil {
		err = g.findCommits(ctx)
	}
	if err != nil {
		return nil, err
	}
	// Starting git is most of the gate's time, so the refs are listed meanwhile.
	var listing errgroup.Group
	if g.NArg() == 0 {
		listing.Go(func() (err error) {
			g.refs, err = g.history.Evidence(ctx, g.landings)
			return err
		})
	}
	if err = g.refuseOwnRules(ctx, options); err == nil {
		err = g.readRules(ctx, options)
	}
	if err := cmp.Or(err, listing.Wait()); err != nil {
		return nil, err
	}
	judge, err := g.findEvidence()
	if err != nil {
		return nil, err
	}
	verdicts := make([]gate.Verdict, len(g.landings))
	for i, l := range g.landings {
		g.question.Commit = g.commit(l)
		if verdicts[i], err = judge(g.question); err != nil {
			return nil, err
		}
	}
	g.suggestRebases(ctx, verdicts)
	return gate.Conclude(g.question.Policy, g.question.Now, verdicts), nil
}

func (g *gating) commit(l worktree.Landing) gate.Commit {
	return gate.Commit{ID: l.ID, Tree: l.Tree, Parent: l.Parent.ID, ParentTree: l.Parent.Tree, Changed: g.changed[l.ID]}
}

func (g *gating) findCommits(ctx context.Context) (err error) {
	if g.IsSet("range") {
		g.landings, err = g.history.Range(ctx, g.String("range"))
		return err
	}
	l, err := g.history.Landing(g.String("commit"))
	g.landings = []worktree.Landing{l}
	return err
}

func (g *gating) findChanges(ctx context.Context) (err error) {
	if g.changed == nil {
		g.changed, err = g.history.Changed(ctx, g.landings)
	}
	return err
}

// refuseOwnRules keeps a change from supplying the keys or policy that judge it.
func (g *gating) refuseOwnRules(ctx context.Context, o verifier.Options) error {
	files := slices.Concat(o.Keys, []string{g.String("policy"), o.Checkpoint, o.Log})
	if home, err := host.Home(); err == nil {
		files = append(files, home, os.Getenv(keys.PrivateKeyFileVariable))
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		route := worktree.Trace(file)
		root, err := g.history.Entered(route)
		if err != nil {
			return err
		}
		if root == "" {
			continue
		}
		if err := g.findChanges(ctx); err != nil {
			return err
		}
		for _, l := range g.landings {
			if i := slices.IndexFunc(g.changed[l.ID], func(path string) bool { return route.DependsOn(root, path) }); i >= 0 {
				return &outcome.Error{Exit: outcome.Usage, Code: "rules_from_commit",
					Message: fmt.Sprintf("%s cannot judge commit %.12s, which itself changes %q", file, l.ID, g.changed[l.ID][i]),
					Hint:    "keep keys and policy outside the checkout, or give a copy from before the change"}
			}
		}
	}
	return nil
}

func (g *gating) readRules(ctx context.Context, o verifier.Options) (err error) {
	if g.trust, err = o.Trust(); err != nil {
		return err
	}
	artifacts, _ := g.Value("artifact").([]string)
	for _, name := range artifacts {
		f, _, err := verifier.OpenFile(name)
		if err != nil {
			return err
		}
		sum, err := gate.Digest(f)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
		g.question.Artifacts = append(g.question.Artifacts, gate.Artifact{File: name, SHA256: sum})
	}
	if !g.IsSet("policy") {
		return nil
	}
	data, err := readInput(g.String("policy"))
	if err != nil {
		return err
	}
	policy, err := gate.ParsePolicy(g.String("policy"), data)
	if err != nil {
		return err
	}
	if g.question.Policy, g.trust.Keys = policy, append(g.trust.Keys, policy.TrustedKeys()...); policy.NeedsChanges() {
		return g.findChanges(ctx)
	}
	return nil
}

// findEvidence returns a judge that goes by the named bundle, or else by those
// stored for each commit's tree.
func (g *gating) findEvidence() (func(gate.Question) (gate.Verdict, error), error) {
	if g.NArg() > 0 {
		f, size, err := verifier.OpenFile(g.arg(0))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		e, err := gate.Open(g.arg(0), f, size, g.trust)
		return func(q gate.Question) (gate.Verdict, error) { return gate.Judge(q, e), nil }, err
	}
	return func(q gate.Question) (gate.Verdict, error) {
		var verdicts []gate.Verdict
		for _, ref := range g.refs[q.Commit.Tree] {
			e, err := g.openStored(ref)
			if err != nil {
				return gate.Verdict{}, err
			}
			verdicts = append(verdicts, gate.Judge(q, e))
		}
		return gate.Best(q.Commit, verdicts, "git fetch origin '"+worktree.EvidenceRefspec+"'"), nil
	}, nil
}

func (g *gating) openStored(ref string) (*gate.Evidence, error) {
	data, err := g.history.Bundle(ref)
	if errors.Is(err, worktree.ErrNoBundle) {
		return gate.Unreadable(ref, err), nil
	}
	if err != nil {
		return nil, err
	}
	return gate.Open(ref, bytes.NewReader(data), int64(len(data)), g.trust)
}

// suggestRebases costs a diff for each commit, so it looks at the latest few only.
func (g *gating) suggestRebases(ctx context.Context, verdicts []gate.Verdict) {
	const most = 20
	var unproven []worktree.Landing
	for i, l := range slices.Backward(g.landings) {
		if verdicts[i].Bundle == nil && len(unproven) < most {
			unproven = append(unproven, l)
		}
	}
	if len(unproven) == 0 {
		return
	}
	runs, _ := g.history.MovedRuns(ctx, unproven) // the denial stands without the advice
	for i, l := range g.landings {
		verdicts[i].SuggestRebase(runs[l.ID], g.commit(l))
	}
}

func gateEnding(r *gate.Result) error {
	v := r.Gravest()
	if v == nil {
		return nil
	}
	message := r.Headline()
	if len(r.Commits) == 1 {
		message += ": " + v.Reason()
	}
	if v.Fault != "" {
		return &export.Rejection{Fault: v.Fault, Reason: message, Advice: v.Hints()}
	}
	return &outcome.Error{Exit: outcome.No, Code: "gate_denied", Message: message, Hint: v.Hints()}
}

type gateReport struct{ *gate.Result }

func (r gateReport) Print(p *text.Printer) {
	p.Line("%s %s", text.Dim.Of("policy"), r.PolicyName())
	for i := range r.Commits {
		v := &r.Commits[i]
		p.Line("\n%s %s, tree %s", text.Dim.Of("commit"), text.Bold.Of(v.Commit), text.Short(v.Tree))
		p.Line("%s %s", text.Dim.Of("bundle"), v.Bundle.Name())
		var rows [][]any
		for _, rule := range v.Rules {
			answer := text.Green.Of("pass")
			if !rule.Passed {
				answer = text.Red.Of("DENY")
			}
			rows = append(rows, []any{answer, rule.Name, rule.Detail})
		}
		p.Table("  ", rows)
		for _, other := range v.Others {
			p.Line("  %s %s (%s)", text.Dim.Of("not used:"), other.Source, text.Clip(other.Reason, 200))
		}
		if len(r.Commits) > 1 {
			p.Block("  hint: ", v.Hints())
		}
	}
	if r.Passed {
		p.Line("\n%s %s.", text.Green.Of("Gate:"), r.Headline())
	}
}
