package missions

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
)

// missionFile is mission.toml. schemas/mission.schema.json describes the same keys.
type missionFile struct {
	Version    int         `key:"version,required" hint:"start the file with version = 1"`
	Name       string      `key:"name,required" hint:"write name = \"my-mission\" near the top of the file"`
	Goal       string      `key:"goal" alias:"description"`
	Repository string      `key:"repository" alias:"repo"`
	Base       string      `key:"base" alias:"branch ref"`
	Workspace  string      `key:"workspace"`
	Exclusive  bool        `key:"exclusive"`
	Carry      []string    `key:"carry"`
	Outputs    []string    `key:"outputs" alias:"artifacts"`
	Policy     policyTable `key:"policy"`
	Budgets    budgetTable `key:"budgets" alias:"limits"`
	Steps      []stepTable `key:"steps" alias:"actions tasks jobs"`
	Setup      []stepTable `key:"setup"`
	Checks     []stepTable `key:"checks" alias:"tests"`

	Methodology string              `key:"methodology" alias:"manifest methodology_path"`
	Types       []map[string]string `key:"artifact_types"`
	Agent       string              `key:"agent"`
}

type policyTable struct {
	Commands []document.Argv   `key:"commands" alias:"allow allowed_commands"`
	Scripts  map[string]string `key:"scripts" hint:"write scripts = { \"scripts/test.sh\" = \"<SHA-256>\" }, with the path in quotes"`
	Write    []string          `key:"write"`
	Read     []string          `key:"read"`
	Env      []string          `key:"env" hint:"list the names of variables to pass in, such as env = [\"CI\"]"`
	Secrets  []string          `key:"secrets"`
	Network  []string          `key:"network" hint:"list hosts, as in network = [\"pypi.org\"], or write [\"*\"] for the whole network"`

	Forge document.Unsupported `key:"forge"`
}

type budgetTable struct {
	MaxSteps       *int          `key:"max_steps"`
	MaxRepairs     int           `key:"max_repairs" alias:"retries"`
	MaxDuration    time.Duration `key:"max_duration"`
	StepTimeout    time.Duration `key:"step_timeout" alias:"timeout"`
	MaxOutputBytes int64         `key:"max_output_bytes"`
	MaxWriteBytes  int64         `key:"max_write_bytes"`
	MaxTokens      int64         `key:"max_tokens"`
	MaxToolCalls   int           `key:"max_tool_calls"`
	MaxToolTurns   int           `key:"max_tool_turns"`
	MaxRounds      int           `key:"max_rounds"`
}

var defaultBudgets = budgetTable{MaxRepairs: 2, StepTimeout: time.Hour, MaxOutputBytes: 1 << 20, MaxWriteBytes: 1 << 30}

type stepTable struct {
	Name       *string       `key:"name" alias:"id"`
	After      []string      `key:"after" alias:"needs depends_on depends"`
	Run        document.Argv `key:"run" alias:"command cmd argv script"`
	Write      *writeTable   `key:"write" hint:"a step writes one file: write = { path = \"NOTES.md\", content = \"...\" }; paths that may change go in policy.write"`
	Approval   *string       `key:"approval" hint:"write the question, such as approval = \"Ship this change?\""`
	Approvers  []string      `key:"approvers"`
	Expires    time.Duration `key:"expires"`
	ReadOnly   bool          `key:"read_only"`
	Repeatable bool          `key:"repeatable"`
	Timeout    time.Duration `key:"timeout"`
	Network    []string      `key:"network" hint:"list hosts, as in network = [\"pypi.org\"], or write [\"*\"] for the whole network, or [] for none"`
	Secrets    []string      `key:"secrets"`
	Trigger    *Trigger      `key:"trigger"`
	contractTable
	agentTable

	Terminal []Action `key:"terminal" hint:"list what to await and type, as in terminal = [{ wait_for = \"Name:\" }, { send = \"Ada\" }]"`
}

func (t *stepTable) hasContract() bool {
	return t.Scoped || t.Trigger != nil || len(t.Requires)+len(t.Accepts)+len(t.Produces)+len(t.MayProduce)+len(t.Choices) > 0
}

type writeTable struct {
	Path    string `key:"path,required" alias:"file"`
	Content string `key:"content,required" alias:"text" hint:"give the file's whole text in quotes; content = \"\" makes it empty"`
}

