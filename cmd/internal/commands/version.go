package commands

import (
	"runtime/debug"

	"example.com/docket/cmd/internal/text"
)

// version is the module's version as the Go toolchain stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "v0.1.0-dev"
}

type versionReport struct {
	Version string `json:"version"`
}

func (v versionReport) Print(p *text.Printer) { p.Line("docket %s", v.Version) }
