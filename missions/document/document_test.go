package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// sameTree compares tables, arrays and strings with a library's decoding.
func sameTree(v *value, want any) bool {
	same := true
	switch want := want.(type) {
	case map[string]any:
		for name, member := range want {
			same = same && v.get(name) != nil && sameTree(v.get(name), member)
		}
		return same && v.kind == table && len(v.children) == len(want)
	case []any:
		for i, item := range want {
			same = same && i < len(v.children) && sameTree(v.children[i], item)
		}
		return same && v.kind == array && len(v.children) == len(want)
	case string:
		return v.kind == text && v.text == want
	}
	return v.kind != text && v.kind != array && v.kind != table
}

// hasUncheckedScalar finds the values whose range only Decode judges.
func hasUncheckedScalar(v *value) bool {
	found := v.kind == date || v.kind == fraction || v.kind == integer && len(v.text) > 15
	for _, child := range v.children {
		found = found || hasUncheckedScalar(child)
	}
	return found
}

func FuzzTOMLAgreesWithTheLibrary(f *testing.F) {
	lines := []string{"a = 1", "a.b = 'x'", "a = {b = [[], 2]}", "a = [{b = 1}]", "b.c = 2", "b = 010", "[a]", "[a.b]", "[a.b.c]", "[[a]]", "[[a.b]]"}
	for _, first := range lines {
		for _, second := range lines {
			for _, third := range lines {
				f.Add(first + "\n" + second + "\n" + third)
			}
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		if strings.ContainsAny(source, "\r\ufeff\ufffd") {
			return
		}
		var want map[string]any
		wantErr := toml.Unmarshal([]byte(source), &want)
		doc, err := Parse("f.toml", []byte(source))
		switch {
		case err == nil && (doc.JSON || hasUncheckedScalar(doc.root)):
		case (err == nil) != (wantErr == nil):
			t.Fatalf("%q: got %v, the library %v", source, err, wantErr)
		case err == nil && !sameTree(doc.root, want):
			t.Fatalf("%q differs from %v", source, want)
		}
	})
}

func FuzzJSONAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,"\u00e9",null,{"b":true}]}`, `{"a":1,}`, `{"a":1}}`, `{"a"`, `[`, ``, "0\f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		doc, err := Parse("f.json", []byte(source))
		if err != nil || strings.ContainsAny(source, "\ufeff\ufffd") || hasUncheckedScalar(doc.root) {
			return
		}
		var want any
		if err := json.Unmarshal([]byte(source), &want); err != nil || !sameTree(doc.root, want) {
			t.Fatalf("%q differs from %v, %v", source, want, err)
		}
	})
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour,
		"30": 0, "0s": 0, "-1d": 0, "1d-1h": 0, "1h1d": 0, "367d": 0, "106752d": 0, "d": 0, "2 days": 0,
	} {
		var got struct {
			Wait time.Duration `key:"wait"`
		}
		doc, err := Parse("f.toml", fmt.Appendf(nil, "wait = %q", text))
		if err != nil {
			t.Fatal(err)
		}
		if doc.Decode(&got); got.Wait != want || (doc.Err() == nil) != (want != 0) {
			t.Errorf("%s: %v, %v", text, got.Wait, doc.Err())
		}
	}
}

func TestLargeTablesAreIndexed(t *testing.T) {
	var source strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&source, "k%d = 1\n", i)
	}
	if _, err := Parse("f.toml", []byte(source.String()+"k3 = 2")); err == nil || err.Error() != "f.toml:100001: k3 is set twice" {
		t.Error(err)
	}
}

func TestReadKeepsTheCause(t *testing.T) {
	if _, err := Read(fstest.MapFS{}, "absent.toml"); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "absent.toml: ") {
		t.Error(err)
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"tiemout": "timeout 1", "NAME": "name 0", "runs": "run 1", "": "run 3"} {
		if nearest, edits := Nearest(word, []string{"name", "run", "timeout"}); fmt.Sprint(nearest, " ", edits) != want {
			t.Errorf("%q: %s, %d", word, nearest, edits)
		}
	}
}
