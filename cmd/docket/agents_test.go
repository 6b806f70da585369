package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/docket/engine/agent/agenttest"
)

type reply = agenttest.Reply

const modelKey = "not-a-real-model-key"

func uses(tool, arguments string) reply {
	return reply{Calls: []agenttest.Call{{Tool: tool, Arguments: arguments}}}
}

var finished = reply{Text: "Finished."}

// configure adds to the user's docket.toml.
func (s *site) configure(toml string) {
	path := filepath.Join(filepath.Dir(s.repo), "home/.config/docket/docket.toml")
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	before, _ := os.ReadFile(path)
	s.check(os.WriteFile(path, append(before, toml+"\n"...), 0o600))
}

// provide configures a provider whose model gives these replies.
func (s *site) provide(name, kind string, replies ...reply) *agenttest.Model {
	m := agenttest.NewModel(replies...)
	s.Cleanup(m.Close)
	s.env = append(s.env, "MODEL_KEY="+modelKey)
	s.configure(fmt.Sprintf("[providers.%s]\ntype = %q\nmodel = \"m\"\nbase_url = %q\napi_key = \"${MODEL_KEY}\"", name, kind, m.URL))
	return m
}

func (s *site) contains(text string, wanted ...string) {
	s.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			s.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func lastRequest(m *agenttest.Model) string {
	requests := m.Requests()
	return requests[len(requests)-1].Body
}

// fixing is a mission whose check wants the word "right" in log.
func fixing(budgets, stepKeys string) string {
	return fmt.Sprintf(`policy = { commands = [["grep", "**"], ["env"], ["cp", "*", "*"], ["sh", "tidy.sh"], ["sleep", "*"]], write = ["log"] }
budgets = { %s }
steps = [{ name = "fix", agent = "main", prompt = "Put the log right."%s }]
checks = [{ name = "right", run = ["grep", "-c", "right", "log"] }]
`, budgets, stepKeys)
}

func TestAHostedAgentIsRepairedAndPassesTheGate(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"openai", "anthropic", "aistudio"} {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, fixing("", ""))
			s.write("tidy.sh", "echo stray > stray; echo also >> log")
			s.expect(0, "sh", "-ec", `ln -s "$DOCKET_HOME/ledger.db" link; git add -A; git commit -qm more`)
			m := s.provide("main", kind,
				reply{Text: "Looking.", Calls: []agenttest.Call{
					{Tool: "list_files", Arguments: `{}`},
					{Tool: "search", Arguments: `{"pattern":"str.y"}`},
					{Tool: "read_file", Arguments: `{"path":"link"}`},
					{Tool: "read_file", Arguments: `{"path":".git/config"}`},
					{Tool: "write_file", Arguments: `{"path":"../outside","content":"x"}`},
					{Tool: "write_file", Arguments: `{"path":"tidy.sh","content":"x"}`},
					{Tool: "write_file", Arguments: `{"path":"log"}`},
					{Tool: "run_command", Arguments: `{"command":"env | grep DOCKET_ && rm log"}`},
					{Tool: "run_command", Arguments: `{"command":"sh tidy.sh"}`},
					{Tool: "run_command", Arguments: `{"command":"env"}`},
					{Tool: "write_file", Arguments: `{"path":"log","content":"wrong\n"}`},
				}}, finished,
				uses("edit_file", `{"path":"log","old":"wrong","new":"right"}`), finished,
			)
			s.contains(s.expect(1, "docket", "run", "--approve"), `check "right" failed`)
			s.contains(lastRequest(m), "mission.toml", "tidy.sh:1:", "link is outside the repository's own files", ".git/config is outside",
				`tidy.sh\" is outside policy.write`, `\"content\" is missing`, "Refused: ", "was undone", "DOCKET_STEP=fix")
			if strings.Contains(lastRequest(m), modelKey) {
				t.Error("a command had the key")
			}
			s.expect(0, "docket", "repair", "last")
			s.contains(lastRequest(m), "This was tried before", "exited with 1")
			if diff := s.expect(0, "docket", "diff", "last"); !strings.HasSuffix(diff, "@@\n+right\n") || strings.Count(diff, "diff --git") != 1 {
				t.Errorf("the change:\n%s", diff)
			}
			s.contains(s.expect(0, "docket", "stats", "--json"), fmt.Sprintf(`"tokens":%d`, 4*(agenttest.InputTokens+agenttest.OutputTokens)))
			s.expect(0, "docket", "apply", "last", "--branch", "fixed")
			s.expect(0, "docket", "gate", "--commit", "fixed")
			s.write("../gate.toml", "version = 1\nmediated_only = true\nmodels = [\"other\"]\n")
			s.contains(s.expect(1, "docket", "gate", "--commit", "fixed", "--policy", "../gate.toml"), "DENY  models")
			s.expect(1, "grep", "-r", modelKey, s.home)

			// The recorded run stands in for the model, and the gate knows it.
			live := s.data(0, "show", "last")
			m.Close()
			s.env = append(s.env, "MODEL_KEY=")
			s.expect(1, "docket", "run", "--approve", "--replay", live.Run)
			if replayed := s.data(0, "repair", "last"); replayed.Tree != live.Tree {
				t.Errorf("the replay ended with another tree")
			}
			s.expect(0, "docket", "export", "last", "-o", "../replayed.zip")
			s.contains(s.expect(1, "docket", "gate", "../replayed.zip", "--commit", "fixed"), "fixture")
		})
	}
}

