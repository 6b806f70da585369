package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

// An Instance is an artifact as it stands.
type Instance struct {
	event.Instance
	// takenFrom is the unit whose artifact this version replaced, if not its own.
	takenFrom string
}

// Artifacts is the fold of all that was scanned and delivered.
type Artifacts struct {
	// Unreadable lists what the last scan could not read. Those types are partly known.
	Unreadable []event.Unreadable

	shelves map[string]*shelf
	count   int
}

// A shelf holds one type's instances, and remembers each view of them until they change.
type shelf struct {
	byID    map[string]*Instance
	views   map[viewKey]*view
	partial bool
}

type viewKey struct {
	unit string
	// own is for a step's own outputs, among which a new work unit is not foreign.
	own bool
}

// A view is the instances of one type that a scope sees. Its counts and times leave
// out those that are retired.
type view struct {
	instances     []*Instance
	sorted        bool
	valid, broken int
	seen, written int64
	digests       [2]chain.Hash
	partial       bool
}

func (v *view) exists() bool { return v.valid+v.broken > 0 }

func newArtifacts(plan *missions.Plan) Artifacts {
	a := Artifacts{shelves: make(map[string]*shelf, len(plan.Types))}
	for _, t := range plan.Types {
		a.shelves[t.Name] = &shelf{byID: map[string]*Instance{}}
	}
	return a
}

// Get returns an artifact, or nil.
func (a *Artifacts) Get(ref event.Ref) *Instance {
	if sh := a.shelves[ref.Type]; sh != nil {
		return sh.byID[ref.ID]
	}
	return nil
}

// Count returns the number of artifacts.
func (a *Artifacts) Count() int { return a.count }

// Visible returns, by id, the instances of a type that a unit sees, retired ones
// too. With no unit, that is all of them.
func (a *Artifacts) Visible(name, unit string) []*Instance {
	return a.view(name, viewKey{unit: unit}).byID()
}

// Partial reports whether some of a type's files could not be read.
func (a *Artifacts) Partial(name string) bool {
	return a.shelves[name] != nil && a.shelves[name].partial
}

func (k viewKey) sees(i *Instance) bool {
	if i.Type == missions.UnitType && !k.own {
		return k.unit == "" || i.ID == k.unit || i.Unit == k.unit
	}
	return k.unit == "" || i.Unit == "" || i.Unit == k.unit
}

func (a *Artifacts) view(name string, key viewKey) *view {
	sh := a.shelves[name]
	if sh == nil {
		return &view{}
	}
	key.own = key.own && name == missions.UnitType
	if v := sh.views[key]; v != nil {
		return v
	}
	v := &view{partial: sh.partial, seen: -1 << 62, written: -1 << 62}
	for _, i := range sh.byID {
		if !key.sees(i) {
			continue
		}
		switch v.instances = append(v.instances, i); {
		case i.Retired != "":
			continue
		case i.Status == event.Valid:
			v.valid++
		default:
			v.broken++
		}
		v.seen, v.written = max(v.seen, i.Seen), max(v.written, i.Written)
	}
	if sh.views == nil {
		sh.views = map[viewKey]*view{}
	}
	sh.views[key] = v
	return v
}

func (v *view) byID() []*Instance {
	if !v.sorted {
		slices.SortFunc(v.instances, func(a, b *Instance) int { return cmp.Compare(a.ID, b.ID) })
		v.sorted = true
	}
	return v.instances
}

// digest keeps superseded instances, so that settling a question does not reopen
// the step that answered it.
func (v *view) digest(all bool) chain.Hash {
	kept := &v.digests[0]
	if all {
		kept = &v.digests[1]
	}
	if *kept == (chain.Hash{}) {
		sum, line := sha256.New(), []byte(nil)
		for _, i := range v.byID() {
			if i.Retired != event.Undone && (all || i.Status == event.Valid) {
				line = append(append(append(line[:0], i.ID...), 0), i.SHA256[:]...)
				sum.Write(line)
			}
		}
		sum.Sum(kept[:0])
	}
	return *kept
}

func (a *Artifacts) check(v *event.Version) error {
	switch {
	case a.shelves[v.Type] == nil || v.ID == "":
		return fmt.Errorf("%s is not an artifact of this plan", v.Ref)
	case !slices.Contains([]event.Validity{event.Valid, event.Invalid, event.Malformed, event.Refused}, v.Status):
		return fmt.Errorf("unknown status %q", v.Status)
	case v.Size < 0 || v.Size > MaxArtifactBytes && v.Status != event.Refused:
		return fmt.Errorf("%s has an impossible size", v.Ref)
	}
	return needFileName(v.ID)
}

// needFileName keeps an id from leading out of its type's folder.
func needFileName(id string) error {
	if slices.ContainsFunc([]byte(id), func(c byte) bool { return c == '/' || c == 0 }) {
		return fmt.Errorf("%q is not an artifact's id", id)
	}
	return nil
}

// put records that a version was written at the given time.
func (a *Artifacts) put(v event.Version, now int64) *Instance {
	sh, i := a.shelves[v.Type], &Instance{Instance: event.Instance{Version: v, Seen: now, Written: now}}
	switch old := sh.byID[v.ID]; {
	case old == nil:
		a.count++
	case old.SHA256 == v.SHA256 && old.Retired == "":
		i.Seen = old.Seen
	case old.Unit != v.Unit:
		i.takenFrom = old.Unit
	}
	sh.byID[v.ID], sh.views = i, nil
	return i
}

func (a *Artifacts) retire(i *Instance, why event.Retirement) {
	i.Retired, a.shelves[i.Type].views = why, nil
}

func (a *Artifacts) scanned(p *event.ArtifactsScanned, now int64) error {
	for i := range p.Found {
		if err := a.check(&p.Found[i]); err != nil {
			return err
		}
	}
	for _, ref := range slices.Concat(p.Rewritten, p.Removed) {
		if a.Get(ref) == nil {
			return fmt.Errorf("there is no artifact %s", ref)
		}
	}
	if slices.ContainsFunc(p.Unreadable, func(u event.Unreadable) bool { return a.shelves[u.Type] == nil }) {
		return errors.New("it names a type that the plan does not declare")
	}
	for _, ref := range p.Rewritten {
		a.put(a.Get(ref).Version, now)
	}
	for _, v := range p.Found {
		a.put(v, now)
	}
	for _, ref := range p.Removed {
		if sh := a.shelves[ref.Type]; sh.byID[ref.ID] != nil {
			delete(sh.byID, ref.ID)
			sh.views, a.count = nil, a.count-1
		}
	}
	a.markPartial(false)
	a.Unreadable = p.Unreadable
	a.markPartial(true)
	return nil
}

func (a *Artifacts) markPartial(partial bool) {
	for _, u := range a.Unreadable {
		a.shelves[u.Type].partial, a.shelves[u.Type].views = partial, nil
	}
}
