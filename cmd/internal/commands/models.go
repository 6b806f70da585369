package commands

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/missions"
	"github.com/urfave/cli/v3"
)

func modelsCommand() command {
	return command{
		name: "models", summary: "List, inspect and try the providers of agents",
		subcommands: []command{
			{name: "list", summary: "List the providers, and say which are ready", example: "docket models list", run: listModels},
			{name: "inspect", args: "NAME", summary: "Show one provider as it resolves, without its key", example: "docket models inspect fast", run: inspectModel},
			{
				name: "probe", args: "NAME", summary: "Make one small call, to see that a provider works", example: "docket models probe fast",
				flags: []cli.Flag{textFlag("model", "use this `MODEL` in place of the provider's own"), sandboxFlag()},
				run: func(ctx context.Context, c *call) (outcome.Report, error) {
					return c.converse(ctx, "probe", missions.Agent{Provider: c.arg(0), Model: c.String("model"), Instructions: "Reply with the word OK."})
				},
			},
		},
	}
}

type modelRow struct {
	Name       string          `json:"name"`
	Type       string          `json:"type"`
	Model      string          `json:"model,omitempty"`
	Configured bool            `json:"configured"`
	Ready      bool            `json:"ready"`
	Faults     provider.Faults `json:"faults,omitempty"`
	// BaseURL is left out under Watchdog, whose address may be private.
	BaseURL    string   `json:"base_url,omitempty"`
	Watchdog   bool     `json:"watchdog,omitzero"`
	HasKey     bool     `json:"has_key"`
	Members    []string `json:"members,omitempty"`
	MCPServers []string `json:"mcp_servers,omitempty"`
}

func describeModel(catalog *provider.Catalog, name string) modelRow {
	p, err := catalog.Resolve(name, "")
	row := modelRow{
		Name: name, Type: p.Type, Model: p.Model, Ready: err == nil, Watchdog: p.Watchdog != nil, HasKey: p.APIKey != "",
		Members: p.Members, MCPServers: slices.Sorted(maps.Keys(p.Servers)),
	}
	_, row.Configured = catalog.Providers[name]
	if row.Faults, _ = errors.AsType[provider.Faults](err); !row.Watchdog && row.Ready {
		row.BaseURL = p.BaseURL
	}
	return row
}

type modelsReport struct {
	Models []modelRow `json:"models"`
}

func listModels(ctx context.Context, c *call) (outcome.Report, error) {
	catalog, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	var report modelsReport
	for _, name := range catalog.Names() {
		report.Models = append(report.Models, describeModel(catalog, name))
	}
	return report, nil
}

func (r modelsReport) Print(p *text.Printer) {
	rows := [][]any{{text.Dim.Of("NAME"), text.Dim.Of("TYPE"), text.Dim.Of("MODEL"), text.Dim.Of("STATE")}}
	for _, m := range r.Models {
		state := text.Green.Of("ready")
		if !m.Ready {
			state = text.Yellow.Of(m.Faults[0].Message)
		}
		rows = append(rows, []any{m.Name, m.Type, m.Model + strings.Join(m.Members, ", "), state})
	}
	p.Table("", rows)
}

func inspectModel(ctx context.Context, c *call) (outcome.Report, error) {
	catalog, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	row := describeModel(catalog, c.arg(0))
	if !slices.Contains(catalog.Names(), row.Name) {
		return nil, row.Faults
	}
	return row, nil
}

func (m modelRow) Print(p *text.Printer) {
	rows := [][]any{
		{"name", m.Name}, {"type", m.Type}, {"model", m.Model}, {"address", m.BaseURL}, {"watchdog", m.Watchdog}, {"has a key", m.HasKey},
		{"members", strings.Join(m.Members, ", ")}, {"MCP servers", strings.Join(m.MCPServers, ", ")}, {"ready", m.Ready},
	}
	p.Table("", slices.DeleteFunc(rows, func(row []any) bool { return row[1] == "" }))
	for _, f := range m.Faults {
		p.Line("%s %s: %s; %s", text.Yellow.Of("fault:"), f.Key, f.Message, f.Hint)
	}
}
