package gate

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"example.com/docket/export"
	"example.com/docket/schemas"
	"github.com/kaptinlin/jsonschema"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/crypto/ssh"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustParse(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := ParsePolicy("gate.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func example() string { return string(must(os.ReadFile("../../examples/ci/gate.toml"))) }

func TestAPolicyThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"no_networks = true":                         `:2: unknown key`,
		"checks = ['go', 'test']":                    ":2: checks must be",
		"checks = [[]]":                              ":2: a check is empty",
		"protected = ['!a']":                         ":2: protected takes no exclusion",
		"protected = ['../a']":                       `:2: "../a" goes through`,
		"protected = ['a[']":                         "not a valid pattern",
		"repositories = ['']":                        ":2: a repository is empty",
		"accept_unconfined_from = ['ci.pem']":        ":2: entry 1 of accept_unconfined_from",
		"signers.keys = ['SHA256:short']":            ":2: entry 1 of signers.keys",
		"signers.keys = []":                          "lists 0 distinct keys",
		"signers.threshold = 0":                      ":2: signers.threshold must be at least 1",
		"[approvals]":                                "lists 0 people",
		"[approvals]\n[people.a]":                    "lists 0 people",
		"approvals.from = ['c']" + people:            `:2: "c" is not among the people`,
		"approvals.from = []" + people:               "lists 0 people",
		"approvals.threshold = 3" + people:           "lists 2 people",
		people + "[people.c]\naliases = ['alias']":   "belongs to both",
		people + "[people.c]\nkeys=['" + keyB + "']": "belongs to both",
	} {
		if _, err := ParsePolicy("gate.toml", []byte("version = 1\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %s", text, err, want)
		}
	}
	for _, text := range []string{"", "version = 2"} {
		if _, err := ParsePolicy("gate.toml", []byte(text)); err == nil {
			t.Errorf("%q is taken for a policy", text)
		}
	}
}

func TestAKeyIsTheSameInEachSpelling(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	block := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key))}))
	line := string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key))))
	text := fmt.Sprintf("version = 1\n[signers]\nkeys = [%q, %q, %q]\n", strings.ReplaceAll(block, "\n", "\n  "), line, export.Fingerprint(key))
	if p := mustParse(t, text); len(p.rules.Signers.Keys) != 1 || !key.Equal(p.TrustedKeys()[0]) {
		t.Errorf("keys: %q", p.rules.Signers.Keys)
	}
	for _, bad := range []string{text + "threshold = 2", fmt.Sprintf("version = 1\nsigners.keys = [%q]", block+block)} {
		if _, err := ParsePolicy("gate.toml", []byte(bad)); err == nil {
			t.Errorf("accepted:\n%s", bad)
		}
	}
}

func TestAPolicySavedOnWindowsHasTheSameRules(t *testing.T) {
	clean, saved := mustParse(t, example()), mustParse(t, "\uFEFF"+strings.ReplaceAll(example(), "\n", "\r\n"))
	if !reflect.DeepEqual(clean.rules, saved.rules) {
		t.Errorf("%+v, not %+v", saved.rules, clean.rules)
	}
}

func TestTheSchemaAndTheDocsAgreeWithTheParser(t *testing.T) {
	page, source := string(must(os.ReadFile("../../docs/gate.md"))), must(schemas.Read("gate-policy"))
	compiler := jsonschema.NewCompiler()
	clear(compiler.Loaders)
	schema := must(compiler.Compile(source))
	texts := map[string]bool{example(): true, "version = 1\nsigners.count = 1": false, "version = 1\nmax_age = 3": false, "no_network = true": false}
	for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(page, -1) {
		texts[block[1]] = true
	}
	for text, valid := range texts {
		var tree map[string]any
		if err := toml.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		if _, err := ParsePolicy("gate.toml", []byte(text)); (err == nil) != valid || schema.ValidateJSON(must(json.Marshal(tree))).IsValid() != valid {
			t.Errorf("valid should be %v (parser: %v):\n%s", valid, err, text)
		}
	}
	for _, table := range []any{policyFile{}, signersTable{}, approvalsTable{}, person{}} {
		for field := range reflect.TypeOf(table).Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("key"), ",")
			if !regexp.MustCompile("[`[]"+key+"[]`]").MatchString(page) || !strings.Contains(string(source), `"`+key+`": {`) {
				t.Errorf("the docs or the schema lack %s", key)
			}
		}
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add(example())
	f.Fuzz(func(t *testing.T, text string) {
		x := newTrial()
		var err error
		if x.Policy, err = ParsePolicy("gate.toml", []byte(text)); err != nil {
			return
		}
		if x.Commit.Tree = "another"; x.judge().Passed {
			t.Error("a policy waived the gate's own rule")
		}
	})
}
