package missions

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// loadManifest finds every schema and instruction file but those named "absent".
func loadManifest(text string) (*Plan, error) {
	return LoadMethodology("m/manifest.toml", func(name string) ([]byte, error) {
		switch {
		case name == "m/manifest.toml":
			return []byte(text), nil
		case strings.Contains(name, "absent"):
			return nil, fs.ErrNotExist
		case strings.Contains(name, "broken"):
			return []byte(`{"type": "thing"}`), nil
		}
		return []byte("\ufeff{}\r\n"), nil
	})
}

func manifest(types string, protocols ...string) string {
	text := "name = 'm'\nartifact_types = ["
	for name := range strings.FieldsSeq(types) {
		text += fmt.Sprintf("{name = %q},", name)
	}
	text += "]\nprotocols = [\n"
	for _, protocol := range protocols {
		name, keys, _ := strings.Cut(protocol, " ")
		text += fmt.Sprintf("{name = %q, trigger = {type = 'all_of'}, %s},\n", name, keys)
	}
	return text + "]\n"
}

func TestManifestFaultsNameTheLineAndTheOffender(t *testing.T) {
	for text, want := range map[string]string{
		manifest("absent"):                       "manifest.toml:2: m/schemas/absent.schema.json",
		manifest("a", "absent scoped = true"):    "manifest.toml:4: m/protocols/absent/PROTOCOL.md",
		manifest("a a"):                          `"a" is declared twice`,
		manifest("a/b"):                          `"a/b" has an unusable name`,
		manifest("a", "p produces = ['a', 'a']"): "produces a type twice",
		manifest("a", "p required_output_choices = [{name = 'c', members = ['a']}]"):        "fewer than two",
		"name = 'm'\nprotocols = []\n[[artifact_types]]\nname = 'a'\nschema = 'other.json'": `:5: artifact type "a" has the unknown key "schema"`,
	} {
		if _, err := loadManifest(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q from:\n%s", err, want, text)
		}
	}
}

func TestWhatRunaLoadsGivesOnlyWarnings(t *testing.T) {
	plan, err := loadManifest(manifest("a b c d broken",
		"p requires = ['a'], produces = ['b']", "q requires = ['b'], produces = ['a']",
		"r requires = ['c'], produces = ['d']", "s requires = ['d'], produces = ['c']",
		"t require = ['a'], accepts = ['brokn'], owner = 'me'"))
	if err != nil {
		t.Fatal(err)
	}
	got := plan.ContractWarnings()
	for _, want := range []string{`did you mean "requires"`, "broken.schema.json is broken", `did you mean "broken"`, "p, q require", "r, s require"} {
		if len(got) != 5 || !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
	if text := plan.Steps[0].Agent.Instructions; text != "{}\n" {
		t.Errorf("the instructions are %q", text)
	}
}

func TestOrderIsRunas(t *testing.T) {
	for want, protocols := range map[string][]string{
		"r q p": {"p scoped = false", "q scoped = false", "r scoped = false"},
		"p r q": {"p produces = ['a']", "q requires = ['a']", "r accepts = ['a']"},
		"p q":   {"p may_produce = ['a']", "q requires = ['a']"},
		"q p":   {"p requires = ['a'], produces = ['b']", "q accepts = ['b'], produces = ['a']"},
		"r p q": {"p requires = ['a'], produces = ['b']", "q requires = ['b'], produces = ['a']", "r requires = ['a']", "s scoped = true"},
	} {
		plan, err := loadManifest(manifest("a b", protocols...))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, i := range plan.Order(false).Steps {
			got = append(got, plan.Steps[i].Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q run as %v, want %s", protocols, got, want)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(manifest("a b", "p requires = ['a'], required_output_choices = [{name = 'c', members = ['a', 'b']}]"))
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := loadManifest(text); err == nil && len(plan.Order(false).Steps)+len(plan.Order(true).Steps) != len(plan.Steps) {
			t.Fatal("a protocol is missing from the order")
		}
	})
}
