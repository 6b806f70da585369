package commands

import (
	"context"
	"fmt"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/missions/schema"
)

func scanCommand() command {
	return command{
		name: "scan", summary: "Validate and record the artifacts that changed in .docket/workspace",
		details: "Every command on contracts scans first. This one says what it found.",
		example: "docket scan", run: scanProject,
	}
}

type scanReport struct {
	Run          string             `json:"run,omitempty"`
	Artifacts    int                `json:"artifacts"`
	New          []event.Ref        `json:"new"`
	Modified     []event.Ref        `json:"modified"`
	Revalidated  []event.Ref        `json:"revalidated"`
	Removed      []event.Ref        `json:"removed"`
	Invalid      []brokenArtifact   `json:"invalid"`
	Malformed    []brokenArtifact   `json:"malformed"`
	Unreadable   []event.Unreadable `json:"unreadable"`
	Unrecognized []string           `json:"unrecognized_dirs"`
	Warnings     []string           `json:"warnings"`
}

type brokenArtifact struct {
	event.Ref
	Path           string             `json:"path"`
	Status         event.Validity     `json:"status"`
	Violations     []schema.Violation `json:"violations"`
	MoreViolations int                `json:"more_violations,omitzero"`
}

// lines gives each violation with its file and JSON pointer.
func (b brokenArtifact) lines() (lines []string) {
	for _, v := range b.Violations {
		lines = append(lines, fmt.Sprintf("%s: %s", b.Path, v))
	}
	if b.MoreViolations > 0 {
		lines = append(lines, fmt.Sprintf("%s: and %d more", b.Path, b.MoreViolations))
	}
	return lines
}

func brokenArtifacts(s *engine.State, unit string) (broken []brokenArtifact) {
	for _, t := range s.Plan.Types {
		for _, i := range s.Work.Visible(t.Name, unit) {
			if i.Status != event.Valid {
				broken = append(broken, brokenArtifact{i.Ref, briefing.Path(i.Ref), i.Status, i.Violations, i.MoreViolations})
			}
		}
	}
	return broken
}

func printBroken(p *text.Printer, broken []brokenArtifact) {
	for _, b := range broken {
		for _, line := range b.lines() {
			p.Line("%s %s", text.Red.Of(string(b.Status)+":"), line)
		}
	}
}

// recordedRun returns the id of a project's run, or "" if its plan has no open run.
func recordedRun(s *engine.State) string {
	if !s.Plan.Open {
		return ""
	}
	return s.Run
}

func scanProject(ctx context.Context, c *call) (outcome.Report, error) {
	m, err := loadContracts("")
	if err != nil {
		return nil, err
	}
	p, err := c.project(ctx, m, false)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	s := p.State()
	r := scanReport{
		Run: recordedRun(s), Artifacts: s.Work.Count(), New: p.Scan.New, Modified: p.Scan.Modified, Revalidated: p.Revalidated,
		Removed: p.Scan.Removed, Unreadable: s.Work.Unreadable, Unrecognized: p.Scan.Unrecognized,
		Warnings: append(m.warnings(p), briefing.ScanWarnings(s)...),
	}
	for _, b := range brokenArtifacts(s, "") {
		if b.Status == event.Malformed {
			r.Malformed = append(r.Malformed, b)
		} else {
			r.Invalid = append(r.Invalid, b)
		}
	}
	return r, nil
}

func (r scanReport) Print(p *text.Printer) {
	const maxShown = 20
	for i, refs := range [][]event.Ref{r.New, r.Modified, r.Revalidated, r.Removed} {
		label := text.Cyan.Of([]string{"new:", "modified:", "revalidated:", "removed:"}[i])
		for _, ref := range refs[:min(len(refs), maxShown)] {
			p.Line("%s %s", label, ref.String())
		}
		if len(refs) > maxShown {
			p.Line("%s and %d more", label, len(refs)-maxShown)
		}
	}
	printBroken(p, r.Invalid)
	printBroken(p, r.Malformed)
	for _, name := range r.Unrecognized {
		p.Line("%s the folder %s is no declared type's", text.Yellow.Of("unrecognized:"), name)
	}
	printWarnings(p, r.Warnings...)
	p.Line("%s, %d broken.", text.Count(r.Artifacts, "artifact"), len(r.Invalid)+len(r.Malformed))
}
