package commands

import (
	"context"
	"maps"
	"slices"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/missions"
)

func agentsCommand() command {
	return command{
		name: "agents", summary: "List the roles that an agent step can take, and validate the configuration",
		subcommands: []command{
			{name: "list", summary: "List the roles", example: "docket agents list",
				run: func(context.Context, *call) (outcome.Report, error) { return rolesReport{missions.Roles}, nil }},
			{name: "inspect", args: "ROLE", summary: "Show what a role is told", example: "docket agents inspect planner", run: inspectRole},
			{name: "validate", summary: "List every fault in the providers and MCP servers; nothing is started",
				example: "docket agents validate --profile ci", run: validateAgents},
		},
	}
}

type rolesReport struct {
	Agents []missions.Role `json:"agents"`
}

func (r rolesReport) Print(p *text.Printer) {
	var rows [][]any
	for _, role := range r.Agents {
		rows = append(rows, []any{role.Name, text.Dim.Of(access(role)), text.Clip(role.Instructions, 70)})
	}
	p.Table("", rows)
}

func access(role missions.Role) string {
	if role.Writes {
		return "writes"
	}
	return "read-only"
}

type roleReport struct{ missions.Role }

func inspectRole(_ context.Context, c *call) (outcome.Report, error) {
	role, ok := missions.FindRole(c.arg(0))
	if !ok {
		return nil, usageError("`docket agents list` shows the roles, and `docket models list` the providers", "there is no role %q", c.arg(0))
	}
	return roleReport{role}, nil
}

func (r roleReport) Print(p *text.Printer) {
	p.Line("%s (%s)\n%s", text.Bold.Of(r.Name), access(r.Role), r.Instructions)
}

type validReport struct {
	Providers  []string `json:"providers"`
	MCPServers []string `json:"mcp_servers"`
}

func validateAgents(ctx context.Context, c *call) (outcome.Report, error) {
	catalog, err := c.catalog(ctx)
	if err == nil {
		err = catalog.Validate()
	}
	if err != nil {
		return nil, err
	}
	return validReport{slices.Sorted(maps.Keys(catalog.Providers)), slices.Sorted(maps.Keys(catalog.MCPServers))}, nil
}

func (r validReport) Print(p *text.Printer) {
	p.Line("The configuration is valid: %s, %s.", text.Count(len(r.Providers), "provider"), text.Count(len(r.MCPServers), "MCP server"))
}
