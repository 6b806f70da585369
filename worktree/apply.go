package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ApplyBranch makes a branch in s of one commit on base whose tree is exactly
// tree. It never moves a branch; one that holds that commit already is success.
func (st *Store) ApplyBranch(ctx context.Context, s *Source, branch string, base Commit, tree, message string) (commit string, err error) {
	if err := st.format.checkIDs(base.ID, base.Tree, tree); err != nil {
		return "", err
	}
	const next = "choose another name with --branch"
	g, ref := s.git(), "refs/heads/"+branch
	if name, err := g.line(ctx, "check-ref-format", "--branch", branch); err != nil && !exited(err, 128) {
		return "", err
	} else if name != branch || branch == "" {
		return "", &InputError{Problem: fmt.Sprintf("%q is not a valid branch name", branch), Next: next}
	}
	out, err := g.output(ctx, "", "for-each-ref", "--format=%(refname) %(objectname) %(tree) %(parent)", "refs/heads")
	if err != nil {
		return "", err
	}
	for _, line := range split(out, "\n") {
		f := strings.Fields(line)
		if f[0] == ref && slices.Equal(f[2:], []string{tree, base.ID}) {
			return f[1], nil
		}
		if strings.HasPrefix(f[0]+"/", ref+"/") || strings.HasPrefix(ref, f[0]+"/") {
			return "", &InputError{Problem: fmt.Sprintf("branch %s already exists", strings.TrimPrefix(f[0], "refs/heads/")), Next: next}
		}
	}
	if err := st.send(ctx, s, base, tree); err != nil {
		return "", fmt.Errorf("copy the change to %s: %w", s.Root, err)
	}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		if g.withConfig("user.useConfigOnly=true").do(ctx, "", "var", "GIT_"+role+"_IDENT") != nil {
			g = g.withEnv("GIT_"+role+"_NAME=Docket", "GIT_"+role+"_EMAIL=docket@localhost")
		}
	}
	out, err = g.output(ctx, strings.TrimRight(message, "\n")+"\n", "commit-tree", "--no-gpg-sign", "-p", base.ID, tree)
	if err != nil {
		return "", err
	}
	commit = strings.TrimSpace(out)
	if err := g.do(ctx, "", "update-ref", "--no-deref", "-m", "docket apply", ref, commit, ""); err != nil {
		return "", err
	}
	return commit, nil
}

// send copies tree into s, and base too if the user has since discarded it.
func (st *Store) send(ctx context.Context, s *Source, base Commit, tree string) error {
	held, err := s.commitsAmong(ctx, []string{base.ID})
	if err != nil {
		return err
	}
	revs := tree + "\n^" + base.Tree + "\n"
	if len(held) == 0 {
		revs = tree + "\n" + base.ID + "\n"
	}
	pack, stop := st.git.stream(ctx, revs, "pack-objects", "--revs", "--quiet", "--stdout", "--window=0", "--missing=allow-any")
	defer stop()
	if err := s.git().run(ctx, pack, nil, "index-pack", "--stdin"); err != nil {
		return err
	}
	return st.sendLFS(s)
}

