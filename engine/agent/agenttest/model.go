// Package agenttest scripts a model API on loopback, and holds the contract that
// every kind of agent must keep. No test of Docket's calls a live vendor.
package agenttest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// A Reply is one scripted answer.
type Reply struct {
	Text  string
	Calls []Call
	// Status, if set, makes the reply an error with this Body and RetryAfter header.
	Status           int
	Body, RetryAfter string
	// Cut ends the stream after the text. Hang keeps it open there.
	Cut, Hang bool
}

// A Call is a scripted use of a tool. Arguments need not be JSON.
type Call struct{ Tool, Arguments string }

// The tokens that every whole reply reports.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// A Request is one that the model got.
type Request struct {
	Path   string
	Header http.Header
	Body   string
}

// A Model answers in the API that a request's path belongs to.
type Model struct {
	*httptest.Server

	script   func(Request) Reply
	mu       sync.Mutex
	requests []Request
}

// NewModel starts a model that gives these replies in order, and then errors.
func NewModel(replies ...Reply) *Model {
	return NewModelFunc(func(Request) (next Reply) {
		if len(replies) == 0 {
			return Reply{Status: http.StatusBadRequest, Body: `{"error":{"message":"the script has no more replies"}}`}
		}
		next, replies = replies[0], replies[1:]
		return next
	})
}

// NewModelFunc starts a model that asks script, one request at a time.
func NewModelFunc(script func(Request) Reply) *Model {
	m := &Model{script: script}
	m.Server = httptest.NewServer(m)
	return m
}

// Requests returns those so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[:len(m.requests):len(m.requests)]
}

// Close ends the model, hanging replies and all.
func (m *Model) Close() {
	m.CloseClientConnections()
	m.Server.Close()
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := Request{Path: r.URL.Path, Header: r.Header, Body: string(body)}
	m.mu.Lock()
	m.requests = append(m.requests, request)
	reply, number := m.script(request), len(m.requests)
	m.mu.Unlock()
	if reply.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		if reply.RetryAfter != "" {
			w.Header().Set("Retry-After", reply.RetryAfter)
		}
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
		return
	}
	var api wire
	for ending, candidate := range wires {
		if strings.HasSuffix(r.URL.Path, ending) {
			api = candidate
		}
	}
	if api == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	text, rest := api(fmt.Sprint(number), reply)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
	if reply.Hang {
		<-r.Context().Done()
	} else if !reply.Cut {
		_, _ = io.WriteString(w, rest)
	}
}
