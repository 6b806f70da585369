package event

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/docket/schemas"
)

type schema struct {
	Ref        string             `json:"$ref"`
	Defs       map[string]*schema `json:"$defs"`
	Properties map[string]*schema
	Required   []string
	Items      *schema
	Enum       []string
	OneOf      []*schema
	Const      any
}

// jsonFields returns the types of a struct's keys, and the keys that are always written.
func jsonFields(t reflect.Type) (fields map[string]reflect.Type, always []string) {
	fields = map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			if fields[name] = f.Type; options == "" {
				always = append(always, name)
			}
		}
	}
	return fields, always
}

func compare(t *testing.T, root, s *schema, goType reflect.Type, at string) {
	if s.Ref != "" {
		name, property, _ := strings.Cut(strings.TrimPrefix(s.Ref, "#/$defs/"), "/properties/")
		if s = root.Defs[name]; property != "" {
			s = s.Properties[property]
		}
	}
	// A trigger holds triggers, and a schema is any JSON.
	if strings.HasSuffix(at, "/conditions") || strings.HasSuffix(at, "schema") {
		return
	}
	switch goType.Kind() {
	case reflect.Pointer:
		compare(t, root, s, goType.Elem(), at)
	case reflect.Slice:
		compare(t, root, s.Items, goType.Elem(), at)
	case reflect.Struct:
		fields, always := jsonFields(goType)
		want := slices.Sorted(maps.Keys(fields))
		if !slices.Equal(slices.Sorted(maps.Keys(s.Properties)), want) || !slices.Equal(s.Required, always) {
			t.Errorf("%s: event.schema.json should have the keys %v, and require %v", at, want, always)
			return
		}
		for name, field := range fields {
			compare(t, root, s.Properties[name], field, at+"/"+name)
		}
	}
}

func TestSchemaAndManualHaveEveryTypeAndKey(t *testing.T) {
	var root schema
	data, err := schemas.Read("event")
	if err == nil {
		err = json.Unmarshal(data, &root)
	}
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/evidence.md")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(root.Properties["type"].Enum, Types()) || len(root.OneOf) != len(Types()) {
		t.Fatalf("event.schema.json should list, in type and in oneOf: %v", Types())
	}
	for i, name := range Types() {
		if choice := root.OneOf[i].Properties; choice["type"].Const != name {
			t.Errorf("oneOf/%d is not %s", i, name)
		} else {
			compare(t, &root, choice["data"], reflect.TypeOf(factories[name]()), name)
		}
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/evidence.md lacks %s", name)
		}
	}
}
