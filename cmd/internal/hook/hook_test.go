package hook

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/engine/event"
	"example.com/docket/policy/shell"
)

const usersPolicy = `[hook]
rules = [
  { decision = "deny", commands = [["git", "push", "**"]] },
  { decision = "deny", write = ["infra/**", "**/*.lock"] },
  { decision = "deny", read = ["~/private"] },
]`

const projectsPolicy = `[hook]
rules = [
  { decision = "ask", flags = ["sensitive_path"] },
  { decision = "allow", commands = [["go", "test", "**"], ["tail", "*"], ["git", "**"]] },
  { decision = "allow", write = ["src", "build"], flags = ["destructive"] },
]`

func TestDecide(t *testing.T) {
	c := config.Default()
	for _, layer := range []string{usersPolicy, projectsPolicy} {
		if err := c.Layer("docket.toml", []byte(layer)); err != nil {
			t.Fatal(err)
		}
	}
	for want, calls := range map[event.Verdict][]string{
		event.Deny: {"Bash git push", "Bash /usr/bin/git -C x push -f", "Bash timeout 9 sh -c 'git push'", "Bash git $(cat x)", `Bash eval "$X"`, "Bash rm -r infra",
			"Bash rm -r .", "Bash rm *", "Bash rm sub/*", "Bash sed -i s/a/b/ x/y.lock", "Bash touch $X", "Bash find . -name '*.tf' -delete", "Bash cat ~/private/x",
			"Bash git clean -fdx", "Bash git reset --hard", "Bash grep -r x ~", "Write /ws/src/../infra/x", "Read /h/private/x", "apply_patch *** Update File: src/a\n*** Move to: infra/a"},
		event.Ask:   {"Bash cat .env", "Read /ws/.env", "Bash rm docket.toml", "Edit /ws/.claude/settings.local.json", "Bash docket trust", "Bash rm -r .codex"},
		event.Allow: {"Bash go test ./... 2>&1 | tail -20", "Bash git commit -m x", "Bash cd build && rm -f a.o", "Write /ws/src/a.go", "Bash ls"},
		"": {"Bash go test; go vet; frob", "Bash go test > out", "Bash git fetch", "Bash cd build; rm a.o", "Bash cat /etc/passwd", "Bash kill 1", "Write /ws/other.go",
			"Write /ws/src/.git/config", "WebFetch x"},
	} {
		for _, text := range calls {
			tool, value, _ := strings.Cut(text, " ")
			key := "file_path"
			if tool == "Bash" || tool == "apply_patch" {
				key = "command"
			}
			input, _ := json.Marshal(map[string]string{key: value})
			call, err := Input{Tool: tool, Input: input}.Analyze(shell.Context{Cwd: "/ws", Env: map[string]string{"HOME": "/h"}})
			if got := Decide(&c.Hook, call, "/h"); err != nil || got.Verdict != want {
				t.Errorf("%s: got %q (%s, %v), want %q", text, got.Verdict, got.Reason, err, want)
			}
		}
	}
}

func TestDecideFollowsLinks(t *testing.T) {
	c, root := config.Default(), t.TempDir()
	if err := errors.Join(c.Layer("docket.toml", []byte(usersPolicy)), c.Layer("docket.toml", []byte(projectsPolicy)),
		os.Mkdir(root+"/src", 0o700), os.Mkdir(root+"/infra", 0o700), os.Symlink("../infra", root+"/src/l"),
		os.Symlink("../new", root+"/src/dangling"), os.Symlink("loop", root+"/src/loop")); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]event.Verdict{
		"touch src/l/x": event.Deny, "rm src/l/*": event.Deny, "touch src/dangling": "", "rm src/l": event.Allow, "touch src/x src/loop": event.Allow,
	} {
		input, _ := json.Marshal(map[string]string{"command": command})
		call, err := Input{Tool: "Bash", Input: input}.Analyze(shell.Context{Cwd: root})
		if got := Decide(&c.Hook, call, "/h"); err != nil || got.Verdict != want {
			t.Errorf("%s: got %q (%s, %v), want %q", command, got.Verdict, got.Reason, err, want)
		}
	}
}

func TestSettingsKeepTheirBytes(t *testing.T) {
	for _, original := range []string{"{}\n", `{"a":1}`, "\ufeff{\r\n\t\"é\": [1, 2]\r\n}\r\n", `{"hooks":{"Stop":[{"hooks":[{"command":"other"}]}]},"z":null}`} {
		installed, err := Install(original, Claude, "/my tools/docket")
		if err != nil || !json.Valid([]byte(strings.TrimPrefix(installed, bom))) || strings.Count(installed, `'/my tools/docket' hook claude`) != 6 {
			t.Fatalf("%v\n%s", err, installed)
		}
		again, _ := Install(installed, Claude, "docket")
		if restored, _ := Uninstall(installed, Claude); restored != original || again != installed {
			t.Errorf("%q became %q", original, restored)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(`{"hooks":{"Stop":[{"hooks":[{"command":"docket hook codex"},{"command":"x"}]}]}}`)
	f.Fuzz(func(t *testing.T, settings string) {
		installed, err := Install(settings, Codex, "docket")
		if err != nil {
			return
		}
		if removed, err := Uninstall(installed, Codex); err != nil || !json.Valid([]byte(strings.TrimPrefix(removed, bom))) {
			t.Fatalf("%v: %q", err, removed)
		}
	})
}
