package hook

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
	"example.com/docket/policy"
	"example.com/docket/policy/shell"
	"github.com/bmatcuk/doublestar/v4"
)

// guard keeps an agent from changing, unasked, the policy that binds it.
var guard = []config.HookRule{
	{Decision: event.Ask, Reason: "It could change the hook or its policy.",
		Write: []string{config.FileName, ".claude/settings*.json", ".codex/{hooks.json,config.toml}", "~/.config/docket/*", "~/.claude/settings*.json", "~/.codex/{hooks.json,config.toml}"}},
	{Decision: event.Ask, Reason: "It could change the hook or its policy.", Commands: [][]string{{"docket", "trust", "**"}, {"docket", "hook", "uninstall", "**"}}},
}

// Decide applies a policy to a call. The strictest rule that matches wins. home
// is what "~" stands for in a rule.
func Decide(h *config.Hook, call Call, home string) Decision {
	if call.Facts == nil || !h.HasPolicy() {
		return Decision{}
	}
	j := judge{Facts: followLinks(call.Facts), home: home, wary: true}
	for _, verdict := range []event.Verdict{event.Deny, event.Ask} {
		for _, rule := range h.Rules {
			if why := j.catches(rule); rule.Decision == verdict && why != "" {
				return decided(verdict, why, rule.Reason)
			}
		}
	}
	j.wary = false
	for _, rule := range guard {
		if why := j.catches(rule); why != "" && h.Default == event.Deny {
			return decided(event.Deny, why, rule.Reason)
		} else if why != "" {
			return decided(event.Ask, why, rule.Reason)
		}
	}
	for _, rule := range h.Rules {
		if rule.Decision == event.Allow && j.admits(rule) {
			return decided(event.Allow, "a rule covers all that it does", rule.Reason)
		}
	}
	if h.Default == "" || h.Default != event.Allow && call.Facts.Harmless() {
		return Decision{}
	}
	return decided(h.Default, "no rule covers it", "")
}

func decided(verdict event.Verdict, why, reason string) Decision {
	verb := map[event.Verdict]string{event.Allow: "allows", event.Ask: "asks about", event.Deny: "denies"}[verdict]
	return Decision{verdict, strings.TrimSpace(fmt.Sprintf("Docket's hook policy %s this call: %s. %s", verb, plain.Clip(plain.Line(why), maxLineBytes), reason))}
}

type judge struct {
	*shell.Facts
	home string
	// wary takes what is decided at run time for a match.
	wary bool
}

func (j judge) flags() []string {
	if len(j.Unknowns) > 0 {
		return append(j.Flags(), config.FlagUnknown)
	}
	return j.Flags()
}

// catches says why each condition of a deny or ask rule may hold, or returns "".
func (j judge) catches(rule config.HookRule) string {
	var reasons []string
	if len(rule.Commands) > 0 {
		reasons = append(reasons, j.mayRun(&policy.Policy{Commands: rule.Commands}))
	}
	if len(rule.Flags) > 0 {
		held := slices.DeleteFunc(j.flags(), func(flag string) bool { return !slices.Contains(rule.Flags, flag) })
		if len(held) == 0 {
			return ""
		}
		reasons = append(reasons, "it is flagged "+strings.Join(held, ", "))
	}
	if len(rule.Read) > 0 {
		reasons = append(reasons, j.mayTouch(rule.Read, shell.Read))
	}
	if len(rule.Write) > 0 {
		reasons = append(reasons, j.mayTouch(rule.Write, shell.Write, shell.Delete))
	}
	if slices.Contains(reasons, "") {
		return ""
	}
	return strings.Join(reasons, ", and ")
}

// hidden says which part of the text keeps its commands from being listed.
func (j judge) hidden() string {
	for _, u := range j.Unknowns {
		if u.Blocking && j.wary {
			return fmt.Sprintf("%q cannot be checked, since %s; write the commands out plainly", u.Evidence.Snippet, u.Message)
		}
	}
	return ""
}

func (j judge) mayRun(listed *policy.Policy) string {
	for _, stage := range j.Stages {
		if len(stage.Argv) > 0 && (j.wary || stage.Argv[0].Known()) && (listed.MayMatch(stage.Argv) || len(stage.Plain) > 0 && listed.MayMatch(stage.Plain)) {
			return fmt.Sprintf("it runs %q", stage.Evidence.Snippet)
		}
	}
	return j.hidden()
}

