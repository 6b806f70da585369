package policy

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func TestAllowCommand(t *testing.T) {
	for _, c := range []struct {
		entry, argv string
		allowed     bool
	}{
		{"go test **", "go test", true},
		{"go test **", "go test -run X ./...", true},
		{"go test **", "go", false},
		{"go test **", "./go test", false},
		{"go test", "go test ./...", false},
		{"gofmt -w *", "gofmt -w a/b.go", true},
		{"gofmt -w *", "gofmt -w a b", false},
		{"gofmt -w *", "gofmt -w", false},
		{"cat a*a", "cat a", false},
		{"cat ?", "cat x", false},
		{"**", "anything at all", true},
		{"**", "", false},
		{"", "go", false},
	} {
		p := Policy{Commands: [][]string{strings.Fields(c.entry)}}
		if refusal := p.AllowCommand(strings.Fields(c.argv)); (refusal == nil) != c.allowed {
			t.Errorf("%q against %q: %v", c.argv, c.entry, refusal)
		}
	}
}

func TestAllowCommandAgreesWithRegexp(t *testing.T) {
	words := func(pattern string) *rapid.Generator[[]string] {
		return rapid.SliceOfN(rapid.StringMatching(pattern), 1, 2)
	}
	rapid.Check(t, func(t *rapid.T) {
		entry, argv := words(`[ab*]{0,4}`).Draw(t, "entry"), words(`[ab]{1,5}`).Draw(t, "argv")
		var expr string
		for i, pattern := range entry {
			if pattern == "**" && i == len(entry)-1 {
				expr += ".*"
			} else {
				expr += strings.ReplaceAll(pattern, "*", "[^ ]*") + " "
			}
		}
		want := regexp.MustCompile("^" + expr + "$").MatchString(strings.Join(argv, " ") + " ")
		if got := (&Policy{Commands: [][]string{entry}}).AllowCommand(argv) == nil; got != want {
			t.Fatalf("allowed = %v", got)
		}
	})
}

func TestFollowingAdviceAllowsTheEffect(t *testing.T) {
	advised := func(t *rapid.T, r *Refusal, list any) {
		entry := strings.TrimSuffix(strings.TrimPrefix(r.Hint(), "add "), " to "+r.Rule)
		if err := toml.Unmarshal([]byte("list = ["+entry+"]"), list); err != nil {
			t.Fatalf("%s: %v", entry, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var p Policy
		argv := rapid.SliceOfN(rapid.StringN(1, 8, -1), 1, 4).Draw(t, "argv")
		path := rapid.StringMatching(`[a!é *?{}\[\]\\"]{1,4}(/[a*,{}]{1,3})?`).Draw(t, "path")
		var commands struct{ List [][]string }
		var write struct{ List []string }
		advised(t, p.AllowCommand(argv), &commands)
		advised(t, p.AllowWrite(path), &write)
		p = Policy{Commands: commands.List, Write: write.List}
		if p.AllowCommand(argv) != nil || p.AllowWrite(path) != nil || CheckWritePattern(p.Write[0]) != nil {
			t.Fatalf("%q refuses", p)
		}
		if p.AllowWrite(path+"x") == nil {
			t.Fatalf("%q grants more than the file", p.Write)
		}
	})
}

func TestAllowingACommandAllocatesNothing(t *testing.T) {
	p := Policy{Commands: [][]string{{"make"}, {"go", "test", "./*/*", "**"}}}
	argv := []string{"go", "test", "./a/b", "-v"}
	if n := testing.AllocsPerRun(10, func() { _ = p.AllowCommand(argv) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAllowWrite(t *testing.T) {
	for _, c := range []struct{ write, allowed, refused string }{
		{"", "", "a"},
		{"dir", "dir dir/a dir/a/b", "dirt a/dir"},
		{"dir/", "dir/a dir/a/b", "dir dirt/a"},
		{"./dir/**", "dir/a dir/.a/b", "dirt/a"},
		{"*.go", "a.go .a.go", "a/b.go a.go/b"},
		{"pkg/*/", "pkg/a/b pkg/a/b/c", "pkg/a"},
		{"app/[id]", "app/[id]/page.tsx", "app/x"},
		{"!*_test.go **/*.go", "a.go a/b.go", "a_test.go a/b_test.go"},
		{"** !vendor", "vendors a/b", "vendor vendor/a a/vendor/b"},
		{"** !/vendor/", "a/vendor/b", "vendor/a"},
		{"** !a/b*", "c/a/b a/c", "a/b a/bc/d"},
		{"!a", "", "a b"},
		{"** .git/**", ".gitignore .github/a a.git", ".git .git/config a/.GIT/b .git./a GIT~1/a .g\u200cit/a /a ../a a/../b ./a a//b a/ a\x00"},
	} {
		p := Policy{Write: strings.Fields(c.write)}
		for _, path := range strings.Fields(c.allowed) {
			if refusal := p.AllowWrite(path); refusal != nil {
				t.Errorf("%q: %v", c.write, refusal)
			}
		}
		for _, path := range strings.Fields(c.refused) {
			if p.AllowWrite(path) == nil {
				t.Errorf("%q allows %q", c.write, path)
			}
		}
	}
}

func TestExclusionBeatsTheSameGrant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`((a|b|\*|\*\*|a\*|\{a,b\})/){0,2}(a|b|\*|\*\*)/?`).Draw(t, "pattern")
		path := rapid.StringMatching(`([ab]{1,2}/){0,3}[ab]`).Draw(t, "path")
		if p := (Policy{Write: []string{"!" + pattern, pattern}}); p.AllowWrite(path) == nil {
			t.Fatal("allowed")
		}
	})
}

