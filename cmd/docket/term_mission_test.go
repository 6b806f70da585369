package main

import (
	"runtime"
	"strings"
	"testing"

	"example.com/docket/engine/agent/agenttest"
	"example.com/docket/policy/sandbox"
)

const asking = `policy = { commands = [["sh", "-c", "*"]], write = ["log"] }
[[steps]]
run = ["sh", "-c", "stty size </dev/tty; printf 'Name: '; read name; echo hello $name >log"]
`

func TestTerminalStep(t *testing.T) {
	t.Parallel()
	for _, found := range append(sandbox.Survey(), sandbox.Finding{Name: sandbox.None, Works: true}) {
		name := found.Name
		t.Run(name, func(t *testing.T) {
			if !found.Works {
				unavailable(t, found.Problem)
			}
			s := newSite(t, asking+`terminal = [{ wait_for = "40 120" }, { send = "Ada" }]`)
			if code, out := s.try("docket", "run", "--approve", "--sandbox", name); code != 0 {
				t.Fatal(out)
			}
			s.contains(s.expect(0, "docket", "diff", "last"), "+hello Ada")
			s.expect(0, "docket", "verify", "last")
		})
	}
}

func TestTerminalStepIsRecorded(t *testing.T) {
	t.Parallel()
	s := newSite(t, `policy = { commands = [["sh", "-c", "*"]] }
[[steps]]
name = "ask"
run = ["sh", "-c", "printf 'Name: '; read n; stty -echo; printf 'Word: '; read w; printf 'xone\\rd'"]
terminal = [{ send = "Ada" }, { wait_for = "Word:" }, { send = "hunter2" }]`)
	s.expect(0, "docket", "run", "--approve")
	cast := s.expect(0, "docket", "term", "cast", "last", "--step", "ask")
	if s.contains(cast, `"width":120`, `"i","Ada\r"`, "masked input"); strings.Contains(cast, "hunter2") {
		t.Error("a password was recorded")
	}
	s.expect(2, "docket", "term", "cast", "last", "--step", "other")
	bundle := t.TempDir() + "/run.zip"
	s.expect(0, "docket", "export", "last", "--output", bundle)
	s.contains(s.expect(0, "docket", "report", bundle), "screen", "dord: xone")
}

func TestTerminalStepFailsWithItsScript(t *testing.T) {
	t.Parallel()
	for _, script := range []string{`{ wait_for = "Age:", timeout = "200ms" }`, `{ send = "Ada" }, { wait_for = "Age:" }`} {
		s := newSite(t, asking+"terminal = ["+script+"]")
		s.contains(s.expect(1, "docket", "run", "--approve"), `"Age:" did not come`)
		s.expect(0, "docket", "verify", "last")
	}
}

func TestAnAgentDrivesATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t, `policy = { commands = [["bash", "--norc"], ["true"]], write = ["log"] }
steps = [{ name = "fix", agent = "main", prompt = "Go.", tools = ["terminal", "run_command"] }]`)
	m := s.provide("main", "openai", reply{Calls: []agenttest.Call{
		{Tool: "terminal_send", Arguments: `{"text":"early"}`},
		{Tool: "terminal_start", Arguments: `{"command":"python3"}`},
		{Tool: "terminal_start", Arguments: `{"command":"bash --norc"}`},
		{Tool: "terminal_send", Arguments: `{"text":"sleep 1; echo $((6*7))x | tee log"}`},
		{Tool: "terminal_send", Arguments: `{"text":"echo x >stray"}`},
		{Tool: "run_command", Arguments: `{"command":"true"}`},
		{Tool: "terminal_stop", Arguments: `{}`},
		{Tool: "terminal_start", Arguments: `{"command":"bash --norc"}`},
	}}, finished)
	s.expect(0, "docket", "run", "--approve")
	s.contains(lastRequest(m), "no terminal is open", "Refused: ", "42x", "was undone", "a terminal is open")
	if strings.Contains(lastRequest(m), ">>>") {
		t.Error("a program that policy does not allow was started")
	}
	if runtime.GOOS == "linux" {
		s.contains(lastRequest(m), "ended by: blocked")
	}
	if diff := s.expect(0, "docket", "diff", "last"); !strings.Contains(diff, "+42x") || strings.Contains(diff, "stray") {
		t.Error(diff)
	}
	s.expect(0, "docket", "verify", "last")
}

func TestAProgramDrivesATerminalOverMCP(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p realProgram) {
		s := newSite(t, p.mission("", `, tools = ["terminal"]`))
		s.write("try.sh", "printf 'Word: '; read word; echo $word >note; echo noted-$((6*7))\n")
		s.expect(0, "sh", "-ec", "git add -A; git commit -qm more")
		tools := strings.TrimSuffix(p.delegate, "delegate")
		m := p.script(s, uses(tools+"terminal_start", `{"command":"sh try.sh"}`), uses(tools+"terminal_send", `{"text":"right"}`), finished)
		s.expect(0, "docket", "run", "--approve")
		s.contains(lastRequest(m), "Word:", "noted-42")
		s.expect(0, "docket", "verify", "last")
	})
}
