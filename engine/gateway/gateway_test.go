package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"example.com/docket/engine/agent/agenttest"
)

func serve(t *testing.T, s *Server) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(l)
	t.Cleanup(func() { _ = s.Close() })
	return "http://" + l.Addr().String()
}

func fetch(c *http.Client, method, address string) (int, string) {
	req, _ := http.NewRequest(method, address, strings.NewReader(`{"messages":[]}`))
	req.Header.Set("X-Api-Key", "placeholder")
	resp, err := c.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

func TestAModelCallGetsTheKeyAndIsRecorded(t *testing.T) {
	model := agenttest.NewModel(agenttest.Reply{Text: "whole"}, agenttest.Reply{Text: "half", Cut: true})
	defer model.Close()
	var answers []Answer
	record := func(Call) (*Answer, func(Answer) error, error) {
		if len(answers) == 2 {
			return nil, nil, errors.New("no tokens are left")
		}
		return nil, func(a Answer) error { answers = append(answers, a); return nil }, nil
	}
	s := NewServer()
	base, _ := url.Parse(model.URL)
	address := serve(t, s)
	route := address + s.Route(Upstream{
		URL: base, Authorize: func(h http.Header) { h.Set("Authorization", "Bearer real") },
		Transport: &Transport{Record: record, Next: http.DefaultTransport},
	})
	for _, c := range []struct {
		url    string
		status int
	}{
		{address + "/guess/v1/messages", 404}, {route + "/v1/files", 404}, {route + "/v1/messages/../files", 404},
		{route + "/v1/messages?beta=true", 200}, {route + "/v1/messages", 200}, {route + "/v1/messages", 400},
	} {
		if status, body := fetch(http.DefaultClient, http.MethodPost, c.url); status != c.status {
			t.Errorf("%s: %d %s", c.url, status, body)
		}
	}
	sent := model.Requests()
	if len(sent) != 2 || sent[0].Header.Get("Authorization") != "Bearer real" || sent[0].Header.Get("X-Api-Key") != "" {
		t.Errorf("the model got %+v", sent)
	}
	if answers[0].Fault != "" || answers[0].Usage.Total() != agenttest.InputTokens+agenttest.OutputTokens || answers[1].Fault == "" {
		t.Errorf("recorded %+v", answers)
	}
}

func TestTheProxyPassesOnlyAdmittedHosts(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		listed, other := start(hello), start(hello)
		s := NewServer()
		s.Admit = func(host, port string) error {
			if net.JoinHostPort(host, port) != listed.Listener.Addr().String() {
				return errors.New("not listed")
			}
			return nil
		}
		proxy, _ := url.Parse(serve(t, s))
		client := listed.Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(proxy)
		if _, body := fetch(client, http.MethodGet, listed.URL); body != "hello" {
			t.Errorf("listed: %s", body)
		}
		if _, body := fetch(client, http.MethodGet, other.URL); !strings.Contains(body, "not listed") && !strings.Contains(body, "Forbidden") {
			t.Errorf("not listed: %s", body)
		}
		listed.Close()
		other.Close()
	}
}

func TestAConversationIsStoredOnce(t *testing.T) {
	var d Deduplicator
	var messages []string
	stored, said := 0, 0
	tools := strings.Repeat(`{"name":"a tool with a long description, sent again on every turn"},`, 50)
	for call := 1; call <= 200; call++ {
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":"%d %s"}`, call, strings.Repeat("x", 500)))
		said += len(messages[call-1])
		// Something changes both before the messages and after the tools.
		spans, fresh := d.Split(call, fmt.Appendf(nil, `{"id":%d,"messages":[%s],"tools":[%s{}],"stamp":%[1]d}`, call, strings.Join(messages, ","), tools))
		if stored += len(fresh); call > 1 && len(spans) > 8 {
			t.Fatalf("call %d takes %d spans", call, len(spans))
		}
	}
	if stored > said*12/10 {
		t.Errorf("%d bytes stored for %d said", stored, said)
	}
}

func FuzzJoinUndoesSplit(f *testing.F) {
	long := strings.Repeat("a", minShared)
	f.Add([]byte(`{"m":["`+long+`"],"x":1}`), []byte(`{"m":["`+long+`","b"],"x":2} trailing`))
	f.Add([]byte(long+long), []byte(long+long))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var d Deduplicator
		bodies := [][]byte{first, second, first}
		for i, body := range bodies {
			spans, fresh := d.Split(i+1, body)
			if got, err := Join(spans, fresh, func(call int) []byte { return bodies[call-1] }); err != nil || !bytes.Equal(got, body) {
				t.Fatalf("%q came back as %q, %v", body, got, err)
			}
		}
	})
}
