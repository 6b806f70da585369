package schema

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// stepFormat counts the work of a validation.
	stepFormat = "docket-step"
	// ownID names a schema that has no $id.
	ownID = "https://schema.invalid/root"
	// MaxMatchTime bounds one match of a pattern that needs backtracking.
	MaxMatchTime = time.Second
)

type object = map[string]any

// decode keeps numbers as they were written.
func decode(data []byte) (value any, err error) {
	decoder := stdjson.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}

// eachSubschema visits node and every schema below it, children first.
func eachSubschema(node any, visit func(object)) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			eachSubschema(item, visit)
		}
	case object:
		for _, keyword := range slices.Sorted(maps.Keys(node)) {
			switch keyword {
			case "$defs", "definitions", "properties", "patternProperties", "dependentSchemas", "dependencies":
				members, _ := node[keyword].(object)
				for _, name := range slices.Sorted(maps.Keys(members)) {
					eachSubschema(members[name], visit)
				}
			case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains",
				"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties":
				eachSubschema(node[keyword], visit)
			}
		}
		visit(node)
	}
}

// rewrite returns the schema in the form that the library gets right.
func (v *validator) rewrite(source []byte) ([]byte, error) {
	root, err := decode(source)
	if err != nil {
		return nil, err
	}
	anchorReferences(root)
	eachSubschema(root, func(node object) {
		for _, annotation := range []string{"default", "contentEncoding", "contentMediaType", "contentSchema"} {
			delete(node, annotation)
		}
		node["format"] = stepFormat
		if err == nil {
			err = v.movePattern(node)
		}
		if err == nil {
			err = v.spellOutPatternProperties(node)
		}
	})
	if err != nil {
		return nil, err
	}
	return stdjson.Marshal(root)
}

// anchorReferences makes pointers absolute. The library tries a "#/…" on the
// subschema that holds it before it tries the root.
func anchorReferences(root any) {
	top, _ := root.(object)
	idKeyword := "$id"
	if dialect, _ := top["$schema"].(string); strings.Contains(dialect, "draft-04") {
		idKeyword = "id"
	}
	resources := 0
	eachSubschema(root, func(node object) {
		if _, has := node[idKeyword]; has {
			resources++
		}
	})
	id, named := top[idKeyword].(string)
	if top == nil || resources > 1 || resources == 1 && !named {
		return
	}
	if id = strings.TrimSuffix(id, "#"); !strings.HasPrefix(id, "http") {
		if named {
			return
		}
		id = ownID
	}
	top[idKeyword] = id
	eachSubschema(root, func(node object) {
		if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#/") {
			node["$ref"] = id + ref
		}
	})
}

// plain returns the pattern as RE2, which takes linear time, if it means the same there.
func plain(pattern string) *regexp.Regexp {
	if strings.Contains(pattern, `\s`) || strings.Contains(pattern, `\S`) {
		return nil
	}
	re, _ := regexp.Compile(pattern)
	return re
}

func matcher(pattern string) (func(string) bool, error) {
	if re := plain(pattern); re != nil {
		return re.MatchString, nil
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		// Escapes such as \_ are errors only in Unicode mode.
		if re, err = regexp2.Compile(pattern, regexp2.ECMAScript); err != nil {
			return nil, fmt.Errorf("pattern %q is not a regular expression: %w", pattern, err)
		}
	}
	re.MatchTimeout = MaxMatchTime
	return func(text string) bool {
		matched, err := re.MatchString(text)
		if err != nil {
			panic(abandonment(fmt.Sprintf("pattern %q takes too long on this value", pattern)))
		}
		return matched
	}, nil
}

// movePattern turns a pattern into a format, which may use any engine.
func (v *validator) movePattern(node object) error {
	pattern, has := node["pattern"].(string)
	if !has {
		return nil
	}
	match, err := matcher(pattern)
	if err != nil {
		return err
	}
	format := fmt.Sprintf("docket-pattern-%d", len(v.patterns))
	v.patterns[format], node["format"] = pattern, format
	delete(node, "pattern")
	v.compiler.RegisterFormat(format, func(value any) bool {
		text, isText := value.(string)
		return v.step(nil) && (!isText || match(text))
	})
	return nil
}

func (v *validator) spellOutPatternProperties(node object) error {
	members, _ := node["patternProperties"].(object)
	for i, pattern := range slices.Sorted(maps.Keys(members)) {
		if plain(pattern) != nil {
			continue
		}
		match, err := matcher(pattern)
		if err != nil {
			return err
		}
		// The first alternative matches nothing, and keeps two such keys apart.
		alternatives := []string{fmt.Sprintf(`[^\x00-\x{10FFFF}]%d`, i)}
		for _, name := range v.names {
			if match(name) {
				alternatives = append(alternatives, regexp.QuoteMeta(name))
			}
		}
		members["^(?:"+strings.Join(alternatives, "|")+")$"], v.needsNames = members[pattern], true
		delete(members, pattern)
	}
	return nil
}

// memberNames lists the names used in any object of the value.
func memberNames(value []byte) []string {
	names := map[string]bool{}
	for decoder := jsontext.NewDecoder(bytes.NewReader(value)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return slices.Sorted(maps.Keys(names))
		}
		if kind, count := decoder.StackIndex(decoder.StackDepth()); kind == '{' && count%2 == 1 && token.Kind() == '"' {
			names[token.String()] = true
		}
	}
}
