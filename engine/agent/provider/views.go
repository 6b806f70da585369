package provider

import (
	"cmp"
	"slices"
	"strings"

	"example.com/docket/engine/agent/mcpclient"
	"example.com/docket/engine/gateway"
	"github.com/go-json-experiment/json"
)

// IsProgram reports whether the provider, or any member of it, is an agent program.
func (p *Resolved) IsProgram() bool {
	_, isHosted := hostedTypes[p.Type]
	return !isHosted && p.Type != Fixture && (p.Type != Pool || slices.ContainsFunc(p.Pool, (*Resolved).IsProgram))
}

// ModelOf names the model of a call. An agent program may choose its own.
func (p *Resolved) ModelOf(call gateway.Call) string {
	if !p.IsProgram() {
		return p.Model
	}
	var request struct {
		Model string `json:"model"`
	}
	_ = json.Unmarshal(call.Body, &request) // Gemini's is in the path instead
	_, inPath, _ := strings.Cut(call.Path, "/models/")
	inPath, _, _ = strings.Cut(inPath, ":")
	return cmp.Or(request.Model, inPath, p.Model)
}

// Offline returns the faults that matter even when no call will leave the machine.
func (f Faults) Offline() Faults {
	return slices.DeleteFunc(slices.Clone(f), func(fault Fault) bool {
		return strings.HasSuffix(fault.Key, ".api_key") || strings.HasPrefix(fault.Key, "mcp_servers.")
	})
}

// Connection says how to reach the server. Of environ, a program gets only what
// it needs to start, and none of the user's keys.
func (s MCPServer) Connection(environ []string) mcpclient.Server {
	env := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"PATH", "HOME", "USER", "LANG", "TMPDIR"}, name)
	})
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	return mcpclient.Server{
		Command: slices.Concat(s.Command, s.Args), Env: env, Dir: s.WorkingDir, URL: s.URL, SSE: s.Type == "sse", Headers: s.Headers,
		DedupKey: s.DedupKey, Preferred: s.DedupPreferred, StartTimeout: s.StartTimeout,
	}
}
