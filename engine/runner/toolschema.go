package runner

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"example.com/docket/engine/agent"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// defineTool makes a tool whose arguments are the struct A. Its fields' tags give
// the schema: json for the name and whether it is optional, about for the description.
func defineTool[A any](name, description string, plan func(A) (action, error)) tool {
	schema, required := schemaOf[A]()
	return tool{agent.Tool{Name: name, Description: description, Schema: schema}, func(arguments []byte) (action, error) {
		var a A
		var given map[string]jsontext.Value
		if err := cmp.Or(json.Unmarshal(arguments, &a, json.RejectUnknownMembers(true)), json.Unmarshal(arguments, &given)); err != nil {
			if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
				// Its own text speaks of Go's types, which mean nothing to a model.
				err = fmt.Errorf("at %q, against %s", cmp.Or(wrong.JSONPointer, "/"), schema)
			}
			return action{}, fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
		}
		for _, field := range required {
			if value := given[field]; value == nil || value.Kind() == 'n' {
				return action{}, fmt.Errorf("the argument %q is missing", field)
			}
		}
		return plan(a)
	}}
}

// schemaOf describes a struct of strings and integers.
func schemaOf[A any]() (schema jsontext.Value, required []string) {
	type property struct {
		Type        string `json:"type"`
		Description string `json:"description"`
	}
	object := struct {
		Type       string              `json:"type"`
		Properties map[string]property `json:"properties"`
		Required   []string            `json:"required,omitempty"`
	}{Type: "object", Properties: map[string]property{}}
	for field := range reflect.TypeFor[A]().Fields() {
		name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitzero")
		p := property{Type: "string", Description: field.Tag.Get("about")}
		if field.Type.Kind() == reflect.Int {
			p.Type = "integer"
		}
		if object.Properties[name] = p; !optional {
			object.Required = append(object.Required, name)
		}
	}
	schema, _ = json.Marshal(object, json.Deterministic(true)) // it holds only text
	return schema, object.Required
}
