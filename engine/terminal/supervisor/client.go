package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"example.com/docket/engine/terminal"
	"example.com/docket/policy/spawn"
	"golang.org/x/sys/unix"
)

type verb string

const (
	doStatus verb = "status"
	doTurn   verb = "turn"
	doStop   verb = "stop"
	// doAttach is answered, then followed by raw output one way and requests with Keys or a size the other.
	doAttach verb = "attach"
)

// answerPatience is how long a supervisor may take over what needs no waiting.
const answerPatience = 30 * time.Second

// A Turn resizes, types and waits, in that order. Each part is optional.
type Turn struct {
	Rows, Cols int
	Input      *terminal.Input
	NoWait     bool
	Until      terminal.Until
}

type request struct {
	Do verb
	Turn
	Keys []byte
}

// An Answer is a terminal after a turn.
type Answer struct {
	Status      Status
	Output      []byte
	Kept        terminal.Kept
	Signal      terminal.Signal
	BusyAtSend  bool
	CommandExit *int
	Error       *terminal.Error
}

// withSocket calls use with a path to the socket that is short enough for the kernel.
func (t Terminal) withSocket(use func(path string) error) error {
	if path := t.path("socket"); len(path) < 100 {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the path %s is too long for a socket: use a shorter name or DOCKET_HOME", t.dir)
	}
	dir, err := os.Open(t.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd()))
}

func (t Terminal) notRunning() error {
	return &terminal.Error{Code: "session_not_running", Message: fmt.Sprintf("terminal %q is not running", t.name()),
		Next: "see what it printed with `docket term read --name " + t.name() + "`, or start it again"}
}

// open makes a request, and returns the connection and whatever follows the answer.
func (t Terminal) open(ctx context.Context, r request) (conn net.Conn, rest io.Reader, answer Answer, err error) {
	if t.withSocket(func(path string) (err error) { conn, err = net.Dial("unix", path); return err }) != nil {
		return nil, nil, answer, t.notRunning()
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	decoder := json.NewDecoder(conn)
	if json.NewEncoder(conn).Encode(r) != nil || decoder.Decode(&answer) != nil {
		err = cmp.Or(ctx.Err(), t.notRunning())
	} else if answer.Error != nil {
		err = answer.Error
	}
	if err != nil {
		conn.Close()
	}
	return conn, io.MultiReader(decoder.Buffered(), conn), answer, err
}

func (t Terminal) call(r request, patience time.Duration) (Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(patience, 2*answerPatience))
	defer cancel()
	return t.ask(ctx, r)
}

func (t Terminal) ask(ctx context.Context, r request) (Answer, error) {
	conn, _, answer, err := t.open(ctx, r)
	if err == nil {
		conn.Close()
	}
	return answer, err
}

// Take carries out a turn. Waiting for a program that has ended gives its last output.
func (t Terminal) Take(ctx context.Context, turn Turn) (Answer, error) {
	answer, err := t.ask(ctx, request{Do: doTurn, Turn: turn})
	if e, ok := errors.AsType[*terminal.Error](err); !ok || e.Code != "session_not_running" || turn.Input != nil || turn.NoWait {
		return answer, err
	}
	status, unread := t.Status()
	if unread != nil || status.Now.ExitCode == nil {
		return answer, err
	}
	keeper := terminal.NewKeeper(turn.Until.Bounds)
	_, err = t.Copy(keeper, status.Now.TurnCursor, status.Now.Cursor)
	kept := keeper.Kept()
	return Answer{Status: status, Output: []byte(kept.Text), Kept: kept, Signal: terminal.Exited}, err
}

// An Attachment reads a terminal's output and writes its keys. Closing it detaches.
type Attachment struct {
	io.Reader
	conn net.Conn
}

// Attach joins a terminal, which takes the given size until the attachment closes.
func (t Terminal) Attach(ctx context.Context, rows, cols int) (*Attachment, error) {
	conn, rest, _, err := t.open(ctx, request{Do: doAttach, Turn: Turn{Rows: rows, Cols: cols}})
	return &Attachment{rest, conn}, err
}

func (a *Attachment) Write(keys []byte) (int, error) {
	return len(keys), json.NewEncoder(a.conn).Encode(request{Keys: keys})
}

// Resize follows the viewer's size.
func (a *Attachment) Resize(rows, cols int) error {
	return json.NewEncoder(a.conn).Encode(request{Turn: Turn{Rows: rows, Cols: cols}})
}

// Detach asks the supervisor to restore the size and end the output.
func (a *Attachment) Detach() { _ = a.conn.(*net.UnixConn).CloseWrite() }

// Close drops the connection.
func (a *Attachment) Close() error { return a.conn.Close() }

// Orders tell a new supervisor what to hold.
type Orders struct {
	Name, Project, Dir string
	Spec               terminal.Spec
	// Record asks for evidence, without the values of the variables in Secrets.
	Record  bool
	Secrets []string
}

// Start runs supervise, a command that calls [Serve], to hold a new terminal. An
// ended terminal of that name is archived.
func (s Store) Start(orders Orders, supervise *spawn.Cmd) (Terminal, Status, error) {
	if orders.Name == "" {
		orders.Name = s.inventName(orders.Spec.Argv[0])
	}
	t := Terminal{filepath.Join(s.dir(), orders.Name)}
	if err := checkName(orders.Name); err != nil {
		return t, Status{}, err
	}
	lock, err := t.claim()
	if err != nil {
		return t, Status{}, err
	}
	defer lock.Close()
	orders.Project, orders.Dir = s.Project, t.dir
	text, err := json.Marshal(orders)
	if err != nil {
		return t, Status{}, err
	}
	supervise.Stdin, supervise.ExtraFiles = strings.NewReader(string(text)), []*os.File{lock}
	out, err := supervise.StdoutPipe()
	if err == nil {
		err = supervise.Start()
	}
	var answer Answer
	if err == nil {
		err = json.NewDecoder(out).Decode(&answer)
		go supervise.Wait() //nolint:errcheck // it outlives most callers
	}
	if err != nil {
		err = fmt.Errorf("start a supervisor: %w", err)
	} else if answer.Error != nil {
		err = answer.Error
	}
	if err != nil {
		os.RemoveAll(t.dir)
	}
	return t, answer.Status, err
}

// claim takes the name, and returns the lock that says so.
func (t Terminal) claim() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(t.dir), 0o700); err != nil {
		return nil, err
	}
	// One start at a time looks at the project's names.
	names, err := os.Open(filepath.Dir(t.dir))
	if err != nil {
		return nil, err
	}
	defer names.Close()
	if err := unix.Flock(int(names.Fd()), unix.LOCK_EX); err != nil {
		return nil, err
	}
	starting := t.supervised()
	if _, err := t.Archive(); errors.Is(err, os.ErrNotExist) && starting {
		return nil, t.stillRunning()
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(t.dir), os.Mkdir(t.dir, 0o700)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(t.path("lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return lock, unix.Flock(int(lock.Fd()), unix.LOCK_EX)
}

func (s Store) inventName(program string) string {
	tool := filepath.Base(program)
	if len(tool) > 40 || checkName(tool) != nil {
		tool = "term"
	}
	words := strings.Fields("alder birch cedar elm fern hazel ivy larch maple oak pine reed rowan sage willow yew")
	for try := 0; ; try++ {
		name := tool + "-" + words[rand.N(len(words))]
		if try >= len(words) {
			name += fmt.Sprint(try)
		}
		if _, err := os.Stat(filepath.Join(s.dir(), name)); err != nil {
			return name
		}
	}
}
