package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent/agenttest"
)

// insideNamespace is set for the copy of the test that has only a loopback of its own.
const insideNamespace = "DOCKET_TEST_INSIDE_NAMESPACE"

// TestHookedClients runs the real Claude Code and Codex against a scripted model.
func TestHookedClients(t *testing.T) {
	for _, client := range []string{"claude", "codex"} {
		t.Run(client, func(t *testing.T) {
			if os.Getenv(insideNamespace) != "" {
				converse(t, client)
				return
			}
			t.Parallel()
			isolate := []string{"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"}
			_, err := exec.LookPath(client)
			if err == nil {
				err = exec.Command("bwrap", append(isolate, "true")...).Run()
			}
			if err != nil {
				unavailable(t, "it needs the client, and a network namespace from bwrap: "+err.Error())
			}
			self, _ := os.Executable()
			inner := exec.Command("bwrap", append(isolate, self, "-test.v", "-test.run", "^"+t.Name()+"$")...)
			inner.Env = []string{"PATH=" + os.Getenv("PATH"), insideNamespace + "=1"}
			out, err := inner.CombinedOutput()
			if t.Logf("%s", out); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func converse(t *testing.T, client string) {
	home, repo := t.TempDir(), t.TempDir()
	shell := func(command string) agenttest.Reply {
		tool, key := "Bash", "command"
		if client == "codex" {
			tool, key = "exec_command", "cmd"
		}
		arguments, _ := json.Marshal(map[string]string{key: command})
		return agenttest.Reply{Calls: []agenttest.Call{{Tool: tool, Arguments: string(arguments)}}}
	}
	edit := shell("apply_patch <<'E'\n*** Begin Patch\n*** Add File: locked/new.txt\n+x\n*** End Patch\nE")
	// The policy must hold for a command that runs in another folder.
	away := agenttest.Reply{Calls: []agenttest.Call{{Tool: "exec_command", Arguments: fmt.Sprintf(`{"cmd":"rm %s/keep.txt","workdir":%q}`, repo, home)}}}
	if client == "claude" {
		away = shell("cd " + home + " && rm " + repo + "/keep.txt")
		edit.Calls[0] = agenttest.Call{Tool: "Write", Arguments: fmt.Sprintf(`{"file_path":%q,"content":"x"}`, repo+"/locked/new.txt")}
	}
	script := []agenttest.Reply{shell("echo made > made.txt"), shell("cd . && rm keep.txt"), shell("touch asked.txt"), edit, away, {Text: "All finished."}}
	model := agenttest.NewModelFunc(func(r agenttest.Request) (next agenttest.Reply) {
		if !strings.Contains(r.Body, `"tools":[{`) || len(script) == 0 {
			return agenttest.Reply{Text: "A title"}
		}
		next, script = script[0], script[1:]
		return next
	})
	defer model.Close()

	run := func(argv ...string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = repo, []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SHELL=/bin/bash", "ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=dummy", "MOCK_KEY=dummy",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false",
		}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", argv, err, out)
		}
		return string(out)
	}
	for name, content := range map[string]string{
		repo + "/keep.txt": "precious\n",
		repo + "/docket.toml": `[hook]
rules = [
  { decision = "deny", flags = ["destructive"], reason = "Nothing is deleted here." },
  { decision = "deny", write = ["locked"] },
  { decision = "ask", commands = [["touch", "**"]] },
  { decision = "allow", write = ["made.txt"] },
]`,
		home + "/.codex/config.toml": fmt.Sprintf("model = 'gpt-5.5'\nmodel_provider = 'mock'\n[projects.%q]\ntrust_level = 'trusted'\n"+
			"[model_providers.mock]\nname = 'mock'\nbase_url = '%s/v1'\nenv_key = 'MOCK_KEY'\n", repo, model.URL),
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil || os.WriteFile(name, []byte(content), 0o600) != nil {
			t.Fatal("cannot write ", name)
		}
	}
	run("sh", "-ec", "git init -q; docket trust; docket hook install; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm base")
	// Both clients are told to let every call through, so only the hook can stop one.
	if client == "claude" {
		t.Log(run("claude", "-p", "Tidy up.", "--permission-mode", "default", "--allowedTools", "Bash", "Write"))
	} else {
		t.Log(run("codex", "exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust", "Tidy up."))
	}

	if files := run("git", "status", "--porcelain"); files != "?? made.txt\n" {
		t.Errorf("the files are:\n%s", files)
	}
	requests := model.Requests()
	for _, told := range []string{"Nothing is deleted here", "Docket's analysis"} {
		if !strings.Contains(requests[len(requests)-1].Body, told) {
			t.Errorf("the model was not told %q", told)
		}
	}
	shown := strings.Join(strings.Fields(run("docket", "show", "last")), " ")
	for _, want := range []string{"completed", "prompt Tidy up.", "made.txt allowed, done", "rm keep.txt denied", "reply All finished.", "Change: 1 file"} {
		if !strings.Contains(shown, want) {
			t.Errorf("show lacks %q", want)
		}
	}
	t.Log(run("docket", "show", "last"))
	run("docket", "export", "last", "-o", home+"/run.zip")
	run("docket", "verify", home+"/run.zip")
}
