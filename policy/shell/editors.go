package shell

import (
	"strings"
)

// These programs take a script of their own, which may write files or run commands.

// edit records the files that an editor reads and, with -i, rewrites and backs up.
func (c *call) edit(inPlace bool, suffix Word) {
	if c.touch(Read, c.operands...); !inPlace {
		return
	}
	for _, file := range c.operands {
		c.touch(Write, file)
		if suffix.has("*") {
			c.perform("varies", "")
		} else if suffix != "" {
			c.touch(Write, file+suffix)
		}
	}
}

func sed(c *call) {
	suffix, inPlace := c.given("-i")
	// BSD's -i takes its suffix apart, and GNU's has no use for an empty script.
	if inPlace && suffix == "" && len(c.operands) > 1 && c.operands[0] == "" {
		c.shift()
	}
	scripts := c.all("-e")
	if !c.has("-e -f") {
		scripts = []Word{c.shift()}
	}
	if script := joinWords(scripts, "\n"); script.hasHole() || !c.sedScript(string(script)) {
		c.perform("code", "")
	}
	c.edit(inPlace, suffix)
}

// sedScript records the files that a script names, and reports whether that is all it does.
func (c *call) sedScript(s string) (understood bool) {
	for ok := true; ok; {
		if s = strings.TrimLeft(s, " \t\n;{}!,$~+0123456789IM"); s == "" {
			return true
		}
		command := s[0]
		switch s = s[1:]; command {
		case '/':
			s, ok = skipDelimited(s, '/', true)
		case '\\':
			if ok = s != ""; ok {
				s, ok = skipDelimited(s[1:], s[0], true)
			}
		case 's', 'y':
			if s == "" {
				return false
			}
			delimiter := s[0]
			if s, ok = skipDelimited(s[1:], delimiter, command == 's'); ok {
				s, ok = skipDelimited(s, delimiter, false)
			}
			s = strings.TrimLeft(s, "gpiImM0123456789") // a flag w or e reads as that command
		case 'w', 'W', 'r', 'R':
			var file string
			file, s, _ = strings.Cut(s, "\n")
			c.perform(strings.ToLower(string(command)), Word(strings.TrimLeft(file, " \t")))
		case 'a', 'i', 'c':
			s, _ = skipDelimited(s, '\n', false)
		case '#':
			_, s, _ = strings.Cut(s, "\n")
		case ':', 'b', 't', 'T':
			s = s[strings.IndexAny(s+";", ";\n"):]
		default:
			ok = strings.IndexByte("=dDgGhHlnNpPqQxzF", command) >= 0
		}
	}
	return false
}

// skipDelimited returns what follows the first delimiter that is not quoted.
func skipDelimited(s string, delimiter byte, isRegexp bool) (rest string, found bool) {
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == delimiter:
			return s[i+1:], true
		case s[i] == '\\':
			i++
		case s[i] == '[' && isRegexp:
			if i++; strings.HasPrefix(s[i:], "^") {
				i++
			}
			for first := i; i < len(s) && (s[i] != ']' || i == first); i++ {
				if name, _, closed := strings.Cut(s[i:min(len(s), i+12)], ":]"); closed && strings.HasPrefix(name, "[:") {
					i += len(name) + 1
				}
			}
		}
	}
	return "", false
}

func awk(c *call) {
	if !c.has("-f") {
		if script := c.shift(); script.hasHole() || !c.awkScript(string(script)) {
			c.perform("code", "")
		}
	}
	var files []Word
	for _, operand := range c.operands {
		if name, _, assigns := operand.cut("="); !assigns || name.has("/") || name.has(".") {
			files = append(files, operand)
		}
	}
	for _, library := range c.all("-i") {
		if library != "inplace" {
			c.perform("code", "")
		}
	}
	c.operands = files
	c.edit(c.has("-i"), "")
}

