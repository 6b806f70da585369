package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"example.com/docket/export/report/plain"
)

// Style is the page's style sheet. The markup has no script and no inline style,
// so it can be served under a strict content security policy.
//
//go:embed report.css
var Style string

//go:embed report.html
var markup string

// A Section is a part of the page, which another page can embed.
type Section string

// Sections lists them in the page's order. Only the first can be written for
// evidence that is damaged or illegal.
var Sections = []Section{"verdict", "approvals", "timeline", "change", "checks", "refusals", "attempts", "outputs", "tokens", "plan", "limits"}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":     func(v any) string { return plain.Line(fmt.Sprint(v)) },
		"lines":    plain.Lines,
		"code":     func(l Line) string { return plain.Line(strings.TrimSuffix(l.Text, "\r")) },
		"endsInCR": func(l Line) bool { return strings.HasSuffix(l.Text, "\r") },
		"stamp":    stamp,
		"duration": duration,
		"count":    plain.Count[int],
		"size":     func(n int64) string { return plain.Count(n, "byte") },
		"style":    func() template.CSS { return template.CSS(Style) },
		"policy": func() string {
			sum := sha256.Sum256([]byte(Style))
			return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		},
	}).Parse(markup))
})

// WriteHTML writes one page that loads nothing else.
func (r *Report) WriteHTML(w io.Writer) error { return r.WriteSection(w, "page") }

// WriteSection writes one element, whose id is the section's name.
func (r *Report) WriteSection(w io.Writer, s Section) error {
	return templates().ExecuteTemplate(w, string(s), r)
}
