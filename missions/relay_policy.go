package missions

import (
	"fmt"
	"slices"
	"strings"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
)

// relayWritable is everything but the names that Relay keeps missions from, at any depth.
func relayWritable() []string { return []string{"**", "!.env", "!.env.*", "!.ssh*"} }

// path returns the clean form of a path that Relay would allow.
func (r *relayLoader) path(at key, name string) string {
	name = r.loader.file(at, name)
	everything := policy.Policy{Write: relayWritable()}
	if policy.CheckPath(name) == nil && everything.AllowWrite(name) != nil {
		r.add(at, "use another file", "the path %s is forbidden: Relay missions stay out of .env, .env.* and .ssh*", document.Show(name))
	}
	return name
}

// command splits a command line, and refuses what Relay's policy would.
func (r *relayLoader) command(at key, line string) []string {
	const otherwise = "; a mission.toml can allow any command"
	argv := strings.Fields(line)
	refuse := func(why, hint string) {
		r.add(at, hint, "the command %s is not allowed: %s", document.Show(line), why)
	}
	special := strings.IndexFunc(line, func(c rune) bool {
		return strings.ContainsRune(";&|<>`$~*?[]{}()\\'\"!#", c) || unprintable(c) && c != '\t'
	})
	switch {
	case len(argv) == 0:
		r.add(at, `write one such as "git status --short"`, "run_command has no command")
	case len(line) > relayMaxCommandBytes:
		refuse(fmt.Sprintf("it is longer than %d KiB", relayMaxCommandBytes>>10), "put it in a pinned script")
	case special >= 0:
		refuse(fmt.Sprintf("it holds %q, and no shell runs it", []rune(line[special:])[0]), "put it in a pinned script"+otherwise)
	case !slices.Contains([]string{"git", "kujo", "bash", "sh"}, argv[0]):
		refuse("Relay missions run only git, kujo and pinned scripts", `put it in scripts/NAME.sh and pin that in allowed_script_hashes`+otherwise)
	case !slices.Contains(r.file.Programs, argv[0]) && r.doc.Sound(key{"allowed_commands"}):
		refuse(argv[0]+" is not in allowed_commands", fmt.Sprintf("add %q to allowed_commands", argv[0]))
	case argv[0] == "git":
		if why := relayGit(argv[1:]); why != "" {
			refuse(why, "Relay missions run git status, diff, rev-parse, log and show, with flags that only read"+otherwise)
		}
	case argv[0] == "kujo":
		if len(argv) == 3 && (argv[1] == "test" || argv[1] == "run") && strings.HasSuffix(argv[2], ".kujo") && argv[2][0] != '-' {
			r.path(at, argv[2])
		} else if !slices.Equal(argv[1:], []string{"test"}) {
			refuse("it is not one of Relay's forms", `write "kujo test", "kujo test FILE.kujo" or "kujo run FILE.kujo"`)
		}
	case len(argv) != 2 || !strings.HasPrefix(argv[1], "scripts/") || !strings.HasSuffix(argv[1], ".sh"):
		refuse("a shell takes one script and no arguments", fmt.Sprintf(`write "%s scripts/NAME.sh"`, argv[0]))
	default:
		if _, pinned := r.plan.Policy.Scripts[r.path(at, argv[1])]; !pinned && r.doc.Sound(key{"allowed_script_hashes"}) {
			refuse("the script is not pinned", fmt.Sprintf("add %q and its SHA-256 to allowed_script_hashes", argv[1]))
		}
	}
	return argv
}

// relayGit says why git may not be given args. The flags listed neither write a
// file nor start a program.
func relayGit(args []string) (why string) {
	const diff = "--stat --shortstat --numstat --summary --name-only --name-status --patch -p --no-color --no-ext-diff --no-textconv --no-renames --check "
	const history = "--oneline --decorate --no-decorate --no-patch --abbrev-commit -1 "
	if len(args) == 0 {
		return "it has no subcommand"
	}
	var flags string
	switch args[0] {
	case "status":
		flags = "--short -s --branch -b -sb --porcelain --porcelain=v1 --porcelain=v2 --untracked-files=all --untracked-files=normal --untracked-files=no -uall -uno --ignored"
	case "diff":
		flags = diff + "--cached --staged --quiet --exit-code --binary"
	case "rev-parse":
		flags = "HEAD --verify --short --abbrev-ref --show-toplevel --show-prefix --is-inside-work-tree --git-dir"
	case "log":
		flags = diff + history + "--graph --no-merges --first-parent --reverse"
	case "show":
		flags = diff + history
	default:
		return document.Show(args[0]) + " is not a git subcommand that Relay allows"
	}
	for _, arg := range args[1:] {
		count := strings.TrimPrefix(strings.TrimPrefix(arg, "--max-count="), "-")
		isCount := args[0] == "log" && count != arg && count != "" && strings.Trim(count, "0123456789") == ""
		if !isCount && !slices.Contains(strings.Fields(flags), arg) {
			return fmt.Sprintf("git %s may not be given %s", args[0], document.Show(arg))
		}
	}
	return ""
}
