// Package worktree is all of Docket's dealings with git.
//
// A Source is the user's repository, which only ApplyBranch, ApplyFiles and
// StoreEvidence write; a History reads one for the gate. A Store is Docket's own
// git directory for that repository, and holds every recorded tree. A Workspace
// is the files on which one run works.
//
// Git converts, ignores, compares and checks out. Finding what changed is done
// here, from file status alone, so that nothing a step can write hides an edit.
// Object ids are hex strings, and paths are relative with forward slashes.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/docket/policy/spawn"
)

// InputError is a mistake that the user can put right. Any other error from
// this package is a fault of git or the disk.
type InputError struct {
	Problem string
	Next    string
	Paths   []string // the files at fault, if any
}

func (e *InputError) Error() string {
	const shown = 10
	if len(e.Paths) == 0 {
		return e.Problem
	}
	list := strings.Trim(fmt.Sprintf("%q", e.Paths[:min(shown, len(e.Paths))]), "[]")
	if len(e.Paths) > shown {
		list += fmt.Sprintf(" and %d more", len(e.Paths)-shown)
	}
	return e.Problem + ": " + list
}

// Hint gives the user's next move.
func (e *InputError) Hint() string { return e.Next }

// installError says that git is missing or too old.
type installError struct {
	error
	minor int
}

func (e installError) Hint() string { return fmt.Sprintf("install git 2.%d or later", e.minor) }

// The oldest releases of git 2 that will do.
const (
	minGit      = 32 // GIT_CONFIG_GLOBAL
	minMergeGit = 38 // merge-tree --write-tree
)

// GitVersion returns git's version, or an error if git is missing or too old.
func GitVersion(ctx context.Context) (string, error) { return requireGit(ctx, minGit) }

func requireGit(ctx context.Context, oldest int) (string, error) {
	out, err := git{}.line(ctx, "version")
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(out, "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return "", fmt.Errorf("read git's version %q: %w", out, err)
	}
	if major < 2 || major == 2 && minor < oldest {
		return version, installError{fmt.Errorf("git %s is too old", version), oldest}
	}
	return version, nil
}

// git is a way of calling git: where, and with which options and environment.
type git struct {
	dir     string
	options []string
	env     []string
}

// environ is Docket's environment with only those of git's variables that
// start with one of the given prefixes.
func environ(keep ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") &&
			!slices.ContainsFunc(keep, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	return append(env, "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
}

func (g git) withEnv(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) withIndex(file string) git { return g.withEnv("GIT_INDEX_FILE=" + file) }

func (g git) withConfig(settings ...string) git {
	g.options = slices.Clone(g.options)
	for _, setting := range settings {
		g.options = append(g.options, "-c", setting)
	}
	return g
}

// gitError is git's own account of why it stopped.
type gitError struct {
	command, message string
	code             int
}

func (e *gitError) Error() string { return "git " + e.command + ": " + e.message }

// exited reports whether git ran and ended with the given code.
func exited(err error, code int) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == code
}

// mentions reports whether git failed and said one of the phrases.
func mentions(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(failure.message, phrase) })
}

func (g git) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := spawn.Tool(ctx, "git", slices.Concat(g.options, args)...)
	if cmd.Err != nil {
		return installError{cmd.Err, minGit}
	}
	cmd.Dir, cmd.Env = g.dir, g.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("git %s: %w", args[0], ctx.Err())
	}
	exit, ok := errors.AsType[*spawn.ExitError](err)
	if !ok {
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	lines := slices.DeleteFunc(split(stderr.String(), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "warning: ")
	})
	if len(lines) == 0 {
		lines = []string{exit.Error()}
	}
	return &gitError{args[0], strings.Join(lines[:min(len(lines), 5)], "; "), exit.ExitCode()}
}

func (g git) output(ctx context.Context, stdin string, args ...string) (string, error) {
	var in io.Reader
	if stdin != "" {
		in = strings.NewReader(stdin)
	}
	var out strings.Builder
	err := g.run(ctx, in, &out, args...)
	return out.String(), err
}

func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, err := g.output(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

func (g git) do(ctx context.Context, stdin string, args ...string) error {
	_, err := g.output(ctx, stdin, args...)
	return err
}

// stream starts git and returns its output, which ends with git's error if it
// fails. stop ends git and waits for it.
func (g git) stream(ctx context.Context, stdin string, args ...string) (out io.Reader, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(g.run(ctx, strings.NewReader(stdin), w, args...))
	}()
	return r, func() {
		cancel()
		r.Close()
		<-done
	}
}

// ignored returns those of paths that are ignored and not in g's index.
func (g git) ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	matched := map[string]bool{}
	if len(paths) == 0 {
		return matched, nil
	}
	// "./" keeps a leading colon from being read as pathspec magic.
	out, err := g.output(ctx, join("./", paths, "\x00"), "check-ignore", "-z", "--stdin")
	if err != nil && !exited(err, 1) {
		return nil, err
	}
	for _, path := range split(out, "\x00") {
		matched[strings.TrimPrefix(path, "./")] = true
	}
	return matched, nil
}

// split cuts text into the records that each end with end.
func split(text, end string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, end), end)
}

// join puts start before each record and end after it.
func join(start string, records []string, end string) string {
	if len(records) == 0 {
		return ""
	}
	return start + strings.Join(records, end+start) + end
}
