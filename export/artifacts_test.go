package export

import (
	"os"
	"strings"
	"testing"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

func TestArtifactsAreValidatedAgain(t *testing.T) {
	plan := must(missions.ParseWith("mission.toml", missions.ScaffoldMethodology("m", "../examples/changelog/manifest.toml"), os.ReadFile))
	for content, says := range map[string]string{
		`{"notes":"true"}`: "",
		`{"notes":5}`:      "recorded as valid, but it is invalid",
		`{"notes": "x"}`:   "canonical",
	} {
		r := newStory("a")
		blob := r.stream(content)
		r.patch, r.events = "", []event.Payload{
			&event.RunOpened{Format: event.Format, Kind: event.Open, Sandbox: event.Sandbox{Name: "any"}, Plan: event.Pin(plan)},
			&event.ArtifactsScanned{Found: []event.Version{{Ref: event.Ref{Type: "draft", ID: "a"}, SHA256: blob.SHA256, Size: blob.Size, Status: event.Valid}}},
		}
		var bundle strings.Builder
		must(Write(&bundle, r.source(), Options{Key: ourKey, Partial: true, Withhold: true}))
		opened, _ := Open(strings.NewReader(bundle.String()), int64(bundle.Len()), trusting(ourKey), nil)
		stored, _, err := Check(r.source(), nil)
		for _, v := range []Verdict{opened.Verdict, must(stored, err)} {
			if !v.Intact.OK || v.Legal.OK != (says == "") || !strings.Contains(v.Legal.Detail, says) {
				t.Errorf("%s: %+v", content, v)
			}
		}
	}
}
