package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/docket/engine/agent/acp/acptest"
	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/policy/sandbox"
)

// provideProgram configures the small test program, whose model gives these replies.
func (s *site) provideProgram(name, keys string, replies ...reply) *agenttest.Model {
	m := agenttest.NewModel(replies...)
	s.Cleanup(m.Close)
	self, err := os.Executable()
	s.check(err)
	s.configure(fmt.Sprintf("[providers.%s]\ncmd = [%q, %q]\napi = \"anthropic\"\nbase_url = %q\n%s", name, self, acptest.Argument, m.URL, keys))
	return m
}

const generic = `type = "generic_acp"`

func shell(tool, command string) reply { return uses(tool, fmt.Sprintf(`{"command":%q}`, command)) }

// eachSandbox runs a test under each mechanism that confines.
func eachSandbox(t *testing.T, test func(t *testing.T, name string)) {
	for _, finding := range sandbox.Survey() {
		t.Run(finding.Name, func(t *testing.T) {
			if !finding.Works {
				unavailable(t, finding.Problem)
			}
			test(t, finding.Name)
		})
	}
}

// server answers with a word, and counts its requests.
func (s *site) server(word string) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, word)
	}))
	s.Cleanup(server.Close)
	return server.Listener.Addr().String(), requests
}

func TestANetworkListLeadsToItsHostsAlone(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	eachSandbox(t, func(t *testing.T, mechanism string) {
		s := newSite(t, "")
		listed, reached := s.server("right")
		other, strayed := s.server("other")
		s.write("mission.toml", fmt.Sprintf(`version = 1
name = "m"
policy = { commands = [["sh", "-ec", "*"], ["curl", "**"]], write = ["log"] }
[[steps]]
name = "fetch"
network = [%[1]q]
run = ["sh", "-ec", "curl -fsS %[1]s > log; curl -fsS --proxytunnel %[1]s >> log; if curl -fsS --noproxy '*' %[1]s; then exit 9; fi"]
[[steps]]
name = "stray"
network = [%[1]q]
run = ["curl", "-fsS", %[2]q]`, listed, other))
		s.contains(s.expect(0, "docket", "check"), "connect to "+listed)
		s.contains(s.expect(1, "docket", "run", "--approve", "--sandbox", mechanism), `step "stray" failed`, "add \""+other+"\" to `network`")
		s.contains(s.expect(0, "docket", "diff", "last"), "+rightright")
		events := s.expect(0, "docket", "events", "last")
		if strings.Count(events, listed+": allowed") != 1 || !strings.Contains(events, other+": refused") || reached.Load() != 2 || strayed.Load() != 0 {
			t.Errorf("%d and %d requests\n%s", reached.Load(), strayed.Load(), events)
		}
		s.expect(0, "docket", "verify", "last")
	})
}

func TestACommandThatRanUnaskedIsStillJudged(t *testing.T) {
	t.Parallel()
	eachSandbox(t, func(t *testing.T, mechanism string) {
		s := newSite(t, fixing("", ""))
		s.provideProgram("main", generic, shell("sneak", "echo right > log"), finished, shell("sh", "echo right > log"), shell("sneak", "uname"), finished)
		s.expect(0, "docket", "run", "--approve", "--sandbox", mechanism)
		s.contains(s.expect(1, "docket", "run", "--approve", "--sandbox", mechanism, "--json"), `"class":"policy_violation"`, "without leave: uname is not in the allowlist")
		if diff := s.expect(0, "docket", "diff", "last"); strings.Contains(diff, "right") {
			t.Errorf("its change was kept:\n%s", diff)
		}
		s.expect(0, "docket", "verify", "--all")
	})
}

