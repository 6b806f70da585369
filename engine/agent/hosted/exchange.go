package hosted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"
)

// maxRetryWait is the longest wait worth holding a turn for.
const maxRetryWait = time.Minute

// ask sends the conversation and reads the model's next answer, which is never nil.
func (a *Agent) ask(ctx context.Context, t *agent.Turn) (*answer, error) {
	for try := 0; ; try++ {
		into := new(answer)
		err := a.exchange(ctx, t, into)
		if ctx.Err() != nil {
			return into, ctx.Err()
		}
		failure, ok := errors.AsType[*agent.Error](err)
		if !ok || try == a.config.Retries || into.text.Len() > 0 || failure.RetryAfter > maxRetryWait ||
			failure.Class != agent.RateLimited && failure.Class != agent.Unavailable {
			return into, err
		}
		select {
		case <-ctx.Done():
			return into, ctx.Err()
		case <-time.After(cmp.Or(failure.RetryAfter, time.Second/2<<try)):
		}
	}
}

var errSilent = errors.New("the provider stayed silent")

func (a *Agent) exchange(ctx context.Context, t *agent.Turn, into *answer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(a.config.Timeout, func() { cancel(fmt.Errorf("%w for %s", errSilent, a.config.Timeout)) })
	defer silence.Stop()
	req, err := a.newRequest(ctx)
	if err != nil {
		return err
	}
	// No redirect is followed: the key goes to the configured address alone.
	resp, err := a.config.Transport.RoundTrip(req)
	if err != nil {
		return unreachable(ctx, req, err)
	}
	body := io.LimitReader(readerFunc(func(p []byte) (int, error) {
		silence.Reset(a.config.Timeout)
		return resp.Body.Read(p)
	}), MaxReplyBytes)
	err = a.readReply(resp, body, t, into)
	// A transport that records the reply reports its own failure here.
	if closeErr := resp.Body.Close(); isFinal(closeErr) {
		return closeErr
	}
	if _, classified := errors.AsType[*agent.Error](err); err != nil && !classified {
		return unreachable(ctx, req, err)
	}
	return err
}

func (a *Agent) newRequest(ctx context.Context) (*http.Request, error) {
	var maxOutput int64
	if a.config.MaxOutput != nil {
		maxOutput = a.config.MaxOutput()
	}
	path, body := a.dialect.request(a, maxOutput)
	// A tool's output need not be UTF-8.
	encoded, err := json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	// People give these two APIs' addresses with the version as often as without.
	base := a.config.BaseURL
	if version, _, _ := strings.Cut(path[1:], "/"); a.config.API != OpenAI {
		base = strings.TrimSuffix(base, "/"+version)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if a.config.API.Authorize(req.Header, a.config.APIKey); a.config.API == Anthropic {
		req.Header.Set("Anthropic-Version", "2023-06-01")
	}
	return req, nil
}

func (a *Agent) readReply(resp *http.Response, body io.Reader, t *agent.Turn, into *answer) error {
	take := func(data []byte) error {
		into.usage.Note(data)
		text, err := a.dialect.read(data, into)
		if _, classified := errors.AsType[*agent.Error](err); err != nil && !classified {
			return agent.Failure(agent.InvalidReply, "the reply is not in the %s format: %v", a.config.API, err)
		}
		if into.text.WriteString(text); text != "" {
			t.Report(agent.Update{Text: text})
		}
		return err
	}
	if resp.StatusCode != http.StatusOK || !strings.Contains(resp.Header.Get("Content-Type"), "event-stream") {
		whole, err := io.ReadAll(body)
		switch {
		case resp.StatusCode != http.StatusOK:
			return agent.Classify(resp.StatusCode, resp.Header, whole)
		case err != nil:
			return err
		}
		return take(whole)
	}
	for e, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxReplyBytes}) {
		if e.Data == "[DONE]" {
			into.ended = true
		} else if err == nil && e.Data != "" {
			err = take([]byte(e.Data))
		}
		if err != nil {
			return err
		}
	}
	if !into.ended {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// isFinal reports whether a transport refused a request, as opposed to failing at it.
func isFinal(err error) bool {
	var final interface{ Final() }
	return errors.As(err, &final)
}

func unreachable(ctx context.Context, req *http.Request, err error) error {
	if isFinal(err) {
		return err
	}
	if cause := context.Cause(ctx); errors.Is(cause, errSilent) {
		err = cause
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return agent.Failure(agent.Unavailable, "the reply from %s was cut short", req.URL.Host)
	}
	return agent.Failure(agent.Unavailable, "%s: %v", req.URL.Host, err)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// streamError classifies the error that an event holds, if it holds one.
func streamError(field jsontext.Value, data []byte) error {
	if len(field) == 0 || field.Kind() == 'n' {
		return nil
	}
	return agent.Classify(http.StatusOK, nil, data)
}

// lenient reads what servers really send, such as half a surrogate pair in a delta.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
