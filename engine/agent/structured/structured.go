// Package structured makes an agent a function from JSON to JSON, each side valid
// against a JSON Schema.
package structured

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/docket/engine/agent"
	"example.com/docket/missions/schema"
	"github.com/go-json-experiment/json/jsontext"
)

// The schemas that stand in for those not given.
const (
	DefaultInput  = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`
	DefaultOutput = `{"type":"object","properties":{"output":{"type":"string"}},"required":["output"]}`
)

// MaxBytes bounds an input and a reply.
const MaxBytes = 1 << 20

// A Function is a pair of schemas. It is safe for concurrent use.
type Function struct {
	// Retries is how often an invalid reply is sent back with its faults. New sets it to 1.
	Retries int

	input, output *schema.Schema
	outputSource  string
}

// New compiles the schemas, either of which may be empty.
func New(inputSchema, outputSchema string) (f *Function, err error) {
	f = &Function{Retries: 1, outputSource: cmp.Or(outputSchema, DefaultOutput)}
	if f.input, err = schema.Compile([]byte(cmp.Or(inputSchema, DefaultInput))); err != nil {
		return nil, fmt.Errorf("the input schema: %w", err)
	}
	if f.output, err = schema.Compile([]byte(f.outputSource)); err != nil {
		return nil, fmt.Errorf("the output schema: %w", err)
	}
	return f, nil
}

// ErrInput reports an input that was refused before the agent ran.
var ErrInput = errors.New("invalid input")

// An OutputError reports an agent whose last reply was still invalid.
type OutputError struct {
	Fault error
	// Text is that reply.
	Text string
}

func (e *OutputError) Error() string {
	return fmt.Sprintf("the reply is invalid: %v; it was: %.2000s", e.Fault, e.Text)
}

// Unwrap gives the error its class.
func (e *OutputError) Unwrap() error { return agent.Failure(agent.InvalidReply, "%v", e.Fault) }

// Call gives the agent the turn's prompt and the input, which may be nil. The
// reply's text is the valid JSON object alone.
func (f *Function) Call(ctx context.Context, a agent.Agent, t agent.Turn, input []byte) (agent.Reply, error) {
	if input != nil {
		value, err := valid(f.input, input)
		if err != nil {
			return agent.Reply{}, fmt.Errorf("%w: %w", ErrInput, err)
		}
		t.Prompt += "\n\nThe input is this JSON:\n" + value
	}
	t.Prompt += "\n\nEnd your reply with one JSON object, starting on a line of its own, that is valid against this JSON Schema:\n" + f.outputSource
	task := strings.TrimSpace(t.Prompt)
	var spent agent.Usage
	t.Prompt = task
	for try := 0; ; try++ {
		reply, err := a.Turn(ctx, t)
		spent = spent.Plus(reply.Usage)
		if err != nil {
			return agent.Reply{Usage: spent}, err
		}
		value, fault := f.find(reply.Text)
		if fault == nil {
			return agent.Reply{Text: value, Usage: spent}, nil
		}
		if try >= f.Retries {
			return agent.Reply{Usage: spent}, &OutputError{Fault: fault, Text: reply.Text}
		}
		// The task comes again, since a pool may give this turn to another member.
		t.Prompt = fmt.Sprintf("The last reply was refused: %v.\nDo not repeat work that is done; reply again.\n\n%s", fault, task)
	}
}

// find returns the object that opens at the start of a line and ends the reply,
// but for a closing fence.
func (f *Function) find(reply string) (string, error) {
	if len(reply) > MaxBytes {
		return "", fmt.Errorf("it is over the limit of %d bytes", MaxBytes)
	}
	text := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(reply), "```"))
	// Each candidate is read to its first fault, so their number is bounded.
	const maxCandidates = 100
	for range maxCandidates {
		if strings.HasPrefix(text, "{") && jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
			return valid(f.output, []byte(text))
		}
		next := strings.Index(text, "\n{")
		if next < 0 {
			break
		}
		text = text[next+1:]
	}
	return "", errors.New("it does not end with a JSON object that starts on a line of its own")
}

func valid(s *schema.Schema, data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", fmt.Errorf("it is over the limit of %d bytes", MaxBytes)
	}
	value, err := schema.Canonical(data)
	if err != nil {
		return "", err
	}
	var faults []string
	for _, violation := range s.Validate(value) {
		faults = append(faults, violation.String())
	}
	if len(faults) > 0 {
		return "", errors.New(strings.Join(faults, "; "))
	}
	return string(value), nil
}
