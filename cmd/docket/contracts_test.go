package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/docket/policy/sandbox"
	"github.com/pelletier/go-toml/v2"
)

const artifacts = ".docket/workspace/"

// newFolder is a site with no repository and no mission.
func newFolder(t *testing.T) *site {
	s := newSite(t, "")
	s.expect(0, "rm", "-rf", ".git", "mission.toml", "log")
	return s
}

func (s *site) put(name, content string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(filepath.Join(s.repo, name)), 0o755))
	s.write(name, content)
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.repo, name))
	return string(content)
}

// instruct gives each protocol of method/manifest.toml a line of instructions.
func (s *site) instruct() {
	var manifest struct{ Protocols []struct{ Name string } }
	s.check(toml.Unmarshal([]byte(s.read("method/manifest.toml")), &manifest))
	for _, protocol := range manifest.Protocols {
		s.put("method/protocols/"+protocol.Name+"/PROTOCOL.md", "Do "+protocol.Name+".\n")
	}
}

// method sets the folder up with one protocol for each "NAME INPUT OUTPUT".
func (s *site) method(policy string, protocols ...string) {
	manifest, types := "name = 'm'\n", map[string]bool{}
	for _, protocol := range protocols {
		f := strings.Fields(protocol)
		manifest += fmt.Sprintf("[[protocols]]\nname = %q\nrequires = [%q]\nproduces = [%q]\ntrigger = { type = 'on_artifact', name = %[2]q }\n", f[0], f[1], f[2])
		types[f[1]], types[f[2]] = true, true
	}
	for name := range types {
		manifest += fmt.Sprintf("[[artifact_types]]\nname = %q\n", name)
		s.put("method/schemas/"+name+".schema.json", `{"type": "object", "required": ["v"], "properties": {"v": {"type": "integer"}}}`)
	}
	s.put("method/manifest.toml", manifest)
	s.instruct()
	s.expect(0, "docket", "init", "--methodology", "method/manifest.toml")
	s.write("mission.toml", s.read("mission.toml")+policy+"\n")
}

func (s *site) statuses(unit string) map[string][]string {
	s.Helper()
	args := []string{"docket", "state", "--json"}
	if unit != "" {
		args = append(args, "--work-unit", unit)
	}
	var envelope struct {
		Data struct {
			Protocols []struct{ Name, Status string }
		}
	}
	s.check(json.Unmarshal([]byte(s.expect(0, args...)), &envelope))
	statuses := map[string][]string{}
	for _, protocol := range envelope.Data.Protocols {
		statuses[protocol.Status] = append(statuses[protocol.Status], protocol.Name)
	}
	return statuses
}

// killOnce starts Docket, and kills it as soon as the file is there.
func (s *site) killOnce(file string, args ...string) {
	s.Helper()
	cmd, _ := s.background(append([]string{"docket"}, args...)...)
	s.eventually(file, func() bool { return s.read(file) != "" })
	s.check(cmd.Process.Kill())
	_ = cmd.Wait()
}

type scenarioFiles map[string]json.RawMessage

func (files scenarioFiles) write(s *site, dir string) {
	for name, value := range files {
		text := string(value)
		_ = json.Unmarshal(value, &text) // a string is the file's own text
		s.put(dir+name+".json", text)
	}
}

type scenarioStep struct {
	Write  scenarioFiles
	Delete string
	Expect *struct {
		Unit                    string `json:"work_unit"`
		Ready, Blocked, Waiting []string
	}
	Execute *struct {
		Protocol string
		Write    scenarioFiles
		OK       bool
	}
	ManifestError string `json:"expect_manifest_error"`
}

