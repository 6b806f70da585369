package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Warnings describes each entry of Commands that allows more than it seems to.
// It knows common programs only: the sandbox, not the allowlist, bounds what a
// command can do.
func (p *Policy) Warnings() []string {
	var warnings []string
	for _, entry := range p.Commands {
		if !slices.ContainsFunc(entry, isWild) {
			continue
		}
		if why := anyProgram(entry); why != "" {
			warnings = append(warnings, fmt.Sprintf("policy.commands entry %s amounts to any program: %s", Entry(entry), why))
		} else if flag := launchingFlag(entry); flag != "" && entry[len(entry)-1] == rest {
			warnings = append(warnings, fmt.Sprintf(`policy.commands entry %s: "**" also admits %s, which runs another program (inside the sandbox)`, Entry(entry), flag))
		}
	}
	return warnings
}

func isWild(pattern string) bool { return strings.Contains(pattern, "*") }

// programName reduces /usr/bin/python3.12 to python.
func programName(program string) string {
	return strings.TrimRight(path.Base(program), "0123456789.")
}

// anyProgram says how an entry with a wildcard lets its user choose what runs.
func anyProgram(entry []string) string {
	if isWild(entry[0]) {
		return "the program itself is a wildcard"
	}
	name, args := programName(entry[0]), entry[1:]
	switch name {
	case "sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh", "pwsh", "powershell",
		"python", "pypy", "node", "nodejs", "perl", "ruby", "php", "lua", "Rscript", "osascript", "tsx", "ts-node",
		"awk", "gawk", "mawk", "sed":
		if wildCode(args) {
			return name + " runs whatever code or script the wildcard stands for"
		}
	case "env", "xargs", "sudo", "doas", "su", "nice", "nohup", "timeout", "time", "setsid", "stdbuf", "chroot", "flock",
		"watch", "strace", "busybox", "command", "exec", "eval", "parallel", "ssh", "npx", "pnpx", "bunx", "uvx":
		return launched(name, args)
	case "find":
		if args[len(args)-1] == rest || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-exec") }) {
			return "find -exec runs any command"
		}
	case "make", "gmake":
		if slices.ContainsFunc(args, admitsFlag) {
			return "make takes recipes from --eval and from variables"
		}
	case "git", "go", "cargo", "npm", "pnpm", "yarn", "bun", "deno", "uv", "poetry", "pipx", "bundle", "docker", "podman":
		return wildSubcommand(name, args)
	}
	return ""
}

// admitsFlag reports whether a pattern's wildcard can stand for any flag.
func admitsFlag(pattern string) bool { return strings.HasPrefix(strings.TrimLeft(pattern, "-"), "*") }

// wildCode reports whether a wildcard comes no later than an interpreter's
// script. Those after it are only the script's arguments.
func wildCode(args []string) bool {
	for i, arg := range args {
		if isWild(arg) {
			return true
		}
		if !strings.HasPrefix(arg, "-") && (i == 0 || !takesValue(args[i-1])) {
			return false
		}
	}
	return false
}

func takesValue(flag string) bool {
	return strings.HasSuffix(flag, "o") && !strings.HasPrefix(flag, "--") && flag[0] == '-' ||
		slices.Contains([]string{"-W", "-X", "-r", "-I", "-u", "-n", "--require", "--import"}, flag)
}

// launched judges the command that a wrapper such as env or timeout starts.
func launched(name string, args []string) string {
	for i, arg := range args {
		option := strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") || arg == "" || arg[0] >= '0' && arg[0] <= '9' ||
			i > 0 && takesValue(args[i-1]) || i == 0 && (name == "ssh" || name == "flock" || name == "chroot")
		switch {
		case admitsFlag(arg) || isWild(arg) && !option:
			return name + " starts whatever program the wildcard stands for"
		case !option && slices.ContainsFunc(args[i:], isWild):
			return anyProgram(args[i:])
		}
	}
	return ""
}

func wildSubcommand(name string, args []string) string {
	for i, arg := range args {
		switch {
		case isWild(arg):
			return fmt.Sprintf("%s has options and subcommands that run any command", name)
		case strings.HasPrefix(arg, "-") || i > 0 && (args[i-1] == "-C" || args[i-1] == "-c"):
		case arg == "exec" || arg == "dlx" || arg == "x" || arg == "eval" || arg == "run" && !slices.Contains([]string{"npm", "pnpm", "cargo"}, name):
			return launched(name+" "+arg, args[i+1:])
		default:
			return ""
		}
	}
	return ""
}

// launchingFlag names an argument by which the entry's program runs another.
func launchingFlag(entry []string) string {
	name := programName(entry[0])
	switch name {
	case "rg":
		return "--pre"
	case "fd":
		return "--exec"
	case "tar":
		return "--to-command"
	case "sort":
		return "--compress-program"
	case "rsync":
		return "--rsh"
	case "gcc", "g++", "cc":
		return "-wrapper"
	case "cargo":
		return "--config"
	case "npm":
		return "--script-shell"
	}
	switch name + " " + entry[1] {
	case "go test", "go run":
		return "-exec"
	case "go build", "go install", "go vet":
		return "-toolexec"
	case "git fetch", "git pull", "git clone", "git ls-remote":
		return "--upload-pack"
	case "git push":
		return "--receive-pack"
	case "git rebase":
		return "--exec"
	case "git grep":
		return "--open-files-in-pager"
	case "git difftool":
		return "--extcmd"
	case "git bisect":
		return "run"
	case "git submodule":
		return "foreach"
	}
	return ""
}
