package sandbox

import (
	"bytes"
	"io"
	"os"
	"testing"
	"time"
)

func TestACommandReachesItsListenerAndNoOther(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		host, err := listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer host.Close()
		for range 2 {
			listener, err := w.open().Listen()
			check(t, err)
			w.can(`"$SELF" helper dial tcp ` + listener.Addr().String() + `; ! "$SELF" helper dial tcp ` + host.address)
			conn, err := listener.Accept()
			check(t, err)
			if text, _ := io.ReadAll(conn); string(text) != "hello" || host.heard(10*time.Millisecond) {
				t.Errorf("the listener heard %q, or the host's heard something", text)
			}
			check(t, conn.Close())
			check(t, listener.Close())
			w.cannot(`"$SELF" helper dial tcp ` + listener.Addr().String())
		}
	})
}

func TestAPipeIsTheInput(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		input, feed, err := os.Pipe()
		check(t, err)
		defer input.Close()
		go func() { _, _ = feed.WriteString("line\n"); feed.Close() }()
		var output bytes.Buffer
		_, err = w.open().Run(t.Context(), Command{Argv: []string{"cat"}, Pipe: input, Stdout: &output})
		if err != nil || output.String() != "line\n" {
			t.Errorf("got %q, %v", output.String(), err)
		}
	})
}
