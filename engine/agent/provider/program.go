package provider

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/policy"
	"example.com/docket/policy/spawn"
)

// A programType is one kind of agent program.
type programType struct {
	command []string
	// npm and version name the package that holds the command, as it was tested.
	npm, version string
	// apis are the hosted types that it can call, the usual one first.
	apis []string
	// effortOption is its own id for the reasoning effort.
	effortOption string
	// prepare points it at the gateway, and makes it ask before it acts.
	prepare func(*launch) error
	login   *login
}

func programTypes() map[string]programType {
	claude := programType{
		command: []string{"claude-agent-acp"}, npm: "@agentclientprotocol/claude-agent-acp", version: "0.117.1",
		apis: []string{"anthropic"}, effortOption: "effort", prepare: prepareClaude,
		login: &login{
			how: "claude auth login", file: ".claude/.credentials.json", folderVariable: "CLAUDE_CONFIG_DIR", entry: "claudeAiOauth",
			tokenVariable: "CLAUDE_CODE_OAUTH_TOKEN", hosts: []string{"platform.claude.com:443"}, url: "https://api.anthropic.com",
		},
	}
	registry := programType{command: []string{"acprun", "run"}, npm: "@baldaworks/acprun", version: "0.1.6"}
	return map[string]programType{
		"claude_code_acp": claude, "claude_acp": claude,
		"codex_acp": {
			command: []string{"codex-acp"}, npm: "@agentclientprotocol/codex-acp", version: "2.14.1",
			apis: []string{"openai"}, prepare: prepareCodex,
			login: &login{
				how: "codex login", file: ".codex/auth.json", folderVariable: "CODEX_HOME",
				hosts: []string{"auth.openai.com:443"}, url: "https://chatgpt.com/backend-api/codex",
			},
		},
		"opencode_acp": {
			command: []string{"opencode", "acp"}, npm: "opencode-ai", version: "1.18.33",
			apis: []string{"anthropic", "openai", "aistudio"}, effortOption: "effort", prepare: prepareOpencode,
			login: &login{
				how: "opencode auth login", file: ".local/share/opencode/auth.json", entry: "openai",
				hosts: []string{"auth.openai.com:443", "chatgpt.com:443"},
			},
		},
		"gemini_cli": {
			command: []string{"gemini", "--acp"}, npm: "@google/gemini-cli", version: "0.61.0",
			apis: []string{"aistudio"}, prepare: prepareGemini,
			login: &login{
				how: "gemini", file: ".gemini/oauth_creds.json",
				hosts: []string{"oauth2.googleapis.com:443", "www.googleapis.com:443", "cloudcode-pa.googleapis.com:443"},
			},
		},
		"copilot_acp":  {command: []string{"copilot", "--acp", "--stdio"}, npm: "@github/copilot"},
		"grok_acp":     {command: []string{"grok", "agent", "stdio"}},
		"registry_acp": registry, "agy_acp": registry, "antigravity_acp": registry,
		"generic_acp": {},
	}
}

// A Program is how a resolved agent program will be run.
type Program struct {
	Argv []string
	// Path is where its command was found, unless that lies in the tree.
	Path string
	// Login is the user's file whose credential it will hold, if there is one.
	Login string

	kind  programType
	api   string // the hosted type that the gateway carries for it, if any
	login *login // nil with a key
	token string // a login that is a variable
}

// program checks a provider whose type is neither hosted, a pool nor the fixture.
func (r *resolver) program(key string, p *Resolved) {
	types := programTypes()
	kind, known := types[p.Type]
	switch {
	case p.Type == "gemini_acp":
		r.fault(key+".type", "write gemini_cli, or generic_acp with a cmd", "there is no type gemini_acp")
		return
	case !known:
		names := slices.Concat(slices.Sorted(maps.Keys(hostedTypes)), slices.Sorted(maps.Keys(types)), []string{Pool, Fixture})
		r.fault(key+".type", "write one of "+strings.Join(names, ", "), "unknown type %q", p.Type)
		return
	}
	p.Program = &Program{kind: kind}
	r.programCommand(key, p)
	r.programAccess(key, p)
	if efforts := []string{"", "minimal", "low", "medium", "high", "xhigh"}; !slices.Contains(efforts, p.Effort) {
		r.fault(key+".reasoning_effort", "write one of"+strings.Join(efforts, " "), "unknown effort %q", p.Effort)
	}
	if p.Timeout != 0 {
		r.fault(key+".timeout", "set the step's timeout, or startup_timeout", "only a hosted model has a timeout")
	}
	if p.StartupTimeout < 0 || p.InitializeTimeout < 0 {
		r.fault(key+".startup_timeout", `give a duration such as "30s"`, "a timeout is negative")
	}
	if p.MaxRetries != nil && *p.MaxRetries < 0 {
		r.fault(key+".max_retries", "write 0 or more", "it is negative")
	}
	for _, host := range p.Hosts {
		if err := policy.CheckHost(host); err != nil {
			r.fault(key+".hosts", `write "host" or "host:port"`, "%v", err)
		}
	}
}