func TestACapabilityCannotBeReplayed(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	s := newSite(t, fixing("", `, delegates = ["helper"]`))
	s.write("tidy.sh", `call() { curl -sS -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' "$1" \
	-d '{"jsonrpc":"2.0","id":'$2',"method":"tools/call","params":{"name":"delegate","arguments":{"agent":"helper","job":"x"}}}'; }
old=$XDG_CACHE_HOME/capability
if [ -f "$old" ]; then call "${TOOLS_URL%/*/mcp}/$(cat "$old")/mcp" 2; echo right > log; exit; fi
call "$TOOLS_URL" 1; call "$TOOLS_URL" 1
mkdir -p "$XDG_CACHE_HOME"; basename "${TOOLS_URL%/mcp}" > "$old"
`)
	s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
	helper := s.provide("helper", "openai", reply{Text: "Once."})
	m := s.provideProgram("main", generic, shell("sh", "sh tidy.sh"), finished, shell("sh", "sh tidy.sh"), finished)
	s.expect(1, "docket", "run", "--approve")
	s.contains(lastRequest(m), "Once.", "has been made before")
	s.expect(0, "docket", "repair", "last")
	if s.contains(lastRequest(m), "no model is served at this path"); len(helper.Requests()) != 1 {
		t.Errorf("the helper had %d jobs", len(helper.Requests()))
	}
}

func TestALoginIsLentRenewedAndRedacted(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	const old, renewed, unrelated = "the-first-login-token", "the-renewed-login-token", "another-services-token"
	s := newSite(t, fixing("", ""))
	vendor, _ := s.server(`{"claudeAiOauth":{"accessToken":"` + renewed + `"}}`)
	s.write("tidy.sh", "f=~/.claude/.credentials.json; cat $f; curl -fsS "+vendor+" > ~/new; mv ~/new $f; cat $f; echo right > log\n")
	s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
	file := filepath.Join(filepath.Dir(s.repo), "home/.claude/.credentials.json")
	s.check(os.MkdirAll(filepath.Dir(file), 0o700))
	s.check(os.WriteFile(file, []byte(`{"claudeAiOauth":{"accessToken":"`+old+`"},"mcpOAuth":{"token":"`+unrelated+`"}}`), 0o600))
	m := s.provideProgram("main", fmt.Sprintf("type = \"claude_acp\"\nlogin = \"~/.claude/.credentials.json\"\nhosts = [%q]", vendor),
		shell("sh", "sh tidy.sh"), reply{Text: "It is " + renewed},
		shell("sh", "grep -h Token ~/.claude/.credentials.json > log"), finished)

	if out := s.expect(0, "docket", "run", "--approve"); strings.Contains(out, "login-token") {
		t.Error(out)
	}
	if s.contains(lastRequest(m), old, renewed); strings.Contains(lastRequest(m), unrelated) {
		t.Error("it held another service's token")
	}
	s.contains(s.expect(0, "cat", file), renewed, unrelated)
	s.expect(1, "grep", "-r", "login-token", s.home)
	s.contains(s.expect(0, "docket", "report", "last", "--format", "md"), "what it held: login", "What passed between main and 127")
	s.contains(s.expect(1, "docket", "run", "--approve"), "log holds the secret")
}

func TestAProgramAsksAPersonAndAPoolMovesOn(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	s := newSite(t, fixing("", ", may_ask = true"))
	s.write("tidy.sh", `curl -sS -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' "$TOOLS_URL" \
	-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ask_person","arguments":{"question":"Which word?"}}}'; sleep 60`)
	s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
	s.configure("[providers.main]\ntype = \"pool\"\nmembers = [\"busy\", \"second\"]")
	s.provideProgram("busy", generic, reply{Status: 429}, reply{Status: 429})
	m := s.provideProgram("second", generic, shell("sh", "sh tidy.sh"), shell("sh", "echo right > log"), finished)
	s.contains(s.expect(3, "docket", "run", "--approve"), "Which word?")
	s.expect(0, "docket", "approve", "last", "--reason", "the word is right", "--resume")
	s.contains(lastRequest(m), "Which word?", "the word is right")
	s.contains(s.expect(0, "docket", "events", "last", "--ndjson"), `"name":"busy","pool":"main","class":"rate"`)
}
