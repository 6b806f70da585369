package worktree

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

const (
	twoCommits = plainRepo + "git tag -a v1 -m v1; echo more >>a.txt; save second\n"
	withModule = `git init -q ../lib; (cd ../lib; echo lib >lib.c; echo '*.o' >.gitignore; save)
		` + plainRepo + "git submodule -q add ../lib vendor/lib; save\n"
	withLFS = plainRepo + `git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; echo large >big.bin; save
		rm .git/hooks/p[or][se]*-*t .git/hooks/pre-push
	`
)

// Each kind of repository goes the whole way: checkout, step, patch, rollback
// and branch.
func TestKindsOfRepository(t *testing.T) {
	const edit, edited = "echo edit >>a.txt", "modify a.txt"
	for name, kind := range map[string]struct{ needs, repo, step, changes string }{
		"plain":   {"", twoCommits, edit + "; git describe | grep -q ^v1-1; git add -A; git commit -qm step; git tag v2; git config a.b c", edited},
		"links":   {"", plainRepo + "ln -s a.txt l; ln -s /none dead; ln -s src d; save", "ln -sfn src/b.txt l; rm d; mkdir d; echo x >d/b.txt", "delete d, add d/b.txt, modify l"},
		"modes":   {"", plainRepo + "chmod +x a.txt; save", "test -x a.txt; chmod -x a.txt; chmod +x src/b.txt", "modify a.txt, modify src/b.txt"},
		"binary":  {"", plainRepo + `printf 'a\0b' >x.dat; save`, `printf '\0\377' >>x.dat; printf '\0' >y.dat; : >empty`, "add empty, modify x.dat, add y.dat"},
		"renames": {"", plainRepo, "git mv src/deep deep", "add deep/c.txt, delete src/deep/c.txt"},
		"names": {"", plainRepo + "echo x >'café au lait'; save", `echo y >>'café au lait'; echo z >':(top)x'; echo z >'-a"b\'; echo z >'new
line'; echo z >src.x; echo z >'*'`, "add *, add -a\"b\\, add :(top)x, modify café au lait, add new\nline, add src.x"},
		"CRLF blobs": {"", plainRepo + `printf 'a\r\nb\r\n' | tee dos kept forced >/dev/null; save; printf '* text=auto\nforced text\n' >.gitattributes; git add .gitattributes; git commit -qm attributes`,
			`touch kept forced; printf 'c\r\n' >>dos; printf 'n\r\n' >new`, "modify dos, add new"},
		"attributes": {"", plainRepo + `printf 'a\r\nb\n' >mixed.bat; echo '$Id: old $' >old.c; save
			printf '*.bat text eol=crlf\n*.c ident\n*.u16 working-tree-encoding=UTF-16LE\n' >.gitattributes
			echo x >x.bat; echo '$Id$' >x.c; printf 'h\0\n\0' >x.u16; git add .gitattributes x.*; git commit -qm attributes`,
			`test $(wc -c <x.bat) = 3; grep -q 'Id: ' x.c; printf 'y\r\n' >>x.bat; printf 'i\0' >>x.u16`, "modify x.bat, modify x.u16"},
		"filters and hooks": {"", plainRepo + `echo '* filter=f diff=f' >.gitattributes; save; git config filter.f.smudge false; git config filter.f.required true
			git config filter.f.clean cat; git config core.fsmonitor "touch $PWD/ran"; mkdir -p .git/hooks
			for h in post-checkout post-index-change reference-transaction pre-commit; do printf '#!/bin/sh\ntouch "%s/ran"\n' "$PWD" >.git/hooks/$h; chmod +x .git/hooks/$h; done`, edit, edited},
		"tracked and ignored":        {"", plainRepo + "mkdir build; echo x | tee x.log y.log build/kept >/dev/null; git add -f .; save", "echo y | tee x.log z.log build/kept build/new", "modify build/kept, modify x.log"},
		"submodule":                  {"", withModule, "cp vendor/lib/lib.c copy; touch vendor/lib/lib.o", "add copy"},
		"unfetched submodule":        {"", withModule + "git clone -q . ../clone; cd ../clone", edit, edited},
		"LFS pointers":               {"git-lfs", withLFS, "grep -q ^oid big.bin; touch big.bin; " + edit, edited},
		"shallow":                    {"", twoCommits + `git clone -q --depth 1 "file://$PWD" ../clone; cd ../clone`, "test $(git log --oneline | wc -l) = 1; " + edit, edited},
		"partial and sparse":         {"", twoCommits + `git clone -q --filter=blob:none --sparse "file://$PWD" ../clone; cd ../clone`, "git log >/dev/null; echo x >>src/b.txt", "modify src/b.txt"},
		"shared":                     {"", twoCommits + "git clone -q --shared . ../clone; cd ../clone", edit, edited},
		"linked worktree":            {"", twoCommits + "git worktree add -q '../linked: é' HEAD~; cd ../linked*", edit, edited},
		"subfolder":                  {"", plainRepo + "git update-index --split-index --index-version 4; cd src/deep", edit, edited},
		"SHA-256":                    {"", "git init -q --object-format=sha256; " + twoCommits, edit + "; git status --short | grep -q a.txt", edited},
		"nested submodules":          {"", withModule + "git init -q ../top; cd ../top; git submodule -q add ../repo mid; git submodule -q update --init --recursive; save", "cp mid/vendor/lib/lib.c copy", "add copy"},
		"reftable, where git has it": {"", "export GIT_DEFAULT_REF_FORMAT=reftable; " + twoCommits + "git config feature.manyFiles true; git reset -q", edit + "; git describe", edited},
		"odd trees":                  {"", plainRepo + `git reset -q --hard $(printf '040000 tree %s\thollow\n040000 tree %s\tsrc\n' $(git mktree </dev/null) $(git rev-parse HEAD:src) | git mktree | xargs git commit-tree -m odd)`, "echo x >src/b.txt", "modify src/b.txt"},
		"empty commit":               {"", "git init -q; git commit -q --allow-empty -m empty", edit, "add a.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if kind.needs != "" {
				need(t, kind.needs)
			}
			ctx, f := t.Context(), newFixture(t, kind.repo)
			theirs := contents(t, f.top)
			must(f.source.Uncommitted(ctx, nil))
			must(f.store.Capture(ctx, f.source, "other", []string{"mission.toml"}))
			w := f.start(Config{})
			pristine := contents(t, w.Path(), ".git")
			f.step(w, f.base.Tree, "true", "")
			tree := f.step(w, f.base.Tree, kind.step, kind.changes)
			f.step(f.store.Workspace(w.config), tree, "true", "")

			var patch bytes.Buffer
			check(t, f.store.Patch(ctx, &patch, f.base.Tree, tree))
			check(t, os.WriteFile(filepath.Join(f.home, "patch"), patch.Bytes(), 0o600))
			check(t, w.Restore(ctx, tree, f.base.Tree, nil))
			f.step(w, f.base.Tree, "true", "")
			f.prepare(w, tree)
			f.step(w, tree, "true", "")
			f.prepare(w, f.base.Tree)
			sameContents(t, "prepared again", contents(t, w.Path(), ".git"), pristine)
			sameContents(t, "the user's repository", contents(t, f.top), theirs)

			check(t, f.store.Collect(ctx))
			commit := must(f.store.ApplyBranch(ctx, f.source, "docket/x", f.base, tree, "Change it"))
			if exists(filepath.Join(f.source.Root, "ran")) {
				t.Error("a hook ran")
			}
			equal(t, "branch", f.user("git log -1 --format='%H %T %P' docket/x"), commit+" "+tree+" "+f.base.ID)
			equal(t, "patched base", f.user("export GIT_INDEX_FILE="+f.home+"/index; git read-tree HEAD; git apply --cached "+f.home+"/patch; git write-tree"), tree)
			f.user("git fsck --no-dangling")
		})
	}
}

