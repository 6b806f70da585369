// Package gateway stands between an agent and the outside. Its [Transport] records
// model calls and can play them back; its [Server] is the one way out of a sandbox,
// where the real key is added and a list of hosts is enforced.
package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"example.com/docket/engine/agent"
	"github.com/tmaxmax/go-sse"
)

// MaxBodyBytes bounds a request to a model, and its reply.
const MaxBodyBytes = 64 << 20

// A Call is a request to a model. Its headers, which hold the key, are never part of it.
type Call struct {
	Method string
	// Path has no query, which may hold a key too.
	Path string
	Body []byte
}

// An Answer is what came back, as far as it came.
type Answer struct {
	// Status is zero if there was no response.
	Status      int
	ContentType string
	RetryAfter  string
	Body        []byte
	// Fault says why the body is not whole.
	Fault string
	Usage agent.Usage
	// Estimated says that the provider reported no usage, so sizes stand in for it.
	Estimated bool
}

// A Recorder is told of a call before it is made. It may refuse it, or return an
// answer to play in its place. done gets the answer in either case.
type Recorder func(Call) (play *Answer, done func(Answer) error, err error)

// A Refusal is a recorder's error. Sending the request again would not help.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Final marks the error for clients that retry.
func (Refusal) Final() {}

// A Transport records the calls that pass through it. Replies stream through as they come.
type Transport struct {
	Record Recorder
	Next   http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	call := Call{Method: req.Method, Path: req.URL.Path}
	if req.Body != nil {
		body, err := io.ReadAll(io.LimitReader(req.Body, MaxBodyBytes+1))
		if err := errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		call.Body = body
	}
	switch {
	case len(call.Body) > MaxBodyBytes:
		return nil, Refusal{fmt.Errorf("the request is over the limit of %d MiB", MaxBodyBytes>>20)}
	case req.Header.Get("Content-Encoding") != "":
		return nil, Refusal{errors.New("a compressed request can be neither redacted nor recorded")}
	}
	play, done, err := t.Record(call)
	if err != nil {
		return nil, Refusal{err}
	}
	var resp *http.Response
	if play != nil {
		resp = &http.Response{
			StatusCode: play.Status, Header: http.Header{"Content-Type": {play.ContentType}}, Request: req,
			Body: io.NopCloser(bytes.NewReader(play.Body)), ContentLength: -1,
		}
	} else if resp, err = t.Next.RoundTrip(withBody(req, call.Body)); err != nil {
		if doneErr := done(Answer{Fault: err.Error()}); doneErr != nil {
			return nil, Refusal{doneErr}
		}
		return nil, err
	}
	resp.Body = &recordedBody{
		ReadCloser: resp.Body, sent: len(call.Body), done: done,
		answer: Answer{Status: resp.StatusCode, ContentType: resp.Header.Get("Content-Type"), RetryAfter: resp.Header.Get("Retry-After")},
	}
	return resp, nil
}

func withBody(req *http.Request, body []byte) *http.Request {
	out := req.Clone(req.Context())
	// Left to the next transport, which then hands over plain bytes.
	out.Header.Del("Accept-Encoding")
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	out.Body, out.ContentLength, out.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		out.Body, _ = out.GetBody()
	}
	return out
}

// recordedBody keeps what is read, and records it before the reader sees its end.
type recordedBody struct {
	io.ReadCloser
	sent int
	done func(Answer) error

	mu       sync.Mutex
	answer   Answer
	finished bool
	err      error
}

func (b *recordedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.answer.Body = append(b.answer.Body, p[:n]...); len(b.answer.Body) > MaxBodyBytes {
		err = fmt.Errorf("the reply is over the limit of %d MiB", MaxBodyBytes>>20)
	}
	if err != nil && b.finish(err) != nil {
		err = b.err
	}
	return n, err
}

func (b *recordedBody) Close() error {
	_ = b.ReadCloser.Close() // it ends a Read in progress
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.finish(errors.New("the agent stopped reading"))
}

func (b *recordedBody) finish(cause error) error {
	if b.finished {
		return b.err
	}
	b.finished = true
	a := &b.answer
	if strings.Contains(a.ContentType, "event-stream") {
		// Agents hang up at a stream's last event, and proxies end a cut one politely.
		if a.readStream() {
			cause = io.EOF
		} else if cause == io.EOF { //nolint:errorlint // a Reader returns it bare
			cause = io.ErrUnexpectedEOF
		}
	} else {
		a.Usage.Note(a.Body)
	}
	if cause != io.EOF { //nolint:errorlint // as above
		a.Fault = cause.Error()
	}
	// Else a provider that reports nothing would make every budget endless.
	const bytesPerToken = 4
	if a.Usage.Total() == 0 && a.Status == http.StatusOK && b.sent > 0 {
		a.Usage, a.Estimated = agent.Usage{Input: int64(b.sent / bytesPerToken), Output: int64(len(a.Body) / bytesPerToken)}, true
	}
	if err := b.done(*a); err != nil {
		b.err = Refusal{err}
	}
	return b.err
}

// readStream notes the usage in a stream, and reports whether the stream came to its end.
func (a *Answer) readStream() (whole bool) {
	endings := []string{`"message_stop"`, `"response.completed"`, `"finishReason"`, `"finish_reason":"`, `"finish_reason": "`}
	for e, err := range sse.Read(bytes.NewReader(a.Body), &sse.ReadConfig{MaxEventSize: MaxBodyBytes}) {
		a.Usage.Note([]byte(e.Data))
		whole = whole || err == nil && e.Data == "[DONE]"
		for _, ending := range endings {
			// Within a JSON string these quotes would be escaped, so a model cannot write one.
			whole = whole || strings.Contains(e.Data, ending)
		}
	}
	return whole
}
