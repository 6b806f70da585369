package schema

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

func TestViolations(t *testing.T) {
	for _, c := range []struct{ name, schema, value, want string }{
		{"absolute, escaped and sorted", `{"additionalProperties": {"items": {"type": "string"}}}`, `{"b": [1], "a/~": ["", 2]}`, "/a~1~0/1 /b/0"},
		{"a missing member is told once", `{"required": ["a"], "properties": {"a": {"type": "string"}}}`, `{}`, "/"},
		{"a passing anyOf adds nothing", `{"anyOf": [{"type": "null"}, true], "properties": {"a": false}}`, `{"a": 1}`, "/a"},
		{"a failing if adds nothing", `{"if": {"required": ["x"]}, "else": {"properties": {"a": {"minimum": 2}}}}`, `{"a": 1}`, "/a"},
		{"lookahead", `{"items": {"pattern": "^(?!.*\\.\\.)[^\\u0000-\\u001F]+$"}}`, `["a.b", "a..b", "a\u0007", 5]`, "/1 /2"},
		{"an end is not a line's end", `{"pattern": "^\\S+$"}`, `"a\n"`, "/"},
		{"lookahead in a key", `{"patternProperties": {"^(?!x)": {"type": "integer"}}, "additionalProperties": false}`, `{"a": 1, "b": "", "x": 1}`, "/b /x"},
		{"formats only annotate", `{"items": {"format": "date-time", "contentEncoding": "base64"}, "format": "mine"}`, `["!"]`, ""},
		{"a property named like a keyword", `{"properties": {"pattern": {"const": {"format": "x"}}}}`, `{"pattern": {"format": "x"}}`, ""},
		{"a pointer starts at the root", `{"properties": {"a": {"type": "string"}, "b": {"properties": {"a": {"type": "null"}, "c": {"$ref": "#/properties/a"}}}}}`, `{"b": {"c": ""}}`, ""},
		{"large numbers stay exact", `{"maximum": 9007199254740992}`, `9007199254740993`, "/"},
		{"draft 7", `{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "null"}]}`, `[1]`, "/0"},
	} {
		s, err := Compile([]byte(c.schema))
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		var pointers []string
		violations := s.Validate([]byte(c.value))
		for _, v := range violations {
			pointer, _, _ := strings.Cut(v.String(), ": ")
			pointers = append(pointers, pointer)
		}
		if strings.Join(pointers, " ") != c.want {
			t.Errorf("%s: got %q, want violations at %q", c.name, violations, c.want)
		}
	}
}

func TestBrokenSchemasDoNotCompile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	for schema, says := range map[string]string{
		`{"$ref": "` + server.URL + `"}`:           "leads to nothing",
		`{"$schema": "` + server.URL + `"}`:        "is not draft",
		`{"items": {"$ref": "#/$defs/absent"}}`:    `"#/$defs/absent"`,
		`{"properties": {"a": {"type": "strng"}}}`: "/properties/a/type",
		`{"$defs": {"a": {"required": "name"}}}`:   "/$defs/a/required",
		`{"pattern": "("}`:                         "not a regular expression",
	} {
		if _, err := Compile([]byte(schema)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", schema, err, says)
		}
	}
}

func TestSchemasThatShareAnIDStayApartUnderLoad(t *testing.T) {
	var group sync.WaitGroup
	for _, kind := range []string{"string", "integer"} {
		s, err := Compile([]byte(`{"$id": "https://example.com/s", "patternProperties": {"^a": {"type": "` + kind + `"}}}`))
		if err != nil {
			t.Fatal(err)
		}
		for range 16 {
			group.Go(func() {
				if valid := len(s.Validate([]byte(`{"a": 1}`))) == 0; valid != (kind == "integer") {
					t.Errorf("a number is valid for %s: %v", kind, valid)
				}
			})
		}
	}
	group.Wait()
}

func TestEndlessWorkIsAViolation(t *testing.T) {
	doubling := `{"$ref": "#/$defs/0", "$defs": {"60": true`
	for i := range 60 {
		doubling += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	for schema, says := range map[string]string{doubling + "}}": "too many steps", `{"not": {"pattern": "^(?=a)(a|a?)+\\1b$"}}`: "takes too long"} {
		s, err := Compile([]byte(schema))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Validate([]byte(`"` + strings.Repeat("a", 60) + `cb"`))); !strings.Contains(got, says) {
			t.Errorf("got %s, want %q", got, says)
		}
	}
}

func TestCanonical(t *testing.T) {
	const want = `{"a":"é","b":[1.0]}`
	for _, file := range []string{want, "\ufeff{\"b\": [1.0],\r\n \"a\": \"\\u00e9\"}\r\n", "\xff\xfe" + strings.Join(strings.Split(`{"b":[1.0],"a":"\u00e9"}`, ""), "\x00") + "\x00"} {
		if got, err := Canonical([]byte(file)); string(got) != want {
			t.Errorf("%q gives %s, %v", file, got, err)
		}
	}
	for file, says := range map[string]string{"": "ends too early", "{\"a\": 1,\n\"a\": 2}": "line 2: duplicate", "{} {}": "line 1"} {
		if _, err := Canonical([]byte(file)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives %v", file, err)
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(`{"properties": {"a": {"$ref": "#"}}, "required": ["a"]}`, `{"a": {"b": 1e2}}`)
	f.Add(`{"$ref": "#"}`, `[]`)
	f.Fuzz(func(t *testing.T, schema, file string) {
		value, err := Canonical([]byte(file))
		if err != nil {
			return
		}
		if again, _ := Canonical(value); !bytes.Equal(again, value) {
			t.Fatalf("%q is not its own canonical form", value)
		}
		if s, err := Compile([]byte(schema)); err == nil {
			if first := fmt.Sprint(s.Validate(value)); first != fmt.Sprint(s.Validate(value)) {
				t.Fatal("two validations disagree")
			}
		}
	})
}
