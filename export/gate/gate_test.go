package gate

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

func fingerprint(letter string) string { return "SHA256:" + strings.Repeat(letter, 42) + "A" }

var machine, keyA, keyA2, keyB = fingerprint("m"), fingerprint("a"), fingerprint("c"), fingerprint("b")

var people = fmt.Sprintf("\n[people.a]\nkeys = [%q, %q]\naliases = ['Alias']\n[people.b]\nkeys = [%q]\n", keyA, keyA2, keyB)

// A trial is a commit that passes, until a test alters it.
type trial struct {
	Question
	*Evidence
}

func newTrial() *trial {
	now, yes := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC), export.Finding{OK: true, Checked: true}
	return &trial{
		Question{Now: now, Commit: Commit{ID: "commit", Tree: "result", Parent: "parent", ParentTree: "base tree", Changed: []string{"src/a.go"}}},
		&Evidence{
			verdict: export.Verdict{Intact: yes, Legal: yes, Complete: yes, Trusted: yes, Signers: []export.Signer{{Key: machine, Role: export.Exporter}}},
			state: &engine.State{
				Run: "run", Status: engine.Completed, Tree: "result", Initiator: "bot", UpdatedAt: now.Add(-time.Hour), ChecksPassed: 1,
				Opened:  &event.RunOpened{Base: "base", BaseTree: "base tree", Repository: event.Repository{Remote: "example.com:Acme/p.git"}},
				Plan:    &missions.Plan{Checks: []missions.Step{{Name: "tests", Run: []string{"go", "test"}}}},
				Outputs: []event.Output{{Path: "app", SHA256: chain.Hash{1}}},
			},
		},
	}
}

func (x *trial) approve(by, key, step, tree string) {
	x.state.Approvals = append(x.state.Approvals, engine.Approval{Subject: event.Subject{Step: step, Tree: tree}, By: by, Key: key})
}

func (x *trial) review(by, key string) { x.approve(by, key, "review", "result") }

func (x *trial) sign(key string, role export.Role) {
	x.verdict.Signers = append(x.verdict.Signers, export.Signer{Key: key, Role: role})
}

func (x *trial) judge() Verdict { return Judge(x.Question, x.Evidence) }

