package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/engine/mcpserver"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
	"github.com/go-json-experiment/json"
)

// artifacts returns the session's desk. The run must have contracts.
func (r *session) artifacts() *desk {
	if r.desk == nil {
		r.desk = r.home.newDesk(r.journal, r.state.Opened.Repository.Path, nil)
		if r.state.Plan.Workspace != missions.InPlace {
			r.desk.seen.path, r.desk.cabinet.Root = "", r.workspace(event.ForSteps).Path()
		}
	}
	return r.desk
}

// gather records the artifacts as a sitting finds them. A run in a worktree has its
// own, and takes from the project those that none of its steps has a hand in.
func (r *session) gather() error {
	s := r.state
	if s.Work == nil {
		return nil
	}
	d := r.artifacts()
	project := scanScope{cabinet: r.home.cabinet(d.root())}
	laid := project.cabinet != d.cabinet && s.Stage == event.ForSteps && r.workspace(s.Stage).Intact()
	if project.cabinet != d.cabinet && s.Attempts > 0 {
		project.only = func(name string) bool {
			return !slices.ContainsFunc(s.Plan.Steps, func(step missions.Step) bool {
				return step.Contract != nil && slices.Contains(step.Contract.Outputs(), name)
			})
		}
	}
	if laid {
		if err := r.scanAfterAttempt(); err != nil {
			return err
		}
	}
	if _, err := d.scan(project); err != nil || !laid {
		return err
	}
	return d.lay(d.cabinet)
}

// layArtifacts puts the artifacts into a workspace that was just prepared.
func (r *session) layArtifacts(stage event.Stage) error {
	if r.state.Work == nil || r.workspace(stage).Path() == r.state.Opened.Repository.Path {
		return nil
	}
	d := r.artifacts()
	own, cabinet := d.cabinet, d.cabinet
	defer func() { d.cabinet = own }()
	cabinet.Root = r.workspace(stage).Path()
	return d.lay(cabinet)
}

func owedByAttempts(s *engine.State) (types []string) {
	for _, a := range s.Open {
		if c := s.Step(a.Task).Contract; c != nil {
			types = append(types, c.Outputs()...)
		}
	}
	return types
}

// scanAfterAttempt records what commands wrote, so that their outcomes can be judged.
func (r *session) scanAfterAttempt() error {
	if r.state.Work == nil || r.state.Stage != event.ForSteps {
		return nil
	}
	d := r.artifacts()
	if err := d.cabinet.Create(false); err != nil {
		return err
	}
	_, err := d.scan(scanScope{cabinet: d.cabinet, owed: owedByAttempts(r.state)})
	return err
}

// prompt stores what a step with a contract reads as its input, and names it in the intent.
func (r *session) prompt(b *batch, task engine.Task, intent event.Payload) (text []byte, err error) {
	s := r.state
	started, ok := intent.(*event.AttemptStarted)
	if !ok || s.Step(task).Contract == nil {
		return nil, nil
	}
	if text = []byte(briefing.SessionPrompt); !s.Work.Request.Session {
		context := briefing.For(s, s.Work.Judge(task.Index, started.Unit))
		if text, err = context.Markdown(r.artifacts().blob); err != nil {
			return nil, err
		}
	}
	text = []byte(r.redactor.String(string(text)))
	started.Prompt = &event.Stream{SHA256: chain.Sum(text), Size: int64(len(text))}
	return text, b.tx.PutBlob(started.Prompt.SHA256, bytes.NewReader(text))
}

// admitArtifacts lets a sandbox's commands write artifacts, and reach the runner through Docket itself.
func (r *session) admitArtifacts(spec *sandbox.Spec) error {
	s := r.state
	if s.Work == nil || s.Stage != event.ForSteps {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	r.doors++
	spec.Door = filepath.Join(r.home.runDir(s.Run), "doors", strconv.Itoa(r.doors))
	spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: missions.ArtifactsDir, Writable: true})
	// Naming a program or its script lets the sandbox read it.
	for _, arg := range append([]string{self}, s.Work.Request.Agent...) {
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(spec.SeenAt, arg)
		}
		file, err := filepath.EvalSymlinks(arg)
		if info, _ := os.Stat(file); err == nil && info != nil && info.Mode().IsRegular() &&
			!slices.ContainsFunc(append([]string{spec.Tree}, spec.Hide...), func(dir string) bool { return within(dir, file) != "" }) {
			spec.Read = append(spec.Read, arg)
		}
	}
	return errors.Join(makeDirs(spec.Door), r.artifacts().cabinet.Create(false))
}

// An MCPConfig tells an agent how to start its MCP server, as RUNA_MCP_CONFIG does.
type MCPConfig struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// NewMCPConfig describes the server for a job in the project at root. variables are NAME=value.
func NewMCPConfig(root string, job event.Job, session bool, variables []string) MCPConfig {
	self, _ := os.Executable() // opening a sandbox has reported any fault
	c := MCPConfig{Command: self, Args: []string{"mcp", "--protocol", job.Step}, Env: map[string]string{
		"RUNA_WORKING_DIR": root, "RUNA_CONFIG": filepath.Join(root, "docket.toml"),
	}}
	if session {
		c.Args = []string{"mcp", "--session"}
	}
	if job.Unit != "" {
		c.Args = append(c.Args, "--work-unit", job.Unit)
	}
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		c.Env[name] = value
	}
	return c
}

func (r *session) clerkFor(ctx context.Context, x *execution) *clerk {
	a := x.attempt
	return &clerk{
		desk: r.artifacts(), actor: runnerActor, attempt: a.Attempt, unit: a.Unit, held: r.state.Work.Judge(a.Task.Index, a.Unit),
		do: func(fn func() error) error { return r.onLoop(ctx.Done(), fn) },
	}
}

// brief gives the command of a step with a contract its prompt, its variables and its MCP server.
func (r *session) brief(ctx context.Context, x *execution, command *sandbox.Command) {
	if x.step.Contract == nil {
		return
	}
	s, a := r.state, x.attempt
	c := r.clerkFor(ctx, x)
	var desk mcpserver.Desk = c
	variables := append(slices.Clone(r.home.AgentVariables), sandbox.DoorVariable+"="+x.box.DoorPath())
	if s.Work.Request.Session {
		receipt := fmt.Sprintf("receipt-%d.json", a.Attempt)
		variables = append(variables, ReceiptVariable+"="+filepath.Join(r.scratchDir(), receipt))
		desk, c.advanced = sessionClerk{c}, func(answer mcpserver.Advance) error { return WriteReceipt(r.scratchDir(), receipt, answer) }
	}
	config, _ := json.Marshal(NewMCPConfig(x.box.Dir(), a.Job(), s.Work.Request.Session, variables), json.Deterministic(true))
	command.Env = slices.Concat(command.Env, variables, []string{"RUNA_MCP_CONFIG=" + string(config), "DOCKET_WORK_UNIT=" + a.Unit})
	plan := s.Plan
	command.Stdin, command.Serve = x.prompt, func(conn net.Conn) {
		// Any fault is the client's to hear of.
		server, _ := mcpserver.New(plan, desk, r.home.Version)
		_ = server.Serve(ctx, conn, conn)
	}
}

// ReceiptVariable names the file to which a session writes the result of advance.
const ReceiptVariable = "RUNA_SESSION_ADVANCE_RECEIPT"

// WriteReceipt writes that file, in a folder where a command may have left anything.
func WriteReceipt(dir, name string, answer mcpserver.Advance) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = root.Remove(name)
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(data, '\n'))
	return errors.Join(err, f.Close())
}
