package mcpclient

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent"
)

// everything is the protocol's own reference server, from npm.
const everything = "mcp-server-everything"

func needEverything(t *testing.T) {
	if _, err := exec.LookPath(everything); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func listening(t *testing.T, mode string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := l.Addr().(*net.TCPAddr)
	_ = l.Close()
	cmd := exec.CommandContext(t.Context(), everything, mode)
	cmd.Env = append(os.Environ(), fmt.Sprint("PORT=", address.Port))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for range 1200 {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			_ = conn.Close()
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return "http://" + address.String()
}

func TestEachTransportAgainstTheReferenceServer(t *testing.T) {
	needEverything(t)
	var faults []string
	r := New(Config{
		StartTimeout: time.Minute, CallTimeout: 3 * time.Second,
		OnFault: func(server string, _ error) { faults = append(faults, server) },
		Servers: map[string]Server{
			"stdio": {Command: []string{everything}, Env: []string{"PATH=" + os.Getenv("PATH"), "GIVEN=yes"}},
			"http":  {URL: listening(t, "streamableHttp") + "/mcp"},
			"sse":   {URL: listening(t, "sse") + "/sse", SSE: true},
			"dead":  {Command: []string{"false"}},
		},
	})
	defer r.Close()
	tools, err := r.Tools(t.Context())
	if err != nil || !slices.Equal(faults, []string{"dead"}) {
		t.Fatalf("%v; faults: %v", err, faults)
	}
	call := func(tool, arguments string) agent.Result {
		result, err := r.Call(t.Context(), agent.Call{Tool: tool, Arguments: []byte(arguments)})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	for _, server := range []string{"stdio", "http", "sse"} {
		listed := slices.ContainsFunc(tools, func(tool agent.Tool) bool { return tool.Name == server+"__echo" && tool.Schema.IsValid() })
		if got := call(server+"__echo", `{"message":"hi"}`); !listed || got != (agent.Result{Text: "Echo: hi"}) {
			t.Errorf("%s: listed %v, %+v", server, listed, got)
		}
	}
	if got := call("stdio__get-env", `{}`); !strings.Contains(got.Text, "GIVEN") || strings.Contains(got.Text, `"HOME"`) {
		t.Errorf("the environment: %+v", got)
	}
	if got := call("stdio__trigger-long-running-operation", `{"duration":60}`); !got.Failed || !strings.Contains(got.Text, "deadline") {
		t.Errorf("a slow call: %+v", got)
	}
	c := r.connections["stdio"]
	c.kill()
	<-c.dead
	r.config.CallTimeout = time.Minute
	if got := call("stdio__echo", `{"message":"again"}`); got.Failed {
		t.Errorf("after its death: %+v", got)
	}
	if err := errors.Join(r.Close(), r.Close()); err != nil {
		t.Error(err)
	}
	if _, err := r.Call(t.Context(), agent.Call{Tool: "stdio__echo", Arguments: []byte(`{}`)}); !errors.Is(err, ErrClosed) || c.session != nil {
		t.Errorf("after closing: %v", err)
	}
}

func TestASilentServerDoesNotStopAStart(t *testing.T) {
	var fault error
	r := New(Config{
		Servers:      map[string]Server{"silent": {Command: []string{"sleep", "600"}}},
		StartTimeout: 50 * time.Millisecond, OnFault: func(_ string, err error) { fault = err },
	})
	defer r.Close()
	if tools, err := r.Tools(t.Context()); err != nil || len(tools) > 0 || fault == nil {
		t.Fatalf("%v, %v, fault %v", tools, err, fault)
	}
}

func TestOnlyDeclaredDuplicatesMerge(t *testing.T) {
	got := survivors(map[string]Server{
		"a": {DedupKey: "x"}, "b": {DedupKey: "x", Preferred: true},
		"c": {DedupKey: "y"}, "d": {DedupKey: "y"},
		"e": {URL: "same"}, "f": {URL: "same"},
	})
	if slices.Sort(got); strings.Join(got, "") != "bcef" {
		t.Fatal(got)
	}
}
