package shell

import (
	"slices"
	"strings"
	"sync"
)

// A program describes a command, or a subcommand such as "git add", as data.
//
// options lists its options, separated by spaces:
//
//	-f|--force        a flag and its other spellings
//	-o|--output=      takes a value, attached or not; "==" takes two
//	--color=?         takes a value only if attached
//	+abc  +de=        the flags -a, -b and -c; the options -d and -e, with values
//	-o=:w  -n:dry     after a colon, the deeds that it causes
//	*                 any other option is a harmless flag
//
// Without "*", an option that is not listed is unknown. operands gives a deed for
// each operand, and the last repeats; if it is empty, they are harmless text. does
// lists the deeds of the program itself. Deeds are separated by commas:
//
//	r w d             the value is a path that is read, written or deleted
//	r=p w=p d=p       the same for the path p; the program may do so unasked
//	mkdir             the value is a folder that is made
//	cd                the value is the folder to work in
//	url               the value is an address that is contacted
//	net install priv  contacts the network; installs packages; changes privileges
//	proc destroy      affects other processes; discards work or data
//	repo              changes the git repository
//	code              runs code that cannot be inspected
//	fetched           runs code from the network
//	varies            has further effects that only running it would show
//	setting ssh       the value is a setting of git, or of ssh, which may name a program
//	gomod             the value is that of go's -mod, which may let it update go.mod
//	goenv             obeys the variables that give go its flags and its C tools
//	gotool            the value holds flags for go's compiler, assembler or linker
//	log               the value is a path that is written even in a dry run
//	dry               writes and deletes nothing after all
//	-                 nothing
type program struct {
	// names are separated by commas. A last word such as "rm|remove" has alternatives.
	names    string
	options  string
	operands string
	does     string
	style    style
	// then does what data cannot say, once the options are parsed.
	then func(*call)
}

// A style says how a program reads its arguments, if not as GNU programs do.
type style int

const (
	// ordered programs take no options after their first operand.
	ordered style = 1 << iota
	// dispatches means that the first operand names a subcommand, which inherits the options.
	dispatches
	// oneDash programs have long options with one dash, and so no clusters.
	oneDash
	// raw leaves all arguments to then.
	raw
	// builtin is part of the shell, and needs no entry in an allowlist.
	builtin
	// here means that the operand is "." if there is none.
	here
)

// programs is set in init, since the table's functions look programs up.
var programs func() map[string]*program

func init() { programs = sync.OnceValue(indexPrograms) }

func indexPrograms() map[string]*program {
	index := make(map[string]*program, 2048)
	for _, table := range [][]program{builtins(), launchers(), textTools(), fileTools(), archivers(), gitCommands(), networkTools(), services(), nodeTools(), toolchains()} {
		for i := range table {
			for name := range strings.SplitSeq(table[i].names, ",") {
				space := strings.LastIndexByte(name, ' ') + 1
				for last := range strings.SplitSeq(name[space:], "|") {
					index[name[:space]+last] = &table[i]
				}
			}
		}
	}
	return index
}

// A call is one command being looked up.
type call struct {
	*analyzer
	stage *Stage
	// name is the program and its subcommands.
	name string
	// dir is where it works.
	dir      Word
	options  []option
	operands []Word
	// dashes is how many operands came before "--", or -1.
	dashes       int
	dry, printed bool
	// remote means that what it writes may come from the network.
	remote bool
}

type option struct {
	// names holds all its spellings, as in the table.
	names, deeds string
	value        Word
}

// systemFolders hold the programs that the table describes.
const systemFolders = "/bin /usr/bin /usr/local/bin /sbin /usr/sbin /opt/homebrew/bin /usr/local/go/bin"

// dispatch runs the stage as the shell would: as a function, if there is one.
func (c *call) dispatch() {
	c.name = string(c.stage.Argv[0])
	switch b := c.find(c.vars, functionOf+c.name); {
	case b != nil && b.function != nil:
		c.callFunction(b.function)
	case b != nil && b.values != nil:
		c.hidden(UnsupportedSyntax, c.name+" may or may not be a function here")
	default:
		c.execute()
	}
}

