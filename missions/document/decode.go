package document

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/docket/policy"
)

// MaxDuration is the longest duration that a file may give.
const MaxDuration = 366 * 24 * time.Hour

// Argv is a command: a list of strings, with advice for those who write one string.
type Argv []string

// Unsupported is the type of a key that is reserved for a later version.
type Unsupported struct{}

// Decode fills the struct that target points to, and records a fault for each
// key or value that does not fit. Keys match exactly. Field tags:
//
//	key:"name"       the key; ",required" may follow
//	alias:"a b"      what people write instead, for the hint
//	hint:"…"         the next move when the value is wrong or missing
//
// Fields may be strings, booleans, integers, time.Duration ("30s", "7d"), Argv,
// Unsupported, and structs, slices, maps and pointers of those. An absent key
// leaves its field as it was; an empty array gives an empty, non-nil slice.
func (d *Document) Decode(target any) {
	out := reflect.ValueOf(target).Elem()
	dec := decoder{Document: d, top: out.Type(), layouts: map[reflect.Type]layout{}}
	dec.decode(d.root, out, "")
}

type decoder struct {
	*Document
	top     reflect.Type
	layouts map[reflect.Type]layout
	path    []string
}

type field struct {
	key, hint string
	aliases   []string
	index     []int
	typ       reflect.Type
	required  bool
}

type layout []field

func layoutOf(t reflect.Type) (fields layout) {
	for _, f := range reflect.VisibleFields(t) {
		if key, required := strings.CutSuffix(f.Tag.Get("key"), ",required"); key != "" {
			fields = append(fields, field{key, f.Tag.Get("hint"), strings.Fields(f.Tag.Get("alias")), f.Index, f.Type, required})
		}
	}
	return fields
}

func (l layout) find(key string) *field {
	for i := range l {
		if l[i].key == key {
			return &l[i]
		}
	}
	return nil
}

// subject names the value being decoded or, given a name, that key of it.
func (dec *decoder) subject(name ...string) string {
	var key Key
	for _, part := range slices.Concat(dec.path, name) {
		key = append(key, part)
	}
	return cmp.Or(key.String(), "the file")
}

func (dec *decoder) refuse(v *value, message, hint string) {
	v.refused = true
	dec.report(v.offset, dec.subject()+" "+message, hint)
}

func (dec *decoder) decode(v *value, out reflect.Value, hint string) {
	if dec.full() {
		return
	}
	t := out.Type()
	if t.Kind() == reflect.Pointer {
		out.Set(reflect.New(t.Elem()))
		dec.decode(v, out.Elem(), hint)
		return
	}
	if v.kind != kindFor(t) || t == reflect.TypeFor[[]Argv]() && allText(v) {
		want, advice := dec.expected(v, t)
		dec.refuse(v, fmt.Sprintf("must be %s, not %s", want, dec.describe(v)), cmp.Or(hint, advice))
		return
	}
	switch t.Kind() {
	case reflect.String:
		out.SetString(v.text)
	case reflect.Bool:
		out.SetBool(v.text == "true")
	case reflect.Struct:
		dec.decodeStruct(v, out)
	case reflect.Slice:
		out.Set(reflect.MakeSlice(t, len(v.children), len(v.children)))
		for i, item := range v.children {
			dec.decode(item, out.Index(i), hint)
			v.refused = v.refused || item.refused && t.Elem().Kind() != reflect.Struct
		}
	case reflect.Map:
		out.Set(reflect.MakeMap(t))
		for _, entry := range v.children {
			element := reflect.New(t.Elem()).Elem()
			dec.decodeMember(entry, element, hint)
			out.SetMapIndex(reflect.ValueOf(entry.name), element)
		}
	default:
		dec.decodeNumber(v, out)
	}
}

func (dec *decoder) decodeMember(v *value, out reflect.Value, hint string) {
	dec.path = append(dec.path, v.name)
	dec.decode(v, out, hint)
	dec.path = dec.path[:len(dec.path)-1]
}

