package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// parameter expands $name or ${…}. A list, such as "$@", keeps its items apart.
func (a *analyzer) parameter(x *syntax.ParamExp) (values []Word, isList bool) {
	if x.Param == nil {
		a.blocked(UnsupportedSyntax, "this expansion is not understood")
		return unknownList, true
	}
	values, isList = a.selected(x)
	first := joinWords(values, " ")
	switch {
	case x.Excl:
		a.checkSubscript(first)
		values = []Word{holeValue + splits}
	case x.Length && !first.Known():
		return []Word{holeValue}, false
	case x.Length && isList:
		return []Word{number(len(values))}, false
	case x.Length:
		return []Word{number(utf8.RuneCountInString(string(first)))}, false
	}
	if x.Exp != nil && x.Exp.Op >= syntax.AlternateUnset && x.Exp.Op <= syntax.AssignUnsetOrNull {
		return a.defaulted(x, values), isList
	}
	if change := a.operator(x, isList); change != nil {
		values = slices.Clone(values)
		for i, w := range values {
			if values[i] = a.bounded(change(w)); isList && !values[i].Known() {
				values[i] += splits
			}
		}
	}
	if len(values) == 0 && !isList {
		return []Word{""}, false
	}
	return values, isList
}

func number(n int) Word { return Word(strconv.Itoa(n)) }

// selected returns the values that a parameter and its subscript name.
func (a *analyzer) selected(x *syntax.ParamExp) (values []Word, isList bool) {
	name, index := x.Param.Value, Word("0")
	switch n, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		name, index = positional, Word(name)
	case name == "#":
		if args := a.lookup(positional); joinWords(args, "").Known() {
			return []Word{number(len(args))}, false
		}
		return []Word{holeValue}, false
	case name == "0" || name == "BASH_SOURCE":
		name = "0"
	case err == nil:
		name, index = positional, number(n-1)
	case name == "$" || name == "RANDOM" || name == "BASHPID":
		return []Word{anyName}, false // digits, which cannot lead a path elsewhere
	case name == "_" || !syntax.ValidName(name):
		return []Word{holeValue}, false
	}
	if word, ok := x.Index.(*syntax.Word); ok && Word(word.Lit()).is("@ *") {
		index = Word(word.Lit())
	} else if x.Index != nil {
		index = a.arithmetic(x.Index)
	}
	values = a.lookup(name)
	a.spend(len(values))
	n, err := strconv.Atoi(string(index))
	switch {
	case index == "@" && len(values) == 1 && values[0] == holeEnv:
		return []Word{holeEnv + splits}, true
	case index == "@":
		return values, true
	case index == "*":
		return []Word{joinWords(values, " ")}, false
	case err != nil || n < 0:
		return []Word{holeValue}, false
	}
	for _, w := range values[:min(n, len(values))] {
		if w.Many() || w == holeEnv {
			return []Word{vague(w)}, false
		}
	}
	return values[min(n, len(values)):min(n+1, len(values))], false
}

// defaulted follows ${v:-w} and its kin.
func (a *analyzer) defaulted(x *syntax.ParamExp, values []Word) []Word {
	op, value := x.Exp.Op.String(), joinWords(values, " ")
	missing := len(values) == 0 || op[0] == ':' && value == ""
	action := op[len(op)-1]
	undecided := value.hasHole() && len(value) <= 2
	if !undecided && missing == (action == '+') || action == '?' && !undecided && !missing {
		if action == '+' {
			return []Word{""}
		}
		return values
	}
	other := a.single(x.Exp.Word)
	switch {
	case undecided || action == '?':
		return []Word{vague(value)}
	case strings.ContainsAny(string(other), " \t\n*?[\\") && x.Exp.Word.Lit() != string(other):
		// Its own quotes decide how it splits.
		other = holeValue
	}
	if action == '=' {
		a.set(x.Param.Value, other)
	}
	return []Word{other}
}

// operator returns what ${v%x}, ${v/x/y}, ${v:1:2} or ${v^^} does to a value, if x is one.
func (a *analyzer) operator(x *syntax.ParamExp, isList bool) func(Word) Word {
	switch {
	case x.Slice != nil:
		offset, length := a.arithmetic(x.Slice.Offset), Word("1000000")
		if x.Slice.Length != nil {
			length = a.arithmetic(x.Slice.Length)
		}
		from, badOffset := strconv.Atoi(string(offset))
		n, badLength := strconv.Atoi(string(length))
		return func(w Word) Word {
			if isList || !w.Known() || badOffset != nil || badLength != nil || from < 0 || n < 0 {
				return vague(w)
			}
			runes := []rune(string(w))
			runes = runes[min(from, len(runes)):]
			return Word(string(runes[:min(n, len(runes))]))
		}
	case x.Repl != nil:
		glob, with := a.glob(x.Repl.Orig), a.single(x.Repl.With)
		return func(w Word) Word { return a.replaced(w, glob, with, x.Repl.All) }
	case x.Exp == nil:
		return nil
	}
	op, glob := x.Exp.Op.String(), a.glob(x.Exp.Word)
	if op == "@" && glob == "P" {
		a.blocked(UnsupportedSyntax, "${…@P} runs what the value holds")
	}
	return func(w Word) Word {
		switch {
		case op[0] == '%' || op[0] == '#':
			return a.trimmed(w, glob, op)
		case op == "^^" && glob == "" && w.Known():
			return Word(strings.ToUpper(string(w)))
		case op == ",," && glob == "" && w.Known():
			return Word(strings.ToLower(string(w)))
		}
		return vague(w)
	}
}

