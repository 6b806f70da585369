package missions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/docket/policy"
)

// relay puts fields on line 2 and actions on line 3.
func relay(fields, actions string) string {
	return `{"version": "1.0.0", "name": "m", "goal": "g", "repository": ".",` + "\n" + fields + "\n" + `"actions": [` + actions + "]}"
}

func runCommand(line string) string {
	return fmt.Sprintf(`{"type": "run_command", "command": %q}`, line)
}

var fullRelay = relay(`"allow_writes": true, "approval": {"approved": true, "actor": "ann"}, "acceptance_criteria": ["done"],
	"workspace_mode": "worktree", "starting_commit": "v1", "budgets": {"max_steps": 2}, "x-team": {"any": [null]},
	"allowed_commands": ["sh"], "allowed_script_hashes": {"scripts/t.sh": "`+strings.Repeat("0", 64)+`"},
	"agent_tools": [{"name": "relay.read_file", "input": {"path": "-a", "offset": 0}}, {"name": "relay.list_files", "input": {}}],`,
	`{"type": "write_file", "path": "./a", "content": ""}, {"type": "run_command", "command": "sh  scripts/t.sh", "timeout_ms": 5}`)

func TestRelayCompiles(t *testing.T) {
	p := mustParse(t, "no-extension", " \n"+fullRelay)
	var steps []string
	for _, s := range slices.Concat(p.Steps, p.Checks) {
		steps = append(steps, fmt.Sprintln(s.Name, s.After, policy.Quote(s.Run), s.Write, s.ReadOnly, s.TimeoutMS))
	}
	want := `tool-1 [] cat ./-a <nil> true 0
tool-2 [tool-1] git --literal-pathspecs ls-files --cached --others --exclude-standard . <nil> true 0
action-1 [tool-2]  &{a } false 0
action-2 [action-1] sh scripts/t.sh <nil> false 5
verify [] git diff --check HEAD <nil> false 0
`
	if got := strings.Join(steps, ""); got != want {
		t.Errorf("got\n%s", got)
	}
	if p.Workspace != Worktree || p.Base != "v1" || p.Budgets.MaxSteps != 4 || p.Claims.Actor != "ann" || len(p.Claims.Criteria) != 1 || len(p.Grants()) != 1 {
		t.Errorf("%s", p.Encode())
	}
	for path, allowed := range map[string]bool{"a/b": true, ".envrc": true, "a/.env": false, ".env.local": false, "a/.ssh/id": false} {
		if (p.Policy.AllowWrite(path) == nil) != allowed {
			t.Errorf("%s: allowed should be %v", path, allowed)
		}
	}
}

func TestRelayWithoutWritesGrantsNothing(t *testing.T) {
	p := mustParse(t, "m.json", relay(`"model": null,`, runCommand("git log --oneline -5")+`, {"type": "write_file", "path": "a", "content": "x"}`))
	if p.Workspace != InPlace || !p.Steps[0].ReadOnly || p.Grants() != nil || len(p.Warnings()) != 1 {
		t.Errorf("%s warns %q", p.Encode(), p.Warnings())
	}
}

func TestRelayFaults(t *testing.T) {
	for field, phrase := range map[string]string{
		`"allow_writes": true`:                                  "needs approval",
		`"allow_writes": true, "approval": {"approved": "yes"}`: "true or false",
		`"allow_writes": true, "approvals": {"approved": true}`: `did you mean "approval"?`,
		`"allowWrites": true`:                                   `did you mean "allow_writes"?`,
		`"Name": "other"`:                                       `did you mean "name"?`,
		`"name": "other"`:                                       "set twice",
		`"budgets": {"max_repairs": 5}`:                         "from 0 to 4",
		`"budgets": {"max_steps": 1.5}`:                         "whole number",
		`"workspace_mode": "in-place"`:                          `"provided" or "worktree"`,
		`"agent_tool_mode": "provider"`:                         "needs agent_tool_allowlist",
		`"agent_tool_allowlist": ["relay.write_file"]`:          `"provider" only`,
		`"agent_tools": [{"name": "relay.fly"}]`:                "unknown tool",
		`"allowed_script_hashes": {"scripts/a.sh": "0"}`:        "not a SHA-256",
		`// note`: "no comments",
	} {
		wantFault(t, "m.json", relay(field+",", ""), 2, phrase)
	}
	for action, phrase := range map[string]string{
		`{"type": "delete"}`:                                                     "unknown action type",
		`{"type": "write_file", "path": "a"}`:                                    "no content",
		`{"type": "write_file", "path": "a/.env", "content": ""}`:                "forbidden",
		`{"type": "write_file", "path": "../a", "content": ""}`:                  "leave the repository",
		`{"type": "run_command", "command": "git status", "timeout_ms": 600001}`: "from 1 to 600000",
		runCommand(" "):                                                       "no command",
		runCommand("git status; ls"):                                          "no shell",
		runCommand("git status\ngit diff"):                                    "no shell",
		runCommand("git push"):                                                "not a git subcommand",
		runCommand("git diff --output=a"):                                     "may not be given",
		runCommand("git show main"):                                           "may not be given",
		runCommand("sudo git status"):                                         "only git, kujo",
		runCommand("kujo run ../a.kujo"):                                      "leave the repository",
		runCommand("kujo install"):                                            "Relay's forms",
		runCommand("sh scripts/a.sh"):                                         "not in allowed_commands",
		runCommand("bash scripts/a.sh"):                                       "not pinned",
		runCommand("bash scripts/a.sh now"):                                   "no arguments",
		strings.Repeat(runCommand("git log")+",", 32) + runCommand("git log"): "limit is 32",
	} {
		wantFault(t, "m.json", relay(`"allowed_commands": ["git", "kujo", "bash", "sudo"],`, action), 3, phrase)
	}
	wantFault(t, "m.json", `{"version": "2.0.0"}`, 1, "unknown Relay mission version")
	wantFault(t, "m.json", strings.Replace(relay("", ""), `"goal": "g",`, "", 1), 0, "goal is missing")
	wantFault(t, "m.json", relay(strings.Repeat(" ", 1<<20), ""), 0, "at most 1 MiB")
	wantFault(t, "m.json", relay("", "")+"\n{}", 4, "more after")
	wantFault(t, "m.json", "[]", 0, "must be an object")
	wantFault(t, "m.json", "", 0, "empty")
}

func FuzzRelay(f *testing.F) {
	fuzzLoader(f, "m.json", fullRelay, relay("", runCommand("git diff --stat")))
}
