package worktree

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain gives the tests a home of their own, and a git environment that
// would break anything that inherited it.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "worktree-home")
	if err != nil {
		panic(err)
	}
	os.Setenv("HOME", home)
	os.Unsetenv("XDG_CONFIG_HOME")
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("GIT_DIR", filepath.Join(home, "nowhere"))
	os.Setenv("GIT_INDEX_FILE", filepath.Join(home, "nowhere", "index"))
	err = writeFiles(home, map[string]string{
		".gitconfig":         "[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n[uploadpack]\nallowFilter = true\n[diff]\nnoprefix = true\n",
		".config/git/ignore": "*.personal\n",
	})
	if err != nil {
		panic(err)
	}
	code := m.Run()
	os.RemoveAll(home)
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s:\n got %q\nwant %q", what, g, w)
	}
}

func refused(t testing.TB, err error, mention string) {
	t.Helper()
	input, ok := errors.AsType[*InputError](err)
	if !ok || !strings.Contains(err.Error(), mention) || input.Hint() == "" {
		t.Fatalf("want an InputError that mentions %q, got %v", mention, err)
	}
}

// sh runs a script as the user or as a step would.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `save() { git add -A; git commit -qm "${1:-work}"; }; `+script)
	cmd.Dir = dir
	cmd.Env = append(environ("GIT_CONFIG_NOSYSTEM"), "GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com",
		"GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s%s", script, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
}

// contents maps each path under dir to its mode and content, leaving out the
// named top-level entries.
func contents(t testing.TB, dir string, skip ...string) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, filepath.Walk(dir, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(file, dir)
		for _, s := range skip {
			if name == "/"+s || strings.HasPrefix(name, "/"+s+"/") {
				return nil
			}
		}
		target, _ := os.Readlink(file)
		if all[name] = info.Mode().String() + target; info.Mode().IsRegular() {
			all[name] += fmt.Sprintf(" %x", sha256.Sum256(must(os.ReadFile(file))))
		}
		return nil
	}))
	return all
}

func sameContents(t testing.TB, what string, got, want map[string]string) {
	t.Helper()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for name := range both {
		if got[name] != want[name] {
			t.Errorf("%s: %s is %q, want %q", what, name, got[name], want[name])
		}
	}
}

const plainRepo = `git init -q; mkdir -p src/deep; echo one >a.txt; echo two >src/b.txt; echo three >src/deep/c.txt
	printf '*.log\nbuild/\nnode_modules\n.env\n' >.gitignore; save first
`

// fixture is a user's repository, imported into a store.
type fixture struct {
	t      testing.TB
	top    string // holds the repository, "repo", and any that it came from
	home   string
	source *Source
	store  *Store
	base   Commit
}

// newFixture runs script in an empty folder, and finds the repository from
// wherever the script ends.
func newFixture(t testing.TB, script string) *fixture {
	t.Helper()
	f := &fixture{t: t, top: must(filepath.EvalSymlinks(t.TempDir())), home: must(filepath.EvalSymlinks(t.TempDir()))}
	t.Cleanup(func() { _ = removeAll(f.home) })
	out := sh(t, f.top, "mkdir repo; cd repo\n"+script+"\npwd")
	f.source = must(Find(t.Context(), out[strings.LastIndexByte(out, '\n')+1:]))
	f.base = must(f.source.Resolve(t.Context(), "HEAD"))
	f.store = must(OpenStore(t.Context(), filepath.Join(f.home, f.source.Key()), f.source))
	return f
}

func (f *fixture) user(script string) string {
	f.t.Helper()
	return sh(f.t, f.source.Root, script)
}

func (f *fixture) workspace(c Config) *Workspace {
	f.t.Helper()
	if c.Run == "" {
		c.Run = "run"
	}
	c.Dir, c.Base, c.Source = filepath.Join(f.home, c.Run), f.base, f.source
	check(f.t, f.store.Import(f.t.Context(), f.source, c.Run, f.base))
	return f.store.Workspace(c)
}

func (f *fixture) prepare(w *Workspace, tree string) []Carried {
	f.t.Helper()
	carried, err := w.Prepare(f.t.Context(), tree)
	check(f.t, err)
	return carried
}

func (f *fixture) start(c Config) *Workspace {
	f.t.Helper()
	w := f.workspace(c)
	f.prepare(w, f.base.Tree)
	return w
}

// step runs script in w, takes a snapshot, and checks its changes against
// want and against git's comparison of the two trees.
func (f *fixture) step(w *Workspace, last, script, want string) string {
	f.t.Helper()
	sh(f.t, w.Path(), script)
	tree, changes, err := w.Snapshot(f.t.Context(), last)
	check(f.t, err)
	var got []string
	for _, c := range changes {
		got = append(got, c.Op+" "+c.Path)
	}
	equal(f.t, "changes after "+script, strings.Join(got, ", "), want)
	equal(f.t, "changes by git", must(f.store.Changes(f.t.Context(), last, tree)), changes)
	return tree
}

func (f *fixture) stored(script string) string {
	f.t.Helper()
	return sh(f.t, f.store.dir, script)
}
