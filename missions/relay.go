package missions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/docket/missions/document"
)

// Relay's own limits.
const (
	relayMaxFileBytes    = 1 << 20
	relayMaxGoalBytes    = 64 << 10
	relayMaxCommandBytes = 16 << 10
	relayMaxBudgetBytes  = 8 << 20
	relayTimeoutMS       = 120_000
	relayMaxTimeoutMS    = 600_000
)

// relayFile is a Relay mission. schemas/relay-mission.schema.json describes the same keys.
type relayFile struct {
	Version        string            `key:"version,required" hint:"write \"version\": \"1.0.0\""`
	Name           string            `key:"name,required"`
	Goal           string            `key:"goal,required"`
	Repository     string            `key:"repository,required" hint:"write the path of a git checkout, such as \".\""`
	Actions        []relayAction     `key:"actions,required" hint:"write a list of write_file and run_command actions; it may be []"`
	WorkspaceMode  string            `key:"workspace_mode"`
	StartingCommit string            `key:"starting_commit"`
	AllowWrites    bool              `key:"allow_writes"`
	Approval       relayApproval     `key:"approval"`
	Criteria       []string          `key:"acceptance_criteria"`
	Programs       []string          `key:"allowed_commands"`
	Scripts        map[string]string `key:"allowed_script_hashes"`
	Budgets        relayBudgets      `key:"budgets"`
	ToolMode       string            `key:"agent_tool_mode"`
	Tools          []relayTool       `key:"agent_tools"`
	ToolAllowlist  []string          `key:"agent_tool_allowlist"`
	Provider       string            `key:"provider"`
	Model          string            `key:"model"`
	// These name Relay's records, and change no action.
	ID       string `key:"id"`
	Workflow string `key:"workflow"`
}

type relayApproval struct {
	Approved bool   `key:"approved"`
	Actor    string `key:"actor"`
	Reason   string `key:"reason"`
}

type relayBudgets struct {
	MaxSteps       int   `key:"max_steps"`
	MaxRepairs     int   `key:"max_repairs"`
	MaxTokens      int64 `key:"max_tokens"`
	MaxToolCalls   int   `key:"max_tool_calls"`
	MaxToolTurns   int   `key:"max_tool_turns"`
	MaxOutputBytes int64 `key:"max_output_bytes"`
	MaxWriteBytes  int64 `key:"max_write_bytes"`
}

type relayAction struct {
	Type string `key:"type,required" hint:"write \"write_file\" or \"run_command\""`
	relayInput
}

type relayTool struct {
	Name  string     `key:"name,required"`
	Input relayInput `key:"input"`
}

type relayInput struct {
	Path      string  `key:"path"`
	Content   *string `key:"content"`
	Command   string  `key:"command"`
	TimeoutMS *int64  `key:"timeout_ms"`
}

type relayLoader struct {
	*loader
	file relayFile
	plan *Plan
}

func (l *loader) compileRelay() *Plan {
	if l.doc.Size() > relayMaxFileBytes {
		l.add(nil, "a mission.toml may be larger", "a Relay mission is at most %d MiB", relayMaxFileBytes>>20)
		return nil
	}
	if version := l.doc.Text(key{"version"}); version != "" && version != "1.0.0" && version != "0.1.0" {
		l.add(key{"version"}, `JSON missions are Relay's: write "version": "1.0.0", or write a mission.toml`, "unknown Relay mission version %s", document.Show(version))
		return nil
	}
	r := relayLoader{loader: l, file: relayFile{
		WorkspaceMode: "provided",
		ToolMode:      "declared",
		Programs:      []string{"git", "kujo"},
		Budgets:       relayBudgets{MaxSteps: 8, MaxRepairs: 1, MaxTokens: 4000, MaxToolCalls: 4, MaxToolTurns: 2, MaxOutputBytes: 1 << 20, MaxWriteBytes: 1 << 20},
	}}
	l.doc.IgnoreUnknown = true
	l.doc.Decode(&r.file)
	f := &r.file
	r.plan = &Plan{
		Name: l.name(f.Name), Goal: f.Goal, Repository: f.Repository,
		Budgets: r.budgets(),
		Claims:  Claims{Approved: f.Approval.Approved, Actor: f.Approval.Actor, Reason: f.Approval.Reason, Criteria: append([]string(nil), f.Criteria...)},
	}
	r.plan.Policy.Scripts = l.scripts(key{"allowed_script_hashes"}, f.Scripts)
	r.checkLimits()
	r.checkToolMode()
	r.setWorkspace()
	r.setWrites()
	r.addSteps()
	return r.plan
}

