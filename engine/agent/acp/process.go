package acp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/policy/spawn"
	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Launcher runs a program on these streams, and returns when it has ended. When
// ctx ends it must end the program.
type Launcher func(ctx context.Context, stdin *os.File, stdout, stderr io.Writer) error

// Command launches a program unconfined, in dir. A nil env is this process's.
func Command(dir string, env []string, argv ...string) Launcher {
	return func(ctx context.Context, stdin *os.File, stdout, stderr io.Writer) error {
		cmd := spawn.Tool(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, env, stdin, stdout, stderr
		cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }, grace
		err := cmd.Run()
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // whatever it left in its group
		}
		return err
	}
}

const (
	// grace is how long a program may take to stop by itself, and patience how long a launcher may take to stop it.
	grace    = 2 * time.Second
	patience = 5 * time.Second
	// MaxUpdateBytes bounds one update. The protocol library bounds other messages at 10 MiB.
	MaxUpdateBytes = 64 << 20
	// complaintBytes is how much of the end of standard error an error quotes.
	complaintBytes = 1 << 10
)

// A process is a running program and the connection to it.
type process struct {
	name  string
	conn  *sdk.Connection
	input *os.File
	kill  context.CancelCauseFunc

	ended     chan struct{}
	err       error // how it ended
	complaint tail
}

func launch(name string, run Launcher, serve sdk.MethodHandler, update func(jsontext.Value)) (*process, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancelCause(context.Background())
	p := &process{name: name, input: input, kill: kill, ended: make(chan struct{})}
	output, stdout := io.Pipe()
	messages, forward := io.Pipe()
	p.conn = sdk.NewConnection(serve, input, messages)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	var reading sync.WaitGroup
	reading.Go(func() {
		if err := sift(output, forward, update); err != nil {
			kill(err)
		}
		_, _ = io.Copy(io.Discard, output)
	})
	go func() {
		if p.err = run(ctx, stdin, stdout, &p.complaint); ctx.Err() != nil {
			p.err = context.Cause(ctx)
		}
		_, _, _ = stdin.Close(), input.Close(), stdout.Close()
		reading.Wait()
		close(p.ended)
		forward.Close()
	}()
	go func() {
		<-p.conn.Done()
		kill(errors.New("it sent a message of over 10 MiB, or too many at once"))
		messages.Close()
	}()
	return p, nil
}

// sift handles updates as they are read, and forwards the other messages. The
// library would queue them and hang up at 1,024, where this slows the program.
func sift(output io.Reader, forward io.Writer, update func(jsontext.Value)) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, MaxUpdateBytes)
	for lines.Scan() {
		var message struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
			Params jsontext.Value `json:"params"`
		}
		switch err := json.Unmarshal(lines.Bytes(), &message, lenient); {
		case err != nil: // a program's stray log line
		case message.Method == sdk.ClientMethodSessionUpdate:
			update(message.Params)
		case message.ID != nil:
			_, _ = fmt.Fprintf(forward, "%s\n", lines.Bytes()) // it fails once the connection has
		}
	}
	if lines.Err() != nil {
		return fmt.Errorf("it sent a message of over %d MiB", MaxUpdateBytes>>20)
	}
	return nil
}

// lenient accepts the half of a surrogate pair that a JavaScript program's cut leaves.
var lenient = jsontext.AllowInvalidUTF8(true)

func (p *process) alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) endsWithin(wait time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(wait):
		return false
	}
}

// stop closes the program's input, waits, and has it killed.
func (p *process) stop(wait time.Duration) error {
	p.input.Close()
	if p.endsWithin(wait) {
		return nil
	}
	if p.kill(errors.New("it was stopped")); !p.endsWithin(patience) {
		return fmt.Errorf("%s did not end within %s of being killed", p.name, patience)
	}
	return nil
}

// interrupt cancels the prompt, and stops a program that does not answer to that.
func (p *process) interrupt(session sdk.SessionId, answered <-chan struct{}) {
	go p.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: session}) //nolint:errcheck // stop follows
	select {
	case <-answered:
	case <-time.After(grace):
		_ = p.stop(0)
	}
}

// call makes one request. Unless ctx has ended, its error is an [*agent.Error].
func call[T any](ctx context.Context, p *process, method string, params any) (T, error) {
	result, err := sdk.SendRequest[T](p.conn, ctx, method, params)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	// A write fails a moment before the launcher can say why.
	case p.endsWithin(50 * time.Millisecond):
		how := "it exited"
		if p.err != nil {
			how = p.err.Error()
		}
		return result, agent.Failure(agent.Unavailable, "%s", strings.TrimSpace(fmt.Sprintf("%s ended during %s: %s\n%s", p.name, method, how, &p.complaint)))
	}
	return result, classify(p.name, err)
}

// classify reads the codes that Claude's and Codex's adapters were seen to use.
func classify(name string, err error) error {
	failure, ok := errors.AsType[*sdk.RequestError](err)
	if !ok {
		return agent.Failure(agent.BadRequest, "%s: %v", name, err)
	}
	var data struct {
		Kind string `json:"errorKind"`
	}
	_ = json.Unmarshal(failure.Data, &data) // it may be anything
	const authenticationRequired, quotaExceeded = -32000, -32003
	class := agent.BadRequest
	switch {
	case failure.Code == authenticationRequired, data.Kind == "authentication_failed":
		class = agent.Unauthenticated
	case failure.Code == quotaExceeded:
		class = agent.OutOfQuota
	case data.Kind == "rate_limit":
		class = agent.RateLimited
	case data.Kind == "server_error":
		class = agent.Unavailable
	case data.Kind == "billing_error":
		class = agent.Unpaid
	}
	return agent.Failure(class, "%s", strings.TrimSpace(fmt.Sprintf("%s: %s %.500s", name, failure.Message, failure.Data)))
}

// A tail keeps the last whole lines written to it. A line that was cut could hold
// part of a secret, which redaction would not know.
type tail struct {
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > complaintBytes {
		t.text, t.cut = append(t.text[:0], t.text[len(t.text)-complaintBytes:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	text := string(t.text)
	if t.cut {
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.ToValidUTF8(text, "?")
}
