package redact

import (
	"maps"
	"slices"
)

// Add declares more secrets, such as a token that has just been renewed. Writers
// that are already open learn them too. A name may come again with a new value.
func (r *Redactor) Add(secrets map[string]string) error {
	for {
		last := r.latest()
		if slices.ContainsFunc(last.sets, func(set map[string]string) bool { return maps.Equal(set, secrets) }) {
			return nil
		}
		grown, err := build(append(slices.Clip(last.sets), maps.Clone(secrets)))
		if err != nil || r.grown.CompareAndSwap(last, grown) || last == r && r.grown.CompareAndSwap(nil, grown) {
			return err
		}
	}
}

// latest returns the rules as they now stand. Those never change.
func (r *Redactor) latest() *Redactor {
	if grown := r.grown.Load(); grown != nil {
		return grown
	}
	return r
}
