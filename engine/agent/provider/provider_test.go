package provider_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/gateway"
)

type providers = map[string]provider.Provider

func Example() {
	model := agenttest.NewModel(agenttest.Reply{Text: "Hello."})
	defer model.Close()

	catalog := provider.Catalog{Settings: provider.Settings{Providers: map[string]provider.Provider{
		"fast": {Type: "anthropic", Model: "some-model", BaseURL: model.URL},
	}}}
	fast, err := catalog.Resolve("fast", "")
	if err != nil {
		panic(err)
	}
	a, _ := fast.Start(context.Background(), provider.Runtime{})
	defer a.Close()
	reply, err := a.Turn(context.Background(), agent.Turn{Prompt: "Say hello."})
	fmt.Println(reply.Text, reply.Usage.Total(), err)
	// Output: Hello. 110 <nil>
}

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

func TestLayersAndVariables(t *testing.T) {
	c := provider.Catalog{Getenv: environment("MY_KEY", "s3cret", "OPENAI_API_KEY", "vendor", "DOCKET_PROVIDERS_A_MODEL", "override")}
	c.Merge(provider.Settings{Providers: providers{
		"a":     {Type: "openai", Model: "first", APIKey: "${MY_KEY}", Instructions: "old"},
		"local": {Type: "openai", Model: "m", BaseURL: "http://gpu.example:8000/v1"},
	}})
	c.Merge(provider.Settings{Providers: providers{"a": {Instructions: "costs $$5"}}})
	a, err := c.Resolve("a", "")
	if err != nil || a.Model != "override" || a.APIKey != "s3cret" || a.Instructions != "costs $5" || a.Secrets["MY_KEY"] != "s3cret" {
		t.Errorf("%+v, %v", a, err)
	}
	if local, err := c.Resolve("local", ""); err != nil || local.APIKey != "" {
		t.Errorf("the vendor's key went to another address: %+v, %v", local, err)
	}
}

func TestValidateListsEveryFault(t *testing.T) {
	c := provider.Catalog{Getenv: environment(), Settings: provider.Settings{
		Providers: providers{
			"a": {Type: "openai", APIKey: "$UNSET", MCPServers: []string{"nowhere"}},
			"b": {Type: "opnai"},
			"c": {Type: "anthropic", Model: "m", APIKey: "key", BaseURL: "http://example.com"},
			"p": {Type: "pool", Members: []string{"p", "zz"}},
		},
		MCPServers: map[string]provider.MCPServer{"s": {Type: "http"}},
	}}
	var keys []string
	faults, _ := errors.AsType[provider.Faults](c.Validate())
	for _, f := range faults {
		keys = append(keys, strings.TrimPrefix(f.Key, "providers."))
	}
	if got := strings.Join(keys, " "); got != "mcp_servers.s.url a.api_key a.mcp_servers a.model b.type c.base_url p.members p.members" {
		t.Errorf("%s\n%v", got, faults)
	}
}

func TestWatchdogCarriesAndConfirmsEveryCall(t *testing.T) {
	model := agenttest.NewModelFunc(func(agenttest.Request) agenttest.Reply { return agenttest.Reply{Text: "ok"} })
	defer model.Close()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data := `{"status":"ok"}`
		if r.URL.Path == "/api/requests" {
			data = `[{"correlation_id":"` + r.FormValue("correlation_id") + `","request_id":"chatcmpl-1","input_tokens":100,"output_tokens":10,"total_tokens":110}]`
		}
		_, _ = io.WriteString(w, fmt.Sprintf(`{"ok":%v,"data":%s}`, r.Header.Get("X-Watchdog-Token") == "api", data))
	}))
	defer api.Close()
	c := provider.Catalog{Getenv: environment("RELAY_WATCHDOG_PROXY_TOKEN", "proxy"), Settings: provider.Settings{
		Providers: providers{"a": {Type: "openai", Model: "m", BaseURL: api.URL + "/direct"}, "b": {Type: "anthropic", Model: "m"}},
		Watchdog:  provider.Watchdog{URL: model.URL + "/proxy/v1", APIURL: api.URL, APIToken: "api", Verify: true},
	}}
	if _, err := c.Resolve("b", ""); err == nil {
		t.Error("a provider that Watchdog cannot carry was allowed")
	}
	p, err := c.Resolve("a", "")
	if err != nil {
		t.Fatal(err)
	}
	a, _ := p.Start(t.Context(), provider.Runtime{Correlation: "run-1"})
	if _, err := a.Turn(t.Context(), agent.Turn{Prompt: "go"}); err != nil {
		t.Fatal(err)
	}
	if h := model.Requests()[0].Header; h.Get("X-Watchdog-Proxy-Token") != "proxy" || h.Get("X-Observe-Correlation-Id") != "run-1" {
		t.Errorf("headers: %v", h)
	}
	if _, err := a.Turn(t.Context(), agent.Turn{Prompt: "again"}); !errors.Is(err, gateway.ErrUnverified) {
		t.Errorf("a call that Watchdog did not see gave %v", err)
	}
}
