package provider_test

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/policy/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func needProgram(t *testing.T, command string) {
	t.Helper()
	_, missing := exec.LookPath(command)
	_, noSandbox := sandbox.Choose("")
	if err := errors.Join(missing, noSandbox); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// The real programs run in the sandbox, from which only the scripted model can be reached.
func TestRealProgramsKeepTheContract(t *testing.T) {
	for name, command := range map[string]string{"claude": "claude-agent-acp", "codex": "codex-acp", "opencode": "opencode", "gemini": "gemini"} {
		t.Run(name, func(t *testing.T) {
			needProgram(t, command)
			agenttest.Contract(t, func(t *testing.T, url string) agent.Agent {
				c := provider.Catalog{Getenv: environment("ANTHROPIC_API_KEY", "dummy", "OPENAI_API_KEY", "dummy", "GEMINI_API_KEY", "dummy",
					"ANTHROPIC_BASE_URL", url, "OPENAI_BASE_URL", url, "GOOGLE_GEMINI_BASE_URL", url)}
				p, err := c.Resolve(name, map[string]string{"gemini": "gemini-2.5-flash"}[name])
				if err != nil {
					t.Fatal(err)
				}
				a, err := p.Start(t.Context(), provider.Runtime{Host: provider.Isolated})
				if err != nil {
					t.Fatal(err)
				}
				return a
			})
		})
	}
}

// A detour takes every request to the scripted model, whatever its address.
type detour struct{ *agenttest.Model }

func (d detour) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", d.Listener.Addr().String()
	return d.Client().Transport.RoundTrip(r)
}

func TestClaudesLongLivedTokenIsAddedByTheGateway(t *testing.T) {
	needProgram(t, "claude-agent-acp")
	m := agenttest.NewModel(agenttest.Reply{Text: "Hello."})
	defer m.Close()
	p, err := (&provider.Catalog{Getenv: environment("CLAUDE_CODE_OAUTH_TOKEN", "the-long-token")}).Resolve("claude", "")
	if err != nil {
		t.Fatal(err)
	}
	a, err := p.Start(t.Context(), provider.Runtime{Host: provider.Isolated, Transport: detour{m}})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	if _, err := a.Turn(t.Context(), agent.Turn{Prompt: "go"}); err != nil {
		t.Fatal(err)
	}
	if got := m.Requests()[0].Header; got.Get("Authorization") != "Bearer the-long-token" || !strings.Contains(got.Get("Anthropic-Beta"), "oauth") {
		t.Errorf("the model got %v", got)
	}
}

// installed leaves only these commands on PATH.
func installed(t *testing.T, commands ...string) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, name := range commands {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEachTypeHasItsCommand(t *testing.T) {
	installed(t, "claude-agent-acp", "codex-acp", "opencode", "copilot", "grok", "acprun", "mine")
	for want, p := range map[string]provider.Provider{
		"claude-agent-acp":           {Type: "claude_acp"},
		"codex-acp":                  {Type: "codex_acp"},
		"opencode acp":               {Type: "opencode_acp"},
		"copilot --acp --stdio":      {Type: "copilot_acp"},
		"grok agent stdio":           {Type: "grok_acp"},
		"acprun run some-agent":      {Type: "registry_acp", RegistryID: "some-agent"},
		"acprun run antigravity-acp": {Type: "agy_acp"},
		"mine big --also=big":        {Type: "generic_acp", Model: "big", Command: []string{"mine", "{{.Model}}"}, ExtraArgs: []string{"--also={{.Model}}"}},
	} {
		c := provider.Catalog{Getenv: environment("ANTHROPIC_API_KEY", "dummy", "OPENAI_API_KEY", "dummy"), Settings: provider.Settings{Providers: providers{"p": p}}}
		if got, err := c.Resolve("p", ""); err != nil || strings.Join(got.Program.Argv, " ") != want {
			t.Errorf("%s: %+v, %v", want, got.Program, err)
		}
	}
}

func TestProgramFaultsSayWhatToDo(t *testing.T) {
	installed(t, "codex-acp", "mine")
	mine := []string{"mine"}
	for want, p := range map[string]provider.Provider{
		"npm install --global @agentclientprotocol/claude-agent-acp@9.9": {Type: "claude_code_acp", BridgeVersion: "9.9"},
		"log in with `codex login`, or set OPENAI_API_KEY":               {Type: "codex_acp"},
		"write gemini_cli":      {Type: "gemini_acp"},
		"generic_acp, grok_acp": {Type: "grok"},
		"there is no command":   {Type: "generic_acp"},
		"no agent is named":     {Type: "registry_acp"},
		"unknown effort":        {Type: "generic_acp", Command: mine, Effort: "lots"},
		"leave out the scheme":  {Type: "generic_acp", Command: mine, Hosts: []string{"https://a.example"}},
		"needs the API":         {Type: "generic_acp", Command: mine, APIKey: "dummy"},
		"below the home folder": {Type: "generic_acp", Command: mine, Login: "/elsewhere"},
	} {
		c := provider.Catalog{Getenv: environment("HOME", t.TempDir()), Settings: provider.Settings{Providers: providers{"p": p}}}
		if faults, _ := errors.AsType[provider.Faults](c.Validate()); !strings.Contains(faults.Error()+faults.Hint(), want) {
			t.Errorf("got %v (%s), want %q", faults, faults.Hint(), want)
		}
	}
}

func TestALoginGoesOnlyWhereItWasMadeFor(t *testing.T) {
	installed(t, "codex-acp")
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "auth.json"), []byte(`{"tokens":{"access_token":"the-access-token"},"last_refresh":"2026-01-01T00:00:00Z"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	resolve := func(more ...string) (*provider.Resolved, error) {
		return (&provider.Catalog{Getenv: environment(append(more, "CODEX_HOME", home)...)}).Resolve("codex", "")
	}
	if p, err := resolve(); err != nil || p.Program.Login == "" || p.Secrets["CODEX_TOKENS_ACCESS_TOKEN"] != "the-access-token" || p.Secrets["CODEX_LAST_REFRESH"] != "" {
		t.Errorf("%+v, %v", p, err)
	}
	for _, other := range [][]string{{"OPENAI_API_KEY", "dummy"}, {"OPENAI_BASE_URL", "https://proxy.example/v1"}} {
		if p, err := resolve(other...); err != nil || p.Program.Login != "" {
			t.Errorf("with %s: %+v, %v", other[0], p.Program, err)
		}
	}
	if _, err := resolve("RELAY_WATCHDOG_URL", "https://watchdog.example/proxy/v1"); err == nil {
		t.Error("a login went past Watchdog")
	}
}
