package hosted

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/agenttest"
)

type reply = agenttest.Reply

// echo is a tool whose name no vendor accepts as it is.
type echo struct{ calls []string }

func (*echo) Tools(context.Context) ([]agent.Tool, error) {
	return []agent.Tool{{Name: "my.echo", Schema: []byte(`{"type":"object"}`)}}, nil
}

func (e *echo) Call(_ context.Context, c agent.Call) (agent.Result, error) {
	e.calls = append(e.calls, c.Tool+string(c.Arguments))
	return agent.Result{Text: "echoed \xff"}, nil
}

func forEachAPI(t *testing.T, test func(*testing.T, API)) {
	for _, api := range []API{OpenAI, Anthropic, Gemini} {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

func start(t *testing.T, c Config) *Agent {
	c.Model, c.APIKey = "m", "the-key"
	a, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestContract(t *testing.T) {
	forEachAPI(t, func(t *testing.T, api API) {
		agenttest.Contract(t, func(t *testing.T, url string) agent.Agent { return start(t, Config{API: api, BaseURL: url}) })
	})
}

func TestToolLoop(t *testing.T) {
	forEachAPI(t, func(t *testing.T, api API) {
		name := alias("my.echo")
		m := agenttest.NewModel(reply{Text: "Two calls.", Calls: []agenttest.Call{{Tool: name, Arguments: `{"n":1}`}, {Tool: name, Arguments: `{}`}}}, reply{Text: "Done."})
		defer m.Close()
		tools := &echo{}
		got, err := start(t, Config{API: api, BaseURL: m.URL, Tools: tools}).Turn(t.Context(), agent.Turn{Prompt: "go"})
		if want := (agent.Reply{Text: "Done.", Usage: agent.Usage{Input: 2 * agenttest.InputTokens, Output: 2 * agenttest.OutputTokens}}); err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
		if got := strings.Join(tools.calls, " "); got != `my.echo{"n":1} my.echo{}` {
			t.Errorf("called %s", got)
		}
		last, key := m.Requests()[1], http.Header{}
		api.Authorize(key, "the-key")
		for header := range key {
			if last.Header.Get(header) != key.Get(header) {
				t.Errorf("headers: %v", last.Header)
			}
		}
		if strings.Count(last.Body, "echoed") != 2 || strings.Contains(last.Body, "my.echo") || api == Gemini && !strings.Contains(last.Body, "thoughtSignature") {
			t.Errorf("sent %s", last.Body)
		}
	})
}

func TestFailures(t *testing.T) {
	limited := func(wait string) reply { return reply{Status: 429, RetryAfter: wait} }
	malformed := reply{Calls: []agenttest.Call{{Tool: "x", Arguments: `{"a":`}}}
	forEachAPI(t, func(t *testing.T, api API) {
		for name, c := range map[string]struct {
			replies []reply
			want    agent.Class
		}{
			"a short wait is waited out":  {[]reply{limited("0.01"), {Text: "ok"}}, ""},
			"a long wait is the caller's": {[]reply{limited("3600")}, agent.RateLimited},
			"retries are bounded":         {[]reply{limited("0.01"), limited("0.01")}, agent.RateLimited},
			"cut midway":                  {[]reply{{Text: "half", Cut: true}}, agent.Unavailable},
			"hung":                        {[]reply{{Text: "half", Hang: true}}, agent.Unavailable},
			"empty":                       {[]reply{{}}, agent.InvalidReply},
			"malformed once":              {[]reply{malformed, {Text: "ok"}}, ""},
			"malformed for good":          {[]reply{malformed, malformed, malformed}, agent.MalformedCall},
			"a redirect":                  {[]reply{{Status: 307}}, agent.BadRequest},
		} {
			m := agenttest.NewModel(c.replies...)
			config := Config{API: api, BaseURL: m.URL, Retries: 1}
			if c.replies[0].Hang {
				config.Timeout = 300 * time.Millisecond
			}
			_, err := start(t, config).Turn(t.Context(), agent.Turn{Prompt: "go"})
			failure, _ := errors.AsType[*agent.Error](err)
			if (err == nil) != (c.want == "") || err != nil && (failure == nil || failure.Class != c.want) || len(m.Requests()) != len(c.replies) {
				t.Errorf("%s: %#v after %d requests", name, err, len(m.Requests()))
			}
			m.Close()
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"tool_calls":[{"index":3,"function":{"arguments":"{"}}]}}]}`)
	f.Add(`{"type":"content_block_start","content_block":{"type":"tool_use","input":{}}}`)
	f.Add(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a"}}]}}]}`)
	f.Fuzz(func(t *testing.T, data string) {
		for _, d := range []dialect{openAI{}, anthropic{}, gemini{}} {
			var into answer
			for range 2 {
				_, _ = d.read([]byte(data), &into)
			}
			if len(into.calls) > 2*len(data) {
				t.Errorf("%d calls from %d bytes", len(into.calls), len(data))
			}
		}
	})
}
