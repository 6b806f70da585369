package export

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
)

// PayloadType is that of every envelope.
const PayloadType = "application/vnd.in-toto+json"

const hmacAlgorithm = "hmac-sha256"

// An envelope is DSSE's, with exactly one signature.
type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

type signature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

// A seal is the content of hmac.json.
type seal struct {
	KeyID     string     `json:"key_id"`
	Algorithm string     `json:"algorithm"`
	MAC       chain.Hash `json:"mac"`
}

// A Secret is an HMAC key.
type Secret struct {
	ID  string
	Key []byte
}

// Fingerprint returns a key's id, as `ssh-keygen -l` prints it.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), key...))
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

func fingerprintOf(key ed25519.PrivateKey) string {
	return Fingerprint(key.Public().(ed25519.PublicKey))
}

// signingInput is DSSE's pre-authentication encoding.
func signingInput(payload []byte) []byte {
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(PayloadType), PayloadType, len(payload)), payload...)
}

func mac(key, input []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(input)
	return h.Sum(nil)
}

func sign(payload []byte, key ed25519.PrivateKey) ([]byte, error) {
	signed := signature{KeyID: fingerprintOf(key), Sig: ed25519.Sign(key, signingInput(payload))}
	data, err := json.Marshal(envelope{PayloadType: PayloadType, Payload: payload, Signatures: []signature{signed}})
	if len(data) >= MaxEnvelopeBytes {
		return nil, fmt.Errorf("the signed statement is over the limit of %d bytes", MaxEnvelopeBytes)
	}
	return append(data, '\n'), err
}

func (s *Secret) seal(payload []byte) ([]byte, error) {
	data, err := json.Marshal(seal{KeyID: s.ID, Algorithm: hmacAlgorithm, MAC: chain.Hash(mac(s.Key, signingInput(payload)))})
	return append(data, '\n'), err
}

func readEnvelope(u *unpacker, e *entry) (*envelope, error) {
	data, err := u.bytes(e, MaxEnvelopeBytes)
	if err != nil {
		return nil, err
	}
	var env envelope
	switch err = decode(data, &env); {
	case err != nil:
		err = fmt.Errorf("it is not a DSSE envelope: %w", err)
	case env.PayloadType != PayloadType:
		err = fmt.Errorf("its payload type is %q, not %s", env.PayloadType, PayloadType)
	case len(env.Signatures) != 1 || len(env.Signatures[0].Sig) != ed25519.SignatureSize:
		err = errors.New("it does not hold exactly one Ed25519 signature")
	}
	return &env, e.fault(err)
}

func readSeal(u *unpacker, e *entry) (*seal, error) {
	const maxBytes = 4 << 10
	data, err := u.bytes(e, maxBytes)
	if err != nil {
		return nil, err
	}
	var s seal
	if err = decode(data, &s); err == nil && (s.Algorithm != hmacAlgorithm || s.KeyID == "") {
		err = errors.New("it needs a key_id and the algorithm " + hmacAlgorithm)
	}
	return &s, e.fault(err)
}
