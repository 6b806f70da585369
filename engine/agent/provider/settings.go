// Package provider turns configuration into agents. Checking a configuration
// starts nothing and sends nothing.
package provider

import (
	"reflect"
	"strings"
	"time"

	"example.com/docket/missions/document"
)

// Settings are the agents and the MCP servers that a user has named.
type Settings struct {
	Providers  map[string]Provider  `key:"providers"`
	MCPServers map[string]MCPServer `key:"mcp_servers"`
	Watchdog   Watchdog             `key:"watchdog"`
}

// A Provider is one way to get an agent.
type Provider struct {
	Type         string   `key:"type"`
	Model        string   `key:"model"`
	APIKey       string   `key:"api_key"`
	BaseURL      string   `key:"base_url"`
	Instructions string   `key:"system_instructions"`
	MCPServers   []string `key:"mcp_servers"`
	Effort       string   `key:"reasoning_effort"`

	// Timeout is how long a hosted model may stay silent.
	Timeout time.Duration `key:"timeout"`
	// Members are a pool's providers, in order of preference.
	Members []string `key:"members"`

	// The rest are for agent programs.
	Command        document.Argv     `key:"cmd" alias:"command"`
	ExtraArgs      []string          `key:"extra_args"`
	Env            map[string]string `key:"env"`
	InheritEnv     *bool             `key:"inherit_env"`
	BridgeVersion  string            `key:"bridge_version"`
	RegistryID     string            `key:"registry_id"`
	Mode           string            `key:"mode"`
	ModelConfigID  string            `key:"model_config_id"`
	EffortConfigID string            `key:"reasoning_effort_config_id"`
	// API is the hosted type whose calls the gateway carries, where a program has a choice.
	API string `key:"api"`
	// Login is the file of a subscription's credential, and Hosts the vendor's own.
	Login string   `key:"login"`
	Hosts []string `key:"hosts"`
	// MaxRetries is how often in a row a model call may be tried again.
	MaxRetries *int `key:"max_retries"`
	// StartupTimeout bounds each of launching and attaching a session. InitializeTimeout replaces it for the first.
	StartupTimeout    time.Duration `key:"startup_timeout"`
	InitializeTimeout time.Duration `key:"initialize_timeout"`
}

// An MCPServer offers tools to the providers that name it.
type MCPServer struct {
	Type           string            `key:"type"`
	Command        document.Argv     `key:"cmd" alias:"command"`
	Args           []string          `key:"args"`
	Env            map[string]string `key:"env"`
	WorkingDir     string            `key:"working_dir"`
	URL            string            `key:"url"`
	Headers        map[string]string `key:"headers"`
	StartTimeout   time.Duration     `key:"start_timeout"`
	DedupKey       string            `key:"dedup_key"`
	DedupPreferred bool              `key:"dedup_preferred"`
}

// Watchdog, once it has a URL, is the only route to any model.
type Watchdog struct {
	URL             string `key:"url"`
	APIURL          string `key:"api_url"`
	ProxyToken      string `key:"proxy_token"`
	APIToken        string `key:"api_token"`
	UpstreamProfile string `key:"upstream_profile"`
	Verify          bool   `key:"verify"`
}

// Merge sets each key that over has. Tables merge, and lists are replaced.
func (s *Settings) Merge(over Settings) { merge(reflect.ValueOf(s).Elem(), reflect.ValueOf(over)) }

func merge(base, over reflect.Value) {
	switch {
	case over.IsZero():
	case over.Kind() == reflect.Struct:
		for i := range over.NumField() {
			merge(base.Field(i), over.Field(i))
		}
	case over.Kind() == reflect.Map:
		merged := reflect.MakeMap(over.Type())
		for _, layer := range []reflect.Value{base, over} {
			for name, entry := range layer.Seq2() {
				into := reflect.New(entry.Type()).Elem()
				if earlier := merged.MapIndex(name); earlier.IsValid() {
					into.Set(earlier)
				}
				merge(into, entry)
				merged.SetMapIndex(name, into)
			}
		}
		base.Set(merged)
	default:
		base.Set(over)
	}
}

// rewritten returns a copy of v in which change has had each string that is set.
func rewritten[T any](v T, key string, change func(key, value string) string) T {
	return rewrite(reflect.ValueOf(v), key, change).Interface().(T)
}

func rewrite(v reflect.Value, key string, change func(key, value string) string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	switch out.Set(v); {
	case v.IsZero():
	case v.Kind() == reflect.String:
		out.SetString(change(key, v.String()))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			out.Field(i).Set(rewrite(v.Field(i), key+"."+v.Type().Field(i).Tag.Get("key"), change))
		}
	case v.Kind() == reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(rewrite(v.Index(i), key+"[]", change))
		}
	case v.Kind() == reflect.Map:
		out.Set(reflect.MakeMap(v.Type()))
		for name, entry := range v.Seq2() {
			out.SetMapIndex(name, rewrite(entry, key+"."+name.String(), change))
		}
	}
	return out
}

// variableFor names the variable that overrides a key, such as DOCKET_PROVIDERS_FAST_MODEL.
func variableFor(key string) string {
	return "DOCKET_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}
