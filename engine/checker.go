package engine

import (
	"bytes"
	"fmt"
	"sync"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/missions/schema"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on artifacts.
const (
	MaxArtifactBytes = 8 << 20
	MaxArtifacts     = 200_000
	// MaxViolations is how many of a version's violations its event lists.
	MaxViolations = 200
)

// A Checker gives the verdict on an artifact: for a scan, a delivery and a verifier
// alike. It compiles each schema once, when first needed, and is safe for concurrent use.
type Checker struct {
	schemas map[string]func() (*schema.Schema, error)
}

// NewChecker returns a checker for the plan's types.
func NewChecker(plan *missions.Plan) *Checker {
	c := &Checker{schemas: make(map[string]func() (*schema.Schema, error), len(plan.Types))}
	for _, t := range plan.Types {
		c.schemas[t.Name] = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(t.Schema) })
	}
	return c
}

// Identify returns the blob of a file, and its version as far as that needs no
// schema: unless it is malformed, Validate must follow.
func Identify(ref event.Ref, file []byte) (event.Version, []byte) {
	v := event.Version{Ref: ref}
	blob, err := schema.Canonical(file)
	if err != nil {
		blob, v.Status, v.Violations = file, event.Malformed, []schema.Violation{{Message: "not JSON: " + err.Error()}}
	}
	v.SHA256, v.Size = chain.Sum(blob), int64(len(blob))
	return v, blob
}

// Legible returns a version's blob as a file for people to read.
func Legible(v *event.Version, blob []byte) []byte {
	indented := jsontext.Value(bytes.Clone(blob))
	const maxIndented = 256 << 10
	if v.Status == event.Malformed || len(blob) > maxIndented || indented.Indent(jsontext.WithIndent("  ")) != nil || len(indented) >= MaxArtifactBytes {
		return blob
	}
	return append(indented, '\n')
}

// Validate completes what Identify began, for a type that the plan declares.
func (c *Checker) Validate(v *event.Version, blob []byte) {
	if v.Status == event.Malformed {
		return
	}
	if bytes.Contains(blob, []byte(`"`+missions.UnitKey+`":"`)) {
		var root struct {
			Unit string `json:"work_unit"`
		}
		_ = json.Unmarshal(blob, &root) // anything but a string at the root means no unit
		v.Unit = root.Unit
	}
	var violations []schema.Violation
	if s, err := c.schemas[v.Type](); err != nil {
		violations = []schema.Violation{{Message: "its schema is broken: " + err.Error()}}
	} else {
		violations = s.Validate(blob)
	}
	if v.Status = event.Valid; len(violations) > 0 {
		listed := min(len(violations), MaxViolations)
		v.Status, v.Violations, v.MoreViolations = event.Invalid, violations[:listed], len(violations)-listed
	}
}

// Confirm checks a recorded verdict against the blob that it is about.
func (c *Checker) Confirm(recorded event.Version, blob []byte) error {
	v, canonical := Identify(recorded.Ref, blob)
	switch c.Validate(&v, canonical); {
	case v.SHA256 != recorded.SHA256:
		return fmt.Errorf("artifact %s is not stored in canonical form", recorded.Ref)
	case v.Status != recorded.Status:
		return fmt.Errorf("artifact %s is recorded as %s, but it is %s", recorded.Ref, recorded.Status, v.Status)
	case v.Unit != recorded.Unit && v.Status != event.Malformed:
		return fmt.Errorf("artifact %s is recorded for work unit %q, but it names %q", recorded.Ref, recorded.Unit, v.Unit)
	}
	return nil
}
