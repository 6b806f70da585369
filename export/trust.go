package export

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/docket/ledger/chain"
)

// Trust is what a verifier decided before it saw the evidence.
type Trust struct {
	Keys []ed25519.PublicKey
	// Secrets are HMAC keys, by id.
	Secrets map[string][]byte
	// Revoked lists fingerprints. It overrides Keys.
	Revoked []string
	// Witnessed holds the exports that a checkpoint kept from before a revocation
	// covers. Their signatures stand.
	Witnessed map[Signed]bool
}

// Signed identifies one export: the SHA-256 of its statement, and the
// fingerprint of the key that signed it.
type Signed struct {
	Statement chain.Hash
	Key       string
}

// A Signer is a trusted key that signed.
type Signer struct {
	// Key is a fingerprint, or the id of an HMAC secret.
	Key  string `json:"key"`
	Role Role   `json:"role"`
	// Revoked means that the signature counts only because a checkpoint covers it.
	Revoked bool `json:"revoked,omitzero"`
}

// Role is how a key signed.
type Role string

// An HMAC shows only that its maker had the secret, as every verifier has.
const (
	Exporter      Role = "exporter"
	Countersigner Role = "countersigner"
	HMAC          Role = "hmac"
)

// signatures are the entries that sign a statement.
type signatures struct {
	attestation, hmac *entry
	counters          []*entry
}

// claim takes e if it is one of them.
func (s *signatures) claim(e *entry) (claimed bool, err error) {
	name, isCounter := strings.CutPrefix(e.name, countersFolder)
	switch {
	case e.name == attestationEntry:
		return true, assign(&s.attestation, e)
	case e.name == hmacEntry:
		return true, assign(&s.hmac, e)
	case !isCounter || !isPlainName(name) || !strings.HasSuffix(name, ".json"):
		return false, nil
	case slices.ContainsFunc(s.counters, func(other *entry) bool { return strings.EqualFold(other.name, e.name) }):
		return true, e.fault(errRepeated)
	case len(s.counters) == MaxCountersignatures:
		return true, fmt.Errorf("there are more countersignatures than the limit of %d", MaxCountersignatures)
	}
	s.counters = append(s.counters, e)
	return true, nil
}

func isPlainName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-+@=", r)
	})
}

// A tally is the outcome of checking every signature.
type tally struct {
	trust   *Trust
	payload []byte
	input   []byte
	// keys holds the id that each envelope gives, trusted or not.
	keys    []string
	signers []Signer
	// doubts say why the other signatures do not count.
	doubts []string
	// revoked means that the exporter's key is. No other signature then counts.
	revoked bool
}

// check fails on a malformed signature, and on one that is not by the trusted key
// that it names. The tally has the payload if the attestation could be read.
func (s *signatures) check(u *unpacker, trust *Trust) (*tally, error) {
	t := &tally{trust: trust}
	if s.attestation == nil {
		return t, missing(attestationEntry)
	}
	for i, e := range append([]*entry{s.attestation}, s.counters...) {
		env, err := readEnvelope(u, e)
		if err != nil {
			return t, err
		}
		role := Countersigner
		if i == 0 {
			role, t.payload, t.input = Exporter, env.Payload, signingInput(env.Payload)
		} else if !bytes.Equal(env.Payload, t.payload) {
			return t, e.fault(errors.New("it signs another statement"))
		}
		if err := t.count(env.Signatures[0], role); err != nil {
			return t, e.fault(err)
		}
	}
	if s.hmac == nil {
		return t, nil
	}
	sealed, err := readSeal(u, s.hmac)
	if err == nil {
		t.countSeal(sealed)
	}
	return t, err
}

func (t *tally) count(sig signature, role Role) error {
	id, verified := sig.KeyID, false
	for _, key := range t.trust.Keys {
		if fingerprint := Fingerprint(key); sig.KeyID == "" || sig.KeyID == fingerprint {
			if verified = ed25519.Verify(key, t.input, sig.Sig); verified {
				id = fingerprint
				break
			}
			if sig.KeyID != "" {
				return fmt.Errorf("its signature is not that of key %s over this statement", fingerprint)
			}
		}
	}
	t.keys = append(t.keys, id)
	revoked := slices.Contains(t.trust.Revoked, id)
	switch {
	case revoked && (!verified || role != Exporter || !t.trust.Witnessed[Signed{chain.Sum(t.payload), id}]):
		t.revoked = t.revoked || role == Exporter
		t.doubts = append(t.doubts, fmt.Sprintf("the %s's key %s is revoked", role, id))
	case !verified:
		t.doubts = append(t.doubts, fmt.Sprintf("the %s's key %.60q is not among the trusted keys", role, id))
	case !slices.ContainsFunc(t.signers, func(s Signer) bool { return s.Key == id }):
		t.signers = append(t.signers, Signer{Key: id, Role: role, Revoked: revoked})
	}
	return nil
}

// countSeal cannot tell a changed MAC from another secret with the same id, so
// neither is damage.
func (t *tally) countSeal(s *seal) {
	switch secret, known := t.trust.Secrets[s.KeyID]; {
	case !known:
		t.doubts = append(t.doubts, fmt.Sprintf("no secret was given for HMAC key %.60q", s.KeyID))
	case !hmac.Equal(mac(secret, t.input), s.MAC[:]):
		t.doubts = append(t.doubts, fmt.Sprintf("the HMAC was not made with the secret given for %.60q", s.KeyID))
	default:
		t.signers = append(t.signers, Signer{Key: s.KeyID, Role: HMAC})
	}
}

// conclude answers the last question of a verdict.
func (t *tally) conclude(v *Verdict) {
	if len(t.signers) == 0 || t.revoked {
		v.Trusted = no(strings.Join(t.doubts, "; "))
		v.revoked = t.revoked
		return
	}
	var who []string
	for _, s := range t.signers {
		switch {
		case s.Role == HMAC:
			who = append(who, fmt.Sprintf("HMAC key %q, which proves only possession of a shared secret", s.Key))
		case s.Role == Countersigner:
			who = append(who, "countersigned by "+s.Key)
		case s.Revoked:
			who = append(who, s.Key+", which is revoked, but the kept checkpoint covers this bundle")
		default:
			who = append(who, s.Key)
		}
	}
	v.Trusted, v.Signers = yes(strings.Join(who, "; ")), t.signers
	v.Notes = append(v.Notes, t.doubts...)
}
