package provider

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/docket/engine/agent/acp"
	"example.com/docket/policy"
	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
)

// A launch is a program being made ready.
type launch struct {
	*Resolved
	home    *os.Root
	tree    string
	session *acp.Config
	argv    []string
	env     map[string]string
	// modelURL and hookURL lead to the gateway. The first is empty if it carries no calls.
	modelURL, hookURL string
	retries           int
}

// object is a piece of another program's settings.
type object = map[string]any

// standInKey is what a program holds in place of a key. The gateway ignores it.
const standInKey = "docket-gateway"

// toolServer is the name under which a program knows Docket's tools.
const toolServer = "docket"

// toolSeconds is how long a program is to wait for one of them. A job that is handed
// on takes a while, and the step has its own timeout.
const toolSeconds = 24 * 60 * 60

// lendAPI sets the variables that the vendor's own libraries read.
func (l *launch) lendAPI() {
	if t := hostedTypes[l.Program.api]; l.modelURL != "" {
		if l.env[t.urlVariable] = l.modelURL; l.Program.login == nil {
			l.env[t.keyVariable] = standInKey
		}
	}
}

// pointTo names the first of these files that the project has. A program that
// ignores a project's settings ignores its instructions too.
func (l *launch) pointTo(names ...string) {
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(l.tree, name)); err == nil {
			l.session.Instructions = strings.TrimSpace(l.session.Instructions + "\n\nRead the project's " + name + " first.")
			return
		}
	}
}

// hooks returns the setting that puts each tool call to the gateway first. Node
// is there, since the adapters run on it. Exit 2 blocks the call, and gives the
// model the reason; so does any fault.
func (l *launch) hooks() object {
	const script = `let why="Docket could not be asked";process.on("exit",()=>{if(why){console.error(why);process.exitCode=2}});` +
		`process.on("uncaughtException",()=>{});const http=require("http");` +
		`process.stdin.pipe(http.request(process.argv[1],{method:"POST",agent:new http.Agent()},r=>{let t="";` +
		`r.setEncoding("utf8").on("data",d=>t+=d).on("end",()=>why=r.statusCode==204?"":t||why)}))`
	command := policy.Quote([]string{"node", "-e", script, l.hookURL})
	return object{"PreToolUse": []object{{"matcher": "*", "hooks": []object{{"type": "command", "command": command}}}}}
}

