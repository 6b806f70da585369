package commands

import (
	"context"
	"crypto/ed25519"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/export/keys"
	"github.com/urfave/cli/v3"
)

func keysCommand() command {
	return command{name: "keys", summary: "Show, rotate and revoke signing keys", subcommands: []command{
		{
			name: "public", summary: "Print the public key that verifiers need, as PEM",
			example: "docket keys public > key.pem\ndocket keys public --all > keys.pem",
			flags:   []cli.Flag{switchFlag("all", "add the older keys, and every revocation"), signWithFlag()},
			run:     printPublicKey,
		},
		{name: "list", summary: "List the keys that this installation knows", run: listKeys},
		{name: "rotate", summary: "Sign with a new key from now on; older bundles still verify", run: rotateKey},
		{
			name: "revoke", args: "KEY", summary: "Stop trusting what a key signed, whenever it claims to have",
			details: "KEY is a fingerprint, or a file with one public key. It may be another installation's.",
			example: "docket keys revoke old-key.pem --reason 'laptop stolen'",
			flags:   []cli.Flag{textFlag("reason", "record this `TEXT` with it")},
			run:     revokeKey,
		},
	}}
}

func signWithFlag() cli.Flag {
	return textFlag("sign-with", "use the Ed25519 private key in `FILE`, not the installation's")
}

// signer returns the key to sign with, and heeds signWithFlag.
func (c *call) signer() (ed25519.PrivateKey, error) {
	s, err := settings()
	if err != nil {
		return nil, err
	}
	return keys.In(s.Dir).Signer(c.String("sign-with"))
}

func knownKeys() ([]keys.Record, error) {
	s, err := settings()
	if err != nil {
		return nil, err
	}
	return keys.In(s.Dir).List()
}

type publicKeyReport struct {
	Fingerprint string `json:"fingerprint"`
	PEM         string `json:"pem"`
}

func printPublicKey(_ context.Context, c *call) (outcome.Report, error) {
	if err := c.exclusive("all", "sign-with"); err != nil {
		return nil, err
	}
	key, err := c.signer()
	if err != nil {
		return nil, err
	}
	set := keys.Set{Keys: []ed25519.PublicKey{keys.Public(key)}}
	if c.Bool("all") {
		records, err := knownKeys()
		if err != nil {
			return nil, err
		}
		set = keys.SetOf(records)
	}
	return publicKeyReport{keys.Fingerprint(key), string(set.PEM())}, nil
}

func (r publicKeyReport) Print(p *text.Printer) { p.Block("", r.PEM) }

type keysReport struct {
	Keys []keys.Record `json:"keys"`
	// HMAC lists the ids of the secrets in the environment.
	HMAC []string `json:"hmac"`
}

func listKeys(context.Context, *call) (outcome.Report, error) {
	records, err := knownKeys()
	if err != nil {
		return nil, err
	}
	secrets, err := keys.Secrets()
	if err != nil {
		return nil, err
	}
	return keysReport{records, slices.Sorted(maps.Keys(secrets))}, nil
}

func (r keysReport) Print(p *text.Printer) {
	var rows [][]any
	for _, key := range r.Keys {
		status := text.Dim.Of("set aside for the key in the environment")
		switch {
		case !key.Revoked.IsZero():
			status = text.Red.Of(strings.TrimSuffix("revoked "+key.Revoked.Format(time.DateOnly)+": "+key.Reason, ": "))
		case key.Current:
			status = text.Green.Of("current")
		case !key.Retired.IsZero():
			status = text.Dim.Of("retired " + key.Retired.Format(time.DateOnly))
		}
		rows = append(rows, []any{key.Fingerprint, status})
	}
	for _, id := range r.HMAC {
		rows = append(rows, []any{id, "HMAC secret in " + keys.SecretsVariable})
	}
	if p.Table("", rows); len(rows) == 0 {
		p.Line("There is no key yet. The first export makes one, as does `docket keys public`.")
	}
}

type keyChangeReport struct {
	Revoked string `json:"revoked,omitempty"`
	// Foreign means that the revoked key was never this installation's.
	Foreign  bool   `json:"foreign,omitzero"`
	Key      string `json:"key,omitempty"`
	Previous string `json:"previous,omitempty"`
}

func rotateKey(_ context.Context, c *call) (outcome.Report, error) {
	if name := keys.GivenBy(); name != "" {
		return nil, usageError("put a new key there, or unset it to rotate the installation's own", "the key that signs comes from %s", name)
	}
	h, err := c.createHome()
	if err != nil {
		return nil, err
	}
	rotation, err := keys.In(h.Dir).Rotate(time.Now().UTC())
	if err != nil {
		return nil, err
	}
	return keyChangeReport{Key: rotation.Key, Previous: rotation.Previous}, noteRotation(h, rotation)
}

func noteRotation(h *runner.Home, r keys.Rotation) error {
	if r.Key == "" {
		return nil
	}
	return h.Note(&event.KeyRotated{Key: r.Key, Previous: r.Previous})
}

func revokeKey(_ context.Context, c *call) (outcome.Report, error) {
	fingerprint, err := fingerprintOf(c.arg(0))
	if err != nil {
		return nil, err
	}
	records, err := knownKeys()
	if err != nil {
		return nil, err
	}
	h, err := c.createHome()
	if err != nil {
		return nil, err
	}
	rotation, err := keys.In(h.Dir).Revoke(fingerprint, c.String("reason"), time.Now().UTC())
	if err != nil {
		return nil, err
	}
	own := slices.ContainsFunc(records, func(r keys.Record) bool { return r.Fingerprint == fingerprint && len(r.Public) > 0 })
	if err = h.Note(&event.KeyRevoked{Key: fingerprint, Reason: c.String("reason")}); err == nil {
		err = noteRotation(h, rotation)
	}
	return keyChangeReport{Revoked: fingerprint, Foreign: !own, Key: rotation.Key, Previous: rotation.Previous}, err
}

func fingerprintOf(key string) (string, error) {
	switch {
	case keys.IsFingerprint(key):
		return key, nil
	case strings.HasPrefix(key, "SHA256:"):
		return "", usageError("copy it from `docket keys list`", "%q is not a whole fingerprint", key)
	}
	set, err := keys.ReadSet(key)
	if err != nil {
		return "", err
	}
	if len(set.Keys) != 1 {
		return "", usageError("give the fingerprint of the one to revoke", "%s holds %s", key, text.Count(len(set.Keys), "key"))
	}
	return export.Fingerprint(set.Keys[0]), nil
}

func (r keyChangeReport) Print(p *text.Printer) {
	if r.Foreign {
		p.Line("Revoked %s, which is not a key of this installation.", r.Revoked)
	} else if r.Revoked != "" {
		p.Line("Revoked %s.", r.Revoked)
	}
	if r.Key != "" {
		p.Line("Signing with %s from now on.", text.Bold.Of(r.Key))
	}
	p.Line("Verifiers elsewhere learn of it only from a new key file: docket keys public --all > keys.pem")
}
