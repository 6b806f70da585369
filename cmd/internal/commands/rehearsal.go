package commands

import (
	"slices"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy"
)

// A rehearsalReport is what step, go and run say with --dry-run.
type rehearsalReport struct {
	Version      int                 `json:"version"`
	Methodology  string              `json:"methodology"`
	ScanWarnings []string            `json:"scan_warnings"`
	Cycle        []string            `json:"cycle,omitempty"`
	Plan         []plannedStep       `json:"execution_plan"`
	Protocols    []briefing.Protocol `json:"protocols"`
	Agent        []string            `json:"agent_command"`
	Grants       []string            `json:"grants"`
}

type plannedStep struct {
	Protocol string `json:"protocol"`
	Unit     string `json:"work_unit,omitempty"`
	Trigger  string `json:"trigger"`
	// Projection is current for a step that is ready now, and projected for one that others would ready.
	Projection string            `json:"projection"`
	MCP        *runner.MCPConfig `json:"mcp_config,omitzero"`
	Context    *briefing.Context `json:"context,omitzero"`
}

func rehearsal(p *runner.Project, request event.WorkRequested, variables []string) (outcome.Report, error) {
	s := p.State()
	r := rehearsalReport{
		Version: 2, Methodology: s.Plan.Methodology, ScanWarnings: briefing.ScanWarnings(s),
		Protocols: briefing.Protocols(s, request.Unit, false), Agent: request.Agent, Grants: s.Plan.Grants(),
	}
	for _, i := range slices.Concat(s.Plan.Order(request.Unit != "").Cycles...) {
		r.Cycle = append(r.Cycle, s.Plan.Steps[i].Name)
	}
	steps := s.Cascade(request.Unit)
	if request.Once {
		r.Version, steps = 5, steps[:min(len(steps), 1)]
	}
	for _, i := range steps {
		j := s.Work.Judge(i, request.Unit)
		step := plannedStep{Protocol: j.Step, Unit: j.Unit, Trigger: j.Trigger.String(), Projection: "projected"}
		if j.Standing() == engine.Ready {
			step.Projection, step.Context = "current", new(briefing.For(s, j))
			step.MCP = new(runner.NewMCPConfig(s.Opened.Repository.Path, j.Job, request.Session, variables))
		}
		r.Plan = append(r.Plan, step)
	}
	if request.Once && len(steps) > 0 {
		return r, nil
	}
	return r, unfinishedWork(s, r.Protocols) // as things stand, not as they would
}

func (r rehearsalReport) Print(p *text.Printer) {
	p.Line("%s", text.Bold.Of(r.Methodology))
	printProtocols(p, r.Protocols)
	printWarnings(p, r.ScanWarnings...)
	if len(r.Plan) == 0 {
		p.Line("\nNothing would run.")
		return
	}
	agent := "The agent"
	if len(r.Agent) > 0 {
		agent = policy.Quote(r.Agent)
	}
	p.Line("\n%s would carry out:", agent)
	rows := make([][]any, len(r.Plan))
	for i, step := range r.Plan {
		note := "once the steps above have produced their outputs"
		if step.Context != nil {
			note = "from " + text.Count(len(step.Context.Inputs), "input")
		}
		rows[i] = []any{step.Protocol, text.Dim.Of(note)}
	}
	p.Table("  ", rows)
	if len(r.Grants) > 0 {
		p.Line("\nIt needs approval to:")
		printList(p, r.Grants)
	}
	p.Line("\nNothing was done.")
}