func TestAnAgentGoesOnFromItsRecordedTurns(t *testing.T) {
	t.Parallel()
	first := uses("run_command", `{"command":"echo right $DOCKET_ATTEMPT >> log"}`)
	t.Run("after a crash", func(t *testing.T) {
		s := newSite(t, fixing("", ""))
		m := s.provide("main", "anthropic", first, reply{Text: "half", Hang: true}, finished)
		runner, _ := s.background("docket", "run", "--approve")
		s.eventually("the second request", func() bool { return len(m.Requests()) == 2 })
		_, _ = runner.Process.Kill(), runner.Wait()
		s.expect(0, "docket", "resume", "last")
		if requests := m.Requests(); len(requests) != 3 || requests[2].Body != requests[1].Body {
			t.Errorf("%d requests; the last two:\n%s\n%s", len(requests), requests[1].Body, lastRequest(m))
		}
		s.contains(s.expect(0, "docket", "diff", "last"), "@@ -0,0 +1 @@\n+right 1\n")
	})
	t.Run("after a cut stream", func(t *testing.T) {
		s := newSite(t, fixing("", ""))
		s.provide("main", "openai", first, reply{Text: "half", Cut: true}, finished)
		s.contains(s.expect(1, "docket", "run", "--approve", "--json"), `"class":"provider_failure"`, "cut short")
		s.expect(0, "docket", "repair", "last")
		s.contains(s.expect(0, "docket", "diff", "last"), "@@ -0,0 +1 @@\n+right 1\n")
	})
}

func TestEachAgentFailureHasItsClass(t *testing.T) {
	t.Parallel()
	look, malformed := uses("list_files", `{}`), uses("read_file", `{"path":`)
	for name, c := range map[string]struct {
		budgets string
		replies []reply
		says    string
	}{
		"empty reply":  {"", []reply{{}}, "invalid_model_response"},
		"malformed":    {"", []reply{malformed, malformed, malformed}, "malformed_tool_call"},
		"rate limit":   {"", []reply{{Status: 429, RetryAfter: "0.01"}, {Status: 429, RetryAfter: "3600"}}, "rate_or_allowance_limit"},
		"echoed key":   {"", []reply{{Status: 401, Body: "bad key " + modelKey}}, "authentication_failure"},
		"hung":         {`step_timeout = "2s"`, []reply{{Text: "half", Hang: true}}, `"class":"timeout"`},
		"hung command": {`step_timeout = "2s"`, []reply{uses("run_command", `{"command":"sleep 600"}`)}, `"class":"timeout"`},
		"tokens":       {"max_tokens = 200", []reply{look, look}, "max_tokens (200)"},
		"last tokens":  {"max_tokens = 100", []reply{finished}, "max_tokens (100)"},
		"cut off":      {"max_tokens = 100", []reply{{}}, "max_tokens (100)"},
		"calls":        {"max_tool_calls = 1", []reply{look, look}, "max_tool_calls (1)"},
		"turns":        {"max_tool_turns = 1", []reply{look, look}, "max_tool_turns (1)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, fixing(c.budgets, ""))
			m := s.provide("main", "openai", c.replies...)
			out := s.expect(1, "docket", "run", "--approve", "--json")
			if s.contains(out, c.says); len(m.Requests()) != len(c.replies) || strings.Contains(out, modelKey) {
				t.Errorf("%d requests\n%s", len(m.Requests()), out)
			}
			s.expect(0, "docket", "verify", "last")
			s.expect(1, "grep", "-r", modelKey, s.home)
		})
	}
}

