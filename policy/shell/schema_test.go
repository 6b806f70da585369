package shell_test

import (
	"testing"

	"example.com/docket/policy/shell"
	"example.com/docket/schemas"
	"github.com/go-json-experiment/json"
	"github.com/kaptinlin/jsonschema"
)

func TestDocumentsFitTheirSchemas(t *testing.T) {
	for name, document := range map[string]func(sample) any{
		"shell-context": func(s sample) any { return s.Context },
		"shell-facts":   func(s sample) any { return shell.Analyze(s.Command, s.Context).Summary() },
		"shell-impact":  func(s sample) any { return shell.Analyze(s.Command, s.Context).Impact() },
	} {
		text, _ := schemas.Read(name)
		schema, err := jsonschema.NewCompiler().Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range samples(t, "commands.jsonl") {
			if data, _ := json.Marshal(document(s)); !schema.ValidateJSON(data).IsValid() {
				t.Errorf("not valid as %s: %s", name, data)
			}
		}
	}
}
