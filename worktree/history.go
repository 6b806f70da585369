package worktree

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// Limits on what a History reads.
const (
	MaxRange       = 100_000
	maxCommitBytes = 16 << 20
)

const deepen = "fetch more history: `git fetch --unshallow`, or `fetch-depth: 0` or `GIT_DEPTH: 0` in CI"

// A History reads the commits and evidence of a repository, which may be bare.
// It writes and fetches nothing, and sees past replacements and grafts.
type History struct {
	git     git
	library library
	// root returns the top of the repository's files, or "" if it has none.
	root func() (string, error)

	start     func() error
	questions *os.File
	answers   *bufio.Reader
	stop      func()
}

// A Landing is a commit, with the first parent that it landed on.
type Landing struct {
	Commit
	// Parent is zero for a root commit. It has no Tree if a shallow clone lacks it.
	Parent Commit
}

// OpenHistory starts to read the repository around dir. If there is none, each
// method says so.
func OpenHistory(ctx context.Context, dir string) (*History, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, &InputError{Problem: fmt.Sprintf("repository %s is not a folder", dir), Next: "name a git repository with --repo"}
	}
	g := userGit(dir).withEnv("GIT_NO_LAZY_FETCH=1").withConfig("protocol.allow=never")
	h := &History{git: g, library: openLibrary(dir), stop: func() {}}
	h.root = sync.OnceValues(func() (string, error) {
		root, err := g.line(ctx, "rev-parse", "--show-toplevel")
		if mentions(err, "must be run in a work tree") {
			return "", nil
		}
		return root, explainRead(err)
	})
	h.start = sync.OnceValue(func() error { return h.startGit(ctx) })
	return h, nil
}

func (h *History) startGit(ctx context.Context) error {
	asked, questions, err := os.Pipe()
	if err != nil {
		return err
	}
	answers, answering := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		answering.CloseWithError(explainRead(h.git.run(ctx, asked, answering, "cat-file", "--batch")))
	})
	h.questions, h.answers = questions, bufio.NewReader(answers)
	h.stop = func() {
		questions.Close()
		answers.Close()
		running.Wait()
		asked.Close()
	}
	return nil
}

// Close ends the git that h may have kept running.
func (h *History) Close() { h.stop() }

func explainRead(err error) error {
	switch {
	case mentions(err, "not a git repository", "dubious ownership"):
		return &InputError{Problem: err.Error(), Next: "run Docket inside a git repository that you own, or name one with --repo"}
	case mentions(err, "promisor", "lazy fetching"):
		return &InputError{Problem: "this partial clone lacks an object that is needed, and nothing is fetched here",
			Next: "run `git -c remote.origin.partialCloneFilter= fetch --refetch --no-auto-gc origin HEAD '" + EvidenceRefspec + "'`"}
	}
	return err
}

var errTooLarge = errors.New("it is too large")

// object returns the id and content of what name names, or "" if nothing.
func (h *History) object(name string, limit int64) (id string, content []byte, err error) {
	if strings.ContainsAny(name, "\r\n\x00") || len(name) > 4000 {
		return "", nil, nil
	}
	if err := h.start(); err != nil {
		return "", nil, err
	}
	if _, err := h.questions.WriteString(name + "\n"); err != nil {
		return "", nil, err
	}
	header, err := h.answers.ReadString('\n')
	if err != nil || strings.HasSuffix(header, " missing\n") || strings.HasSuffix(header, " ambiguous\n") {
		return "", nil, err
	}
	var kind string
	var size int64
	if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
		return "", nil, fmt.Errorf("git cat-file answered %q", header)
	}
	if size > limit {
		_, err := io.CopyN(io.Discard, h.answers, size+1)
		return id, nil, cmp.Or(err, errTooLarge)
	}
	content = make([]byte, size+1) // a newline follows
	_, err = io.ReadFull(h.answers, content)
	return id, content[:size], err
}

