package main

import (
	"os"
	"strings"
	"testing"

	"example.com/docket/schemas"
	"github.com/kaptinlin/jsonschema"
	"github.com/rogpeppe/go-internal/testscript"
)

// TestEvidenceFormat holds real bundles to the schemas, and to the manual's recipes.
func TestEvidenceFormat(t *testing.T) {
	params := scriptParams(t, "testdata/format")
	params.Cmds["recipe"], params.Cmds["fits"] = saveRecipe, fitsSchema
	testscript.Run(t, params)
}

// recipe HEADING FILE saves the first bash block under a heading of docs/evidence.md.
func saveRecipe(ts *testscript.TestScript, _ bool, args []string) {
	_, section, _ := strings.Cut(ts.ReadFile(ts.Getenv("PROJECT")+"/docs/evidence.md"), "# "+args[0]+"\n")
	_, block, _ := strings.Cut(section, "```bash\n")
	script, _, found := strings.Cut(block, "```")
	if !found {
		ts.Fatalf("no recipe under %q", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(script), 0o600))
}

// fits SCHEMA validates each line of stdout.
func fitsSchema(ts *testscript.TestScript, negated bool, args []string) {
	text, err := schemas.Read(args[0])
	ts.Check(err)
	compiler := jsonschema.NewCompiler()
	clear(compiler.Loaders)
	schema, err := compiler.Compile(text)
	ts.Check(err)
	lines := ts.ReadFile("stdout")
	if lines == "" || len(schema.UnresolvedReferenceURIs()) > 0 {
		ts.Fatalf("nothing to validate, or unresolved references: %v", schema.UnresolvedReferenceURIs())
	}
	for line := range strings.Lines(lines) {
		if schema.ValidateJSON([]byte(line)).IsValid() == negated {
			ts.Fatalf("valid is %v: %s", negated, line)
		}
	}
}
