package shell

import (
	"path"
	"strings"
	"unicode/utf8"
)

// A Word is a value as far as it can be known: text, in which bytes that UTF-8
// never uses mark the wildcards and the holes. Words can therefore be joined,
// cut and compared like any string, and no literal text ever equals a mark.
type Word string

const (
	anyName  = "\xf5" // *
	anyChar  = "\xf6" // ?
	anyOf    = "\xf7" // the [ of a class
	anyDepth = "\xf8" // **

	holeOutput = "\xf9" // what a command prints
	holeEnv    = "\xfa" // a variable that the context lacks
	holeValue  = "\xfb" // anything else decided at run time
	holeHome   = "\xfc"
	holeCwd    = "\xfd"
	splits     = "\xfe" // the word may become any number of words
)

// firstMark returns the first byte of w that is at least low, or 0.
func (w Word) firstMark(low string) byte {
	for i := range len(w) {
		if w[i] >= low[0] {
			return w[i]
		}
	}
	return 0
}

// Known reports whether w is exactly its text.
func (w Word) Known() bool { return w.firstMark(anyName) == 0 }

// Could reports whether w, which is not known, may turn out to be text.
func (w Word) Could(text string) bool {
	for i := range len(w) {
		if w[i] >= anyName[0] {
			return w.has(splits) || strings.HasPrefix(text, string(w[:i]))
		}
	}
	return false
}

// Many reports whether w may stand for several arguments, or none.
func (w Word) Many() bool { return w.has(splits) || w.isPattern() }

func (w Word) hasHole() bool { return w.firstMark(holeOutput) != 0 }

func (w Word) isPattern() bool {
	return w.has(anyName) || w.has(anyChar) || w.has(anyOf) || w.has(anyDepth)
}

func (w Word) has(s string) bool    { return strings.Contains(string(w), s) }
func (w Word) starts(s string) bool { return strings.HasPrefix(string(w), s) }
func (w Word) ends(s string) bool   { return strings.HasSuffix(string(w), s) }
func (w Word) base() Word           { return Word(path.Base(string(w))) }
func (w Word) dir() Word            { return Word(path.Dir(string(w))) }

func (w Word) cut(sep string) (before, after Word, found bool) {
	b, a, found := strings.Cut(string(w), sep)
	return Word(b), Word(a), found
}

func (w Word) trimSuffix(s string) Word { return Word(strings.TrimSuffix(string(w), s)) }

// is reports whether w is one of the space-separated names.
func (w Word) is(names string) bool { return listed(names, " ", string(w)) }

func listed(list, sep, name string) bool {
	for item := range strings.SplitSeq(list, sep) {
		if item == name {
			return true
		}
	}
	return false
}

// why names the reason that w is not known.
func (w Word) why() Code {
	switch w.firstMark(holeOutput) {
	case 0:
		return GlobRuntimeDependent
	case holeOutput[0]:
		return CommandSubstitution
	case holeEnv[0]:
		return EnvMissing
	case holeHome[0]:
		return TildeRuntimeDependent
	case holeCwd[0]:
		return CwdRuntimeDependent
	}
	return ScriptDynamicPath
}

// String shows wildcards as a shell writes them, and each hole as "…".
func (w Word) String() string { return w.show("…", false) }

// Pattern shows each hole as "*", which is how an allowlist would cover it.
func (w Word) Pattern() string { return w.show("*", false) }

// show spells out the marks. With escape, literal text cannot be taken for a wildcard.
func (w Word) show(hole string, escape bool) string {
	if w.Known() {
		return string(w)
	}
	var b strings.Builder
	for i := range len(w) {
		switch c := w[i]; {
		case c == splits[0]:
		case c >= holeOutput[0]:
			b.WriteString(hole)
		case c >= anyName[0]:
			b.WriteString([...]string{"*", "?", "[", "**"}[c-anyName[0]])
		case escape && strings.IndexByte(`*?[\`, c) >= 0:
			b.WriteString(`\` + string(c))
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// literal makes a word of outside text, whose bytes must not pass for marks.
func literal(text string) Word {
	if !utf8.ValidString(text) {
		return holeValue
	}
	return Word(text)
}

// globbed turns the wildcard characters of w into marks.
func globbed(w Word) Word {
	if !strings.ContainsAny(string(w), "*?[") {
		return w
	}
	b := []byte(w)
	for i, c := range b {
		switch c {
		case '*':
			b[i] = anyName[0]
		case '?':
			b[i] = anyChar[0]
		case '[':
			if i+2 < len(b) && w[i+2:].has("]") {
				b[i] = anyOf[0]
			}
		}
	}
	return Word(strings.ReplaceAll(string(b), anyName+anyName, anyDepth))
}

// vague is a hole for a value that was made from w in a way that is not followed.
func vague(w Word) Word {
	if c := w.firstMark(holeOutput); c != 0 && c != splits[0] {
		return Word([]byte{c})
	}
	return holeValue
}

func joinWords(words []Word, sep string) Word {
	if len(words) == 1 {
		return words[0]
	}
	var b strings.Builder
	for i, w := range words {
		if i > 0 {
			b.WriteString(sep)
		}
		b.WriteString(string(w))
	}
	return Word(b.String())
}

func splitWord(w Word, separators string) []Word {
	var words []Word
	for field := range strings.FieldsFuncSeq(string(w), func(r rune) bool { return r != utf8.RuneError && strings.ContainsRune(separators, r) }) {
		words = append(words, Word(field))
	}
	return words
}

const logical = "logical://"

// resolve joins p to dir and cleans it, without following links.
func resolve(dir, p Word) Word {
	switch {
	case p.hasHole():
		return p
	case p.starts("/"):
		dir = ""
	case p.starts(logical):
		return logical + Word(path.Clean(string(p[len(logical):])))
	case dir.hasHole():
		return holeCwd
	case dir.starts(logical):
		return logical + Word(path.Join(string(dir[len(logical):]), string(p)))
	}
	return Word(path.Join(string(dir), string(p)))
}

// Within returns target relative to root, which is "." for root itself.
func Within(root, target string) (relative string, inside bool) {
	switch root {
	case target:
		return ".", true
	case ".":
		return target, !strings.HasPrefix(target, "/") && !strings.HasPrefix(target+"/", "../")
	}
	return strings.CutPrefix(target, strings.TrimSuffix(root, "/")+"/")
}
