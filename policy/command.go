package policy

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// rest, as the last element of an entry, takes the remaining arguments.
const rest = "**"

// AllowCommand returns nil if an entry of Commands matches argv. The program
// is compared as written: "go" does not admit "./go" or "/usr/bin/go".
func (p *Policy) AllowCommand(argv []string) *Refusal {
	if len(argv) == 0 || argv[0] == "" {
		return &Refusal{Rule: "policy.commands", Reason: "the command names no program", Advice: "put the program first, then its arguments"}
	}
	for _, entry := range p.Commands {
		if matchCommand(entry, argv) {
			return nil
		}
	}
	return &Refusal{
		Rule:   "policy.commands",
		Reason: Quote(argv) + " is not in the allowlist",
		Advice: "add " + Entry(argv) + " to policy.commands",
	}
}

func matchCommand(entry, argv []string) bool {
	if n := len(entry) - 1; n >= 0 && entry[n] == rest && len(argv) >= n {
		entry, argv = entry[:n], argv[:n]
	}
	if len(entry) != len(argv) {
		return false
	}
	for i, pattern := range entry {
		if pattern != argv[i] && !matchArgument(pattern, argv[i]) {
			return false
		}
	}
	return true
}

// matchArgument never backtracks: with "*" as the only wildcard, the earliest
// place for each literal piece is always the best one.
func matchArgument(pattern, arg string) bool {
	piece, pattern, wild := strings.Cut(pattern, "*")
	if !wild || !strings.HasPrefix(arg, piece) {
		return false
	}
	arg = arg[len(piece):]
	for {
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(arg, piece)
		}
		var found bool
		if _, arg, found = strings.Cut(arg, piece); !found {
			return false
		}
	}
}

// Pins returns, sorted, the pinned scripts that argv may run: those whose base
// name occurs in an argument. That errs towards checking a pin, since a path
// has many spellings.
func (p *Policy) Pins(argv []string) []string {
	var pins []string
	for script := range p.Scripts {
		base := path.Base(script)
		if slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, base) }) {
			pins = append(pins, script)
		}
	}
	slices.Sort(pins)
	return pins
}

// Quote shows argv on one line as a person would type it in bash. Control
// characters are escaped, so the result is safe to print on a terminal.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		switch {
		case !utf8.ValidString(arg) || strings.ContainsFunc(arg, unprintable):
			quoted := strconv.Quote(arg)
			words[i] = "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
		case arg == "" || strings.ContainsFunc(arg, shellSpecial) || i == 0 && strings.Contains(arg, "="):
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		default:
			words[i] = arg
		}
	}
	return strings.Join(words, " ")
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

func shellSpecial(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
}

// Entry shows a list of strings as the TOML array that a mission would hold.
func Entry(list []string) string {
	var b strings.Builder
	b.WriteByte('[')
	for i, item := range list {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteByte('"')
		for _, r := range item {
			switch {
			case r == '"' || r == '\\':
				b.WriteByte('\\')
				b.WriteRune(r)
			case r == '\n':
				b.WriteString(`\n`)
			case unprintable(r) && r > 0xffff:
				fmt.Fprintf(&b, `\U%08X`, r)
			case unprintable(r):
				fmt.Fprintf(&b, `\u%04X`, r)
			default:
				b.WriteRune(r)
			}
		}
		b.WriteByte('"')
	}
	b.WriteByte(']')
	return b.String()
}
