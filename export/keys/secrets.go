package keys

import (
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/docket/export"
	"github.com/go-json-experiment/json"
)

// SecretsVariable holds a JSON object of HMAC secrets, by id.
const SecretsVariable = "DOCKET_SIGNING_KEYS"

// Limits on an HMAC key. Anyone with a bundle can test guesses at its secret.
const (
	MinSecretBytes = 32
	maxIDBytes     = 256
)

// Secrets returns the HMAC keys in the environment. Errors never quote one.
func Secrets() (map[string][]byte, error) {
	text := strings.TrimSpace(os.Getenv(SecretsVariable))
	if text == "" {
		return nil, nil
	}
	var given map[string]string
	if json.Unmarshal([]byte(text), &given) != nil {
		return nil, badInput(`write it as {"2027-a": "the secret"}`, "%s is not a JSON object of secrets with distinct ids", SecretsVariable)
	}
	secrets := map[string][]byte{}
	for _, id := range slices.Sorted(maps.Keys(given)) {
		if id == "" || len(id) > maxIDBytes || strings.HasPrefix(id, "SHA256:") {
			return nil, badInput(`use an id such as "2027-a"`, "%s has an id that is empty, too long or like a fingerprint", SecretsVariable)
		}
		if len(given[id]) < MinSecretBytes {
			return nil, badInput("make one with `openssl rand -hex 32`", "the secret %q in %s is too short: it needs at least %d bytes", id, SecretsVariable, MinSecretBytes)
		}
		secrets[id] = []byte(given[id])
	}
	return secrets, nil
}

// Secret returns the HMAC key with this id.
func Secret(id string) (*export.Secret, error) {
	secrets, err := Secrets()
	if err != nil {
		return nil, err
	}
	if secrets[id] == nil {
		return nil, badInput("add it to that JSON object of secrets; `docket keys list` shows the ids", "%s has no key %q", SecretsVariable, id)
	}
	return &export.Secret{ID: id, Key: secrets[id]}, nil
}
