package agenttest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"example.com/docket/engine/agent"
)

// Contract tests what callers may expect of any agent. start returns a new agent
// whose model is the one at url.
func Contract(t *testing.T, start func(t *testing.T, url string) agent.Agent) {
	with := func(t *testing.T, script func(Request) Reply) (agent.Agent, *Model) {
		m := NewModelFunc(script)
		t.Cleanup(m.Close)
		a := start(t, m.URL)
		t.Cleanup(func() {
			if err := errors.Join(a.Close(), a.Close()); err != nil {
				t.Errorf("close: %v", err)
			}
		})
		return a, m
	}
	t.Run("streams its reply and remembers it", func(t *testing.T) {
		a, m := with(t, func(Request) Reply { return Reply{Text: "Grüße from the model"} })
		var streamed strings.Builder
		reply, err := a.Turn(t.Context(), agent.Turn{Prompt: "first question", Watch: func(u agent.Update) { streamed.WriteString(u.Text) }})
		if err != nil || reply.Text != "Grüße from the model" || streamed.String() != reply.Text {
			t.Fatalf("got %q, streamed %q, %v", reply.Text, streamed.String(), err)
		}
		if _, err := a.Turn(t.Context(), agent.Turn{Prompt: "second question"}); err != nil {
			t.Fatal(err)
		}
		for _, r := range m.Requests() {
			if strings.Contains(r.Body, "first question") && strings.Contains(r.Body, "the model") && strings.Contains(r.Body, "second question") {
				return
			}
		}
		t.Error("no request held the whole conversation")
	})
	t.Run("stops when its context ends", func(t *testing.T) {
		a, _ := with(t, func(Request) Reply { return Reply{Text: "thinking", Hang: true} })
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := a.Turn(ctx, agent.Turn{Prompt: "go", Watch: func(agent.Update) { cancel() }}); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	})
	t.Run("names a refused key, and shows no output", func(t *testing.T) {
		a, _ := with(t, func(Request) Reply {
			return Reply{Status: http.StatusUnauthorized, Body: `{"error":{"type":"authentication_error","message":"bad key"}}`}
		})
		_, err := a.Turn(t.Context(), agent.Turn{Prompt: "go", Watch: func(u agent.Update) { t.Errorf("an error was shown as %+v", u) }})
		if failure, ok := errors.AsType[*agent.Error](err); !ok || failure.Class != agent.Unauthenticated {
			t.Fatalf("got %#v", err)
		}
	})
}