func TestRunOutlivesTheUsersObjects(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, withModule+"echo more >>a.txt; save")
	w := f.start(Config{})
	tree := f.step(w, f.base.Tree, "echo new >new", "add new")
	check(t, w.Remove())
	f.user("git reset -q --hard HEAD~2; rm -rf vendor .git/modules .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc -q --prune=now; ! git cat-file -e " + f.base.ID)
	f.stored("git gc -q --prune=now")

	check(t, f.store.Import(ctx, f.source, "fork", f.base))
	c := w.config
	c.Source = nil
	w = must(OpenStore(ctx, f.store.dir, nil)).Workspace(c)
	equal(t, "intact", w.Intact(), false)
	f.prepare(w, tree)
	equal(t, "intact", w.Intact(), true)
	equal(t, "step's view", sh(t, w.Path(), "git log --format=%s; git status --short; cat vendor/lib/lib.c"), "work\nwork\nfirst\nA  new\nlib")
	must(f.store.ApplyBranch(ctx, f.source, "late", f.base, tree, "Late"))
	equal(t, "branch", f.user("git fsck --no-dangling; git rev-parse late^{tree}"), tree)
}

func TestFindAndResolve(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, twoCommits+"git worktree add -q ../linked")
	must(GitVersion(ctx))
	equal(t, "key", must(Find(ctx, f.top+"/linked/src")).Key(), f.source.Key())
	equal(t, "tag", must(f.source.Resolve(ctx, "v1")).ID, f.user("git rev-parse HEAD~"))
	for _, rev := range []string{"nope", "", "--all", "HEAD~..HEAD", "HEAD\nHEAD", "HEAD:a.txt", "@{u}"} {
		_, err := f.source.Resolve(ctx, rev)
		refused(t, err, "names no commit")
	}
	_, err := Find(ctx, f.home)
	refused(t, err, "not in a git repository")
	_, err = Find(ctx, f.home+"/none")
	refused(t, err, "not a folder")
	sh(t, f.top, "git init -q empty; git init -q --bare bare")
	_, err = Find(ctx, f.top+"/bare")
	refused(t, err, "not a usable")
	_, err = must(Find(ctx, f.top+"/empty")).Resolve(ctx, "HEAD")
	refused(t, err, "no commits")

	equal(t, "remote", f.source.Remote(ctx), "")
	for remote, want := range map[string]string{
		"https://me:secret@example.com/a/b.git?token=x": "https://example.com/a/b.git",
		"git@example.com:a/b.git":                       "example.com:a/b.git",
		"/srv/a@b":                                      "/srv/a@b",
	} {
		f.user("git config remote.origin.url '" + remote + "'")
		equal(t, "remote", f.source.Remote(ctx), want)
	}
}