func kindFor(t reflect.Type) kind {
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Slice:
		return array
	case reflect.Struct, reflect.Map:
		return table
	}
	if t == reflect.TypeFor[time.Duration]() {
		return text
	}
	return integer
}

func (dec *decoder) decodeNumber(v *value, out reflect.Value) {
	if v.kind == integer {
		n, err := strconv.ParseInt(v.text, 0, out.Type().Bits())
		if err != nil {
			dec.refuse(v, "is out of range", "write a smaller number")
			return
		}
		out.SetInt(n)
		return
	}
	switch span, err := ParseDuration(v.text); {
	case err != nil:
		dec.refuse(v, "is not a duration: "+Show(v.text), `write a number and a unit (ms, s, m, h or d), such as "30s" or "1h30m"`)
	case span < time.Millisecond || span > MaxDuration:
		dec.refuse(v, "is out of range: "+Show(v.text), `write a duration from "1ms" to "366d", or leave it out`)
	default:
		out.SetInt(int64(span))
	}
}

// ParseDuration adds days to the units of time.ParseDuration.
func ParseDuration(s string) (time.Duration, error) {
	days, rest, found := strings.Cut(s, "d")
	if !found {
		return time.ParseDuration(s)
	}
	if strings.Trim(days, "0123456789.") != "" || strings.ContainsAny(rest, "+-") {
		return 0, strconv.ErrSyntax
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil {
		return 0, err
	}
	more, err := time.ParseDuration(cmp.Or(rest, "0"))
	return 24*min(hours, MaxDuration) + min(more, 2*MaxDuration), err
}

func (dec *decoder) decodeStruct(v *value, out reflect.Value) {
	fields, known := dec.layouts[out.Type()]
	if !known {
		fields = layoutOf(out.Type())
		dec.layouts[out.Type()] = fields
	}
	for _, member := range v.children {
		switch f := fields.find(member.name); {
		case dec.full():
			return
		case f == nil:
			dec.unknownKey(v, member, fields)
		case f.typ == reflect.TypeFor[Unsupported]():
			v.hasStrangers = true
			dec.report(member.offset, dec.subject(member.name)+" is not supported by this version of Docket", cmp.Or(f.hint, "remove it"))
		case member.kind != null:
			dec.decodeMember(member, out.FieldByIndex(f.index), f.hint)
		}
	}
	misspelt := v.hasStrangers
	for i := range fields {
		if f := &fields[i]; f.required && !misspelt {
			if member := v.get(f.key); member == nil || member.kind == null {
				v.hasStrangers = true
				dec.report(v.offset, dec.subject(f.key)+" is missing", cmp.Or(f.hint, "add it"))
			}
		}
	}
}

func (dec *decoder) unknownKey(parent, member *value, fields layout) {
	var keys []string
	for _, f := range fields {
		if f.typ != reflect.TypeFor[Unsupported]() {
			keys = append(keys, f.key)
		}
	}
	nearest, edits := Nearest(strings.ReplaceAll(member.name, "-", "_"), keys)
	if (dec.IgnoreUnknown || dec.WarnOfUnknown) && edits > 0 && (edits > 1+len(nearest)/8 || len(nearest) < 4 || parent.get(nearest) != nil) {
		return
	}
	if i := slices.IndexFunc(fields, func(f field) bool { return slices.Contains(f.aliases, member.name) }); i >= 0 {
		nearest, edits = fields[i].key, 0
	}
	hint := fmt.Sprintf("did you mean %q?", nearest)
	if home := dec.home(member.name); home != "" && edits > 0 && !dec.JSON {
		hint = fmt.Sprintf("%s belongs %s", member.name, home)
	} else if edits > (len(nearest)+1)/2 {
		hint = "the keys here are " + strings.Join(keys, ", ")
	}
	place := ""
	if len(dec.path) > 0 {
		place = " in " + dec.subject()
	}
	dec.report(member.offset, fmt.Sprintf("unknown key %s%s (nearest: %q)", Show(member.name), place, nearest), hint)
	if last := len(dec.faults) - 1; dec.WarnOfUnknown {
		dec.faults, dec.Warnings = dec.faults[:last], append(dec.Warnings, dec.faults[last])
	} else {
		parent.hasStrangers = true
	}
}

// home says where in the file a misplaced key is known.
func (dec *decoder) home(key string) string {
	top := layoutOf(dec.top)
	if top.find(key) != nil {
		return "at the top of the file, above the first [table]"
	}
	for _, f := range top {
		switch t := f.typ; {
		case t.Kind() == reflect.Struct && layoutOf(t).find(key) != nil:
			return "under [" + f.key + "]"
		case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct && layoutOf(t.Elem()).find(key) != nil:
			return "under [[" + f.key + "]]"
		}
	}
	return ""
}

func allText(v *value) bool {
	return len(v.children) > 0 && !slices.ContainsFunc(v.children, func(item *value) bool { return item.kind != text })
}

func (dec *decoder) tableWord() string {
	if dec.JSON {
		return "an object"
	}
	return "a table"
}

func (dec *decoder) describe(v *value) string {
	switch v.kind {
	case null:
		return "null"
	case text:
		return "the text " + Show(v.text)
	case array:
		if allText(v) {
			return "a list of strings"
		}
		return "a list"
	case table:
		return dec.tableWord()
	}
	return v.text[:min(len(v.text), maxShown)]
}

// expected says what t takes and, where it can, how to write v as that.
func (dec *decoder) expected(v *value, t reflect.Type) (want, hint string) {
	short := v.text[:min(len(v.text), maxShown)]
	switch t {
	case reflect.TypeFor[time.Duration]():
		if v.kind != integer && v.kind != fraction {
			short = "30"
		}
		return "a duration in quotes", fmt.Sprintf(`write "%ss" for seconds; the units are ms, s, m, h and d`, short)
	case reflect.TypeFor[Argv]():
		return "a list of arguments", "no shell splits a command, so write " + policy.Entry(split(cmp.Or(v.text, "make test")))
	case reflect.TypeFor[[]Argv]():
		return "a list of commands, each a list of arguments", "write " + commandList(v)
	}
	switch kindFor(t) {
	case text:
		if v.kind == array || v.kind == table || v.kind == null {
			return "text in quotes", "write one string"
		}
		return "text in quotes", fmt.Sprintf("write %q", short)
	case boolean:
		return "true or false", "write true or false, without quotes"
	case integer:
		return "a whole number", "write digits alone, without quotes or a unit"
	case table:
		if dec.JSON {
			return "an object", `write {"key": value}`
		}
		return "a table", fmt.Sprintf("write [%s], in single brackets, with its keys on the lines below", dec.subject())
	}
	switch {
	case t.Elem().Kind() == reflect.Struct && !dec.JSON:
		return "a list of tables", fmt.Sprintf("start each entry with [[%s]], in double brackets", dec.subject())
	case t.Elem().Kind() == reflect.String && v.kind == text:
		return "a list", "write " + policy.Entry([]string{short})
	}
	return "a list", "put the entries in square brackets"
}

// split guesses the arguments of a command line, for a hint.
func split(line string) []string {
	if strings.ContainsAny(line, "|&;<>$`'\"\n") {
		return []string{"sh", "-c", line}
	}
	return strings.Fields(line)
}

// commandList rewrites "go test", ["go", "test"] or ["go test", "make"].
func commandList(v *value) string {
	lines := []string{cmp.Or(v.text, "make test")}
	if v.kind == array {
		lines = nil
		for _, item := range v.children {
			lines = append(lines, item.text)
		}
		if !strings.Contains(strings.Join(lines, ""), " ") {
			return "[" + policy.Entry(lines) + "]"
		}
	}
	for i, line := range lines {
		lines[i] = policy.Entry(split(line))
	}
	return "[" + strings.Join(lines, ", ") + "]"
}