func (r *relayLoader) budgets() Budgets {
	b := r.file.Budgets
	at := func(name string) key { return key{"budgets", name} }
	r.checkRange(at("max_steps"), int64(b.MaxSteps), 0, maxCount)
	r.checkRange(at("max_repairs"), int64(b.MaxRepairs), 0, 4)
	r.checkRange(at("max_tokens"), b.MaxTokens, 1, 65536)
	r.checkRange(at("max_tool_calls"), int64(b.MaxToolCalls), 1, 16)
	r.checkRange(at("max_tool_turns"), int64(b.MaxToolTurns), 1, 4)
	r.checkRange(at("max_output_bytes"), b.MaxOutputBytes, 1, relayMaxBudgetBytes)
	r.checkRange(at("max_write_bytes"), b.MaxWriteBytes, 1, relayMaxBudgetBytes)
	return Budgets{
		// Relay counts actions alone, but here its tools are steps too.
		MaxSteps:   min(b.MaxSteps+len(r.file.Tools), maxCount),
		MaxRepairs: b.MaxRepairs, StepTimeoutMS: relayTimeoutMS,
		MaxOutputBytes: b.MaxOutputBytes, MaxWriteBytes: b.MaxWriteBytes,
		MaxTokens: b.MaxTokens, MaxToolCalls: b.MaxToolCalls, MaxToolTurns: b.MaxToolTurns,
	}
}

func (r *relayLoader) checkLimits() {
	f := &r.file
	for _, limit := range []struct {
		name, unit string
		n, most    int
	}{
		{"goal", "bytes", len(f.Goal), relayMaxGoalBytes},
		{"id", "characters", utf8.RuneCountInString(f.ID), MaxNameLength},
		{"actions", "entries", len(f.Actions), 32},
		{"agent_tools", "entries", len(f.Tools), 16},
		{"acceptance_criteria", "entries", len(f.Criteria), 64},
		{"allowed_commands", "entries", len(f.Programs), 16},
		{"allowed_script_hashes", "entries", len(f.Scripts), 16},
	} {
		if limit.n > limit.most {
			r.add(key{limit.name}, "shorten it, or write a mission.toml, whose limits are higher", "%s has %d %s; Relay's limit is %d", limit.name, limit.n, limit.unit, limit.most)
		}
	}
	if strings.TrimSpace(f.Goal) == "" {
		r.add(key{"goal"}, "say what the mission is for", "goal is empty")
	}
	if strings.TrimSpace(f.Repository) == "" {
		r.add(key{"repository"}, `write the path of a git checkout, such as "."`, "repository is empty")
	}
}

func (r *relayLoader) checkToolMode() {
	const hint = `list the calls in agent_tools, with "agent_tool_mode": "declared"`
	switch mode := r.file.ToolMode; {
	case mode == "provider" && (len(r.file.ToolAllowlist) == 0 || len(r.file.Tools) > 0):
		r.add(key{"agent_tool_mode"}, "list the tools in agent_tool_allowlist, and remove agent_tools", `agent_tool_mode "provider" needs agent_tool_allowlist, and no agent_tools`)
	case mode == "provider":
	case mode != "declared":
		r.add(key{"agent_tool_mode"}, hint, "unknown agent_tool_mode %s", document.Show(mode))
	case len(r.file.ToolAllowlist) > 0:
		r.add(key{"agent_tool_allowlist"}, "remove it, and list the calls in agent_tools", `agent_tool_allowlist is for agent_tool_mode "provider" only`)
	}
}

func (r *relayLoader) setWorkspace() {
	switch mode := r.file.WorkspaceMode; mode {
	case "provided":
		r.plan.Workspace = InPlace
	case "worktree":
		r.plan.Workspace = Worktree
		r.plan.Base = r.revision(key{"starting_commit"}, r.file.StartingCommit)
	default:
		r.add(key{"workspace_mode"}, `write "provided" or "worktree"`, "unknown workspace_mode %s", document.Show(mode))
	}
}

func (r *relayLoader) setWrites() {
	if !r.file.AllowWrites {
		return
	}
	if !r.file.Approval.Approved && r.doc.Sound(key{"approval", "approved"}) {
		r.add(key{"allow_writes"}, `add "approval": {"approved": true, "actor": "...", "reason": "..."}, or turn allow_writes off`,
			"allow_writes needs approval, and the mission does not say that it is approved")
	}
	r.plan.Policy.Write = relayWritable()
}

