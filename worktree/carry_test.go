package worktree

import (
	"os"
	"strings"
	"testing"
)

func TestCarry(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+`mkdir -p node_modules/.pnpm/x node_modules/empty src/node_modules/.bin
		echo x >node_modules/.pnpm/x/index.js; echo y >node_modules/y.js; touch -t 202001010000 node_modules/y.js; chmod 555 node_modules/y.js
		ln -s ../../node_modules/.pnpm/x src/node_modules/x; echo x >x.personal; sleep 0.02`)
	w := f.workspace(Config{Carry: []string{"node_modules/", "**/node_modules", "x.personal"}})
	carried := f.prepare(w, f.base.Tree)
	equal(t, "paths", []string{carried[0].Path, carried[1].Path, carried[2].Path}, "[node_modules src/node_modules x.personal]")
	theirs := contents(t, f.source.Root, ".git")
	sameContents(t, "copy", contents(t, w.Path(), ".git"), theirs)
	equal(t, "mtime", must(os.Stat(w.file("node_modules/y.js"))).ModTime().Year(), 2020)
	equal(t, "status", sh(t, w.Path(), "git status --short"), "")

	kept := must(lstat(w.file("node_modules/y.js")))
	tree := f.step(w, f.base.Tree, "echo z | tee src/node_modules/x/index.js node_modules/new x.personal; rmdir node_modules/empty; : >.gitignore", "modify .gitignore")
	check(t, w.Restore(t.Context(), tree, f.base.Tree, nil))
	equal(t, "digests", f.prepare(w, f.base.Tree), carried)
	sameContents(t, "fresh copy", contents(t, w.Path(), ".git"), theirs)
	sameContents(t, "source", contents(t, f.source.Root, ".git"), theirs)
	equal(t, "untouched copy", must(lstat(w.file("node_modules/y.js"))), kept)

	seen := map[string]bool{carried[0].SHA256: true}
	for _, change := range []string{"chmod 755 y.js", "echo z >y.js", "mv y.js z.js", "ln -s a l", "ln -sf b l", "rmdir empty"} {
		f.user("cd node_modules; " + change)
		digest := f.prepare(w, f.base.Tree)[0].SHA256
		equal(t, "digest seen before "+change, seen[digest], false)
		sameContents(t, change, contents(t, w.Path(), ".git"), contents(t, f.source.Root, ".git"))
		seen[digest] = true
	}
}

func TestCarryRefusals(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainRepo+"mkdir build loose; echo x | tee build/kept loose/x; git add -f build; git commit -qm build; ln -s build link")
	for pattern, why := range map[string]string{
		"none": "matches nothing", "a[": "matches nothing", "src": "not ignored", "loose": "not ignored", "build": "not ignored",
		"../x": "not a path", ".": "not a path", ".git": "not a path", "link/kept": "link",
	} {
		w := f.workspace(Config{Carry: []string{pattern}})
		_, err := w.Prepare(t.Context(), f.base.Tree)
		refused(t, err, why)
		equal(t, "intact", w.Intact(), false)
	}
}

func TestCarriedVenvRunsTheWorktree(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	f := newFixture(t, plainRepo+`echo 'print("source")' | tee src/bypath.py byfinder.py >/dev/null; echo __pycache__ >>.gitignore; save
		python3 -m venv --without-pip .venv; echo '*' >.venv/.gitignore; site=$(echo .venv/lib/*/site-packages)
		printf '%s/src\nimport __editable___x_finder\n' "$PWD" >$site/x.pth
		echo "import sys; sys.path.append('$PWD')" >$site/__editable___x_finder.py
		printf '#!%s/.venv/bin/python\nimport bypath, byfinder\n' "$PWD" >.venv/bin/tool; chmod +x .venv/bin/tool; .venv/bin/tool
		ln -s "$PWD/src" .venv/inside; ln -s "$PWD-other" .venv/outside`)
	w := f.start(Config{Carry: []string{".venv"}})
	equal(t, "code run", sh(t, w.Path(), `echo 'print("worktree")' | tee src/bypath.py >byfinder.py; .venv/bin/tool`), "worktree\nworktree")
	equal(t, "links", strings.Fields(sh(t, w.Path(), "readlink .venv/inside; readlink .venv/outside")), []string{w.file("src"), f.source.Root + "-other"})
}
