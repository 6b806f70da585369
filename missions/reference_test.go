package missions

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kaptinlin/jsonschema"
	"github.com/pelletier/go-toml/v2"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
	"example.com/docket/schemas"
)

func readSchema(t *testing.T, name string) []byte {
	t.Helper()
	data, err := schemas.Read(name)
	if err != nil || !slices.Contains(schemas.Names(), name) {
		t.Fatalf("%s is not among %q: %v", name, schemas.Names(), err)
	}
	return data
}

// fitsSchema validates a mission of either format, offline.
func fitsSchema(t *testing.T, text string) bool {
	t.Helper()
	name, data := "relay-mission", []byte(text)
	if !strings.HasPrefix(text, "{") {
		var tree map[string]any
		if err := toml.Unmarshal(data, &tree); err != nil {
			t.Fatal(err)
		}
		name = "mission"
		data, _ = json.Marshal(tree)
	}
	compiler := jsonschema.NewCompiler()
	clear(compiler.Loaders)
	schema, err := compiler.Compile(readSchema(t, name))
	if err != nil || len(schema.UnresolvedReferenceURIs()) > 0 {
		t.Fatalf("compile %s: %v", name, err)
	}
	return schema.ValidateJSON(data).IsValid()
}

func TestSchemasAgreeWithTheLoaders(t *testing.T) {
	for text, valid := range map[string]bool{
		everyKey: true, fullRelay: true, manySteps(2): true,
		head:                                  false,
		manySteps(1) + "timeout = 30":         false,
		manySteps(1) + "approval = 'Ok?'":     false,
		manySteps(1) + "expires = '1h'":       false,
		manySteps(1) + "colour = 'red'":       false,
		manySteps(1) + "network = ['a.com/']": false,
		relay(`"allow_writes": true,`, ""):    false,
		relay("", `{"type": "run_command"}`):  false,
	} {
		if _, err := Parse("m", []byte(text)); (err == nil) != valid || fitsSchema(t, text) != valid {
			t.Errorf("valid should be %v (loader: %v):\n%s", valid, err, text)
		}
	}
}

// loaderKeys adds the dotted name of each key that a loader's type takes.
func loaderKeys(keys map[string]bool, prefix string, t reflect.Type) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("key"), ","); name != "" && f.Type != reflect.TypeFor[document.Unsupported]() {
			keys[prefix+name] = true
			if name != "conditions" { // a trigger holds triggers
				loaderKeys(keys, prefix+name+".", f.Type)
			}
		}
	}
}

type schemaNode struct {
	Ref        string                 `json:"$ref"`
	Defs       map[string]*schemaNode `json:"$defs"`
	Properties map[string]*schemaNode `json:"properties"`
	Items      *schemaNode            `json:"items"`
}

func (root *schemaNode) keys(keys map[string]bool, prefix string, n *schemaNode) {
	if n == nil {
		return
	}
	root.keys(keys, prefix, root.Defs[strings.TrimPrefix(n.Ref, "#/$defs/")])
	root.keys(keys, prefix, n.Items)
	for name, property := range n.Properties {
		keys[prefix+name] = true
		if name != "conditions" {
			root.keys(keys, prefix+name+".", property)
		}
	}
}

func TestSchemasHaveTheLoadersKeys(t *testing.T) {
	stepsOnly := regexp.MustCompile(`^(setup|checks)\.(after|terminal|write|approval|approvers|expires|read_only|scoped|req|accepts|produces|may_produce|trigger|agent|prompt|model|role|tools|delegates|may_ask)`)
	for name, file := range map[string]reflect.Type{"mission": reflect.TypeFor[missionFile](), "relay-mission": reflect.TypeFor[relayFile]()} {
		var root schemaNode
		if err := json.Unmarshal(readSchema(t, name), &root); err != nil {
			t.Fatal(err)
		}
		got, want := map[string]bool{}, map[string]bool{}
		root.keys(got, "", &root)
		loaderKeys(want, "", file)
		maps.DeleteFunc(want, func(key string, _ bool) bool { return stepsOnly.MatchString(key) })
		if !maps.Equal(got, want) {
			t.Errorf("%s has %q, the loader %q", name, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../docs/missions.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestReferenceExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```(toml|json)\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	if len(examples) < 2 {
		t.Fatal("the examples are gone")
	}
	for _, example := range examples {
		if p := mustParse(t, "example."+example[1], example[2]); p.Warnings() != nil || !fitsSchema(t, example[2]) {
			t.Errorf("the %s example breaks its schema, or warns: %q", example[1], p.Warnings())
		}
	}
}

func TestReferenceNamesEveryKey(t *testing.T) {
	keys, page := map[string]bool{}, reference(t)
	loaderKeys(keys, "", reflect.TypeFor[missionFile]())
	for key := range keys {
		if name := key[strings.LastIndex(key, ".")+1:]; !regexp.MustCompile("[`[]" + name + "[]`]| " + name + " = ").MatchString(page) {
			t.Errorf("%s is not documented", key)
		}
	}
}

func TestReferenceMatchingTablesHold(t *testing.T) {
	commands, paths, _ := strings.Cut(reference(t), "### Matching paths")
	row := regexp.MustCompile("(?m)^\\| `(\\[\".*?\\])` \\| `(.*)` \\| `(.*)` \\|$")
	for section, allows := range map[string]func(list []string, subject string) bool{
		commands: func(list []string, line string) bool {
			return (&policy.Policy{Commands: [][]string{list}}).AllowCommand(strings.Fields(line)) == nil
		},
		paths: func(list []string, path string) bool { return (&policy.Policy{Write: list}).AllowWrite(path) == nil },
	} {
		rows := row.FindAllStringSubmatch(section, -1)
		if len(rows) == 0 {
			t.Error("a table is gone")
		}
		for _, cells := range rows {
			var list []string
			if err := json.Unmarshal([]byte(cells[1]), &list); err != nil {
				t.Fatal(err)
			}
			for column, want := range []bool{true, false} {
				for subject := range strings.SplitSeq(cells[2+column], "`, `") {
					if allows(list, subject) != want {
						t.Errorf("%s on %s: allowed should be %v", cells[1], subject, want)
					}
				}
			}
		}
	}
}
