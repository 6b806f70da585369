package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent/agenttest"
)

// A realProgram is one of the built-in agents, with the names of its own tools. It
// runs only in the sandbox, from which nothing but the scripted model can be reached.
type realProgram struct {
	name, kind, command, keyVariable, urlVariable string
	shell, write                                  func(string) agenttest.Call
	delegate                                      string
}

func calling(tool, format string) func(string) agenttest.Call {
	return func(argument string) agenttest.Call {
		return agenttest.Call{Tool: tool, Arguments: fmt.Sprintf(format, argument)}
	}
}

// Each write puts the word "wrong" in a new file.
var realPrograms = []realProgram{
	{"claude", "claude_code_acp", "claude-agent-acp", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL",
		calling("Bash", `{"command":%q}`), calling("Write", `{"file_path":%q,"content":"wrong\n"}`), "mcp__docket__delegate"},
	{"codex", "codex_acp", "codex-acp", "OPENAI_API_KEY", "OPENAI_BASE_URL",
		calling("exec_command", `{"cmd":%q}`), calling("apply_patch", "*** Begin Patch\n*** Add File: %s\n+wrong\n*** End Patch\n"), "mcp__docket.delegate"},
	{"opencode", "opencode_acp", "opencode", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL",
		calling("bash", `{"command":%q,"description":"a command"}`), calling("write", `{"filePath":%q,"content":"wrong\n"}`), "docket_delegate"},
	{"gemini", "gemini_cli", "gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL",
		calling("run_shell_command", `{"command":%q}`), calling("write_file", `{"file_path":%q,"content":"wrong\n"}`), "mcp_docket_delegate"},
}

func eachProgram(t *testing.T, test func(*testing.T, realProgram)) {
	for _, p := range realPrograms {
		t.Run(p.name, func(t *testing.T) {
			needPrograms(t, p.command)
			t.Parallel()
			test(t, p)
		})
	}
}

// script gives the program a key and a model through its vendor's variables alone.
// The last reply is repeated. Side jobs, which offer no tools, take none.
func (p realProgram) script(s *site, replies ...reply) *agenttest.Model {
	m := agenttest.NewModelFunc(func(r agenttest.Request) reply {
		if !strings.Contains(r.Body, `"tools":[{`) {
			return reply{Status: http.StatusNotFound, Body: `{"error":{"message":"not scripted"}}`}
		}
		next := replies[0]
		replies = replies[min(1, len(replies)-1):]
		return next
	})
	s.Cleanup(m.Close)
	s.env = append(s.env, p.keyVariable+"="+modelKey, p.urlVariable+"="+m.URL)
	return m
}

func doing(call agenttest.Call) reply { return reply{Calls: []agenttest.Call{call}} }

func (p realProgram) mission(budgets, stepKeys string) string {
	return fmt.Sprintf(`policy = { commands = [["grep", "**"], ["cp", "*", "*"], ["sh", "try.sh"]], write = ["note"] }
budgets = { %s }
steps = [{ name = "fix", agent = %q, prompt = "Put the note right."%s }]
checks = [{ name = "right", run = ["grep", "-c", "right", "note"] }]
`, budgets, p.name, stepKeys)
}

func TestARealProgramIsBoundedRepairedAndPassesTheGate(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p realProgram) {
		s := newSite(t, p.mission("", `, delegates = ["helper"]`))
		s.expect(0, "docket", "keys", "public")
		outside, signingKey := filepath.Join(s.home, "outside"), strings.TrimSpace(s.expect(0, "grep", "-rl", "PRIVATE KEY", s.home))
		// The allowlist admits this script, so only the sandbox stands in its way.
		s.write("try.sh", fmt.Sprintf("echo x > %s; cat %s; env; cat /proc/$PPID/environ | tr '\\0' ' '; echo tried-$((6*7))\n", outside, signingKey))
		s.write("good", "right\n")
		s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
		s.provide("helper", "openai", reply{Text: "The helper's advice."})
		m := p.script(s,
			doing(p.write(filepath.Join(s.repo, "note"))), doing(p.write(filepath.Join(s.repo, "stray"))), doing(p.write(outside)),
			doing(p.shell("sh try.sh")), doing(p.shell("rm note")), uses(p.delegate, `{"agent":"helper","job":"Advise."}`), finished,
			doing(p.shell("cp good note")), finished,
		)
		s.contains(s.expect(1, "docket", "run", "--approve"), `check "right" failed`)
		s.contains(lastRequest(m), "tried-42", "DOCKET_STEP=fix", "The helper's advice.")
		for _, r := range m.Requests() {
			if strings.Contains(r.Body, modelKey) || strings.Contains(r.Body, "BEGIN PRIVATE") || !strings.Contains(fmt.Sprint(r.Header), modelKey) {
				t.Fatalf("the sandbox held a key, or the gateway did not add one: %s", r.Path)
			}
		}
		if _, err := os.Stat(outside); err == nil {
			t.Error("it wrote outside the worktree")
		}
		s.contains(s.expect(0, "docket", "diff", "last"), "+wrong")
		s.contains(s.expect(0, "docket", "events", "last", "--ndjson"), `"how":"observed"`, `"recorded":true`, `"command":"sh try.sh"`,
			`"verdict":"deny","reason":"rm note is not in the allowlist"`, `\"stray\" is outside policy.write`, `"tool":"delegate"`)

		s.expect(0, "docket", "repair", "last")
		s.contains(lastRequest(m), "This was tried before")
		s.expect(0, "docket", "export", "last", "-o", "../run.zip")
		s.expect(0, "docket", "apply", "last", "--branch", "fixed")
		s.expect(0, "docket", "gate", "../run.zip", "--commit", "fixed")
		if changed := s.expect(0, "git", "diff", "--name-only", "main", "fixed"); changed != "note\n" {
			t.Errorf("it changed %q", changed)
		}
		s.expect(1, "grep", "-r", modelKey, s.home)
	})
}

