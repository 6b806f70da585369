package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func init() {
	suites["steps"] = readOnlySteps
	suites["writes"] = writingSteps
	suites["output"] = largeOutput
}

// mission writes one of n steps that each run command, a TOML array.
func (b *bench) mission(n int, command, policy, stepKeys string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "version = 1\nname = \"bench\"\n[policy]\ncommands = [%s]\n%s\n", command, policy)
	for i := range n {
		fmt.Fprintf(&text, "[[steps]]\nname = \"s%d\"\nrun = %s\n%s\n", i+1, command, stepKeys)
	}
	return b.file("mission.toml", text.String())
}

func (b *bench) trueMission(n int) string {
	return b.mission(n, `["/bin/true"]`, "", "read_only = true")
}

// spawnAndSync is the floor of a durable step: start the program, append a line, sync.
func (b *bench) spawnAndSync(n int) time.Duration {
	log := must(os.OpenFile(filepath.Join(b.tempDir(), "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	line := []byte(strings.Repeat("x", 299) + "\n")
	began := time.Now()
	for range n {
		check(exec.Command("/bin/true").Run())
		must(log.Write(line))
		check(log.Sync())
	}
	return time.Since(began)
}

func readOnlySteps(b *bench) {
	repo := b.smallRepository()
	run := func(n int) func() time.Duration { return b.timer(repo, "docket", "run", b.trueMission(n)) }
	took := medians(5, run(2000), func() time.Duration { return b.spawnAndSync(2000) })
	compare("2,000 read-only steps of `/bin/true`", took[0], "spawn and sync in a Go loop", took[1], 2)
	took = medians(3, run(10_000), run(1000))
	compare("A step in a 10,000-step run", took[0]/10_000, "in a 1,000-step run", took[1]/1000, 1.3)
}

// goSource makes a repository of Go's own source tree, about 11,000 files.
func (b *bench) goSource() (dir string, files int) {
	dir = b.tempDir()
	b.run(dir, "cp", "-RL", b.run(dir, "go", "env", "GOROOT").stdout+"/src/.", dir)
	b.run(dir, "chmod", "-R", "u+w", dir)
	b.repository(dir, map[string]string{"counter": ""})
	return dir, strings.Count(b.run(dir, "git", "ls-files").stdout, "\n") + 1
}

func writingSteps(b *bench) {
	const steps = 40
	repo, files := b.goSource()
	mission := b.mission(steps, `["sh", "-c", "echo $DOCKET_STEP_KEY >> counter"]`, `write = ["counter"]`, "")
	step := func() time.Duration {
		// From the first step's intent to the completion, which leaves out the checkout.
		lines := strings.Split(b.run(repo, "docket", "run", mission, "--approve", "--base", "HEAD", "--ndjson").stdout, "\n")
		return (eventTime(lines, "run.completed").Sub(eventTime(lines, "attempt.started"))) / steps
	}
	floor := func() (total time.Duration) {
		for i := range steps {
			check(os.WriteFile(filepath.Join(repo, "counter"), fmt.Append(nil, time.Now(), i), 0o644))
			total += b.run(repo, "git", "-c", "core.fsync=objects,pack-metadata,reference", "add", "-A").wall
			total += b.run(repo, "git", "-c", "core.fsync=objects,pack-metadata,reference", "write-tree").wall
		}
		return total / steps
	}
	took := medians(3, step, floor)
	compare(fmt.Sprintf("A writing step among %d files", files), took[0], "`git add -A` and `git write-tree`", took[1], 1.3)
}

// eventTime returns the time of the first event of a type.
func eventTime(lines []string, eventType string) time.Time {
	for _, line := range lines {
		if before, _, ok := strings.Cut(line, `","type":"`+eventType+`"`); ok {
			return must(time.Parse(time.RFC3339, before[strings.LastIndex(before, `"`)+1:]))
		}
	}
	panic("no event " + eventType)
}

func largeOutput(b *bench) {
	const script = "yes 'ok  example.com/parser 0.012s' | head -c 1000000000"
	mission := b.mission(1, fmt.Sprintf(`["sh", "-c", %q]`, script), "", "read_only = true")
	s := b.run(b.smallRepository(), "docket", "run", mission)
	figure("A step that prints 1 GB", fmt.Sprintf("%.0f MB, in %s", s.peakMB, millis(s.wall)), "under 100 MB", s.peakMB < 100)
}
