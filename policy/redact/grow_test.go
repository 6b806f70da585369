package redact

import (
	"io"
	"strings"
	"testing"
)

func TestAnOpenWriterLearnsAnAddedSecret(t *testing.T) {
	r, err := New(map[string]string{"TOKEN": "first-value"})
	var out strings.Builder
	w := r.Writer(&out)
	_, _ = io.WriteString(w, "first-value and ")
	for _, value := range []string{"second-value", "third-value"} {
		if err == nil {
			err = r.Add(map[string]string{"TOKEN": value})
		}
	}
	_, _ = io.WriteString(w, "second-value")
	if w.Close() != nil || err != nil || out.String() != "[REDACTED:TOKEN] and [REDACTED:TOKEN]" || strings.Contains(r.String("first-value third-value"), "value") {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
