package structured_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/engine/agent/hosted"
	"example.com/docket/engine/agent/structured"
)

func scripted(texts ...string) (agent.Agent, *agenttest.Model) {
	var replies []agenttest.Reply
	for _, text := range texts {
		replies = append(replies, agenttest.Reply{Text: text})
	}
	m := agenttest.NewModel(replies...)
	a, _ := hosted.New(hosted.Config{API: hosted.OpenAI, Model: "m", BaseURL: m.URL})
	return a, m
}

func Example() {
	a, model := scripted(`{"words": "two"}`, "Corrected:\n```json\n{\"words\": 2}\n```")
	defer model.Close()

	count, _ := structured.New("", `{"type": "object", "properties": {"words": {"type": "integer"}}}`)
	reply, err := count.Call(context.Background(), a, agent.Turn{Prompt: "Count the words."}, []byte(`{"input": "hello world"}`))
	fmt.Println(reply.Text, err)
	fmt.Println("told what was wrong:", strings.Contains(model.Requests()[1].Body, "refused: /words"))
	// Output:
	// {"words":2} <nil>
	// told what was wrong: true
}

func TestRefusals(t *testing.T) {
	f, err := structured.New("", "")
	if err != nil {
		t.Fatal(err)
	}
	a, m := scripted(`Here it is: {"output": "inline"}`, "{\"output\": \"x\"}\nand more")
	defer m.Close()
	if _, err := f.Call(t.Context(), a, agent.Turn{}, []byte(`{"input": 1}`)); !errors.Is(err, structured.ErrInput) || len(m.Requests()) > 0 {
		t.Errorf("bad input: %v, %d requests", err, len(m.Requests()))
	}
	_, err = f.Call(t.Context(), a, agent.Turn{}, nil)
	if invalid, ok := errors.AsType[*structured.OutputError](err); !ok || !strings.HasSuffix(invalid.Text, "and more") || len(m.Requests()) != 2 {
		t.Errorf("bad output: %v, %d requests", err, len(m.Requests()))
	}
}
