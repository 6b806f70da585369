package missions

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
)

// head takes lines 1 to 4.
const head = "version = 1\nname = 'm'\n[policy]\ncommands = [['true'], ['go', '**']]\n"

const everyKey = `version = 1
name = "café"
goal = """
Two
lines"""
repository = "../other"
base = "main"
workspace = "worktree"
exclusive = true
carry = ["./node_modules/"]
outputs = ["dist/"]

[policy]
commands = [["go", "**"]]
scripts = { "./b.sh" = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" }
write = ["src", "!*_test.go"]
read = ["~/my data"]
env = ["CI"]
secrets = ["TOKEN"]
network = []

[budgets]
max_steps = 9
max_repairs = 0
max_duration = "1d"
step_timeout = "1m"
max_output_bytes = 1_000
max_write_bytes = 0x10
max_tokens = 3
max_tool_calls = 4
max_tool_turns = 5

[[setup]]
run = ["go", "mod", "download"]
network = ["*"]
secrets = ["PROXY"]
repeatable = true

[[steps]]
write = { path = "./src//a.txt", content = "a\r\n" }

[[steps]]
run = ["go", "vet"]
after = []
read_only = true
timeout = "1.5s"

[[steps]]
name = "ask"
approval = "Ship?"
approvers = ["ann"]
expires = "2h"

[[checks]]
run = ["go", "test"]
secrets = []
`