func (l *loader) compileTOML() *Plan {
	// Another version's keys would only give misleading faults.
	if version := l.doc.Text(key{"version"}); version != "" && version != "1" {
		l.add(key{"version"}, "write version = 1, or use the Docket that this mission was written for", "unknown mission version %s", document.Show(version))
		return nil
	}
	file := missionFile{
		Workspace: string(Worktree),
		Budgets:   defaultBudgets,
	}
	l.doc.Decode(&file)
	l.agent = file.Agent
	p := &Plan{
		Name:       l.name(file.Name),
		Goal:       file.Goal,
		Repository: file.Repository,
		Base:       l.revision(key{"base"}, file.Base),
		Workspace:  Workspace(file.Workspace),
		Exclusive:  file.Exclusive,
		Carry:      l.carry(file.Carry),
		Outputs:    l.outputs(file.Outputs),
		Policy:     l.policy(file.Policy),
		Budgets:    file.Budgets.compile(len(file.Steps)),
	}
	p.Setup = l.steps("setup", file.Setup, &p.Policy)
	p.Steps = l.steps("steps", file.Steps, &p.Policy)
	p.Checks = l.steps("checks", file.Checks, &p.Policy)
	if p.Workspace == InPlace && p.Base != "" && p.Base != "HEAD" {
		l.add(key{"base"}, `remove base, or use workspace = "worktree"`, "an in-place mission starts from what is checked out, so it cannot have a base")
	}
	if file.Methodology != "" {
		l.adoptMethodology(p, &file)
	} else {
		l.declareStepTypes(p, file.Types)
	}
	if p.HasContracts() && !l.doc.Has(key{"budgets", "max_rounds"}) {
		p.Budgets.MaxRounds = DefaultMaxRounds
	}
	if len(p.Steps)+len(p.Checks) == 0 && file.Methodology == "" && l.doc.Sound(key{"checks"}) {
		l.add(key{"steps"}, `add [[steps]] or [[checks]], each with a command such as run = ["make", "test"]`, "the mission has no steps and no checks")
	}
	l.checkStructure(p)
	l.checkAllowlist(p)
	for i := range p.Steps {
		p.Steps[i].After = distinct(p.Steps[i].After)
	}
	return p
}

func (b budgetTable) compile(steps int) Budgets {
	if b.MaxSteps != nil {
		steps = *b.MaxSteps
	}
	return Budgets{
		MaxSteps: steps, MaxRepairs: b.MaxRepairs,
		MaxDurationMS: b.MaxDuration.Milliseconds(), StepTimeoutMS: b.StepTimeout.Milliseconds(),
		MaxOutputBytes: b.MaxOutputBytes, MaxWriteBytes: b.MaxWriteBytes,
		MaxTokens: b.MaxTokens, MaxToolCalls: b.MaxToolCalls, MaxToolTurns: b.MaxToolTurns, MaxRounds: b.MaxRounds,
	}
}

// distinct drops repeats and keeps the order. It gives nil for an empty list,
// as decoding an encoded plan does.
func distinct(items []string) []string {
	if len(items) == 0 {
		return nil
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

func (l *loader) carry(paths []string) []string {
	l.checkCount(key{"carry"}, len(paths), MaxListEntries)
	for i, name := range paths {
		if paths[i] = l.file(key{"carry", i}, strings.TrimSuffix(name, "/")); strings.Contains(name, "*") {
			l.add(key{"carry", i}, "name each ignored file or folder in full", "carry takes paths, not patterns such as %s", document.Show(name))
		}
	}
	return distinct(paths)
}

func (l *loader) outputs(patterns []string) []string {
	l.checkCount(key{"outputs"}, len(patterns), MaxListEntries)
	for i, pattern := range patterns {
		if patterns[i] = tidy(pattern); strings.HasSuffix(pattern, "/") {
			patterns[i] += "/**"
		}
		if err := policy.CheckGlob(patterns[i]); err != nil {
			l.add(key{"outputs", i}, `write a pattern from the repository's root, such as "dist/*.tgz"`, "outputs entry %s %v", document.Show(pattern), err)
		}
	}
	return distinct(patterns)
}

func (l *loader) policy(t policyTable) policy.Policy {
	p := policy.Policy{
		Scripts: l.scripts(key{"policy", "scripts"}, t.Scripts),
		Env:     l.variables(key{"policy", "env"}, t.Env),
		Secrets: l.variables(key{"policy", "secrets"}, t.Secrets),
		Network: l.network(key{"policy", "network"}, t.Network),
	}
	p.Write = append(p.Write, t.Write...)
	for i, entry := range t.Commands {
		at := key{"policy", "commands", i}
		if rest := slices.Index(entry, "**"); rest >= 0 && rest < len(entry)-1 {
			l.add(at, `write "*" for one argument`, `"**" takes the remaining arguments, so it must come last`)
		}
		l.checkArgv(at, entry)
		p.Commands = append(p.Commands, entry)
	}
	for i, name := range t.Read {
		if !path.IsAbs(name) && !strings.HasPrefix(name, "~/") || strings.ContainsAny(name, "*\x00") {
			l.add(key{"policy", "read", i}, `write a full path with no wildcard, such as "/opt/sdk" or "~/data"; the repository is always readable`,
				"policy.read entry %s is not a path on this machine", document.Show(name))
		}
	}
	p.Read = distinct(t.Read)
	return p
}

func (l *loader) checkArgv(at key, argv []string) {
	if len(argv) == 0 || argv[0] == "" {
		l.add(at, `put the program first, as in ["make", "test"]`, "%s names no program", at)
		return
	}
	if first, _, spaced := strings.Cut(argv[0], " "); spaced && !strings.Contains(first, "/") {
		l.add(at, "no shell splits a command, so write "+policy.Entry(append(strings.Fields(argv[0]), argv[1:]...)),
			"%s would be taken for the name of one program", document.Show(argv[0]))
	}
	if slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, "\x00") }) {
		l.add(at, "remove it: no program can be given one", "%s holds a NUL character", at)
	}
}

