package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The schema library links an HTTP client for references, which missions/schema turns off.
func TestOnlyTheSchemaLibraryKnowsHTTP(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{range .Imports}}{{if eq . "net/http"}}{{$.ImportPath}}{{end}}{{end}}`, ".").Output()
	if got := strings.TrimSpace(string(out)); err != nil || got != "github.com/kaptinlin/jsonschema" {
		t.Errorf("net/http is imported by %q (%v)", got, err)
	}
}

func TestLinksNoDatabaseOrProcess(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(out))
	if !slices.Contains(linked, "example.com/docket/export") {
		t.Fatalf("go list gave no dependencies: %s", out)
	}
	for _, name := range linked {
		for _, banned := range []string{"sqlite", "database/sql", "os/exec", "urfave", "docket/engine/runner", "docket/worktree"} {
			if strings.Contains(name, banned) {
				t.Errorf("docket-verify links %s", name)
			}
		}
	}
}
