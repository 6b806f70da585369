package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// scriptedAgent starts its MCP server as runa's adapters do, and delivers the files
// script/STEP/TYPE/ID.json. A folder STEP+WORD is used instead if the prompt holds WORD.
// It then waits for as long as the file hold names its step.
func scriptedAgent() {
	must := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	var config struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	must(json.Unmarshal([]byte(os.Getenv("RUNA_MCP_CONFIG")), &config))
	server := exec.Command(config.Command, config.Args...)
	for name, value := range config.Env {
		server.Env = append(server.Env, name+"="+value)
	}
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "scripted"}, nil).Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	must(err)
	call := func(tool string, arguments map[string]any) string {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		must(err)
		answer := result.Content[0].(*mcp.TextContent).Text
		if result.IsError {
			must(fmt.Errorf("%s: %s", tool, answer))
		}
		return answer
	}
	prompt, err := io.ReadAll(os.Stdin)
	must(err)
	tick := config.Args[1] == "--session"
	if tick {
		prompt = []byte(call("next-protocol-context", nil))
	}
	step := regexp.MustCompile(`# Protocol: ([\w-]+)`).FindStringSubmatch(string(prompt))[1]
	dir := "script/" + step
	variants, _ := filepath.Glob(dir + "+*")
	for _, variant := range variants {
		if _, word, _ := strings.Cut(variant, "+"); strings.Contains(string(prompt), word) {
			dir = variant
		}
	}
	files, _ := filepath.Glob(dir + "/*/*.json")
	for _, file := range files {
		var fields map[string]any
		content, err := os.ReadFile(file)
		must(err)
		must(json.Unmarshal(content, &fields))
		fields["instance_id"] = strings.TrimSuffix(filepath.Base(file), ".json")
		fmt.Println(call(filepath.Base(filepath.Dir(file)), fields))
	}
	if tick {
		call("advance", nil)
		receipt, err := os.ReadFile(os.Getenv("RUNA_SESSION_ADVANCE_RECEIPT"))
		must(err)
		fmt.Print(string(receipt))
	}
	for held, _ := os.ReadFile("hold"); string(held) == step; held, _ = os.ReadFile("hold") {
		time.Sleep(10 * time.Millisecond)
	}
	must(session.Close())
}

// borrow sets a folder up with a scratch copy of another project's methodology.
func borrow(t *testing.T, name string) *site {
	source := sharedPath(t, "outside/"+name)
	s := newFolder(t)
	s.check(os.CopyFS(s.repo+"/method", os.DirFS(source)))
	s.instruct()
	if out := s.expect(0, "docket", "init", "--methodology", "method/manifest.toml"); strings.Contains(out, "warning") {
		t.Fatal(out)
	}
	return s
}

// prove requires these attempts, in order, and a bundle that verifies.
func (s *site) prove(attempts string) {
	s.Helper()
	var got []string
	for _, match := range regexp.MustCompile(`attempt \d+, step "(.*?)"`).FindAllStringSubmatch(s.expect(0, "docket", "events", "last"), -1) {
		got = append(got, match[1])
	}
	if strings.Join(got, " ") != attempts {
		s.Errorf("the attempts were %v", got)
	}
	s.expect(0, "docket", "export", "last", "--withhold", "-o", "../run.zip")
	s.expect(0, "docket-verify", "../run.zip")
	s.expect(0, "docket", "verify", "--all")
	s.expect(0, "docket", "report", "last", "--format", "md")
}

func TestGazetteFromBriefToIssue(t *testing.T) {
	t.Parallel()
	s := borrow(t, "gazette")
	s.check(os.CopyFS(s.repo+"/"+artifacts+"brief", os.DirFS(s.repo+"/method/example/brief")))
	for output, step := range map[string]string{
		"beat": "survey", "dispatch": "report", "lineup": "edit", "draft": "write", "grounding": "factcheck", "issue": "publish", "ledger": "publish",
	} {
		s.check(os.CopyFS(s.repo+"/script/"+step+"/"+output, os.DirFS(s.repo+"/method/example/"+output)))
	}
	s.put("hold", "edit")
	s.killOnce(artifacts+"lineup/weforge-001.json", "run", "--agent-command", "--", "scripted-agent")
	s.expect(3, "docket", "export", "last", "-o", "../run.zip")
	s.expect(0, "rm", "hold")
	s.expect(0, "docket", "resume", "last", "--settle", "retry")
	if s.read(artifacts+"issue/weforge-001.json") == "" {
		t.Error("there is no issue")
	}
	s.prove("survey report edit edit write factcheck publish")
}

