package shell

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A maker reads makefiles and follows the recipes that its goals may need.
type maker struct {
	*call
	variables map[Word]makeVariable
	rules     map[Word]*rule
	// patterns are the rules whose target holds a "%".
	patterns []*rule
	first    Word
	visited  map[Word]bool
	// automatic holds $@ and its kin while a recipe is expanded.
	automatic map[Word]Word
	exportAll bool
	exports   []Word
}

type makeVariable struct {
	text Word
	// expanded is set for ":=", and fixed for a value from the command line.
	expanded, fixed bool
}

type rule struct {
	target        Word
	needs, recipe []Word
	source        string
}

func runMake(c *call) {
	m := &maker{call: c, rules: map[Word]*rule{}, visited: map[Word]bool{}, variables: map[Word]makeVariable{}}
	for name, value := range map[Word]Word{"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "g++", "AR": "ar", "CURDIR": c.dir} {
		m.variables[name] = makeVariable{text: value, expanded: true}
	}
	var goals []Word
	for _, operand := range c.operands {
		if name, value, assigns := operand.cut("="); assigns {
			name = name.trimSuffix(":")
			m.variables[name], m.exports = makeVariable{text: value, fixed: true}, append(m.exports, name)
		} else if strings.Trim(string(operand), "0123456789") != "" || !c.has("-j") {
			goals = append(goals, operand)
		}
	}
	m.variables["MAKECMDGOALS"] = makeVariable{text: joinWords(goals, " "), expanded: true}
	files := c.all("-f")
	if files == nil {
		files = []Word{"Makefile"}
		for _, name := range []Word{"makefile", "GNUmakefile"} {
			if _, _, ok := c.supplied(resolve(c.dir, name)); ok {
				files[0] = name
			}
		}
	}
	for _, file := range files {
		if !m.read(file) {
			return
		}
	}
	if goals == nil {
		goals = []Word{cmp.Or(m.expand(m.variables[".DEFAULT_GOAL"].text), m.first)}
	}
	for _, goal := range goals {
		m.build(goal, true)
	}
}

func (m *maker) unsupported(what string) {
	m.unknown(UnsupportedSyntax, "the makefile's "+what+" is not understood")
}

// read takes in one makefile.
func (m *maker) read(file Word) bool {
	text, source, ok := m.supplied(m.record(Read, file, Effect{}))
	if !ok {
		m.unknown(ContextMissing, "the text of "+source+" is not known")
		m.unknown(ScriptNotProvided, "the recipes of "+source+" are not known")
		return false
	}
	m.enter("reading "+source, func() {
		r := makeReader{maker: m, source: source}
		for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
			var line string
			line, text = logicalLine(text)
			r.line(Word(line))
		}
	})
	return true
}

