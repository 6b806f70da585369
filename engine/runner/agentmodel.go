package runner

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"example.com/docket/engine/agent/pool"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/engine/gateway"
	"example.com/docket/ledger/chain"
)

// recorder gives a provider's model calls the one path for effects.
func (c *conversation) recorder(p *provider.Resolved) gateway.Recorder {
	return func(call gateway.Call) (*gateway.Answer, func(gateway.Answer) error, error) {
		// A turn that is on record already is neither paid for nor recorded again.
		if play, err := c.tape.nextAnswer(c.home, p.Name, call.Path); play != nil || err != nil {
			return play, func(gateway.Answer) error { return nil }, err
		}
		play, err := c.replay.nextAnswer(c.home, p.Name, call.Path)
		if err == nil && play == nil && c.opened.Fixture != nil {
			play = failedAnswer(http.StatusBadRequest, fmt.Sprintf("run %s has no more answers for this step", c.opened.Fixture.Replay))
		}
		if err != nil {
			return nil, nil, c.end(err)
		}
		number, err := c.intendCall(p, call)
		began := time.Now()
		return play, func(a gateway.Answer) error { return c.concludeCall(number, time.Since(began), a) }, err
	}
}

func failedAnswer(status int, message string) *gateway.Answer {
	return &gateway.Answer{Status: status, ContentType: "text/plain", Body: []byte(message)}
}

func (c *conversation) intendCall(p *provider.Resolved, call gateway.Call) (number int, err error) {
	body := call.Body
	if c.redactor.Contains(body) {
		if body, err = redactStrings(c.redactor, body); err != nil {
			body = []byte(c.redactor.String(string(call.Body)))
		}
	}
	called := &event.ModelCalled{Attempt: c.x.attempt.Attempt, Provider: p.Name, Model: p.ModelOf(call), Path: call.Path, SHA256: chain.Sum(body)}
	var refusal *event.Failure
	err = c.record(func(b *batch) (err error) {
		a := b.state.OpenAttempt(called.Attempt)
		if refusal = b.state.PermitModelCall(a); refusal != nil {
			return nil
		}
		called.Number = a.ModelCalls + 1
		spans, fresh := c.requests.Split(called.Number, body)
		for _, span := range spans {
			called.Spans = append(called.Spans, event.Span(span))
		}
		if called.Text, err = b.keepWhole(fresh); err != nil {
			return err
		}
		return b.record(runnerActor, called)
	})
	if err == nil && refusal != nil {
		err = c.end(&ending{failure: refusal})
	}
	return called.Number, err
}

func (c *conversation) concludeCall(number int, took time.Duration, a gateway.Answer) error {
	const mostTokens = 1 << 31
	answered := &event.ModelAnswered{
		Attempt: c.x.attempt.Attempt, Number: number, DurationMS: took.Milliseconds(),
		Status: a.Status, ContentType: a.ContentType, Fault: a.Fault, Estimated: a.Estimated,
		InputTokens: min(a.Usage.Input, mostTokens), OutputTokens: min(a.Usage.Output, mostTokens),
	}
	body := []byte(c.redactor.String(string(a.Body)))
	// A program's model sees what its commands print, secrets and all, and may repeat them.
	if c.x.attempt.How != event.Mediated {
		body = gateway.RedactPieces(body, c.redactor.String)
	}
	return c.record(func(b *batch) (err error) {
		if answered.Body, err = b.keepWhole(body); err == nil {
			err = b.record(runnerActor, answered)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.allowance = tokensLeft(b.state)
		return err
	})
}

// keepWhole stores text that is redacted already, uncut. Empty text gives nil.
func (b *batch) keepWhole(text []byte) (*event.Stream, error) {
	if len(text) == 0 {
		return nil, nil
	}
	stream := &event.Stream{SHA256: chain.Sum(text), Size: int64(len(text))}
	return stream, b.tx.PutBlob(stream.SHA256, bytes.NewReader(text))
}

func (c *conversation) noteFailover(name string, f pool.Failover) error {
	if c.tape.hasAnswers() {
		return nil // it is on record from the attempt that met it
	}
	return c.record(recording(&event.ProviderDropped{
		Attempt: c.x.attempt.Attempt, Name: f.Member, Pool: name, Class: string(f.Cause.Class), Message: f.Cause.Message, RestMS: f.Rest.Milliseconds(),
	}))
}
