package export

import (
	"errors"
	"fmt"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
)

// A Verdict answers four questions, separately.
type Verdict struct {
	// Intact: the chain is whole, and each entry is the one that was signed.
	Intact Finding `json:"intact"`
	// Legal: the engine would have allowed every event.
	Legal Finding `json:"legal"`
	// Complete: the run had completed, failed or been cancelled.
	Complete Finding `json:"complete"`
	// Trusted: a key that the verifier chose signed it.
	Trusted Finding `json:"trusted"`
	// Signers are distinct. There are none unless Trusted is yes.
	Signers []Signer `json:"signers"`
	Notes   []string `json:"notes,omitempty"`

	revoked bool
}

// A Finding is an answer and its reason.
type Finding struct {
	// OK is false also when the question was not asked.
	OK bool `json:"ok"`
	// Checked is false if an earlier answer left nothing to ask about.
	Checked bool   `json:"checked"`
	Detail  string `json:"detail,omitempty"`
}

func yes(detail string) Finding { return Finding{OK: true, Checked: true, Detail: detail} }
func no(detail string) Finding  { return Finding{Checked: true, Detail: detail} }

// Fault is what is wrong with evidence.
type Fault string

// The faults, gravest first. An unfinished run is none.
const (
	Damaged   Fault = "evidence_damaged"
	Illegal   Fault = "history_illegal"
	Untrusted Fault = "signer_untrusted"
)

// A Rejection says why evidence proves nothing.
type Rejection struct {
	Fault          Fault
	Reason, Advice string
}

func (r *Rejection) Error() string { return r.Reason }

// Hint returns the next move.
func (r *Rejection) Hint() string { return r.Advice }

// Damage marks err as a fault of the evidence, not of the machine.
func Damage(err error) error {
	return &Rejection{Damaged, err.Error(), "do not rely on it; get a fresh copy from its source, or restore a backup"}
}

// Err returns a [*Rejection] for the gravest fault, or nil.
func (v *Verdict) Err() error {
	switch {
	case !v.Intact.OK:
		return Damage(errors.New("the evidence is damaged: " + v.Intact.Detail))
	case !v.Legal.OK:
		return &Rejection{Illegal, "the history is illegal: " + v.Legal.Detail, "do not rely on it; if a newer Docket wrote it, verify with that version"}
	case v.Trusted.OK || !v.Trusted.Checked:
		return nil
	case v.revoked:
		return &Rejection{Untrusted, "no trusted key signed it: " + v.Trusted.Detail,
			"have it exported again with a current key, or give a checkpoint that you kept from before the revocation with --checkpoint"}
	}
	return &Rejection{Untrusted, "no trusted key signed it: " + v.Trusted.Detail,
		"get the signer's `docket keys public` by another way than the bundle came, and give it with --key"}
}

// sound returns the verdict on a run whose events replayed and whose blobs are
// there. It leaves open who signed.
func sound(s *engine.State) Verdict {
	v := Verdict{
		Intact:   yes(plain.Count(s.Head.Seq, "event") + ", head " + s.Head.Hash.String()[:12]),
		Legal:    yes("the engine allows every event"),
		Complete: yes("the run " + string(s.Status)),
	}
	if s.Opened.Kind == event.Observed {
		v.Notes = []string{"Docket only observed this run: it confined nothing and ran no check"}
	}
	switch {
	case s.Status == engine.Cancelled:
		v.Complete.Detail = "the run was cancelled"
	case s.Status == engine.Failed:
		v.Complete.Detail += ": " + s.Failure.Message
	case s.Resting() && s.Concluded():
		v.Complete.Detail = "the run is open, and rests with nothing owed"
	case !s.Status.Finished():
		v.Complete = no(fmt.Sprintf("the run was still %s at its last event", s.Status))
	}
	return v
}

// Broken returns the verdict on damaged evidence.
func Broken(damage error) Verdict { return Verdict{Intact: no(damage.Error())} }

// unlawful returns the verdict on an intact chain that the engine refuses.
func unlawful(refusal error) Verdict {
	return Verdict{Intact: yes("every event follows the one before it"), Legal: no(refusal.Error())}
}