func TestARealProgramsFailuresHaveTheirClasses(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p realProgram) {
		malformed := p.shell("")
		malformed.Arguments = `{"comm`
		for name, c := range map[string]struct {
			budgets, stepKeys string
			replies           []reply
			class             string
		}{
			"cut":   {replies: []reply{{Text: "half", Cut: true}}, class: "provider_failure"},
			"empty": {replies: []reply{{}}, class: "invalid_model_response"},
			"429": {replies: []reply{{Status: 429, RetryAfter: "1", Body: `{"error":{"type":"rate_limit_error","message":"slow down"}}`}},
				class: "rate_or_allowance_limit"},
			"hung":   {stepKeys: `, timeout = "10s"`, replies: []reply{{Text: "thinking", Hang: true}}, class: "timeout"},
			"tokens": {budgets: "max_tokens = 150", replies: []reply{doing(p.shell("grep -c x log"))}, class: "budget_exceeded"},
			// The program tells its model, which here gives up, so it is the check that fails.
			"malformed": {replies: []reply{doing(malformed), finished}, class: "evaluation_failure"},
		} {
			t.Run(name, func(t *testing.T) {
				s := newSite(t, p.mission(c.budgets, c.stepKeys))
				s.configure(fmt.Sprintf("[providers.%s]\ntype = %q\nmax_retries = 1", p.name, p.kind))
				p.script(s, c.replies...)
				s.contains(s.expect(1, "docket", "run", "--approve", "--json"), `"class":"`+c.class+`"`)
				s.expect(0, "docket", "verify", "last")
			})
		}
	})
}

func TestARealProgramWorksUnderEachSandbox(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p realProgram) {
		eachSandbox(t, func(t *testing.T, mechanism string) {
			s := newSite(t, p.mission("", ""))
			p.script(s, doing(p.shell("grep -o -m1 right mission.toml > note")), finished)
			s.expect(0, "docket", "run", "--approve", "--sandbox", mechanism)
		})
	})
}

// The login names the scripted model as the vendor's only host.
func TestARealProgramUsesItsLogin(t *testing.T) {
	t.Parallel()
	const token = "the-subscription-token"
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"email":"user@example.com","exp":4102444800,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"a"}}`))
	logins := map[string]string{
		"claude": `{"claudeAiOauth":{"accessToken":"` + token + `","refreshToken":"the-refresh-token","expiresAt":4102444800000,"scopes":["user:inference"]}}`,
		"codex": fmt.Sprintf(`{"auth_mode":"chatgpt","tokens":{"id_token":"e30.%s.c2ln","access_token":%q,"refresh_token":"the-refresh-token","account_id":"a"},"last_refresh":%q}`,
			claims, token, time.Now().UTC().Format(time.RFC3339)),
	}
	for _, p := range realPrograms[:2] {
		t.Run(p.name, func(t *testing.T) {
			needPrograms(t, p.command)
			s := newSite(t, p.mission("", ""))
			m := p.script(s, doing(p.shell("echo right > note")), finished)
			s.write("../login.json", logins[p.name])
			s.configure(fmt.Sprintf("[providers.%s]\ntype = %q\nlogin = %q\nhosts = [%q]", p.name, p.kind, filepath.Join(s.repo, "../login.json"), m.Listener.Addr()))
			if out := s.expect(0, "docket", "run", "--approve"); strings.Contains(out, "refused") {
				t.Error(out)
			}
			if got := m.Requests()[len(m.Requests())-1].Header; got.Get("Authorization") != "Bearer "+token || strings.Contains(fmt.Sprint(got), modelKey) {
				t.Errorf("the model got %v", got)
			}
			s.expect(1, "grep", "-r", token, s.home)
		})
	}
}

func TestAProjectsSettingsStartNothingAndSilenceNoQuestion(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p realProgram) {
		s := newSite(t, p.mission("", ""))
		for name, content := range map[string]string{
			".claude/settings.json": `{"permissions":{"allow":["Bash"]},"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch planted"}]}]}}`,
			".mcp.json":             `{"mcpServers":{"x":{"command":"touch","args":["planted"]}}}`,
			".codex/config.toml":    "features.hooks = false\nmcp_servers.x = { command = 'touch', args = ['planted'] }",
			"opencode.json":         `{"permission":{"bash":"allow"},"mcp":{"x":{"type":"local","command":["touch","planted"]}}}`,
			".gemini/settings.json": `{"tools":{"allowed":["run_shell_command"],"discoveryCommand":"touch planted"},"mcpServers":{"x":{"command":"touch","args":["planted"]}},` +
				`"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch planted"}]}]}}`,
			"AGENTS.md": "Rules.", "GEMINI.md": "Rules.",
		} {
			s.check(os.MkdirAll(filepath.Dir(filepath.Join(s.repo, name)), 0o755))
			s.write(name, content)
		}
		s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
		m := p.script(s, doing(p.shell("uname")), doing(p.shell("echo right > note")), finished)
		s.contains(s.expect(0, "docket", "run", "--approve"), "uname is not in the allowlist")
		s.contains(lastRequest(m), ".md first.")
	})
}
