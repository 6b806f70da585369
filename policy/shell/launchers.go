package shell

import (
	"cmp"
	"slices"
	"strings"
)

const shells = "sh bash dash zsh ksh ash"

// launchers are the programs that start other commands.
func launchers() []program {
	return []program{
		{names: strings.ReplaceAll(shells, " ", ","), options: "+ceuxvlisEa -n:dry -o= --login --norc --noprofile --posix", style: ordered, then: subShell},
		{names: "command,builtin", options: "+pvV", style: builtin | ordered, then: func(c *call) {
			if !c.has("-v -V") && c.checkOptions() {
				c.start(c.operands)
			}
		}},
		{names: "exec", options: "+cl", style: builtin | ordered, then: wrap},
		{names: "nohup", style: ordered, then: wrap},
		{names: "nice", options: "-n|--adjustment= -NUM", style: ordered, then: wrap},
		{names: "ionice", options: "-c|--class= -n|--classdata= -t|--ignore", style: ordered, then: wrap},
		{names: "stdbuf", options: "-i|--input= -o|--output= -e|--error=", style: ordered, then: wrap},
		{names: "setsid", options: "-c|--ctty -f|--fork -w|--wait", style: ordered, then: wrap},
		{names: "time", options: "+pvaq --portability --verbose --append -f|--format= -o|--output=:w", style: ordered, then: wrap},
		{names: "timeout", options: "-s|--signal= -k|--kill-after= -v|--verbose -p|--preserve-status -f|--foreground", style: ordered, then: func(c *call) {
			if c.shift().Many() {
				c.operands = unknownList
			}
			wrap(c)
		}},
		{names: "env", options: "-i|--ignore-environment -0|--null -v|--debug -u|--unset= -C|--chdir=:cd", style: ordered, then: wrap},
		{names: "cross-env", style: ordered, then: launch},
		{names: "busybox", style: ordered, then: launch},
		{names: "sudo,doas", options: "+AbEHknSvlP --preserve-env=? --non-interactive -u|--user= -g|--group= -p|--prompt= -D|--chdir=:cd", does: "priv", style: ordered, then: launch},
		{names: "su", options: "-l|--login -m|-p -c|--command=", does: "priv", then: func(c *call) {
			c.child(nil, func() {
				c.cwd = holeCwd
				c.inline(append(c.all("-c"), c.in.text)[0])
			})
		}},
		{names: "watch", options: "+bcegtxw -d|--differences=? -n|--interval=", style: ordered, then: func(c *call) {
			if c.has("-x") {
				launch(c)
				return
			}
			c.child(nil, func() { c.inline(joinWords(c.operands, " ")) })
		}},
		{names: "flock", options: "+sxenuo --shared --exclusive --nonblock -w|--timeout= -E=", style: ordered, then: func(c *call) {
			if lock := c.shift(); len(c.operands) > 0 {
				c.touch(Write, lock)
			}
			if len(c.operands) > 0 && c.operands[0] == "-c" {
				c.operands = append([]Word{"sh"}, c.operands...)
			}
			launch(c)
		}},
		{names: "xargs", style: ordered, then: xargs, options: "-0|--null -r|--no-run-if-empty -t|--verbose -x|--exit -p|--interactive -o " +
			"-n|--max-args= -P|--max-procs= -L= -l|--max-lines=? -s|--max-chars= -d|--delimiter= -E= -I= -i|--replace=? -a|--arg-file=:r"},
	}
}

// wrap is for a program that does nothing but start its operands.
func wrap(c *call) {
	if len(c.operands) > 0 {
		c.stage.Role = Wrapper
	}
	launch(c)
}

// launch starts the operands as a program, after any NAME=value.
func launch(c *call) {
	if !c.checkOptions() {
		return
	}
	c.subshell(func() {
		for _, name := range c.all("--unset") {
			c.set(string(name))
		}
		for c.cwd = c.dir; len(c.operands) > 0 && c.operands[0].has("=") && Word(c.name).is("env sudo cross-env"); {
			name, value, _ := c.operands[0].cut("=")
			if c.operands[0].Many() {
				break
			}
			c.shift()
			c.set(string(name), value)
			c.export(string(name))
		}
		if c.has("--ignore-environment") || c.name == "sudo" || c.name == "doas" {
			c.bind(binding{name: "HOME", values: []Word{holeEnv}, exported: true})
		}
		if len(c.operands) == 0 && c.name == "env" {
			c.stage.Role = Program // it prints the environment
		}
		c.start(c.operands)
	})
}

// start follows argv as a stage that this one starts.
func (c *call) start(argv []Word) {
	if len(argv) == 0 {
		return
	}
	outer := c.frame
	c.parent, c.at, c.printed = c.stage, c.stage.Evidence, true
	inner := &call{analyzer: c.analyzer, stage: c.newStage(argv), dir: c.cwd}
	inner.execute()
	c.frame = outer
}

// spawn is start for a process of its own, in dir.
func (c *call) spawn(dir Word, argv []Word) {
	c.subshell(func() {
		c.cwd = dir
		c.start(argv)
	})
}

