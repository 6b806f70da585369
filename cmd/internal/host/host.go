// Package host says where Docket's folders are on this machine, and which build
// this is. Every Docket binary asks it.
package host

import (
	"os"
	"path/filepath"
	"runtime/debug"
)

// Home returns the absolute path of DOCKET_HOME, which need not exist.
func Home() (string, error) {
	if home := os.Getenv("DOCKET_HOME"); home != "" {
		return filepath.Abs(home)
	}
	return userDir("XDG_STATE_HOME", ".local/state")
}

// ConfigDir returns the folder of the user's configuration.
func ConfigDir() (string, error) { return userDir("XDG_CONFIG_HOME", ".config") }

func userDir(variable, fallback string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "docket"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, fallback, "docket"), nil
}

// Version is the module's version as the Go toolchain stamped it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "v0.1.0-dev"
}
