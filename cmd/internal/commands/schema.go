package commands

import (
	"context"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/schemas"
	"github.com/go-json-experiment/json/jsontext"
)

func schemaCommand() command {
	return command{
		name: "schema", args: "NAME", summary: "Print the JSON Schema of one of Docket's formats",
		example: "docket schema mission > mission.schema.json",
		run: func(_ context.Context, c *call) (outcome.Report, error) {
			schema, err := schemas.Read(c.arg(0))
			if err != nil {
				return nil, usageError("choose one of: "+strings.Join(schemas.Names(), ", "), "there is no schema %q", c.arg(0))
			}
			return schemaReport{schema}, nil
		},
	}
}

type schemaReport struct {
	Schema jsontext.Value `json:"schema"`
}

func (r schemaReport) Print(p *text.Printer) { _, _ = p.Write(r.Schema) }