func (r *resolver) programCommand(key string, p *Resolved) {
	kind, argv := p.Program.kind, []string(p.Command)
	if argv == nil {
		argv = kind.command
		switch p.Type {
		case "agy_acp", "antigravity_acp":
			argv = append(argv, cmp.Or(p.RegistryID, "antigravity-acp"))
		case "registry_acp":
			if argv = append(argv, p.RegistryID); p.RegistryID == "" {
				r.fault(key+".registry_id", "give the agent's id in the ACP registry", "no agent is named")
			}
		}
	}
	if len(argv) == 0 {
		r.fault(key+".cmd", `write it as cmd = ["program", "argument"]`, "there is no command")
		return
	}
	for _, arg := range slices.Concat(argv, p.ExtraArgs) {
		p.Program.Argv = append(p.Program.Argv, strings.ReplaceAll(arg, "{{.Model}}", p.Model))
	}
	name := p.Program.Argv[0]
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return
	}
	var err error
	if p.Program.Path, err = spawn.LookPath(name); err != nil {
		hint := "install it, or correct cmd"
		if kind.npm != "" && p.Command == nil {
			hint = fmt.Sprintf("run `npm install --global %s@%s`: the sandbox has no network to fetch it with", kind.npm, cmp.Or(p.BridgeVersion, kind.version, "latest"))
		}
		r.fault(key+".cmd", hint, "%s, through which Docket drives this agent, is not on PATH", name)
	}
}

// programAccess settles how the program reaches its model: by a key that the
// gateway adds, else by the user's login, else by its own env and hosts.
func (r *resolver) programAccess(key string, p *Resolved) {
	g, apis := p.Program, p.Program.kind.apis
	if _, known := hostedTypes[p.API]; p.API != "" && (!known || apis != nil && !slices.Contains(apis, p.API)) {
		r.fault(key+".api", "write openai, anthropic or aistudio, or leave it out", "%s cannot call the API %q", p.Type, p.API)
		return
	}
	g.api = cmp.Or(p.API, r.chooseAPI(p))
	ownURL := p.BaseURL != ""
	if g.api != "" {
		t := hostedTypes[g.api]
		ownURL = ownURL || r.getenv(t.urlVariable) != ""
		r.endpoint(key, p, t)
	} else if p.APIKey != "" || ownURL {
		r.fault(key+".api", "write openai, anthropic or aistudio", "a key or an address needs the API that it is for")
	}
	// A login is never sent to an address that it was not made for, unless it is named.
	if p.Login != "" || p.APIKey == "" && !ownURL && g.kind.login != nil && r.Providers[p.Name].APIKey == "" {
		r.findLogin(key, p, ownURL)
	}
	if r.watchdog() != nil && (g.api == "" || g.login != nil || p.Hosts != nil) {
		r.fault(key, "give it an api and a key, and no login or hosts", "with Watchdog set no call may go direct")
	}
}

// opencodeVendors gives opencode's name for the vendor of each hosted type.
var opencodeVendors = map[string]string{"anthropic": "anthropic", "openai": "openai", "aistudio": "google"}

// chooseAPI goes by the model's vendor, then by which key there is.
func (r *resolver) chooseAPI(p *Resolved) string {
	apis := p.Program.kind.apis
	if len(apis) < 2 {
		return strings.Join(apis, "")
	}
	for _, api := range apis {
		if strings.HasPrefix(p.Model, opencodeVendors[api]+"/") {
			return api
		}
	}
	for _, api := range apis {
		if p.BaseURL == "" && p.APIKey == "" && r.getenv(hostedTypes[api].keyVariable) != "" {
			return api
		}
	}
	return "openai"
}
