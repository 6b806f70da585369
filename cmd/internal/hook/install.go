package hook

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Settings are edited as text, so that all else in them stays byte for byte.

// SettingsFile returns the client's file of hooks, from its own folder.
func (c Client) SettingsFile() string {
	if c == Codex {
		return "hooks.json"
	}
	return "settings.json"
}

func (c Client) events() []string {
	events := []string{PromptSubmitted, BeforeTool, AfterTool, TurnEnded, SessionEnded}
	if c == Claude {
		events = append(events, ToolFailed)
	}
	return events
}

// Install returns settings with program registered for each event that lacks Docket.
func Install(settings string, client Client, program string) (string, error) {
	if strings.TrimSpace(strings.TrimPrefix(settings, bom)) == "" {
		settings = "{}\n"
	}
	command, _ := json.Marshal(shellQuoted(program) + " hook " + string(client))
	for _, event := range client.events() {
		timeout := 30
		if client == Codex && event == SessionEnded {
			timeout = 3 // the most that it grants
		}
		for {
			root, err := parseSettings(settings)
			if err != nil {
				return "", err
			}
			if hooks := root.member("hooks"); hooks == nil {
				settings = root.add(settings, `"hooks": {}`)
			} else if groups := hooks.member(event); groups == nil {
				settings = hooks.add(settings, `"`+event+`": []`)
			} else if groups.findOurs(client) == nil {
				settings = groups.add(settings, fmt.Sprintf(`{ "hooks": [{ "type": "command", "command": %s, "timeout": %d }] }`, command, timeout))
			} else {
				break
			}
		}
	}
	return settings, nil
}

// Uninstall returns settings without Docket, or the lists that only Docket was in.
func Uninstall(settings string, client Client) (string, error) {
	for strings.TrimSpace(settings) != "" {
		root, err := parseSettings(settings)
		if err != nil {
			return "", err
		}
		ours := root.member("hooks").findOurs(client)
		if ours == nil {
			break
		}
		for ours.parent != root && (len(ours.parent.children) == 1 || ours.name == "hooks") {
			ours = ours.parent
		}
		settings = ours.remove(settings)
	}
	return settings, nil
}

// A node is a JSON value and its place in the text. A member's place includes its name.
type node struct {
	name, text       string
	kind             jsontext.Kind
	open, end, depth int
	parent           *node
	children         []*node
}

const bom = "\ufeff"

func parseSettings(settings string) (*node, error) {
	// Spaces in place of the mark keep the offsets true.
	if rest, marked := strings.CutPrefix(settings, bom); marked {
		settings = strings.Repeat(" ", len(bom)) + rest
	}
	if err := json.Unmarshal([]byte(settings), new(jsontext.Value)); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+strings.Count(settings[:syntax.ByteOffset], "\n"), syntax.Err)
		}
		return nil, err
	}
	root := parseNode(jsontext.NewDecoder(strings.NewReader(settings)), nil)
	hooks := root.member("hooks")
	if root.kind != '{' || hooks != nil && (hooks.kind != '{' || slices.ContainsFunc(hooks.children, func(n *node) bool { return n.kind != '[' })) {
		return nil, errors.New(`it is not an object whose "hooks" holds a list for each event`)
	}
	return root, nil
}

// parseNode reads JSON that is known to be valid.
func parseNode(d *jsontext.Decoder, parent *node) *node {
	n := &node{parent: parent}
	token, _ := d.ReadToken()
	if parent != nil {
		if n.depth = parent.depth + 1; parent.kind == '{' {
			n.name = token.String()
			token, _ = d.ReadToken()
		}
	}
	if n.kind, n.text, n.open = token.Kind(), token.String(), int(d.InputOffset()); n.kind == '{' || n.kind == '[' {
		for d.PeekKind() != '}' && d.PeekKind() != ']' {
			n.children = append(n.children, parseNode(d, n))
		}
		_, _ = d.ReadToken()
	}
	n.end = int(d.InputOffset())
	return n
}

func (n *node) member(name string) *node {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

// findOurs returns the first handler under n that calls Docket.
func (n *node) findOurs(client Client) *node {
	if n == nil {
		return nil
	}
	if command := n.member("command"); command != nil {
		if program, _, ok := strings.Cut(command.text+" ", " hook "+string(client)+" "); ok && strings.HasPrefix(path.Base(program), "docket") {
			return n
		}
	}
	for _, child := range n.children {
		if found := child.findOurs(client); found != nil {
			return found
		}
	}
	return nil
}

// add puts item last in n, indented as the file is.
func (n *node) add(text, item string) string {
	newline, unit := "\n", "  "
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if _, second, ok := strings.Cut(text, "\n"); ok && strings.TrimLeft(second, " \t") != second {
		unit = second[:len(second)-len(strings.TrimLeft(second, " \t"))]
	}
	line := newline + strings.Repeat(unit, n.depth)
	if len(n.children) == 0 {
		return text[:n.open] + line + unit + item + line + text[n.end-1:]
	}
	last := n.children[len(n.children)-1].end
	return text[:last] + "," + line + unit + item + text[last:]
}

// remove undoes add.
func (n *node) remove(text string) string {
	siblings := n.parent.children
	switch i := slices.Index(siblings, n); {
	case i > 0:
		return text[:siblings[i-1].end] + text[n.end:]
	case len(siblings) > 1:
		return text[:n.parent.open] + text[n.end+strings.Index(text[n.end:], ",")+1:]
	}
	return text[:n.parent.open] + text[n.parent.end-1:]
}
