package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/acp"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/policy"
	"example.com/docket/policy/sandbox"
	"example.com/docket/policy/shell"
	"example.com/docket/worktree"
)

// A witness puts what one agent program does on the attempt's record.
type witness struct {
	*conversation
	agent string
}

// host gives a program its step's sandbox, but with a home of its own, where no
// other command can find its login.
func (c *conversation) host(p *provider.Resolved) (*provider.Host, error) {
	var spec sandbox.Spec
	err := c.onLoop(c.closing, func() (err error) {
		if spec, err = c.specFor(c.x.attempt.Task); err == nil {
			spec.Door = ""
			spec.Scratch, err = c.programScratch(c.x.attempt.Attempt)
		}
		return err
	})
	return &provider.Host{Mechanism: c.mechanism, Spec: spec, Env: c.env, Network: c.x.step.Network, Witness: &witness{c, p.Name}}, err
}

// programScratch makes a new folder, and removes those that a crash left behind.
func (r *session) programScratch(attempt int) (string, error) {
	dir := filepath.Join(r.home.runDir(r.state.Run), "programs")
	if err := makeDirs(dir); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		prefix, _, _ := strings.Cut(entry.Name(), "-")
		if owner, _ := strconv.Atoi(prefix); r.state.OpenAttempt(owner) == nil {
			if err := worktree.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return "", err
			}
		}
	}
	return os.MkdirTemp(dir, strconv.Itoa(attempt)+"-")
}

func (w *witness) Launching(g provider.Grant) error {
	if w.opened.Fixture != nil && !g.Recorded {
		return agent.Failure(agent.BadRequest, "its model calls do not pass through the gateway, so they cannot be replayed")
	}
	return w.record(recording(&event.ProgramLaunched{
		Attempt: w.x.attempt.Attempt, Agent: w.agent, Command: g.Argv, Dir: w.x.box.Dir(),
		Holds: g.Holds, Hosts: g.Hosts, Recorded: g.Recorded, Capability: g.Capability,
	}))
}

func (w *witness) Attached(info acp.Info) error {
	return w.record(recording(&event.ProgramAttached{
		Attempt: w.x.attempt.Attempt, Agent: w.agent, Name: w.label(info.Name), Version: w.label(info.Version), Session: w.label(info.Session),
	}))
}

// label bounds a name that a program chose.
func (w *witness) label(name string) string {
	const longest = 200
	name = w.redactor.String(name)
	return name[:min(len(name), longest)]
}

func (w *witness) Connecting(host, port string, allowed bool) error {
	return w.noteConnection(w.x, host, port, allowed)
}

func (w *witness) Learn(secrets map[string]string) error { return w.redactor.Add(secrets) }

func (w *witness) Ask(a provider.Action) (string, error) { return w.noteCall(a, true) }

func (w *witness) Done(a provider.Action, allowed bool, r agent.Result) error {
	if !allowed {
		if _, err := w.noteCall(a, false); err != nil {
			return err
		}
	}
	result := &event.ResultObserved{Attempt: w.x.attempt.Attempt, Call: w.label(a.ID), Tool: w.label(a.Tool), Failed: r.Failed}
	output := []byte(w.clip(r.Text))
	return w.record(func(b *batch) (err error) {
		if result.Output, err = b.keepWhole(output); err != nil {
			return err
		}
		return b.record(runnerActor, result)
	})
}

