package worktree

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The values of Change.Op and FileStat.Op.
const (
	Add    = "add"
	Modify = "modify"
	Delete = "delete"
)

// Change is a path that differs between two trees.
type Change struct {
	Path string
	Op   string
	Size int64 // of the new content
}

// FileStat is a change counted in lines.
type FileStat struct {
	Path           string
	Op             string
	Added, Removed int
	Binary         bool
}

// delta is a path in two trees. Its mode is 0 in a tree that lacks it.
type delta struct {
	path          string
	before, after entry
}

func (d delta) op() string {
	switch {
	case d.before.mode == 0:
		return Add
	case d.after.mode == 0:
		return Delete
	}
	return Modify
}

func (e entry) isBlob() bool { return e.mode != 0 && e.mode != modeSubmodule }

// parseDeltas reads the leading records of git's raw diff format.
func parseDeltas(out string) []delta {
	var deltas []delta
	for records := split(out, "\x00"); len(records) >= 2 && strings.HasPrefix(records[0], ":"); records = records[2:] {
		f, path := strings.Fields(records[0][1:]), records[1]
		deltas = append(deltas, delta{path,
			entry{path: path, mode: parseMode(f[0]), id: f[2]},
			entry{path: path, mode: parseMode(f[1]), id: f[3]}})
	}
	return deltas
}

func (st *Store) diffTree(ctx context.Context, g git, w io.Writer, from, to string, options ...string) error {
	if err := st.format.checkIDs(from, to); err != nil || from == to {
		return err
	}
	return g.run(ctx, nil, w, slices.Concat([]string{"diff-tree", "-r", "--no-renames"}, options, []string{from, to, "--"})...)
}

func (st *Store) deltas(ctx context.Context, from, to string) ([]delta, error) {
	var out strings.Builder
	if err := st.diffTree(ctx, st.git, &out, from, to, "--raw", "-z"); err != nil {
		return nil, err
	}
	return parseDeltas(out.String()), nil
}

// Changes lists what differs between two trees, sorted by path. A rename is a
// delete and an add.
func (st *Store) Changes(ctx context.Context, from, to string) ([]Change, error) {
	deltas, err := st.deltas(ctx, from, to)
	if err != nil {
		return nil, err
	}
	var blobs, sizes []string
	for _, d := range deltas {
		if d.after.isBlob() {
			blobs = append(blobs, d.after.id)
		}
	}
	if len(blobs) > 0 {
		out, err := st.git.output(ctx, join("", blobs, "\n"), "cat-file", "--buffer", "--batch-check=%(objectsize)")
		if err != nil {
			return nil, err
		}
		sizes = split(out, "\n")
	}
	var changes []Change
	for _, d := range deltas {
		change := Change{Path: d.path, Op: d.op()}
		if d.after.isBlob() {
			if change.Size, err = strconv.ParseInt(sizes[0], 10, 64); err != nil {
				return nil, fmt.Errorf("find the size of %q: %w", d.path, err)
			}
			sizes = sizes[1:]
		}
		changes = append(changes, change)
	}
	return sortChanges(changes), nil
}

func sortChanges(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// Contents streams each added or changed file or link to visit, which may read
// the two in any order or not at all. before is nil for an add.
func (st *Store) Contents(ctx context.Context, from, to string, visit func(path string, before, after io.Reader) error) error {
	deltas, err := st.deltas(ctx, from, to)
	if err != nil {
		return err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !d.after.isBlob() })
	var oldIDs, newIDs []string
	for _, d := range deltas {
		if newIDs = append(newIDs, d.after.id); d.before.isBlob() {
			oldIDs = append(oldIDs, d.before.id)
		}
	}
	nextOld, stopOld := st.readBlobs(ctx, oldIDs)
	defer stopOld()
	nextNew, stopNew := st.readBlobs(ctx, newIDs)
	defer stopNew()
	for _, d := range deltas {
		var before io.Reader
		after, err := nextNew()
		if err == nil && d.before.isBlob() {
			before, err = nextOld()
		}
		if err != nil {
			return fmt.Errorf("read %q from the git store: %w", d.path, err)
		}
		if err := visit(d.path, before, after); err != nil {
			return err
		}
	}
	return nil
}

