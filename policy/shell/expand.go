package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// An expansion gathers the fields of one word.
type expansion struct {
	*analyzer
	// whole is for places where the shell neither splits nor globs.
	whole   bool
	done    []Word
	current Word
	started bool
}

// fields expands words as the arguments of a command.
func (a *analyzer) fields(words []*syntax.Word) []Word {
	e := expansion{analyzer: a, done: make([]Word, 0, len(words))}
	for _, word := range words {
		// SplitBraces changes the word, which a loop will need again.
		braced := *word
		if !hasBrace(word) || !syntax.SplitBraces(&braced) {
			e.parts(word.Parts, false)
			e.end()
			continue
		}
		for _, parts := range a.braces(braced.Parts) {
			e.parts(parts, false)
			e.end()
		}
	}
	return e.done
}

func hasBrace(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.Contains(lit.Value, "{")
	})
}

// single expands a word that stays one, such as the value of an assignment.
func (a *analyzer) single(word *syntax.Word) Word {
	if word == nil {
		return ""
	}
	e := expansion{analyzer: a, whole: true}
	e.parts(word.Parts, false)
	return e.current
}

// document expands a here-document.
func (a *analyzer) document(r *syntax.Redirect) Word {
	if r.Hdoc == nil {
		return ""
	}
	delimiter := r.Word.Lit()
	e := expansion{analyzer: a, whole: true}
	for _, part := range r.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			e.part(part, true)
		case delimiter == "" || strings.Contains(delimiter, `\`):
			e.add(Word(lit.Value))
		default:
			e.add(unescape(lit.Value, "$`\\"))
		}
	}
	if r.Op == syntax.DashHdoc {
		var b strings.Builder
		for line := range strings.Lines(string(e.current)) {
			b.WriteString(strings.TrimLeft(line, "\t"))
		}
		return Word(b.String())
	}
	return e.current
}

func (a *analyzer) bounded(w Word) Word {
	if a.spend(len(w)); len(w) > maxValueBytes {
		panic(limitReached{ExpansionLimit, "256 KiB in one value"})
	}
	return w
}

func (e *expansion) add(w Word) {
	e.current, e.started = e.bounded(e.current+w), true
}

func (e *expansion) end() {
	if e.started {
		e.done = append(e.done, e.current)
	}
	e.current, e.started = "", false
}

// loose adds the result of an expansion, which is split and globbed unless quoted.
func (e *expansion) loose(w Word, quoted bool) {
	if quoted || e.whole {
		e.add(Word(strings.ReplaceAll(string(w), splits, "")))
		return
	}
	separators := e.value("IFS")
	if !separators.Known() {
		w = vague(w)
	}
	if w.hasHole() {
		e.add(vague(w) + splits)
		return
	}
	for w != "" {
		n := strings.IndexAny(string(w), string(separators))
		if n < 0 {
			e.add(globbed(w))
			return
		}
		if n > 0 || !strings.Contains(" \t\n", string(w[n:n+1])) {
			e.add(globbed(w[:n]))
		}
		e.end()
		w = w[n+1:]
	}
}

func (e *expansion) parts(parts []syntax.WordPart, quoted bool) {
	e.descend()
	defer e.ascend()
	for i, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok || quoted {
			e.part(part, quoted)
			continue
		}
		text := lit.Value
		if user, rest, slash := strings.Cut(text, "/"); i == 0 && strings.HasPrefix(user, "~") && (slash || len(parts) == 1) {
			e.add(e.tilde(user))
			text = text[len(text)-len(rest):]
			if slash {
				text = "/" + text
			}
		} else if name, rest, ok := strings.Cut(text, "=~/"); ok && i == 0 && syntax.ValidName(name) {
			e.add(Word(name) + "=" + e.home())
			text = "/" + rest
		}
		e.unquoted(text)
	}
}

func (e *expansion) tilde(prefix string) Word {
	switch prefix {
	case "~":
		return e.home()
	case "~+":
		return e.value("PWD")
	case "~-":
		return e.value("OLDPWD")
	}
	return holeHome
}

