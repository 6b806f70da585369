package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/event"
	"example.com/docket/engine/terminal"
	"example.com/docket/engine/terminal/parse"
	"example.com/docket/engine/terminal/screen"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
	"example.com/docket/policy/shell"
)

const (
	toolTerminalStart = "terminal_start"
	toolTerminalSend  = "terminal_send"
	toolTerminalStop  = "terminal_stop"
)

type (
	terminalStartArguments struct {
		Command string `json:"command" about:"A bash command line, run at the repository's root"`
	}
	terminalSendArguments struct {
		Text      string `json:"text,omitzero" about:"A line to type. Enter follows, unless there are keys"`
		Keys      string `json:"keys,omitzero" about:"Keys to press, parted by spaces, such as: enter tab esc up down ctrl-c"`
		WaitFor   string `json:"wait_for,omitzero" about:"A regular expression to await, in place of the program's next wait for input"`
		TimeoutMS int    `json:"timeout_ms,omitzero" about:"By default, two minutes"`
	}
)

// An agentTerminal is the one terminal that an agent may have open. The agent sees
// only what is drawn from redacted output, since wrapping would hide a secret from the redactor.
type agentTerminal struct {
	*boxedTerminal
	redacted io.WriteCloser

	mu     sync.Mutex
	unseen capture
	screen *screen.Screen
}

// unseenBytes leaves room in a result for the screen.
const unseenBytes = maxResultBytes / 2

func (t *agentTerminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.screen.Write(p)
	t.screen.TakeReplies()
	return t.unseen.Write(p)
}

func (t *agentTerminal) open() bool { return t != nil && t.Snapshot().ExitCode == nil }

func (t *agentTerminal) stop() {
	if t != nil {
		t.Stop()
	}
}

// blocks refuses the tools that need the sandbox, while the terminal holds it.
func (t *agentTerminal) blocks(tool string) error {
	switch tool {
	case missions.ToolRun, missions.ToolList, missions.ToolSearch, toolTerminalStart:
		if t.open() {
			return errors.New("a terminal is open: end it with " + toolTerminalStop + " first")
		}
	}
	return nil
}

func (c *conversation) terminalTools() []tool {
	return []tool{
		defineTool(toolTerminalStart, "Start an allowed interactive program on a terminal in the sandbox, and wait until it is ready.", c.planTerminalStart),
		defineTool(toolTerminalSend, "Type at the terminal, and wait until its program wants more. With no text and no keys, only wait.", c.planTerminalSend),
		defineTool(toolTerminalStop, "End the terminal's program.", func(struct{}) (action, error) {
			return c.atTerminal(func(context.Context) (terminal.Signal, error) {
				c.terminal.Stop()
				return terminal.Exited, nil
			})
		}),
	}
}

func (c *conversation) planTerminalStart(a terminalStartArguments) (action, error) {
	// Policy judges it as it would any other command line.
	act, err := c.planRun(runArguments{Command: a.Command})
	act.do = func(ctx context.Context) (_ agent.Result, err error) {
		t := &agentTerminal{unseen: capture{limit: unseenBytes}, screen: screen.New(terminal.DefaultRows, terminal.DefaultCols)}
		t.redacted = c.redactor.Writer(t)
		// It outlives this call, and ends with the conversation.
		command := sandbox.Command{Argv: []string{"bash", "-c", a.Command}, Env: c.env}
		if t.boxedTerminal, err = c.startInBox(context.WithoutCancel(ctx), c.x, command, t.redacted); err != nil {
			return agent.Result{}, err
		}
		c.terminal = t
		return c.terminalResult(t.Wait(ctx, terminal.Until{EvenIfWorking: true, Bounds: terminal.Bounds{Tail: 1}}).Signal)
	}
	return act, err
}

func (c *conversation) planTerminalSend(a terminalSendArguments) (_ action, err error) {
	until := terminal.Until{Timeout: time.Duration(min(max(a.TimeoutMS, 0), 1<<31)) * time.Millisecond, Bounds: terminal.Bounds{Tail: 1}}
	if a.WaitFor != "" {
		if until.Pattern, err = regexp.Compile("(?m)" + a.WaitFor); err != nil {
			return action{}, err
		}
	}
	keys := strings.Fields(a.Keys)
	return c.atTerminal(func(ctx context.Context) (terminal.Signal, error) {
		if a.Text == "" && len(keys) == 0 {
			return c.terminal.Wait(ctx, until).Signal, nil
		}
		r, err := c.terminal.Send(ctx, terminal.Input{Text: a.Text, Keys: keys, Enter: len(keys) == 0}, until)
		return r.Signal, err
	})
}

// atTerminal plans a call whose error is the agent's to hear.
func (c *conversation) atTerminal(do func(context.Context) (terminal.Signal, error)) (action, error) {
	if c.terminal == nil {
		return action{}, errors.New("no terminal is open: start one with " + toolTerminalStart)
	}
	return action{facts: &event.Facts{Unknown: []string{string(shell.EffectsRuntimeDependent)}}, writes: !c.x.step.ReadOnly,
		do: func(ctx context.Context) (agent.Result, error) {
			signal, err := do(ctx)
			if e, ok := errors.AsType[*terminal.Error](err); ok {
				return agent.Result{Text: e.Message + "; " + e.Next, Failed: true}, nil
			} else if err != nil {
				return agent.Result{}, err
			}
			return c.terminalResult(signal)
		}}, nil
}

// terminalResult gives the output since the last result, the screen, and how things stand.
func (c *conversation) terminalResult(signal terminal.Signal) (result agent.Result, err error) {
	t, standing := c.terminal, fmt.Sprintf("running; the wait ended by: %s", signal)
	if !t.open() {
		c.terminal, err = nil, cmp.Or(t.err, t.redacted.Close())
		standing, result.Failed = fmt.Sprint("exit ", t.exit.Code, " ", t.exit.StartError), t.exit.Code != 0 && !t.exit.Stopped
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	result.Text = fmt.Sprintf("%s\n[screen]\n%s\n[%s]", parse.Clean(t.unseen.text()), strings.TrimRight(t.screen.Unwrapped(0), "\n"), strings.TrimSpace(standing))
	t.unseen = capture{limit: unseenBytes}
	return result, err
}