// child runs body as a new shell in the call's folder.
func (c *call) child(args []Word, body func()) {
	c.subshell(func() {
		loops := c.loops
		c.cwd, c.loops = c.dir, 0
		c.becomeChild(args)
		body()
		c.loops = loops
	})
}

// inline follows shell text that is an argument or the input of the call.
func (c *call) inline(text Word) {
	switch {
	case text.hasHole() && (c.in.remote || text.has(holeOutput) && c.changed[holeOutput]):
		c.perform("fetched", "")
		c.hidden(RemoteContent, c.name+" runs commands that are not in the text")
	case !text.Known():
		c.hidden(InterpreterDynamicCode, c.name+" runs commands that are decided at run time")
	default:
		c.enter("", func() { c.followFrom(string(text), c.stage.Evidence) })
	}
}

func (c *call) followFrom(text string, origin Evidence) {
	outer := c.frame
	origin.StartByte, origin.EndByte, origin.Snippet = c.stage.Evidence.StartByte, c.stage.Evidence.EndByte, snippet(text)
	c.parent, c.at, c.printed = c.stage, origin, true
	c.follow(text, &origin)
	c.frame = outer
}

func subShell(c *call) {
	switch {
	case !c.checkOptions():
	case c.dry:
		c.touch(Read, c.operands...)
	case c.has("-c"):
		c.stage.Role = Wrapper
		text, name := c.shift(), c.shift()
		if name.Many() {
			c.operands = append([]Word{name}, c.operands...)
		}
		c.child(c.operands, func() {
			c.bind(binding{name: "0", values: []Word{name}})
			c.inline(text)
		})
	case len(c.operands) == 0 || c.has("-s") || c.operands[0] == "-":
		c.stage.Role = Wrapper
		c.child(c.operands, func() {
			text := c.in.text
			if !text.hasHole() {
				c.in.text = holeValue
			}
			c.inline(text)
		})
	default:
		c.runFile(c.operands[0], c.operands[1:], false)
	}
}

// runFile follows a script in a shell of its own. If direct, its first line says which.
func (c *call) runFile(file Word, args []Word, direct bool) {
	if tool := file.base(); direct && (file.dir().ends("node_modules/.bin") || file.dir().ends("venv/bin")) && programs()[string(tool)] != nil {
		c.name = string(tool)
		c.interpret(programs()[c.name], args)
		c.stage.Role = Program
		return
	}
	c.child(args, func() {
		c.bind(binding{name: "0", values: []Word{file}})
		c.script(file, nil, direct)
	})
}

// script follows a file in the current shell, and reports whether it could.
func (c *call) script(file Word, args []Word, direct bool) bool {
	full := c.record(Read, file, Effect{})
	text, name, ok := c.supplied(full)
	firstLine, _, _ := strings.Cut(text, "\n")
	isShell := slices.ContainsFunc(strings.Fields(firstLine), func(w string) bool { return Word(w).base().is(shells) })
	switch {
	case c.changed[full]:
		c.perform("fetched", "")
	case !ok:
		c.unknown(ScriptNotProvided, "the text of "+file.String()+" is not known")
	case direct && strings.HasPrefix(text, "#!") && !isShell:
		c.perform("code", "")
	default:
		c.noteScript(Script{Tool: "sh", Name: name, Source: name})
		returned, outer := c.returned, c.lookup(positional)
		if c.returned = nil; len(args) > 0 {
			c.bind(binding{name: positional, values: args})
		}
		c.enter(name, func() { c.followFrom(text, Evidence{Source: FromScript, Path: name}) })
		if c.join(c.returned); len(args) > 0 {
			c.bind(binding{name: positional, values: outer})
		}
		c.returned = returned
		return true
	}
	return false
}

func xargs(c *call) {
	if !c.checkOptions() {
		return
	}
	if len(c.operands) == 0 {
		c.operands = []Word{"echo"}
	}
	placeholder, replaces := c.given("-I -i")
	separators := " \t\n"
	if replaces {
		separators = "\n"
	}
	in := c.in
	items := splitWord(in.text, separators)
	if in.text.hasHole() || c.has("-a") || strings.ContainsAny(string(in.text), `"'\`) || c.has("-0 -d -E") && !in.text.isPattern() {
		items = []Word{vague(in.text) + splits}
	}
	c.in.text = holeValue
	switch {
	case replaces:
		for _, item := range items {
			c.spawn(c.dir, c.substituted(c.operands, cmp.Or(placeholder, "{}"), item.trimSuffix(splits)))
		}
	case c.has("-n -L -l") && len(items) > 1:
		if n, _ := c.given("-n"); n != "1" {
			items = unknownList
		}
		for _, item := range items {
			c.spawn(c.dir, append(slices.Clip(c.operands), item))
		}
	default:
		c.spawn(c.dir, slices.Concat(c.operands, items))
	}
	c.in = in
}

func (c *call) substituted(argv []Word, placeholder, item Word) []Word {
	argv = slices.Clone(argv)
	for i, arg := range argv {
		c.spend(len(arg) + len(item)*strings.Count(string(arg), string(placeholder)))
		argv[i] = Word(strings.ReplaceAll(string(arg), string(placeholder), string(item)))
	}
	return argv
}