func prepareClaude(l *launch) error {
	l.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"], l.env["ENABLE_TOOL_SEARCH"] = "1", "false"
	l.env["CLAUDE_CODE_MAX_RETRIES"], l.env["CLAUDE_CODE_TMPDIR"] = strconv.Itoa(l.retries), l.home.Name()
	// Policy judges each command as if it began at the root.
	l.env["CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"], l.env["MCP_TOOL_TIMEOUT"] = "1", strconv.Itoa(toolSeconds*1000)
	if l.Model != "" {
		// As a session option, a model that it does not list costs a trial call.
		l.env["ANTHROPIC_MODEL"], l.session.Model = l.Model, ""
	}
	if l.Program.token != "" {
		l.env[l.Program.login.tokenVariable] = standInKey
	}
	// Its own first mode writes without asking. Should the hook not run, it asks over ACP.
	l.session.Mode = cmp.Or(l.Mode, "default")
	options, err := json.Marshal(object{"options": object{
		"settings": object{"permissions": object{"ask": []string{"*"}}, "hooks": l.hooks()},
		// A project's settings can start programs unasked.
		"settingSources": []string{}, "strictMcpConfig": true,
		"disallowedTools": []string{"WebFetch", "WebSearch"},
	}})
	l.session.Meta = acp.Meta{"claudeCode": options}
	l.pointTo("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
	return err
}

func prepareCodex(l *launch) error {
	gateway := object{"name": "Docket", "base_url": l.modelURL, "request_max_retries": l.retries, "stream_max_retries": l.retries}
	if l.Program.login != nil {
		gateway["requires_openai_auth"] = true
	} else {
		gateway["env_key"] = "OPENAI_API_KEY"
	}
	config := object{
		"model_provider": "docket", "model_providers": object{"docket": gateway}, "hooks": l.hooks(),
		"cli_auth_credentials_store": "file", "check_for_update_on_startup": false, "web_search": "disabled",
		"analytics": object{"enabled": false},
		"features":  object{"enable_request_compression": false, "apps": false, "plugins": false},
		// A login shell would reset PATH.
		"allow_login_shell": false,
		// A project's settings could start programs unasked, or turn the hook off.
		"projects": object{l.session.Dir: object{"trust_level": "untrusted"}},
		// Its questions about the account are turned away here, not at the proxy.
		"chatgpt_base_url": l.modelURL + "/account",
	}
	if l.Model != "" {
		config["model"] = l.Model
	}
	if url, ok := l.session.Servers[toolServer]; ok {
		config["mcp_servers"], l.session.Servers = object{toolServer: object{"url": url, "tool_timeout_sec": toolSeconds, "required": true}}, nil
	}
	l.pointTo("AGENTS.md")
	delete(l.env, "OPENAI_BASE_URL")
	// Its own sandbox cannot start inside Docket's. Hooks that it does not trust are silently skipped.
	l.env["INITIAL_AGENT_MODE"], l.env["CODEX_CONFIG"], l.env["NO_BROWSER"] = "agent-full-access", `{"bypass_hook_trust":true}`, "1"
	text, err := toml.Marshal(config)
	return errors.Join(err, place(l.home, ".codex/config.toml", text))
}

func prepareOpencode(l *launch) error {
	config := object{
		"permission":   object{"*": "ask", "webfetch": "deny", "websearch": "deny"},
		"experimental": object{"continue_loop_on_deny": true, "mcp_timeout": toolSeconds * 1000},
		"agent":        object{"title": object{"disable": true}},
		// Each of these starts programs unasked.
		"formatter": false, "lsp": false, "snapshot": false, "autoupdate": false, "share": "disabled",
	}
	l.pointTo("AGENTS.md", "CLAUDE.md")
	vendor := "openai"
	name := l.Model
	if api := l.Program.api; api != "" {
		if api == "aistudio" {
			name = cmp.Or(name, "gemini-flash-latest") // its own choice is a model for images
		}
		vendor = opencodeVendors[api]
		version := map[string]string{"anthropic": "/v1", "aistudio": "/v1beta"}[api]
		settings := object{"options": object{"baseURL": l.modelURL + version, "apiKey": standInKey}}
		model, named := strings.CutPrefix(name, vendor+"/")
		if model != "" {
			settings["models"] = object{model: object{}}
		}
		// Most servers that resemble OpenAI's have only Chat Completions.
		if api == "openai" && model != "" && !named && l.BaseURL != hostedTypes[api].api.DefaultURL() {
			vendor, settings["npm"] = "docket", "@ai-sdk/openai-compatible"
		}
		config["provider"] = object{vendor: settings}
	}
	if config["enabled_providers"] = []string{vendor}; name != "" {
		l.session.Model = vendor + "/" + strings.TrimPrefix(name, vendor+"/")
		config["model"] = l.session.Model
	}
	text, err := json.Marshal(config)
	l.env["OPENCODE_CONFIG_CONTENT"] = string(text)
	for _, feature := range []string{"MODELS_FETCH", "PROJECT_CONFIG", "LSP_DOWNLOAD"} {
		l.env["OPENCODE_DISABLE_"+feature] = "1"
	}
	// Its sessions and its login must not outlast the attempt in the shared cache.
	l.env["XDG_DATA_HOME"] = l.home.Name() + "/.local/share"
	// It would wait for its plugin library, which only a project's plugins use.
	return errors.Join(err, place(l.home, ".config/opencode/.npmrc", []byte("offline=true\n")))
}

func prepareGemini(l *launch) error {
	method := "gemini-api-key"
	if l.Program.login != nil {
		method = "oauth-personal"
	}
	// A project's settings could start programs unasked, but in a folder that it does not trust it uses no MCP server.
	trusted := len(l.session.Servers) > 0
	if !trusted {
		l.pointTo("GEMINI.md")
	}
	l.env["GEMINI_CLI_TRUST_WORKSPACE"], l.env["GEMINI_CLI_NO_RELAUNCH"], l.env["NO_BROWSER"] = strconv.FormatBool(trusted), "true", "true"
	if l.Model != "" {
		l.argv, l.session.Model = append(l.argv, "--model", l.Model), ""
	}
	l.argv = append(l.argv, "--allowed-mcp-server-names", toolServer)
	settings, err := json.Marshal(object{
		"security": object{"auth": object{"selectedType": method}}, "privacy": object{"usageStatisticsEnabled": false},
		"general":     object{"enableAutoUpdate": false, "maxAttempts": l.retries + 1},
		"hooksConfig": object{"enabled": false}, "experimental": object{"enableAgents": false}, // its helpers' calls are not reported
		"tools": object{"shell": object{"enableInteractiveShell": false}, "exclude": []string{"web_fetch", "google_web_search"}},
	})
	// It would run the commands that it thinks harmless unasked, unless the rule has a pattern.
	const rule = "[[rule]]\ntoolName = 'run_shell_command'\nargsPattern = 'command'\ndecision = 'ask_user'\npriority = 999\n"
	return errors.Join(err, place(l.home, ".gemini/settings.json", settings),
		place(l.home, ".gemini/policies/docket.toml", []byte(rule)))
}
