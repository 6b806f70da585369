package provider

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/docket/engine/agent/hosted"
	"example.com/docket/engine/agent/pool"
	"example.com/docket/engine/gateway"
	"example.com/docket/missions/document"
)

// The types that are neither a hosted API nor an agent program.
const (
	Pool    = "pool"
	Fixture = "fixture"
)

// A hostedType is a model API, and the variables that its vendor's own tools read.
type hostedType struct {
	api                      hosted.API
	keyVariable, urlVariable string
}

var hostedTypes = map[string]hostedType{
	"openai":    {hosted.OpenAI, "OPENAI_API_KEY", "OPENAI_BASE_URL"},
	"anthropic": {hosted.Anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"},
	"aistudio":  {hosted.Gemini, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"},
}

// builtIn holds the providers that need no configuration. The hosted ones need a
// model from whoever names them.
var builtIn = map[string]Provider{
	Fixture:             {Type: Fixture, Model: "fixture-model"},
	"openai":            {Type: "openai"},
	"openai-compatible": {Type: "openai"},
	"anthropic":         {Type: "anthropic"},
	"aistudio":          {Type: "aistudio"},
	"claude":            {Type: "claude_code_acp"},
	"codex":             {Type: "codex_acp"},
	"opencode":          {Type: "opencode_acp"},
	"gemini":            {Type: "gemini_cli"},
}

// A Catalog is settings and the environment that they are read in. Pools started
// from one catalog share what they learn about their members.
type Catalog struct {
	Settings
	// Getenv defaults to [os.Getenv].
	Getenv func(string) string

	health pool.Health
}

func (c *Catalog) getenv(name string) string {
	if c.Getenv != nil {
		return c.Getenv(name)
	}
	return os.Getenv(name)
}

// Names lists the configured providers, and then the built-in ones, each sorted.
func (c *Catalog) Names() []string {
	names := slices.Sorted(maps.Keys(c.Providers))
	for _, name := range slices.Sorted(maps.Keys(builtIn)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Resolved is a provider with its variables expanded and its defaults filled in.
type Resolved struct {
	Name string
	Provider
	// Program is nil unless it is an agent program.
	Program *Program
	Pool    []*Resolved
	Servers map[string]MCPServer
	// Watchdog is nil unless calls must go through it.
	Watchdog *gateway.Watchdog
	// Secrets holds, by name, the keys that evidence must never show, its members' too.
	Secrets map[string]string

	health *pool.Health
}

// A Fault is one thing wrong with the settings.
type Fault struct {
	Key     string `json:"key"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Faults is an error that lists every fault.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.Key + ": " + fault.Message
	}
	return strings.Join(lines, "\n")
}

// Hint returns the next moves.
func (f Faults) Hint() string {
	var hints []string
	for _, fault := range f {
		if fault.Hint != "" && !slices.Contains(hints, fault.Hint) {
			hints = append(hints, fault.Hint)
		}
	}
	return strings.Join(hints, "\n")
}

// A resolver gathers faults and secrets as it goes.
type resolver struct {
	*Catalog
	faults  Faults
	secrets map[string]string
}

func (r *resolver) fault(key, hint, format string, args ...any) {
	if f := (Fault{key, fmt.Sprintf(format, args...), hint}); !slices.Contains(r.faults, f) {
		r.faults = append(r.faults, f)
	}
}

func (r *resolver) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(r.faults, func(a, b Fault) int { return cmp.Compare(a.Key, b.Key) })
	return r.faults
}

// Resolve prepares the named provider. A model, if given, replaces its own. The
// error is [Faults], and the provider is still returned as far as it could be read.
func (c *Catalog) Resolve(name, model string) (*Resolved, error) {
	r := resolver{Catalog: c, secrets: map[string]string{}}
	p := r.provider(name, model, "agent")
	return p, r.err()
}

// Validate resolves everything that is configured, used or not.
func (c *Catalog) Validate() error {
	r := resolver{Catalog: c, secrets: map[string]string{}}
	for name := range c.Providers {
		r.provider(name, "", "agent")
	}
	for name := range c.MCPServers {
		r.server(name, "mcp_servers")
	}
	r.watchdog()
	return r.err()
}

// expand applies a key's overriding variable, or else expands $NAME and ${NAME}. $$ is a dollar.
func (r *resolver) expand(key, value string) string {
	if override := r.getenv(variableFor(key)); override != "" {
		return override
	}
	return os.Expand(value, func(name string) string {
		if name == "$" {
			return name
		}
		found := r.getenv(name)
		if found == "" {
			r.fault(key, "set the variable, or write $$ for a plain dollar", "$%s is not set", name)
		}
		if slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(word string) bool { return strings.Contains(name, word) }) {
			r.secrets[name] = found
		}
		return found
	})
}

func (r *resolver) provider(name, model, namedBy string) *Resolved {
	key := "providers." + name
	p := &Resolved{Name: name, Secrets: r.secrets, Servers: map[string]MCPServer{}, health: &r.health}
	configured, known := r.Providers[name]
	if !known {
		configured, known = builtIn[name]
	}
	if !known {
		nearest, _ := document.Nearest(name, r.Names())
		r.fault(namedBy, fmt.Sprintf("add [%s] to docket.toml, or did you mean %q? `docket models list` shows them", key, nearest), "there is no provider %q", name)
		return p
	}
	p.Provider = rewritten(configured, key, r.expand)
	p.Model = cmp.Or(model, p.Model)
	for _, server := range p.MCPServers {
		p.Servers[server] = r.server(server, key+".mcp_servers")
	}
	switch t, isHosted := hostedTypes[p.Type]; {
	case isHosted:
		r.hosted(key, p, t)
	case p.Type == Pool:
		r.pool(key, p)
	case p.Type != Fixture:
		r.program(key, p)
	}
	if p.Type != Pool && p.Members != nil {
		r.fault(key+".members", `remove it, or set type = "pool"`, "only a pool has members")
	}
	if !slices.Contains(slices.Collect(maps.Values(r.secrets)), p.APIKey) {
		r.secrets[variableFor(key+".api_key")] = p.APIKey
	}
	return p
}

func (r *resolver) hosted(key string, p *Resolved, t hostedType) {
	if p.Model == "" {
		r.fault(key+".model", "name one with the key `model`, or with --model", "no model is named")
	}
	if p.Effort != "" && (p.Effort != "none" || t.api != hosted.OpenAI) {
		r.fault(key+".reasoning_effort", "remove it", `of the hosted types only openai has it, and only as "none"`)
	}
	if p.Command != nil || p.Env != nil || p.Mode != "" {
		r.fault(key, "remove them, or choose the type of an agent program", "a hosted model takes no cmd, env or mode")
	}
	r.endpoint(key, p, t)
	// A server of one's own often needs no key.
	if p.APIKey == "" && p.BaseURL == t.api.DefaultURL() && r.Providers[p.Name].APIKey == "" {
		r.fault(key+".api_key", "set "+t.keyVariable+", or the provider's api_key", "there is no key")
	}
}

// endpoint settles where a provider's calls go, and with which key.
func (r *resolver) endpoint(key string, p *Resolved, t hostedType) {
	// The vendor's key is not for whatever address a file names.
	if p.APIKey == "" && (p.BaseURL == "" || strings.TrimRight(p.BaseURL, "/") == t.api.DefaultURL()) {
		p.APIKey = r.getenv(t.keyVariable)
		r.secrets[t.keyVariable] = p.APIKey
	}
	p.BaseURL = cmp.Or(p.BaseURL, r.getenv(t.urlVariable), t.api.DefaultURL())
	if p.Watchdog = r.watchdog(); p.Watchdog != nil {
		if p.BaseURL = p.Watchdog.URL; t.api != hosted.OpenAI {
			r.fault(key+".type", "use an openai provider, which Watchdog can carry", "with Watchdog set no call may go direct, and it speaks only the OpenAI API")
		}
	} else if err := gateway.CheckURL(p.BaseURL); err != nil && (p.APIKey != "" || !strings.HasPrefix(p.BaseURL, "http://")) {
		r.fault(key+".base_url", "give an address such as "+t.api.DefaultURL(), "%v", err)
	}
}

func (r *resolver) pool(key string, p *Resolved) {
	if len(p.Members) == 0 {
		r.fault(key+".members", "list the providers to try, in order", "a pool needs members")
	}
	for i, name := range p.Members {
		switch {
		case r.Providers[name].Type == Pool:
			r.fault(key+".members", "list that pool's members instead", "%q is a pool, and pools do not nest", name)
		case slices.Contains(p.Members[:i], name):
			r.fault(key+".members", "list it once", "%q is listed twice", name)
		default:
			p.Pool = append(p.Pool, r.provider(name, p.Model, key+".members"))
		}
	}
}

func (r *resolver) server(name, namedBy string) MCPServer {
	key := "mcp_servers." + name
	s, known := r.MCPServers[name]
	if !known {
		r.fault(namedBy, "add ["+key+"] to docket.toml", "there is no MCP server %q", name)
		return s
	}
	s = rewritten(s, key, r.expand)
	if s.Type == "" && s.URL != "" {
		s.Type = "http"
	}
	switch s.Type = cmp.Or(s.Type, "stdio"); {
	case s.Type != "stdio" && s.Type != "http" && s.Type != "sse":
		r.fault(key+".type", "write stdio, http or sse", "unknown type %q", s.Type)
	case s.Type == "stdio" && (len(s.Command) == 0 || s.URL != ""):
		r.fault(key+".cmd", `write it as cmd = ["program", "argument"]`, "a stdio server has a cmd and no url")
	case s.Type != "stdio" && (!strings.HasPrefix(s.URL, "http") || s.Command != nil):
		r.fault(key+".url", "give the server's address", "an %s server has a url and no cmd", s.Type)
	}
	for other, rival := range r.MCPServers {
		if other < name && s.DedupPreferred && rival.DedupPreferred && rival.DedupKey == s.DedupKey {
			r.fault(key+".dedup_preferred", "prefer one of them", "%q is preferred too, under the same dedup_key", other)
		}
	}
	return s
}

// watchdog reads the table, and Relay's variables for the keys that it lacks.
func (r *resolver) watchdog() *gateway.Watchdog {
	relay := func(name string) string { return r.getenv("RELAY_WATCHDOG_" + name) }
	w := Watchdog{relay("URL"), relay("API_URL"), relay("PROXY_TOKEN"), relay("API_TOKEN"), relay("UPSTREAM_PROFILE"), relay("VERIFY") == "true"}
	merged := Settings{Watchdog: w}
	merged.Merge(Settings{Watchdog: rewritten(r.Watchdog, "watchdog", r.expand)})
	if merged.Watchdog == (Watchdog{}) {
		return nil
	}
	route := gateway.Watchdog(merged.Watchdog)
	if err := route.Check(); err != nil {
		r.fault("watchdog", "correct the [watchdog] table, or the RELAY_WATCHDOG_ variables", "%v", err)
	}
	r.secrets["WATCHDOG_PROXY_TOKEN"], r.secrets["WATCHDOG_API_TOKEN"] = route.ProxyToken, route.APIToken
	return &route
}