func (l *loader) variables(at key, names []string) []string {
	for i, name := range names {
		// What follows "=" may be a secret, so it is never shown.
		name, _, hasValue := strings.Cut(name, "=")
		switch {
		case hasValue:
			l.add(at.With(i), "write the name alone, and set the variable where you start Docket", "%s gives %s a value", at, document.Show(name))
		case name == "" || name[0] >= '0' && name[0] <= '9' || strings.Trim(name, letters+strings.ToUpper(letters)+"0123456789_") != "":
			l.add(at.With(i), `write a name of letters, digits and "_", such as "API_TOKEN"`, "%s in %s is not a variable name", document.Show(name), at)
		case reserved(name):
			l.add(at.With(i), "remove it", "%s cannot be passed in: Docket sets it for each command, or keeps it from them", name)
		}
	}
	return distinct(names)
}

const letters = "abcdefghijklmnopqrstuvwxyz"

func reserved(name string) bool {
	switch name {
	case "DOCKET_RUN", "DOCKET_STEP", "DOCKET_STEP_KEY", "DOCKET_HOME", "DOCKET_SIGNING_KEYS", "DOCKET_PRIVATE_KEY",
		"HOME", "PWD", "TMPDIR", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE":
		return true
	}
	return false
}

func (l *loader) network(at key, hosts []string) []string {
	for i, host := range hosts {
		if host == "*" {
			continue
		}
		if err := policy.CheckHost(host); err != nil {
			l.add(at.With(i), `write "host" or "host:port", such as "pypi.org:443"; "*" alone opens the whole network`, "%v", err)
		} else if policy.WholeNetwork(hosts) {
			l.add(at.With(i), `remove "*" to allow only the hosts listed`, `%s stands beside "*", which opens the whole network`, document.Show(host))
		}
	}
	return distinct(hosts)
}

func (l *loader) steps(list string, tables []stepTable, p *policy.Policy) []Step {
	if len(tables) == 0 {
		return nil
	}
	steps := make([]Step, len(tables))
	for i := range tables {
		steps[i] = l.step(key{list, i}, &tables[i], p)
	}
	nameSteps(steps, tables)
	for i := 1; i < len(steps) && list == "steps"; i++ {
		if t := &tables[i]; t.After == nil && t.Requires == nil && t.Trigger == nil {
			steps[i].After = []string{steps[i-1].Name}
		}
	}
	return steps
}

func (l *loader) step(at key, t *stepTable, p *policy.Policy) Step {
	step := Step{Run: t.Run, ReadOnly: t.ReadOnly, Repeatable: t.Repeatable, TimeoutMS: t.Timeout.Milliseconds()}
	if at[0] == "steps" {
		step.After = t.After
		if t.Write != nil {
			step.Write = &FileWrite{Path: l.file(at.With("write", "path"), t.Write.Path), Content: t.Write.Content}
		}
		if t.Approval != nil {
			step.Approval = l.approval(at, t)
		}
		if t.Terminal != nil {
			checkScript(l.doc, at.With("terminal"), t.Terminal)
			step.Terminal = &Terminal{Script: append([]Action(nil), t.Terminal...)}
		}
		if t.hasContract() {
			step.Contract = t.compile(t.Trigger)
		}
		if t.isAgent() {
			l.agentStep(at, &t.agentTable, &step)
		}
	}
	if len(t.Run) > 0 {
		l.checkArgv(at.With("run"), t.Run)
	}
	if len(t.Run) > 0 || step.Agent != nil {
		if step.Network = p.Network; t.Network != nil {
			step.Network = l.network(at.With("network"), t.Network)
		}
		if step.Secrets = p.Secrets; t.Secrets != nil {
			step.Secrets = l.variables(at.With("secrets"), t.Secrets)
		}
	}
	l.checkKeysApply(at, t)
	return step
}

