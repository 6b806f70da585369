package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/engine/agent/hosted"
	"example.com/docket/engine/agent/pool"
)

type reply = agenttest.Reply

func member(name, url string) pool.Member {
	return pool.Member{Name: name, Start: func(context.Context) (agent.Agent, error) {
		return hosted.New(hosted.Config{API: hosted.OpenAI, Model: "m", BaseURL: url})
	}}
}

func Example() {
	busy, spare := agenttest.NewModel(reply{Status: 429, RetryAfter: "90"}), agenttest.NewModel(reply{Text: "Hello."})
	defer busy.Close()
	defer spare.Close()

	p := pool.New(pool.Config{
		Members: []pool.Member{member("busy", busy.URL), member("spare", spare.URL)},
		OnFailover: func(f pool.Failover) error {
			fmt.Println(f.Member, "rests for", f.Rest)
			return nil
		},
	})
	defer p.Close()
	reply, err := p.Turn(context.Background(), agent.Turn{Prompt: "Say hello."})
	fmt.Println(reply.Text, err)
	// Output:
	// busy rests for 1m30s
	// Hello. <nil>
}

func TestContract(t *testing.T) {
	agenttest.Contract(t, func(_ *testing.T, url string) agent.Agent {
		return pool.New(pool.Config{Members: []pool.Member{member("only", url)}})
	})
}

func TestFailover(t *testing.T) {
	quota := reply{Status: 429, Body: `{"error":{"code":"insufficient_quota"}}`}
	for name, c := range map[string]struct {
		failure reply
		// Who answers the turn that fails, and turns after 29 s, 31 s, 6 min and 25 h.
		want string
	}{
		"rate":                   {reply{Status: 429}, "b b b a a"},
		"a stated wait is held":  {reply{Status: 429, RetryAfter: "1"}, "b b a a a"},
		"and bounded":            {reply{Status: 503, RetryAfter: "999999"}, "b b b b a"},
		"quota":                  {quota, "b b b b a"},
		"authentication retires": {reply{Status: 401}, "b b b b b"},
		"a bad request is ours":  {reply{Status: 400}, "error a a a a"},
		"no replay after output": {reply{Text: "half", Cut: true}, "error b b a a"},
	} {
		failed := false
		a := agenttest.NewModelFunc(func(agenttest.Request) reply {
			if failed {
				return reply{Text: "a"}
			}
			failed = true
			return c.failure
		})
		b := agenttest.NewModelFunc(func(agenttest.Request) reply { return reply{Text: "b"} })
		var since time.Duration
		health := &pool.Health{Now: func() time.Time { return time.Unix(0, 0).Add(since) }}
		p := pool.New(pool.Config{Members: []pool.Member{member("a", a.URL), member("b", b.URL)}, Health: health})
		var got []string
		for _, since = range []time.Duration{0, 29 * time.Second, 31 * time.Second, 6 * time.Minute, 25 * time.Hour} {
			reply, err := p.Turn(t.Context(), agent.Turn{Prompt: "go"})
			if err != nil {
				reply.Text = "error"
			}
			got = append(got, reply.Text)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
		a.Close()
		b.Close()
	}
}

func TestEveryReasonIsGiven(t *testing.T) {
	m := agenttest.NewModel(reply{Status: 402})
	defer m.Close()
	broken := pool.Member{Name: "broken", Start: func(context.Context) (agent.Agent, error) { return nil, errors.New("not installed") }}
	_, err := pool.New(pool.Config{Members: []pool.Member{broken, member("unpaid", m.URL)}}).Turn(t.Context(), agent.Turn{Prompt: "go"})
	if err == nil || !strings.Contains(err.Error(), "broken (unavailable): not installed; unpaid (payment)") {
		t.Fatal(err)
	}
}