// glob expands a word that is a pattern over text.
func (a *analyzer) glob(word *syntax.Word) Word {
	if word == nil {
		return ""
	}
	e := expansion{analyzer: a}
	e.parts(word.Parts, false)
	if len(e.done) > 0 {
		return holeValue
	}
	return e.current
}

func (a *analyzer) compile(glob Word, before, after string) *regexp.Regexp {
	a.spend(1000 + 100*len(glob))
	expr, err := regexp.QuoteMeta(string(glob)), error(nil)
	if glob.isPattern() {
		expr, err = pattern.Regexp(glob.show("*", true), 0)
	}
	if err != nil || glob.hasHole() {
		return nil
	}
	re, _ := regexp.Compile("(?s)" + before + "(?:" + expr + ")" + after)
	return re
}

func (a *analyzer) replaced(w, glob, with Word, all bool) Word {
	re := a.compile(glob, "", "")
	a.spend(len(w) * (8*len(glob) + len(with)))
	switch {
	case re == nil || !w.Known() || !with.Known() || with.has("&") || glob == "" || glob.starts("#") || glob.starts("%"):
		return vague(w)
	case all:
		return Word(re.ReplaceAllLiteralString(string(w), string(with)))
	}
	if at := re.FindStringIndex(string(w)); at != nil {
		return w[:at[0]] + with + w[at[1]:]
	}
	return w
}

// trimmed removes a prefix or suffix. A value that is itself a pattern, as in a
// loop over *.txt, stays one if the cut falls in its literal text.
func (a *analyzer) trimmed(w, glob Word, op string) Word {
	switch suffix := op[0] == '%'; {
	case glob.Known() && suffix && w.ends(string(glob)):
		return w[:len(w)-len(glob)]
	case glob.Known() && !suffix && w.starts(string(glob)):
		return w[len(glob):]
	case glob.Known() && w.Known():
		return w
	case w.hasHole():
		return vague(w)
	case op == "##" && glob == anyName+"/" && !w.ends("/") && !w.base().has(anyDepth):
		return w.base()
	case op == "%" && len(glob) == 2 && glob[1:] == anyName:
		if at := strings.LastIndexByte(string(w), glob[0]); at >= 0 && w[at:].Known() {
			return w[:at]
		}
	}
	re := a.compile(glob, "^", "$")
	if re == nil || !w.Known() {
		return holeValue
	}
	for i := range len(w) + 1 {
		n := i // the bytes removed
		if len(op) == 2 {
			n = len(w) - i
		}
		cut, kept := w[:n], w[n:]
		if op[0] == '%' {
			kept, cut = w[:len(w)-n], w[len(w)-n:]
		}
		if a.spend(8 * n * len(glob)); utf8.ValidString(string(cut)) && re.MatchString(string(cut)) {
			return kept
		}
	}
	return w
}

// checkSubscript catches text such as a[$(cmd)], which bash runs when it takes
// it for a number or a name.
func (a *analyzer) checkSubscript(w Word) {
	if _, subscript, ok := w.cut("["); ok && (subscript.has("$(") || subscript.has("`")) {
		a.blocked(UnsupportedSyntax, "a subscript holds a command")
	}
}

// arithmetic evaluates sums and products of known integers, and makes a hole of the rest.
func (a *analyzer) arithmetic(expr syntax.ArithmExpr) Word {
	a.descend()
	defer a.ascend()
	switch x := expr.(type) {
	case *syntax.ParenArithm:
		return a.arithmetic(x.X)
	case *syntax.Word:
		w := a.single(x)
		for hops := 0; syntax.ValidName(string(w)) && hops < MaxDepth; hops++ {
			w = a.value(string(w))
		}
		if n, err := strconv.Atoi(string(w)); err == nil && number(n) == w {
			return w
		}
		if a.checkSubscript(w); w.has("=") || w.has("++") || w.has("--") {
			a.blocked(UnsupportedSyntax, "text that assigns is evaluated as arithmetic")
		}
	case *syntax.UnaryArithm:
		if a.arithmetic(x.X); x.Op == syntax.Inc || x.Op == syntax.Dec {
			a.forget(x.X)
		}
	case *syntax.BinaryArithm:
		left, badLeft := strconv.Atoi(string(a.arithmetic(x.X)))
		right, badRight := strconv.Atoi(string(a.arithmetic(x.Y)))
		switch op := x.Op.String(); {
		case strings.HasSuffix(op, "=") && !Word(op).is("== != <= >="):
			a.forget(x.X)
		case badLeft != nil || badRight != nil:
		case op == "+":
			return number(left + right)
		case op == "-":
			return number(left - right)
		case op == "*":
			return number(left * right)
		case op == "/" && right != 0:
			return number(left / right)
		case op == "%" && right != 0:
			return number(left % right)
		}
	}
	return holeValue
}

// forget makes a hole of the variable that arithmetic assigns to.
func (a *analyzer) forget(expr syntax.ArithmExpr) {
	word, ok := expr.(*syntax.Word)
	if !ok {
		return
	}
	if element, ok := word.Parts[0].(*syntax.ParamExp); ok && element.Index != nil {
		a.set(element.Param.Value, unknownList...)
	} else {
		a.set(word.Lit(), holeValue)
	}
}