func (j judge) mayTouch(patterns []string, kinds ...shell.Kind) string {
	for _, stage := range j.Stages {
		for _, e := range stage.Effects {
			switch {
			case !slices.Contains(kinds, e.Kind):
			case e.Target == "" && j.wary:
				return fmt.Sprintf("%q may %s any path; name the path plainly", stage.Evidence.Snippet, e.Kind)
			case e.Target != "" && slices.ContainsFunc(patterns, func(pattern string) bool { return j.overlaps(pattern, e) }):
				return fmt.Sprintf("it would %s %s", e.Kind, e.Target)
			}
		}
		// Such as "git clean -f" or "git reset --hard", which name no path.
		unlisted := stage.Incomplete && !slices.ContainsFunc(stage.Effects, func(e shell.Effect) bool { return e.Kind == shell.Delete })
		if j.wary && stage.Destructive && unlisted && slices.Contains(kinds, shell.Delete) {
			return fmt.Sprintf("%q may discard any file; name the paths plainly", stage.Evidence.Snippet)
		}
	}
	return j.hidden()
}

// anchored makes a rule's pattern absolute.
func (j judge) anchored(pattern string) string {
	quote := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`).Replace
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		return path.Join(quote(j.home), rest)
	}
	return absolute(quote(j.Root), pattern)
}

func absolute(dir, p string) string {
	if path.IsAbs(p) {
		return path.Clean(p)
	}
	return path.Join(dir, p)
}

// holds reports whether all of an effect's target lies within a pattern.
func (j judge) holds(pattern string, e shell.Effect) bool {
	return doublestar.MatchUnvalidated(path.Join(j.anchored(pattern), "**"), e.Path())
}

// overlaps reports whether some of it may: the target may be a folder above, or a pattern itself.
func (j judge) overlaps(pattern string, e shell.Effect) bool {
	if j.holds(pattern, e) {
		return true
	}
	anchored := j.anchored(pattern)
	fixed, _ := doublestar.SplitPattern(anchored)
	switch {
	case e.Folder:
		return false
	case e.Pattern:
		// What one folder's pattern could match among another's files is judged by names alone.
		own, _ := doublestar.SplitPattern(e.Target)
		_, below := shell.Within(fixed, own)
		return shell.Covers(e.Target, true, anchored) || below && strings.Contains(anchored, "**") && doublestar.MatchUnvalidated(path.Base(e.Target), path.Base(anchored)) ||
			strings.Contains(e.Target, "**") && strings.HasPrefix(fixed, own) && path.Base(anchored) == "**"
	}
	_, above := shell.Within(e.Target, fixed)
	// Listing or searching the whole workspace is too common to count as reading each file.
	return above && (e.Kind != shell.Read || e.Target != j.Root)
}

// admits reports whether an allow rule covers all that the call does.
func (j judge) admits(rule config.HookRule) bool {
	// A rule that names the commands answers for what they do unasked, scripts included.
	named := len(rule.Commands) > 0
	typed := *j.Facts
	typed.Stages = slices.DeleteFunc(slices.Clone(j.Stages), func(s *shell.Stage) bool { return s.Evidence.Source != shell.FromCommand })
	if named && (!slices.ContainsFunc(j.Stages, func(s *shell.Stage) bool { return len(s.Argv) > 0 }) || (&policy.Policy{Commands: rule.Commands}).AllowStages(&typed) != nil) {
		return false
	}
	for _, flag := range j.flags() {
		excused := named && (flag == config.FlagUnknown || flag == "opaque_script") || flag == "outside_workspace"
		if !excused && !slices.Contains(rule.Flags, flag) {
			return false
		}
	}
	// The facts take each cd to succeed. After "cd x; rm y", that is too much to vouch for.
	moved := false
	for _, stage := range j.Stages {
		moved = moved || len(stage.Argv) > 0 && (stage.Argv[0] == "cd" || stage.Argv[0] == "pushd")
		for _, e := range stage.Effects {
			changes := e.Kind == shell.Write || e.Kind == shell.Delete
			if !j.admitsEffect(rule, e) || moved && changes && e.Certainty == shell.Certain && !path.IsAbs(e.Raw) && e.Provenance != shell.Inferred {
				return false
			}
		}
	}
	return true
}

func (j judge) admitsEffect(rule config.HookRule, e shell.Effect) bool {
	named := len(rule.Commands) > 0
	_, inside := shell.Within(j.Root, e.Path())
	listed := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return j.holds(pattern, e) })
	}
	switch {
	case e.Certainty == shell.Unsure:
		return slices.Contains(rule.Flags, config.FlagUnknown)
	case !e.IsTouch():
		return named || e.Kind != shell.Process
	case e.Kind == shell.Read:
		return inside || listed(rule.Read) || slices.Contains(rule.Flags, "outside_workspace")
	case named && inside && e.Provenance == shell.Inferred:
		return true
	}
	// A write to .git can make git run anything, so "**" does not grant it.
	relative, _ := shell.Within(j.Root, e.Path())
	return listed(rule.Write) && !slices.Contains(strings.Split(relative, "/"), ".git")
}
