package mcpserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/docket/engine/agent"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const idKey = "instance_id"

// MaxIDBytes leaves room for ".json" in a file's name.
const MaxIDBytes = 250

// The tools of a session.
const (
	readinessTool = "readiness"
	contextTool   = "next-protocol-context"
	advanceTool   = "advance"
)

type members = map[string]jsontext.Value

// An Output is an artifact type offered as a tool.
type Output struct {
	tool      *mcp.Tool
	namesUnit bool
}

// Tool describes the output to an agent that Docket drives itself.
func (o Output) Tool() agent.Tool {
	return agent.Tool{Name: o.tool.Name, Description: o.tool.Description, Schema: encode(o.tool.InputSchema)}
}

// Outputs returns a tool for each of the contract's outputs. An optional one that
// cannot be a tool is left out, unless none would be left.
func Outputs(plan *missions.Plan, c *missions.Contract, session bool) (offered []Output, err error) {
	var omitted error
	for _, name := range c.Outputs() {
		o, err := newOutput(plan.Type(name))
		if session && slices.Contains([]string{readinessTool, contextTool, advanceTool}, name) {
			return nil, fmt.Errorf("output %q has the name of a session's own tool", name)
		}
		if err == nil {
			offered = append(offered, o)
			continue
		}
		if omitted = fmt.Errorf("output %q cannot be a tool: %w", name, err); slices.Contains(c.Produces, name) || !slices.Contains(c.MayProduce, name) {
			return nil, omitted
		}
	}
	if len(offered) == 0 {
		return nil, omitted
	}
	return offered, nil
}

// newOutput takes work_unit out of the type's schema, and puts instance_id in.
func newOutput(t *missions.ArtifactType) (Output, error) {
	if t == nil {
		return Output{}, errors.New("its type is not declared")
	}
	var root members
	if json.Unmarshal(t.Schema, &root) != nil || string(root["type"]) != `"object"` {
		return Output{}, errors.New(`its schema's root must say "type": "object"`)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "$ref"} {
		if root[keyword] != nil {
			return Output{}, fmt.Errorf("its schema's root uses %s", keyword)
		}
	}
	shape := struct {
		Description string   `json:"description"`
		Required    []string `json:"required"`
		Properties  members  `json:"properties"`
	}{Properties: members{}}
	if err := json.Unmarshal(t.Schema, &shape); err != nil || shape.Properties == nil {
		return Output{}, errors.New("its schema is broken")
	}
	if shape.Properties[idKey] != nil {
		return Output{}, errors.New("its schema has a property " + idKey + ", which the tool needs for the artifact's name")
	}
	delete(shape.Properties, missions.UnitKey)
	shape.Properties[idKey] = jsontext.Value(`{"type":"string","minLength":1,"description":"The artifact's name, which becomes its file's."}`)
	required := append(slices.DeleteFunc(shape.Required, func(name string) bool { return name == missions.UnitKey }), idKey)
	root["properties"], root["required"] = encode(shape.Properties), encode(required)
	namesUnit, _ := t.UnitUse()
	description := strings.TrimSpace(fmt.Sprintf("Validate and write a %s artifact. %s", t.Name, shape.Description))
	return Output{&mcp.Tool{Name: t.Name, Description: description, InputSchema: encode(root)}, namesUnit}, nil
}

func encode(value any) jsontext.Value {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // only plain data comes here
	return data
}

// Split parts a call's arguments into the artifact's id and its value.
func (o Output) Split(arguments []byte, unit string) (id string, value []byte, err error) {
	var fields members
	if err := json.Unmarshal(arguments, &fields); err != nil && len(arguments) > 0 {
		return "", nil, fmt.Errorf("the arguments are not a JSON object with distinct keys: %w", err)
	}
	if json.Unmarshal(fields[idKey], &id) != nil || !missions.SafeName(id) || len(id) > MaxIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return "", nil, fmt.Errorf(`%s must be a string of 1 to %d bytes on one line, without "/", "\" or ".."`, idKey, MaxIDBytes)
	}
	if delete(fields, idKey); o.namesUnit && unit != "" {
		fields[missions.UnitKey] = encode(unit)
	}
	return id, encode(fields), nil
}
