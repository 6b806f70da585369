package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Import copies base, its history and its tags into the store, and keeps them
// for run. Only what earlier imports lack is copied, and nothing that base
// does not reach: other branches and stashes stay out of a step's sight.
// A base that was imported before need not be in s any more, and s may be nil.
func (st *Store) Import(ctx context.Context, s *Source, run string, base Commit) error {
	if err := st.format.checkIDs(base.ID, base.Tree); err != nil {
		return err
	}
	if s == nil {
		return st.Keep(ctx, run, base.ID)
	}
	tags, err := s.git().output(ctx, "", "for-each-ref", "--merged", base.ID, "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil && exists(st.path("bases", base.ID)) {
		return st.Keep(ctx, run, base.ID)
	}
	if err != nil {
		return err
	}
	shallow, err := readOptional(filepath.Join(s.CommonDir, "shallow"))
	if err != nil {
		return err
	}
	// Importing a commit brings its history only as deep as the source then went.
	depth := fmt.Sprintf("%x\n", sha256.Sum256([]byte(shallow)))
	imported := func() bool {
		record, _ := readOptional(st.path("bases", base.ID))
		return record == depth+tags
	}
	err = st.withScratch(ctx, func(scratch string) error {
		if imported() {
			return st.pin(run, base.ID)
		}
		unlock, err := st.lock(ctx, "import.lock", unix.LOCK_EX)
		if err != nil {
			return err
		}
		defer unlock()
		if !imported() {
			if err := st.copyHistory(ctx, s, scratch, base, tagIDs(tags), depth); err != nil {
				return err
			}
			if err := st.addShallow(shallow); err != nil {
				return err
			}
			if err := st.save(st.path("bases", base.ID), depth+tags); err != nil {
				return err
			}
		}
		return st.pin(run, base.ID)
	})
	if err != nil {
		return fmt.Errorf("copy commit %.12s from %s: %w", base.ID, s.Root, err)
	}
	return nil
}

func tagIDs(tags string) []string {
	ids := split(tags, "\n")
	for i := range ids {
		ids[i], _, _ = strings.Cut(ids[i], " ")
	}
	return ids
}

// baseRecord reads what Import noted about a commit.
func (st *Store) baseRecord(id string) (depth, tags string, err error) {
	record, err := readOptional(st.path("bases", id))
	end := strings.IndexByte(record, '\n') + 1
	return record[:end], record[end:], err
}

func (st *Store) copyHistory(ctx context.Context, s *Source, scratch string, base Commit, tags []string, depth string) error {
	g, err := s.borrow(scratch)
	if err != nil {
		return err
	}
	bases, err := st.recentBases(ctx, s)
	if err != nil {
		return err
	}
	trees := join("^", bases, "^{tree}\n")
	commits := join("^", slices.DeleteFunc(bases, func(id string) bool {
		earlier, _, _ := st.baseRecord(id)
		return earlier != depth
	}), "\n")
	revs := join("", append(tags, base.ID), "\n") + commits + trees
	packs, err := listDir(filepath.Join(s.CommonDir, "objects", "pack"))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(packs, func(name string) bool { return strings.HasSuffix(name, ".promisor") }) {
		return st.receive(ctx, g, revs)
	}
	// A partial clone lacks old content, which can stay missing. What it lacks
	// of the base's own, git fetches into the scratch folder.
	if err := st.receive(ctx, g, base.Tree+"\n"+trees); err != nil {
		return err
	}
	return st.receive(ctx, g, revs+"^"+base.Tree+"\n", "--missing=allow-any")
}

// recentBases lists the latest imported commits that s has too.
func (st *Store) recentBases(ctx context.Context, s *Source) ([]string, error) {
	const most = 32
	ids, err := listDir(st.path("bases"))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	stamps := map[string]stamp{}
	for _, id := range ids {
		f, _ := lstat(st.path("bases", id))
		stamps[id] = f.stamp
	}
	slices.SortFunc(ids, func(a, b string) int { return stamps[b].changed().Compare(stamps[a].changed()) })
	return s.commitsAmong(ctx, ids[:min(most, len(ids))])
}