func TestEachRuleDeniesWhatItShould(t *testing.T) {
	unconfined := func(x *trial) { x.state.Exposure.Unconfined = true }
	changing := func(path string) func(*trial) {
		return func(x *trial) { x.Commit.Changed = append(x.Commit.Changed, path) }
	}
	withModel := func(x *trial) { x.state.Models = []event.Model{{Provider: "p", Name: "m"}} }
	approvals := func(keys string) string { return "[approvals]\n" + keys + people }
	for name, c := range map[string]struct {
		policy string
		alter  func(*trial)
		denied string
	}{
		"as it is":               {},
		"failed":                 {"", func(x *trial) { x.state.Status = engine.Failed }, "completed"},
		"partial":                {"", func(x *trial) { x.state.Status = engine.Waiting }, "completed"},
		"no check":               {"", func(x *trial) { x.state.ChecksPassed = 0 }, "checked"},
		"another tree":           {"", func(x *trial) { x.Commit.Tree = "other" }, "tree"},
		"newer parent":           {"", func(x *trial) { x.Commit.ParentTree = "newer" }, "base"},
		"root commit":            {"", func(x *trial) { x.Commit.Parent, x.Commit.ParentTree = "", "" }, "base"},
		"shallow, on the base":   {"", func(x *trial) { x.Commit.Parent, x.Commit.ParentTree = "base", "" }, ""},
		"shallow, elsewhere":     {"", func(x *trial) { x.Commit.ParentTree = "" }, "base"},
		"false tree of the base": {"", func(x *trial) { x.Commit.Parent, x.Commit.ParentTree = "base", "true tree" }, "base"},
		"signed output":          {"", func(x *trial) { x.Artifacts = []Artifact{{"x", chain.Hash{1}}} }, ""},
		"other file":             {"", func(x *trial) { x.Artifacts = []Artifact{{"app", chain.Hash{2}}} }, "artifact"},
		"unconfined":             {"", unconfined, "confined"},
		"unconfined in CI":       {fmt.Sprintf("accept_unconfined_from = [%q]", machine), unconfined, ""},
		"CI only countersigned":  {fmt.Sprintf("accept_unconfined_from = [%q]", keyA), func(x *trial) { unconfined(x); x.sign(keyA, export.Countersigner) }, "confined"},

		"repository":          {"repositories = ['https://user@example.com/acme/p/']", nil, ""},
		"other repository":    {"repositories = ['example.com/acme/p2']", nil, "repositories"},
		"check":               {"checks = [['go', 'test']]", nil, ""},
		"start of a check":    {"checks = [['go']]", nil, "checks"},
		"check as one word":   {"checks = [['go test']]", nil, "checks"},
		"check that failed":   {"checks = [['go', 'test']]", func(x *trial) { x.state.ChecksPassed = 0 }, "checked checks"},
		"unprotected":         {"protected = ['ci/**', '/a.go']", changing("city/a"), ""},
		"protected folder":    {"protected = ['ci']", changing("ci/x/y"), "protected"},
		"folder made a link":  {"protected = ['ci/**']", changing("ci"), "protected"},
		"protected at depth":  {"protected = ['*_test.go']", changing("a/b_test.go"), "protected"},
		"another case":        {"protected = ['CODEOWNERS']", changing("CodeOwners"), "protected"},
		"unclean path":        {"protected = ['/ci']", changing("src/../ci"), "protected"},
		"network":             {"no_network = true", func(x *trial) { x.state.Exposure.Network = true }, "no_network"},
		"porous sandbox":      {"no_network = true", func(x *trial) { x.porous = "weak" }, "no_network"},
		"withheld":            {"nothing_withheld = true", func(x *trial) { x.withheld = 1 }, "nothing_withheld"},
		"observed":            {"mediated_only = true", func(x *trial) { x.observed = []string{"s"} }, "mediated_only"},
		"edited":              {"mediated_only = true", func(x *trial) { x.state.Exposure.Edited = true }, "mediated_only"},
		"listed model":        {"providers = ['p']\nmodels = ['m']", withModel, ""},
		"unlisted model":      {"providers = []\nmodels = ['n']", withModel, "providers models"},
		"fresh":               {"max_age = '1h'", nil, ""},
		"stale":               {"max_age = '59m'", nil, "max_age"},
		"from the future":     {"max_age = '1d'", func(x *trial) { x.Now = x.Now.Add(-2 * time.Hour) }, "max_age"},
		"two signers":         {"signers.threshold = 2", func(x *trial) { x.sign(keyA, export.Countersigner) }, ""},
		"one key twice":       {"signers.threshold = 2", func(x *trial) { x.sign(machine, export.Countersigner) }, "signers"},
		"HMAC named as a key": {fmt.Sprintf("signers.keys = [%q]", keyA), func(x *trial) { x.sign(keyA, export.HMAC) }, "signers"},

		"no approval":                           {approvals(""), nil, "approvals"},
		"signed":                                {approvals(""), func(x *trial) { x.review("a", keyA) }, ""},
		"handed in by the bot":                  {approvals(""), func(x *trial) { x.review("bot", keyA) }, ""},
		"a's name, other key":                   {approvals("accept_unsigned = true"), func(x *trial) { x.review("a", fingerprint("z")) }, "approvals"},
		"not asked":                             {approvals("from = ['b']"), func(x *trial) { x.review("b", keyA) }, "approvals"},
		"unsigned":                              {approvals(""), func(x *trial) { x.review("a", "") }, "approvals"},
		"unsigned, accepted":                    {approvals("accept_unsigned = true"), func(x *trial) { x.review("alias", "") }, ""},
		"earlier tree":                          {approvals("accept_plan = true"), func(x *trial) { x.approve("a", keyA, "review", "earlier") }, "approvals"},
		"plan of a rebase":                      {approvals(""), func(x *trial) { x.approve("a", keyA, "", "result") }, "approvals"},
		"plan, accepted":                        {approvals("accept_plan = true"), func(x *trial) { x.approve("a", keyA, "", "base tree") }, ""},
		"two people":                            {approvals("threshold = 2"), func(x *trial) { x.review("a", keyA); x.review("b", keyB) }, ""},
		"one person, two keys":                  {approvals("threshold = 2"), func(x *trial) { x.review("a", keyA); x.review("b", keyA2) }, "approvals"},
		"initiator by an alias":                 {approvals(""), func(x *trial) { x.review("a", keyA); x.state.Authors = []string{"ALIAS"} }, "approvals"},
		"initiator, accepted":                   {approvals("accept_initiator = true"), func(x *trial) { x.review("a", keyA); x.state.Authors = []string{"a"} }, ""},
		"editor, or an earlier run's initiator": {approvals(""), func(x *trial) { x.review("a", keyA); x.state.Authors = []string{"bot", "a"} }, "approvals"},
		"exporter":                              {approvals(""), func(x *trial) { x.review("a", keyA); x.verdict.Signers[0].Key = keyA2 }, "approvals"},
	} {
		t.Run(name, func(t *testing.T) {
			x := newTrial()
			if x.Policy = mustParse(t, "version = 1\n"+c.policy); c.alter != nil {
				c.alter(x)
			}
			v := x.judge()
			var denied []string
			for _, r := range v.Failures() {
				if denied = append(denied, r.Name); r.Hint == "" {
					t.Errorf("%s has no hint", r.Name)
				}
			}
			if got := strings.Join(denied, " "); got != c.denied || v.Passed != (c.denied == "") {
				t.Errorf("denied by %q, want %q: %s", got, c.denied, v.Reason())
			}
		})
	}
}

