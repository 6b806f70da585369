package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/export"
	"example.com/docket/export/keys"
)

func countersignCommand() command {
	return command{
		name: "countersign", args: "FILE", summary: "Verify another's bundle, and add your signature to it",
		example: "docket countersign fix.docket.zip --key their-key.pem",
		flags:   trustFlags(signWithFlag(), textFlag("output", "write to `FILE` and leave the original", "o")),
		run:     countersign,
	}
}

type countersignReport struct {
	*verifier.Report
	Key string `json:"key"`
}

func countersign(_ context.Context, c *call) (outcome.Report, error) {
	f, size, err := verifier.OpenFile(c.arg(0))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if export.IsPeriod(f, size) {
		return nil, usageError("unzip it, and countersign the bundles in its runs folder", "%s holds a period, not one run", c.arg(0))
	}
	o, err := c.trustOptions()
	if err != nil {
		return nil, err
	}
	trust, err := o.Trust()
	if err != nil {
		return nil, err
	}
	b, err := export.Open(f, size, trust, nil)
	if b == nil {
		return nil, err
	}
	r := verifier.About(c.arg(0), b)
	if err != nil {
		return r, err
	}
	key, err := c.signer()
	if err != nil {
		return nil, err
	}
	r.File, err = writeOutput(cmp.Or(c.String("output"), r.File), filepath.Base(r.File), func(w io.Writer) error { return b.Countersign(w, key) })
	if errors.Is(err, export.ErrCannotCountersign) {
		return nil, usageError("a countersignature counts only if it is by another key: see --sign-with", "%v", err)
	}
	if err != nil {
		return nil, err
	}
	return countersignReport{r, keys.Fingerprint(key)}, nil
}

func (r countersignReport) Print(p *text.Printer) {
	r.Report.Print(p)
	p.Line("Countersigned %s with %s.", text.Bold.Of(r.File), r.Key)
}
