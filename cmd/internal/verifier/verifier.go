// Package verifier is all of `docket verify FILE`, and so all of docket-verify.
// It needs no ledger, starts no process and writes nothing.
package verifier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"

	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/export"
	"example.com/docket/export/keys"
	"example.com/docket/ledger/merkle"
)

// Options say what the verifier knew beforehand.
type Options struct {
	// Keys, Checkpoint and Log are the files that the flags of those names gave.
	Keys            []string
	Checkpoint, Log string
	// OwnLog, if set, stands in for Log.
	OwnLog iter.Seq2[[]byte, error]
}

// Files is the value of a flag that may be repeated.
type Files []string

func (f *Files) String() string { return "" }

// Get returns the files as a []string.
func (f *Files) Get() any { return []string(*f) }

// Set adds a file.
func (f *Files) Set(path string) error {
	if path == "" {
		return errors.New("it is empty")
	}
	*f = append(*f, path)
	return nil
}

// The usage of each flag that fills in Options.
const (
	KeyUsage        = "trust the public keys in `FILE`, and heed its revocations; may be repeated"
	CheckpointUsage = "hold the evidence to the checkpoint that you kept in `FILE`"
	LogUsage        = "the log of runs in `FILE`, which shows what the checkpoint covers"
)

// Load returns the keys to trust, and the kept checkpoint if there is one.
func (o *Options) Load() (*export.Trust, *merkle.Checkpoint, error) {
	if o.Log != "" && o.Checkpoint == "" {
		return nil, nil, usage("add --checkpoint FILE", "--log proves nothing without a checkpoint")
	}
	home, _ := host.Home() // A verifier may have none.
	trust, err := keys.In(home).Trust(o.Keys)
	if err != nil || o.Checkpoint == "" {
		return trust, nil, err
	}
	text, err := keys.ReadText(o.Checkpoint)
	if err != nil {
		return nil, nil, err
	}
	kept, err := merkle.Open(text, trust.Keys)
	switch {
	case errors.Is(err, merkle.ErrUnsigned):
		return nil, nil, &export.Rejection{Fault: export.Untrusted, Reason: o.Checkpoint + ": " + err.Error(),
			Advice: "give the key that signed it with --key; `docket keys public --all` prints an installation's older keys too"}
	case err != nil:
		return nil, nil, usage("give the whole output of `docket checkpoint`", "%s: %v", o.Checkpoint, err)
	}
	return trust, &kept, nil
}

// Trust returns what to open bundles with: the keys, and the exports that the
// checkpoint covers if there is one.
func (o *Options) Trust() (*export.Trust, error) {
	trust, kept, err := o.Load()
	if err == nil && kept != nil {
		err = o.witness(trust, *kept)
	}
	return trust, err
}

func (o *Options) witness(trust *export.Trust, kept merkle.Checkpoint) error {
	lines := o.OwnLog
	if o.Log != "" {
		f, _, err := OpenFile(o.Log)
		if err != nil {
			return err
		}
		defer f.Close()
		lines = export.Lines(f, o.Log)
	}
	if lines == nil {
		return usage("add --log FILE; on the machine that made the bundle, `docket checkpoint --log FILE` writes it",
			"a checkpoint says nothing about a bundle without the log of runs")
	}
	log, err := export.ReadLog(lines)
	if err != nil && o.Log != "" {
		return usage("give the exact file that `docket checkpoint --log FILE` wrote", "%s: %v", o.Log, err)
	}
	if err == nil {
		trust.Witnessed, err = log.Witnessed(kept)
	}
	return err
}

// File verifies a bundle or a period. There is a report whenever there is a verdict.
func File(ctx context.Context, path string, o Options) (outcome.Report, error) {
	f, size, err := OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// The next read then fails, which is a fault and no verdict.
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	if export.IsPeriod(f, size) {
		return period(f, size, o)
	}
	trust, err := o.Trust()
	if err != nil {
		return nil, err
	}
	b, err := export.Open(f, size, trust, nil)
	if b == nil {
		return nil, err
	}
	r := About(path, b)
	return r, r.Ending()
}

func period(f *os.File, size int64, o Options) (outcome.Report, error) {
	trust, kept, err := o.Load()
	if err != nil {
		return nil, err
	}
	p, verdict, err := export.OpenPeriod(f, size, trust, kept)
	if verdict == nil {
		return nil, err
	}
	return &Report{File: f.Name(), Period: p, Verdict: *verdict}, err
}

// OpenFile opens a regular file that the user named, and returns its size.
func OpenFile(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, 0, usage("give the file itself; a folder must be zipped, and a pipe saved", "%s is not a regular file", path)
	}
	var f *os.File
	if err == nil {
		f, err = os.Open(path)
	}
	if err != nil {
		return nil, 0, usage("name a file that exists and that you can read", "read %s: %v", path, errors.Unwrap(err))
	}
	return f, info.Size(), nil
}

func usage(hint, format string, args ...any) error {
	return &outcome.Error{Exit: outcome.Usage, Code: "bad_input", Message: fmt.Sprintf(format, args...), Hint: hint}
}

// Classify gives an exit code to an error about evidence or keys, and returns
// nil for any other.
func Classify(err error) *outcome.Error {
	if e, ok := errors.AsType[*outcome.Error](err); ok {
		return e
	}
	if r, ok := errors.AsType[*export.Rejection](err); ok {
		if r.Fault == export.Untrusted {
			return outcome.Wrap(outcome.Untrusted, string(r.Fault), err)
		}
		return outcome.Wrap(outcome.Damaged, string(r.Fault), err)
	}
	if _, ok := errors.AsType[*keys.InputError](err); ok {
		return outcome.Wrap(outcome.Usage, "bad_key", err)
	}
	return nil
}
