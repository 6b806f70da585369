package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Reaching a limit is reported as an [Unknown].
const (
	MaxCommandBytes = 64 << 10
	MaxFileBytes    = 1 << 20
	// MaxDepth bounds scripts within scripts, and MaxScripts their number.
	MaxDepth   = 8
	MaxScripts = 64
	// MaxStages bounds the commands, with loops unrolled, and MaxWords what one word becomes.
	MaxStages = 4096
	MaxWords  = 4096
	// maxNesting bounds the syntax within syntax, and wrappers around wrappers.
	maxNesting    = 200
	maxValueBytes = 256 << 10
	// maxWork stands in for a time limit, which would make the result depend on the clock.
	// A unit is about a byte handled.
	maxWork         = 32 << 20
	maxSnippetBytes = 200
)

// An analyzer follows one command.
type analyzer struct {
	context Context
	facts   *Facts
	state
	frame
	streams

	// broke and returned hold the states that left the current loop and function early.
	broke, returned *state
	loops           int
	traps           []func()
	// running names the scripts and functions being followed, outermost first.
	running       []string
	scripts       int
	nesting, work int
	// changed tells, for each path written so far, whether it came from the network.
	changed map[Word]bool
	folders map[Word]bool
	// links are those that the command itself has made so far.
	links        []Word
	repositories []Word
	reported     map[Unknown]bool
}

// A frame says where the text being followed comes from, and when it runs.
type frame struct {
	text string
	// origin is the evidence for text that is not the command itself.
	origin    *Evidence
	at        Evidence
	parent    *Stage
	condition Condition
}

// streams follow text through pipes and substitutions.
type streams struct {
	in, out flow
}

type flow struct {
	text   Word
	remote bool
}

// limitReached unwinds an analysis that has gone too far.
type limitReached struct {
	code Code
	what string
}

func start(command string, context Context) *analyzer {
	cwd := resolve(".", literal(context.Cwd))
	root := resolve(".", cmp.Or(literal(context.Root), cwd))
	a := &analyzer{
		context: context,
		facts:   &Facts{Command: command, Cwd: cwd.String(), Root: root.String(), sensitive: context.Sensitive},
		state:   state{cwd: cwd},
		frame:   frame{condition: Condition{Kind: always}, at: Evidence{Source: FromCommand, Snippet: snippet(command), EndByte: len(command)}},
	}
	a.in.text = holeValue
	return a
}

// Analyze returns the facts about a command. It never fails: text that it cannot
// follow gives an [Unknown].
func Analyze(command string, context Context) (facts *Facts) {
	a := start(command, context)
	facts = a.facts
	defer func() {
		switch r := recover().(type) {
		case nil:
		case limitReached:
			a.blocked(r.code, "the analysis stopped at its limit of "+r.what)
		default:
			panic(r)
		}
	}()
	switch shell := Word(context.Shell).base(); {
	case len(command) > MaxCommandBytes:
		a.blocked(InputTooLarge, "the command is longer than 64 KiB")
	case context.Shell != "" && !shell.is(shells):
		a.blocked(PlatformDependent, "only the shells of the Bourne family are understood")
	default:
		a.follow(command, nil)
		a.runTraps(0)
	}
	return facts
}

// Touch returns the facts about a tool that reads, writes or deletes paths, such
// as an agent's editor, as those about a command of that name.
func Touch(tool string, paths map[Kind][]string, context Context) *Facts {
	a := start(tool, context)
	c := &call{analyzer: a, stage: a.newStage(nil), dir: a.cwd, name: tool}
	for _, kind := range []Kind{Read, Write, Delete} {
		for _, p := range paths[kind] {
			w := literal(p)
			if w == "~" || w.starts("~/") {
				w = a.home() + w[1:]
			}
			c.record(kind, w, Effect{})
		}
	}
	return a.facts
}

