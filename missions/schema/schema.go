// Package schema validates JSON against JSON Schemas that people wrote.
//
// It closes the hazards of the library beneath it. Nothing is fetched, a broken
// schema or a dangling reference is an error, patterns are ECMAScript's, format
// and content keywords only annotate, the work of one validation is bounded, and
// a [Schema] is safe for concurrent use.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kaptinlin/jsonschema"
)

// A Schema is a compiled schema.
type Schema struct {
	source []byte

	mu   sync.Mutex
	idle []*validator
}

// A Violation is one way in which a value breaks its schema.
type Violation struct {
	// Pointer is the JSON pointer of the offending value: "" for the whole.
	Pointer string `json:"pointer"`
	Message string `json:"message"`
}

func (v Violation) String() string { return cmp.Or(v.Pointer, "/") + ": " + v.Message }

// Compile checks a schema against its metaschema and prepares it. The default
// dialect is draft 2020-12.
func Compile(source []byte) (*Schema, error) {
	if err := checkAgainstMetaschema(source); err != nil {
		return nil, err
	}
	v, err := newValidator(source, nil)
	if err != nil {
		return nil, err
	}
	return &Schema{source: source, idle: []*validator{v}}, nil
}

// Validate returns every violation in a well-formed JSON value, sorted.
func (s *Schema) Validate(value []byte) []Violation {
	v, err := s.take()
	if err != nil {
		return []Violation{{Message: err.Error()}}
	}
	defer s.put(v)
	if !v.needsNames {
		return v.validate(value)
	}
	special, err := newValidator(s.source, memberNames(value))
	if err != nil {
		return []Violation{{Message: err.Error()}}
	}
	return special.validate(value)
}

// take lends a validator to one goroutine: the library writes to a schema as it validates.
func (s *Schema) take() (*validator, error) {
	s.mu.Lock()
	if n := len(s.idle); n > 0 {
		defer s.mu.Unlock()
		v := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return v, nil
	}
	s.mu.Unlock()
	return newValidator(s.source, nil)
}

func (s *Schema) put(v *validator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, v)
}

// A validator has a compiler of its own, since a compiler answers a repeated $id
// with the earlier schema.
type validator struct {
	compiler *jsonschema.Compiler
	schema   *jsonschema.Schema
	// patterns holds the text of each pattern, by the format that stands for it.
	patterns map[string]string
	// needsNames says that some patternProperties are beyond RE2, and must be
	// spelled out as the member names that they match in each value.
	needsNames bool
	names      []string
	stepsLeft  int
}

func offlineCompiler() *jsonschema.Compiler {
	c := jsonschema.NewCompiler()
	clear(c.Loaders)
	return c
}

func newValidator(source []byte, names []string) (v *validator, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			v, err = nil, fmt.Errorf("the schema cannot be compiled: %v", cause)
		}
	}()
	v = &validator{compiler: offlineCompiler().SetAssertFormat(true), patterns: map[string]string{}, names: names}
	v.compiler.RegisterFormat(stepFormat, v.step)
	rewritten, err := v.rewrite(source)
	if err != nil {
		return nil, err
	}
	if v.schema, err = v.compiler.Compile(rewritten); err != nil {
		return nil, err
	}
	if refs := v.schema.UnresolvedReferenceURIs(); len(refs) > 0 {
		slices.Sort(refs)
		return nil, fmt.Errorf("$ref %q leads to nothing in this file", strings.TrimPrefix(refs[0], ownID))
	}
	return v, nil
}

// Limits on one validation: a few references can otherwise multiply without end.
const (
	baseSteps    = 100_000
	stepsPerByte = 20
)

// An abandonment unwinds the library, which has no way to be told to stop.
type abandonment string

func (v *validator) step(any) bool {
	if v.stepsLeft--; v.stepsLeft < 0 {
		panic(abandonment("the schema takes too many steps to check this value"))
	}
	return true
}

func (v *validator) validate(value []byte) (violations []Violation) {
	defer func() {
		if cause := recover(); cause != nil {
			violations = []Violation{{Message: fmt.Sprint(cause)}}
		}
	}()
	v.stepsLeft = baseSteps + stepsPerByte*len(value)
	return explain(v.schema.ValidateJSON(value), value, v.patterns)
}

func joined(violations []Violation) error {
	if len(violations) == 0 {
		return nil
	}
	lines := make([]string, len(violations))
	for i, v := range violations {
		lines[i] = v.String()
	}
	return errors.New(strings.Join(lines, "; "))
}
