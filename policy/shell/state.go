package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A state is what a shell carries from one command to the next. Copying it is
// all that a subshell or a branch needs.
type state struct {
	cwd  Word
	vars *binding
	// exited means that the shell has left this path.
	exited bool
}

// A binding is a variable or a function, in a list whose tails are shared.
type binding struct {
	name string
	// values is nil for an unset variable, and has several items for an array.
	values   []Word
	exported bool
	function *function
	next     *binding
	depth    int
}

type function struct {
	body   *syntax.Stmt
	text   string
	origin *Evidence
}

// Names that no variable can have hold the rest of the state.
const (
	positional  = "@"
	folderStack = "-pushd"
	functionOf  = "()"
)

var unknownList = []Word{holeValue + splits}

func (a *analyzer) find(vars *binding, name string) *binding {
	for b := vars; b != nil; b = b.next {
		if a.work++; b.name == name {
			return b
		}
	}
	return nil
}

func (s *state) bind(b binding) {
	if b.next, b.depth = s.vars, 1; b.next != nil {
		b.depth += b.next.depth
	}
	s.vars = &b
}

// lookup returns the values of a variable: nil if it is unset, a hole if that is not known.
func (a *analyzer) lookup(name string) []Word {
	if b := a.find(a.vars, name); b != nil {
		return b.values
	}
	switch {
	case name == "PWD" && a.cwd == ".":
		return []Word{holeCwd}
	case name == "PWD":
		return []Word{a.cwd}
	case name == "IFS":
		return []Word{" \t\n"}
	case name == folderStack:
		return nil
	case name == positional:
		return unknownList
	}
	if value, ok := a.context.Env[name]; ok {
		return []Word{literal(value)}
	}
	return []Word{holeEnv}
}

func (a *analyzer) value(name string) Word {
	if values := a.lookup(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (a *analyzer) home() Word {
	if home := a.value("HOME"); home != "" && home.Known() {
		return home
	}
	return holeHome
}

// set gives a variable its values, or unsets it.
func (a *analyzer) set(name string, values ...Word) {
	if !syntax.ValidName(name) {
		// Bash evaluates a subscript in a name, substitutions included.
		a.blocked(UnsupportedSyntax, "the name of a variable is computed")
		return
	}
	if steers(name, joinWords(values, " ")) {
		a.blocked(EffectsRuntimeDependent, "setting "+name+" changes which code runs, or where")
	}
	_, exported := a.context.Env[name]
	if old := a.find(a.vars, name); old != nil {
		exported = old.exported
	}
	a.bind(binding{name: name, values: values, exported: exported})
}

func (a *analyzer) export(name string) {
	a.bind(binding{name: name, values: a.lookup(name), exported: true})
}

// steers reports whether a variable makes a program something else than its name says.
func steers(name string, value Word) bool {
	switch w := Word(name); name {
	case "PATH", "BASH_ENV", "ENV", "CDPATH", "GLOBIGNORE", "SHELLOPTS", "BASHOPTS", "PS4", "BASH_CMDS", "BASH_ALIASES", "ZDOTDIR",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_EXEC_PATH", "GIT_EXTERNAL_DIFF", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_PROXY_COMMAND",
		"TAR_OPTIONS", "MAKEFLAGS", "MAKEFILES", "LESSOPEN", "RIPGREP_CONFIG_PATH", "RSYNC_RSH", "PERL5OPT", "SIMPLE_BACKUP_SUFFIX", "UNZIP", "ZIPOPT":
		return true
	case "SSLKEYLOGFILE", "QLOGDIR", "CURL_HOME", "WGETRC", "TAPE", "GZIP", "BZIP", "BZIP2", "XZ_OPT", "XZ_DEFAULTS", "UNZIPOPT", "VERSION_CONTROL":
		return value != ""
	case "GOCACHEPROG", "GOAUTH", "GOENV":
		return value != "" && value != "off"
	case "PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR":
		return value != "" && !value.is("cat true : less")
	case "DOCKER_HOST", "DOCKER_CONTEXT":
		return !value.starts("unix://")
	case "GOFLAGS":
		return !value.Known() || value.has("exec") || value.has("vettool") || value.has("mod=mod") || value.has("extld")
	case "NODE_OPTIONS":
		return !value.Known() || value.has("-r") || value.has("--import") || value.has("loader")
	default:
		return w.starts("LD_") || w.starts("DYLD_") || w.starts("GIT_CONFIG") && !value.is("/dev/null 1") || w.starts("GIT_TRACE") && value.has("/")
	}
}

// merge returns a state that stands for either of two. Either may be nil.
func (a *analyzer) merge(x, y *state) *state {
	switch {
	case y == nil || x != nil && (*x == *y || y.exited && !x.exited):
		return x
	case x == nil || x.exited && !y.exited:
		return y
	}
	merged := *x
	if x.cwd != y.cwd {
		merged.cwd = holeCwd
	}
	for p, q := x.vars, y.vars; p != q; {
		if p == nil || q != nil && q.depth > p.depth {
			p, q = q, p
		}
		a.spend(0)
		left, right := a.find(merged.vars, p.name), a.find(y.vars, p.name)
		if !sameBinding(left, right) && (left == nil || !isBlurred(left)) {
			merged.bind(binding{name: p.name, values: unknownList, exported: true})
		}
		p = p.next
	}
	return &merged
}

func isBlurred(b *binding) bool { return slices.Equal(b.values, unknownList) && b.exported }

func sameBinding(x, y *binding) bool {
	return x == y || x != nil && y != nil && x.function == y.function && x.exported == y.exported && slices.Equal(x.values, y.values)
}

func (a *analyzer) snapshot() *state {
	s := a.state
	return &s
}

// subshell runs body and forgets what it did to the shell.
func (a *analyzer) subshell(body func()) {
	before, broke, returned, traps := a.state, a.broke, a.returned, len(a.traps)
	body()
	a.runTraps(traps)
	a.state, a.broke, a.returned = before, broke, returned
}

// becomeChild leaves only what a new shell process inherits.
func (a *analyzer) becomeChild(args []Word) {
	seen := map[string]bool{}
	for b := a.vars; b != nil; b = b.next {
		if a.spend(0); !seen[b.name] && !b.exported {
			// The caller's environment may have exported it all the same.
			inherited := binding{name: b.name, values: []Word{holeEnv}}
			if strings.HasPrefix(b.name, functionOf) || b.name == folderStack {
				inherited.values = nil
			}
			a.bind(inherited)
		}
		seen[b.name] = true
	}
	if seen["IFS"] {
		a.bind(binding{name: "IFS", values: []Word{" \t\n"}})
	}
	a.bind(binding{name: positional, values: args})
}