// follow parses text and walks it in the current state.
func (a *analyzer) follow(text string, origin *Evidence) {
	a.spend(16 * len(text))
	outer := a.frame
	a.text, a.origin = text, origin
	// The parser recurses, and would spend a gigabyte of stack on a megabyte of "(".
	if tooDeep(text) {
		panic(limitReached{ExpansionLimit, "nested brackets"})
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	switch {
	case err != nil:
		a.blocked(ParseError, "the text is not valid bash: "+err.Error())
	case strings.ContainsAny(text, "\r\x00"):
		// The parser drops what bash would take as part of a word.
		a.blocked(UnsupportedSyntax, "the text holds a carriage return or a NUL, which shells read in different ways")
		fallthrough
	default:
		a.join(a.statements(file.Stmts))
	}
	a.frame = outer
}

func tooDeep(text string) bool {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(', '{':
			if depth++; depth > 10*maxNesting {
				return true
			}
		case ')', '}':
			depth = max(depth-1, 0)
		}
	}
	return false
}

// enter follows a script or function, unless that would go round or too far.
func (a *analyzer) enter(key string, body func()) {
	switch {
	case key != "" && slices.Contains(a.running, key):
		a.blocked(ExpansionCycle, Word(key).String()+" runs itself")
	case len(a.running) >= MaxDepth:
		a.blocked(ExpansionLimit, fmt.Sprintf("scripts are nested more than %d deep", MaxDepth))
	default:
		a.running = append(a.running, key)
		body()
		a.running = a.running[:len(a.running)-1]
	}
}

// noteScript lists a script, within the limit on their number.
func (a *analyzer) noteScript(s Script) {
	if a.scripts++; a.scripts > MaxScripts {
		panic(limitReached{ExpansionLimit, fmt.Sprint(MaxScripts, " scripts")})
	}
	if !slices.Contains(a.facts.Scripts, s) {
		a.facts.Scripts = append(a.facts.Scripts, s)
	}
}

func (a *analyzer) spend(work int) {
	if a.work += work + 16; a.work > maxWork {
		panic(limitReached{AnalysisTimeout, "work"})
	}
}

// descend counts a level of nesting; the caller defers ascend.
func (a *analyzer) descend() {
	a.spend(64)
	if a.nesting++; a.nesting > maxNesting {
		panic(limitReached{ExpansionLimit, fmt.Sprint(maxNesting, " levels of nesting")})
	}
}

func (a *analyzer) ascend() { a.nesting-- }

// locate makes node the evidence for what follows.
func (a *analyzer) locate(node syntax.Node) {
	end := min(int(node.End().Offset()), len(a.text))
	begin := min(int(node.Pos().Offset()), end)
	text := strings.TrimRight(a.text[begin:end], "; \t\n")
	if a.at = (Evidence{Source: FromCommand, StartByte: begin, EndByte: begin + len(text)}); a.origin != nil {
		a.at = *a.origin
	}
	a.at.Snippet = snippet(text)
}

func snippet(text string) string {
	if len(text) > maxSnippetBytes {
		return strings.ToValidUTF8(text[:maxSnippetBytes], "") + "…"
	}
	if !utf8.ValidString(text) {
		return Word(text).String()
	}
	return text
}

func (a *analyzer) newStage(argv []Word) *Stage {
	if len(a.facts.Stages) >= MaxStages {
		panic(limitReached{ExpansionLimit, fmt.Sprint(MaxStages, " commands")})
	}
	s := &Stage{Index: len(a.facts.Stages), Argv: argv, Parent: a.parent, Condition: a.condition, Evidence: a.at}
	if len(argv) == 0 {
		s.Role = Builtin
	}
	a.facts.Stages = append(a.facts.Stages, s)
	return s
}

// blocked reports text whose commands cannot all be listed.
func (a *analyzer) blocked(code Code, message string) {
	a.report(a.parent, Unknown{Code: code, Message: message, Evidence: a.at, Blocking: true})
}

func (a *analyzer) report(stage *Stage, u Unknown) {
	u.Scope = "report"
	u.Message = strings.ToValidUTF8(u.Message, "…")
	if stage != nil {
		stage.Incomplete, u.Scope = true, "stage:"+strconv.Itoa(stage.Index)
	}
	switch u.Evidence.Source {
	case FromFile:
		u.Scope = "file:" + u.Evidence.Path
	case FromScript:
		u.Scope = "script:" + u.Evidence.Path
	}
	if !a.reported[u] && len(a.reported) < 2*MaxStages || u.Code == ExpansionLimit || u.Code == AnalysisTimeout {
		put(&a.reported, u, true)
		a.facts.Unknowns = append(a.facts.Unknowns, u)
	}
}

// put makes the map on first use, which most commands never come to.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// supplied returns a file of the context, unless the command may have changed it.
func (a *analyzer) supplied(file Word) (text, name string, ok bool) {
	name, inside := Within(a.facts.Root, file.String())
	if !inside || !file.Known() {
		return "", name, false
	}
	for changed := range a.changed {
		a.spend(len(changed))
		if Covers(changed.show("*", true), changed.isPattern(), string(file)) {
			return "", name, false
		}
	}
	if text, ok = a.context.Files[name]; !ok && a.context.Load != nil {
		text, ok = a.context.Load(name)
	}
	a.spend(len(text))
	return strings.TrimPrefix(text, "\ufeff"), name, ok && len(text) <= MaxFileBytes && utf8.ValidString(text)
}

// runTraps follows the traps that were set since there were n.
func (a *analyzer) runTraps(n int) {
	for len(a.traps) > n {
		trap := a.traps[len(a.traps)-1]
		a.traps = a.traps[:len(a.traps)-1]
		trap()
	}
}