// readBlobs returns a function that gives each of the blobs in turn.
func (st *Store) readBlobs(ctx context.Context, ids []string) (next func() (io.Reader, error), stop func()) {
	if len(ids) == 0 {
		return nil, func() {}
	}
	out, stop := st.git.stream(ctx, join("", ids, "\n"), "cat-file", "--buffer", "--batch=%(objectsize)")
	r := bufio.NewReaderSize(out, 64<<10)
	var blob *io.LimitedReader
	return func() (io.Reader, error) {
		if blob != nil {
			if _, err := io.CopyN(io.Discard, r, blob.N+1); err != nil { // a newline follows each
				return nil, err
			}
		}
		line, err := r.ReadString('\n')
		if err != nil {
			return nil, err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
		blob = &io.LimitedReader{R: r, N: size}
		return blob, err
	}, stop
}

// Patch writes the patch with which `git apply --cached` turns from into
// exactly to. It is empty if they are the same.
func (st *Store) Patch(ctx context.Context, w io.Writer, from, to string) error {
	return st.diffTree(ctx, st.git, w, from, to, "--patch", "--binary", "--full-index")
}

// Diff writes the change for people to read. File content is not escaped.
func (st *Store) Diff(ctx context.Context, w io.Writer, from, to string) error {
	return st.diffTree(ctx, st.git.withConfig("core.quotePath=false"), w, from, to, "--patch", "--find-renames")
}

// Stat counts the lines that each change adds and removes.
func (st *Store) Stat(ctx context.Context, from, to string) ([]FileStat, error) {
	var out strings.Builder
	if err := st.diffTree(ctx, st.git, &out, from, to, "--raw", "--numstat", "-z"); err != nil {
		return nil, err
	}
	deltas := parseDeltas(out.String())
	var stats []FileStat
	for i, record := range split(out.String(), "\x00")[2*len(deltas):] {
		counts := strings.SplitN(record, "\t", 3)
		stat := FileStat{Path: deltas[i].path, Op: deltas[i].op(), Binary: counts[0] == "-"}
		stat.Added, _ = strconv.Atoi(counts[0])
		stat.Removed, _ = strconv.Atoi(counts[1])
		stats = append(stats, stat)
	}
	return stats, nil
}

// Rebase makes the change from base to tree on onto instead, and keeps the
// result for run. Import onto first.
func (st *Store) Rebase(ctx context.Context, run string, base Commit, tree string, onto Commit) (result string, err error) {
	if err := st.format.checkIDs(base.Tree, tree, onto.Tree); err != nil {
		return "", err
	}
	if _, err := requireGit(ctx, minMergeGit); err != nil {
		return "", err
	}
	// Three commits of its own make base the merge base, whatever the real history.
	commit := func(tree, parent string) object {
		const who = " Docket <docket@localhost> 0 +0000\n"
		return st.format.object("commit", []byte("tree "+tree+"\n"+parent+"author"+who+"committer"+who+"\nrebase\n"))
	}
	root := commit(base.Tree, "")
	ours, theirs := commit(onto.Tree, "parent "+root.id+"\n"), commit(tree, "parent "+root.id+"\n")
	err = st.writing(ctx, func() error {
		if err := st.writeObjects([]object{root, ours, theirs}, nil); err != nil {
			return err
		}
		out, err := st.git.output(ctx, "", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours.id, theirs.id)
		records := split(out, "\x00")
		if exited(err, 1) && len(records) > 0 {
			return &InputError{
				Problem: fmt.Sprintf("the change conflicts with commit %.12s", onto.ID),
				Paths:   records[1:],
				Next:    "run the mission again on the new base",
			}
		}
		if err != nil {
			return err
		}
		result = records[0]
		folders, err := listDir(st.path("objects"))
		if err != nil {
			return err
		}
		if err := st.writeObjects(nil, slices.DeleteFunc(folders, func(name string) bool { return len(name) != 2 })); err != nil {
			return err
		}
		return st.pin(run, result)
	})
	return result, err
}
