package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"example.com/docket/policy/sandbox"
)

// linuxSandboxes names the mechanisms to try. CI must have them all.
func linuxSandboxes(t *testing.T) (names []string) {
	for _, f := range sandbox.Survey() {
		if f.Works {
			names = append(names, f.Name)
		} else if runtime.GOOS == "linux" && os.Getenv("CI") == "true" {
			t.Errorf("%s: %s", f.Name, f.Problem)
		}
	}
	return names
}

// Each project's test passes only if it runs the worktree's code, where a step has
// changed "old" to "new".
func TestInitWritesAMissionThatRuns(t *testing.T) {
	t.Parallel()
	for kind, project := range map[string]struct {
		programs []string
		code     string
		script   string
	}{
		"make": {[]string{"make", "cc"}, "word.c", `
			echo '/word' > .gitignore
			printf '#include <stdio.h>\nint main(void) { puts("old"); }\n' > word.c
			printf 'test: word\n\t./word | grep new\n' > Makefile`},
		"npm": {[]string{"npm"}, "word.js", `
			echo 'node_modules' > .gitignore; mkdir -p node_modules/check
			echo 'module.exports = w => process.exit(w === "new" ? 0 : 1)' > node_modules/check/index.js
			echo 'require("check")("old")' > word.js
			echo '{"name":"x","scripts":{"test":"node word.js"}}' > package.json`},
		"pnpm": {[]string{"pnpm"}, "packages/lib/index.js", `
			echo 'node_modules' > .gitignore; mkdir -p packages/lib packages/app
			echo 'packages: ["packages/*"]' > pnpm-workspace.yaml
			echo '{"name":"root","private":true,"scripts":{"test":"pnpm -r test"}}' > package.json
			echo '{"name":"lib","version":"1.0.0"}' > packages/lib/package.json
			echo 'module.exports = "old"' > packages/lib/index.js
			echo '{"name":"app","dependencies":{"lib":"workspace:*"},"scripts":{"test":"node test.js"}}' > packages/app/package.json
			echo 'process.exit(require("lib") === "new" ? 0 : 1)' > packages/app/test.js
			pnpm install --offline`},
		"python": {[]string{"python3"}, "src/word.py", `
			echo '.venv' > .gitignore; mkdir src tests; touch pyproject.toml tests/__init__.py
			python3 -m venv --without-pip .venv
			echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/editable.pth"
			echo 'WORD = "old"' > src/word.py
			printf 'import unittest, word\nclass T(unittest.TestCase):\n def test(self): self.assertEqual(word.WORD, "new")\n' > tests/test_word.py`},
		"cargo": {[]string{"cargo"}, "src/lib.rs", `
			echo '/target' > .gitignore; mkdir src
			printf '[package]\nname = "x"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n' > Cargo.toml
			echo '#[test] fn word() { assert_eq!("old", "new"); }' > src/lib.rs
			cargo generate-lockfile --offline`},
	} {
		t.Run(kind, func(t *testing.T) {
			needPrograms(t, project.programs...)
			s := newSite(t, "")
			// Version managers live in the real home.
			s.env = append(s.env, "HOME="+os.Getenv("HOME"), "XDG_CONFIG_HOME="+t.TempDir())
			for _, name := range []string{"CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT"} {
				if value := os.Getenv(name); value != "" {
					s.env = append(s.env, name+"="+value)
				}
			}
			s.expect(0, "sh", "-ec", "rm mission.toml\n"+project.script+"\ngit add -A; git commit -qm project")
			if out := s.expect(0, "docket", "init"); !strings.Contains(out, kind) {
				t.Fatal(out)
			}
			s.expect(1, "docket", "run", "--approve")
			s.expect(0, "sh", "-ec", `sed s/old/new/ "$0" > fixed; mv fixed "$0"; git commit -qam fix; git tag fixed; git checkout -q HEAD^`, project.code)
			for _, mechanism := range append(linuxSandboxes(t), sandbox.None) {
				s.expect(0, "docket", "run", "--approve", "--base", "fixed", "--sandbox", mechanism)
			}
		})
	}
}

func TestInPlaceInALinkedWorktree(t *testing.T) {
	t.Parallel()
	s := newSite(t, `workspace = "in-place"
policy = { commands = [["sh", "-ec", "*"]], write = ["log"] }
steps = [{ name = "edit", run = ["sh", "-ec", "echo step >> log; git status --short | grep log; git commit -qam step || true"] }]`)
	s.expect(0, "git", "worktree", "add", "-q", "../linked")
	for _, mechanism := range linuxSandboxes(t) {
		s.expect(0, "docket", "run", "--approve", "--repo", "../linked", "--sandbox", mechanism)
	}
	if log := s.expect(0, "git", "log", "--all", "--oneline"); strings.Contains(log, "step") {
		t.Errorf("the step committed to the person's repository:\n%s", log)
	}
}