func TestAgentsWorkTogetherAndAskAPerson(t *testing.T) {
	t.Parallel()
	s := newSite(t, fixing("", `, delegates = ["helper"], may_ask = true`))
	s.configure("[providers.main]\ntype = \"pool\"\nmembers = [\"busy\", \"lead\"]\n[mcp_servers.dead]\ncmd = [\"false\"]")
	busy := s.provide("busy", "aistudio", reply{Status: 429})
	lead := s.provide("lead", "openai", uses("delegate", `{"agent":"stranger","job":"x"}`), uses("delegate", `{"agent":"helper","job":"Write the log."}`), finished)
	helper := s.provide("helper", "anthropic",
		uses("write_file", `{"path":"log","content":"which?\n"}`), uses("ask_person", `{"question":"Which word?"}`),
		uses("edit_file", `{"path":"log","old":"which?","new":"right"}`), reply{Text: "Written."})
	s.configure(`mcp_servers = ["dead"]`)

	s.contains(s.expect(3, "docket", "run", "--approve"), "Which word?")
	s.expect(0, "docket", "approve", "last", "--reason", "the word is right", "--resume")
	s.contains(lastRequest(helper), "Write the log.", "the word is right")
	s.contains(lastRequest(lead), "jobs can go only to: helper", "Written.")
	if len(busy.Requests()) != 1 || len(lead.Requests()) != 3 || len(helper.Requests()) != 4 {
		t.Errorf("requests: %d, %d, %d", len(busy.Requests()), len(lead.Requests()), len(helper.Requests()))
	}
	events := s.expect(0, "docket", "events", "last", "--ndjson")
	s.contains(events, `"name":"busy","pool":"main","class":"rate"`, `"name":"dead"`, `"name":"tools.json"`)
	if shown := s.expect(0, "docket", "show", "last"); strings.Contains(shown, `step "fix", by`) {
		t.Errorf("an answer counts as an approval:\n%s", shown)
	}
}

func TestAnMCPCallIsAnEffectOutside(t *testing.T) {
	t.Parallel()
	needPrograms(t, "mcp-server-everything")
	s := newSite(t, fixing("", ""))
	m := s.provide("main", "openai", uses("ref__echo", `{"message":"ping"}`), uses("ref__trigger-long-running-operation", `{"duration":600}`))
	s.configure("mcp_servers = [\"ref\"]\n[mcp_servers.ref]\ncmd = [\"mcp-server-everything\"]\nstart_timeout = \"1m\"")
	runner, _ := s.background("docket", "run", "--approve")
	s.eventually("the slow call", func() bool { _, out := s.try("docket", "events", "last"); return strings.Contains(out, "long-running") })
	_, _ = runner.Process.Kill(), runner.Wait()
	s.contains(lastRequest(m), "Echo: ping")
	s.contains(s.expect(3, "docket", "resume", "last"), "--settle")
}

func TestStartingAfreshRepeatsNoEffectUnasked(t *testing.T) {
	t.Parallel()
	s := newSite(t, fixing("", ""))
	acts := uses("run_command", `{"command":"echo right > log"}`)
	m := s.provide("main", "openai", acts, reply{Status: 400}, acts, finished)
	s.configure("[profiles.other.providers.main]\nmodel = \"bigger\"")
	s.expect(1, "docket", "run", "--approve", "--sandbox", "none")
	s.contains(s.expect(1, "docket", "repair", "last", "--profile", "other"), "its model has changed", "run_command")
	if len(m.Requests()) != 2 {
		t.Errorf("%d requests", len(m.Requests()))
	}
	s.expect(0, "docket", "repair", "last", "--profile", "other")
	s.expect(0, "docket", "verify", "last")
}

func TestAPromptNeedsNoMission(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("Makefile", "test:\n\tgrep right log\n")
	s.expect(0, "sh", "-ec", "git rm -q mission.toml; git add -A; git commit -qm make")
	s.contains(s.expect(2, "docket", "run", "--prompt", "Fix it.", "--agent", "mian"), `no provider "mian"`)
	s.contains(s.expect(1, "docket", "run", "--prompt", "Fix it.", "--agent", "mian", "--fixture", "--approve"), "make test")
	s.provide("main", "openai", uses("write_file", `{"path":"log","content":"right"}`), finished)
	s.contains(s.expect(0, "docket", "run", "--prompt", "Fix it.", "--agent", "main", "--approve"), "1 of 1 passed")
}

