package gate

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"example.com/docket/export/report/plain"
	"example.com/docket/ledger/chain"
	"example.com/docket/policy"
)

// WriteCSV writes the population that an auditor samples from: a row a commit.
func (r *Result) WriteCSV(w io.Writer) error {
	rows := [][]string{{"commit", "initiator", "approvers", "checks", "verdict", "reason", "run", "bundle_sha256", "policy_sha256"}}
	for i := range r.Commits {
		v := &r.Commits[i]
		var approvers, checks []string
		for _, a := range v.Approvers {
			approvers = append(approvers, a.String())
		}
		for _, argv := range v.Checks {
			checks = append(checks, policy.Quote(argv))
		}
		var bundle, rules string
		if v.Bundle != nil && v.Bundle.SHA256 != (chain.Hash{}) {
			bundle = v.Bundle.SHA256.String()
		}
		if r.Policy != nil {
			rules = r.Policy.SHA256.String()
		}
		row := []string{v.Commit, v.Initiator, strings.Join(approvers, "; "), strings.Join(checks, "; "), v.Word(), v.Reason(), v.Run, bundle, rules}
		for i, cell := range row {
			row[i] = plain.Cell(cell)
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

type junitSuites struct {
	XMLName  xml.Name     `xml:"testsuites"`
	Name     string       `xml:"name,attr"`
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Suites   []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each commit, with a case for each rule.
func (r *Result) WriteJUnit(w io.Writer) error {
	all := junitSuites{Name: "docket gate"}
	for i := range r.Commits {
		v := &r.Commits[i]
		suite := junitSuite{Name: "commit " + v.Commit, Tests: len(v.Rules), Failures: len(v.Failures()),
			Properties: []junitProperty{{"policy", plain.Line(r.PolicyName())}, {"bundle", plain.Line(v.Bundle.Name())}}}
		// GitLab drops a case whose name it has seen.
		seen := map[string]int{}
		for _, rule := range v.Rules {
			c, detail := junitCase{Class: fmt.Sprintf("gate.%.12s", v.Commit), Name: rule.Name}, plain.Line(rule.Detail)
			if seen[rule.Name]++; seen[rule.Name] > 1 {
				c.Name += fmt.Sprint(" ", seen[rule.Name])
			}
			if rule.Passed {
				c.Output = detail
			} else {
				c.Failure = &junitFailure{detail, detail + "\nhint: " + plain.Line(rule.Hint)}
			}
			suite.Cases = append(suite.Cases, c)
		}
		all.Suites, all.Tests, all.Failures = append(all.Suites, suite), all.Tests+suite.Tests, all.Failures+suite.Failures
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}

// These keep a summary under GitHub's limit of 1 MiB.
const (
	maxSummaryRows    = 200
	maxSummaryDetails = 10
)

// WriteMarkdown writes a job summary. Of a range, it lists the denials first.
func (r *Result) WriteMarkdown(to io.Writer) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "## %s Docket gate: %s\n\nPolicy: %s\n", mark(r.Passed), r.Headline(), plain.Markdown(r.PolicyName()))
	if len(r.Commits) == 1 {
		r.Commits[0].writeMarkdown(w)
		return w.Flush()
	}
	var denied, passed []*Verdict
	for i := range r.Commits {
		if v := &r.Commits[i]; v.Passed {
			passed = append(passed, v)
		} else {
			denied = append(denied, v)
		}
	}
	fmt.Fprint(w, "\n| Commit | Verdict | Bundle, or reason |\n|---|---|---|\n")
	for i, v := range append(denied, passed...) {
		if i == maxSummaryRows {
			fmt.Fprintf(w, "\n%d more commits are not shown; `--format csv` lists them all.\n", len(r.Commits)-i)
			break
		}
		fmt.Fprintf(w, "| `%.12s` | %s %s | %s |\n", v.Commit, mark(v.Passed), v.Word(), plain.Markdown(plain.Clip(cmp.Or(v.Reason(), v.Bundle.Name()), 300)))
	}
	for _, v := range denied[:min(len(denied), maxSummaryDetails)] {
		fmt.Fprintf(w, "\n### Commit `%.12s`\n", v.Commit)
		v.writeMarkdown(w)
	}
	return w.Flush()
}

func (v *Verdict) writeMarkdown(w io.Writer) {
	fmt.Fprintf(w, "\nBundle: %s\n\n| Rule | Answer | Why |\n|---|---|---|\n", plain.Markdown(v.Bundle.Name()))
	for _, rule := range v.Rules {
		answer := "pass"
		if !rule.Passed {
			answer = "**deny**"
		}
		fmt.Fprintf(w, "| `%s` | %s %s | %s |\n", rule.Name, mark(rule.Passed), answer, plain.Markdown(rule.Detail))
	}
	if hints := v.Hints(); hints != "" {
		fmt.Fprint(w, "\nNext:\n\n", plain.Fenced("text", hints))
	}
}

func mark(passed bool) string {
	if passed {
		return "✅"
	}
	return "❌"
}
