package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// statements follows a list. Like the functions below, it leaves the state in
// which the last command succeeded, and returns that in which it failed. It returns
// nil for commands such as cd and mkdir, which are taken to do as they are told.
func (a *analyzer) statements(list []*syntax.Stmt) (failed *state) {
	for _, stmt := range list {
		a.join(failed)
		failed = a.statement(stmt)
	}
	return failed
}

// join makes the current state stand for other as well.
func (a *analyzer) join(other *state) {
	if other != nil {
		a.state = *a.merge(a.snapshot(), other)
	}
}

func (a *analyzer) statement(stmt *syntax.Stmt) (failed *state) {
	a.descend()
	defer a.ascend()
	if stmt.Background || stmt.Coprocess {
		a.subshell(func() { a.redirected(stmt) })
		return nil
	}
	if failed = a.redirected(stmt); stmt.Negated {
		a.join(failed)
		return a.snapshot()
	}
	return failed
}

func (a *analyzer) redirected(stmt *syntax.Stmt) (failed *state) {
	a.locate(stmt)
	if simple, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		return a.simple(simple, stmt.Redirs)
	}
	if len(stmt.Redirs) > 0 {
		c := &call{analyzer: a, stage: a.newStage(nil), dir: a.cwd}
		defer c.redirect(stmt.Redirs)()
	}
	return a.compound(stmt.Cmd)
}

func (a *analyzer) compound(command syntax.Command) (failed *state) {
	switch x := command.(type) {
	case nil:
		return nil
	case *syntax.Block:
		return a.statements(x.Stmts)
	case *syntax.BinaryCmd:
		return a.binary(x)
	case *syntax.DeclClause:
		a.declare(x)
		return nil
	case *syntax.FuncDecl:
		a.bind(binding{name: functionOf + x.Name.Value, function: &function{x.Body, a.text, a.origin}})
		if x.Name.Value == "command_not_found_handle" {
			a.blocked(UnsupportedSyntax, "the shell calls this function by itself")
		}
		return nil
	case *syntax.TimeClause:
		if x.Stmt != nil {
			return a.statement(x.Stmt)
		}
	case *syntax.Subshell:
		a.subshell(func() { a.statements(x.Stmts) })
	case *syntax.CoprocClause:
		a.subshell(func() { a.statement(x.Stmt) })
	case *syntax.IfClause:
		a.conditional(x)
	case *syntax.CaseClause:
		a.cases(x)
	case *syntax.ForClause:
		a.forLoop(x)
	case *syntax.WhileClause:
		a.repeat(func() {
			a.join(a.statements(x.Cond))
			a.broke = a.merge(a.broke, a.snapshot())
			a.when(onSuccess, func() { a.join(a.statements(x.Do)) })
		})
	case *syntax.TestClause:
		a.test(x.X)
	case *syntax.ArithmCmd:
		a.arithmetic(x.X)
	case *syntax.LetClause:
		for _, expr := range x.Exprs {
			a.arithmetic(expr)
		}
	default:
		a.blocked(UnsupportedSyntax, "this syntax is not understood")
	}
	return a.snapshot()
}

// when runs body as depending on the latest stage.
func (a *analyzer) when(kind string, body func()) {
	outer, out := a.condition, a.out.text
	if a.condition = (Condition{Kind: kind}); len(a.facts.Stages) > 0 {
		a.condition.DependsOn = &a.facts.Stages[len(a.facts.Stages)-1].Index
	}
	body()
	if a.condition = outer; a.out.text != out {
		a.out.text = holeOutput
	}
}

func (a *analyzer) binary(x *syntax.BinaryCmd) (failed *state) {
	// A long list leans to the left, and is no deeper for that.
	a.ascend()
	defer a.descend()
	switch before := a.cwd; x.Op {
	case syntax.AndStmt:
		failed = a.statement(x.X)
		between, trusted := a.snapshot(), failed == nil
		a.when(onSuccess, func() { failed = a.merge(failed, a.statement(x.Y)) })
		// Trust goes no further than the folder.
		if trusted && (a.exited || a.cwd == between.cwd && a.vars != between.vars) {
			if a.exited {
				between.cwd = before
			}
			failed = a.merge(failed, between)
		}
	case syntax.OrStmt:
		left := a.statement(x.X)
		succeeded, trusted := a.snapshot(), left == nil
		if trusted {
			left = a.snapshot()
			left.cwd = before
		}
		a.state = *left
		a.when(onFailure, func() { failed = a.statement(x.Y) })
		if trusted && a.state == *left {
			a.state = *succeeded
			return nil
		}
		a.join(succeeded)
	default:
		outer := a.streams
		a.out = flow{}
		a.subshell(func() { a.statement(x.X) })
		a.in, a.out = a.out, outer.out
		a.subshell(func() { a.statement(x.Y) })
		a.in = outer.in
		return a.snapshot()
	}
	return failed
}

func (a *analyzer) conditional(x *syntax.IfClause) {
	if len(x.Cond) == 0 {
		a.join(a.statements(x.Then))
		return
	}
	before := a.cwd
	otherwise := a.statements(x.Cond)
	if otherwise == nil {
		otherwise = a.snapshot()
		otherwise.cwd = before
	}
	var decider *int
	a.when(onSuccess, func() {
		decider = a.condition.DependsOn
		a.join(a.statements(x.Then))
	})
	then := a.snapshot()
	if a.state = *otherwise; x.Else != nil {
		a.when(onFailure, func() {
			a.condition.DependsOn = decider
			a.conditional(x.Else)
		})
	}
	a.join(then)
}