// noteCall records a call with its verdict or, if it has happened unasked, with none.
func (w *witness) noteCall(a provider.Action, asked bool) (refusal string, err error) {
	rules, dir := &w.plan.Policy, w.x.box.Dir()
	command := w.redactor.String(a.Command)
	call := &event.CallObserved{
		Attempt: w.x.attempt.Attempt, Call: w.label(a.ID), Tool: w.label(a.Tool),
		// What is cut is still too long for policy to allow.
		Command: strings.ToValidUTF8(command[:min(len(command), 2*shell.MaxCommandBytes)], "\uFFFD"),
	}
	if call.Command != "" {
		facts, _ := rules.AllowShell(call.Command, dir)
		call.Facts, call.Scripts = event.FactsOf(facts), hashScripts(w.workspace.Path(), rules.ShellPins(facts))
	}
	effects, objection := []event.Effect{{Shell: call.Command, Dir: dir, Scripts: call.Scripts}}, w.withheld(a)
	if command != a.Command {
		objection = errors.New("the command holds a secret, or something shaped like a token, which evidence cannot store")
	}
	for _, path := range a.Writes {
		// What lies outside the tree is the sandbox's to allow.
		if inside, ok := strings.CutPrefix(absolute(dir, path), dir+"/"); ok {
			if call.Facts == nil {
				call.Facts = new(event.Facts)
			}
			call.Facts.Write, effects = append(call.Facts.Write, inside), append(effects, event.Effect{Write: &event.Write{Path: inside}})
		}
	}
	var failure *event.Failure
	err = w.record(func(b *batch) (err error) {
		s := b.state
		attempt := s.OpenAttempt(call.Attempt)
		var r *policy.Refusal
		for i := 0; i < len(effects) && r == nil; i++ {
			r = s.PermitChosen(*attempt, &effects[i])
		}
		if r != nil && r.Rule == "budgets.max_tool_calls" {
			failure = s.UsedUp(attempt.Task, "max_tool_calls", int64(s.Plan.Budgets.MaxToolCalls))
		}
		switch {
		case !asked:
		case objection != nil:
			call.Verdict, call.Reason = event.Deny, objection.Error()
		case r != nil:
			call.Verdict, call.Reason = event.Deny, w.redactor.String(r.Reason)
		default:
			call.Verdict = event.Allow
		}
		if call.Input, err = b.keep(a.Input); err == nil {
			err = b.record(runnerActor, call)
		}
		if breach := s.Breach(*attempt); breach != nil {
			failure = breach
		}
		return err
	})
	if err == nil && failure != nil {
		err = w.end(&ending{failure: failure})
	}
	return call.Reason, err
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// withheld refuses a program's tool that does the work of one that the step leaves out.
func (w *witness) withheld(a provider.Action) error {
	switch tools := w.x.step.Agent.Tools; {
	case tools == nil:
	case len(tools) == 0:
		return errors.New("this step has no tools")
	case a.Command != "" && !slices.Contains(tools, missions.ToolRun):
		return errors.New("this step may not run commands")
	case a.Writes != nil && !slices.Contains(tools, missions.ToolWrite) && !slices.Contains(tools, missions.ToolEdit):
		return errors.New("this step may not change files")
	}
	return nil
}

// answersSoFar tells a program what a person has answered. It starts afresh
// after a question, since its turns cannot be taken up again.
func (c *conversation) answersSoFar() (string, error) {
	if c.x.attempt.How == event.Mediated || !c.x.step.Agent.MayAsk {
		return "", nil
	}
	var told strings.Builder
	var asker int
	var question string
	_, err := c.home.Load(c.chain.Run, func(e event.Event) {
		switch p := e.Data.(type) {
		case *event.AttemptStarted:
			if p.Step == c.x.attempt.Step && firing(engine.Attempt{AttemptStarted: p}) == firing(c.x.attempt) {
				asker = p.Attempt
			}
		case *event.AttemptFinished:
			if p.Attempt == asker {
				question = p.Question
			}
		case *event.ApprovalGranted:
			if p.Step == c.x.attempt.Step && question != "" {
				fmt.Fprintf(&told, "\n\nAn earlier try, whose changes were undone, asked: %s\n%s answers: %s", question, e.Actor, cmp.Or(p.Reason, "yes"))
			}
		}
	})
	return told.String(), err
}

// lendsSecrets reports whether a program holds a credential that it could write into the tree.
func (c cast) lendsSecrets() bool {
	for _, p := range c {
		for _, member := range append([]*provider.Resolved{p}, p.Pool...) {
			if member.Program != nil && (member.Program.Login != "" || member.Env != nil) {
				return true
			}
		}
	}
	return false
}