// unquoted adds literal text, in which a backslash quotes and wildcards count.
func (e *expansion) unquoted(text string) {
	for text != "" {
		plain, rest, escaped := strings.Cut(text, `\`)
		if e.whole {
			e.add(Word(plain))
		} else {
			e.add(globbed(Word(plain)))
		}
		if text = rest; escaped && rest == "" {
			e.add(`\`)
		} else if escaped {
			e.add(Word(rest[:1]))
			text = rest[1:]
		}
	}
}

// unescape removes each backslash that quotes one of special.
func unescape(text, special string) Word {
	if !strings.Contains(text, `\`) {
		return Word(text)
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		b.WriteByte(text[i])
	}
	return Word(b.String())
}

func (e *expansion) part(part syntax.WordPart, quoted bool) {
	switch x := part.(type) {
	case *syntax.Lit:
		e.add(unescape(x.Value, "$`\"\\"))
	case *syntax.SglQuoted:
		if x.Dollar {
			e.add(unescaped(Word(x.Value)))
		} else {
			e.add(Word(x.Value))
		}
	case *syntax.DblQuoted:
		if e.parts(x.Parts, true); len(x.Parts) == 0 {
			e.add("")
		}
	case *syntax.ParamExp:
		values, isList := e.parameter(x)
		for i, w := range values {
			switch {
			case i > 0 && e.whole:
				e.add(" ")
			case i > 0:
				e.end()
			}
			if e.loose(w, quoted); isList && !e.whole && w.has(splits) {
				e.add(splits)
			}
		}
	case *syntax.CmdSubst:
		e.loose(Word(strings.TrimRight(string(e.capture(x.Stmts).text), "\n")), quoted)
	case *syntax.ArithmExp:
		e.add(e.arithmetic(x.X))
	case *syntax.ProcSubst:
		put(&e.changed, pipeFile, e.capture(x.Stmts).remote)
		e.add(pipeFile)
	case *syntax.ExtGlob:
		if e.add(anyName); strings.ContainsAny(x.Pattern.Value, "$`") {
			e.blocked(UnsupportedSyntax, "an extended glob holds an expansion")
		}
	default:
		e.blocked(UnsupportedSyntax, "this expansion is not understood")
		e.add(holeValue + splits)
	}
}

// pipeFile is what a process substitution stands for.
const pipeFile = "/dev/fd/63"

// capture follows a substitution and returns what it prints.
func (a *analyzer) capture(list []*syntax.Stmt) flow {
	outer, at := a.out, a.at
	a.out = flow{}
	a.subshell(func() { a.statements(list) })
	if len(list) == 1 && list[0].Cmd == nil {
		a.out.text = holeOutput // $(<file)
	}
	printed := a.out
	if a.out, a.at = outer, at; printed.remote {
		put(&a.changed, holeOutput, true)
	}
	return printed
}

// print adds to what the current command writes to its standard output.
func (a *analyzer) print(w Word) {
	switch {
	case a.out.text == holeOutput:
	case w.hasHole() && len(a.out.text) > 0 || len(a.out.text)+len(w) > MaxCommandBytes:
		a.out.text = holeOutput
	default:
		a.out.text = a.bounded(a.out.text + w)
	}
}

// unescaped interprets backslashes as $'…' does. A rare escape makes a hole.
func unescaped(w Word) Word {
	var b strings.Builder
	for rest := string(w); rest != ""; {
		plain, after, escaped := strings.Cut(rest, `\`)
		if b.WriteString(plain); !escaped {
			break
		}
		quote := byte('\'')
		if strings.HasPrefix(after, `"`) {
			quote = '"'
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest[len(plain):], quote)
		if err != nil || r == 0 || !multibyte && r >= utf8.RuneSelf {
			return holeValue
		}
		b.WriteRune(r)
		rest = tail
	}
	return Word(b.String())
}

// braces expands {a,b} and {1..3}. The parser's own package for this would link
// os/exec into the verifier.
func (a *analyzer) braces(parts []syntax.WordPart) [][]syntax.WordPart {
	a.descend()
	defer a.ascend()
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		endings := [][]syntax.WordPart{{part}}
		if brace, ok := part.(*syntax.BraceExp); ok && brace.Sequence {
			endings = sequence(brace.Elems)
		} else if ok {
			endings = nil
			for _, element := range brace.Elems {
				endings = append(endings, a.braces(element.Parts)...)
			}
		}
		if len(words)*len(endings) > MaxWords {
			panic(limitReached{ExpansionLimit, fmt.Sprint(MaxWords, " words from one")})
		}
		var longer [][]syntax.WordPart
		for _, word := range words {
			for _, ending := range endings {
				a.spend(16 * (len(word) + len(ending)))
				longer = append(longer, slices.Concat(word, ending))
			}
		}
		words = longer
	}
	return words
}

// sequence gives at most one item more than MaxWords.
func sequence(bounds []*syntax.Word) (items [][]syntax.WordPart) {
	first, last, step, format := bounds[0].Lit(), bounds[1].Lit(), 1, "%d"
	from, err := strconv.Atoi(first)
	to, _ := strconv.Atoi(last)
	if err != nil {
		from, to, format = int(first[0]), int(last[0]), "%c"
	} else if padded := func(n string) bool { n = strings.TrimPrefix(n, "-"); return len(n) > 1 && n[0] == '0' }; padded(first) || padded(last) {
		format = fmt.Sprintf("%%0%dd", min(max(len(first), len(last)), 32))
	}
	if len(bounds) > 2 {
		step, _ = strconv.Atoi(bounds[2].Lit())
		step = max(step, -step, 1)
	}
	if from > to {
		step = -step
	}
	for n := from; n >= min(from, to) && n <= max(from, to) && len(items) <= MaxWords; n += step {
		items = append(items, []syntax.WordPart{&syntax.Lit{Value: fmt.Sprintf(format, n)}})
	}
	return items
}