// commitsAmong returns those of the commits that s has, and fetches none.
func (s *Source) commitsAmong(ctx context.Context, ids []string) ([]string, error) {
	out, err := s.git().output(ctx, join("", ids, "\n"), "rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
	return split(out, "\n"), err
}

// receive durably stores the objects that revs select in g's repository.
func (st *Store) receive(ctx context.Context, g git, revs string, options ...string) error {
	args := slices.Concat([]string{"pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--compression=1", "--delta-base-offset"},
		options, []string{st.path("objects", "pack", "pack")})
	if err := g.do(ctx, revs, args...); err != nil {
		return err
	}
	return syncPaths(st.path("objects", "pack"))
}

// addShallow records more commits whose parents the store may lack.
func (st *Store) addShallow(commits string) error {
	if commits == "" {
		return nil
	}
	known, err := readOptional(st.path("shallow"))
	if err != nil {
		return err
	}
	ids := strings.Fields(known + commits)
	slices.Sort(ids)
	return st.save(st.path("shallow"), join("", slices.Compact(ids), "\n"))
}

// importModule keeps for run the tree of the submodule commit at path in s,
// and returns the submodule too if s has it checked out. The tree is empty if
// the user never fetched the submodule.
func (st *Store) importModule(ctx context.Context, s *Source, run, path, commit string) (tree string, sub *Source, err error) {
	if sub, err = s.submodule(ctx, path); err != nil {
		return "", nil, err
	}
	err = st.withScratch(ctx, func(scratch string) error {
		if tree, err = readOptional(st.path("modules", commit)); err != nil {
			return err
		}
		switch {
		case tree != "":
		case sub == nil:
			empty := st.format.object("tree", nil)
			tree, err = empty.id, st.writeObjects([]object{empty}, nil)
		default:
			c, err := sub.Resolve(ctx, commit)
			if input, ok := errors.AsType[*InputError](err); ok {
				input.Next = "run `git submodule update` to fetch the commit that the base records"
			}
			if err != nil {
				return err
			}
			g, err := sub.borrow(scratch)
			if err != nil {
				return err
			}
			if err := st.receive(ctx, g, c.Tree+"\n"); err != nil {
				return err
			}
			tree = c.Tree
			return errors.Join(st.pin(run, tree), st.save(st.path("modules", commit), tree))
		}
		return errors.Join(err, st.pin(run, tree))
	})
	return tree, sub, err
}

// Capture records the user's files as their `git add -A` would, and keeps the
// tree for run. Paths that match own stay as they are in HEAD.
func (st *Store) Capture(ctx context.Context, s *Source, run string, own []string) (tree string, err error) {
	err = st.withScratch(ctx, func(scratch string) error {
		g, err := st.stage(ctx, s, scratch, own)
		if err != nil {
			return err
		}
		if tree, err = g.line(ctx, "write-tree"); err != nil {
			return err
		}
		bases, err := st.recentBases(ctx, s)
		if err != nil {
			return err
		}
		if err := st.receive(ctx, g, tree+"\n"+join("^", bases, "^{tree}\n")); err != nil {
			return err
		}
		return st.pin(run, tree)
	})
	if err != nil {
		return "", fmt.Errorf("record uncommitted work in %s: %w", s.Root, err)
	}
	return tree, nil
}

// stage adds the user's work to a copy of their index, and returns their git
// set to use that copy.
func (st *Store) stage(ctx context.Context, s *Source, scratch string, own []string) (git, error) {
	g, err := s.borrow(scratch)
	if err != nil {
		return g, err
	}
	g = g.withConfig("lfs.storage=" + st.path("lfs"))
	theirs, ours := filepath.Join(s.GitDir, "index"), filepath.Join(scratch, "index")
	if info, err := os.Stat(theirs); err == nil {
		// Git takes an index's age to say which entries it must look at again.
		if err := errors.Join(copyFile(theirs, ours, 0o600), os.Chtimes(ours, info.ModTime(), info.ModTime())); err != nil {
			return g, err
		}
	}
	states, err := status(ctx, g, own)
	if err != nil {
		return g, err
	}
	var edited, reset []string
	for _, state := range states {
		switch state.unstaged {
		case ' ':
		case 'D':
			reset = append(reset, fmt.Sprintf("0 %0*d\t%s", 2*st.format.hash().Size(), 0, state.path))
		default:
			edited = append(edited, state.path)
		}
	}
	if len(own) > 0 {
		out, err := g.output(ctx, "", "diff-index", "--cached", "--raw", "-z", "--no-renames", "HEAD", "--")
		if err != nil {
			return g, err
		}
		for _, d := range parseDeltas(out) {
			if matchAny(own, d.path) {
				reset = append(reset, fmt.Sprintf("%o %s\t%s", d.before.mode, d.before.id, d.path))
			}
		}
	}
	if len(reset) > 0 {
		err = g.do(ctx, join("", reset, "\x00"), "update-index", "-z", "--index-info")
	}
	if err == nil && len(edited) > 0 {
		err = g.do(ctx, join("", edited, "\x00"), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	}
	if mentions(err, "does not have a commit", "is a directory", "Permission denied") {
		err = &InputError{Problem: err.Error(), Next: "ignore or move what git cannot add"}
	}
	return g, err
}
