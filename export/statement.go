// Package export writes, signs and opens bundles of evidence format 1.
//
// A bundle is a zip file of these entries and no others:
//
//	events.jsonl              a run's events, exact bytes, each followed by a newline
//	blobs/<sha256>            each blob that they name, unless it is withheld
//	change.patch              from the base to the result, for git apply
//	attestation.json          a DSSE envelope over an in-toto Statement
//	hmac.json                 optional: an HMAC of the same signing input
//	countersignatures/*.json  optional: further envelopes over the same statement
//
// The statement covers the events and the patch by SHA-256, and the events cover
// the blobs. [Open] is the only way to read a bundle, and it verifies.
package export

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
)

// The types that a bundle's statement must have.
const (
	StatementType = "https://in-toto.io/Statement/v1"
	RunType       = "https://example.com/docket/run/v1"
)

// Limits on a bundle, which are checked before an entry is read.
const (
	MaxEntries = 2_000_000
	// MaxBytes bounds the unpacked size of all entries together.
	MaxBytes = 64 << 30
	// MaxEnvelopeBytes bounds attestation.json and each countersignature.
	MaxEnvelopeBytes     = 128 << 20
	MaxCountersignatures = 64
)

const (
	eventsEntry      = "events.jsonl"
	patchEntry       = "change.patch"
	attestationEntry = "attestation.json"
	hmacEntry        = "hmac.json"
	blobsFolder      = "blobs/"
	countersFolder   = "countersignatures/"
	treeSubject      = "tree"
)

// A statement is an in-toto Statement v1.
type statement[P any] struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     P         `json:"predicate"`
}

// A Statement is what a bundle's signers sign.
type Statement = statement[Predicate]

// A Subject is an entry of the bundle, or the result tree.
type Subject struct {
	Name        string      `json:"name"`
	Digest      Digest      `json:"digest"`
	Annotations Annotations `json:"annotations,omitzero"`
}

// A Digest has one of its fields.
type Digest struct {
	SHA256  chain.Hash `json:"sha256,omitzero"`
	GitTree string     `json:"gitTree,omitempty"`
}

// Annotations give the path at which an output was built.
type Annotations struct {
	Path string `json:"path"`
}

// A Predicate says which run a statement is about, and how far it had come.
type Predicate struct {
	Run    string        `json:"run"`
	State  engine.Status `json:"state"`
	Events int64         `json:"events"`
	Head   chain.Hash    `json:"head"`
	Base   string        `json:"base"`
	Tree   string        `json:"tree"`
	// Withheld lists the transcripts that the bundle leaves out.
	Withheld []chain.Hash `json:"withheld"`
}

// describe returns the only statement that is true of a run and its entries.
func describe(s *engine.State, events, patch chain.Hash, withheld []chain.Hash) *Statement {
	subjects := []Subject{
		{Name: eventsEntry, Digest: Digest{SHA256: events}},
		{Name: patchEntry, Digest: Digest{SHA256: patch}},
	}
	if s.Tree != "" {
		subjects = append(subjects, Subject{Name: treeSubject, Digest: Digest{GitTree: s.Tree}})
	}
	for _, output := range s.Outputs {
		subjects = append(subjects, Subject{blobsFolder + output.SHA256.String(), Digest{SHA256: output.SHA256}, Annotations{output.Path}})
	}
	return &Statement{Type: StatementType, Subject: subjects, PredicateType: RunType, Predicate: Predicate{
		Run: s.Run, State: s.Status, Events: s.Head.Seq, Head: s.Head.Hash, Base: s.Opened.Base, Tree: s.Tree, Withheld: withheld,
	}}
}

// decode refuses unknown and repeated keys, keys in another case, invalid UTF-8
// and data after the value.
func decode(data []byte, into any) error {
	return json.Unmarshal(data, into, json.RejectUnknownMembers(true))
}

func parseStatement[P any](payload []byte, predicateType string) (*statement[P], error) {
	var s statement[P]
	err := decode(payload, &s)
	// A statement of another type has other keys, but its type is the better reason.
	if (err == nil || s.PredicateType != "") && s.PredicateType != predicateType {
		return nil, fmt.Errorf("the statement's predicate type is %q, not %s", s.PredicateType, predicateType)
	}
	if err != nil {
		return nil, fmt.Errorf("the statement is malformed: %w", err)
	}
	if s.Type != StatementType {
		return nil, fmt.Errorf("the statement's type is %q, not %s", s.Type, StatementType)
	}
	return &s, nil
}

// needSubject requires that the statement covers an entry with this digest.
func (s *statement[P]) needSubject(name string, sum chain.Hash) error {
	if !slices.Contains(s.Subject, Subject{Name: name, Digest: Digest{SHA256: sum}}) {
		return fmt.Errorf("entry %q: %w", name, errOther)
	}
	return nil
}

// agree requires a signed statement to be the true one, in any order of subjects.
func agree(signed, truth *Statement) error {
	p, q := &signed.Predicate, &truth.Predicate
	for _, field := range [...][3]string{
		{"run", p.Run, q.Run}, {"state", string(p.State), string(q.State)}, {"base", p.Base, q.Base}, {"tree", p.Tree, q.Tree},
	} {
		if field[1] != field[2] {
			return fmt.Errorf("the statement gives the %s as %q, but the events give %q", field[0], field[1], field[2])
		}
	}
	byName := func(a, b Subject) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Annotations.Path, b.Annotations.Path))
	}
	if !slices.Equal(slices.SortedFunc(slices.Values(signed.Subject), byName), slices.SortedFunc(slices.Values(truth.Subject), byName)) {
		return errors.New("the statement's subjects are not the run's events, patch, tree and outputs")
	}
	return nil
}
