package document

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An origin is the syntax that made a table or array, which decides what may
// add to it later.
type origin uint8

const (
	inline  origin = iota // key = value: nothing may
	dotted                // a.b = 1: more dotted keys, and headers of tables inside
	implied               // the a of [a.b]: its own header, once
	header                // [a] or [[a]]
)

func (d *Document) parseTOML() {
	d.root = d.newValue(table, -1)
	current := d.root
	var p unstable.Parser
	p.Reset(d.text)
	for len(d.faults) == 0 && p.NextExpression() {
		if expr := p.Expression(); expr.Kind == unstable.KeyValue {
			d.assign(current, expr)
		} else {
			current = d.open(expr)
		}
	}
	if err, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		offset := max(0, cap(d.text)-cap(err.Highlight))
		if cap(err.Highlight) == 0 {
			offset = len(d.text) - 1
		}
		message := err.Message
		// The parser names only the first byte of a longer character.
		r, size := utf8.DecodeRune(d.text[offset:])
		if size > 1 {
			message = strings.Replace(message, fmt.Sprintf("%#U", d.text[offset]), fmt.Sprintf("%#U", r), 1)
		}
		d.report(offset, "not valid TOML: "+message, tomlHint(message, r))
	}
}

func tomlHint(message string, at rune) string {
	switch {
	case strings.ContainsRune("‘’“”„", at):
		return `use straight quotes ("), not typographic ones`
	case at == '\u00a0':
		return "replace the no-break space with an ordinary one"
	case strings.Contains(message, "escape"):
		return `inside "double quotes" write \\ for a backslash, or use 'single quotes'`
	case strings.Contains(message, "array"):
		return "look for a missing comma, quote or bracket on this line or the one above"
	}
	return `write key = "text", key = ["a", "b"] or [table]; text needs quotes, and so does a key with "/" or "."`
}

func (d *Document) newTable(o origin, offset int) *value {
	v := d.newValue(table, offset)
	v.origin = o
	return v
}

// open returns the table that a [header] or [[header]] starts.
func (d *Document) open(expr *unstable.Node) *value {
	parent := d.root
	for keys := expr.Key(); keys.Next() && len(d.faults) == 0; {
		name, offset := string(keys.Node().Data), int(keys.Node().Raw.Offset)
		v := parent.get(name)
		repeated := keys.IsLast() && expr.Kind == unstable.ArrayTable
		if v == nil {
			if v = parent.put(name, d.newTable(implied, offset)); repeated {
				v.kind, v.origin = array, header
			}
		}
		switch {
		case v.origin == inline || keys.IsLast() && repeated != (v.kind == array):
			d.report(offset, fmt.Sprintf("%s is already defined in another form", Key{name}), "write it one way throughout")
		case repeated:
			parent = d.newTable(header, offset)
			v.children = append(v.children, parent)
		case v.kind == array:
			parent = v.children[len(v.children)-1]
		case !keys.IsLast():
			parent = v
		case v.origin == implied:
			parent, v.origin = v, header
		default:
			d.report(offset, fmt.Sprintf("the table %s is defined twice", Key{name}), "merge the two, or write [[double brackets]] for each entry of a list")
		}
	}
	return parent
}

func (d *Document) assign(parent *value, expr *unstable.Node) {
	for keys := expr.Key(); keys.Next() && len(d.faults) == 0; {
		name, offset := string(keys.Node().Data), int(keys.Node().Raw.Offset)
		switch v := parent.get(name); {
		case v == nil && keys.IsLast():
			parent.put(name, d.tomlValue(expr.Value(), offset))
		case v == nil:
			parent = parent.put(name, d.newTable(dotted, offset))
		case v.origin == dotted && !keys.IsLast():
			parent = v
		default:
			d.duplicate(name, offset)
		}
	}
}

func (d *Document) tomlValue(node *unstable.Node, offset int) *value {
	v := d.newValue(date, offset)
	v.text = string(node.Data)
	switch node.Kind {
	case unstable.String:
		v.kind = text
	case unstable.Integer:
		v.kind = integer
	case unstable.Float:
		v.kind = fraction
	case unstable.Bool:
		v.kind = boolean
	case unstable.Array:
		v.kind = array
		for items := node.Children(); items.Next() && len(d.faults) == 0; {
			v.children = append(v.children, d.tomlValue(items.Node(), max(offset, startOf(items.Node()))))
		}
	case unstable.InlineTable:
		v.kind = table
		for pairs := node.Children(); pairs.Next() && len(d.faults) == 0; {
			d.assign(v, pairs.Node())
		}
	}
	return v
}

// startOf stands in for the position that the parser does not give an array.
func startOf(node *unstable.Node) int {
	if node.Kind == unstable.Array && node.Child().Valid() {
		node = node.Child()
	}
	return int(node.Raw.Offset)
}