func (a *analyzer) cases(x *syntax.CaseClause) {
	a.single(x.Word)
	before, after := a.state, a.snapshot()
	for _, item := range x.Items {
		for _, pattern := range item.Patterns {
			a.single(pattern)
		}
		a.when(onSuccess, func() { a.join(a.statements(item.Stmts)) })
		if after = a.merge(after, a.snapshot()); item.Op != syntax.Break {
			before = *after
		}
		a.state = before
	}
	a.state = *after
}

func (a *analyzer) forLoop(x *syntax.ForClause) {
	body := func() { a.join(a.statements(x.Do)) }
	switch loop := x.Loop.(type) {
	case *syntax.CStyleLoop:
		if a.arithmetic(loop.Init); a.count(loop, body) {
			return
		}
		a.repeat(func() {
			a.arithmetic(loop.Cond)
			a.when(onSuccess, body)
			a.arithmetic(loop.Post)
		})
	case *syntax.WordIter:
		items := a.lookup(positional)
		if loop.InPos.IsValid() {
			items = a.fields(loop.Items)
		}
		if x.Select {
			items = unknownList
		}
		for _, item := range items {
			turn := func() {
				a.set(loop.Name.Value, Word(strings.ReplaceAll(string(item), splits, "")))
				body()
			}
			if a.loops++; item.Many() {
				a.repeat(turn)
			} else {
				turn()
				a.join(a.broke)
			}
			a.loops--
		}
		a.leaveLoop()
	}
}

// count unrolls for ((i = 0; i < 3; i++)), and reports whether that was the whole loop.
func (a *analyzer) count(loop *syntax.CStyleLoop, body func()) bool {
	const most = 256
	first, _ := loop.Init.(*syntax.BinaryArithm)
	test, _ := loop.Cond.(*syntax.BinaryArithm)
	step, _ := loop.Post.(*syntax.UnaryArithm)
	if first == nil || test == nil || step == nil || first.Op != syntax.Assgn || step.Op != syntax.Inc || test.Op != syntax.Lss && test.Op != syntax.Leq {
		return false
	}
	text := func(expr syntax.ArithmExpr) string {
		if word, ok := expr.(*syntax.Word); ok {
			return word.Lit()
		}
		return ""
	}
	name := text(first.X)
	from, badFrom := strconv.ParseUint(text(first.Y), 10, 16)
	to, badTo := strconv.ParseUint(text(test.Y), 10, 16)
	if test.Op == syntax.Leq {
		to++
	}
	if badFrom != nil || badTo != nil || to < from || to-from > most || text(test.X) != name || text(step.X) != name || number(int(from)) != Word(text(first.Y)) {
		return false
	}
	a.loops++
	kept := true
	for i := int(from); i < int(to) && kept; i++ {
		a.set(name, number(i))
		body()
		kept = a.value(name) == number(i) && a.broke == nil
	}
	a.join(a.broke)
	a.set(name, holeValue)
	a.loops--
	return kept
}

// repeat follows a body that runs any number of times, until another turn would
// start from a state that has been followed already.
func (a *analyzer) repeat(body func()) {
	a.loops++
	for {
		before := a.snapshot()
		body()
		a.join(a.broke)
		if a.exited && !before.exited {
			a.state = *before
			break
		}
		if a.state = *a.merge(before, a.snapshot()); a.state == *before {
			break
		}
		// Only a second turn can show what the first one's changes do.
		stages := len(a.facts.Stages)
		defer a.dropRepeats(stages)
	}
	a.loops--
	a.leaveLoop()
}

func (a *analyzer) leaveLoop() {
	if a.loops == 0 {
		a.broke = nil
	}
}

// dropRepeats removes the stages from index on if they all tell nothing new.
func (a *analyzer) dropRepeats(index int) {
	all := a.facts.Stages
	again := all[index:]
	if len(again) > index {
		return
	}
	for i, stage := range again {
		if !stage.repeats(all[index-len(again)+i]) {
			return
		}
	}
	a.facts.Stages = all[:index]
	kept := a.facts.Unknowns[:0]
	for _, u := range a.facts.Unknowns {
		n, isStage := strings.CutPrefix(u.Scope, "stage:")
		if stage, _ := strconv.Atoi(n); isStage && stage >= index {
			delete(a.reported, u)
			if u.Scope = "stage:" + strconv.Itoa(stage-len(again)); a.reported[u] {
				continue
			}
		}
		kept = append(kept, u)
	}
	a.facts.Unknowns = kept
}

func (s *Stage) repeats(t *Stage) bool {
	return s.Evidence == t.Evidence && s.Role == t.Role && s.Incomplete == t.Incomplete && slices.Equal(s.Argv, t.Argv) && slices.Equal(s.Effects, t.Effects)
}

func (a *analyzer) test(expr syntax.TestExpr) {
	a.descend()
	defer a.ascend()
	switch x := expr.(type) {
	case *syntax.Word:
		a.checkSubscript(a.single(x))
	case *syntax.ParenTest:
		a.test(x.X)
	case *syntax.UnaryTest:
		a.test(x.X)
	case *syntax.BinaryTest:
		a.test(x.X)
		a.test(x.Y)
	}
}
