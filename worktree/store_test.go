package worktree

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestComparisons(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, plainRepo)
	tree := f.step(f.start(Config{}), f.base.Tree, `echo more >>a.txt; printf '\0' >bin; mv src/b.txt é; head -c 300000 /dev/zero >big; echo 3 >src/deep/c.txt`,
		"modify a.txt, add big, add bin, delete src/b.txt, modify src/deep/c.txt, add é")
	equal(t, "stat", must(f.store.Stat(ctx, f.base.Tree, tree)),
		"[{a.txt modify 1 0 false} {big add 0 0 true} {bin add 0 0 true} {src/b.txt delete 0 1 false} {src/deep/c.txt modify 1 1 false} {é add 1 0 false}]")
	var seen, diff strings.Builder
	check(t, f.store.Contents(ctx, f.base.Tree, tree, func(path string, before, after io.Reader) error {
		fmt.Fprintf(&seen, "%s:%s", path, must(io.ReadAll(io.LimitReader(after, 9))))
		if before != nil {
			fmt.Fprintf(&seen, "was %s", must(io.ReadAll(before)))
		}
		return nil
	}))
	equal(t, "contents", strings.ReplaceAll(seen.String(), "\x00", "0"), "a.txt:one\nmore\nwas one\nbig:000000000bin:0src/deep/c.txt:3\nwas three\né:two\n")
	equal(t, "early stop", f.store.Contents(ctx, f.base.Tree, tree, func(string, io.Reader, io.Reader) error { return io.ErrNoProgress }), io.ErrNoProgress)
	check(t, f.store.Diff(ctx, &diff, f.base.Tree, tree))
	equal(t, "diff shows the rename", strings.Contains(diff.String(), "rename to é"), true)
	if _, err := f.store.Changes(ctx, "--output=x", tree); err == nil {
		t.Error("an option passed for an id")
	}
}

func TestRebase(t *testing.T) {
	t.Parallel()
	if _, err := requireGit(t.Context(), minMergeGit); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	ctx, f := t.Context(), newFixture(t, plainRepo+"seq 9 >n; save")
	tree := f.step(f.start(Config{}), f.base.Tree, "echo 10 >>n; echo x >a.txt", "modify a.txt, modify n")
	rebase := func(script string) (string, error) {
		f.user(script + "; save")
		onto := must(f.source.Resolve(ctx, "HEAD"))
		check(t, f.store.Import(ctx, f.source, "next", onto))
		return f.store.Rebase(ctx, "next", f.base, tree, onto)
	}
	result := must(rebase("rm n; seq 0 9 >moved"))
	check(t, f.store.Collect(ctx))
	equal(t, "merged", f.stored("git show "+result+":moved "+result+":a.txt | xargs"), "0 1 2 3 4 5 6 7 8 9 10 x")
	_, err := rebase("echo y >a.txt")
	refused(t, err, `"a.txt"`)
}

func TestImportCopiesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, twoCommits+`git clone -q --depth 1 "file://$PWD" ../clone; cd ../clone; echo secret >stashed; git stash -qu`)
	objects := func() string { return f.stored("git count-objects -v | grep in-pack") }
	f.workspace(Config{})
	f.workspace(Config{Run: "again"})
	equal(t, "objects of the base", objects(), "in-pack: 8")
	f.user("echo new >new; save")
	f.base = must(f.source.Resolve(t.Context(), "HEAD"))
	f.workspace(Config{Run: "next"})
	equal(t, "objects after a commit", objects(), "in-pack: 11")
	f.user("git tag -a v2 -m v2; git fetch -q --unshallow")
	equal(t, "new tag", sh(t, f.start(Config{Run: "tagged"}).Path(), "git describe; git log --format=%s v1"), "v2\nfirst")
}

func TestForgetAndCollect(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, twoCommits)
	w := f.start(Config{})
	first := f.step(w, f.base.Tree, "echo 1 >x", "add x")
	second := f.step(w, first, "echo 2 >x", "modify x")
	fork := f.workspace(Config{Run: "fork"})
	check(t, f.store.Keep(ctx, "fork", first))
	check(t, f.store.Forget(ctx, "run"))
	check(t, f.store.Collect(ctx))
	if f.store.Keep(ctx, "fork", second) == nil {
		t.Error("a forgotten tree is still there")
	}
	f.prepare(fork, first)
	equal(t, "fork", sh(t, fork.Path(), "cat x; git describe --abbrev=0"), "1\nv1")
	check(t, f.store.Forget(ctx, "fork"))
	check(t, f.store.Collect(ctx))
	equal(t, "objects left", f.stored("find objects -type f"), "")
	f.step(f.start(Config{}), f.base.Tree, "echo 1 >x", "add x")
}

