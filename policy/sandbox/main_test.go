package sandbox

import (
	"context"
	"os"
	"testing"
)

func TestMain(m *testing.M) { Init(); os.Exit(m.Run()) }

func TestSmoke(t *testing.T) {
	for _, n := range []string{Bubblewrap, Landlock, LandlockSeccomp, None} {
		m, err := Choose(n)
		if err != nil {
			t.Fatal(err)
		}
		b, err := m.Open(Spec{Tree: t.TempDir(), SeenAt: t.TempDir(), Scratch: t.TempDir(), Cache: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		e, err := b.Run(context.Background(), Command{Argv: []string{"sh", "-c", "pwd; touch x; go version; python3 -V; cargo -V; npm -v; git init -q; setsid sleep 9 & exit 3"}, Stdout: os.Stdout, Stderr: os.Stderr})
		if e.Code != 3 || err != nil || b.Close() != nil {
			t.Fatal(e, err)
		}
		t.Log(e)
	}
}