func TestCheckWritePattern(t *testing.T) {
	for _, good := range []string{"**", "./a/", "!/a", "!.git/**", "{a,b}/*.go"} {
		if err := CheckWritePattern(good); err != nil {
			t.Errorf("%q %v", good, err)
		}
	}
	for _, bad := range []string{"", "!", ".", "/a", "../a", "a/[", "{a", ".git/hooks/*", strings.Repeat("{a,b}", 11)} {
		if CheckWritePattern(bad) == nil {
			t.Errorf("%q passed", bad)
		}
	}
}

func TestPins(t *testing.T) {
	p := Policy{Scripts: map[string]string{"scripts/b.sh": "", "a.sh": "", "scripts/c.sh": ""}}
	if got := p.Pins([]string{"sh", "-c", "cd scripts && ./b.sh", "./a.sh"}); !slices.Equal(got, []string{"a.sh", "scripts/b.sh"}) {
		t.Errorf("pins = %q", got)
	}
}

func TestWarnings(t *testing.T) {
	for want, entries := range map[string][]string{
		"any program": {
			"*", "**", "./*.sh", "sh -c *", "/bin/bash **", "bash scripts/*.sh", "bash -eo pipefail -c *", "env **", "env A=1 sh -c *",
			"timeout 5 *", "xargs -n 1 **", "sudo **", "find . **", "python3.12 -c *", "python -m *", "node -e *", "npx *", "make *",
			"git **", "git -C dir **", "npm exec **", "uv run **", "go run *", "ssh host **",
		},
		"also admits": {"go test **", "rg **", "git fetch **"},
		"": {
			"sh -c true", "bash scripts/a.sh **", "python -m pytest **", "gofmt -w *", "git status **", "make test", "make test-*",
			"timeout 5 gofmt *", "npx prettier --write *", "go test ./*", "env A=* true",
		},
	} {
		for _, entry := range entries {
			got := strings.Join((&Policy{Commands: [][]string{strings.Fields(entry)}}).Warnings(), "\n")
			if !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: %q", entry, got)
			}
		}
	}
}

func TestBashReadsQuoteBack(t *testing.T) {
	args := []string{"plain", "", "a b", "it's", `"$HOME"`, "*", "~", "é", "a\nb'\\", "\x1b[2J", "\xff", "#", "!", "{a,b}"}
	line := Quote(append([]string{"printf", `%s\0`}, args...))
	if strings.ContainsFunc(line, unprintable) {
		t.Errorf("%q is not safe to print", line)
	}
	out, err := exec.Command("bash", "-c", line).Output()
	if want := strings.Join(args, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("%s gave %q, %v", line, out, err)
	}
}

func BenchmarkAllowCommand(b *testing.B) {
	p := Policy{Commands: [][]string{{"go", "mod", "download"}, {"gofmt", "-w", "*"}, {"go", "test", "**"}}}
	argv := []string{"go", "test", "./..."}
	for b.Loop() {
		_ = p.AllowCommand(argv)
	}
}
