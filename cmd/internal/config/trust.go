package config

import (
	"os"
	"path/filepath"

	"example.com/docket/ledger/chain"
)

// A project's file can start programs, and whoever can write to the project can
// edit it. So it counts only while its digest is the one that the user recorded.

func trustFile(home, path string) string {
	return filepath.Join(home, "trusted", chain.Sum([]byte(path)).String())
}

// Trusted reports whether the user trusted exactly this content at this path.
func Trusted(home, path string, data []byte) bool {
	recorded, err := os.ReadFile(trustFile(home, path))
	return err == nil && string(recorded) == chain.Sum(data).String()
}

// Trust records the content's digest, in place of any earlier one for the path.
func Trust(home, path string, data []byte) error {
	record := trustFile(home, path)
	if err := os.MkdirAll(filepath.Dir(record), 0o700); err != nil {
		return err
	}
	if err := noteHookPolicy(record, data); err != nil {
		return err
	}
	return os.WriteFile(record, []byte(chain.Sum(data).String()), 0o600)
}
