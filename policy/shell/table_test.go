package shell

import (
	"strings"
	"testing"
)

// A deed that does not exist panics, so each entry is tried with each of its options.
func TestEveryEntry(t *testing.T) {
	for name, p := range programs() {
		commands := []string{name, name + " a", name + " a b c", name + ` "$x" $y`, name + ` '' ''`}
		for entry := range strings.FieldsSeq(p.options) {
			if spelling, _, hasDeed := strings.Cut(entry, ":"); hasDeed {
				spelling, _, _ = strings.Cut(strings.TrimRight(spelling, "=?"), "|")
				if spelling[0] == '+' {
					spelling = "-" + spelling[1:2]
				}
				commands = append(commands, name+" "+spelling+" a b")
			}
		}
		for _, command := range commands {
			for _, u := range Analyze(command, Context{Cwd: "/ws"}).Unknowns {
				if strings.HasPrefix(u.Message, "the option") || command == name && strings.HasPrefix(u.Message, "the effects of") {
					t.Errorf("%s: %s", command, u.Message)
				}
			}
		}
	}
}
