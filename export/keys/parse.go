package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"example.com/docket/export"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes bounds a file of keys, or a checkpoint.
const MaxFileBytes = 1 << 20

const (
	publicBlock  = "PUBLIC KEY"
	revokedBlock = "DOCKET REVOKED KEY"
	revokedField = "Fingerprint"
)

// An InputError reports a key or a secret that cannot be used as it was given.
type InputError struct{ Message, Advice string }

func (e *InputError) Error() string { return e.Message }

// Hint returns the next move.
func (e *InputError) Hint() string { return e.Advice }

func badInput(advice, format string, args ...any) error {
	return &InputError{Message: fmt.Sprintf(format, args...), Advice: advice}
}

// ReadText reads a small file that a person may have saved again: a byte order
// mark, UTF-16, CRLF and space around it make no difference.
func ReadText(path string) ([]byte, error) {
	var text []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case err != nil && (strings.Contains(path, "-----") || len(path) > 1024):
		return nil, badInput("save it to a file, and give that file's path", "a key was given where the path of a file belongs")
	case err != nil:
		return nil, badInput("name a file that exists and that you can read", "read %s: %v", path, err)
	case len(text) > MaxFileBytes:
		return nil, badInput("check that it is the right file", "%s is over the limit of %d bytes", path, MaxFileBytes)
	}
	return tidy(text), nil
}

func tidy(text []byte) (tidied []byte) {
	for line := range bytes.Lines(bytes.TrimSpace(text)) {
		tidied = append(append(tidied, bytes.TrimSpace(line)...), '\n')
	}
	return tidied
}

// A Set is the content of a key file.
type Set struct {
	Keys []ed25519.PublicKey
	// Revoked lists fingerprints.
	Revoked []string
}

// ReadSet reads a file of public keys and revocations.
func ReadSet(path string) (Set, error) {
	text, err := ReadText(path)
	if err != nil {
		return Set{}, err
	}
	return ParseSet(path, text)
}

// ParseSet takes PEM blocks and OpenSSH's ssh-ed25519 lines. It refuses what it
// does not know, since that might be a revocation. Errors call the text by name.
func ParseSet(name string, text []byte) (Set, error) {
	const advice = "give the output of `docket keys public`"
	var set Set
	var block []byte
	number := 0
	for line := range bytes.Lines(tidy(text)) {
		number++
		var err error
		switch {
		case block != nil || bytes.HasPrefix(line, []byte("-----BEGIN ")):
			if block = append(block, line...); bytes.HasPrefix(line, []byte("-----END ")) {
				err, block = set.addBlock(block), nil
			}
		case line[0] != '\n' && line[0] != '#':
			err = set.addLine(line)
		}
		if err != nil {
			return Set{}, badInput(advice, "%s:%d: %v", name, number, err)
		}
	}
	if block != nil || len(set.Keys)+len(set.Revoked) == 0 {
		return Set{}, badInput(advice, "%s is empty, or ends in the middle of a key", name)
	}
	return set, nil
}

func (s *Set) addBlock(text []byte) error {
	block, _ := pem.Decode(text)
	switch {
	case block == nil || bytes.Count(text, []byte("-----BEGIN ")) > 1:
		return errors.New("the PEM block that ends here is malformed")
	case strings.Contains(block.Type, "PRIVATE"):
		return errors.New("this is a private key, which a verifier should never have")
	case block.Type == revokedBlock && IsFingerprint(block.Headers[revokedField]):
		s.Revoked = append(s.Revoked, block.Headers[revokedField])
		return nil
	case block.Type != publicBlock:
		return fmt.Errorf("this %q block is neither a public key nor a revocation with a fingerprint", block.Type)
	}
	key, _ := x509.ParsePKIXPublicKey(block.Bytes)
	return s.add(key)
}

func (s *Set) addLine(line []byte) error {
	parsed, _, options, _, err := ssh.ParseAuthorizedKey(line)
	key, ok := parsed.(ssh.CryptoPublicKey)
	if err != nil || !ok || len(options) > 0 || strings.HasPrefix(parsed.Type(), "sk-") {
		return errors.New("this is not a public key in PEM or OpenSSH form")
	}
	return s.add(key.CryptoPublicKey())
}

func (s *Set) add(key any) error {
	public, ok := key.(ed25519.PublicKey)
	if !ok {
		return errors.New("this is not an Ed25519 public key")
	}
	s.Keys = append(s.Keys, public)
	return nil
}

// PEM returns the set as ParseSet reads it.
func (s Set) PEM() (text []byte) {
	for _, key := range s.Keys {
		der, _ := x509.MarshalPKIXPublicKey(key) // It knows Ed25519.
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: der})...)
	}
	for _, fingerprint := range s.Revoked {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: revokedBlock, Headers: map[string]string{revokedField: fingerprint}})...)
	}
	return text
}

// IsFingerprint reports whether s has the form of [export.Fingerprint].
func IsFingerprint(s string) bool {
	digest, ok := strings.CutPrefix(s, "SHA256:")
	sum, err := base64.RawStdEncoding.Strict().DecodeString(digest)
	return ok && err == nil && len(sum) == 32 && len(digest) == 43
}

func parsePrivate(name string, text []byte) (ed25519.PrivateKey, error) {
	switch key, _ := ssh.ParseRawPrivateKey(tidy(text)); key := key.(type) {
	case ed25519.PrivateKey:
		return key, nil
	case *ed25519.PrivateKey:
		return *key, nil
	}
	return nil, badInput("make one with `openssl genpkey -algorithm ed25519`, and keep its line breaks",
		"%s is not an Ed25519 private key in PEM or OpenSSH form, without a passphrase", name)
}

// Public returns the public half of a key.
func Public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// Fingerprint returns the id of a private key's public half.
func Fingerprint(key ed25519.PrivateKey) string { return export.Fingerprint(Public(key)) }
