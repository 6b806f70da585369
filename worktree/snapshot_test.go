package worktree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSnapshotMissesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo)
	w := f.start(Config{})
	pristine := contents(t, w.Path(), ".git")
	for _, c := range []struct{ step, changes string }{
		{"cp -p a.txt x.log; echo ONE >a.txt; touch -r x.log a.txt", "modify a.txt"},
		{"git update-index --assume-unchanged a.txt; echo x >a.txt", "modify a.txt"},
		{"echo x >>.git/info/exclude || (mkdir .git/info; echo x >.git/info/exclude); echo x >x; echo x >x.personal", "add x, add x.personal"},
		{"rm -rf .git; echo 'gitdir: /none' >.git; rm a.txt", "delete a.txt"},
		{"rm a.txt; mkdir -p a.txt/in; echo x >a.txt/in/x", "delete a.txt, add a.txt/in/x"},
		{"rm -r src; echo x >src", "add src, delete src/b.txt, delete src/deep/c.txt"},
		{"mv src build; ln -s build src", "add src, delete src/b.txt, delete src/deep/c.txt"},
		{"rm a.txt; printf 'one\n' >x.log; ln -s x.log a.txt", "modify a.txt"},
		{"git init -q new; cd new; echo '* filter=f' >.gitattributes; git config filter.f.clean false; git config filter.f.required true", "add new/.gitattributes"},
		{"cd src; git init -q; save; echo x >b.txt", "modify src/b.txt"},
		{"echo x >a.txt; echo x >src/new; chmod 0 a.txt src/new src/deep src", "modify a.txt, add src/new"},
		{"mkdir ro; echo x >ro/x; echo x >src/b.txt; chmod 555 ro src .", "add ro/x, modify src/b.txt"},
		{"mkfifo pipe; rm a.txt; mkfifo a.txt", "delete a.txt"},
		{"mkdir -p build/x empty/too cache; echo x | tee build/x/y src/z.log cache/x; echo '*' >cache/.gitignore; chmod 600 a.txt", ""},
		{"git rm -qr .", "delete .gitignore, delete a.txt, delete src/b.txt, delete src/deep/c.txt"},
	} {
		tree := f.step(w, f.base.Tree, c.step, c.changes)
		f.step(w, tree, "true", "")
		check(t, w.Restore(t.Context(), tree, f.base.Tree, nil))
		f.step(w, f.base.Tree, "true", "")
		f.prepare(w, f.base.Tree)
		sameContents(t, c.step, contents(t, w.Path(), ".git"), pristine)
		equal(t, "status", sh(t, w.Path(), "git status --short --ignored; git rev-parse HEAD"), f.base.ID)
	}
	f.stored("git fsck --no-dangling")
}

// Writes in the same clock tick as a checkout or a snapshot keep size and times.
func TestSnapshotSeesEditsAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo)
	w, last := f.start(Config{}), f.base.Tree
	for i := range 60 {
		if i%10 == 0 {
			f.prepare(w, last)
		}
		content, name := fmt.Sprintf("%03d\n", i), w.file("src/deep/c.txt")
		check(t, os.WriteFile(name, must(os.ReadFile(name)), 0o644))
		same, _, err := w.Snapshot(t.Context(), last)
		check(t, os.WriteFile(name, []byte(content), 0o644))
		check(t, err)
		equal(t, "tree", same, last)
		tree, changes, err := w.Snapshot(t.Context(), last)
		check(t, err)
		equal(t, "changes", changes, []Change{{"src/deep/c.txt", Modify, 4}})
		last = tree
	}
}

func TestSnapshotAgreesWithGit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo)
	w, last := f.start(Config{}), f.base.Tree
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "a.b", "a-", "a0", "src", "build", "x.log"}
	for round := range 60 {
		for range 4 {
			path := names[random.IntN(len(names))]
			for random.IntN(2) == 0 {
				path += "/" + names[random.IntN(len(names))]
			}
			if parent := obstacle(w.files, path); parent != "" {
				check(t, os.Remove(w.file(parent)))
			}
			check(t, os.RemoveAll(w.file(path)))
			check(t, os.MkdirAll(filepath.Dir(w.file(path)), 0o755))
			switch random.IntN(5) {
			case 0:
				check(t, os.Symlink("src", w.file(path)))
			case 1, 2, 3:
				check(t, os.WriteFile(w.file(path), []byte{byte(random.IntN(3))}, 0o644|os.FileMode(random.IntN(2))<<6))
			}
		}
		if round%7 == 0 {
			w = f.store.Workspace(w.config)
		}
		tree, changes, err := w.Snapshot(t.Context(), last)
		check(t, err)
		equal(t, "tree", tree, sh(t, w.Path(), "git add -A; git write-tree"))
		equal(t, "changes", changes, must(f.store.Changes(t.Context(), last, tree)))
		if round%5 == 0 {
			check(t, w.Restore(t.Context(), tree, last, nil))
			tree = f.step(w, last, "git read-tree "+last, "")
		}
		last = tree
	}
	f.stored("git fsck --no-dangling")
}

func TestIgnoreRulesChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo)
	w := f.start(Config{})
	f.step(w, f.base.Tree, "mkdir build; echo x | tee build/x src/x.log; sleep 0.02", "")
	f.step(w, f.base.Tree, "true", "")
	tree := f.step(w, f.base.Tree, "rm -r build; echo x >build; echo '!x.log' >src/.gitignore", "add build, add src/.gitignore, add src/x.log")
	f.step(w, tree, "rm src/.gitignore", "delete src/.gitignore")
}

func TestSnapshotRefusesWhatNoTreeHolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withModule+"echo '*.u16 working-tree-encoding=UTF-16' >.gitattributes; save")
	w := f.start(Config{})
	pristine := contents(t, w.Path(), ".git")
	for step, mention := range map[string]string{
		"echo x >>vendor/lib/lib.c":    "vendor/lib/lib.c",
		"echo x >vendor/lib/new.c":     "vendor/lib/new.c",
		"mkdir git~1; echo x >git~1/x": "git~1/x",
		"mkfifo src/.gitignore":        "src/.gitignore",
		"echo x >x.u16":                "x.u16",
	} {
		sh(t, w.Path(), step)
		_, _, err := w.Snapshot(t.Context(), f.base.Tree)
		refused(t, err, mention)
		f.prepare(w, f.base.Tree)
		sameContents(t, step, contents(t, w.Path(), ".git"), pristine)
	}
	tree := f.step(w, f.base.Tree, "rm -r vendor", "delete vendor/lib")
	check(t, w.Restore(t.Context(), tree, f.base.Tree, nil))
	sameContents(t, "restored", contents(t, w.Path(), ".git"), pristine)
	f.prepare(w, tree)
	equal(t, "submodule left", exists(w.file("vendor")), false)
}

func TestPrepareRewritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+"echo '*.txt text' >.gitattributes; save")
	w := f.start(Config{})
	before := must(lstat(w.file("src/b.txt")))
	f.step(w, f.base.Tree, `printf 'one\r\n' >a.txt; touch ../index.lock ../edits.lock`, "")
	f.prepare(w, f.base.Tree)
	equal(t, "normalised file", sh(t, w.Path(), "cat a.txt"), "one")
	equal(t, "untouched file", must(lstat(w.file("src/b.txt"))), before)

	tree := f.step(w, f.base.Tree, "echo '*.txt eol=crlf' >.gitattributes", "modify .gitattributes")
	f.prepare(w, tree)
	equal(t, "file under new attributes", sh(t, w.Path(), "cat src/b.txt"), "two\r")

	check(t, os.RemoveAll(w.Path()))
	equal(t, "intact", w.Intact(), false)
	f.prepare(w, tree)
	f.step(w, tree, "test -f a.txt", "")
}

func TestRestoreOnly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo)
	w := f.start(Config{})
	tree := f.step(w, f.base.Tree, "rm a.txt; mkdir a.txt; echo x | tee a.txt/mine mine src/b.txt src/new x.log",
		"delete a.txt, add a.txt/mine, add mine, modify src/b.txt, add src/new")
	check(t, w.Restore(t.Context(), tree, f.base.Tree, func(path string) bool { return !strings.HasSuffix(path, "mine") }))
	f.step(w, f.base.Tree, "test -f x.log", "delete a.txt, add a.txt/mine, add mine")
}

func TestWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withModule+`chmod +x a.txt; ln -s ../a.txt src/up; ln -s src/deep d; ln -s .. out; ln -s /etc abs
		ln -s /seen/src seen; ln -s loop loop; ln -s .git g; ln -s new/file dangling; save`)
	w := f.start(Config{SeenAt: "/seen"})
	for name, want := range map[string]string{
		"./src//b.txt": "src/b.txt", "src/up": "a.txt", "d/../x": "src/x", "seen/x": "src/x", "dangling": "new/file",
	} {
		equal(t, name, must(w.ResolveWrite(name)), want)
	}
	for name, why := range map[string]string{
		"../x": "out of the tree", "out/files/x": "out of the tree", "abs/x": "out of the tree", "/x": "absolute", "": "folder",
		"d": "folder", "x/": "folder", "loop": "loop", "g/config": ".git", "src/.GIT/x": ".git", "vendor/lib/x": "submodule",
		"a.txt/x": "is a file", "a\x00": "name",
	} {
		_, err := w.ResolveWrite(name)
		refused(t, err, why)
		refused(t, w.WriteFile(name, nil), why)
	}
	check(t, w.WriteFile("a.txt", []byte("x")))
	check(t, w.WriteFile("new/file", []byte("x")))
	f.step(w, f.base.Tree, "test -x a.txt", "modify a.txt, add new/file")
}
