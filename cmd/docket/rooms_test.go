package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Imports run one way only, and rooms of one rank do not know each other.
func TestImportOrder(t *testing.T) {
	const module = "example.com/docket/"
	rank := map[string]int{
		"scripts": 6, "examples": 6, "cmd": 5, "export": 4, "engine": 3, "missions": 2, "worktree": 2, "ledger": 2,
		"policy": 1, "schemas": 0, "migrations": 0,
	}
	standalone := []string{"engine/agent", "engine/gateway", "engine/mcpserver", "engine/terminal", "engine/forge"}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		from, _, _ := strings.Cut(importer, "/")
		if _, known := rank[from]; !known {
			t.Errorf("%s is in no room", importer)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if to, _, _ := strings.Cut(imported, "/"); ours && to != from && rank[to] >= rank[from] {
				t.Errorf("%s imports %s", importer, imported)
			}
			for _, prefix := range standalone {
				if strings.HasPrefix(importer, prefix) && ours && (imported == "ledger" || imported == "engine/runner") {
					t.Errorf("%s must be usable alone, but imports %s", importer, imported)
				}
			}
		}
	}
}
