package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkRun times each stage of a run beside git's own way of doing it, on
// a copy of Go's source tree and on a repository of four files.
func BenchmarkRun(b *testing.B) {
	for name, script := range map[string]string{
		"small": plainRepo + "mkdir -p net/http; echo x >net/http/server.go; save",
		"large": `cp -RL "$(go env GOROOT)/src/." .; chmod -R u+w .; git init -q; git config gc.auto 0; save; git gc -q`,
	} {
		b.Run(name, func(b *testing.B) {
			ctx, f := b.Context(), newFixture(b, script)
			timed := func(work func()) float64 {
				start := time.Now()
				work()
				return time.Since(start).Seconds() * 1000
			}
			git := func(dir string, args ...string) {
				cmd := exec.Command("git", append([]string{"-C", dir, "-c", "core.fsync=objects,reference"}, args...)...)
				cmd.Env = environ()
				check(b, cmd.Run())
			}
			var w *Workspace
			floor := f.top + "/floor"
			figures := map[string]float64{
				"ms-worktree-add": timed(func() { git(f.source.Root, "worktree", "add", "--detach", floor) }),
				"ms-first-import": timed(func() { f.workspace(Config{Run: "first"}) }),
				"ms-start": timed(func() {
					s := must(Find(ctx, f.source.Root))
					must(s.Resolve(ctx, "HEAD"))
					must(s.Uncommitted(ctx, nil))
					w = f.workspace(Config{})
				}),
				"ms-prepare": timed(func() { f.prepare(w, f.base.Tree) }),
			}
			time.Sleep(time.Second) // so that git need not distrust its index
			git(floor, "status")
			last, steps, sums := f.base.Tree, 0.0, map[string]float64{}
			snapshot := func() {
				var err error
				last, _, err = w.Snapshot(ctx, last)
				check(b, err)
			}
			for ; b.Loop(); steps++ {
				content := fmt.Appendln(nil, steps)
				check(b, os.WriteFile(floor+"/net/http/server.go", content, 0o644))
				sums["ms-add+write-tree"] += timed(func() { git(floor, "add", "-A"); git(floor, "write-tree") })
				check(b, os.WriteFile(w.file("net/http/server.go"), content, 0o644))
				sums["ms-snapshot"] += timed(snapshot)
				sums["ms-unchanged"] += timed(snapshot)
			}
			figures["ms-prepare-again"] = timed(func() { f.prepare(w, last) })
			for unit, sum := range sums {
				figures[unit] = sum / steps
			}
			for unit, figure := range figures {
				b.ReportMetric(figure, unit)
			}
		})
	}
}
