package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// An Upstream is a model API, and the means to use it.
type Upstream struct {
	// URL is the API's base. The agent's paths are added to it.
	URL *url.URL
	// Authorize adds the real key. If it is nil, the agent's own credential goes through.
	Authorize func(http.Header)
	Transport http.RoundTripper

	local http.Handler // answers in an API's place
}

// A Server is an HTTP server that is both a model API and a proxy. It lasts for
// one attempt, and so do the keys that it hands out.
type Server struct {
	// Admit is asked about each connection through the proxy, and may record it.
	// If it is nil, none is allowed.
	Admit func(host, port string) error

	server   http.Server
	handlers sync.WaitGroup
	ctx      context.Context
	cancel   context.CancelFunc

	mu     sync.Mutex
	routes map[string]Upstream
}

// NewServer returns a server that leads nowhere yet.
func NewServer() *Server {
	s := &Server{routes: map[string]Upstream{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.server = http.Server{
		Handler: s, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
	}
	return s
}

// Route opens a way to a model API. An agent uses the server's address followed by
// prefix as its base URL. The prefix cannot be guessed, so it is the agent's key.
func (s *Server) Route(u Upstream) (prefix string) {
	token := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[token] = u
	return "/" + token
}

// Mount is Route for a service of Docket's own.
func (s *Server) Mount(h http.Handler) (prefix string) { return s.Route(Upstream{local: h}) }

// Serve answers on l until Close.
func (s *Server) Serve(l net.Listener) { go s.server.Serve(l) } //nolint:errcheck // it ends by Close

// Close cuts every connection, and returns once all that passed has been recorded.
func (s *Server) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	err := s.server.Close()
	s.handlers.Wait()
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	upstream, routed, open := s.enter(token)
	if !open {
		return
	}
	defer s.handlers.Done()
	switch {
	case upstream.local != nil:
		upstream.local.ServeHTTP(w, r)
	case routed:
		forward(w, r, upstream, rest)
	case r.Method == http.MethodConnect:
		s.tunnel(w, r)
	case r.URL.IsAbs():
		s.relay(w, r)
	default:
		refuse(w, http.StatusNotFound, errors.New("no model is served at this path"))
	}
}

func (s *Server) enter(token string) (upstream Upstream, routed, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return upstream, false, false
	}
	s.handlers.Add(1)
	for known, u := range s.routes {
		if subtle.ConstantTimeCompare([]byte(known), []byte(token)) == 1 {
			return u, true, true
		}
	}
	return upstream, false, true
}

// modelEndpoints are the ends of the paths that a key is lent for. The same key
// could otherwise read an account's files, or start work that no budget counts.
var modelEndpoints = []string{
	"/chat/completions", "/responses", "/responses/compact", "/messages", "/messages/count_tokens", "/models",
	":generateContent", ":streamGenerateContent", ":countTokens",
}

func isModelEndpoint(method, name string) bool {
	for _, ending := range modelEndpoints {
		if strings.HasSuffix(name, ending) && (method == http.MethodPost) != (ending == "/models") {
			return method == http.MethodPost || method == http.MethodGet
		}
	}
	return false
}

func forward(w http.ResponseWriter, r *http.Request, u Upstream, rest string) {
	name := path.Clean("/" + rest)
	if !isModelEndpoint(r.Method, name) || r.Header.Get("Upgrade") != "" {
		refuse(w, http.StatusNotFound, fmt.Errorf("%s %s is not a call to a model", r.Method, name))
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: u.Transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), ErrorHandler: proxyError,
		Rewrite: func(p *httputil.ProxyRequest) {
			query := p.In.URL.Query()
			if u.Authorize != nil {
				query.Del("key")
				for _, header := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"} {
					p.Out.Header.Del(header)
				}
				u.Authorize(p.Out.Header)
			}
			p.Out.URL, p.Out.Host = u.URL.JoinPath(name), ""
			p.Out.URL.Path, p.Out.URL.RawPath = "/"+strings.TrimPrefix(p.Out.URL.Path, "/"), ""
			p.Out.URL.RawQuery = query.Encode()
		},
	}
	proxy.ServeHTTP(w, r)
}

func proxyError(w http.ResponseWriter, _ *http.Request, err error) {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		// A status that no client retries.
		refuse(w, http.StatusBadRequest, refusal)
		return
	}
	refuse(w, http.StatusBadGateway, err)
}

// refuse answers in the shape that every vendor's client can show.
func refuse(w http.ResponseWriter, status int, err error) {
	var body struct {
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"error"`
	}
	body.Error.Type, body.Error.Message = "invalid_request_error", strings.ToValidUTF8("docket: "+err.Error(), "?")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body)
}
