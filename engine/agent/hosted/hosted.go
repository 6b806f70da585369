// Package hosted drives a model behind an OpenAI-compatible, Anthropic or Gemini
// API through a streaming tool loop. It reads no variable and no file: a request
// holds what its Config says, and goes where that says.
package hosted

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"github.com/go-json-experiment/json/jsontext"
)

// API names a wire format.
type API string

// The formats that this package speaks.
const (
	OpenAI    API = "openai"
	Anthropic API = "anthropic"
	Gemini    API = "gemini"
)

// DefaultURL returns the vendor's own address.
func (api API) DefaultURL() string {
	return map[API]string{
		OpenAI: "https://api.openai.com/v1", Anthropic: "https://api.anthropic.com", Gemini: "https://generativelanguage.googleapis.com",
	}[api]
}

// Authorize puts a key where the API looks for it.
func (api API) Authorize(header http.Header, key string) {
	switch {
	case key == "":
	case api == Anthropic:
		header.Set("X-Api-Key", key)
	case api == Gemini:
		header.Set("X-Goog-Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
}

// Config describes a model. Only API and Model are required.
type Config struct {
	API                    API
	Model, APIKey, BaseURL string
	// Instructions is the system prompt.
	Instructions string
	Tools        agent.Toolbox
	// NoReasoning asks an OpenAI-compatible model not to think aloud.
	NoReasoning bool
	// MaxOutput, if set, is asked before each request for the most tokens to allow, or 0.
	MaxOutput func() int64
	// Timeout is how long the provider may stay silent. The default is five minutes.
	Timeout time.Duration
	// Retries is how often a request is sent again after a rate limit or an outage,
	// if nothing of its reply has appeared.
	Retries   int
	Transport http.RoundTripper
}

// Limits on a turn.
const (
	// MaxRounds bounds the requests of one turn, for callers with no budget of their own.
	MaxRounds = 1000
	// MaxReplyBytes bounds one streamed reply.
	MaxReplyBytes = 64 << 20
	// maxMalformed is how many replies in a row may hold arguments that are not JSON.
	maxMalformed = 3
)

// An Agent is a conversation with a hosted model.
type Agent struct {
	config  Config
	dialect dialect
	history []message
	// names maps the name that the model sees to the tool's own.
	names map[string]string
	tools []agent.Tool
}

// A message is one entry of the conversation, in no vendor's form.
type message struct {
	prompt  string
	answer  *answer
	results []result
}

// An answer is one reply of the model.
type answer struct {
	text  strings.Builder
	calls []call
	// parts holds the vendor's own pieces, where they must be sent back unchanged.
	parts []jsontext.Value
	usage agent.Usage
	ended bool
	// cut says why the model stopped before it had finished.
	cut string
}

type call struct {
	id, name  string
	arguments []byte
}

// object returns the call's arguments, and whether they are a JSON object.
func (c *call) object() (jsontext.Value, bool) {
	if v := jsontext.Value(c.arguments); v.Kind() == '{' && v.IsValid() {
		return v, true
	}
	return jsontext.Value("{}"), len(c.arguments) == 0
}

type result struct {
	call
	agent.Result
}

// A dialect writes one API's requests and reads its replies.
type dialect interface {
	// request returns the path below the base URL, and the body.
	request(a *Agent, maxOutput int64) (path string, body any)
	// read takes one event of a stream, or a whole reply, and returns its new text.
	read(data []byte, into *answer) (text string, err error)
}

// New returns an agent. It sends nothing until its first turn.
func New(c Config) (*Agent, error) {
	d := map[API]dialect{OpenAI: openAI{}, Anthropic: anthropic{}, Gemini: gemini{}}[c.API]
	if d == nil || c.Model == "" {
		return nil, fmt.Errorf("a hosted agent needs a known API and a model, not %q and %q", c.API, c.Model)
	}
	c.BaseURL = strings.TrimRight(cmp.Or(c.BaseURL, c.API.DefaultURL()), "/")
	c.Timeout = cmp.Or(c.Timeout, 5*time.Minute)
	if c.Transport == nil {
		c.Transport = http.DefaultTransport
	}
	return &Agent{config: c, dialect: d}, nil
}

// Close implements [agent.Agent]. The toolbox is the caller's, and stays open.
func (*Agent) Close() error { return nil }

// Turn implements [agent.Agent]. A turn that fails leaves no trace in the conversation.
func (a *Agent) Turn(ctx context.Context, t agent.Turn) (reply agent.Reply, err error) {
	if err := a.listTools(ctx); err != nil {
		return reply, err
	}
	before := a.history
	defer func() {
		if err != nil {
			a.history = before
		}
	}()
	a.history = append(a.history, message{prompt: t.Prompt})
	malformed := 0
	for round := range MaxRounds {
		answer, err := a.ask(ctx, &t)
		if reply.Usage = reply.Usage.Plus(answer.usage); err != nil {
			return reply, err
		}
		reply.Text = answer.text.String()
		silent := len(answer.calls) == 0 && strings.TrimSpace(reply.Text) == ""
		switch {
		case answer.cut != "":
			return reply, agent.Failure(agent.InvalidReply, "the model stopped before it had finished: %s", answer.cut)
		case silent && round == 0:
			return reply, agent.Failure(agent.InvalidReply, "the model's reply was empty")
		case silent: // some models have nothing to add to their last tool call
			return reply, nil
		}
		if a.history = append(a.history, message{answer: answer}); len(answer.calls) == 0 {
			return reply, nil
		}
		results, wellFormed, err := a.callTools(ctx, &t, answer.calls)
		if malformed++; wellFormed {
			malformed = 0
		}
		if err == nil && malformed == maxMalformed {
			err = agent.Failure(agent.MalformedCall, "%d replies in a row called a tool with arguments that are not a JSON object", malformed)
		}
		if err != nil {
			return reply, err
		}
		a.history = append(a.history, message{results: results})
	}
	return reply, agent.Failure(agent.InvalidReply, "the model had not finished after %d replies", MaxRounds)
}

func (a *Agent) callTools(ctx context.Context, t *agent.Turn, calls []call) (results []result, wellFormed bool, err error) {
	wellFormed = true
	for _, c := range calls {
		name := cmp.Or(a.names[c.name], c.name)
		t.Report(agent.Update{Tool: name})
		arguments, ok := c.object()
		if !ok {
			arguments, wellFormed = c.arguments, false
		}
		r := agent.Result{Text: "there is no tool " + name, Failed: true}
		if a.config.Tools != nil {
			if r, err = a.config.Tools.Call(ctx, agent.Call{Tool: name, Arguments: arguments}); err != nil {
				return nil, false, err
			}
		}
		r.Text = cmp.Or(r.Text, "(no output)")
		results = append(results, result{c, r})
	}
	return results, wellFormed, nil
}

func (a *Agent) listTools(ctx context.Context) error {
	if a.config.Tools == nil || a.names != nil {
		return nil
	}
	tools, err := a.config.Tools.Tools(ctx)
	if err != nil {
		return err
	}
	a.names = map[string]string{}
	for _, tool := range tools {
		own := tool.Name
		tool.Name = alias(own)
		a.names[tool.Name], a.tools = own, append(a.tools, tool)
	}
	return nil
}

// alias returns a stable name that every vendor accepts.
func alias(name string) string {
	const maxLength = 64
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if plain == name && name != "" && len(name) <= maxLength {
		return name
	}
	return fmt.Sprintf("%.55s_%.4x", plain, sha256.Sum256([]byte(name)))
}
