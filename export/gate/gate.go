// Package gate decides whether evidence proves a commit. Keys, policy, the time
// and git's facts are all arguments, so none can come from the commit by accident.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/export"
	"example.com/docket/ledger/chain"
)

// A Commit is what git says about the commit to be judged.
type Commit struct {
	ID, Tree string
	// Parent is the first parent, if any. A shallow clone may not know ParentTree.
	Parent, ParentTree string
	// Changed lists the paths that differ from the first parent, if the policy
	// [Policy.NeedsChanges].
	Changed []string
}

// An Artifact is a file that must be one of the run's outputs.
type Artifact struct {
	File   string
	SHA256 chain.Hash
}

// A Question is all that the gate goes by, but for the evidence.
type Question struct {
	Commit Commit
	// Policy may be nil.
	Policy    *Policy
	Artifacts []Artifact
	Now       time.Time
}

// A Rule is one answer, with its reason.
type Rule struct {
	Name   string `json:"rule"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

// A Verdict is the answer for one commit. It passes only if one bundle passes
// every rule: bundles never add up.
type Verdict struct {
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
	Passed bool   `json:"passed"`
	// Fault is set if the bundle failed verification. Nothing in it is then repeated here.
	Fault  export.Fault `json:"fault,omitempty"`
	Bundle *Evidence    `json:"bundle"`
	Rules  []Rule       `json:"rules"`

	Run       string     `json:"run,omitempty"`
	Initiator string     `json:"initiator,omitempty"`
	Approvers []Approver `json:"approvers"`
	// Checks are the commands that passed on the run's result.
	Checks [][]string `json:"checks"`
	// Others are the bundles that did no better than Bundle.
	Others []Other `json:"other_bundles,omitempty"`
}

// An Other is a bundle that the verdict does not rest on.
type Other struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Judge answers q by one bundle.
func Judge(q Question, e *Evidence) Verdict {
	v := Verdict{Commit: q.Commit.ID, Tree: q.Commit.Tree, Bundle: e}
	j := &judge{Question: q, Evidence: e, s: e.state}
	j.Policy = cmp.Or(q.Policy, &Policy{})
	if rejection, rejected := errors.AsType[*export.Rejection](e.verdict.Err()); rejected {
		j.verification(rejection.Advice)
		v.Fault, v.Rules = rejection.Fault, j.rules
		return v
	}
	j.verification("")
	j.defaults()
	j.fromPolicy()
	v.Rules, v.Run, v.Initiator, v.Approvers, v.Checks = j.rules, j.s.Run, j.s.Initiator, j.approvers(), j.passedChecks()
	v.Passed = len(v.Failures()) == 0
	return v
}

// Best returns the verdict that stands for a commit: a pass, or else the nearest
// miss by a trusted bundle, or else the gravest fault. A bad bundle cannot spoil a
// good one, since anyone who may push can add one.
func Best(c Commit, verdicts []Verdict, fetch string) Verdict {
	if len(verdicts) == 0 {
		return Verdict{Commit: c.ID, Tree: c.Tree, Rules: []Rule{{
			Name: "evidence", Detail: fmt.Sprintf("no bundle is stored for tree %.12s", c.Tree),
			Hint: "if a run made exactly this tree, fetch its evidence with `" + fetch + "`, or name its bundle",
		}}}
	}
	order := []export.Fault{"", export.Damaged, export.Illegal, export.Untrusted}
	slices.SortStableFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(slices.Index(order, a.Fault)-slices.Index(order, b.Fault), len(a.Failures())-len(b.Failures()))
	})
	best := verdicts[0]
	for _, v := range verdicts[1:] {
		best.Others = append(best.Others, Other{v.Bundle.Source, cmp.Or(v.Reason(), "it passes too")})
	}
	return best
}

// SuggestRebase explains a commit with no bundle by a run that made the same
// change on another base.
func (v *Verdict) SuggestRebase(run string, c Commit) {
	if v.Bundle == nil && len(run) == engine.RunIDLength && chain.IsHex(run) {
		v.Rules[0].Detail += "; run " + run + " seems to have made this change on another base"
		v.Rules[0].Hint = rebaseHint(run, c)
	}
}

func rebaseHint(run string, c Commit) string {
	return fmt.Sprintf("`docket rebase %s --onto %.12s` puts the change on this base and runs its checks again; then `docket apply` the new run", run, c.Parent)
}

// Failures returns the rules that did not pass.
func (v *Verdict) Failures() []Rule {
	return slices.DeleteFunc(slices.Clone(v.Rules), func(r Rule) bool { return r.Passed })
}

// Reason says in one line why the commit was denied, or returns "".
func (v *Verdict) Reason() string {
	var reasons []string
	for _, r := range v.Failures() {
		reasons = append(reasons, r.Name+": "+r.Detail)
	}
	return strings.Join(reasons, "; ")
}

// Word returns "passed" or "denied".
func (v *Verdict) Word() string {
	if v.Passed {
		return "passed"
	}
	return "denied"
}

// A Result is the gate's whole answer.
type Result struct {
	Passed bool `json:"passed"`
	// Policy is nil if only the gate's own rules applied.
	Policy   *Policy   `json:"policy"`
	JudgedAt time.Time `json:"judged_at"`
	Commits  []Verdict `json:"commits"`
}

// Conclude passes only if there are verdicts and each one passes.
func Conclude(policy *Policy, now time.Time, verdicts []Verdict) *Result {
	r := &Result{Policy: policy, JudgedAt: now.UTC().Truncate(time.Second), Commits: verdicts}
	r.Passed = len(verdicts) > 0 && r.Denied() == 0
	return r
}

// Denied counts the commits that did not pass.
func (r *Result) Denied() (n int) {
	for i := range r.Commits {
		if !r.Commits[i].Passed {
			n++
		}
	}
	return n
}

// Gravest returns the denial that decides the exit code, or nil: damage comes
// first, then an untrusted signer, then any other.
func (r *Result) Gravest() *Verdict {
	for _, fault := range []export.Fault{export.Damaged, export.Illegal, export.Untrusted, ""} {
		if i := slices.IndexFunc(r.Commits, func(v Verdict) bool { return !v.Passed && v.Fault == fault }); i >= 0 {
			return &r.Commits[i]
		}
	}
	return nil
}

// Headline sums the result up in one sentence, with no full stop.
func (r *Result) Headline() string {
	switch {
	case len(r.Commits) == 1:
		return fmt.Sprintf("commit %.12s %s", r.Commits[0].Commit, strings.Replace(r.Commits[0].Word(), "denied", "is denied", 1))
	case r.Passed:
		return fmt.Sprintf("all %d commits passed", len(r.Commits))
	}
	return fmt.Sprintf("%d of %d commits denied", r.Denied(), len(r.Commits))
}

// PolicyName names the policy by its digest.
func (r *Result) PolicyName() string {
	if r.Policy == nil {
		return "none (default rules)"
	}
	return fmt.Sprintf("%s, sha256 %s", r.Policy.File, r.Policy.SHA256)
}

// Name names a bundle by its digest.
func (e *Evidence) Name() string {
	switch {
	case e == nil:
		return "none"
	case e.SHA256 == chain.Hash{}:
		return e.Source
	}
	return fmt.Sprintf("%s, sha256 %s", e.Source, e.SHA256)
}

// Hints gives each distinct next move a line.
func (v *Verdict) Hints() string {
	var hints []string
	for _, r := range v.Failures() {
		if !slices.Contains(hints, r.Hint) {
			hints = append(hints, r.Hint)
		}
	}
	return strings.Join(hints, "\n")
}