func TestTheBestBundleStandsAndTheGravestCommitDecides(t *testing.T) {
	stale, untrusted := newTrial(), newTrial()
	stale.Commit.ParentTree, untrusted.verdict.Trusted.OK = "newer", false
	bestFirst := []Verdict{newTrial().judge(), stale.judge(), Judge(stale.Question, Unreadable("ref", errors.New("cut"))), untrusted.judge()}
	if v := bestFirst[3]; v.Fault != export.Untrusted || v.Initiator != "" || v.Checks != nil {
		t.Errorf("an untrusted bundle is believed: %+v", v)
	}
	for i, want := range bestFirst {
		rest := slices.Clone(bestFirst[i:])
		slices.Reverse(rest)
		if got := Best(stale.Commit, rest, ""); got.Bundle != want.Bundle || len(got.Others) != len(rest)-1 {
			t.Errorf("of the last %d, the best is %q", len(rest), got.Reason())
		}
	}
	if r := Conclude(nil, stale.Now, bestFirst); r.Passed || r.Gravest().Fault != export.Damaged {
		t.Errorf("the gravest is %+v", r.Gravest())
	}
	if Conclude(nil, stale.Now, nil).Passed {
		t.Error("nothing was judged, yet it passed")
	}
}

func TestEvidenceStaysTextInEachFormat(t *testing.T) {
	const hostile = "=1+1;@x\x1b[2J\n| <img> [a](b) ]]>\x00"
	x := newTrial()
	x.state.Initiator, x.state.Plan.Checks[0].Name, x.Source = hostile, hostile, hostile
	x.Policy, x.Commit.Changed = mustParse(t, "version = 1\nprotected = ['**']"), []string{hostile}
	x.review(hostile, "")
	r := Conclude(x.Policy, x.Now, []Verdict{x.judge()})
	var table, junit, summary bytes.Buffer
	if err := errors.Join(r.WriteCSV(&table), r.WriteJUnit(&junit), r.WriteMarkdown(&summary)); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{table.String(), junit.String(), summary.String()} {
		if strings.ContainsAny(out, "\x1b\x00") || !strings.Contains(out, x.Policy.SHA256.String()) {
			t.Errorf("it holds a control character, or lacks the policy's digest:\n%s", out)
		}
	}
	rows, err := csv.NewReader(&table).ReadAll()
	if err != nil || len(rows) != 2 || !strings.HasPrefix(rows[1][1], "'=1+1;'@x") || rows[1][2][0] != '\'' {
		t.Errorf("CSV: %q, %v", rows, err)
	}
	var suites junitSuites
	if err := xml.Unmarshal(junit.Bytes(), &suites); err != nil || suites.Failures != 1 || len(suites.Suites[0].Cases) != 9 {
		t.Errorf("JUnit: %+v, %v", suites, err)
	}
	for line := range strings.Lines(summary.String()) {
		if cells := strings.Count(line, "|") - strings.Count(line, `\|`); cells != 0 && cells != 4 || strings.Contains(line, "<img") || strings.Contains(line, "[a](") {
			t.Errorf("Markdown: %s", line)
		}
	}
}

func TestTheSummaryOfALongRangeFitsAJobsPage(t *testing.T) {
	x := newTrial()
	x.Policy, x.Commit.Changed = mustParse(t, "version = 1\nprotected = ['**']"), []string{strings.Repeat("@", 4000)}
	var summary bytes.Buffer
	if err := Conclude(nil, x.Now, slices.Repeat([]Verdict{x.judge()}, 10_000)).WriteMarkdown(&summary); err != nil || summary.Len() > 1<<20 {
		t.Errorf("%d bytes, %v", summary.Len(), err)
	}
}