func (c *call) execute() {
	c.descend()
	defer c.ascend()
	name, args := c.stage.Argv[0], c.stage.Argv[1:]
	c.name, c.dashes = name.String(), -1
	spelled := name.has("/")
	if spelled && name.dir().is(systemFolders) {
		name = name.base()
	}
	if c.stage.Plain = c.stage.Argv; spelled {
		c.stage.Plain = append([]Word{name.base()}, args...)
	}
	p := programs()[string(name)]
	if p == nil && !name.has("/") {
		p = programs()[strings.TrimRight(string(name), "0123456789.")] // python3.12
	}
	switch {
	case !name.Known():
		c.hidden(name.why(), "which program runs is decided at run time")
	case name.has("/"):
		c.runFile(name, args, true)
	case p == nil || name.has(" "):
		c.unknown(UnsupportedCommand, "the effects of "+c.name+" are not described")
	default:
		if c.name = string(name); p.style&builtin != 0 {
			c.stage.Role = Builtin
		}
		c.interpret(p, args)
	}
	if spelled && c.stage.Role != Program {
		c.stage.Role = Program
	}
	if !c.printed {
		c.print(holeOutput)
		c.out.remote = c.out.remote || c.in.remote
	}
}

// say gives what the program prints.
func (c *call) say(w Word) {
	c.print(w)
	c.printed = true
}

func (c *call) interpret(p *program, args []Word) {
	if p.style&raw != 0 {
		c.operands = args
		c.perform(p.does, "")
		p.then(c)
		return
	}
	if len(args) == 1 && args[0].is("--help --version") {
		return
	}
	inherited := ""
	for c.parse(p, inherited, args); p.style&dispatches != 0 && len(c.operands) > 0; c.parse(p, inherited, args) {
		// Aliases share a family, whose first name the table uses.
		family, _, _ := strings.Cut(p.names, ",")
		if listed(p.names, ",", c.name) && strings.Contains(c.name, " ") {
			family = c.name // "gh pr" and "gh issue" are no aliases
		}
		sub := programs()[family+" "+string(c.operands[0])]
		if sub == nil && p.then != nil {
			break
		}
		if c.name = family + " " + c.operands[0].String(); sub == nil {
			c.perform(p.does, "")
			c.unknown(UnsupportedCommand, "the effects of "+c.name+" are not described")
			return
		}
		if family != "git" { // whose own options mean something else after a subcommand
			inherited = p.options + " " + inherited
		}
		c.stage.Plain = append(splitWord(Word(c.name), " "), c.operands[1:]...)
		if p, args, c.operands = sub, c.operands[1:], nil; len(args) == 1 && args[0] == "--help" {
			return
		}
	}
	c.apply(p)
}

// apply performs the deeds of a parsed call.
func (c *call) apply(p *program) {
	for _, o := range c.options {
		if c.dry = c.dry || listed(o.deeds, ",", "dry"); o.deeds == "cd" {
			c.dir = resolve(c.dir, o.value)
			if _, inside := Within(c.facts.Root, string(c.dir)); !inside {
				c.mayTouch(Read, ".")
			}
		}
	}
	for _, o := range c.options {
		c.perform(o.deeds, o.value)
	}
	if p.style&here != 0 && len(c.operands) == 0 {
		c.operands = []Word{"."}
	}
	deeds := p.operands
	for _, operand := range c.operands {
		deed, rest, more := strings.Cut(deeds, " ")
		if c.perform(deed, operand); more && !operand.Many() {
			deeds = rest
		} else if more {
			// It may fill this place and the next ones too.
			deeds = strings.ReplaceAll(deeds, " ", ",")
			c.perform(deeds, operand)
		}
	}
	if c.perform(p.does, ""); p.then != nil {
		p.then(c)
	}
}

// parse sorts args into options and operands.
func (c *call) parse(p *program, inherited string, args []Word) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			c.dashes = len(c.operands)
			c.operands = append(c.operands, args...)
			return
		case len(arg) > 1 && arg[0] == '-':
			args = c.parseOption(p, inherited, arg, args)
		case p.style&(ordered|dispatches) != 0:
			c.operands = append(append(c.operands, arg), args...)
			return
		default:
			if (arg[:min(1, len(arg))].hasHole() || arg.has(splits)) && (p.then != nil || strings.Contains(p.options, ":")) {
				c.unknown(arg.why(), "an argument of "+c.name+" is decided at run time")
			}
			c.operands = append(c.operands, arg)
		}
	}
}