func (l *loader) approval(at key, t *stepTable) *Approval {
	if strings.TrimSpace(*t.Approval) == "" {
		l.add(at.With("approval"), `write the question, such as approval = "Ship this change?"`, "the approval asks nothing")
	}
	// An empty list would let anyone answer, which its author cannot have meant.
	if t.Approvers != nil && (len(t.Approvers) == 0 || slices.ContainsFunc(t.Approvers, func(who string) bool { return !validName(who) })) {
		l.add(at.With("approvers"), "list user names or key fingerprints, or remove approvers to let anyone answer", "approvers is empty or holds an unusable name")
	}
	return &Approval{Question: *t.Approval, Approvers: distinct(t.Approvers), ExpiresMS: t.Expires.Milliseconds()}
}

func (l *loader) checkKeysApply(at key, t *stepTable) {
	isStep := at[0] == "steps"
	command := t.Run != nil || t.Write == nil && t.Approval == nil
	for _, k := range [...]struct {
		name    string
		misused bool
		onlyFor string
	}{
		{"after", t.After != nil && !isStep, "[[steps]]; setup and checks run in the order written"},
		{"write", t.Write != nil && !isStep, "[[steps]]"},
		{"approval", t.Approval != nil && !isStep, "[[steps]]"},
		{"read_only", t.ReadOnly && (!isStep || !command && t.Write == nil), "[[steps]] with run"},
		{"requires, produces or trigger", t.hasContract() && !isStep, "[[steps]] with run"},
		{"agent", t.isAgent() && !isStep, "[[steps]]"},
		{"model, role, tools, delegates or may_ask", t.hasOptions() && !t.isAgent(), "a step with agent and prompt"},
		{"terminal", t.Terminal != nil && (!isStep || t.Run == nil), "[[steps]] with run"},
		{"approvers", t.Approvers != nil && t.Approval == nil, "a step with approval"},
		{"expires", t.Expires != 0 && t.Approval == nil, "a step with approval"},
		{"timeout", t.Timeout != 0 && !command, "a step with run; an approval takes expires"},
		{"repeatable", t.Repeatable && !command, "a step with run"},
		{"network", t.Network != nil && !command, "a step with run"},
		{"secrets", t.Secrets != nil && !command, "a step with run"},
	} {
		if k.misused {
			l.add(at.With(k.name), "remove it: it is for "+k.onlyFor, "%s does not apply to this entry of %s", k.name, at)
		}
	}
}

// nameSteps names each step that has no name after what it does, adding its
// position if that name is taken.
func nameSteps(steps []Step, tables []stepTable) {
	var unnamed []int
	for i := range tables {
		if tables[i].Name == nil {
			unnamed = append(unnamed, i)
		} else {
			steps[i].Name = *tables[i].Name
		}
	}
	if len(unnamed) == 0 {
		return
	}
	taken := make(map[string]bool, len(steps))
	for i := range steps {
		taken[steps[i].Name] = true
	}
	for _, i := range unnamed {
		name := defaultName(&steps[i])
		for taken[name] {
			name = fmt.Sprintf("%s-%d", name, i+1)
		}
		steps[i].Name, taken[name] = name, true
	}
}

func defaultName(step *Step) string {
	const maxBytes = 64
	name := "step"
	switch {
	case step.Approval != nil:
		name = "approval"
	case step.Agent != nil:
		name = "agent"
	case step.Write != nil:
		name = "write-" + path.Base(step.Write.Path)
	case len(step.Run) > 1 && step.Run[1] != "" && strings.Trim(step.Run[1], letters) == "":
		name = path.Base(step.Run[0]) + "-" + step.Run[1]
	case len(step.Run) > 0:
		name = path.Base(step.Run[0])
	}
	if len(name) > maxBytes || !validName(name) {
		return "step"
	}
	return name
}

func (l *loader) checkAllowlist(p *Plan) {
	if !l.doc.Sound(key{"policy", "commands"}) || len(p.Policy.Commands) > MaxListEntries {
		return
	}
	for _, s := range p.sections() {
		for i := 0; i < len(s.steps) && !l.full(); i++ {
			if argv := s.steps[i].Run; len(argv) > 0 && argv[0] != "" {
				if refusal := p.Policy.AllowCommand(argv); refusal != nil {
					l.add(key{s.key, i, "run"}, refusal.Advice, "%s: %s", s.label(i), refusal.Reason)
				}
			}
		}
	}
}
