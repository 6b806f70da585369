// Package shell says what a shell command would touch, without running it.
//
// [Analyze] is a pure function of the command and a [Context]. It follows the
// text as bash would, with a hole wherever a value is decided at run time, and
// looks each program up in a table of what its options and operands do. What it
// cannot prove it reports as an [Unknown], next to what it could. It reports
// facts only: what to allow is for package policy and for hooks to say.
package shell

import (
	"slices"
)

// Context is all that the analyser knows besides the command.
type Context struct {
	// Cwd is an absolute path or logical://name. Without it, paths stay relative.
	Cwd string `json:"cwd"`
	// Root is the workspace, if that is not Cwd.
	Root string `json:"root,omitempty"`
	// Files holds package.json files, makefiles and scripts, by path from Root.
	Files    map[string]string `json:"files,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Platform string            `json:"platform,omitempty"`
	Shell    string            `json:"shell,omitempty"`
	// Sensitive adds patterns to those of the paths that hold secrets.
	Sensitive []string `json:"sensitive,omitempty"`
	// Load is asked for a file that Files lacks, by its path from Root.
	Load func(path string) (text string, ok bool) `json:"-"`
}

// Facts are what [Analyze] found.
type Facts struct {
	Command   string
	Cwd, Root string
	// Stages are the commands that may run, in order. One that starts others
	// comes before them.
	Stages   []*Stage
	Unknowns []Unknown
	Scripts  []Script

	sensitive []string
}

// A Stage is one simple command, or the redirections of a compound one.
type Stage struct {
	Index int
	// Argv is empty if the stage only assigns or redirects.
	Argv []Word
	// Plain is Argv with the program by its usual name, and without the options before a subcommand.
	Plain []Word
	// Parent is the stage that starts this one, if any.
	Parent    *Stage
	Role      Role
	Condition Condition
	Evidence  Evidence
	Effects   []Effect
	// Destructive means that it deletes, or discards work or history.
	Destructive bool
	// Incomplete means that some [Unknown] concerns it.
	Incomplete bool
}

// Role says what a stage is besides its effects.
type Role int

const (
	// Program is anything that is not one of the others.
	Program Role = iota
	// Builtin is part of the shell, or a function whose body is among the stages.
	Builtin
	// Wrapper, such as timeout or sh -c, only starts the stages whose Parent it is.
	Wrapper
)

// A Condition says when a stage runs.
type Condition struct {
	// Kind is "always", "on_success" or "on_failure".
	Kind string `json:"kind"`
	// DependsOn is the index of the stage whose outcome decides.
	DependsOn *int `json:"depends_on,omitzero"`
}

const (
	always    = "always"
	onSuccess = "on_success"
	onFailure = "on_failure"
)

// Evidence is the text that a fact comes from. The bytes are a half-open span of
// the command; for text in a file, they are those of the command that runs it.
type Evidence struct {
	Source    Provenance `json:"source"`
	Path      string     `json:"path,omitempty"`
	Field     string     `json:"field,omitempty"`
	Snippet   string     `json:"snippet"`
	StartByte int        `json:"start_byte"`
	EndByte   int        `json:"end_byte"`
}

// Provenance says where a fact was found.
type Provenance string

// Inferred is what a program does without being told to.
const (
	FromCommand Provenance = "command"
	FromFile    Provenance = "workspace_file"
	FromScript  Provenance = "script"
	Inferred    Provenance = "inferred"
)

// An Effect is one thing that a stage does.
type Effect struct {
	Kind Kind
	// Raw is the target as the program is given it.
	Raw string
	// Target is a path, a pattern, an address or a name. It is empty if unknown.
	Target string
	// Pattern means that Target is a glob, in which "\" quotes.
	Pattern bool
	// Folder means that the effect concerns a folder itself and no file in it.
	Folder     bool
	Certainty  Certainty
	Provenance Provenance
}

// Kind is a kind of effect.
type Kind string

// The first three touch a path.
const (
	Read          Kind = "read"
	Write         Kind = "write"
	Delete        Kind = "delete"
	Network       Kind = "network"
	Process       Kind = "process"
	Privilege     Kind = "privilege"
	ExecuteRemote Kind = "execute_remote"
	Install       Kind = "install"
)

// IsTouch reports whether the effect is on a path that is known.
func (e Effect) IsTouch() bool {
	return (e.Kind == Read || e.Kind == Write || e.Kind == Delete) && e.Target != ""
}

// Certainty says how sure an effect is.
type Certainty string

// A Conditional effect happens if its stage runs, a Possible one may not even
// then, and an Unsure one has no known target.
const (
	Certain     Certainty = "certain"
	Conditional Certainty = "conditional"
	Possible    Certainty = "possible"
	Unsure      Certainty = "unknown"
)

// An Unknown is something that could not be proved.
type Unknown struct {
	Code     Code     `json:"code"`
	Scope    string   `json:"scope"`
	Message  string   `json:"message"`
	Evidence Evidence `json:"evidence"`
	// Blocking means that Stages may lack commands of the text, or misname them.
	Blocking bool `json:"blocking"`
}

// Code is a kind of [Unknown].
type Code string

// docs/shell.md explains each code.
const (
	ParseError              Code = "parse_error"
	UnsupportedSyntax       Code = "unsupported_syntax"
	UnsupportedCommand      Code = "unsupported_command"
	ContextMissing          Code = "context_missing"
	ScriptNotProvided       Code = "script_not_provided"
	EnvMissing              Code = "env_missing"
	ScriptDynamicPath       Code = "script_dynamic_path"
	CommandSubstitution     Code = "command_substitution"
	GlobRuntimeDependent    Code = "glob_runtime_dependent"
	CwdRuntimeDependent     Code = "cwd_runtime_dependent"
	TildeRuntimeDependent   Code = "tilde_runtime_dependent"
	EffectsRuntimeDependent Code = "effects_runtime_dependent"
	PlatformDependent       Code = "platform_dependent"
	RemoteContent           Code = "remote_content"
	InterpreterDynamicCode  Code = "interpreter_dynamic_code"
	InputTooLarge           Code = "input_too_large"
	ExpansionLimit          Code = "expansion_limit"
	ExpansionCycle          Code = "expansion_cycle"
	AnalysisTimeout         Code = "analysis_timeout"
)

// A Script is a package script, make target or shell script that the command runs.
type Script struct {
	Tool   string `json:"tool"`
	Name   string `json:"name"`
	Source string `json:"source"`
}

// Paths returns the known targets of one kind of effect, sorted and unique.
func (f *Facts) Paths(kind Kind) []string {
	paths := []string{}
	for _, stage := range f.Stages {
		for _, e := range stage.Effects {
			if e.Kind == kind && e.Target != "" {
				paths = append(paths, e.Target)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Codes returns the codes of the unknowns, sorted and unique.
func (f *Facts) Codes() []string {
	codes := []string{}
	for _, u := range f.Unknowns {
		codes = append(codes, string(u.Code))
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// Boundary holds the lines that a command crosses.
type Boundary struct {
	OutsideWorkspace bool `json:"outside_workspace"`
	SensitivePath    bool `json:"sensitive_path"`
	Destructive      bool `json:"destructive"`
	ExternalNetwork  bool `json:"external_network"`
	OpaqueScript     bool `json:"opaque_script"`
}

// Boundary returns the lines that the whole command crosses.
func (f *Facts) Boundary() Boundary {
	var b Boundary
	for _, stage := range f.Stages {
		b.Destructive = b.Destructive || stage.Destructive
		for _, e := range stage.Effects {
			b.ExternalNetwork = b.ExternalNetwork || e.Kind == Network
			if e.IsTouch() {
				_, inside := Within(f.Root, e.Path())
				b.OutsideWorkspace = b.OutsideWorkspace || !inside
				b.SensitivePath = b.SensitivePath || f.IsSensitive(e)
			}
		}
	}
	for _, u := range f.Unknowns {
		switch u.Code {
		case ScriptNotProvided, RemoteContent, InterpreterDynamicCode:
			b.OpaqueScript = true
		}
	}
	return b
}

// Flags names the lines of the [Boundary] that are crossed, then any of
// privilege_change, remote_content_executed and install that hold.
func (f *Facts) Flags() []string {
	b := f.Boundary()
	held := [...]bool{
		b.OutsideWorkspace, b.SensitivePath, b.Destructive, b.ExternalNetwork, b.OpaqueScript,
		f.does(Privilege), f.does(ExecuteRemote), f.does(Install),
	}
	var flags []string
	for i, name := range FlagNames {
		if held[i] {
			flags = append(flags, name)
		}
	}
	return flags
}

// FlagNames lists what [Facts.Flags] may hold.
var FlagNames = [...]string{
	"outside_workspace", "sensitive_path", "destructive", "external_network", "opaque_script",
	"privilege_change", "remote_content_executed", "install",
}

func (f *Facts) does(kind Kind) bool {
	return slices.ContainsFunc(f.Stages, func(s *Stage) bool {
		return slices.ContainsFunc(s.Effects, func(e Effect) bool { return e.Kind == kind })
	})
}
