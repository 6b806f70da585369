package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func builtins() []program {
	silent := func(c *call) { c.say("") }
	return []program{
		{names: ":,true,false,wait,umask,ulimit", style: builtin | raw, then: silent},
		{names: "test,[", style: builtin | raw, then: func(c *call) { c.checkSubscript(joinWords(c.operands, " ")); c.say("") }},
		{names: "type,jobs,times,dirs,help", options: "* -x:code", style: builtin},
		{names: "echo", style: builtin | raw, then: echo},
		{names: "printf", options: "-v=", style: builtin | ordered, then: printf},
		{names: "pwd", options: "+LP", style: builtin, then: func(c *call) { c.say(c.value("PWD") + "\n") }},
		{names: "cd,pushd,popd", options: "+LPe", style: builtin | ordered, then: changeFolder},
		{names: "exit,return,break,continue", style: builtin | raw, then: leave},
		{names: "set", style: builtin | raw, then: setOptions},
		{names: "shopt", options: "+supq", style: builtin, then: func(c *call) {
			if c.has("-s") && c.anyOperand("expand_aliases lastpipe cdable_vars autocd nocaseglob") {
				c.hidden(UnsupportedSyntax, "this option changes how the shell reads what follows")
			}
		}},
		{names: "shift", style: builtin | raw, then: shiftArguments},
		{names: "unset", options: "+fv", style: builtin, then: unset},
		{names: "read", options: "+ers +dinNptu= -a=", style: builtin | ordered, then: read},
		{names: "mapfile,readarray", options: "-t +dnOsu=", style: builtin | ordered, then: func(c *call) {
			c.set(string(append(c.operands, "MAPFILE")[0]), unknownList...)
			c.checkOptions()
		}},
		{names: "getopts", style: builtin | raw, then: func(c *call) {
			for _, name := range append([]Word{"OPTARG", "OPTIND"}, c.operands[min(1, len(c.operands)):min(2, len(c.operands))]...) {
				c.set(string(name), holeValue)
			}
		}},
		{names: "eval", style: builtin | raw, then: func(c *call) { c.inline(joinWords(c.operands, " ")) }},
		{names: "trap", options: "+lp", style: builtin | ordered, then: trap},
		{names: "source,.", style: raw, then: func(c *call) {
			if file := c.shift(); !c.script(file, c.operands, false) {
				c.join(&state{cwd: holeCwd, vars: c.vars})
			}
		}},
		// The parser knows the first five, except behind a word such as "command".
		{names: "export,declare,typeset,local,readonly,let,alias,enable,hash,fc,bind,complete,compgen", style: raw, then: func(c *call) {
			c.hidden(UnsupportedSyntax, c.name+" may change what later commands mean")
		}},
	}
}

// checkOptions stops at an option that is not described, where that may hide a command.
func (c *call) checkOptions() bool {
	if c.stage.Incomplete {
		for _, u := range c.facts.Unknowns {
			if u.Code == UnsupportedCommand && u.Evidence == c.stage.Evidence {
				c.hidden(UnsupportedCommand, "what "+c.name+" starts is not clear")
				return false
			}
		}
	}
	return true
}

