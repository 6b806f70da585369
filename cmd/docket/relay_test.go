package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sharedPath finds a file among other projects' samples, which lie beside the checkout.
func sharedPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../../shared", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		unavailable(t, err)
	}
	return path
}

func TestRelaysOwnExamples(t *testing.T) {
	t.Parallel()
	dir := sharedPath(t, "outside/relay")
	for name, want := range map[string]struct {
		exit       int
		says, file string
	}{
		"fixture":            {file: "RELAY_OUTPUT.txt"},
		"agents-sdk-tools":   {file: "RELAY_AGENT_TOOL_OUTPUT.txt"},
		"worktree":           {file: "WORKTREE_OUTPUT.txt"},
		"output-budget":      {file: "OUTPUT_BUDGET.txt", says: "output truncated"},
		"step-budget":        {exit: 1, says: "max_steps"},
		"invalid-approval":   {exit: 2, says: "approval"},
		"invalid-agent-tool": {exit: 2, says: "relay.unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			run := []string{"docket", "run", filepath.Join(dir, name+"-mission.json"), "--repo", s.repo}
			if want.file != "" {
				s.expect(3, run...) // the file's own "approved" is only a claim
			}
			if out := s.expect(want.exit, append(run, "--approve")...); !strings.Contains(out, want.says) {
				t.Errorf("no %q in:\n%s", want.says, out)
			}
			if want.file == "" {
				return
			}
			s.expect(0, "docket", "verify", "last")
			_, err := os.Stat(filepath.Join(s.data(0, "show", "last").Worktree, want.file))
			s.check(err)
			if _, err := os.Stat(filepath.Join(s.repo, want.file)); (err == nil) == (name == "worktree") {
				t.Errorf("in the repository itself: %v", err)
			}
		})
	}
}
