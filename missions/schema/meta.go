package schema

import (
	"fmt"
	"strings"
	"sync"
)

// metaschema describes the keywords of drafts 2019-09 and 2020-12. The library
// carries only the metaschemas of earlier drafts.
const metaschema = `{
"type": ["object", "boolean"],
"$defs": {
  "list": {"type": "array", "minItems": 1, "items": {"$ref": "#"}},
  "names": {"type": "array", "uniqueItems": true, "items": {"type": "string"}},
  "type": {"enum": ["array", "boolean", "integer", "null", "number", "object", "string"]}
},
"properties": {
  "type": {"if": {"type": "array"}, "else": {"$ref": "#/$defs/type"},
    "then": {"minItems": 1, "uniqueItems": true, "items": {"$ref": "#/$defs/type"}}},
  "items": ITEMS,
  "required": {"$ref": "#/$defs/names"},
  "dependentRequired": {"type": "object", "additionalProperties": {"$ref": "#/$defs/names"}},
  "multipleOf": {"type": "number", "exclusiveMinimum": 0}
},
"patternProperties": {
  "^(\\$(id|schema|ref|anchor|dynamicRef|dynamicAnchor|comment)|title|description|pattern|format|contentEncoding|contentMediaType)$": {"type": "string"},
  "^(\\$defs|definitions|properties|patternProperties|dependentSchemas)$": {"type": "object", "additionalProperties": {"$ref": "#"}},
  "^(allOf|anyOf|oneOf|prefixItems)$": {"$ref": "#/$defs/list"},
  "^(not|if|then|else|contains|additionalProperties|propertyNames|unevaluatedItems|unevaluatedProperties|contentSchema)$": {"$ref": "#"},
  "^(maximum|minimum|exclusiveMaximum|exclusiveMinimum)$": {"type": "number"},
  "^(max|min)(Length|Items|Contains|Properties)$": {"type": "integer", "minimum": 0},
  "^(uniqueItems|deprecated|readOnly|writeOnly)$": {"type": "boolean"},
  "^(enum|examples)$": {"type": "array"}
}}`

func metaschemaWith(items string) func() *Schema {
	return sync.OnceValue(func() *Schema { return &Schema{source: []byte(strings.Replace(metaschema, "ITEMS", items, 1))} })
}

var (
	draft2020 = metaschemaWith(`{"$ref": "#"}`)
	draft2019 = metaschemaWith(`{"if": {"type": "array"}, "then": {"$ref": "#/$defs/list"}, "else": {"$ref": "#"}}`)
)

func checkAgainstMetaschema(source []byte) error {
	root, err := decode(source)
	if err != nil {
		return err
	}
	top, _ := root.(object)
	dialect, _ := top["$schema"].(string)
	_, name, _ := strings.Cut(strings.TrimSuffix(dialect, "#"), "://json-schema.org/")
	switch {
	case dialect == "" || name == "draft/2020-12/schema":
		return joined(draft2020().Validate(source))
	case name == "draft/2019-09/schema":
		return joined(draft2019().Validate(source))
	}
	result, err := offlineCompiler().ValidateSchema(source)
	if err != nil {
		return fmt.Errorf("$schema %q is not draft 4, 6, 7, 2019-09 or 2020-12", dialect)
	}
	return joined(explain(result, source, nil))
}