func TestGroundworkThroughARevisionToApproval(t *testing.T) {
	t.Parallel()
	s := borrow(t, "groundwork")
	s.put(artifacts+"intent/i.json", `{"description": "Greet people.", "source": "a test"}`)
	const unit = `{"title": "t", "description": "d", "acceptance_criteria": ["greets"]}`
	const proposal = `{"branch": "topic/greet", "commit": "abc", "base": "main", "handle": {"id": "1", "display": "#1"}, `
	const review = `{"reviewer": "r", "reviewed_at": "2027-01-01T00:00:00Z", `
	for name, content := range map[string]string{
		"survey/requirements/r":     `{"scope": "s", "functional_requirements": ["greets"]}`,
		"decompose/work-unit/greet": unit,
		"decompose/work-unit/wave":  unit,
		"define/contract/c": `{"title": "t", "criteria": [{"id": "a", "dimension": "behavior", "acceptance_criterion": "greets", "statement": "s",
			"hollow_delivery": "h", "check_kind": "executable", "check": "c"}]}`,
		"plan/implementation-plan/p": `{"behavior_form": "scenario", "summary": "s", "design_decisions": [{"decision": "d", "rationale": "r"}],
			"affected_files": ["f"], "behavior_mapping": [{"scenario": "s", "steps": ["s"]}]}`,
		"implement/test-evidence/e": `{"behavior_form": "scenario", "evidence": [{"scenario": "s", "result": "pass", "command": "c", "output_summary": "o"}]}`,
		"verify/completion-evidence/e": `{"results": [{"criterion_id": "a", "result": "pass", "evidence": {"summary": "s", "attestation": {"reviewer": "r", "finding": "f"}}}],
			"documentation": {"updated": [], "verified_accurate": [], "follow_up_work_units": []}}`,
		"submit/change-proposal/p":         proposal + `"summary": "first", "version": 1}`,
		"review/change-needs-revision/n":   review + `"against_version": 1, "findings": [{"observation": "TYPO", "classification": "blocking"}]}`,
		"submit+TYPO/change-proposal/p":    proposal + `"summary": "REVISED", "version": 2}`,
		"review+REVISED/change-approved/a": review + `"against_version": 2, "findings": []}`,
		"land/completion-record/r":         `{"criterion_summary": "s", "gaps": [], "merge_reference": "abc", "documentation_status": "ok"}`,
	} {
		s.put("script/"+name+".json", content)
	}
	agent := []string{"--agent-command", "--", "scripted-agent"}
	docket := func(code int, args ...string) string {
		return s.expect(code, append(append([]string{"docket"}, args...), agent...)...)
	}
	docket(0, "run")
	if out := docket(2, "run", "--work-unit", "gret"); !strings.Contains(out, "greet, wave") {
		t.Errorf("an unknown unit: %s", out)
	}
	docket(0, "go", "--work-unit", "greet")
	s.put("hold", "review")
	s.killOnce(artifacts+"change-needs-revision/n.json", append([]string{"run", "--work-unit", "greet"}, agent...)...)
	s.expect(0, "rm", "hold")
	s.expect(0, "docket", "resume", "last", "--settle", "retry")
	if !strings.Contains(s.read(artifacts+"completion-record/r.json"), `"work_unit": "greet"`) {
		t.Error("the unit has no completion record")
	}
	s.prove("survey decompose define plan implement verify submit review review submit review land")

	// Another unit neither reopens this one, nor may take its files.
	s.put(artifacts+"work-unit/wave.json", strings.Replace(unit, `"t"`, `"other"`, 1))
	if ready := s.statuses("greet")["ready"]; ready != nil {
		t.Errorf("%v were reopened", ready)
	}
	if out := docket(1, "step", "--work-unit", "wave"); !strings.Contains(out, `contract/c.json belongs to work unit "greet"`) {
		t.Errorf("the other unit's delivery: %s", out)
	}
}