func TestReadinessScenarios(t *testing.T) {
	t.Parallel()
	var scenarios []struct {
		Name     string
		Manifest string `json:"manifest_toml"`
		Schemas  map[string]json.RawMessage
		Steps    []scenarioStep
	}
	data, err := os.ReadFile(sharedPath(t, "cases/contracts/scenarios.json"))
	if err != nil || json.Unmarshal(data, &scenarios) != nil || len(scenarios) == 0 {
		t.Fatalf("read the scenarios: %v", err)
	}
	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			s := newFolder(t)
			s.put("method/manifest.toml", scenario.Manifest)
			for name, schema := range scenario.Schemas {
				s.put("method/schemas/"+name+".schema.json", string(schema))
			}
			s.instruct()
			if word := scenario.Steps[0].ManifestError; word != "" {
				if out := s.expect(2, "docket", "init", "--methodology", "method/manifest.toml"); !strings.Contains(out, word) {
					t.Fatalf("the error does not say %q: %s", word, out)
				}
				return
			}
			s.expect(0, "docket", "init", "--methodology", "method/manifest.toml")
			for i, step := range scenario.Steps {
				step.play(s, i)
			}
		})
	}
}

func (step scenarioStep) play(s *site, i int) {
	step.Write.write(s, artifacts)
	if step.Delete != "" {
		s.expect(0, "rm", artifacts+step.Delete+".json")
	}
	if x := step.Execute; x != nil {
		from := fmt.Sprintf("outputs%d/", i)
		s.put(from+"none", "")
		x.Write.write(s, from)
		s.expect(map[bool]int{true: 0, false: 1}[x.OK], "docket", "step", "--agent-command", "--", "cp", "-R", from+".", artifacts)
		s.expect(0, "docket", "show", "last", "--output", x.Protocol)
	}
	if want := step.Expect; want != nil {
		got := s.statuses(want.Unit)
		for status, names := range map[string][]string{"ready": want.Ready, "blocked": want.Blocked, "waiting": want.Waiting} {
			if !slices.Equal(slices.Sorted(slices.Values(got[status])), slices.Sorted(slices.Values(names))) {
				s.Fatalf("step %d: %s should be %v, but the state is %v", i, status, names, got)
			}
		}
	}
}

func TestAnAgentReachesOnlyItsServerInEverySandbox(t *testing.T) {
	t.Parallel()
	for _, found := range append(sandbox.Survey(), sandbox.Finding{Name: sandbox.None, Works: true}) {
		t.Run(found.Name+" with a name that makes its path too long for the address of a socket", func(t *testing.T) {
			if t.Parallel(); !found.Works {
				unavailable(t, found.Problem)
			}
			s := newFolder(t)
			s.method("", "bake dough loaf")
			s.put(artifacts+"dough/a.json", `{"v": 1}`)
			s.put("script/bake/loaf/a.json", `{"v": 2}`)
			agent := `scripted-agent && ! cat "$0/ledger.db" && ! touch stray && ! touch .docket/stray`
			if found.Name == sandbox.None {
				agent = "scripted-agent"
			}
			s.expect(0, "docket", "run", "--sandbox", found.Name, "--agent-command", "--", "sh", "-c", agent, s.home)
			if got := s.read(artifacts + "loaf/a.json"); got != "{\n  \"v\": 2\n}\n" {
				t.Errorf("the loaf is %q", got)
			}
		})
	}
}

func TestIndependentProtocolsRunAtOnce(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	s.method("[budgets]\nstep_timeout = '20s'", "left seed left", "right seed right")
	s.put(artifacts+"seed/a.json", `{"v": 1}`)
	// Neither can end until the other has written its output.
	s.expect(0, "docket", "run", "--agent-command", "--", "sh", "-c", `cd .docket/workspace; mkdir $DOCKET_STEP; echo '{"v":1}' > $DOCKET_STEP/a.json
		until [ -f left/a.json ] && [ -f right/a.json ]; do sleep 0.01; done`)
}

