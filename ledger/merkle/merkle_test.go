package merkle

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"math/bits"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/note"
)

func treeOf(leaves []byte) *Tree {
	t := new(Tree)
	for _, leaf := range leaves {
		t.Add([]byte{leaf})
	}
	return t
}

// root is the definition in section 2.1 of RFC 6962.
func root(leaves []byte) [sha256.Size]byte {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return sha256.Sum256([]byte{0, leaves[0]})
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := root(leaves[:split]), root(leaves[split:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

func TestACheckpointPinsEveryLeafBeforeIt(t *testing.T) {
	leaves := []byte("abcdefghijklmnopqrs")
	for size := range len(leaves) + 1 {
		kept := treeOf(leaves[:size]).Checkpoint()
		if err := treeOf(leaves).Extends(kept); err != nil || kept.Root != root(leaves[:size]) {
			t.Fatalf("size %d: root %v, %v", size, kept.Root, err)
		}
		for i := range size {
			edited, removed := slices.Replace(slices.Clone(leaves), i, i+1, '!'), slices.Delete(slices.Clone(leaves), i, i+1)
			for _, other := range [][]byte{edited, removed, leaves[:i]} {
				if treeOf(other).Extends(kept) == nil {
					t.Errorf("%s extends %s", other, leaves[:size])
				}
			}
		}
	}
}

func TestSignedCheckpoints(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	other, _, _ := ed25519.GenerateKey(nil)
	want := treeOf([]byte("abc")).Checkpoint()
	signed, err := want.Sign(private)
	if err != nil {
		t.Fatal(err)
	}

	// A witness opens it with the verifier key, and adds its own signature.
	verifierKey, _ := want.VerifierKey(public)
	verifier, _ := note.NewVerifier(verifierKey)
	opened, err := note.Open(signed, note.VerifierList(verifier))
	if err != nil {
		t.Fatal(err)
	}
	witnessKey, _, _ := note.GenerateKey(bytes.NewReader(make([]byte, ed25519.SeedSize)), "witness")
	witness, _ := note.NewSigner(witnessKey)
	cosigned, _ := note.Sign(opened, witness)
	if got, err := Open(cosigned, []ed25519.PublicKey{other, public}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}

	if _, err := Open(signed, []ed25519.PublicKey{other}); !errors.Is(err, ErrUnsigned) {
		t.Errorf("with another key: %v", err)
	}
	for i := range opened.Text {
		changed := slices.Clone(signed)
		changed[i] ^= 1
		if _, err := Open(changed, []ed25519.PublicKey{public}); err == nil {
			t.Errorf("byte %d can change", i)
		}
	}
}
