package engine_test

import (
	"strings"
	"testing"

	"example.com/docket/engine/event"
	"example.com/docket/policy/shell"
)

func TestApplyHoldsAProgramToThePolicy(t *testing.T) {
	type history = []event.Payload
	launched := &event.ProgramLaunched{Attempt: 1, Agent: "claude", Dir: "/repo", Hosts: []string{"vendor.test"}, Recorded: true}
	call := func(command string, verdict event.Verdict) event.Payload {
		return &event.CallObserved{Attempt: 1, Tool: "Bash", Command: command, Verdict: verdict}
	}
	connect := func(host string, allowed bool) event.Payload {
		return &event.ConnectionRequested{Attempt: 1, Host: host, Port: "443", Allowed: allowed}
	}
	success := &event.AttemptFinished{Attempt: 1, Result: event.Succeeded}
	for want, events := range map[string]history{
		"": {launched, call("ls -l", event.Allow), call("ls", ""), call("rm -r .", event.Deny),
			connect("listed.test", true), connect("vendor.test", true), connect("other.test", false), success},
		"launched no program":     {call("ls", event.Allow)},
		"not in the allowlist":    {launched, call("uname", event.Allow)},
		"without leave":           {launched, call("uname", ""), call("ls", ""), success},
		"cannot be checked":       {launched, call("ls "+strings.Repeat("a", shell.MaxCommandBytes), event.Allow)},
		"no place in an attempt":  {launched, call("ls", event.Ask)},
		"not in the network list": {connect("vendor.test", true)},
		"has no open intent":      {success, connect("listed.test", true)},
	} {
		m := newSim(t, "policy = { commands = [['ls', '**']], network = ['listed.test'] }\nsteps = [{ name = 'fix', agent = 'claude', prompt = 'Fix it.' }]")
		m.must(toIntent(m, "fix"))
		for _, p := range events[:len(events)-1] {
			m.must(p)
		}
		if err := m.try(events[len(events)-1]); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