// parseOption takes one option or cluster, and returns the arguments that are left.
func (c *call) parseOption(p *program, inherited string, arg Word, args []Word) []Word {
	long := arg.starts("--") || p.style&oneDash != 0
	for rest := arg[1:]; rest != ""; {
		name, attached, hasValue := "-"+rest[:1], rest[1:], len(rest) > 1
		if rest = rest[1:]; long {
			name, attached, hasValue = arg.cut("=")
			rest = ""
		}
		c.spend(len(p.options) + len(inherited))
		o, takes, ok := findOption(p.options, string(name))
		if !ok {
			o, takes, ok = findOption(inherited, string(name))
		}
		if !ok && p.style&oneDash != 0 && len(name) > 2 {
			if name[1] == '-' {
				o, takes, ok = findOption(p.options, string(name[1:]))
			} else if o, takes, ok = findOption(p.options, string(name[:2])); ok && takes != "" {
				attached, hasValue = arg[2:], true // -Iinclude
			} else {
				ok = false
			}
		}
		switch {
		case !ok:
			if !c.mayIgnore(p, name) {
				c.unknown(UnsupportedCommand, "the option "+name.String()+" of "+c.name+" is not described")
			}
			continue
		case takes == "":
			// Go's flags, npm and tsc let a value turn a flag off.
			if long && (hasValue && (!attached.Known() || attached.is("false False FALSE f F 0")) || len(args) > 0 && args[0] == "false") {
				c.unknown(UnsupportedCommand, "the flag "+name.String()+" of "+c.name+" may be turned off")
			}
		case hasValue || takes == "=?":
			o.value, rest = attached, ""
		case len(args) > 0:
			if takes == "==" && len(args) > 1 {
				args = args[1:]
			}
			o.value, args = args[0], args[1:]
		}
		if o.value.has(splits) {
			c.unknown(o.value.why(), "an argument of "+c.name+" is decided at run time")
		}
		c.options = append(c.options, o)
	}
	return args
}

// mayIgnore reports whether an option that is not listed is harmless. It is not
// if it may be short for one that is listed, as GNU programs allow, or undo one.
func (c *call) mayIgnore(p *program, name Word) bool {
	if len(name) == 2 && name[1] >= '0' && name[1] <= '9' && strings.Contains(p.options, "-NUM") {
		return true
	}
	if !name.Known() || !listed(p.options, " ", "*") || name.starts("--no-dry") {
		return false
	}
	if undone, negates := strings.CutPrefix(string(name), "--no-"); negates && p.then != nil {
		if o, _, ok := findOption(p.options, "--"+undone); ok && o.deeds == "" {
			return false
		}
	}
	for entry := range strings.SplitSeq(p.options, " ") {
		if name.starts("--") && (p.then != nil || strings.Contains(entry, ":")) && strings.Contains(entry, string(name)) {
			return false
		}
	}
	return true
}

// findOption returns the entry for name, and "", "=", "==" or "=?" for the values that it takes.
func findOption(options, name string) (o option, takes string, ok bool) {
	for entry := range strings.SplitSeq(options, " ") {
		if !strings.Contains(entry, name[1:]) {
			continue
		}
		entry, o.deeds, _ = strings.Cut(entry, ":")
		o.names = strings.TrimRight(entry, "=?")
		takes = entry[len(o.names):]
		if letters, short := strings.CutPrefix(o.names, "+"); short && len(name) == 2 && strings.Contains(letters, name[1:]) {
			o.names = name
		}
		if listed(o.names, "|", name) {
			return o, takes, true
		}
	}
	return option{}, "", false
}

// has reports whether any of the space-separated options was given.
func (c *call) has(names string) bool {
	_, ok := c.given(names)
	return ok
}

// given returns the last value of any of the space-separated options.
func (c *call) given(names string) (Word, bool) {
	if values := c.all(names); len(values) > 0 {
		return values[len(values)-1], true
	}
	return "", false
}

func (c *call) all(names string) (values []Word) {
	for _, o := range c.options {
		for name := range strings.SplitSeq(names, " ") {
			if listed(o.names, "|", name) {
				values = append(values, o.value)
				break
			}
		}
	}
	return values
}

// shift removes the first operand and returns it.
func (c *call) shift() (first Word) {
	if len(c.operands) > 0 {
		first, c.operands = c.operands[0], c.operands[1:]
	}
	return first
}

// anyOperand reports whether an operand is one of the space-separated names.
func (c *call) anyOperand(names string) bool {
	return slices.ContainsFunc(c.operands, func(w Word) bool { return w.is(names) })
}