// addSteps follows Relay's phases: tools, actions, verify.
func (r *relayLoader) addSteps() {
	tools := []string{"relay.write_file", "relay.run_command", "relay.read_file", "relay.list_files"}
	for i, tool := range r.file.Tools {
		if r.oneOf(key{"agent_tools", i, "name"}, "tool", tool.Name, tools) {
			r.addStep(key{"agent_tools", i, "input"}, fmt.Sprint("tool-", i+1), strings.TrimPrefix(tool.Name, "relay."), tool.Input)
		}
	}
	if r.file.ToolMode == "provider" {
		r.addAgent(tools)
	}
	for i, action := range r.file.Actions {
		if r.oneOf(key{"actions", i, "type"}, "action type", action.Type, []string{"write_file", "run_command"}) {
			r.addStep(key{"actions", i}, fmt.Sprint("action-", i+1), action.Type, action.relayInput)
		}
	}
	r.plan.Checks = []Step{{Name: "verify", Run: r.allow("git", "diff", "--check", "HEAD")}}
}

// addAgent lets the model choose among the allowed tools, with the goal as its prompt.
func (r *relayLoader) addAgent(tools []string) {
	a := &Agent{Provider: cmp.Or(r.file.Provider, "fixture"), Model: r.file.Model, Instructions: r.file.Goal, Tools: []string{}}
	for i, name := range r.file.ToolAllowlist {
		if r.oneOf(key{"agent_tool_allowlist", i}, "tool", name, tools) {
			a.Tools = append(a.Tools, strings.TrimPrefix(name, "relay."))
		}
	}
	if slices.Contains(a.Tools, ToolRun) && slices.Contains(r.file.Programs, "git") {
		r.allow("git", "status", "--short")
		r.allow("git", "diff", "--stat")
	}
	r.plan.Budgets.MaxSteps = min(r.plan.Budgets.MaxSteps+1, maxCount)
	r.plan.Steps = append(r.plan.Steps, Step{Name: "plan", Agent: a, ReadOnly: !r.file.AllowWrites})
}

func (r *relayLoader) oneOf(at key, what, name string, known []string) bool {
	if slices.Contains(known, name) {
		return true
	}
	r.add(at, "write one of "+strings.Join(known, ", "), "unknown %s %s", what, document.Show(name))
	return false
}

func (r *relayLoader) addStep(at key, name, operation string, in relayInput) {
	step := Step{Name: name, ReadOnly: true}
	switch operation {
	case "write_file":
		step.ReadOnly, step.Write = false, &FileWrite{Path: r.path(at.With("path"), in.Path)}
		if in.Content == nil {
			r.add(at.With("content"), `give the file's whole text; "" makes it empty`, "write_file has no content")
		} else {
			step.Write.Content = *in.Content
		}
	case "run_command":
		step.ReadOnly, step.Run = !r.file.AllowWrites, r.allow(r.command(at.With("command"), in.Command)...)
		if in.TimeoutMS != nil {
			step.TimeoutMS = *in.TimeoutMS
			r.checkRange(at.With("timeout_ms"), step.TimeoutMS, 1, relayMaxTimeoutMS)
		}
	case "read_file":
		step.Run = r.allow("cat", "./"+r.path(at.With("path"), in.Path))
	case "list_files":
		folder := "."
		if in.Path != "" && tidy(in.Path) != "." {
			folder = "./" + r.path(at.With("path"), strings.TrimSuffix(in.Path, "/"))
		}
		step.Run = r.allow("git", "--literal-pathspecs", "ls-files", "--cached", "--others", "--exclude-standard", folder)
	}
	if n := len(r.plan.Steps); n > 0 {
		step.After = []string{r.plan.Steps[n-1].Name}
	}
	r.plan.Steps = append(r.plan.Steps, step)
}

// allow gives argv an entry in the allowlist.
func (r *relayLoader) allow(argv ...string) []string {
	// A file past Relay's limits is already refused, and needs no more searching.
	commands := &r.plan.Policy.Commands
	if len(*commands) < MaxListEntries && !slices.ContainsFunc(*commands, func(entry []string) bool { return slices.Equal(entry, argv) }) {
		*commands = append(*commands, argv)
	}
	return argv
}
