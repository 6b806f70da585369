package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	for _, name := range []string{PrivateKeyVariable, PrivateKeyFileVariable, SecretsVariable} {
		must(0, os.Unsetenv(name))
	}
	os.Exit(m.Run())
}

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "clé 1.pem")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func wantInputError(t *testing.T, err error, reason string) {
	t.Helper()
	if e, ok := errors.AsType[*InputError](err); !ok || !strings.Contains(e.Message, reason) || e.Hint() == "" {
		t.Errorf("got %v, want %q", err, reason)
	}
}

func TestFirstUseMakesOneKey(t *testing.T) {
	ring := In(filepath.Join(t.TempDir(), "home"))
	made := make([]string, 16)
	var users sync.WaitGroup
	for i := range made {
		users.Go(func() { made[i] = Fingerprint(must(ring.Signer(""))) })
	}
	if users.Wait(); len(slices.Compact(made)) != 1 {
		t.Errorf("several keys: %v", made)
	}
	for _, path := range []string{filepath.Dir(ring.dir), ring.dir, filepath.Join(ring.dir, signingFile)} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestVerifyingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, home := range []string{filepath.Join(dir, "home"), ""} {
		if trust := must(In(home).Trust(nil)); len(trust.Keys) != 0 || len(must(os.ReadDir(dir))) != 0 {
			t.Errorf("trust %+v, or a file was made", trust)
		}
	}
}

func TestADamagedKeyIsNeverReplaced(t *testing.T) {
	for _, name := range []string{signingFile, historyFile} {
		ring := In(t.TempDir())
		must(ring.Signer(""))
		path := filepath.Join(ring.dir, name)
		must(0, os.WriteFile(path, []byte("torn"), 0o600))
		_, signErr := ring.Signer("")
		_, rotateErr := ring.Rotate(time.Now())
		if _, trustErr := ring.Trust(nil); signErr == nil || rotateErr == nil || trustErr == nil || string(must(os.ReadFile(path))) != "torn" {
			t.Errorf("%s: %v; %v; %v", name, signErr, rotateErr, trustErr)
		}
	}
}

func TestGivenKeysReplaceOwnButNotRevocations(t *testing.T) {
	ring := In(t.TempDir())
	first := must(ring.Signer(""))
	must(ring.Revoke(Fingerprint(first), "", time.Now()))
	if own := must(ring.Trust(nil)); len(own.Keys) != 2 || !own.Keys[1].Equal(Public(first)) {
		t.Errorf("own trust %+v", own)
	}
	given := must(ring.Trust([]string{saved(t, string(Set{Keys: []ed25519.PublicKey{Public(testKey)}}.PEM()))}))
	t.Setenv(SecretsVariable, `{"a":"`+strings.Repeat("s", MinSecretBytes)+`"}`)
	shared := must(ring.Trust(nil))
	if len(given.Keys) != 1 || len(shared.Keys) != 0 || !slices.Equal(given.Revoked, []string{Fingerprint(first)}) || len(shared.Revoked) != 1 {
		t.Errorf("given %+v, shared %+v", given, shared)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	want := Set{Keys: []ed25519.PublicKey{Public(testKey)}, Revoked: []string{Fingerprint(testKey)}}
	text := string(want.PEM())
	for name, variant := range map[string]string{
		"as printed": text,
		"BOM, CRLF":  "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"indented":   "\n# ours\n  " + strings.TrimSpace(strings.ReplaceAll(text, "\n", " \n  ")),
		"OpenSSH":    string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(Public(testKey))))) + string(Set{Revoked: want.Revoked}.PEM()),
	} {
		if got, err := ReadSet(saved(t, variant)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
	curve := must(x509.MarshalPKIXPublicKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public()))
	for reason, bad := range map[string]string{
		"is empty":                  "",
		"in the middle":             text[:len(text)-40],
		"with a fingerprint":        strings.Replace(text, "SHA256:", "SHA256:x", 1),
		":2: this is not a public":  "# ours\nhello",
		"malformed":                 strings.Replace(text, "-----END PUBLIC KEY-----\n", "", 1),
		"not an Ed25519 public key": string(pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: curve})),
		"private key":               string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(testKey, "")))),
		"over the limit":            strings.Repeat("#", MaxFileBytes+1),
	} {
		_, err := ReadSet(saved(t, bad))
		wantInputError(t, err, reason)
	}
}

func TestSigningWithAGivenKey(t *testing.T) {
	ring, text := In(t.TempDir()), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(testKey, ""))))
	_, err := ring.Signer(text)
	wantInputError(t, err, "a key was given where the path")
	t.Setenv(PrivateKeyVariable, strings.ReplaceAll(text, "\n", "\r\n"))
	if !must(ring.Signer("")).Equal(testKey) || !must(ring.Trust(nil)).Keys[0].Equal(Public(testKey)) {
		t.Error("the variable's key is not used")
	}
	must(ring.Revoke(Fingerprint(testKey), "", time.Now()))
	_, err = ring.Signer("")
	wantInputError(t, err, "is revoked")
	t.Setenv(PrivateKeyFileVariable, saved(t, text))
	_, err = ring.Signer("")
	wantInputError(t, err, "both")
}

func TestBadSecrets(t *testing.T) {
	long := strings.Repeat("s", MinSecretBytes)
	for reason, value := range map[string]string{
		"not a JSON object": long, "distinct ids": `{"a":"` + long + `","a":"` + long + `"}`,
		"too short": `{"a":"` + long[1:] + `"}`, "like a fingerprint": `{"SHA256:a":"` + long + `"}`, "has no key": `{}`,
	} {
		t.Setenv(SecretsVariable, value)
		_, err := Secret("a")
		if wantInputError(t, err, reason); strings.Contains(err.Error(), long[1:]) {
			t.Errorf("the error quotes the secret: %v", err)
		}
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add(Set{Keys: []ed25519.PublicKey{Public(testKey)}, Revoked: []string{Fingerprint(testKey)}}.PEM())
	f.Add(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(Public(testKey)))))
	f.Fuzz(func(t *testing.T, text []byte) {
		if set, err := ParseSet("keys", text); err == nil && !reflect.DeepEqual(must(ParseSet("keys", set.PEM())), set) {
			t.Errorf("%+v does not read back", set)
		}
	})
}
