package document

import "fmt"

type kind uint8

const (
	null kind = iota
	text
	integer
	fraction
	boolean
	date
	array
	table
)

// A value is a node of either format. The libraries' own decoders keep no
// positions and stop at the first fault, and go-toml's takes time quadratic in
// the keys of a table, so only their parsers are used.
type value struct {
	name     string // its key in the table that holds it
	text     string // of a scalar
	children []*value
	index    map[string]*value // of a table too large to search
	offset   int
	kind     kind
	origin   origin
	// Decode sets refused on a value it could not use, and hasStrangers on a
	// table with a key it could not use.
	refused, hasStrangers bool
}

// newValue allocates in batches, and reports the value that passes MaxValues.
func (d *Document) newValue(k kind, offset int) *value {
	if d.values++; d.values == MaxValues+1 {
		d.report(offset, fmt.Sprintf("the file holds more than %d values", MaxValues), "split it")
	}
	if len(d.spare) == 0 {
		d.spare = make([]value, min(64+d.values, 4096))
	}
	v := &d.spare[0]
	d.spare = d.spare[1:]
	v.kind, v.offset = k, offset
	return v
}

func (v *value) get(name string) *value {
	if v.index != nil || v.kind != table {
		return v.index[name]
	}
	for _, child := range v.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (v *value) put(name string, child *value) *value {
	const maxSearched = 16
	child.name = name
	v.children = append(v.children, child)
	if len(v.children) > maxSearched {
		if v.index == nil {
			v.index = map[string]*value{}
		}
		for _, c := range v.children[len(v.index):] {
			v.index[c.name] = c
		}
	}
	return child
}

// find returns the value at key, or else the last one on the way there.
func (v *value) find(key Key) (_ *value, found bool) {
	for _, part := range key {
		var next *value
		switch part := part.(type) {
		case string:
			next = v.get(part)
		case int:
			if v.kind == array && part < len(v.children) {
				next = v.children[part]
			}
		}
		if next == nil || next.kind == null && !next.refused || v.refused {
			return v, false
		}
		v = next
	}
	return v, true
}

func (d *Document) duplicate(name string, offset int) {
	d.report(offset, fmt.Sprintf("%s is set twice", Key{name}), "keep one of the two")
}
