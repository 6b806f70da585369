package event

import (
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
)

// A Ref names an artifact.
type Ref struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func (r Ref) String() string { return r.Type + "/" + r.ID + ".json" }

// A Version is one content of an artifact, and the verdict on it. Its blob is the
// value in canonical form, or the file's bytes if that is malformed.
type Version struct {
	Ref
	SHA256 chain.Hash `json:"sha256"`
	Size   int64      `json:"size"`
	Status Validity   `json:"status"`
	// Unit is the work unit that it names, or last named if it cannot be read now.
	Unit           string               `json:"work_unit,omitempty"`
	Violations     []missions.Violation `json:"violations,omitempty"`
	MoreViolations int                  `json:"more_violations,omitzero"`
}

// Validity is the verdict on a version.
type Validity string

// A refused version holds a secret or is too large, and has no blob.
const (
	Valid     Validity = "valid"
	Invalid   Validity = "invalid"
	Malformed Validity = "malformed"
	Refused   Validity = "refused"
)

// ArtifactsScanned says how the artifacts' folder differs from what was recorded.
type ArtifactsScanned struct {
	Found []Version `json:"found,omitempty"`
	// Rewritten are outputs of work in progress that were written again, unchanged.
	Rewritten []Ref `json:"rewritten,omitempty"`
	Removed   []Ref `json:"removed,omitempty"`
	// Unreadable is the whole list, in place of the last scan's.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// Unreadable is a file, or with no ID a type's folder, that could not be read.
type Unreadable struct {
	Ref
	Reason string `json:"reason"`
}

// A Job is a step and, if that is scoped, the unit that it works on.
type Job struct {
	Step string `json:"step"`
	Unit string `json:"work_unit,omitempty"`
}

// ArtifactDelivered is the intent to write a valid output. With no Attempt, it came
// from an agent that Docket did not start.
type ArtifactDelivered struct {
	Attempt int `json:"attempt,omitzero"`
	Job
	Artifact Version `json:"artifact"`
}

// ArtifactRefused says that an output was offered and not written.
type ArtifactRefused struct {
	Attempt int `json:"attempt,omitzero"`
	Job
	Artifact Ref     `json:"artifact"`
	Input    *Stream `json:"input,omitzero"`
	Reason   string  `json:"reason"`
}

// An Input stands for the instances of one type from which a step starts: the valid
// ones, or with All the broken ones too. Digest is the SHA-256 of each one's id, a
// NUL and its own SHA-256, in the order of the ids.
type Input struct {
	Type   string     `json:"type"`
	All    bool       `json:"all,omitzero"`
	Digest chain.Hash `json:"digest"`
}

// WorkRequested says what the operator wants of the sittings that follow.
type WorkRequested struct {
	Unit string `json:"work_unit,omitempty"`
	// Agent is the command that carries out agent steps. Being named here allows it.
	Agent []string `json:"agent,omitempty"`
	// Once asks for one attempt, and Session that it ends by advancing its step.
	Once    bool `json:"once,omitzero"`
	Session bool `json:"session,omitzero"`
	// Redact names further variables whose values are kept out of the evidence.
	Redact []string `json:"redact,omitempty"`
}

// RunRested makes the run wait, since no step is left to start in this sitting.
type RunRested struct{}

// StepClaimed says that an agent that Docket did not start has taken up a step.
type StepClaimed struct {
	Job
	Inputs []Input `json:"inputs,omitempty"`
	// Renewed replaces the inputs of a claim, and keeps what was delivered under it.
	Renewed bool `json:"renewed,omitzero"`
}

// StepAdvanced says that the claim, or the attempt, has met its step's postconditions.
type StepAdvanced struct {
	Attempt int `json:"attempt,omitzero"`
	Job
}

// WorkInherited is what a run takes over from the one that it succeeds.
type WorkInherited struct {
	Artifacts []Instance `json:"artifacts,omitempty"`
	Records   []Record   `json:"records,omitempty"`
}

// An Instance is an artifact as it stands. Its times are sequence numbers, which are
// negative for what happened in an earlier run.
type Instance struct {
	Version
	// Seen is when it got this content, and Written when that was last written.
	Seen    int64      `json:"seen"`
	Written int64      `json:"written"`
	Retired Retirement `json:"retired,omitempty"`
}

// Retirement says why an instance no longer counts, until it is written again.
type Retirement string

// A later outcome of its choice took its place, or its attempt was rolled back.
const (
	Superseded Retirement = "superseded"
	Undone     Retirement = "undone"
)

// A Record holds the inputs of a job's last success.
type Record struct {
	Job
	Inputs []Input `json:"inputs,omitempty"`
}

// Versions returns the versions of artifacts that p records.
func Versions(p Payload) (versions []Version) {
	switch p := p.(type) {
	case *ArtifactsScanned:
		return p.Found
	case *ArtifactDelivered:
		return []Version{p.Artifact}
	case *WorkInherited:
		for _, instance := range p.Artifacts {
			versions = append(versions, instance.Version)
		}
	}
	return versions
}

func artifactBlobs(p Payload) (blobs []Blob) {
	for _, v := range Versions(p) {
		if v.Status != Refused {
			blobs = append(blobs, Blob{SHA256: v.SHA256, Size: v.Size})
		}
	}
	return blobs
}

// Type implements [Payload].
func (*ArtifactsScanned) Type() string  { return "artifacts.scanned" }
func (*ArtifactDelivered) Type() string { return "artifact.delivered" }
func (*ArtifactRefused) Type() string   { return "artifact.refused" }
func (*WorkRequested) Type() string     { return "work.requested" }
func (*WorkInherited) Type() string     { return "work.inherited" }
func (*RunRested) Type() string         { return "run.rested" }
func (*StepClaimed) Type() string       { return "step.claimed" }
func (*StepAdvanced) Type() string      { return "step.advanced" }
