package drawing

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"example.com/docket/missions"
)

func TestNamesStayText(t *testing.T) {
	const name = `a"]<b>&`
	g, err := New(&missions.Plan{Name: name, Steps: []missions.Step{
		{Name: "second", Contract: &missions.Contract{Requires: []string{name}}},
		{Name: name, Contract: &missions.Contract{Produces: []string{name}}},
	}}, func(string) string { return "ready" })
	if err != nil {
		t.Fatal(err)
	}
	var picture struct {
		Labels []string `xml:"g>title"`
	}
	if err := xml.Unmarshal([]byte(g.SVG()), &picture); err != nil || !slices.Equal(picture.Labels, []string{name, "second"}) {
		t.Errorf("the picture has %q: %v", picture.Labels, err)
	}
	if chart := g.Mermaid(); !strings.Contains(chart, `n0 -->|"a#34;#93;#60;b#62;#38;"| n1`) || strings.Contains(chart, name) {
		t.Error(chart)
	}
}