// awkScript records what print writes to, and reports whether the script does no more.
func (c *call) awkScript(s string) (understood bool) {
	printing, depth := false, 0
	// operand means that a "/" here would divide.
	for operand, ok := false, true; s != ""; {
		name := s[:len(s)-len(strings.TrimLeft(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))]
		if name != "" {
			if Word(name).is("system getline ARGV") {
				return false
			}
			if s, operand = s[len(name):], true; name == "print" || name == "printf" {
				printing, depth, operand = true, 0, false
			}
			continue
		}
		char, wasOperand := s[0], operand
		s, operand = s[1:], strings.IndexByte(`")]$`, char) >= 0 || wasOperand && strings.IndexByte(" \t+-", char) >= 0
		switch {
		case char == '"' || char == '/' && !wasOperand:
			s, ok = skipDelimited(s, char, char == '/')
			operand = true
		case char == '#':
			s = s[strings.IndexByte(s+"\n", '\n'):]
		case char == '\\' || char == ',':
			s = strings.TrimLeft(s, " \t\n") // the statement goes on
		case char == '|':
			s, ok = strings.CutPrefix(s, "|")
			s = strings.TrimLeft(s, " \t\n")
		case char == '@':
			return false
		case char == '(':
			depth++
		case char == ')':
			depth--
		case char == ';' || char == '}' || char == '\n' && wasOperand:
			printing = false
		case char == '>' && printing && depth <= 0:
			quoted, isText := strings.CutPrefix(strings.TrimLeft(s, "> \t"), `"`)
			file, rest, _ := strings.Cut(quoted, `"`)
			if s = strings.TrimLeft(rest, " \t"); !isText || strings.Contains(file, `\`) || s != "" && !strings.Contains(";}\n", s[:1]) {
				return false
			}
			c.touch(Write, Word(file))
		}
		if !ok {
			return false
		}
	}
	return true
}

func perl(c *call) {
	scripts := c.all("-e")
	suffix, inPlace := c.given("-i")
	if len(scripts) == 0 && !c.has("-v") {
		c.touch(Read, c.shift())
		c.perform("code", "")
	} else if script := joinWords(scripts, ";"); script.hasHole() || !plainPerl(string(script)) {
		c.perform("code", "")
	}
	// A quoted pattern is pasted into the program as it stands.
	for _, pattern := range c.all("-F") {
		if !pattern.Known() || len(pattern) > 1 && pattern[:1].is(`/ ' "`) {
			c.perform("code", "")
		}
	}
	// -0777 and -0pi both occur, and only the first is all value.
	if after, _ := c.given("-0"); strings.Trim(string(after), "01234567") != "" {
		if !after.is("pi 777pi") {
			c.perform("code", "")
		}
		inPlace = inPlace || after.has("i")
	}
	if inPlace || c.has("-p -n") {
		c.edit(inPlace, suffix)
	}
}

// plainPerl accepts substitutions and prints under a match, in which no code can hide.
func plainPerl(s string) bool {
	if strings.Contains(s, "(?{") || strings.Contains(s, "(??{") || strings.Contains(s, "(*{") || strings.Contains(s, "@{") || strings.Contains(s, "${\\") {
		return false
	}
	for i := range len(s) {
		if s[i] != '$' && s[i] != '@' {
			continue
		}
		// A subscript or block after a name is an expression.
		if after := strings.TrimLeft(s[i+1:], "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:->$#+"); strings.HasPrefix(after, "[") ||
			strings.HasPrefix(after, "{") && !strings.HasPrefix(strings.TrimLeft(after[1:], "0123456789"), "}") {
			return false
		}
	}
	for ok := true; ok; {
		if s = strings.TrimLeft(s, " \t\n;"); s == "" {
			return true
		}
		word, rest, _ := strings.Cut(strings.TrimRight(s, " ;"), " ")
		switch {
		case Word(word).is("print if unless next"):
			s = rest
		case s[0] == '/':
			s, ok = skipDelimited(s[1:], '/', false)
			s = strings.TrimLeft(s, "imsx")
		case len(s) > 1 && s[0] == 's' && strings.IndexByte("/|#!,:~%", s[1]) >= 0:
			delimiter := s[1]
			if s, ok = skipDelimited(s[2:], delimiter, false); ok {
				s, ok = skipDelimited(s, delimiter, false)
			}
			s = strings.TrimLeft(s, "gimsx")
		default:
			return false
		}
	}
	return false
}

// PatchPaths returns the files that a patch in the format of Codex's apply_patch touches.
func PatchPaths(patch string) map[Kind][]string {
	paths, updated := map[Kind][]string{}, ""
	for line := range strings.Lines(patch) {
		verb, file, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch file = strings.TrimSpace(file); verb {
		case "*** Add File", "*** Update File":
			paths[Write], updated = append(paths[Write], file), file
		case "*** Delete File":
			paths[Delete] = append(paths[Delete], file)
		case "*** Move to":
			paths[Write], paths[Delete] = append(paths[Write], file), append(paths[Delete], updated)
		}
	}
	return paths
}

func applyPatch(c *call) {
	patch := append(c.operands, c.in.text)[0]
	if !patch.Known() {
		c.perform("varies", "")
		return
	}
	paths := PatchPaths(string(patch))
	for _, kind := range []Kind{Write, Delete} {
		for _, file := range paths[kind] {
			c.touch(kind, Word(file))
		}
	}
}
