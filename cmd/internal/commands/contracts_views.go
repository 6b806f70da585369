package commands

import (
	"context"
	"fmt"
	"strings"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/policy"
)

// This file holds what events, doctor, show and outputs say about contracts.

func describeJob(job event.Job) string {
	if job.Unit == "" {
		return fmt.Sprintf("%q", job.Step)
	}
	return fmt.Sprintf("%q for %s", job.Step, job.Unit)
}

func describeWork(e event.Event) string {
	switch p := e.Data.(type) {
	case *event.ArtifactsScanned:
		if len(p.Found) == 1 && len(p.Rewritten)+len(p.Removed)+len(p.Unreadable) == 0 {
			return fmt.Sprintf("%s is %s", p.Found[0].Ref, p.Found[0].Status)
		}
		return fmt.Sprintf("%d written, %d removed, %d unreadable", len(p.Found)+len(p.Rewritten), len(p.Removed), len(p.Unreadable))
	case *event.ArtifactDelivered:
		return fmt.Sprintf("%s produced %s", describeJob(p.Job), p.Artifact.Ref)
	case *event.ArtifactRefused:
		return fmt.Sprintf("%s: %s", p.Artifact, strings.ReplaceAll(p.Reason, "\n", "; "))
	case *event.WorkRequested:
		return strings.Join(strings.Fields(fmt.Sprintf("by %s: %s %s", e.Actor, p.Unit, policy.Quote(p.Agent))), " ")
	case *event.WorkInherited:
		return text.Count(len(p.Artifacts), "artifact") + ", " + text.Count(len(p.Records), "record")
	case *event.StepClaimed:
		return describeJob(p.Job)
	case *event.StepAdvanced:
		return describeJob(p.Job)
	case *event.RunRested:
		return "no step is left to start"
	}
	return ""
}

// examineContracts looks at the project that doctor was run in, if that has contracts.
func (r *doctorReport) examineContracts(ctx context.Context, c *call) {
	if !exists(projectFile(defaultMission)) {
		return
	}
	plan, path, err := loadMission("")
	if r.failed("mission", err) || !plan.HasContracts() {
		return
	}
	before := len(r.Checks)
	for _, warning := range plan.ContractWarnings() {
		r.add("contracts", faulty, "", "%s", warning)
	}
	p, err := c.project(ctx, contracted{plan, path}, true)
	if r.failed("artifacts", err) {
		return
	}
	defer p.Close()
	for _, warning := range briefing.ScanWarnings(p.State()) {
		r.add("artifacts", faulty, "", "%s", warning)
	}
	for _, b := range brokenArtifacts(p.State(), "") {
		for _, line := range b.lines() {
			r.add("artifacts", faulty, "", "%s", line)
		}
	}
	if len(r.Checks) == before {
		r.add("contracts", healthy, "", "no cycle, and %s, all valid", text.Count(p.State().Work.Count(), "artifact"))
	}
}

// artifactsOf lists a run's artifacts as they last stood.
func artifactsOf(s *engine.State) (artifacts []event.Instance) {
	for _, t := range s.Plan.Types {
		for _, i := range s.Work.Visible(t.Name, "") {
			artifacts = append(artifacts, i.Instance)
		}
	}
	return artifacts
}

// artifactFiles returns those that are stored, as files of the project.
func artifactFiles(s *engine.State) (files []event.Output) {
	for _, i := range artifactsOf(s) {
		if i.Status != event.Refused {
			files = append(files, event.Output{Path: briefing.Path(i.Ref), SHA256: i.SHA256, Size: i.Size})
		}
	}
	return files
}

func printArtifacts(p *text.Printer, artifacts []event.Instance) {
	const maxShown = 20
	if len(artifacts) == 0 {
		return
	}
	p.Line("%s %d", text.Bold.Of("Artifacts:"), len(artifacts))
	var rows [][]any
	for _, i := range artifacts[:min(len(artifacts), maxShown)] {
		rows = append(rows, []any{i.String(), text.Dim.Of(strings.TrimSpace(string(i.Status) + " " + string(i.Retired)))})
	}
	p.Table("  ", rows)
}
