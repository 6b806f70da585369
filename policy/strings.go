package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/docket/policy/shell"
)

// AllowShell judges a string that bash would run in root, the worktree's absolute
// path. It is allowed if each command in it provably matches Commands and its
// known writes and deletes fall within Write.
//
// The shell's harmless builtins need no entry, nor do wrappers such as timeout and
// sh -c, since what they start is judged. An entry that matches a wrapper admits
// all that it starts. An argument that is decided at run time matches only a
// wildcard that covers whatever it could become. Scratch files, and writes that
// only running the string would show, are left to the sandbox and to the check of
// the tree afterwards.
//
// The result depends on the arguments alone. The facts come with a refusal too.
func (p *Policy) AllowShell(script, root string) (*shell.Facts, *Refusal) {
	facts := shell.Analyze(script, shell.Context{Cwd: root})
	if refusal := p.AllowStages(facts); refusal != nil {
		return facts, refusal
	}
	for _, stage := range facts.Stages {
		for _, effect := range stage.Effects {
			if refusal := p.allowEffect(facts.Root, effect); refusal != nil {
				refusal.Reason = fmt.Sprintf("%q would %s %s", stage.Evidence.Snippet, effect.Kind, refusal.Reason)
				return facts, refusal
			}
		}
	}
	return facts, nil
}

// AllowStages is the half of [Policy.AllowShell] that concerns Commands.
func (p *Policy) AllowStages(facts *shell.Facts) *Refusal {
	for _, u := range facts.Unknowns {
		if u.Blocking && !p.admitsSpan(facts, u.Evidence) {
			return &Refusal{
				Rule:   "policy.commands",
				Reason: fmt.Sprintf("%q cannot be checked against the allowlist: %s", u.Evidence.Snippet, u.Message),
				Advice: "write the commands out plainly; " + p.allowed(""),
			}
		}
	}
	for _, stage := range facts.Stages {
		if stage.Role != shell.Program || p.Matches(stage.Argv) || p.admittedAbove(stage) {
			continue
		}
		shown, entry := make([]string, len(stage.Argv)), []string{}
		for i, word := range stage.Argv {
			if shown[i] = word.String(); slices.Contains(entry, rest) {
				continue
			}
			if entry = append(entry, word.Pattern()); word.Many() {
				entry[len(entry)-1] = rest
			}
		}
		reason := Quote(shown) + " is not in the allowlist"
		if !slices.Equal(shown, entry) {
			reason = fmt.Sprintf("%q has arguments that are decided at run time, and no entry of the allowlist covers all that they could be", stage.Evidence.Snippet)
		}
		return &Refusal{Rule: "policy.commands", Reason: reason, Advice: p.allowed(shown[0]) + "; or add " + Entry(entry) + " to policy.commands"}
	}
	return nil
}

// Matches reports whether an entry of Commands matches whatever argv could become.
func (p *Policy) Matches(argv []shell.Word) bool {
	// The marks in a word equal no literal text, so only a "*" can take them.
	args := make([]string, len(argv))
	for i, word := range argv {
		args[i] = string(word)
	}
	many := slices.IndexFunc(argv, shell.Word.Many)
	return slices.ContainsFunc(p.Commands, func(entry []string) bool {
		fixed := len(entry) - 1
		return matchCommand(entry, args) && (many < 0 || entry[fixed] == rest && many >= fixed)
	})
}

// MayMatch reports whether argv could turn out to match an entry of Commands.
// It is the test for a list of what is forbidden.
func (p *Policy) MayMatch(argv []shell.Word) bool {
	return slices.ContainsFunc(p.Commands, func(entry []string) bool {
		for i, pattern := range entry {
			if pattern == rest || i == len(argv) {
				return pattern == rest
			}
			word := argv[i]
			could := !word.Known() && (isWild(pattern) || word.Could(pattern))
			if could && word.Many() {
				return true
			}
			if !could && !matchCommand([]string{pattern}, []string{string(word)}) {
				return false
			}
		}
		return !slices.ContainsFunc(argv[len(entry):], func(w shell.Word) bool { return !w.Many() })
	})
}

