package runner

import (
	"fmt"
	"slices"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json"
)

// A Tracker is where a project's tickets live. Empty fields match anything.
type Tracker struct {
	Type, Owner, Name, ID string
}

// A ticketHandle is how a work unit names its ticket.
type ticketHandle struct {
	Forge   string `json:"forge_tag"`
	URL     string `json:"url"`
	Tracker any    `json:"tracker_id"`
	Number  int64  `json:"number"`
}

func (t Tracker) holds(h ticketHandle) bool {
	switch {
	case t.Owner+t.Name+t.ID == "":
		return true
	case h.Forge == "github":
		return t.Type == h.Forge && strings.Contains(strings.ToLower(h.URL), strings.ToLower("/"+t.Owner+"/"+t.Name+"/issues/"))
	}
	id, _ := json.Marshal(h.Tracker)
	return t.Type == h.Forge && strings.Trim(string(id), `"`) == t.ID
}

// NeedUnit checks that a unit is one of the project's, if that has any, and that
// each unit with a ticket is the only one for it, and is named after it.
func (p *Project) NeedUnit(unit string, tracker Tracker) error {
	units := p.state.Work.Visible(missions.UnitType, "")
	if unit == "" || len(units) == 0 {
		return nil
	}
	var ids []string
	tickets := map[int64]string{}
	for _, u := range units {
		if ids = append(ids, u.ID); u.Status != event.Valid {
			continue
		}
		blob, err := p.blob(u.SHA256)
		if err != nil {
			return err
		}
		var root struct {
			Handle ticketHandle `json:"handle"`
		}
		if json.Unmarshal(blob, &root) != nil || root.Handle.Number == 0 {
			continue
		}
		n := root.Handle.Number
		switch name := fmt.Sprint(missions.UnitType, "-", n); {
		case !strings.HasPrefix(u.ID+"-", name+"-"):
			return badInput("bad_work_unit", fmt.Sprintf("rename it %s.json or %s-TOPIC.json", name, name), "%s is for ticket %d, and is not named after it", u.Ref, n)
		case tickets[n] != "":
			return badInput("bad_work_unit", "keep one of the two", "work units %s and %s are both for ticket %d", tickets[n], u.ID, n)
		case !tracker.holds(root.Handle):
			return badInput("bad_work_unit", "correct its handle, or [forge] in docket.toml", "the ticket of %s is not on the configured forge", u.Ref)
		}
		tickets[n] = u.ID
	}
	if slices.Contains(ids, unit) {
		return nil
	}
	const maxListed = 50
	return badInput("unknown_work_unit", "give one of those ids", "there is no work unit %q; the project has: %s", unit, strings.Join(ids[:min(len(ids), maxListed)], ", "))
}
