package provider

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/gateway"
)

const (
	// programRetries is more than a hosted model's, since a program that fails starts afresh.
	programRetries = 8
	// longestWait is the longest Retry-After that a program is left to sit out.
	longestWait = time.Minute
)

// routeModel opens the way to the model, on which the real key is added.
func (g *program) routeModel(life context.Context, l *launch, rt Runtime, address string) error {
	if l.Program.api == "" {
		return nil
	}
	base, err := url.Parse(l.BaseURL)
	if err != nil {
		return err
	}
	next := rt.Record
	rt.Record = func(p *Resolved) gateway.Recorder {
		if next == nil {
			return g.watch(nil)
		}
		return g.watch(next(p))
	}
	upstream := gateway.Upstream{URL: base, Transport: refusals{l.transport(life, rt), g.end}}
	switch token := l.Program.token; {
	case token != "":
		upstream.Authorize = func(h http.Header) { h.Set("Authorization", "Bearer "+token) }
	case l.Program.login == nil:
		upstream.Authorize = func(h http.Header) { hostedTypes[l.Program.api].api.Authorize(h, l.APIKey) }
	}
	l.modelURL = "http://" + address + g.gateway.Route(upstream)
	return nil
}

// watch notes how each model call of the main conversation ends. Those without
// tools are side jobs, such as finding a title, whose failure harms nothing.
func (g *program) watch(record gateway.Recorder) gateway.Recorder {
	return func(call gateway.Call) (*gateway.Answer, func(gateway.Answer) error, error) {
		var play *gateway.Answer
		var done func(gateway.Answer) error
		err := g.loan.keep()
		if err == nil && record != nil {
			play, done, err = record(call)
		}
		main := call.Method == http.MethodPost && bytes.Contains(call.Body, []byte(`"tools":[{`)) && !strings.Contains(strings.ToLower(call.Path), "tokens")
		if main {
			g.setFault(nil)
		}
		return play, func(a gateway.Answer) error {
			if err := g.noteAnswer(a, main); err != nil {
				defer g.end(err)
			}
			if done == nil {
				return nil
			}
			return done(a)
		}, err
	}
}

// noteAnswer returns the failure once no more tries are due. Some programs would
// never give up.
func (g *program) noteAnswer(a gateway.Answer, main bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.usage = g.usage.Plus(a.Usage); !main {
		return nil
	}
	failure := faultOf(a)
	if failure == nil {
		g.fault, g.failures = nil, 0
		return nil
	}
	allowed := g.retries
	// A program may put these right, by a shorter request or a renewed login.
	if failure.Class == agent.BadRequest || failure.Class == agent.Unauthenticated && g.loan != nil {
		allowed = programRetries
	} else if failure.Class != agent.RateLimited && failure.Class != agent.Unavailable || failure.RetryAfter > longestWait {
		allowed = 0
	}
	if g.fault, g.failures = failure, g.failures+1; g.failures > allowed {
		return failure
	}
	return nil
}

func faultOf(a gateway.Answer) *agent.Error {
	switch {
	case a.Status >= http.StatusBadRequest:
		return agent.Classify(a.Status, http.Header{"Retry-After": {a.RetryAfter}}, a.Body)
	case a.Fault != "":
		return agent.Failure(agent.Unavailable, "the model's reply was lost: %s", a.Fault)
	}
	return nil
}

// refusals ends the turn when a call is refused for good, as over a budget.
type refusals struct {
	next http.RoundTripper
	end  func(error)
}

func (r refusals) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if refusal, ok := errors.AsType[gateway.Refusal](err); ok {
		r.end(refusal)
	}
	return resp, err
}

func (g *program) setFault(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = err
}

func (g *program) modelFault() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault
}