func TestConcurrentRuns(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, twoCommits)
	dir := filepath.Join(f.home, "shared")
	var group errgroup.Group
	for i := range 32 {
		group.Go(func() error {
			run := fmt.Sprint("run", i)
			st := must(OpenStore(ctx, dir, f.source))
			w := st.Workspace(Config{Run: run, Dir: filepath.Join(f.home, run), Base: f.base, Source: f.source})
			err := st.Import(ctx, f.source, run, f.base)
			if err == nil {
				_, err = w.Prepare(ctx, f.base.Tree)
			}
			last := f.base.Tree
			for _, content := range []string{"the same in each", run} {
				if err == nil {
					err = w.WriteFile("src/x", []byte(content))
				}
				if err == nil {
					last, _, err = w.Snapshot(ctx, last)
				}
			}
			switch {
			case err != nil:
			case i%8 == 0:
				err = st.Collect(ctx)
			case i%8 == 1:
				err = st.CopyTo(ctx, filepath.Join(f.home, "copy-"+run))
			default:
				_, err = st.ApplyBranch(ctx, f.source, run, f.base, last, run)
			}
			return err
		})
	}
	check(t, group.Wait())
	sh(t, f.home, "for store in shared copy-*; do git -C $store fsck --no-dangling; done")
	equal(t, "trees", sh(t, dir, "git for-each-ref | grep -c tree"), 64)
	equal(t, "branch", f.user("git show run31:src/x"), "run31")
	check(t, must(OpenStore(ctx, filepath.Join(f.home, "copy-run1"), nil)).Import(ctx, f.source, "restored", f.base))
}

func TestApplyBranch(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, plainRepo+"git config commit.gpgSign true")
	tree := f.step(f.start(Config{}), f.base.Tree, "echo x >x", "add x")
	commit := must(f.store.ApplyBranch(ctx, f.source, "a/b", f.base, tree, "Subject\n\nBody"))
	equal(t, "second apply", must(f.store.ApplyBranch(ctx, f.source, "a/b", f.base, tree, "Other")), commit)
	f.user("git config user.name Me; git config user.email me@example.com")
	must(f.store.ApplyBranch(ctx, f.source, "mine", f.base, tree, "Mine"))
	equal(t, "commits", f.user("for b in a/b mine; do git log -1 --format='%an %cn %s' $b; done"), "Docket Docket Subject\nMe Me Mine")
	for branch, why := range map[string]string{"main": "exists", "a": "exists", "a/b/c": "exists", "a b": "valid", "-x": "valid", "HEAD": "valid", "": "valid"} {
		_, err := f.store.ApplyBranch(ctx, f.source, branch, f.base, tree, "x")
		refused(t, err, why)
	}
}

func TestApplyFiles(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, plainRepo+"echo x >file; echo '*.bat eol=crlf' >.gitattributes; save")
	w := f.start(Config{})
	tree := f.step(w, f.base.Tree, `echo more >>a.txt; chmod +x a.txt; rm -r file src/deep; mkdir file; printf 'x\r\n' >file/x.bat; ln -s b.txt src/deep; mkdir n; echo x >n/x.personal`,
		"modify a.txt, delete file, add file/x.bat, add n/x.personal, add src/deep, delete src/deep/c.txt")
	for edit, path := range map[string]string{
		"echo mine >>a.txt": "a.txt", "rm a.txt": "a.txt", "echo mine >file": "file", "echo mine >n": "n/x.personal",
		"mkdir n; echo mine >n/x.personal": "n/x.personal", "echo mine >src/deep/x.log": "src/deep", "ln -s src n": "n/x.personal",
	} {
		f.user(edit)
		theirs := contents(t, f.top)
		refused(t, f.store.ApplyFiles(ctx, f.source, f.base.Tree, tree), `"`+path+`"`)
		sameContents(t, edit, contents(t, f.top), theirs)
		f.user("git reset -q --hard; git clean -qfdx")
	}
	if os.Getuid() != 0 {
		f.user("chmod 555 src")
		theirs := contents(t, f.top)
		if f.store.ApplyFiles(ctx, f.source, f.base.Tree, tree) == nil {
			t.Error("wrote in a read-only folder")
		}
		sameContents(t, "after a failed apply", contents(t, f.top), theirs)
		f.user("chmod 755 src")
	}
	theirGit := contents(t, f.source.GitDir)
	for range 2 {
		check(t, f.store.ApplyFiles(ctx, f.source, f.base.Tree, tree))
		sameContents(t, "applied", contents(t, f.source.Root, ".git"), contents(t, w.Path(), ".git"))
	}
	sameContents(t, "the user's .git", contents(t, f.source.GitDir), theirGit)
}
