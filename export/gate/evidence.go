package gate

import (
	"crypto/sha256"
	"io"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/ledger/chain"
)

// Evidence is what the gate knows of one bundle.
type Evidence struct {
	// Source is the bundle's file or ref.
	Source string `json:"source"`
	// SHA256 is that of the file, and Statement that of the signed bytes, which
	// stay the same however the bundle is zipped or countersigned.
	SHA256    chain.Hash `json:"sha256,omitzero"`
	Statement chain.Hash `json:"statement,omitzero"`

	verdict export.Verdict
	// state is nil unless the bundle is intact and legal.
	state    *engine.State
	withheld int
	// observed names the steps whose actions Docket did not carry out itself.
	observed []string
	// editors adopted changes of their own.
	editors []string
	// porous names a sandbox, of any that ran a command, that cannot keep it from the network.
	porous string
}

// Open verifies a bundle and gathers its facts. A bundle that fails verification
// is still Evidence, for a denial. An error is one of reading.
func Open(source string, file io.ReaderAt, size int64, trust *export.Trust) (*Evidence, error) {
	e := &Evidence{Source: source}
	var box event.Sandbox
	b, err := export.Open(file, size, trust, func(ev event.Event) {
		switch p := ev.Data.(type) {
		case *event.RunOpened:
			box = p.Sandbox
		case *event.RunResumed:
			box = p.Sandbox
		case *event.AttemptStarted:
			if p.How != event.Mediated {
				e.observed = append(e.observed, p.Step)
			}
			if p.Effect.Command != nil && !box.Contains {
				e.porous = box.Name
			}
		case *event.ChangeAdopted:
			if (p.Origin == event.Uncommitted || p.Origin == event.Edits) && !slices.Contains(e.editors, ev.Actor) {
				e.editors = append(e.editors, ev.Actor)
			}
		}
	})
	if b == nil {
		return nil, err
	}
	e.verdict, e.state, e.Statement = b.Verdict, b.State, b.StatementDigest()
	if b.Statement != nil {
		e.withheld = len(b.Statement.Predicate.Withheld)
	}
	e.SHA256, err = Digest(io.NewSectionReader(file, 0, size))
	return e, err
}

// Unreadable returns the Evidence of a source that holds no bundle at all.
func Unreadable(source string, reason error) *Evidence {
	return &Evidence{Source: source, verdict: export.Broken(reason)}
}

// Digest returns the SHA-256 of all that r holds.
func Digest(r io.Reader) (chain.Hash, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return chain.Hash(h.Sum(nil)), err
}
