package missions

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/modfile"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
)

// Scaffold writes a first mission.toml for the project, one that needs no
// network. The kind is "go", "cargo", "npm", "pnpm", "yarn", "python", "make" or
// "unknown". ignored reports whether git ignores a path that exists; it is asked
// about a few candidates for carry, and nil means that nothing is ignored.
func Scaffold(project fs.FS, name string, ignored func(path string) bool) (text []byte, kind string) {
	p := survey{FS: project, ignored: ignored}
	var chosen starter
	for _, detect := range []func() starter{p.golang, p.cargo, p.node, p.python, p.make} {
		if found := detect(); found.test != nil {
			chosen = found
			break
		} else if chosen.kind == "" {
			chosen = found
		}
	}
	if name = strings.TrimSpace(name); !validName(name) {
		name = "mission"
	}
	return chosen.render(name), cmp.Or(chosen.kind, "unknown")
}

// A starter is what a first mission needs for one kind of project.
type starter struct {
	kind string
	// test and format are commands; write is what format may change.
	test, format, write, carry []string
}

// readers leave out find, sed, sort and rg, whose options can start any program.
const readers = `  # The everyday readers, which an agent needs to find its way.
  ["ls", "**"], ["cat", "**"], ["head", "**"], ["tail", "**"], ["wc", "**"], ["nl", "**"], ["grep", "**"], ["diff", "**"],
  ["git", "status", "**"], ["git", "diff", "**"], ["git", "log", "**"], ["git", "show", "**"], ["git", "ls-files", "**"],
`

func (s starter) render(name string) []byte {
	var b bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	check, goal := "tests", "The tests pass."
	if s.test == nil {
		s.test, check, goal = []string{"git", "diff", "--check", "HEAD"}, "whitespace", "The change adds no conflict markers or stray whitespace."
	}
	quoted := policy.Entry([]string{name})
	line("# docket check shows what this mission may do, and docket run carries it out.")
	line("version = 1\nname = %s\ngoal = %q", quoted[1:len(quoted)-1], goal)
	if len(s.carry) > 0 {
		line("# Steps and checks get a fresh copy of the repository, and these ignored paths.")
		line("carry = %s", policy.Entry(s.carry))
	}
	line("\n[policy]\n" + `# Every command must match an entry. "*" globs one argument; a last "**" takes the rest.`)
	if s.format != nil {
		line("commands = [\n  %s, %s,\n%s]", policy.Entry(s.format), policy.Entry(s.test), readers)
		line("# The paths that steps may change. A grant such as this needs your approval.")
		line("write = %s", policy.Entry(s.write))
		line("\n# Steps run in order.\n[[steps]]\nname = \"format\"\nrun = %s", policy.Entry(s.format))
	} else {
		line("commands = [\n  %s,\n%s]", policy.Entry(s.test), readers)
		line("# The paths that steps may change. A grant such as this needs your approval.")
		line(`# write = ["NOTES.md"]`)
		line("\n# Steps run in order. Each has a command (run), a file (write) or a question (approval).")
		line("# [[steps]]\n# name = \"note\"\n" + `# write = { path = "NOTES.md", content = "Written by a mission.\n" }`)
	}
	line("\n# Checks must pass on the final tree.\n[[checks]]\nname = %q\nrun = %s", check, policy.Entry(s.test))
	return b.Bytes()
}

type survey struct {
	fs.FS
	ignored func(string) bool
}

func (p survey) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.Lstat(p.FS, name)
		return err == nil
	})
}

// read returns no text for a file that cannot be read: it is no sign of anything.
func (p survey) read(name string) []byte {
	data, _ := document.Read(p.FS, name)
	return data
}

func (p survey) mentions(word string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(p.read(name), []byte(word)) })
}

func (p survey) carriable(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return p.ignored == nil || !p.has(name) || !p.ignored(name) })
}

// find returns the project's own files whose names match, to a modest depth.
func (p survey) find(patterns ...string) (found []string) {
	const maxDepth, maxFound = 5, 500
	_ = fs.WalkDir(p.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case name == ".":
		case len(found) == maxFound:
			return fs.SkipAll
		case err != nil || entry.IsDir():
			if base[0] == '.' || strings.Count(name, "/") == maxDepth || slices.Contains([]string{"node_modules", "venv", "site-packages", "vendor", "target", "testdata"}, base) {
				return fs.SkipDir
			}
		case slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, base); return ok }):
			found = append(found, name)
		}
		return nil
	})
	return found
}