// sendLFS gives s the LFS content of its captured work, which the branch's
// pointers may name.
func (st *Store) sendLFS(s *Source) error {
	names, err := fs.Glob(os.DirFS(st.dir), "lfs/objects/*/*/*")
	if err != nil {
		return err
	}
	for _, name := range names {
		if to := filepath.Join(s.CommonDir, name); !exists(to) {
			tmp := fmt.Sprintf("%s.%d.tmp", to, os.Getpid())
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), copyFile(st.path(name), tmp, 0o644)); err != nil {
				return errors.Join(err, os.RemoveAll(tmp))
			}
			if err := os.Rename(tmp, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// ApplyFiles makes the change between two trees in the user's files, all of it
// or none. It refuses if they have edited a file that it would change. Their
// index is left alone.
func (st *Store) ApplyFiles(ctx context.Context, s *Source, from, to string) error {
	deltas, err := st.deltas(ctx, from, to)
	if err != nil || len(deltas) == 0 {
		return err
	}
	return st.withScratch(ctx, func(scratch string) error {
		g, err := s.borrow(scratch, st.path("objects"))
		if err != nil {
			return err
		}
		a := applier{g.withConfig("core.sparseCheckout=false", "core.ignoreStat=false"), s, filepath.Join(scratch, "index")}
		if deltas, err = a.pending(ctx, deltas); err != nil || len(deltas) == 0 {
			return err
		}
		return a.swap(ctx, deltas)
	})
}

// applier changes the user's files, with their git's conversions and filters.
type applier struct {
	git    git
	source *Source
	index  string
}

// onDisk reports which of the entries the user's files match. The entry of a
// missing path matches where there is nothing but, at most, a folder.
func (a applier) onDisk(ctx context.Context, entries []entry) (map[string]bool, error) {
	same := map[string]bool{}
	var present []entry
	for _, e := range entries {
		info, err := os.Lstat(filepath.Join(a.source.Root, e.path))
		if err != nil && !absent(err) {
			return nil, err
		}
		missing := err != nil || info.IsDir() || obstacle(a.source.Root, e.path) != ""
		if same[e.path] = missing == (e.mode == 0); !missing && e.mode != 0 {
			present = append(present, e)
		}
	}
	if err := a.source.format.writeIndex(a.index, present); err != nil {
		return nil, err
	}
	if err := a.git.do(ctx, "", "update-index", "-q", "--refresh"); err != nil {
		return nil, err
	}
	out, err := a.git.output(ctx, "", "diff-files", "--name-only", "-z")
	for _, path := range split(out, "\x00") {
		same[path] = false
	}
	return same, err
}

// pending returns the deltas that are yet to be made, or refuses.
func (a applier) pending(ctx context.Context, deltas []delta) ([]delta, error) {
	var before, after []entry
	leaving := map[string]bool{}
	for _, d := range deltas {
		if d.before.mode == modeSubmodule || d.after.mode == modeSubmodule {
			return nil, &InputError{Problem: "the change alters a submodule", Paths: []string{d.path}, Next: "apply it as a branch"}
		}
		before, after, leaving[d.path] = append(before, d.before), append(after, d.after), d.op() == Delete
	}
	untouched, err := a.onDisk(ctx, before)
	if err != nil {
		return nil, err
	}
	done, err := a.onDisk(ctx, after)
	if err != nil {
		return nil, err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return done[d.path] })
	var edited []string
	for _, d := range deltas {
		if !untouched[d.path] || d.op() == Add && a.blocked(d.path, leaving) {
			edited = append(edited, d.path)
		}
	}
	if len(edited) > 0 {
		return nil, &InputError{
			Problem: "your files differ from those that the run started with",
			Paths:   edited,
			Next:    "put your edits aside, or apply the change as a branch and merge it",
		}
	}
	return deltas, nil
}

// blocked reports whether a file that stays lies above or below path.
func (a applier) blocked(path string, leaving map[string]bool) bool {
	root := a.source.Root
	if parent := obstacle(root, path); parent != "" {
		return !leaving[parent]
	}
	blocked := false
	_ = filepath.WalkDir(filepath.Join(root, path), func(file string, d fs.DirEntry, err error) error {
		blocked = blocked || err != nil && !absent(err) || err == nil && !d.IsDir() && !leaving[file[len(root)+1:]]
		return nil
	})
	return blocked
}

// swap writes the new files aside, then renames them into place. If a rename
// fails, it undoes the others.
func (a applier) swap(ctx context.Context, deltas []delta) error {
	root := a.source.Root
	aside, err := os.MkdirTemp(root, ".docket-apply-")
	if err != nil {
		return err
	}
	var out, in [][2]string
	var fresh []entry
	for i, d := range deltas {
		file := filepath.Join(root, d.path)
		if info, err := os.Lstat(file); err == nil && obstacle(root, d.path) == "" {
			out = append(out, [2]string{file, filepath.Join(aside, "old", fmt.Sprint(i))})
			if info.IsDir() { // holds only files that leave, and must go after them
				in, out = append(in, out[len(out)-1]), out[:len(out)-1]
			}
		}
		if d.op() != Delete {
			in, fresh = append(in, [2]string{filepath.Join(aside, "new", d.path), file}), append(fresh, d.after)
		}
	}
	if err = a.source.format.writeIndex(a.index, fresh); err == nil {
		err = a.git.do(ctx, "", "checkout-index", "--all", "--prefix="+filepath.Base(aside)+"/new/")
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(aside))
	}
	moves := append(out, in...)
	for i, move := range moves {
		if err := rename(move[0], move[1]); err != nil {
			for _, made := range slices.Backward(moves[:i]) {
				if undo := rename(made[1], made[0]); undo != nil {
					return fmt.Errorf("%w; the replaced files are in %s: %w", err, aside, undo)
				}
				removeEmptyParents(root, made[1][len(root)+1:])
			}
			return errors.Join(err, os.RemoveAll(aside))
		}
	}
	for _, d := range deltas {
		if d.op() == Delete && obstacle(root, d.path) == "" {
			removeEmptyParents(root, d.path)
		}
	}
	return removeAll(aside)
}

func rename(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return os.Rename(from, to)
}
