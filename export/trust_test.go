package export

import (
	"errors"
	"io"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestFingerprintIsOpenSSHs(t *testing.T) {
	if want := ssh.FingerprintSHA256(must(ssh.NewPublicKey(ourKey.Public()))); fingerprintOf(ourKey) != want {
		t.Errorf("got %s, want %s", fingerprintOf(ourKey), want)
	}
}

func TestAForgersKeyIsNotTrusted(t *testing.T) {
	forged := newStory("a").bundle(Options{Key: otherKey})
	for _, trust := range []*Trust{trusting(ourKey), trusting()} {
		b, err := open(forged, trust)
		if wantFault(t, err, Untrusted, fingerprintOf(otherKey)); !b.Intact.OK || !b.Legal.OK || b.Countersign(io.Discard, thirdKey) == nil {
			t.Errorf("verdict %+v", b.Verdict)
		}
	}
	_, err := open(unzip(forged).edit(attestationEntry, fingerprintOf(otherKey), fingerprintOf(ourKey)).zip(), trusting(ourKey))
	wantFault(t, err, Damaged, "its signature is not that of key")
}

func TestAKeyCountsOnce(t *testing.T) {
	data := newStory("a").bundle(Options{})
	all := unzip(countersigned(data, otherKey))
	own := all.find(attestationEntry).content
	all = all.with(countersFolder+"again.json", own).
		with(countersFolder+"nameless.json", replace(own, fingerprintOf(ourKey), "")).
		with(countersFolder+"alias.json", replace(own, fingerprintOf(ourKey), "alias"))
	if b := must(open(all.zip(), trusting(ourKey, ourKey, otherKey, thirdKey))); len(b.Signers) != 2 || b.Signers[1] != (Signer{Key: fingerprintOf(otherKey), Role: Countersigner}) {
		t.Errorf("signers %+v", b.Signers)
	}
	if err := must(open(data, trusting(ourKey))).Countersign(io.Discard, ourKey); !errors.Is(err, ErrCannotCountersign) {
		t.Errorf("the exporter countersigned: %v", err)
	}
}

func TestRevocation(t *testing.T) {
	r := newStory("a")
	data := countersigned(r.bundle(Options{HMAC: testSecret}), otherKey)
	digest := must(open(data, trusting(ourKey))).StatementDigest()
	trust := trusting(ourKey, otherKey)
	trust.Secrets, trust.Revoked = map[string][]byte{"a": testSecret.Key}, []string{fingerprintOf(ourKey)}
	_, err := open(data, trust)
	wantFault(t, err, Untrusted, "is revoked")
	_, err = open(unzip(data).edit(attestationEntry, fingerprintOf(ourKey), "").zip(), trust)
	wantFault(t, err, Untrusted, "is revoked")

	trust.Witnessed = map[Signed]bool{{digest, fingerprintOf(ourKey)}: true}
	if b := must(open(data, trust)); len(b.Signers) != 3 || !b.Signers[0].Revoked {
		t.Errorf("signers %+v", b.Signers)
	}
	// The thief of the key cannot put another patch beside events that were witnessed.
	r.patch += "+more\n"
	_, err = open(r.bundle(Options{}), trust)
	wantFault(t, err, Untrusted, "is revoked")

	// A checkpoint does not say when a countersignature was made.
	trust.Revoked, trust.Secrets = []string{fingerprintOf(otherKey)}, nil
	trust.Witnessed[Signed{digest, fingerprintOf(otherKey)}] = true
	if b := must(open(data, trust)); len(b.Signers) != 1 || b.Signers[0].Role != Exporter {
		t.Errorf("signers %+v", b.Signers)
	}
}
