package missions

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/docket/policy"
)

func TestScaffold(t *testing.T) {
	const tested = `{"scripts": {"test": "node --test"}}`
	type files = map[string]string
	for want, project := range map[string]files{
		"unknown [] git diff --check HEAD":                     {"Makefile": "test := 1\n.PHONY: test\n# test: none\n"},
		"go [] go fmt ./...; go test ./...":                    {"go.mod": "", "vendor/a": "", "Makefile": "test:"},
		"go [] go fmt ./a/...; go test ./a/...":                {"go.work": "use (\n./a\n../outside\n)"},
		"cargo [] cargo test --workspace --offline":            {"Cargo.toml": ""},
		"cargo [] cargo fmt; cargo test --workspace --offline": {"Cargo.toml": "", "rustfmt.toml": ""},
		"npm [node_modules] npm test":                          {"package.json": tested, "node_modules/a/package.json": "", "node_modules/a/node_modules/b": ""},
		"npm [] git diff --check HEAD":                         {"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`},
		"yarn [] yarn test":                                    {"package.json": "\ufeff" + tested, "yarn.lock": ""},
		"pnpm [node_modules p/a/node_modules] pnpm --recursive test": {
			"pnpm-workspace.yaml": "", "node_modules/x": "", "p/a/package.json": tested, "p/a/node_modules/x": "", "p/b/package.json": "{}",
		},
		"python [.venv] .venv/bin/python -B -m pytest -p no:cacheprovider": {".venv/bin/python": "", "tests/test_a.py": "def test_a(): pass"},
		"python [] python3 -B -m unittest discover -s tests":               {"package.json": "{}", "tests/test_a.py": "import unittest"},
		"python [] env PYTHONPATH=src python3 -B -m unittest discover":     {"src/a.py": "", "tests/__init__.py": "", "tests/test_a.py": "import unittest"},
		"make [] make check": {"setup.py": "", "Makefile": "all check: a\r\n\ttrue\r\n"},
	} {
		fsys := fstest.MapFS{}
		for name, content := range project {
			fsys[name] = &fstest.MapFile{Data: []byte(content)}
		}
		text, kind := Scaffold(fsys, `my "café"`, func(path string) bool { return path != "vendor" })
		p := mustParse(t, "mission.toml", string(text))
		var commands []string
		for _, step := range append(p.Steps, p.Checks...) {
			commands = append(commands, policy.Quote(step.Run))
		}
		if got := fmt.Sprint(kind, " ", p.Carry, " ", strings.Join(commands, "; ")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if p.Name != `my "café"` || p.Warnings() != nil || !fitsSchema(t, string(text)) {
			t.Errorf("%s warns %q", text, p.Warnings())
		}
	}
}

func TestScaffoldsExampleStepWorksOnceUncommented(t *testing.T) {
	text, _ := Scaffold(fstest.MapFS{}, "", nil)
	p := mustParse(t, "mission.toml", regexp.MustCompile(`(?m)^# (\[\[|\w+ = )`).ReplaceAllString(string(text), "$1"))
	if len(p.Steps) != 1 || p.Warnings() != nil {
		t.Errorf("%s warns %q", p.Encode(), p.Warnings())
	}
}