func echo(c *call) {
	end := Word("\n")
	for len(c.operands) > 0 && len(c.operands[0]) > 1 && c.operands[0][0] == '-' && strings.Trim(string(c.operands[0][1:]), "neE") == "" {
		if c.shift().has("n") {
			end = ""
		}
	}
	text := joinWords(c.operands, " ")
	if text.has(`\`) {
		text = holeOutput // shells differ
	}
	c.say(text + end)
}

func printf(c *call) {
	format, text := c.shift(), Word("")
	verbs := strings.Count(string(format), "%")
	if verbs != strings.Count(string(format), "%s") {
		text = holeOutput
		// Numbered names, as from "%03d", are common enough to follow.
		if n, err := strconv.Atoi(string(joinWords(c.operands, " "))); err == nil && verbs == 1 && number(n) == c.operands[0] {
			if _, verb, _ := format.cut("%"); strings.HasPrefix(strings.TrimLeft(string(verb[:min(3, len(verb))]), "0123456789"), "d") {
				text = Word(fmt.Sprintf(string(unescaped(format)), n))
			}
		}
	} else {
		pieces := strings.Split(string(unescaped(format)), "%s")
		for again := true; again; again = verbs > 0 && len(pieces) > 1 && len(c.operands) > 0 {
			for i, piece := range pieces {
				if i > 0 {
					text += c.shift()
				}
				text = c.bounded(text + Word(piece))
			}
		}
	}
	if name, ok := c.given("-v"); ok {
		c.set(string(name), text)
		text = ""
	}
	c.say(text)
}

func changeFolder(c *call) {
	stack, to := c.lookup(folderStack), c.home()
	switch {
	case c.name == "popd" && len(stack) > 0 && len(c.operands) == 0 && !stack[0].hasHole():
		to = stack[0]
		c.bind(binding{name: folderStack, values: stack[1:]})
	case c.name == "popd" || c.name == "pushd" && (len(c.operands) == 0 || c.operands[0].starts("+")) || c.stage.Incomplete && !c.checkOptions():
		to = holeCwd
	case len(c.operands) > 0 && c.operands[0] == "-":
		to = c.value("OLDPWD")
	case len(c.operands) > 0:
		to = resolve(c.cwd, c.operands[0])
	}
	if c.name == "pushd" {
		c.spend(16 * len(stack))
		c.bind(binding{name: folderStack, values: append([]Word{c.cwd}, stack...)})
	}
	if to.hasHole() {
		to = holeCwd
	}
	c.bind(binding{name: "OLDPWD", values: []Word{c.cwd}})
	if c.cwd = to; c.find(c.vars, "PWD") != nil {
		c.set("PWD", to)
	}
	c.printed = c.name == "cd" && !c.anyOperand("-")
}

func leave(c *call) {
	switch c.say(""); {
	case c.name == "return" && len(c.running) > 0:
		c.returned = c.merge(c.returned, c.snapshot())
	case c.name == "exit":
	case c.name == "return" || c.loops == 0:
		return
	default:
		c.broke = c.merge(c.broke, c.snapshot())
	}
	c.exited = true
}

func setOptions(c *call) {
	for c.printed = len(c.operands) > 0; len(c.operands) > 0; {
		switch arg := c.operands[0]; {
		case arg == "--" || !arg.starts("-") && !arg.starts("+"):
			if arg == "--" {
				c.shift()
			}
			c.bind(binding{name: positional, values: c.operands})
			return
		case strings.Trim(string(arg[1:]), "euxvEaCTmbho") != "" || arg.ends("o") && c.anyOperand("noglob keyword posix braceexpand histexpand physical"):
			c.hidden(UnsupportedSyntax, "set "+arg.String()+" changes how the shell reads what follows")
		}
		if c.shift().ends("o") {
			c.shift()
		}
	}
}

func shiftArguments(c *call) {
	args := c.lookup(positional)
	n, err := strconv.Atoi(string(append(c.operands, "1")[0]))
	if err != nil || n < 0 || n > len(args) || slices.ContainsFunc(args[:n], Word.Many) {
		args, n = unknownList, 0
	}
	c.bind(binding{name: positional, values: args[n:]})
	c.say("")
}

func unset(c *call) {
	for _, name := range c.operands {
		switch isFunction := c.find(c.vars, functionOf+string(name)) != nil; {
		case c.has("-f") && name.Known():
			c.bind(binding{name: functionOf + string(name)})
		case isFunction:
			c.bind(binding{name: functionOf + string(name), values: unknownList})
		case name == "IFS":
			c.set("IFS", " \t\n")
		default:
			c.set(string(name))
		}
	}
	c.say("")
}

func read(c *call) {
	value := Word(holeValue)
	// Each line of a search's output matches the search's pattern.
	if line := c.in.text.trimSuffix("\n"); len(c.operands) == 1 && line.isPattern() && !line.has("\n") && !c.has("-u -n -N") {
		value = line
	}
	for _, name := range c.all("-a") {
		c.set(string(name), unknownList...)
	}
	if len(c.operands) == 0 {
		c.set("REPLY", value)
	}
	for _, name := range c.operands {
		c.set(string(name), value)
	}
	c.say("")
}

// trap keeps its action for the end of the shell.
func trap(c *call) {
	if len(c.operands) < 2 || c.operands[0] == "-" {
		return
	}
	atExit := !slices.ContainsFunc(c.operands[1:], func(w Word) bool { return !w.is("EXIT 0 INT TERM HUP") })
	c.traps = append(c.traps, func() { c.subshell(func() { c.when(onSuccess, func() { c.inline(c.operands[0]) }) }) })
	if !atExit {
		c.hidden(UnsupportedSyntax, "this trap may run between any two commands")
	}
}
