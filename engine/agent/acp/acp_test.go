package acp_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/acp"
	"example.com/docket/engine/agent/acp/acptest"
	"example.com/docket/engine/agent/agenttest"
)

func TestMain(m *testing.M) {
	acptest.Init()
	os.Exit(m.Run())
}

func start(t *testing.T, c acp.Config, model string, quirks ...string) *acp.Agent {
	t.Helper()
	self, _ := os.Executable()
	if c.Dir = t.TempDir(); c.Launch == nil {
		c.Launch = acp.Command(c.Dir, []string{"PATH=" + os.Getenv("PATH"), "ANTHROPIC_BASE_URL=" + model}, append([]string{self, acptest.Argument}, quirks...)...)
	}
	a, err := acp.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	})
	return a
}

func TestContract(t *testing.T) {
	agenttest.Contract(t, func(t *testing.T, url string) agent.Agent { return start(t, acp.Config{}, url) })
}

func TestOptionsFollowEachWayOfAttaching(t *testing.T) {
	for quirk, session := range map[string]string{"new": "", "resume": "only", "load": "only"} {
		a := start(t, acp.Config{Session: session, Model: "big", Mode: "careful", Effort: "high", EffortOption: "effort"}, "", quirk, "load")
		reply, err := a.Turn(t.Context(), agent.Turn{Prompt: "history"})
		want := "initialize, session/" + quirk + ", session/set_config_option model big, session/set_mode careful, session/set_config_option effort high, session/prompt"
		if err != nil || reply.Text != want {
			t.Errorf("got %q, %v", reply.Text, err)
		}
	}
	if _, err := start(t, acp.Config{Session: "only"}, "").Start(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot return") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalThatEndsTheTurnIsExplained(t *testing.T) {
	sh := func(command string) agenttest.Reply {
		return agenttest.Reply{Calls: []agenttest.Call{{Tool: "sh", Arguments: `{"command":"` + command + `"}`}}}
	}
	model := agenttest.NewModel(sh("echo first"), sh("echo second"), agenttest.Reply{Text: "Done."})
	defer model.Close()
	var outputs []string
	a := start(t, acp.Config{
		Permit: func(c acp.ToolCall) (string, error) {
			return map[bool]string{true: "not that one"}[strings.Contains(string(c.Input), "first")], nil
		},
		Finished: func(c acp.ToolCall) error { outputs = append(outputs, string(c.Output)); return nil },
	}, model.URL)
	reply, err := a.Turn(t.Context(), agent.Turn{Prompt: "go"})
	if err != nil || reply.Text != "Done." || strings.Join(outputs, ",") != `,"second\n"` || !strings.Contains(model.Requests()[1].Body, "not that one") {
		t.Errorf("got %q, %q, %v", reply.Text, outputs, err)
	}
}

func TestASlowWatcherLosesNothing(t *testing.T) {
	reply, err := start(t, acp.Config{}, "").Turn(t.Context(), agent.Turn{Prompt: "flood", Watch: func(agent.Update) { time.Sleep(100 * time.Millisecond) }})
	if err != nil || len(reply.Text) != 20_000 {
		t.Errorf("got %d bytes, %v", len(reply.Text), err)
	}
}

func TestAProgramThatDoesNotStartIsUnavailable(t *testing.T) {
	for want, a := range map[string]*acp.Agent{
		"did not start within 50ms": start(t, acp.Config{InitializeTimeout: 50 * time.Millisecond}, "", "mute", "stubborn"),
		"exit status 3\nno config":  start(t, acp.Config{Launch: acp.Command("/", nil, "sh", "-c", "echo no config >&2; exit 3")}, ""),
	} {
		_, err := a.Turn(t.Context(), agent.Turn{Prompt: "go"})
		if failure, ok := errors.AsType[*agent.Error](err); !ok || failure.Class != agent.Unavailable || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCloseIsFinalEvenForAStubbornProgram(t *testing.T) {
	a := start(t, acp.Config{}, "", "stubborn")
	_, err := a.Start(t.Context())
	if err = cmp.Or(err, a.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Turn(context.Background(), agent.Turn{Prompt: "history"}); err == nil {
		t.Error("a closed agent took a turn")
	}
}
