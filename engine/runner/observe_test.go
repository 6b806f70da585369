package runner

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
)

func TestObserversShareOneChain(t *testing.T) {
	const observers = 8
	for name, dir := range map[string]string{"repository": newRepository(t), "plain folder": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			call := func() string {
				run, err := openHome(t, home).Observe(t.Context(), Subject{Key: "k", Name: "talk", Dir: dir}, func(r Recorder) error {
					input, err := r.Keep([]byte("ls"))
					if err != nil {
						return err
					}
					return r.Record("agent", &event.CallObserved{Tool: "Bash", Input: input})
				})
				if err != nil {
					t.Error(err)
				}
				return run
			}
			var wg sync.WaitGroup
			for range observers - 1 {
				wg.Go(func() { call() })
			}
			wg.Wait()
			h, run := openHome(t, home), call()
			check(t, os.WriteFile(filepath.Join(dir, "new"), nil, 0o644))
			check(t, h.ObserveTree(t.Context(), run, true))
			s, err := h.Load(run, nil)
			check(t, err)
			if changed := s.Tree != s.Opened.BaseTree; s.ToolCalls != observers || s.Status != engine.Completed || changed != (name == "repository") {
				t.Fatalf("%d calls, %+v", s.ToolCalls, s.Summary())
			}
			if call() == run {
				t.Error("an event went to a run that had ended")
			}
		})
	}
}