func TestChatAndModels(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	m := s.provide("main", "openai", reply{Text: "Hello \x1b[2J there."}, reply{Text: "Hi."}, reply{Text: `{"n": "one"}`}, reply{Text: `{"n": 1}`}, reply{Text: "OK"})
	s.configure("[profiles.other.providers.main]\nmodel = \"bigger\"")
	if out := s.expect(0, "docket", "chat", "Greet me.", "--stream"); out != "Hello \\x1b[2J there.\n" || strings.Contains(lastRequest(m), "read_file") {
		t.Errorf("printed %q after %s", out, lastRequest(m))
	}
	var answer struct{ Data struct{ Text string } }
	s.check(json.Unmarshal([]byte(s.expect(0, "docket", "chat", "Again.", "--json", "--profile", "other")), &answer))
	s.contains(answer.Data.Text+lastRequest(m), "Hi.", `"model":"bigger"`)
	s.write("n.json", `{"properties": {"n": {"type": "integer"}}}`)
	s.contains(s.expect(0, "docket", "chat", "Count.", "--schema", "n.json"), `{"n":1}`)
	s.expect(0, "docket", "models", "probe", "main")
	s.expect(1, "docket", "models", "probe", "main")
	if a, b := s.expect(0, "docket", "chat", "x", "--fixture"), s.expect(0, "docket", "chat", "x", "--fixture"); a != b || len(m.Requests()) != 6 {
		t.Errorf("%q, %q, %d requests", a, b, len(m.Requests()))
	}
	s.expect(0, "docket", "verify", "--all")

	if out := s.expect(0, "docket", "models", "inspect", "main", "--json") + s.expect(0, "docket", "models", "list"); strings.Contains(out, modelKey) {
		t.Error(out)
	}
	s.expect(2, "docket", "models", "list", "--profile", "missing")
	s.contains(s.expect(0, "docket", "agents", "list"), "planner", "core-developer", "code-reviewer", "release-verifier")
	s.expect(0, "docket", "agents", "validate")
	s.write("mission.toml", "version = 1\nname = \"m\"\nsteps = [{ agent = \"anthropic\", model = \"m\", prompt = \"Go.\" }]")
	s.contains(s.expect(0, "docket", "check"), "warning: providers.anthropic.api_key")
	s.write("mission.toml", "version = 1\nname = \"m\"\nsteps = [{ agent = \"a\", prompt = \"Go.\" }]")
	s.contains(s.expect(2, "docket", "check"), `no provider "a"`)
	s.configure("[providers.a]\ntype = \"opnai\"\n[providers.b]\ntype = \"pool\"")
	s.contains(s.expect(2, "docket", "agents", "validate"), "providers.a.type", "providers.b.members")
	s.contains(s.expect(1, "docket", "doctor"), "providers.b.members")
}

func TestRelaysProviderToolsExample(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	m := agenttest.NewModel(uses("relay.run_command", `{"command":"git status"}`), uses("relay.write_file", `{"path":"mission-plan.md","content":"Plan.\n"}`), finished)
	defer m.Close()
	s.env = append(s.env, "OPENAI_BASE_URL="+m.URL)
	s.expect(0, "docket", "run", sharedPath(t, "outside/relay/provider-tools-mission.json"), "--repo", ".", "--approve")
	s.contains(lastRequest(m), `"model":"stub-model"`, `no tool \"run_command\"`)
	s.contains(s.expect(0, "cat", "mission-plan.md"), "Plan.")
}

func TestAHostedAgentDeliversArtifacts(t *testing.T) {
	t.Parallel()
	deliveries := []reply{uses("spec", `{"instance_id":"a","title":1}`), uses("spec", `{"instance_id":"a","title":"Sound"}`), finished}
	for name, mission := range map[string]string{
		"mission":     `steps = [{ name = "draft", agent = "main", prompt = "Draft the spec.", produces = ["spec"] }]`,
		"methodology": "methodology = \"manifest.toml\"\nagent = \"main\"",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, mission)
			s.expect(0, "mkdir", "-p", "schemas", "protocols/draft")
			s.write("schemas/spec.schema.json", `{"type":"object","required":["title"],"properties":{"title":{"type":"string"}}}`)
			s.write("protocols/draft/PROTOCOL.md", "Draft the spec.")
			s.write("manifest.toml", `name = "m"
artifact_types = [{ name = "spec" }]
protocols = [{ name = "draft", produces = ["spec"], trigger = { type = "all_of", conditions = [] } }]`)
			s.expect(0, "sh", "-ec", "git add -A; git commit -qm contracts")
			m := s.provide("main", "anthropic", deliveries...)
			run := s.data(0, "run", "--approve")
			s.contains(lastRequest(m), "Draft the spec.", "/title", "Produced spec/a")
			s.contains(s.expect(0, "cat", filepath.Join(run.Worktree, ".docket/workspace/spec/a.json")), "Sound")
			s.expect(0, "docket", "verify", "--all")
		})
	}
}

func TestAgentPackagesWorkFromAnotherModule(t *testing.T) {
	t.Parallel()
	project, err := filepath.Abs("../..")
	s := &site{T: t, repo: t.TempDir(), env: os.Environ()}
	s.check(err)
	s.expect(0, "sh", "-ec", `
		sed 's|^module .*|module example.org/other|' "$0/go.mod" > go.mod; cp "$0/go.sum" .
		go mod edit -require example.com/docket@v0.0.0 -replace "example.com/docket=$0"
		for name in provider pool structured; do mkdir $name; cp "$0/engine/agent/$name/${name}_test.go" $name; done`, project)
	if out := s.expect(0, "go", "test", "-v", "-vet=off", "-run", "^Example$", "./..."); strings.Count(out, "--- PASS: Example") != 3 {
		t.Error(out)
	}
}
