package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/docket/engine/terminal"
)

// A Recorder keeps the evidence of a terminal.
type Recorder interface {
	terminal.Observer
	// Flush stores what has been seen, and returns the id of its run.
	Flush() (run string, err error)
	Close(exitCode int, stopped bool) error
}

// lockFD is where [Store.Start] hands over the terminal's lock.
const lockFD = 3

type server struct {
	Terminal
	session *terminal.Session
	status  Status
	stopped atomic.Bool
	// stop asks for the end, and ended says that it has been recorded.
	stop  context.CancelFunc
	ended chan struct{}
}

// Serve is the whole life of a supervisor process. It calls record if the orders ask for evidence.
func Serve(record func(Orders) (Recorder, error)) error {
	syscall.CloseOnExec(lockFD)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the starter may be gone before the answer
	s := &server{ended: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	listener, recorder, err := s.start(record)
	_ = json.NewEncoder(os.Stdout).Encode(Answer{Status: s.status, Error: coded(err)})
	if err != nil {
		return err
	}
	_ = os.Chdir("/") // so as not to pin the folder that it was started in
	go s.session.ReapOrphans()
	var calls sync.WaitGroup
	calls.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors
				continue
			}
			calls.Go(func() { s.answer(conn) })
		}
	})
	select {
	case <-ctx.Done():
		s.stopped.Store(true)
	case <-s.session.Done():
	}
	s.session.Stop()
	last := s.now()
	if recorder != nil {
		if err := recorder.Close(*last.Now.ExitCode, s.stopped.Load()); err != nil {
			last.Info.Fault = err.Error()
		}
	}
	err = s.save(last)
	close(s.ended)
	listener.Close()
	os.Remove(s.path("socket"))
	calls.Wait()
	return err
}

func (s *server) start(record func(Orders) (Recorder, error)) (listener *net.UnixListener, recorder Recorder, err error) {
	var orders Orders
	if err := json.NewDecoder(os.Stdin).Decode(&orders); err != nil {
		return nil, nil, err
	}
	s.dir = orders.Dir
	if err := s.withSocket(func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	}); err != nil {
		return nil, nil, err
	}
	listener.SetUnlinkOnClose(false) // the path that it knows may have been a passing one
	info := Info{Name: orders.Name, Project: orders.Project, Command: orders.Spec.Argv, SupervisorPid: os.Getpid(), State: Running, StartedAt: time.Now().UTC()}
	orders.Spec.Observers = []terminal.Observer{terminal.OutputFunc((&transcript{Terminal: s.Terminal}).write)}
	if orders.Record {
		if recorder, err = record(orders); err == nil {
			info.Run, err = recorder.Flush()
		}
		if err != nil {
			return nil, nil, err
		}
		orders.Spec.Observers = append(orders.Spec.Observers, recorder)
	}
	mark := "DOCKET_TERMINAL=" + rand.Text()
	orders.Spec.Env = append(orders.Spec.Env, mark)
	terminal.AdoptOrphans()
	if s.session, err = terminal.Start(orders.Spec); err != nil {
		if recorder != nil {
			_ = recorder.Close(coded(err).Exit, false) // the failure to start matters more
		}
		return nil, nil, err
	}
	info.ChildPid = s.session.Pid()
	s.status = Status{Info: info, Now: s.session.Snapshot(), ChildBorn: terminal.Born(info.ChildPid), Mark: mark}
	if err = errors.Join(os.Chmod(s.path("socket"), 0o600), s.save(s.status)); err != nil {
		s.session.Stop()
	}
	return listener, recorder, err
}

func coded(err error) *terminal.Error {
	if e, ok := errors.AsType[*terminal.Error](err); ok || err == nil {
		return e
	}
	return &terminal.Error{Code: "fault", Message: err.Error(), Next: "see `docket doctor`"}
}

func (s *server) now() Status { return s.at(s.session.Snapshot()) }

func (s *server) at(now terminal.Snapshot) Status {
	status := s.status
	if status.Now, status.Info.ExitCode = now, now.ExitCode; now.ExitCode != nil {
		if status.Info.State = Exited; s.stopped.Load() {
			status.Info.State = Stopped
		}
	}
	return status
}

func (s *server) answer(conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		// No caller may keep an ended supervisor alive.
		select {
		case <-s.ended:
			_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		case <-ctx.Done():
		}
	}()
	var r request
	requests := json.NewDecoder(conn)
	if requests.Decode(&r) != nil {
		return
	}
	var answer Answer
	switch r.Do {
	case doAttach:
		s.attach(conn, requests, r)
		return
	case doStop:
		s.stop()
		<-s.ended
	case doTurn:
		go func() { _, _ = io.Copy(io.Discard, conn); cancel() }() // the caller has given up
		answer = s.turn(ctx, r.Turn)
	default:
		answer.Status = s.now()
	}
	_ = json.NewEncoder(conn).Encode(answer)
}

func (s *server) turn(ctx context.Context, turn Turn) Answer {
	var r terminal.Result
	var err error
	if turn.Rows != 0 || turn.Cols != 0 {
		if err := s.session.Resize(turn.Rows, turn.Cols); err != nil {
			return Answer{Error: coded(err)}
		}
	}
	switch {
	case turn.NoWait:
		if r.Snapshot = s.session.Snapshot(); turn.Input != nil {
			ctx, cancel := context.WithTimeout(ctx, cmp.Or(turn.Until.Timeout, terminal.DefaultTimeout))
			defer cancel()
			r.BusyAtSend, err = s.session.Type(ctx, *turn.Input)
		}
	case turn.Input != nil:
		r, err = s.session.Send(ctx, *turn.Input, turn.Until)
	default:
		r = s.session.Wait(ctx, turn.Until)
	}
	return Answer{Status: s.at(r.Snapshot), Output: []byte(r.Text), Kept: r.Kept, Signal: r.Signal, BusyAtSend: r.BusyAtSend, CommandExit: r.CommandExit, Error: coded(err)}
}

// viewerQueue is how many reads a viewer may fall behind before it misses some.
const viewerQueue = 1024

func (s *server) attach(conn net.Conn, requests *json.Decoder, r request) {
	before := s.session.Snapshot()
	err := s.session.Resize(r.Rows, r.Cols)
	answer, _ := json.Marshal(Answer{Error: coded(err)}) // with no newline, which would be taken for output
	if _, unsent := conn.Write(answer); err != nil {
		return
	} else if unsent != nil {
		conn.Close()
	}
	defer s.session.Resize(before.Rows, before.Cols) //nolint:errcheck // it may have exited
	queue := make(chan []byte, viewerQueue)
	defer s.session.Relay(func(p []byte) {
		if len(queue) == viewerQueue {
			select { // the newest output matters most
			case <-queue:
			default:
			}
		}
		queue <- bytes.Clone(p)
	})()
	left := make(chan struct{})
	go func() {
		defer close(left)
		for r := (request{}); requests.Decode(&r) == nil; r = (request{}) {
			if r.Keys != nil {
				_, _ = s.session.Write(r.Keys)
			} else {
				_ = s.session.Resize(r.Rows, r.Cols)
			}
		}
	}()
	for {
		select {
		case p := <-queue:
			if _, err := conn.Write(p); err != nil {
				return
			}
		case <-left:
			return
		case <-s.session.Done():
			if len(queue) == 0 {
				return
			}
		}
	}
}