// golang formats with go fmt, whose package patterns leave out vendor and testdata.
func (p survey) golang() starter {
	var packages []string
	if work, err := modfile.ParseWork("go.work", p.read("go.work"), nil); p.has("go.mod") {
		packages = []string{"./..."}
	} else if err == nil {
		for _, use := range work.Use {
			if policy.CheckPath(tidy(use.Path)) == nil {
				packages = append(packages, "./"+tidy(use.Path)+"/...")
			}
		}
	}
	if packages == nil {
		return starter{}
	}
	return starter{
		kind:   "go",
		test:   append([]string{"go", "test"}, packages...),
		format: append([]string{"go", "fmt"}, packages...),
		write:  []string{"**/*.go", "!/vendor", "!testdata"},
		carry:  p.carriable("vendor"),
	}
}

func (p survey) cargo() starter {
	if !p.has("Cargo.toml") {
		return starter{}
	}
	s := starter{kind: "cargo", test: []string{"cargo", "test", "--workspace", "--offline"}}
	// A minimal toolchain has no rustfmt, so it takes a sign that the project uses it.
	if p.has("rustfmt.toml", ".rustfmt.toml") || p.mentions("rustfmt", "rust-toolchain.toml") {
		s.format, s.write = []string{"cargo", "fmt"}, []string{"**/*.rs", "!/vendor"}
	}
	return s
}

func (p survey) node() starter {
	if !p.has("package.json", "pnpm-workspace.yaml") {
		return starter{}
	}
	s := starter{kind: "npm"}
	everyPackage := []string{"npm", "test", "--workspaces", "--if-present"}
	if p.has("pnpm-lock.yaml", "pnpm-workspace.yaml") {
		s.kind, everyPackage = "pnpm", []string{"pnpm", "--recursive", "test"}
	} else if p.has("yarn.lock") {
		s.kind = "yarn"
	}
	manifests := p.find("package.json")
	candidates := []string{"node_modules"}
	for _, manifest := range manifests {
		candidates = append(candidates, path.Join(path.Dir(manifest), "node_modules"))
	}
	if p.has(".pnp.cjs") {
		candidates = append(candidates, ".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
	}
	s.carry = p.carriable(distinct(candidates)...)
	if p.hasTestScript("package.json") {
		s.test = []string{s.kind, "test"}
	} else if (p.has("pnpm-workspace.yaml") || p.mentions(`"workspaces"`, "package.json")) && slices.ContainsFunc(manifests, p.hasTestScript) {
		s.test = everyPackage
	}
	return s
}

func (p survey) hasTestScript(manifest string) bool {
	var pkg struct {
		Scripts struct {
			Test string `json:"test"`
		} `json:"scripts"`
	}
	err := json.Unmarshal(bytes.TrimPrefix(p.read(manifest), []byte("\ufeff")), &pkg)
	// npm init writes a test script that only fails.
	return err == nil && pkg.Scripts.Test != "" && !strings.Contains(pkg.Scripts.Test, "no test specified")
}

func (p survey) python() starter {
	settings := []string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt", "requirements-dev.txt"}
	tests := p.find("test_*.py", "*_test.py", "tests.py")
	if !p.has(settings...) && len(tests) == 0 {
		return starter{}
	}
	s := starter{kind: "python", carry: p.carriable(".venv", "venv")}
	if len(tests) == 0 {
		return s
	}
	s.test = []string{"python3"}
	if len(s.carry) > 0 {
		s.carry, s.test = s.carry[:1], []string{s.carry[0] + "/bin/python"}
	} else if p.has("src") {
		s.test = []string{"env", "PYTHONPATH=src", "python3"}
	}
	// -B and no:cacheprovider keep caches out of a tree that may not ignore them.
	needsPytest := func(test string) bool { return !p.mentions("unittest", test) || p.mentions("pytest", test) }
	if p.has("pytest.ini", "conftest.py") || p.mentions("pytest", settings...) || slices.ContainsFunc(tests, needsPytest) {
		s.test = append(s.test, "-B", "-m", "pytest", "-p", "no:cacheprovider")
		return s
	}
	s.test = append(s.test, "-B", "-m", "unittest", "discover")
	// Discovery enters packages only, and by default sees only test*.py.
	if folder := path.Dir(tests[0]); folder != "." && !p.has(path.Join(folder, "__init__.py")) {
		s.test = append(s.test, "-s", folder)
	} else if strings.HasPrefix(folder, "src/") {
		s.test = append(s.test, "-s", "src")
	}
	if !strings.HasPrefix(path.Base(tests[0]), "test") {
		s.test = append(s.test, "-p", "*_test.py")
	}
	return s
}

func (p survey) make() starter {
	for _, target := range []string{"test", "check"} {
		for _, makefile := range []string{"GNUmakefile", "makefile", "Makefile"} {
			for line := range strings.Lines(string(p.read(makefile))) {
				targets, after, isRule := strings.Cut(line, ":")
				if isRule && !strings.ContainsAny(targets, "\t#=") && !strings.HasPrefix(strings.TrimLeft(after, ":"), "=") && slices.Contains(strings.Fields(targets), target) {
					return starter{kind: "make", test: []string{"make", target}}
				}
			}
		}
	}
	return starter{}
}
