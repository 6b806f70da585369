package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simple follows a command with its assignments and redirections.
func (a *analyzer) simple(x *syntax.CallExpr, redirects []*syntax.Redirect) (failed *state) {
	argv := a.fields(x.Args)
	outer := a.vars
	for _, assign := range x.Assigns {
		if a.assign(assign); len(argv) > 0 {
			a.export(assign.Name.Value)
		}
	}
	if len(argv) == 0 && len(redirects) == 0 {
		if n := len(x.Assigns); n > 0 && a.value(x.Assigns[n-1].Name.Value).hasHole() {
			return a.snapshot()
		}
		return nil
	}
	c := &call{analyzer: a, stage: a.newStage(argv), dir: a.cwd}
	restore := c.redirect(redirects)
	if len(argv) > 0 {
		c.dispatch()
		for _, assign := range x.Assigns {
			name := assign.Name.Value
			inner := a.vars
			a.vars = outer
			old := binding{name: name, values: a.lookup(name)}
			if b := a.find(outer, name); b != nil {
				old = *b
			}
			a.vars = inner
			a.bind(old)
		}
	}
	if restore(); len(argv) == 0 || argv[0].is(obedient) || argv[0] == "rm" && c.has("-f --force") && c.has("-r -R --recursive") {
		return nil
	}
	return a.snapshot()
}

// obedient are the commands that are taken to succeed, as is rm -rf.
const obedient = "cd pushd popd mkdir echo printf set unset : true"

func (a *analyzer) assign(x *syntax.Assign) {
	name := x.Name.Value
	var values []Word
	switch {
	case x.Array != nil:
		for _, element := range x.Array.Elems {
			if element.Value != nil {
				values = append(values, a.fields([]*syntax.Word{element.Value})...)
			}
			if element.Index != nil {
				a.arithmetic(element.Index)
				values = append([]Word{unknownList[0]}, values...)
			}
		}
		if x.Append {
			values = slices.Concat(a.lookup(name), values)
		}
		a.spend(16 * len(values))
	case x.Index != nil:
		a.arithmetic(x.Index)
		a.single(x.Value)
		values = unknownList
	default:
		values = []Word{a.single(x.Value)}
		old := a.lookup(name)
		if x.Append {
			values[0] = a.bounded(a.value(name) + values[0])
		}
		if len(old) > 1 {
			values = append(values, old[1:]...)
		}
	}
	a.set(name, values...)
}

// declare follows export, local, declare, typeset and readonly.
func (a *analyzer) declare(x *syntax.DeclClause) {
	variant := x.Variant.Value
	exported, local := variant == "export", variant != "export" && variant != "readonly"
	for _, arg := range x.Args {
		if arg.Name == nil {
			for _, w := range a.fields([]*syntax.Word{arg.Value}) {
				name, value, assigns := w.cut("=")
				switch {
				case w.starts("-") && strings.Trim(string(w), "-xrapg") == "":
					exported, local = exported || w.has("x"), local && !w.has("g")
				case !assigns || value.starts("("):
					a.blocked(UnsupportedSyntax, variant+" "+w.String()+" is not understood")
				default:
					a.set(string(name), value)
					a.export(string(name))
				}
			}
			continue
		}
		name := arg.Name.Value
		if locals := a.find(a.vars, localsOf); local && locals != nil && locals.values != nil {
			a.bind(binding{name: localsOf, values: append(slices.Clip(locals.values), Word(name))})
			if a.spend(16 * len(locals.values)); arg.Naked {
				a.set(name)
			}
		}
		if !arg.Naked {
			a.assign(arg)
		}
		if exported {
			a.export(name)
		}
	}
}

// localsOf lists the local variables of the function being followed.
const localsOf = "-local"

func (c *call) callFunction(f *function) {
	c.stage.Role = Builtin
	c.enter(c.name+functionOf, func() {
		outer, before, returned := c.frame, c.state, c.returned
		c.text, c.origin, c.parent, c.returned = f.text, f.origin, c.stage, nil
		c.bind(binding{name: positional, values: c.stage.Argv[1:]})
		c.bind(binding{name: localsOf, values: []Word{positional}})
		c.join(c.statement(f.body))
		c.join(c.returned)
		locals := c.lookup(localsOf)
		if slices.Equal(locals, unknownList) {
			// Which variables are local depends on the branch, so none keeps a known value.
			c.join(&before)
		}
		for _, name := range slices.Concat(locals, []Word{positional, localsOf}) {
			old := binding{name: string(name), values: unknownList}
			if b := c.find(before.vars, old.name); b != nil {
				old = *b
			} else if name == localsOf {
				old.values = nil
			}
			c.bind(old)
		}
		c.frame, c.returned = outer, returned
	})
}

// redirect records the redirections of a stage, and returns what undoes them.
func (c *call) redirect(redirects []*syntax.Redirect) (restore func()) {
	if len(redirects) == 0 {
		return func() {}
	}
	outer := c.streams
	var files []Word
	diverted := false
	for _, r := range redirects {
		fd := ""
		if r.N != nil {
			if fd = r.N.Value; fd[0] == '{' {
				c.set(strings.Trim(fd, "{}"), holeValue)
			}
		}
		in := flow{text: holeValue}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			in.text = c.document(r)
		case syntax.WordHdoc:
			in.text = c.single(r.Word) + "\n"
		default:
			kind := Write
			if r.Op == syntax.RdrIn || r.Op == syntax.DplIn {
				kind = Read
			}
			for _, target := range c.fields([]*syntax.Word{r.Word}) {
				if (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(string(target), "0123456789-") == "" {
					continue
				}
				if target == "-" {
					target = "./-"
				}
				file := c.record(kind, target, Effect{})
				if in.remote = c.changed[file]; kind == Write {
					files = append(files, file)
				}
			}
			if kind == Write {
				diverted = diverted || fd == "" || fd == "1"
				if r.Op != syntax.RdrInOut {
					continue
				}
			}
		}
		if fd == "" || fd == "0" {
			c.in = in
		}
	}
	if diverted {
		c.out = flow{}
	}
	return func() {
		for _, file := range files {
			put(&c.changed, file, diverted && c.out.remote)
		}
		if c.in = outer.in; diverted {
			c.out = outer.out
		}
	}
}