func mustParse(t testing.TB, name, text string) *Plan {
	t.Helper()
	p, err := Parse(name, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// wantFault demands exactly one fault, so that one slip never gives a cascade.
func wantFault(t *testing.T, name, text string, line int, phrase string) {
	t.Helper()
	_, err := Parse(name, []byte(text))
	e, ok := errors.AsType[*Error](err)
	if !ok || len(e.Faults) != 1 || e.Faults[0].Line != line || e.Hint() == "" || !strings.Contains(e.Error()+"\n"+e.Hint(), phrase) {
		t.Errorf("%.300s\nwant line %d, %q\n got %#v", text, line, phrase, err)
	}
}

func TestEveryKeyReachesThePlan(t *testing.T) {
	p := mustParse(t, "mission.toml", everyKey)
	want := `{"name":"café","goal":"Two\nlines","repository":"../other","base":"main","workspace":"worktree","exclusive":true,` +
		`"carry":["node_modules"],"outputs":["dist/**"],"policy":{"commands":[["go","**"]],"scripts":{"b.sh":"` + strings.Repeat("a", 64) + `"},` +
		`"write":["src","!*_test.go"],"read":["~/my data"],"env":["CI"],"secrets":["TOKEN"]},` +
		`"budgets":{"max_steps":9,"max_repairs":0,"max_duration_ms":86400000,"step_timeout_ms":60000,"max_output_bytes":1000,"max_write_bytes":16,"max_tokens":3,"max_tool_calls":4,"max_tool_turns":5},` +
		`"setup":[{"name":"go-mod","run":["go","mod","download"],"repeatable":true,"network":["*"],"secrets":["PROXY"]}],` +
		`"steps":[{"name":"write-a.txt","write":{"path":"src/a.txt","content":"a\r\n"}},` +
		`{"name":"go-vet","run":["go","vet"],"read_only":true,"timeout_ms":1500,"secrets":["TOKEN"]},` +
		`{"name":"ask","after":["go-vet"],"approval":{"question":"Ship?","approvers":["ann"],"expires_ms":7200000}}],` +
		`"checks":[{"name":"go-test","run":["go","test"]}]}`
	if got := string(p.Encode()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	grants := []string{
		"write src (except *_test.go)", `read "~/my data" on this machine`, "use the variables CI", "use the secrets TOKEN",
		`use the secrets PROXY in setup "go-mod"`, `use the network in setup "go-mod"`,
	}
	if !slices.Equal(p.Grants(), grants) || !slices.Equal(p.SecretNames(), []string{"PROXY", "TOKEN"}) {
		t.Errorf("grants %q, secrets %q", p.Grants(), p.SecretNames())
	}
}

func TestDefaults(t *testing.T) {
	p := mustParse(t, "m.toml", head+"[[steps]]\nrun = ['true']\n[[steps]]\nrun = ['true']\n[[steps]]\nname = 'true'\nrun = ['true']")
	if want := (Budgets{MaxSteps: 3, MaxRepairs: 2, StepTimeoutMS: 3_600_000, MaxOutputBytes: 1 << 20, MaxWriteBytes: 1 << 30}); p.Budgets != want {
		t.Errorf("budgets %+v", p.Budgets)
	}
	if p.Steps[0].Name != "true-1" || p.Steps[2].After[0] != "true-2" || p.Workspace != Worktree || p.Grants() != nil {
		t.Errorf("%s grants %q", p.Encode(), p.Grants())
	}
}

func TestHowAFileIsSavedMakesNoDifference(t *testing.T) {
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	for i, text := range []string{crlf, "\ufeff" + everyKey, little, big} {
		if mustParse(t, "m.toml", text).Digest() != mustParse(t, "m.toml", everyKey).Digest() {
			t.Errorf("form %d has another digest", i)
		}
	}
}

func TestFaults(t *testing.T) {
	const step, check = "[[steps]]\nrun = ['true']\n", "\n[[checks]]\nrun = ['true']\n"
	top := func(line string) string { return line + "\n" + head + check }
	for _, c := range []struct {
		text   string
		line   int
		phrase string
	}{
		{head, 0, "no steps and no checks"},
		{head[12:] + check, 0, "version is missing"},
		{"version = 2\nnovelty = 1", 1, `unknown mission version "2"`},
		{top("goal = 'caf\xe9'"), 1, "not UTF-8"},
		{top("goal = “x”"), 1, "straight quotes"},
		{top("```toml"), 1, "Markdown fence"},
		{strings.ReplaceAll(head, "\n", "\r"), 1, "CR alone"},
		{top("name = 'n'"), 3, "name is set twice"},
		{top("workspace = 'inplace'"), 1, `"in-place"`},
		{top("base = 'v1'\nworkspace = 'in-place'"), 1, "cannot have a base"},
		{top("base = '--all'"), 1, "not a git revision"},
		{top("exclusive = 'yes'"), 1, "true or false"},
		{top("carry = 'node_modules'"), 1, `write ["node_modules"]`},
		{top("carry = ['a',\n'../b']"), 2, "leave the repository"},
		{top("outputs = ['dist/[']"), 1, "not a valid pattern"},
		{top("network = ['*']"), 1, "belongs under [policy]"},
		{strings.Replace(head, "policy", "polcy", 1) + check, 3, `did you mean "policy"?`},
		{strings.Replace(head, "commands", "Commands", 1) + check, 4, `did you mean "commands"?`},
		{head[:32] + "commands = ['go test', 'true']" + check, 4, `write [["go", "test"], ["true"]]`},
		{head[:32] + "commands = [['true'],\n['a', '**', 'b']]" + check, 5, "must come last"},
		{head + "outputs = ['a']" + check, 5, "at the top of the file"},
		{head + "write = ['/etc']" + check, 5, "absolute"},
		{head + "read = ['data']" + check, 5, "full path"},
		{head + "scripts = { 'a.sh' = 'abc' }" + check, 5, "sha256sum a.sh"},
		{head + "scripts = { a.sh = 'abc' }" + check, 5, "path in quotes"},
		{head + "env = ['A-B']" + check, 5, "not a variable name"},
		{head + "env = ['DOCKET_SIGNING_KEYS']" + check, 5, "cannot be passed in"},
		{head + "secrets = ['A=hunter2']" + check, 5, "gives \"A\" a value\n"},
		{head + "network = ['https://example.com']" + check, 5, "leave out the scheme"},
		{head + "network = ['*', 'example.com']" + check, 5, "stands beside"},
		{head + "forge = ['read']" + check, 5, "not supported by this version"},
		{head + "[budgets]\nmax_output_bytes = 16777217" + check, 6, "from 1 to 16777216"},
		{head + "[budgets]\nmax_steps = 99999999999999999999" + check, 6, "out of range"},
		{head + "[steps]\nrun = ['true']", 5, "[[steps]], in double brackets"},
		{head + "[[step]]\nrun = ['true']", 5, `did you mean "steps"?`},
		{head + "[[steps]]\nname = 'a'", 5, "does nothing"},
		{head + "[[steps]]\nrun = 'go test'", 6, `write ["go", "test"]`},
		{head + "[[steps]]\nrun = ['go', 1]", 6, `write "1"`},
		{head + "[[steps]]\nrun = ['go'\n'test']", 7, "missing comma"},
		{head + "[[steps]]\ncommand = ['true']", 6, `did you mean "run"?`},
		{head + "[[steps]]\nagent = 'claude'", 5, "has no prompt"},
		{head + "[[steps]]\nprompt = 'Go.'", 5, "has no agent"},
		{head + "[[steps]]\nagent = 'a'\nprompt = 'Go.'\ntools = ['fly']", 8, "unknown tool"},
		{head + "[[steps]]\nrun = ['git', 'push']", 6, `add ["git", "push"] to policy.commands`},
		{head + "[[steps]]\nwrite = { path = 'a' }", 6, "content is missing"},
		{head + "[[steps]]\nwrite = ['src']", 6, "policy.write"},
		{head + "[[steps]]\nwrite = { path = 'a/../b', content = '' }", 6, "leave the repository"},
		{head + "[[steps]]\nwrite = { path = '.git/config', content = '' }", 6, "never writable"},
		{head + "[[steps]]\nwrite = { path = 'a', content = '' }\nread_only = true", 7, "cannot be read_only"},
		{head + "[[steps]]\napproval = 'Ok?'\ntimeout = '1h'", 7, "takes expires"},
		{head + "[[steps]]\napproval = 'Ok?'\napprovers = []", 7, "approvers is empty"},
		{head + step + "approval = 'Ok?'", 5, "more than one action"},
		{head + step + "timeout = 30", 7, `write "30s"`},
		{head + step + "timout = '3s'", 7, `did you mean "timeout"?`},
		{head + step + "name = \"a\\nb\"", 7, "unusable name"},
		{head + step + "name = 'a'\n" + step + "name = 'a'", 10, "earlier step"},
		{head + step + "name = 'build'\n" + step + "after = ['biuld']", 10, `did you mean "build"?`},
		{head + step + "name = 'a'\nafter = ['b']\n" + step + "name = 'b'", 8, `"a" after "b" after "a"`},
		{head + check + "after = ['x']", 8, "does not apply"},
		{head + check + "read_only = true", 8, "does not apply"},
		{strings.Repeat("#", MaxFileBytes+1), 0, "larger than 16 MiB"},
		{manySteps(MaxSteps + 1), 5, "the limit is 100000"},
	} {
		wantFault(t, "m.toml", c.text, c.line, c.phrase)
	}
}

func TestFaultsComeTogetherInLineOrder(t *testing.T) {
	_, err := Parse("m.toml", []byte(head+"[[steps]]\nrun = ['ls']\n[[steps]]\nrun = ['true']\ntimout = '1s'"))
	want := "m.toml:6: step \"ls\": ls is not in the allowlist\nm.toml:9: unknown key \"timout\" in steps (nearest: \"timeout\")"
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestWarnings(t *testing.T) {
	p := mustParse(t, "m.toml", head+"[budgets]\nmax_steps = 1\n[[steps]]\nwrite = { path = 'a', content = '' }\n[[steps]]\nrun = ['go', 'vet', '&&', 'ls']")
	got := strings.Join(p.Warnings(), "\n")
	for _, phrase := range []string{"any program", "allows 1 of the 2 steps", `add "a" to policy.write`, `passes "&&"`} {
		if !strings.Contains(got, phrase) {
			t.Errorf("no %q in %s", phrase, got)
		}
	}
}

func TestValidateRefusesDamagedPlans(t *testing.T) {
	for phrase, damage := range map[string]func(*Plan){
		"unknown workspace": func(p *Plan) { p.Workspace = "" },
		"step_timeout":      func(p *Plan) { p.Budgets.StepTimeoutMS = 0 },
		"timeout":           func(p *Plan) { p.Steps[1].TimeoutMS = -1 },
		"expires":           func(p *Plan) { p.Steps[2].Approval.ExpiresMS = 1 << 62 },
		"runs nothing":      func(p *Plan) { p.Checks[0] = p.Steps[0] },
		"does not apply":    func(p *Plan) { p.Setup[0].After = []string{"ask"} },
		"cycle":             func(p *Plan) { p.Steps[0].After = []string{p.Steps[0].Name} },
		"alternatives":      func(p *Plan) { p.Policy.Write[0] = strings.Repeat("{a,b}", 40) },
	} {
		p := mustParse(t, "m.toml", everyKey)
		if damage(p); p.Validate() == nil || !strings.Contains(p.Validate().Error(), phrase) {
			t.Errorf("%s: %v", phrase, p.Validate())
		}
	}
}

// fuzzLoader demands a fault with a hint, or a plan that survives being pinned.
func fuzzLoader(f *testing.F, name string, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse(name, data)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Faults[0].File != name || e.Hint() == "" {
				t.Fatalf("%#v", err)
			}
			return
		}
		var pinned Plan
		if err := json.Unmarshal(p.Encode(), &pinned); err != nil || !reflect.DeepEqual(&pinned, p) {
			t.Fatalf("%#v came back as %#v, %v", p, pinned, err)
		}
		for _, step := range slices.Concat(p.Setup, p.Steps, p.Checks) {
			if step.Run != nil && p.Policy.AllowCommand(step.Run) != nil {
				t.Fatalf("%q loaded but is not allowed", step.Run)
			}
		}
		_, _ = p.Grants(), p.Warnings()
	})
}

func FuzzTOML(f *testing.F) { fuzzLoader(f, "m.toml", everyKey, manySteps(3)) }

func manySteps(n int) string {
	text := []byte(head)
	for i := range n {
		text = fmt.Appendf(text, "[[steps]]\nname = \"step-%d\"\nrun = [\"true\"]\nread_only = true\n", i)
	}
	return string(text)
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1, 10_000, MaxSteps} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for text := manySteps(n); b.Loop(); {
				mustParse(b, "m.toml", text)
			}
		})
	}
}
