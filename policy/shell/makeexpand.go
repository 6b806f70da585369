package shell

import (
	"path"
	"strings"
)

// indexOutside finds one of chars that is not within brackets.
func indexOutside(w Word, chars string) int {
	depth := 0
	for i := range len(w) {
		switch {
		case depth == 0 && strings.IndexByte(chars, w[i]) >= 0:
			return i
		case w[i] == '(' || w[i] == '{':
			depth++
		case w[i] == ')' || w[i] == '}':
			depth--
		}
	}
	return -1
}

func splitArguments(w Word) (parts []Word) {
	for at := indexOutside(w, ","); at >= 0; at = indexOutside(w, ",") {
		parts, w = append(parts, w[:at]), w[at+1:]
	}
	return append(parts, w)
}

// expand replaces make's references in text.
func (m *maker) expand(text Word) (result Word) {
	m.descend()
	defer m.ascend()
	for {
		plain, rest, found := text.cut("$")
		if result = m.bounded(result + plain); !found || rest == "" {
			return result
		}
		switch text = rest[1:]; rest[0] {
		case '$':
			result += "$"
		case '(', '{':
			end := indexOutside(text, ")}")
			if m.spend(end); end < 0 {
				return result + holeValue
			}
			result, text = result+m.reference(text[:end]), text[end+1:]
		default:
			result += m.variable(rest[:1])
		}
	}
}

func (m *maker) variable(name Word) Word {
	if value, ok := m.automatic[name]; ok {
		return value
	}
	if len(name) == 2 && m.automatic[name[:1]] != "" && name[1:].is("D F") {
		if name[1] == 'D' {
			return eachWord(m.automatic[name[:1]], Word.dir)
		}
		return eachWord(m.automatic[name[:1]], Word.base)
	}
	v, ok := m.variables[name]
	switch {
	case ok && v.expanded:
		return v.text
	case ok:
		return m.expand(v.text)
	case name.is("CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS") && m.value(string(name)) == holeEnv:
		return ""
	}
	return m.value(string(name))
}

func eachWord(list Word, change func(Word) Word) Word {
	words := splitWord(list, " \t\n")
	for i, w := range words {
		if words[i] = change(w); w.hasHole() {
			words[i] = vague(w)
		}
	}
	return joinWords(words, " ")
}

// matchStem returns what the "%" of a pattern stands for in w.
func matchStem(pattern, w Word) (stem Word, ok bool) {
	prefix, suffix, wild := pattern.cut("%")
	if !wild || len(w) < len(prefix)+len(suffix) || !w.starts(string(prefix)) || !w.ends(string(suffix)) {
		return "", !wild && w == pattern
	}
	return w[len(prefix) : len(w)-len(suffix)], true
}

func (m *maker) patsubst(from, to, list Word) Word {
	return eachWord(list, func(w Word) Word {
		if m.spend(len(to)); !from.Known() {
			return holeValue
		} else if stem, ok := matchStem(from, w); ok {
			return Word(strings.Replace(string(to), "%", string(stem), 1))
		}
		return w
	})
}

// reference expands what stands within $(…).
func (m *maker) reference(text Word) Word {
	at := indexOutside(text, " :")
	if at < 0 {
		return m.variable(m.expand(text))
	}
	name, rest := text[:at], text[at+1:]
	if text[at] == ':' {
		from, to, _ := m.expand(rest).cut("=")
		if !from.has("%") {
			from, to = "%"+from, "%"+to
		}
		return m.patsubst(from, to, m.variable(m.expand(name)))
	}
	if name == "shell" {
		return m.shell(m.expand(rest))
	}
	args := splitArguments(rest)
	for i, arg := range args {
		args[i] = m.expand(arg)
	}
	last := args[len(args)-1]
	switch {
	case name.is("info warning error"):
		return ""
	case name.is("strip sort"):
		return trimmed(last)
	case name == "wildcard":
		return globbed(last)
	case name == "notdir":
		return eachWord(last, Word.base)
	case name == "dir":
		return eachWord(last, func(w Word) Word { return w.dir() + "/" })
	case name == "basename":
		return eachWord(last, func(w Word) Word { return w.trimSuffix(path.Ext(string(w))) })
	case name.is("abspath realpath"):
		return eachWord(last, func(w Word) Word { return resolve(m.dir, w) })
	case name == "addprefix" && len(args) == 2:
		return m.patsubst("%", args[0]+"%", last)
	case name == "addsuffix" && len(args) == 2:
		return m.patsubst("%", "%"+args[0], last)
	case name == "patsubst" && len(args) == 3:
		return m.patsubst(trimmed(args[0]), trimmed(args[1]), last)
	case name == "subst" && len(args) == 3 && (args[0] + last).Known() && args[0] != "":
		return m.substituted([]Word{last}, args[0], args[1])[0]
	case name.is("eval file guile call"):
		m.unsupported("$(" + string(name) + ")")
	}
	return holeValue
}

// shell follows $(shell …) and returns what it prints.
func (m *maker) shell(command Word) Word {
	outer := m.out
	m.out = flow{}
	m.enter("", func() { m.run(command, m.stage.Evidence) })
	printed := m.out.text
	m.out = outer
	return trimmed(Word(strings.ReplaceAll(string(printed), "\n", " ")))
}
