package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A bench is a scratch folder with freshly built binaries in it.
type bench struct {
	dir string
	// home is the DOCKET_HOME of the commands that it runs.
	home string
}

func newBench() *bench {
	b := &bench{dir: must(os.MkdirTemp("", "docket-bench"))}
	b.newHome()
	build := exec.Command("go", "build", "-o", b.dir+"/bin/", "example.com/docket/cmd/...")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	check(os.Setenv("PATH", b.dir+"/bin"+string(os.PathListSeparator)+os.Getenv("PATH")))
	return b
}

func (b *bench) close() { _ = os.RemoveAll(b.dir) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) tempDir() string { return must(os.MkdirTemp(b.dir, "")) }

// newHome switches to an empty installation.
func (b *bench) newHome() { b.home = filepath.Join(b.tempDir(), "home") }

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DOCKET_HOME="+b.home, "XDG_CONFIG_HOME="+b.dir,
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com", "GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com")
	return cmd
}

// A sample is one whole process, measured.
type sample struct {
	wall   time.Duration
	peakMB float64
	stdout string
}

// run measures a program that must succeed.
func (b *bench) run(dir string, argv ...string) sample { return b.runFor(0, dir, argv...) }

// runFor measures a program that must exit with code.
func (b *bench) runFor(code int, dir string, argv ...string) sample {
	var stdout, stderr bytes.Buffer
	cmd := b.command(dir, argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	wall := time.Since(began)
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != code {
		panic(fmt.Sprintf("%v: %v\n%s", argv, err, stderr.Bytes()[max(0, stderr.Len()-2000):]))
	}
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		peak /= 1024
	}
	return sample{wall: wall, peakMB: peak, stdout: strings.TrimSpace(stdout.String())}
}

// timer returns a function that measures the program, for medians.
func (b *bench) timer(dir string, argv ...string) func() time.Duration {
	return func() time.Duration { return b.run(dir, argv...).wall }
}

// medians takes turns between the measurements, so that noise falls on all alike.
func medians(rounds int, measures ...func() time.Duration) []time.Duration {
	taken := make([][]time.Duration, len(measures))
	for range rounds {
		for i, measure := range measures {
			taken[i] = append(taken[i], measure())
		}
	}
	middle := make([]time.Duration, len(measures))
	for i := range taken {
		slices.Sort(taken[i])
		middle[i] = taken[i][rounds/2]
	}
	return middle
}

// repository commits the files, and whatever else dir holds.
func (b *bench) repository(dir string, files map[string]string) string {
	for name, content := range files {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	b.run(dir, "git", "init", "-q", "-b", "main")
	b.run(dir, "git", "add", "-A")
	b.run(dir, "git", "-c", "gc.auto=0", "commit", "-q", "-m", "base")
	return dir
}

func (b *bench) smallRepository() string {
	return b.repository(b.tempDir(), map[string]string{"README": "small\n"})
}

// file writes text to a new file outside any repository, and returns its path.
func (b *bench) file(name, text string) string {
	path := filepath.Join(b.tempDir(), name)
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// compare prints a row whose target is a ratio to something measured beside it.
func compare(work string, docket time.Duration, beside string, other time.Duration, target float64) {
	ratio := float64(docket) / float64(other)
	fmt.Printf("| %s | %s | %s: %s | %.2f | at most %.2g | %s |\n", work, millis(docket), beside, millis(other), ratio, target, verdict(ratio <= target))
}

// figure prints a row whose target is absolute.
func figure(work, measured, target string, met bool) {
	fmt.Printf("| %s | %s | | | %s | %s |\n", work, measured, target, verdict(met))
}

func millis(d time.Duration) string {
	ms := d.Seconds() * 1000
	if ms < 100 {
		return fmt.Sprintf("%.3g ms", ms)
	}
	return fmt.Sprintf("%.0f ms", ms)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
