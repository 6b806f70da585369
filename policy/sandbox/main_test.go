package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// helpers are small programs that tests run, as `sandbox.test helper NAME`.
var helpers = map[string]func(args []string) error{
	// dial NETWORK ADDRESS sends a greeting.
	"dial": func(args []string) error { return greet(args[0], args[1]) },
	// echo NETWORK ADDRESS listens and greets itself, twice on one address.
	"echo": func(args []string) error {
		address, err := hearSelf(args[0], args[1])
		if err == nil {
			_, err = hearSelf(args[0], address)
		}
		return err
	},
	// runner MECHANISM FOLDER SCRIPT runs a script as Docket would.
	"runner": func(args []string) error {
		m, err := Choose(args[0])
		if err != nil {
			return err
		}
		box, err := m.Open(Spec{Tree: args[1] + "/tree", Scratch: args[1] + "/scratch", Cache: args[1] + "/cache"})
		if err != nil {
			return err
		}
		_, err = box.Run(context.Background(), Command{Argv: []string{"sh", "-c", args[2]}, Stdout: os.Stdout, Stderr: os.Stderr})
		return err
	},
}

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) > 2 && os.Args[1] == "helper" {
		if err := helpers[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func greet(network, address string) error {
	conn, err := net.DialTimeout(network, address, 2*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte("hello"))
	return err
}

// receiver is a listener of any kind that reports whether it was greeted.
type receiver struct {
	io.Closer
	address string
	heard   func(wait time.Duration) bool
}

func listen(network, address string) (receiver, error) {
	if network == "udp" || network == "unixgram" {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			return receiver{}, err
		}
		return receiver{conn, conn.LocalAddr().String(), func(wait time.Duration) bool {
			_ = conn.SetDeadline(time.Now().Add(wait))
			_, _, err := conn.ReadFrom(make([]byte, 8))
			return err == nil
		}}, nil
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return receiver{}, err
	}
	return receiver{listener, listener.Addr().String(), func(wait time.Duration) bool {
		_ = listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(wait))
		conn, err := listener.Accept()
		if err != nil {
			return false
		}
		defer conn.Close()
		text, _ := io.ReadAll(conn)
		return string(text) == "hello"
	}}, nil
}

func hearSelf(network, address string) (string, error) {
	s, err := listen(network, address)
	if err != nil {
		return "", err
	}
	defer s.Close()
	if err = greet(network, s.address); err == nil && !s.heard(2*time.Second) {
		err = fmt.Errorf("nothing arrived at %s", s.address)
	}
	return s.address, err
}

// missing skips a test for want of something, except in CI.
func missing(t testing.TB, reason any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func choose(t testing.TB, name string) Mechanism {
	t.Helper()
	m, err := Choose(name)
	if err != nil {
		missing(t, err)
	}
	return m
}

// confining runs a test under each mechanism, and under the fallback as it is
// on Ubuntu 24.04's kernel.
func confining(t *testing.T, test func(*testing.T, *world)) {
	for _, name := range strongestFirst() {
		t.Run(name, func(t *testing.T) { test(t, newWorld(t, choose(t, name))) })
		if name == LandlockSeccomp {
			t.Run(name+"-v4", func(t *testing.T) {
				m := choose(t, name)
				m.abi = min(m.abi, 4)
				test(t, newWorld(t, m))
			})
		}
	}
}

func everywhere(t *testing.T, test func(*testing.T, *world)) {
	confining(t, test)
	t.Run(None, func(t *testing.T) { test(t, newWorld(t, choose(t, None))) })
}

// world is a source repository, a Docket home and the sandbox between them.
type world struct {
	testing.TB
	Mechanism Mechanism
	Spec
	root, self string
	box        *Box
}

func newWorld(t testing.TB, m Mechanism) *world {
	// Not TempDir, whose names are too long for a socket's path.
	root, err := os.MkdirTemp("", "box")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(root)) })
	self, err := os.Executable()
	check(t, err)
	root = realPath(root)
	w := &world{TB: t, Mechanism: m, root: root, self: self, Spec: Spec{
		Tree: root + "/state/tree", SeenAt: root + "/my sourcé", Scratch: root + "/state/scratch", Cache: root + "/state/cache",
		Hide: []string{root + "/state"}, Read: []string{self},
	}}
	w.write("state/key", "secret")
	w.write("state/tree/file", "tree")
	w.write("my sourcé/file", "source")
	return w
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes an executable file below the world's root, and returns its path.
func (w *world) write(name, content string) string {
	w.Helper()
	path := filepath.Join(w.root, name)
	check(w, os.MkdirAll(filepath.Dir(path), 0o755))
	check(w, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (w *world) open() *Box {
	w.Helper()
	if w.box == nil {
		box, err := w.Mechanism.Open(w.Spec)
		check(w, err)
		w.Cleanup(func() { check(w, box.Close()) })
		w.box = box
	}
	return w.box
}

// reopen makes the next command use the spec as it is now.
func (w *world) reopen() {
	check(w, w.open().Close())
	w.box = nil
}

func (w *world) run(argv ...string) (Exit, string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var output bytes.Buffer
	exit, err := w.open().Run(ctx, Command{Argv: argv, Env: []string{"ROOT=" + w.root, "SELF=" + w.self}, Stdout: &output, Stderr: &output})
	check(w, err)
	return exit, output.String()
}

// can runs a script that must succeed, and returns what it printed.
func (w *world) can(script string) string {
	w.Helper()
	exit, output := w.run("sh", "-ec", script)
	if exit.Code != 0 {
		w.Fatalf("%s: %+v\n%s", script, exit, output)
	}
	return strings.TrimSpace(output)
}

func (w *world) cannot(scripts ...string) {
	w.Helper()
	for _, script := range scripts {
		if exit, output := w.run("sh", "-ec", script); exit.Code == 0 || exit.Code == 127 {
			w.Errorf("%s: %+v\n%s", script, exit, output)
		}
	}
}

func (w *world) prints(script, want string) {
	w.Helper()
	if got := w.can(script); got != want {
		w.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (w *world) holds(name, want string) {
	w.Helper()
	if got, err := os.ReadFile(filepath.Join(w.root, name)); err != nil || string(got) != want {
		w.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}
