package worktree

import (
	"strings"
	"testing"
)

var ownFiles = []string{"mission.toml", ".docket/**"}

func (f *fixture) startInPlace() (*Workspace, string) {
	f.t.Helper()
	w := f.workspace(Config{InPlace: true, Own: ownFiles})
	tree := must(f.store.Capture(f.t.Context(), f.source, "run", ownFiles))
	f.prepare(w, tree)
	return w, tree
}

func TestCaptureIsTheUsersAdd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+`echo old >mission.toml; echo x >x.log; git add -f .; save; git config core.autocrlf true
		echo new >mission.toml; git add mission.toml; mkdir .docket; echo x >.docket/x
		echo staged >staged; git add staged; echo later >later; git add -N later; git rm -q --cached x.log
		printf 'dos\r\n' >dos; echo x >x.personal; echo local >>.git/info/exclude; echo x >local
		rm -r src/deep; ln -s .. src/deep; rm a.txt; mkdir a.txt; echo x >a.txt/x`)
	theirs := contents(t, f.top)
	equal(t, "uncommitted", must(f.source.Uncommitted(t.Context(), ownFiles)), "[a.txt a.txt/x dos later src/deep src/deep/c.txt staged x.log]")
	tree := must(f.store.Capture(t.Context(), f.source, "run", ownFiles))
	sameContents(t, "the user's repository", contents(t, f.top), theirs)
	equal(t, "tree", tree, f.user("git add -A; git reset -q -- mission.toml .docket; git write-tree"))
	f.stored("git fsck --no-dangling")
}

func TestInPlace(t *testing.T) {
	for name, repo := range map[string]string{
		"plain":     plainRepo,
		"autocrlf":  plainRepo + "git config core.autocrlf true; rm -r a.txt src .gitignore; git checkout -q .",
		"LFS":       withLFS + "echo uncommitted >new.bin",
		"sparse":    plainRepo + "mkdir far; echo x >far/x; save; git sparse-checkout init --cone --sparse-index; git sparse-checkout set src",
		"hidden":    plainRepo + "echo x >local; save; git update-index --assume-unchanged local; echo mine >local",
		"submodule": withModule + "echo mine >>vendor/lib/lib.c",
		"linked":    plainRepo + "git worktree add -q ../linked; cd ../linked",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "LFS" {
				need(t, "git-lfs")
			}
			f := newFixture(t, repo+"\necho secret >.env; echo mine >mine.txt; echo x >x.personal; echo x >mission.toml\n"+
				"test -d .git/lfs || git status >/dev/null; test $(git config core.autocrlf) && printf 'mine\\r\\n' >mine.txt || true")
			theirs := contents(t, f.top)
			w, start := f.startInPlace()
			sameContents(t, "the user's repository", contents(t, f.top), theirs)
			f.step(w, start, "touch a.txt src/b.txt; find . -name '*.bin' -exec touch {} +; mkdir .docket; echo y >.docket/x; rm -r .docket", "")
			equal(t, "private status", f.user("git --git-dir="+w.PrivateGit()+" diff --cached --name-only -- '*.txt'"), "mine.txt")

			changes := "add .env, modify .gitignore, modify a.txt, delete mine.txt, add new/x"
			step := "echo x >a.txt; rm mine.txt; mkdir new; echo x >new/x; : >.gitignore; echo y >mission.toml"
			if name == "LFS" {
				changes = "add .env, modify .gitignore, modify a.txt, modify big.bin, delete mine.txt, delete new.bin, add new/x"
				step += "; echo x >big.bin; rm new.bin"
			}
			if name == "hidden" {
				changes, step = strings.Replace(changes, "a.txt", "a.txt, modify local", 1), step+"; echo step >local"
			}
			tree := f.step(w, start, step, changes)
			w = f.store.Workspace(w.config)
			check(t, w.Restore(t.Context(), tree, start, nil))
			f.step(w, start, "grep -q y mission.toml; echo x >mission.toml", "")
			if name == "submodule" {
				f.user("echo x | tee a.txt vendor/lib/lib.c vendor/lib/new.c")
				tree, _, err := w.Snapshot(t.Context(), start)
				refused(t, err, "vendor/lib/lib.c")
				check(t, w.Restore(t.Context(), tree, start, nil))
			}
			check(t, w.Remove())
			sameContents(t, "the user's repository", contents(t, f.top), theirs)

			f.user("echo x >>a.txt; echo x >new")
			f.prepare(w, start)
			f.step(w, start, "true", "modify a.txt, add new")
		})
	}
}

func TestInPlaceRefusesOtherFilters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+"git config filter.crypt.clean 'tr a-z b-za'; echo 'key filter=crypt' >.gitattributes; echo plain >key; save")
	_, err := f.workspace(Config{InPlace: true}).Prepare(t.Context(), f.base.Tree)
	refused(t, err, "key")
}

func TestCapturedLFSContentReachesTheBranch(t *testing.T) {
	t.Parallel()
	need(t, "git-lfs")
	f := newFixture(t, withLFS+"echo uncommitted >new.bin")
	f.workspace(Config{})
	tree := must(f.store.Capture(t.Context(), f.source, "run", nil))
	must(f.store.ApplyBranch(t.Context(), f.source, "x", f.base, tree, "X"))
	equal(t, "content", f.user("rm new.bin; git checkout -q x; cat new.bin"), "uncommitted")
}

func TestCaptureRefusesWhatGitCannotAdd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+"git init -q unborn; echo x >unborn/x")
	_, err := f.store.Capture(t.Context(), f.source, "run", nil)
	refused(t, err, "unborn")
}

func TestInPlaceObeysIgnoreFilesThatAreNotCheckedOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+"git config core.sparseCheckout true; echo /src/ >.git/info/sparse-checkout; git read-tree -mu HEAD; test ! -e .gitignore")
	w, start := f.startInPlace()
	f.step(w, start, "echo x | tee .env src/x.log src/new", "add src/new")
}
