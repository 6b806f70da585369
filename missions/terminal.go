package missions

import (
	"regexp"
	"time"

	"example.com/docket/missions/document"
)

// A Terminal says what to do at a command's terminal.
type Terminal struct {
	Script []Action `json:"script,omitempty"`
}

// ToolTerminal gives an agent the tools that drive a terminal. A step has them only if it lists it.
const ToolTerminal = "terminal"

// An Action is one line of a terminal script. Exactly one of its first five fields is set.
type Action struct {
	// WaitFor is a pattern to await in the output since the last input.
	WaitFor string `key:"wait_for" json:"wait_for,omitempty" alias:"expect wait"`
	// Send is a line to type once the program is waiting.
	Send *string `key:"send" json:"send,omitzero"`
	// SendKeys is text to type as it is, and Keys are named keys. Neither waits.
	SendKeys string   `key:"send_keys" json:"send_keys,omitempty"`
	Keys     []string `key:"keys" json:"keys,omitempty"`
	Pause    Span     `key:"pause" json:"pause,omitempty" hint:"write a duration, such as \"500ms\""`
	// Timeout bounds a wait.
	Timeout Span `key:"timeout" json:"timeout,omitempty"`
}

// A Span is a duration as it was written, such as "30s".
type Span string

// Duration returns 0 for an absent one.
func (s Span) Duration() time.Duration {
	d, _ := document.ParseDuration(string(s)) // checked when it was read
	return d
}

// ReadScript reads a file whose "script" is a list of actions.
func ReadScript(name string, data []byte) ([]Action, error) {
	d, err := document.Parse(name, data)
	if err != nil {
		return nil, err
	}
	var file struct {
		Script []Action `key:"script,required" alias:"steps actions" hint:"write script = [{ wait_for = \"Name:\" }, { send = \"Ada\" }]"`
	}
	if d.Decode(&file); d.Err() == nil {
		checkScript(d, document.Key{"script"}, file.Script)
	}
	return file.Script, d.Err()
}

func checkScript(d *document.Document, key document.Key, script []Action) {
	for i, a := range script {
		verbs := 0
		for _, set := range []bool{a.WaitFor != "", a.Send != nil, a.SendKeys != "", len(a.Keys) > 0, a.Pause != ""} {
			if set {
				verbs++
			}
		}
		if verbs != 1 {
			d.Fault(key.With(i), "an action must do one thing", "give it one of wait_for, send, send_keys, keys and pause")
		}
		if _, err := regexp.Compile(a.WaitFor); err != nil {
			d.Fault(key.With(i, "wait_for"), err.Error(), "put a backslash before each character that is meant as itself")
		}
		for j, span := range []Span{a.Pause, a.Timeout} {
			if span != "" && span.Duration() <= 0 {
				d.Fault(key.With(i, []string{"pause", "timeout"}[j]), "this is not a duration: "+document.Show(string(span)), `write a number and a unit, such as "500ms" or "30s"`)
			}
		}
	}
}
