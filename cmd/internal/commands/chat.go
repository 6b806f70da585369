package commands

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export/report/plain"
	"example.com/docket/missions"
	"example.com/docket/missions/document"
	"example.com/docket/missions/schema"
)

func chatCommand() command {
	return command{
		name: "chat", args: "PROMPT", summary: "Ask an agent one thing, and keep the exchange as a run",
		details: "The agent sees none of your files. A PROMPT of - is read from standard input.",
		example: "docket chat 'What is a Merkle tree?' --provider fast --stream",
		flags: append(fixtureFlags(),
			textFlag("provider", "ask the provider `NAME`, if there are several"),
			textFlag("model", "use this `MODEL` in place of the provider's own"),
			switchFlag("stream", "print the reply as it comes"),
			textFlag("schema", "accept only a JSON reply that is valid against the JSON Schema in `FILE`"),
			sandboxFlag(),
		),
		run: chat,
	}
}

type chatReport struct {
	runner.View
	Provider string `json:"provider"`
	Text     string `json:"text"`

	streamed bool
}

func (r chatReport) Print(p *text.Printer) {
	if !r.streamed {
		p.Block("", r.Text)
	}
}

func chat(ctx context.Context, c *call) (_ outcome.Report, err error) {
	a := missions.Agent{Provider: c.String("provider"), Model: c.String("model"), Instructions: c.arg(0)}
	if a.Instructions == "-" {
		typed, err := io.ReadAll(io.LimitReader(os.Stdin, document.MaxBytes+1))
		if err != nil || len(typed) > document.MaxBytes {
			return nil, usageError("send at most 16 MiB of text", "the prompt cannot be read from standard input")
		}
		a.Instructions = string(typed)
	}
	if strings.TrimSpace(a.Instructions) == "" {
		return nil, usageError("say what to ask", "the prompt is empty")
	}
	if name := c.String("schema"); name != "" {
		if a.OutputSchema, err = readInput(name); err == nil {
			a.OutputSchema, err = schema.Canonical(a.OutputSchema)
		}
		if err == nil {
			_, err = schema.Compile(a.OutputSchema)
		}
		if err != nil {
			return nil, usageError("name a file that holds a JSON Schema", "%s: %v", name, err)
		}
	}
	return c.converse(ctx, "chat", a)
}

// converse runs a mission of one step, whose agent has none of Docket's tools.
func (c *call) converse(ctx context.Context, name string, a missions.Agent) (outcome.Report, error) {
	fixture, err := c.fixture()
	if err != nil {
		return nil, err
	}
	catalog, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	if a.Provider, err = chooseProvider(catalog, a.Provider, fixture); err != nil {
		return nil, err
	}
	plan := missions.Conversation(name, a)
	if err := runner.CheckAgents(plan, catalog, fixture); err != nil {
		return nil, err
	}
	h, err := c.createHome()
	if err != nil {
		return nil, err
	}
	draft, err := h.DraftApart(ctx, plan)
	if err != nil {
		return nil, err
	}
	draft.Fixture = fixture
	reply := &replyStream{stream: c.Bool("stream") && !c.json, lines: c.stream || c.json && c.Bool("stream")}
	s, err := h.Start(ctx, draft, runner.Options{Sandbox: c.String("sandbox"), Approve: event.ViaCommand, Agents: catalog, Observer: reply})
	if err != nil {
		return nil, err
	}
	report := chatReport{View: h.View(s.Summary()), Provider: a.Provider, Text: strings.TrimSuffix(reply.text.String(), "\n"), streamed: reply.stream}
	return report, ending(&report.View)
}

func chooseProvider(catalog *provider.Catalog, named string, fixture *event.Fixture) (string, error) {
	switch {
	case named != "":
		return named, nil
	case fixture != nil && fixture.Replay == "":
		return provider.Fixture, nil
	case len(catalog.Providers) == 1:
		return catalog.Names()[0], nil
	}
	return "", usageError("add --provider with one of: "+strings.Join(catalog.Names(), ", "), "it is not clear whom to ask")
}

// A replyStream gathers an agent's reply, and may pass it on as it comes.
type replyStream struct {
	// stream prints text, and lines prints JSON lines.
	stream, lines bool

	mu   sync.Mutex
	text bytes.Buffer
}

func (*replyStream) Event(*engine.State, event.Event) {}

func (r *replyStream) Output(_ int, piece []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.text.Write(piece); {
	case r.stream:
		_, _ = io.WriteString(os.Stdout, plain.Lines(string(piece)))
	case r.lines:
		_ = outcome.WriteJSON(os.Stdout, struct {
			Event string `json:"event"`
			Text  string `json:"text"`
		}{"delta", string(piece)})
	}
}
