package commands

import (
	"context"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/runner"
)

func rebuildCommand() command {
	return command{
		name: "rebuild", summary: "Drop the ledger's projections and fold them again from its events",
		example: "docket rebuild", run: rebuild,
	}
}

type rebuildReport struct{ runner.Rebuilt }

func rebuild(ctx context.Context, c *call) (outcome.Report, error) {
	h, err := c.createHome()
	if err != nil {
		return nil, err
	}
	rebuilt, err := h.Rebuild(ctx)
	if err != nil {
		return nil, err
	}
	if len(rebuilt.Damaged) > 0 {
		err = &outcome.Error{
			Exit: outcome.Damaged, Code: "evidence_damaged",
			Message: "these runs are damaged: " + runner.SomeOf(rebuilt.Damaged), Hint: "`docket verify --all` says where",
		}
	}
	return rebuildReport{rebuilt}, err
}

func (r rebuildReport) Print(p *text.Printer) {
	p.Line("Rebuilt from %s of %s.", text.Count(r.Events, "event"), text.Count(r.Runs, "run"))
}