// admittedAbove reports whether an entry admits stage or a wrapper around it.
func (p *Policy) admittedAbove(stage *shell.Stage) bool {
	for ; stage != nil; stage = stage.Parent {
		if stage.Role == shell.Wrapper && p.Matches(stage.Argv) {
			return true
		}
	}
	return false
}

// admitsSpan reports whether evidence lies in an admitted wrapper, whose span all
// that it starts shares.
func (p *Policy) admitsSpan(facts *shell.Facts, e shell.Evidence) bool {
	return slices.ContainsFunc(facts.Stages, func(s *shell.Stage) bool {
		return s.Parent == nil && s.Role == shell.Wrapper && s.Evidence.StartByte == e.StartByte && s.Evidence.EndByte == e.EndByte && p.Matches(s.Argv)
	}) && !slices.ContainsFunc(facts.Unknowns, func(u shell.Unknown) bool {
		return u.Code == shell.ExpansionLimit || u.Code == shell.AnalysisTimeout
	})
}

// allowed lists the entries for a program or, if it has none, all of them.
func (p *Policy) allowed(program string) string {
	const most = 12
	entries := slices.DeleteFunc(slices.Clone(p.Commands), func(entry []string) bool { return len(entry) == 0 || entry[0] != program })
	if len(entries) == 0 {
		entries = p.Commands
	}
	if len(entries) == 0 {
		return "no command is allowed"
	}
	var shown []string
	for _, entry := range entries[:min(most, len(entries))] {
		shown = append(shown, Entry(entry))
	}
	if len(entries) > most {
		shown = append(shown, fmt.Sprint("and ", len(entries)-most, " more"))
	}
	return "allowed: " + strings.Join(shown, ", ")
}

// allowEffect's reason goes after "would write".
func (p *Policy) allowEffect(root string, e shell.Effect) *Refusal {
	if !e.IsTouch() || e.Kind == shell.Read || e.Certainty == shell.Possible {
		return nil
	}
	path, inside := shell.Within(root, e.Path())
	writable := "nothing may be written"
	if len(p.Write) > 0 {
		writable = "writable: " + Entry(p.Write)
	}
	switch {
	case !inside && IsScratch(e.Path()) && !shell.Covers(e.Target, e.Pattern, root):
		return nil
	case !inside:
		return &Refusal{Rule: "policy.write", Reason: fmt.Sprintf("%q, which is outside the repository", path), Advice: "use /tmp for scratch files; " + writable}
	case e.Folder && CheckPath(path) == nil, e.Folder && path == ".": // a tree records files only
		return nil
	case path == ".":
		path = "**"
	}
	refusal := p.AllowWrite(path)
	if refusal == nil || p.AllowWrite(path+"/*") == nil { // it may be a folder
		return nil
	}
	return &Refusal{Rule: refusal.Rule, Reason: fmt.Sprintf("%q, but %s", path, strings.Replace(refusal.Reason, fmt.Sprintf("%q", path), "that", 1)), Advice: writable + "; or " + refusal.Advice}
}

// IsScratch reports whether an absolute path lies in a folder for temporary files.
func IsScratch(path string) bool {
	return slices.ContainsFunc([]string{"/tmp", "/var/tmp", "/private/tmp", "/dev/shm"}, func(folder string) bool {
		_, inside := shell.Within(folder, path)
		return inside
	})
}

// ShellPins returns, sorted, the pinned scripts that an analysed string may run.
// A word that is decided at run time may name any of them.
func (p *Policy) ShellPins(facts *shell.Facts) []string {
	words := []string{facts.Command}
	for _, stage := range facts.Stages {
		for _, word := range stage.Argv {
			if words = append(words, string(word)); !word.Known() {
				return slices.Sorted(maps.Keys(p.Scripts))
			}
		}
	}
	return p.Pins(words)
}
