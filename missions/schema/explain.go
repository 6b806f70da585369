package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kaptinlin/jsonschema"
)

const maxMessageBytes = 300

// explain turns the library's tree of results, whose order varies and whose
// locations are relative, into sorted violations with absolute pointers.
func explain(result *jsonschema.EvaluationResult, value []byte, patterns map[string]string) []Violation {
	if result.Valid {
		return nil
	}
	root, _ := decode(value)
	e := explainer{patterns: patterns}
	e.walk(result, "", root)
	slices.SortFunc(e.found, func(a, b Violation) int {
		return cmp.Or(cmp.Compare(a.Pointer, b.Pointer), cmp.Compare(a.Message, b.Message))
	})
	if len(e.found) == 0 {
		return []Violation{{Message: "the value does not match the schema"}}
	}
	return slices.Compact(e.found)
}

type explainer struct {
	patterns map[string]string
	found    []Violation
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (e *explainer) walk(result *jsonschema.EvaluationResult, pointer string, value any) {
	for keyword, err := range result.Errors {
		switch keyword {
		case "$ref", "$dynamicRef", "allOf", "then", "else", "properties", "additionalProperties", "dependentSchemas",
			"items", "prefixItems", "propertyNames":
			// These only say that one of the details failed.
		default:
			e.found = append(e.found, Violation{pointer, e.message(err)})
		}
	}
	for _, detail := range result.Details {
		keyword, _, _ := strings.Cut(strings.TrimPrefix(detail.EvaluationPath, "/"), "/")
		if detail.Valid || slices.Contains([]string{"if", "not", "contains", "anyOf", "oneOf"}, keyword) {
			continue
		}
		name, descends := strings.CutPrefix(detail.InstanceLocation, "/")
		if !descends || keyword == "dependentSchemas" {
			e.walk(detail, pointer, value)
		} else if child, has := member(value, name); has {
			// The library also tries a missing required member, as null.
			e.walk(detail, pointer+"/"+pointerEscaper.Replace(name), child)
		}
	}
}

func member(value any, name string) (child any, has bool) {
	if items, isArray := value.([]any); isArray {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(items) {
			return items[i], true
		}
	}
	members, _ := value.(object)
	child, has = members[name]
	return child, has
}

func (e *explainer) message(err *jsonschema.EvaluationError) string {
	text := err.Error()
	format, _ := err.Params["format"].(string)
	if pattern, isPattern := e.patterns[format]; isPattern {
		text = fmt.Sprintf("value does not match the pattern %s", pattern)
	} else if err.Code == "false_schema_mismatch" {
		text = "the schema allows no such member"
	}
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "..."
	}
	first, size := utf8.DecodeRuneInString(text)
	return strings.ToLower(string(first)) + text[size:]
}
