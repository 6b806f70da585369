package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestLinksNoDatabaseProcessOrClient(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(out))
	if !slices.Contains(linked, "example.com/docket/export") {
		t.Fatalf("go list gave no dependencies: %s", out)
	}
	for _, name := range linked {
		for _, banned := range []string{"sqlite", "database/sql", "os/exec", "net/http", "crypto/tls", "urfave", "docket/engine/runner", "docket/worktree"} {
			if strings.Contains(name, banned) {
				t.Errorf("docket-verify links %s", name)
			}
		}
	}
}
