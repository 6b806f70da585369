package terminal

import (
	"regexp"
	"strings"
	"sync"
)

var prompts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[\[(]y(es)?/no?(/\S+)?[\])][:?]?$|\b(password|passphrase)\b.*:$|\b(select|choice|confirm):$|^\? \w|^[➜❯›]|` +
		`^\S+@\S+.*[$#%]$|^[\w.-]*(>{1,3}|[$#%]|=[>#])$|^\.\.\.>?$|^\((pdb|gdb|lldb)\)$|^(do|would|are) you .*\?$`)
})

// LooksLikePrompt guesses whether the last line of clean text asks for input.
func LooksLikePrompt(text string) bool {
	line := LastLine(text)
	if len(line) > 300 || strings.ContainsAny(line, "{};") || strings.Contains(line, `("`) || strings.Trim(line, "0123456789.") == "%" && line != "%" {
		return false // code, or a progress figure
	}
	return prompts().MatchString(line)
}

// LastLine returns the last line that is not blank, trimmed.
func LastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

// queries finds what a terminal would answer. Replayed, they would type at the program.
var queries = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[?>=]?[0-9;]*([cn]|\$p)|\x1b\[>0?q|\x1b\[\?u|\x1b\[1[4689]t|\x1b\][0-9;]*\?(\x07|\x1b\\)|\x1bP[+$]q[^\x1b]*\x1b\\`)
})

var controlKeys = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b(\[[0-9;]*[A-Z~]|O[A-Z])|[\x00-\x1f\x7f]`) })

// Typed returns input without its control and cursor keys.
func Typed(input string) string { return controlKeys().ReplaceAllString(input, "") }
