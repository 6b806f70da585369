package shell_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/docket/policy/shell"
)

var (
	rounds = flag.Int("rounds", 300, "how many commands TestAgainstBash runs")
	seed   = flag.Uint64("seed", 1, "which commands it runs")
)

// grammar makes commands that stay within their folder: no path is absolute or
// goes up, and no variable is ever empty. Each capital between % signs is a rule.
var grammar = map[string][]string{
	"F": {"a.txt", "b.txt", "d/a.txt", "new", "'s p'", `"d/n w"`, `s\ p`, "$v", `"$v"`, "${v%.txt}.o", `"${v##*/}"x`, "${v/a/z}", "{a,n}.txt", "*.txt", "d/?.txt", "[ab].txt",
		"$(echo c)", "`echo e`.x", `"$(basename "$v" .txt)".y`, "n$((1+2))", "$(cat list)", `"${u:-dflt}"`, `"${arr[@]}"`, "${arr[1]}", `$'t\x41'`, "~/h", "d", `"$PWD"/p`, "x{1..2}"},
	"C": {"touch %F%", "echo x > %F%", "echo x >> %F% 2> %F%", "cp %F% %F%", "cp -r %F% %F% d", "mv %F% %F%", "mv -b %F% d/", "rm -f %F%", "rm -r %F%", "mkdir -p %F%",
		"sed -i.bak s/x/y/ %F%", "sort -o %F% list", "echo x | tee %F% %F%", "gzip -f %F%", "tar cf %F% list", "ln -f %F% %F%", "truncate -s1 %F%", "cat <<E > %F%\n$(touch %F%)\nE\n:",
		"find . -name '*.txt' -delete", "find d -type f -exec cp {} {}.c \\;", "echo %F% | xargs touch", "xargs rm -f < list", "timeout 5 touch %F%", "env -C d touch %F%",
		"v=%V%", "v=%V% true", "export v=%V%", "arr=(%V% %V%)", "read v < list", "cd d", "cd d", "false", "test -f %F%", "f %V%", "eval touch %V%", "sh -c 'touch \"$1\"' _ %F%", "exit"},
	"V": {"b.txt", "d/a.txt", "'q r'", "'*.txt'", "$v.2"},
	"S": {"%C%", "%C%", "%C%", "%C%", "%C%", "%S%; %S%", "%C% && %C%", "%C% || %C%", "%C% && %C% || %C%", "( %S% )", "{ %S%; } > log", "{ %C%; } | cat", "! %C%",
		"if %C%; then %S%; else %S%; fi", "for v in %V% %V%; do %S%; done", "for v in %F%; do %C% && continue; %C%; done", "case $v in a*) %S%;; *) %S%;; esac",
		"while read -r v; do %S%; done < list", "g() { local v=%V%; %C% || return; %C%; }; g", ": $(%C%)"},
}

func generate(r *rand.Rand, rule string) string {
	parts := strings.Split(strings.NewReplacer("%F%", "\x00F\x00", "%C%", "\x00C\x00", "%V%", "\x00V\x00", "%S%", "\x00S\x00").Replace(rule), "\x00")
	for i := 1; i < len(parts); i += 2 {
		choices := grammar[parts[i]]
		parts[i] = generate(r, choices[r.IntN(len(choices))])
	}
	return strings.Join(parts, "")
}

func files(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path)
			found[path] = "=" + string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// disobeyed matches the failure of a command that the analyser takes to succeed.
var disobeyed = regexp.MustCompile(`cd: d:|mkdir: cannot`)

// Every file that bash changes must be predicted, or covered by an unknown.
func TestAgainstBash(t *testing.T) {
	if exec.Command("bash", "-c", "((BASH_VERSINFO >= 4)) && env -C . true").Run() != nil && os.Getenv("CI") != "true" {
		t.Skip("it needs bash 4 and GNU's tools")
	}
	r, top, proved := rand.New(rand.NewPCG(*seed, 0)), t.TempDir(), 0
	for round := range *rounds {
		dir := filepath.Join(top, fmt.Sprint(round))
		// Nested folders let "cd d" succeed, as the analyser takes it to.
		for depth := range 4 {
			for name, text := range map[string]string{"a.txt": "x\n", "b.txt": "xx\n", "list": "b.txt\nm\n"} {
				path := filepath.Join(dir, strings.Repeat("d/", depth), name)
				if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
					t.Fatal("cannot write ", path)
				}
			}
		}
		command := `v=a.txt; arr=(i j); f() { touch "$1.f"; }; ` + generate(r, "%S%; %S%; %S%")
		before := files(t, dir)
		bash := exec.Command("bash", "-c", command)
		bash.Dir, bash.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PWD=" + dir, "LC_ALL=C"}
		out, _ := bash.CombinedOutput()
		after := files(t, dir)
		facts := shell.Analyze(command, shell.Context{Cwd: dir, Env: map[string]string{"HOME": dir, "u": ""}})
		if _ = os.RemoveAll(dir); len(facts.Unknowns) > 0 || disobeyed.Match(out) {
			continue
		}
		proved++
		touched := slices.Concat(facts.Paths(shell.Write), facts.Paths(shell.Delete))
		for _, side := range []map[string]string{before, after} {
			for path := range side {
				// Writing one name of a hard link changes the other too.
				if before[path] != after[path] && !covered(touched, path) && (!strings.Contains(command, "ln ") || before[path] == "" || after[path] == "") {
					t.Fatalf("%s\nchanged %s, but the facts are %v", command, path, facts.Lines())
				}
			}
		}
	}
	if t.Logf("%d of %d commands had no unknown", proved, *rounds); proved < *rounds/4 {
		t.Error("too few to mean anything")
	}
}
