package gate

import (
	"fmt"
	"slices"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/export/report/plain"
)

// maxDetailBytes bounds what a rule quotes from the evidence.
const maxDetailBytes = 1000

// A judge holds one bundle against one question.
type judge struct {
	Question
	*Evidence
	s     *engine.State
	rules []Rule
}

func (j *judge) pass(rule, format string, args ...any) {
	j.rules = append(j.rules, Rule{Name: rule, Passed: true, Detail: plain.Clip(fmt.Sprintf(format, args...), maxDetailBytes)})
}

func (j *judge) deny(rule, hint, format string, args ...any) {
	j.rules = append(j.rules, Rule{Name: rule, Hint: hint, Detail: plain.Clip(fmt.Sprintf(format, args...), maxDetailBytes)})
}

// some lists the first few items, and counts the rest.
func some(items []string) string {
	const shown = 5
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

// verification repeats the verifier's answers, as far as the first no.
func (j *judge) verification(hint string) {
	for i, f := range []export.Finding{j.verdict.Intact, j.verdict.Legal, j.verdict.Trusted} {
		rule := []string{"intact", "legal", "trusted"}[i]
		if !f.OK {
			j.deny(rule, hint, "%s", f.Detail)
			return
		}
		j.pass(rule, "%s", f.Detail)
	}
}

func (j *judge) defaults() {
	if j.s.Status == engine.Completed {
		j.pass("completed", "run %s of %q", j.s.Run, j.s.Plan.Name)
	} else {
		j.deny("completed", "repair or finish the run, then export it again", "run %s is %s", j.s.Run, j.s.Status)
	}
	j.confined()
	if j.s.Exposure.Fixture && j.Policy.rules.AcceptFixture {
		j.pass("live", "a fixture stood in for the models, which the policy accepts")
	} else if j.s.Exposure.Fixture {
		j.deny("live", "run the mission without --fixture or --replay, or set accept_fixture in the policy", "a fixture stood in for the models")
	}
	var names []string
	for _, check := range j.s.Plan.Checks[:j.s.ChecksPassed] {
		names = append(names, check.Name)
	}
	if len(names) > 0 {
		j.pass("checked", "%s passed on the result: %s", plain.Count(len(names), "check"), some(names))
	} else {
		j.deny("checked", "give the mission a [[checks]] entry that passes", "no check passed on the result")
	}
	j.tree()
	j.base()
	for _, a := range j.Artifacts {
		if i := slices.IndexFunc(j.s.Outputs, func(o event.Output) bool { return o.SHA256 == a.SHA256 }); i >= 0 {
			j.pass("artifact", "%s is the signed output %s, sha256 %s", a.File, j.s.Outputs[i].Path, a.SHA256)
		} else {
			j.deny("artifact", "release the file that the run built, which `docket outputs "+j.s.Run+" -o DIR` writes",
				"%s, sha256 %s, is not among the run's %s", a.File, a.SHA256, plain.Count(len(j.s.Outputs), "signed output"))
		}
	}
}

func (j *judge) confined() {
	switch {
	case !j.s.Exposure.Unconfined && j.s.Sandbox.Name == event.NoSandbox:
		j.pass("confined", "no command ran outside a sandbox")
	case !j.s.Exposure.Unconfined && len(j.s.Sandbox.Gaps) > 0:
		j.pass("confined", "by %s, which could not confine: %s", j.s.Sandbox.Name, some(j.s.Sandbox.Gaps))
	case !j.s.Exposure.Unconfined:
		j.pass("confined", "by %s", j.s.Sandbox.Name)
	case slices.Contains(j.Policy.rules.AcceptUnconfinedFrom, j.exporter()):
		j.pass("confined", "not confined, which the policy accepts from %s", j.exporter())
	default:
		j.deny("confined", "run the mission afresh in a sandbox; for a disposable CI machine, list its key in the policy's accept_unconfined_from",
			"a command of this run, or of one that it builds on, ran with no sandbox")
	}
}

// exporter returns the trusted key of the machine that made the bundle, or "".
func (j *judge) exporter() string {
	for _, signer := range j.verdict.Signers {
		if signer.Role == export.Exporter {
			return signer.Key
		}
	}
	return ""
}

// moved reports whether the commit lands on something else than the run's base.
func (j *judge) moved() bool {
	c := j.Commit
	return c.ID != j.s.Opened.Base && c.ParentTree != "" && c.ParentTree != j.s.Opened.BaseTree
}

func (j *judge) tree() {
	hint := "commit exactly what `docket apply " + j.s.Run + "` makes, or prove this commit with a new run"
	if j.moved() {
		hint = rebaseHint(j.s.Run, j.Commit)
	}
	if j.Commit.Tree == j.s.Tree {
		j.pass("tree", "the commit has the signed tree %.12s", j.s.Tree)
	} else {
		j.deny("tree", hint, "the commit has tree %.12s, but the signed tree is %.12s", j.Commit.Tree, j.s.Tree)
	}
}

func (j *judge) base() {
	c, opened := j.Commit, j.s.Opened
	switch {
	case c.ID == opened.Base && c.Tree == opened.BaseTree:
		j.pass("base", "the commit is the signed base")
	case c.ParentTree == opened.BaseTree:
		j.pass("base", "its first parent has the tree of the signed base %.12s", opened.Base)
	case c.Parent == opened.Base && c.ParentTree == "":
		j.pass("base", "its first parent is the signed base %.12s", opened.Base)
	case c.Parent == "":
		j.deny("base", "prove this commit with a run that has it as its base", "the commit has no parent, and is not the signed base %.12s", opened.Base)
	case c.ParentTree == "":
		j.deny("base", "fetch the parent with `git fetch --deepen=1`",
			"its first parent %.12s is not the signed base %.12s, and this clone lacks it", c.Parent, opened.Base)
	default:
		j.deny("base", rebaseHint(j.s.Run, c), "its first parent %.12s does not have the tree of the signed base %.12s", c.Parent, opened.Base)
	}
}

func (j *judge) passedChecks() (commands [][]string) {
	for _, check := range j.s.Plan.Checks[:j.s.ChecksPassed] {
		commands = append(commands, check.Run)
	}
	return commands
}