// logicalLine cuts at the first newline that no backslash continues.
func logicalLine(text string) (line, rest string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '\n':
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

type makeReader struct {
	*maker
	source string
	// current are the rules that a recipe line would belong to.
	current []*rule
	// branches has an entry for each open conditional.
	branches []branch
	defining Word
}

type branch struct{ active, taken bool }

func trimmed(w Word) Word { return Word(strings.TrimSpace(string(w))) }

func (r *makeReader) line(line Word) {
	r.spend(8*len(line) + len(r.branches))
	skipping := slices.ContainsFunc(r.branches, func(b branch) bool { return !b.active })
	if r.defining != "" {
		if v := r.variables[r.defining]; trimmed(line) == "endef" {
			r.defining = ""
		} else if !skipping {
			r.variables[r.defining] = makeVariable{text: r.bounded(v.text + line + "\n")}
		}
		return
	}
	if line.starts("\t") && r.current != nil {
		for _, rule := range r.current {
			if r.spend(0); !skipping {
				rule.recipe = append(rule.recipe, line[1:])
			}
		}
		return
	}
	if before, _, commented := line.cut("#"); commented && (before.ends(`\`) || before.has(";") || strings.Count(string(before), "(") > strings.Count(string(before), ")")) {
		line = Word(strings.ReplaceAll(string(line), `\#`, "#"))
	} else {
		line = before
	}
	line = trimmed(Word(strings.ReplaceAll(string(line), "\\\n", " ")))
	keyword, rest, _ := line.cut(" ")
	switch rest = trimmed(rest); {
	case line == "":
	case keyword.is("ifeq ifneq ifdef ifndef"):
		holds := !skipping && r.holds(keyword, rest)
		r.branches = append(r.branches, branch{holds, holds || skipping})
	case keyword == "else" && len(r.branches) > 0:
		b := &r.branches[len(r.branches)-1]
		keyword, rest, _ = rest.cut(" ")
		b.active = !b.taken && (keyword == "" || r.holds(keyword, trimmed(rest)))
		b.taken = b.taken || b.active
	case keyword == "endif" && len(r.branches) > 0:
		r.branches = r.branches[:len(r.branches)-1]
	case keyword == "define":
		if r.defining = trimmed(rest.trimSuffix("=")); !skipping {
			delete(r.variables, r.defining)
		}
	case skipping:
	case keyword.is("include -include sinclude"):
		for _, file := range splitWord(r.expand(rest), " \t") {
			r.read(file)
		}
	case keyword == "export" && !rest.has("="):
		r.exportAll, r.exports = r.exportAll || rest == "", append(r.exports, splitWord(rest, " \t")...)
	case keyword.is("export override"):
		r.statement(rest, keyword)
	default:
		r.statement(line, "")
	}
}

func (r *makeReader) holds(keyword, condition Word) bool {
	var left, right Word
	if keyword.ends("def") {
		left = r.variable(condition)
	} else if parts := splitArguments(Word(strings.TrimPrefix(string(condition.trimSuffix(")")), "("))); len(parts) == 2 {
		left, right = trimmed(r.expand(parts[0])), trimmed(r.expand(parts[1]))
	} else {
		left = holeValue
	}
	if !(left + right).Known() {
		r.unknown((left + right).why(), "which branch of the makefile's "+string(keyword)+" holds is decided at run time")
	}
	return left == right == keyword.is("ifeq ifndef")
}

// statement reads an assignment or a rule.
func (r *makeReader) statement(line, modifier Word) {
	at := indexOutside(line, ":=")
	if r.current = nil; at < 0 {
		if trimmed(r.expand(line)) != "" {
			r.unsupported("line " + line.String())
		}
		return
	}
	if value := Word(strings.TrimLeft(string(line[at:]), ":")); value.starts("=") {
		name := Word(strings.TrimRight(string(line[:at]), "+?!"))
		r.define(trimmed(r.expand(name)), line[len(name):len(line)-len(value)], trimmed(value[1:]), modifier)
		return
	}
	needs, recipe, inline := Word(strings.TrimLeft(string(line[at:]), ":")).cut(";")
	if indexOutside(needs, ":=") >= 0 {
		r.unsupported("rule " + line.String())
		return
	}
	r.current = []*rule{}
	prerequisites := splitWord(globbed(r.expand(needs)), " \t|")
	for _, target := range splitWord(r.expand(line[:at]), " \t") {
		entry := r.rules[target]
		if entry == nil || target.has("%") {
			entry = &rule{target: target, source: r.source}
			r.rules[target] = entry
		}
		switch {
		case target.has("%"):
			r.patterns = append(r.patterns, entry)
		case target.hasHole() || target.is(".SECONDEXPANSION .DEFAULT .c.o .cpp.o"):
			r.unsupported("target " + target.String())
		case r.first == "" && (!target.starts(".") || target.has("/")):
			r.first = target
		}
		r.spend(16 * len(prerequisites))
		if entry.needs = append(entry.needs, prerequisites...); inline {
			entry.recipe = append(entry.recipe, recipe)
		}
		r.current = append(r.current, entry)
	}
}

func (m *maker) define(name, operator, value, modifier Word) {
	old, defined := m.variables[name]
	if modifier == "export" {
		m.exports = append(m.exports, name)
	}
	if name.is(".RECIPEPREFIX VPATH MAKEFILES") || name == "SHELL" && !slices.ContainsFunc(splitWord(value, " /"), func(w Word) bool { return w.is(shells) }) {
		m.unsupported("variable " + string(name))
	}
	switch {
	case old.fixed && modifier != "override":
	case operator == "?" && (defined || m.value(string(name)) != holeEnv):
	case operator == "!":
		m.variables[name] = makeVariable{text: m.shell(m.expand(value)), expanded: true}
	case operator == "+" && old.expanded:
		m.variables[name] = makeVariable{text: m.bounded(old.text + " " + m.expand(value)), expanded: true}
	case operator == "+":
		m.variables[name] = makeVariable{text: trimmed(m.bounded(old.text + " " + value))}
	case operator.starts(":"):
		m.variables[name] = makeVariable{text: m.expand(value), expanded: true}
	default:
		m.variables[name] = makeVariable{text: value}
	}
}

// build follows the recipes that target may need, as if all were out of date.
func (m *maker) build(target Word, isGoal bool) {
	if m.visited[target] {
		return
	}
	m.descend()
	defer m.ascend()
	m.visited[target] = true
	r, stem := rule{target: target}, Word("")
	own := m.rules[target]
	if own != nil {
		r = *own
	}
	phony := m.rules[".PHONY"] != nil && slices.Contains(m.rules[".PHONY"].needs, target)
	for _, p := range m.patterns {
		m.spend(len(target))
		if found, ok := matchStem(p.target, target); ok && r.recipe == nil && !phony {
			r.recipe, r.source, stem = p.recipe, p.source, found
			r.needs = append(m.substituted(p.needs, "%", stem), r.needs...)
		}
	}
	switch {
	case r.recipe == nil && !phony && (isGoal && own == nil || target.ends(".o") || target.hasHole()):
		m.unknown(ScriptNotProvided, "the makefile has no recipe for "+target.String())
	case own == nil && r.recipe == nil:
		m.mayTouch(Read, target)
	case r.recipe == nil && !phony && slices.ContainsFunc(r.needs, func(w Word) bool { return w == target+".o" || w == target+".c" }):
		m.unknown(ScriptNotProvided, "make has its own recipe for "+target.String())
	}
	for _, need := range r.needs {
		m.build(need, false)
	}
	if r.recipe != nil {
		m.cook(r, stem)
	}
}

func (m *maker) cook(r rule, stem Word) {
	all := joinWords(r.needs, " ")
	m.automatic = map[Word]Word{"@": r.target, "<": append(slices.Clip(r.needs), "")[0], "^": all, "+": all, "?": all, "*": stem}
	var lines []Word
	for _, line := range r.recipe {
		for text := string(m.expand(line)); text != ""; {
			var command string
			command, text = logicalLine(text)
			if !m.has("-n") || line.has("$(MAKE)") || strings.HasPrefix(strings.TrimLeft(command, "@- \t"), "+") {
				lines = append(lines, Word(strings.TrimLeft(command, "@-+ \t")))
			}
		}
	}
	if m.automatic = nil; m.rules[".ONESHELL"] != nil {
		lines = []Word{joinWords(lines, "\n")}
	}
	m.noteScript(Script{Tool: "make", Name: r.target.String(), Source: r.source})
	m.enter(r.source+" "+r.target.String(), func() {
		for _, line := range lines {
			m.run(line, Evidence{Source: FromFile, Path: r.source, Field: r.target.String()})
		}
	})
}

// run follows one line in a shell of its own. A hole becomes a variable that nothing sets.
func (m *maker) run(line Word, origin Evidence) {
	if line.hasHole() {
		m.unknown(line.why(), "part of a recipe is decided at run time")
	}
	exports := m.exports
	if m.exportAll {
		exports = slices.Sorted(maps.Keys(m.variables))
	}
	m.child(nil, func() {
		for _, name := range exports {
			// Expanding one of these may itself run a shell.
			if v := m.variables[name]; !v.text.has("shell") && syntax.ValidName(string(name)) {
				m.set(string(name), m.variable(name))
				m.export(string(name))
			}
		}
		m.followFrom(line.show("${_unknown}", false), origin)
	})
}
