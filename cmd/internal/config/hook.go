package config

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/missions/document"
	"example.com/docket/policy/shell"
	"github.com/bmatcuk/doublestar/v4"
)

// Hook says what an agent's hook decides and records. Its lists add up across
// files, so that a project cannot drop a rule of the user's.
type Hook struct {
	// Default is the verdict on a command or edit that is not harmless and that no rule
	// matches. If it is empty, the hook informs.
	Default event.Verdict `key:"default"`
	Rules   []HookRule    `key:"rules"`
	// Record is true unless set.
	Record *bool `key:"record"`
	// Secrets names variables to redact, and Sensitive paths that hold secrets.
	Secrets   []string `key:"secrets"`
	Sensitive []string `key:"sensitive"`
}

// A HookRule gives a verdict by facts and argv. docs/hooks.md says how it matches.
type HookRule struct {
	Decision event.Verdict `key:"decision,required" alias:"action verdict" hint:"write allow, ask or deny"`
	Commands [][]string    `key:"commands"`
	Flags    []string      `key:"flags"`
	Read     []string      `key:"read"`
	Write    []string      `key:"write"`
	Reason   string        `key:"reason"`
}

// FlagUnknown is the flag of a call about which something could not be proved.
const FlagUnknown = "unknown"

// HasPolicy reports whether the hook decides as well as informs.
func (h *Hook) HasPolicy() bool { return h.Default != "" || len(h.Rules) > 0 }

// setAside empties the lists for the next file, and returns what they held.
func (h *Hook) setAside() Hook {
	earlier := *h
	h.Rules, h.Secrets, h.Sensitive = nil, nil, nil
	return earlier
}

// addTo checks what doc set, and puts the earlier lists back before it.
func (h *Hook) addTo(earlier Hook, doc *document.Document) {
	at := document.Key{"hook"}
	checkVerdict(doc, at.With("default"), h.Default)
	checkPatterns(doc, at.With("sensitive"), h.Sensitive)
	for i, rule := range h.Rules {
		rule.check(doc, at.With("rules", i))
	}
	h.Rules = append(earlier.Rules, h.Rules...)
	h.Secrets = append(earlier.Secrets, h.Secrets...)
	h.Sensitive = append(earlier.Sensitive, h.Sensitive...)
}

func (r HookRule) check(doc *document.Document, at document.Key) {
	checkVerdict(doc, at.With("decision"), r.Decision)
	checkPatterns(doc, at.With("read"), r.Read)
	checkPatterns(doc, at.With("write"), r.Write)
	flags := append(shell.FlagNames[:], FlagUnknown)
	for i, flag := range r.Flags {
		if !slices.Contains(flags, flag) {
			doc.Fault(at.With("flags", i), "there is no flag "+document.Show(flag), "choose among "+strings.Join(flags, ", "))
		}
	}
	for i, entry := range r.Commands {
		if len(entry) == 0 || strings.Contains(entry[0], " ") || slices.Contains(entry[:len(entry)-1], "**") {
			doc.Fault(at.With("commands", i), "this entry can match no command", `give the program and each argument apart, with "**" only last: ["git", "push", "**"]`)
		}
	}
	if r.Decision != event.Allow && len(r.Commands)+len(r.Flags)+len(r.Read)+len(r.Write) == 0 && doc.Sound(at) {
		doc.Fault(at, "this rule has no condition", "give commands, flags, read or write; or set hook.default")
	}
}

func checkVerdict(doc *document.Document, at document.Key, v event.Verdict) {
	if doc.Has(at) && doc.Sound(at) && v != event.Allow && v != event.Ask && v != event.Deny {
		doc.Fault(at, "there is no decision "+document.Show(string(v)), "write allow, ask or deny")
	}
}

func checkPatterns(doc *document.Document, at document.Key, patterns []string) {
	for i, pattern := range patterns {
		if pattern == "" || pattern[0] == '!' || !doublestar.ValidatePattern(pattern) {
			doc.Fault(at.With(i), document.Show(pattern)+" is not a pattern of paths", `write one such as "src/**" or "~/.ssh"; to exclude, add a stricter rule`)
		}
	}
}

// MentionsHook reports whether a file, which may be broken, looks as if it had a [hook] table.
func MentionsHook(data []byte) bool {
	return regexp.MustCompile(`(?m)^\W*hook\b`).Match(data)
}

// HadHook reports whether the file at path had a [hook] table when it was last
// trusted. An edit that removes the table must not pass for having no policy.
func HadHook(home, path string) bool {
	_, err := os.Stat(trustFile(home, path) + hookMark)
	return err == nil
}

const hookMark = ".hook"

func noteHookPolicy(record string, data []byte) error {
	if MentionsHook(data) {
		return os.WriteFile(record+hookMark, nil, 0o600)
	}
	if err := os.Remove(record + hookMark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
