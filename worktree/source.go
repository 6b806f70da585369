package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Source is the user's repository.
type Source struct {
	Root      string // the top of its files, with links resolved
	GitDir    string // this checkout's git directory
	CommonDir string // the git directory that linked worktrees share

	format objectFormat
	plain  bool // a folder whose git directory is Docket's own
}

// Commit is a commit and its tree.
type Commit struct{ ID, Tree string }

// userGit runs with the user's configuration, but without their hooks or
// anything else that would write to their repository as a side effect.
func userGit(dir string) git {
	env := environ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS",
		"GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "GIT_ATTR_NOSYSTEM")
	return git{dir: dir, env: env}.withConfig("core.hooksPath="+os.DevNull, "core.fsmonitor=", "core.splitIndex=false",
		"core.safecrlf=false", "core.fsync=objects,pack-metadata,reference", "gc.auto=0", "maintenance.auto=false")
}

func (s *Source) git() git {
	if s.plain {
		return userGit(s.Root).withEnv("GIT_DIR="+s.GitDir, "GIT_WORK_TREE="+s.Root)
	}
	return userGit(s.Root)
}

// Find returns the repository around dir.
func Find(ctx context.Context, dir string) (*Source, error) {
	const next = "run Docket inside a git checkout, or name one with --repo"
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, &InputError{Problem: fmt.Sprintf("repository %s is not a folder", dir), Next: next}
	}
	out, err := userGit(dir).output(ctx, "", "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
	if exited(err, 128) {
		abs, _ := filepath.Abs(dir)
		if mentions(err, "not a git repository") {
			return nil, &InputError{Problem: abs + " is not in a git repository", Next: next}
		}
		return nil, &InputError{Problem: fmt.Sprintf("%s is not a usable git checkout: %v", abs, err), Next: next}
	}
	if err != nil {
		return nil, err
	}
	facts := split(out, "\n")
	if len(facts) != 4 {
		if _, err := GitVersion(ctx); err != nil {
			return nil, err
		}
		return nil, &InputError{Problem: "the repository's path holds a line break", Next: "rename the folder"}
	}
	return &Source{Root: facts[0], GitDir: facts[1], CommonDir: facts[2], format: objectFormat(facts[3])}, nil
}

// Key is a name for the repository that is safe as a folder's. Linked
// worktrees share it.
func (s *Source) Key() string {
	name := filepath.Base(strings.TrimSuffix(s.CommonDir, ".git"))
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	sum := sha256.Sum256([]byte(s.CommonDir + "\x00" + string(s.format)))
	return strings.TrimLeft(fmt.Sprintf("%.40s-%x", name, sum[:6]), "-")
}

// Remote is origin's URL without credentials, or "".
func (s *Source) Remote(ctx context.Context) string {
	remote, _ := s.git().line(ctx, "config", "--get", "remote.origin.url")
	if !strings.Contains(remote, "://") {
		if user, host, ok := strings.Cut(remote, "@"); ok && !strings.Contains(user, "/") {
			return host
		}
		return remote
	}
	u, err := url.Parse(remote)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}

// Resolve finds the commit that rev names.
func (s *Source) Resolve(ctx context.Context, rev string) (Commit, error) {
	if !strings.ContainsAny(rev, "\n\x00") {
		out, err := s.git().output(ctx, rev+"^{commit}\n", "cat-file", "--batch")
		if err != nil && !exited(err, 128) {
			return Commit{}, err
		}
		var c Commit
		var size int
		if _, err := fmt.Sscanf(out, "%s commit %d\ntree %s\n", &c.ID, &size, &c.Tree); err == nil {
			return c, nil
		}
	}
	if rev == "HEAD" {
		return Commit{}, &InputError{Problem: s.Root + " has no commits", Next: "make a first commit, then try again"}
	}
	return Commit{}, &InputError{
		Problem: fmt.Sprintf("%q names no commit in %s", rev, s.Root),
		Next:    "give a branch, tag or commit that `git log` shows; fetch it first if need be",
	}
}

// Uncommitted lists the paths that the user's `git status` shows, untracked
// ones too, except those that match a doublestar pattern in own.
func (s *Source) Uncommitted(ctx context.Context, own []string) ([]string, error) {
	states, err := status(ctx, s.git(), own)
	var paths []string
	for _, state := range states {
		paths = append(paths, state.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

type fileState struct {
	path     string
	unstaged byte // the second column of `git status --short`
}

func status(ctx context.Context, g git, own []string) ([]fileState, error) {
	out, err := g.output(ctx, "", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
	if err != nil {
		return nil, err
	}
	var states []fileState
	for _, record := range split(out, "\x00") {
		if path := strings.TrimSuffix(record[3:], "/"); !matchAny(own, path) {
			states = append(states, fileState{path, record[1]})
		}
	}
	return states, nil
}

func matchAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == path || doublestar.MatchUnvalidated(pattern, path)
	})
}

// borrow returns the user's git, set to read their objects and those in the
// other folders, but to write objects and its index only under scratch.
func (s *Source) borrow(scratch string, others ...string) (git, error) {
	objects := filepath.Join(scratch, "objects")
	err := errors.Join(
		os.MkdirAll(filepath.Join(objects, "pack"), 0o700),
		writeFiles(objects, map[string]string{
			"info/alternates": join("", append(others, filepath.Join(s.CommonDir, "objects")), "\n"),
		}))
	return s.git().withEnv("GIT_OBJECT_DIRECTORY=" + objects).withIndex(filepath.Join(scratch, "index")), err
}

// submodule returns the repository that is checked out at path, or nil.
func (s *Source) submodule(ctx context.Context, path string) (*Source, error) {
	if s == nil || !exists(filepath.Join(s.Root, path, ".git")) {
		return nil, nil
	}
	sub, err := Find(ctx, filepath.Join(s.Root, path))
	if err != nil || sub.Root == s.Root || sub.format != s.format {
		return nil, err
	}
	return sub, nil
}