// commit reads the object itself, which names its true parent even in a shallow clone.
func (h *History) commit(rev string) (c Commit, parent string, err error) {
	id, content := h.library.commit(rev)
	if id == "" {
		id, content, err = h.object(rev+"^{commit}", maxCommitBytes)
	}
	if id == "" || err != nil {
		return c, "", err
	}
	lines := bytes.SplitN(content, []byte("\n"), 3)
	tree, ok := bytes.CutPrefix(lines[0], []byte("tree "))
	if !ok || len(lines) < 3 || len(tree) != len(id) {
		return c, "", nil
	}
	if first, ok := bytes.CutPrefix(lines[1], []byte("parent ")); ok {
		parent = string(first)
	}
	return Commit{id, string(tree)}, parent, nil
}

// Landing resolves rev, once.
func (h *History) Landing(rev string) (l Landing, err error) {
	if l.Commit, l.Parent.ID, err = h.commit(rev); err != nil {
		return l, err
	}
	if l.ID == "" {
		return l, &InputError{Problem: fmt.Sprintf("%q names no commit", rev), Next: "give a branch, tag or commit that `git log` shows; fetch it first if need be"}
	}
	if l.Parent.ID == "" {
		return l, nil
	}
	parent, _, err := h.commit(l.Parent.ID)
	l.Parent.Tree = parent.Tree
	return l, err
}

// Range returns the first-parent commits of A..B, oldest first. There is at
// least one, and none was cut off by a shallow clone.
func (h *History) Range(ctx context.Context, span string) ([]Landing, error) {
	a, b, found := strings.Cut(span, "..")
	if !found || strings.HasPrefix(b, ".") {
		return nil, &InputError{Problem: fmt.Sprintf("%q is not a range", span), Next: "write it with two dots, as in v1.0..main"}
	}
	from, err := h.Landing(cmp.Or(a, "HEAD"))
	if err != nil {
		return nil, err
	}
	to, err := h.Landing(cmp.Or(b, "HEAD"))
	if err != nil {
		return nil, err
	}
	out, err := h.git.output(ctx, "", "rev-list", "--first-parent", "--parents", "--reverse",
		fmt.Sprint("--max-count=", MaxRange+1), to.ID, "^"+from.ID, "--")
	lines := split(out, "\n")
	switch {
	case err != nil:
		return nil, err
	case len(lines) == 0:
		return nil, &InputError{Problem: fmt.Sprintf("the range %q holds no commit", span), Next: "put the older commit first"}
	case len(lines) > MaxRange:
		return nil, &InputError{Problem: fmt.Sprintf("the range %q holds more than %d commits", span, MaxRange), Next: "judge it in parts"}
	}
	landings := make([]Landing, len(lines))
	for i, line := range lines {
		walked := append(strings.Fields(line), "")
		if landings[i], err = h.Landing(walked[0]); err != nil {
			return nil, err
		}
		if landings[i].Parent.ID != walked[1] {
			return nil, &InputError{Problem: fmt.Sprintf("this clone's history is cut or grafted at commit %.12s, inside the range", walked[0]), Next: deepen}
		}
	}
	return landings, nil
}

// wholeTree is a pathspec, without which git would limit a diff to the current folder.
const wholeTree = ":(top)"

// Changed returns, by commit id, the paths in which each commit differs from its
// first parent. A rename is both of its paths.
func (h *History) Changed(ctx context.Context, landings []Landing) (map[string][]string, error) {
	var pairs []string
	for _, l := range landings {
		if l.Parent.ID != "" && l.Parent.Tree == "" {
			return nil, &InputError{Problem: fmt.Sprintf("this clone lacks the parent of commit %.12s, so what it changes is unknown", l.ID), Next: deepen}
		}
		pairs = append(pairs, strings.TrimSpace(l.ID+" "+l.Parent.ID))
	}
	// Without --ignore-submodules=none, the commit's own .gitmodules could hide a change.
	out, err := h.git.output(ctx, join("", pairs, "\n"),
		"diff-tree", "--stdin", "--root", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none", "--", wholeTree)
	if err != nil {
		return nil, explainRead(err)
	}
	changed, commit := map[string][]string{}, ""
	for records := split(out, "\x00"); len(records) > 0; records = records[1:] {
		if strings.HasPrefix(records[0], ":") {
			records = records[1:]
			changed[commit] = append(changed[commit], records[0])
		} else {
			commit = records[0]
		}
	}
	return changed, nil
}
