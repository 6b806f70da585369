package commands

import (
	"context"
	"errors"
	"os"
	"slices"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
	"example.com/docket/export/report/plain"
	"example.com/docket/missions"
	"github.com/urfave/cli/v3"
)

func unitFlag() cli.Flag {
	return textFlag("work-unit", "use the scoped protocols, for the work unit `ID`")
}

// A contracted is a mission that deals in artifacts, and its file.
type contracted struct {
	plan *missions.Plan
	path string
}

func loadContracts(name string) (contracted, error) {
	if name == "" && !exists(projectFile(defaultMission)) {
		return contracted{}, usageError("set the project up with `docket init --methodology FILE`", "there is no %s", defaultMission)
	}
	plan, path, err := loadMission(name)
	if err == nil && !plan.HasContracts() {
		err = usageError("name a methodology in it, or give its steps requires and produces", "mission %q has no contracts", plan.Name)
	}
	return contracted{plan, path}, err
}

// project opens and scans the mission's project. With rehearse, and for a mission
// that has no open run, nothing is written.
func (c *call) project(ctx context.Context, m contracted, rehearse bool) (p *runner.Project, err error) {
	settings, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	c.redact = settings.Transcript.RedactEnv
	var h *runner.Home
	if rehearse || !m.plan.Open {
		if h, err = c.home(); err == nil || errors.Is(err, runner.ErrNoRuns) {
			p, err = runner.Rehearse(ctx, h, m.plan, m.path)
		}
	} else if h, err = c.createHome(); err == nil {
		p, err = h.OpenProject(ctx, m.plan, m.path)
	}
	if err != nil {
		return nil, err
	}
	if err := needUnit(p, c.String("work-unit"), settings.Forge); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func needUnit(p *runner.Project, unit string, f config.Forge) error {
	if plain.Line(unit) != unit {
		return usageError("give the id of a work unit", "--work-unit holds a control character")
	}
	return p.NeedUnit(unit, runner.Tracker{Type: f.Type, Owner: f.Owner, Name: f.Name, ID: f.TrackerID})
}

func (m contracted) warnings(p *runner.Project) []string {
	warnings := m.plan.ContractWarnings()
	if p.Outdated {
		warnings = append(warnings, "the plan has changed, and takes effect once the live sitting ends")
	}
	return warnings
}

func printWarnings(p *text.Printer, warnings ...string) {
	for _, warning := range warnings {
		p.Line("%s %s", text.Yellow.Of("warning:"), warning)
	}
}

func warn(warnings ...string) { printWarnings(text.NewPrinter(os.Stderr), warnings...) }

func hasScopedSteps(plan *missions.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(s missions.Step) bool { return s.Contract != nil && s.Contract.Scoped })
}
