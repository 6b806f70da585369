package commands

import "example.com/docket/cmd/internal/text"

type versionReport struct {
	Version string `json:"version"`
}

func (v versionReport) Print(p *text.Printer) { p.Line("docket %s", v.Version) }
