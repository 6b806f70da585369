// Package keys keeps an installation's signing key, and reads the keys that a
// verifier is given. Under DOCKET_HOME:
//
//	keys/signing.pem   the current private key, PKCS #8
//	keys/history.json  retired and revoked keys; it holds nothing secret
package keys

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"example.com/docket/export"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The variables through which a CI job signs with a key of its own.
const (
	PrivateKeyVariable     = "DOCKET_PRIVATE_KEY"
	PrivateKeyFileVariable = "DOCKET_PRIVATE_KEY_FILE"
)

const signingFile, historyFile = "signing.pem", "history.json"

// A Ring is the keys of an installation. Only Signer, Rotate and Revoke write.
type Ring struct{ dir string }

// In returns the ring under a DOCKET_HOME, which need not exist.
// With no home, the ring is empty.
func In(home string) Ring {
	// Nothing can lie under the null device.
	return Ring{filepath.Join(cmp.Or(home, os.DevNull), "keys")}
}

// A Record describes one key.
type Record struct {
	Fingerprint string `json:"fingerprint"`
	// Public is empty for another's key, of which only the revocation is known.
	Public []byte `json:"public,omitempty"`
	// Current marks the key that signs.
	Current bool      `json:"current,omitzero"`
	Retired time.Time `json:"retired,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
	Reason  string    `json:"reason,omitempty"`
}

type history []Record

// find returns the record of a key, and adds it if there is none.
func (h *history) find(fingerprint string) *Record {
	i := slices.IndexFunc(*h, func(r Record) bool { return r.Fingerprint == fingerprint })
	if i < 0 {
		i, *h = 0, slices.Insert(*h, 0, Record{Fingerprint: fingerprint})
	}
	return &(*h)[i]
}

func (r Ring) history() (history, error) {
	var h history
	path := filepath.Join(r.dir, historyFile)
	data, err := os.ReadFile(path)
	if isAbsent(err) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if slices.ContainsFunc(h, func(r Record) bool { return len(r.Public) != 0 && len(r.Public) != ed25519.PublicKeySize }) {
		err = errors.New("a public key has the wrong length")
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return h, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// stored returns the key in the home, or nil.
func (r Ring) stored() (ed25519.PrivateKey, error) {
	path := filepath.Join(r.dir, signingFile)
	text, err := os.ReadFile(path)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	key, err := parsePrivate(path, text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it from a backup, or move it away to start a new key", path)
	}
	return key, nil
}

// GivenBy returns the variable that gives a key in place of the installation's, or "".
func GivenBy() string {
	for _, name := range [...]string{PrivateKeyVariable, PrivateKeyFileVariable} {
		if os.Getenv(name) != "" {
			return name
		}
	}
	return ""
}

// given returns the key in file, or else the environment's, or nil.
func given(file string) (ed25519.PrivateKey, error) {
	text, named := os.Getenv(PrivateKeyVariable), os.Getenv(PrivateKeyFileVariable)
	_, textSet := os.LookupEnv(PrivateKeyVariable)
	switch {
	case file == "" && text != "" && named != "":
		return nil, badInput("unset one of them", "both %s and %s are set", PrivateKeyVariable, PrivateKeyFileVariable)
	case file != "" || named != "":
		file = cmp.Or(file, named)
		content, err := ReadText(file)
		if err != nil {
			return nil, err
		}
		return parsePrivate(file, content)
	case text != "":
		return parsePrivate(PrivateKeyVariable, []byte(text))
	case textSet:
		// A CI job that is denied its secret would otherwise sign with a key that nobody trusts.
		return nil, badInput("give this job the secret, or unset the variable", "%s is set but empty", PrivateKeyVariable)
	}
	return nil, nil
}

// Signer returns the key to sign with: the one in file if that is not "", or
// else the environment's, or else the installation's, which it makes on first use.
func (r Ring) Signer(file string) (ed25519.PrivateKey, error) {
	key, err := given(file)
	if err == nil && key == nil {
		key, err = r.stored()
	}
	if err == nil && key == nil {
		err = r.locked(func() (err error) {
			if key, err = r.stored(); err == nil && key == nil {
				key, err = r.generate()
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	h, err := r.history()
	if err == nil && !h.find(Fingerprint(key)).Revoked.IsZero() {
		return nil, badInput("sign with another key; `docket keys rotate` replaces the installation's", "key %s is revoked", Fingerprint(key))
	}
	return key, err
}

// List returns every key that the installation knows, the current one first.
func (r Ring) List() ([]Record, error) {
	// The key is read first: a rotation lists the old one before it replaces it.
	own, err := r.stored()
	if err != nil {
		return nil, err
	}
	other, err := given("")
	if err != nil {
		return nil, err
	}
	h, err := r.history()
	var current *Record
	for _, key := range [...]ed25519.PrivateKey{own, other} {
		if key != nil {
			current = h.find(Fingerprint(key))
			current.Public = Public(key)
		}
	}
	if current != nil {
		first := *current
		first.Current = true
		h = slices.Insert(slices.DeleteFunc(h, func(r Record) bool { return r.Fingerprint == first.Fingerprint }), 0, first)
	}
	return h, err
}

// SetOf returns the keys and revocations among records.
func SetOf(records []Record) (set Set) {
	for _, record := range records {
		if len(record.Public) > 0 {
			set.Keys = append(set.Keys, record.Public)
		}
		if !record.Revoked.IsZero() {
			set.Revoked = append(set.Revoked, record.Fingerprint)
		}
	}
	return set
}

// Trust returns what a verifier trusts: the keys in files and the secrets in the
// environment or, if there are none, the installation's own. The installation's
// revocations always count.
func (r Ring) Trust(files []string) (*export.Trust, error) {
	secrets, err := Secrets()
	if err != nil {
		return nil, err
	}
	trust := &export.Trust{Secrets: secrets}
	for _, file := range files {
		set, err := ReadSet(file)
		if err != nil {
			return nil, err
		}
		trust.Keys, trust.Revoked = append(trust.Keys, set.Keys...), append(trust.Revoked, set.Revoked...)
	}
	var records []Record
	if len(files) == 0 && len(secrets) == 0 {
		records, err = r.List()
		trust.Keys = SetOf(records).Keys
	} else {
		records, err = r.history()
	}
	if err != nil {
		return nil, err
	}
	trust.Revoked = append(trust.Revoked, SetOf(records).Revoked...)
	return trust, nil
}

// A Rotation gives the fingerprints of a new key, and of the one before it if
// there was one.
type Rotation struct{ Key, Previous string }

// Rotate replaces the installation's key. The old private key is destroyed, and
// its public key stays trusted.
func (r Ring) Rotate(now time.Time) (rotation Rotation, err error) {
	err = r.locked(func() error {
		rotation, err = r.rotate(now)
		return err
	})
	return rotation, err
}

func (r Ring) rotate(now time.Time) (rotation Rotation, err error) {
	old, err := r.stored()
	if err == nil && old != nil {
		rotation.Previous = Fingerprint(old)
		err = r.amend(rotation.Previous, func(record *Record) { record.Public, record.Retired = Public(old), now })
	}
	if err != nil {
		return Rotation{}, err
	}
	key, err := r.generate()
	if err != nil {
		return Rotation{}, err
	}
	rotation.Key = Fingerprint(key)
	return rotation, nil
}

// Revoke makes a key's signatures count for nothing, whoever's key it is. If it
// is the installation's current key, that is rotated.
func (r Ring) Revoke(fingerprint, reason string, now time.Time) (rotation Rotation, err error) {
	err = r.locked(func() error {
		if err := r.amend(fingerprint, func(record *Record) {
			record.Revoked, record.Reason = cmp.Or(record.Revoked, now), cmp.Or(reason, record.Reason)
		}); err != nil {
			return err
		}
		key, err := r.stored()
		if key != nil && Fingerprint(key) == fingerprint {
			rotation, err = r.rotate(now)
		}
		return err
	})
	return rotation, err
}

func (r Ring) amend(fingerprint string, change func(*Record)) error {
	h, err := r.history()
	if err != nil {
		return err
	}
	change(h.find(fingerprint))
	data, err := json.Marshal(h, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return WriteFile(filepath.Join(r.dir, historyFile), append(data, '\n'))
}

func (r Ring) generate() (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, WriteFile(filepath.Join(r.dir, signingFile), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// locked keeps two processes from each making a key, or losing a revocation.
func (r Ring) locked(fn func() error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(r.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", r.dir, err)
	}
	return errors.Join(fn(), syncDir(filepath.Dir(r.dir)))
}