func TestACrashRollsBackTheAgentAndSparesThePerson(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"repository", "folder"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newFolder(t)
			s.put("notes", "first\n")
			s.put("private", "untouched\n")
			if s.method(`write = ["**"]`, "bake dough loaf"); kind == "repository" {
				s.expect(0, "sh", "-ec", "git init -q; git add -A; git commit -qm base")
			}
			s.put(artifacts+"dough/a.json", `{"v": 1}`)
			s.killOnce(artifacts+"loaf/a.json", "run", "--approve", "--agent-command", "--", "sh", "-c",
				`echo baked >> log; sleep 0.3; mkdir -p .docket/workspace/loaf; echo '{"v":1}' > .docket/workspace/loaf/a.json; sleep 600`)
			time.Sleep(50 * time.Millisecond)
			s.write("notes", "mine\n")
			s.write("new", "mine too\n")
			s.expect(0, "docket", "run", "--settle", "retry", "--agent-command", "--", "sh", "-c", `echo baked >> log; echo '{"v":1}' > .docket/workspace/loaf/a.json`)
			if got := s.read("log") + s.read("notes") + s.read("new"); got != "baked\nmine\nmine too\n" {
				t.Errorf("the files hold %q", got)
			}
			if _, err := os.Stat(s.repo + "/.git"); (err == nil) != (kind == "repository") {
				t.Errorf(".git: %v", err)
			}
			if patch := s.expect(0, "docket", "diff", "last"); strings.Contains(patch, "untouched") || !strings.Contains(patch, "+baked") {
				t.Errorf("the patch is:\n%s", patch)
			}
			s.expect(0, "docket", "export", "last", "-o", "../run.zip")
			s.expect(0, "docket-verify", "../run.zip")
		})
	}
}

func TestOneInterruptStopsAtTheNextStep(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	s.method("", "bake dough loaf", "grill loaf toast")
	s.put(artifacts+"dough/a.json", `{"v": 1}`)
	s.put("script/bake/loaf/a.json", `{"v": 1}`)
	s.put("script/grill/toast/a.json", `{"v": 1}`)
	s.put("hold", "bake")
	cmd, _ := s.background("docket", "run", "--agent-command", "--", "scripted-agent")
	s.eventually("the loaf", func() bool { return s.read(artifacts+"loaf/a.json") != "" })
	s.check(cmd.Process.Signal(syscall.SIGINT))
	time.Sleep(200 * time.Millisecond)
	s.expect(0, "rm", "hold")
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || !slices.Equal(s.statuses("")["ready"], []string{"grill"}) {
		t.Fatalf("%v, with %v", cmd.ProcessState, s.statuses(""))
	}
	s.expect(0, "docket", "resume", "last")
}

func TestTheInspectorCanDeliver(t *testing.T) {
	t.Parallel()
	needPrograms(t, "mcp-inspector")
	s := newFolder(t)
	s.method("", "bake dough loaf")
	s.put(artifacts+"dough/a.json", `{"v": 1}`)
	inspect := func(mode string, says string, args ...string) {
		t.Helper()
		s.put("../server.sh", fmt.Sprintf("cd %q && DOCKET_HOME=%q exec docket mcp %s", s.repo, s.home, mode))
		if _, out := s.try(append([]string{"mcp-inspector", "--cli", "sh", s.repo + "/../server.sh", "--method"}, args...)...); !strings.Contains(out, says) {
			t.Fatalf("%v does not say %q:\n%s", args, says, out)
		}
	}
	inspect("--session", `"name": "advance"`, "tools/list")
	inspect("--session", "# Protocol: bake", "tools/call", "--tool-name", "next-protocol-context")
	inspect("--protocol bake", "required property 'v' is missing", "tools/call", "--tool-name", "loaf", "--tool-arg", "instance_id=a")
	if s.read(artifacts+"loaf/a.json") != "" {
		t.Fatal("an invalid loaf was written")
	}
	inspect("--protocol bake", "Produced loaf/a.json", "tools/call", "--tool-name", "loaf", "--tool-arg", "instance_id=a", "--tool-arg", "v=3")
	if got := s.statuses(""); len(got["ready"]) > 0 {
		t.Fatalf("after the delivery: %v", got)
	}
}
