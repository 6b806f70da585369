package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"github.com/bmatcuk/doublestar/v4"
)

// Limits on what one run attests.
const (
	MaxOutputFiles      = 100_000
	MaxOutputTotalBytes = 4 << 30
)

// collect gathers the declared outputs, and returns the run's completion or its failure.
func (r *session) collect(ctx context.Context) (result, error) {
	s := r.state
	dir := r.workspace(s.Stage).Path()
	outputs, failure, err := r.readOutputs(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("collect outputs: %w", err)
	}
	if pattern, missing := engine.MissingOutput(s.Plan.Outputs, outputs); missing && failure == nil {
		failure = &event.Failure{
			Class: event.EvaluationFailure, Message: fmt.Sprintf("no file matches the output %q", pattern),
			Hint: "build it in a check or in setup: ignored files that steps leave are removed before the checks",
		}
	}
	if failure != nil {
		return recording(&event.RunFailed{Failure: *failure}), nil
	}
	return func(b *batch) error {
		for _, output := range outputs {
			f, _, err := openRegular(dir, output.Path)
			if err == nil {
				err = errors.Join(b.tx.PutBlob(output.SHA256, f), f.Close())
			}
			if err != nil {
				return fmt.Errorf("store output %s: %w", output.Path, err)
			}
		}
		return b.record(runnerActor, &event.RunCompleted{Tree: s.Tree, Outputs: outputs})
	}, nil
}

func (r *session) readOutputs(ctx context.Context, dir string) (outputs []event.Output, _ *event.Failure, _ error) {
	paths, err := matchOutputs(dir, r.state.Plan.Outputs)
	if err != nil {
		return nil, nil, err
	}
	tooMuch := &event.Failure{
		Class: event.BudgetExceeded, Hint: "narrow the mission's outputs, or attest one archive",
		Message: fmt.Sprintf("the outputs are over the limit of %d files or %d GiB", MaxOutputFiles, MaxOutputTotalBytes>>30),
	}
	if len(paths) > MaxOutputFiles {
		return nil, tooMuch, nil
	}
	room := int64(MaxOutputTotalBytes)
	for _, path := range paths {
		output, secret, err := r.readOutput(dir, path, room)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		if room -= output.Size; room < 0 {
			return nil, tooMuch, nil
		}
		if secret != "" || !utf8.ValidString(path) || r.redactor.Contains([]byte(path)) {
			return nil, &event.Failure{
				Class: event.PolicyViolation, Hint: "an output is attested as it is: build it without the secret, under a plain name",
				Message: fmt.Sprintf("the output %s holds a secret, or has a name that evidence cannot store", path),
			}, nil
		}
		outputs = append(outputs, output)
	}
	return outputs, nil, nil
}

// readOutput describes one file, unless it is larger than room.
func (r *session) readOutput(dir, path string, room int64) (output event.Output, secret string, err error) {
	f, info, err := openRegular(dir, path)
	if err != nil {
		return output, "", err
	}
	defer f.Close()
	output = event.Output{Path: path, Size: info.Size(), Executable: info.Mode()&0o100 != 0}
	if output.Size > room {
		return output, "", nil
	}
	sum := sha256.New()
	if secret, err = r.redactor.FindSecret(io.TeeReader(f, sum)); err == nil && secret == "" {
		_, err = io.Copy(sum, f)
	}
	output.SHA256 = chain.Hash(sum.Sum(nil))
	return output, secret, err
}

// matchOutputs lists the ordinary files that the patterns name, sorted. It
// follows no link: a command made these, and Docket reads them unconfined.
func matchOutputs(dir string, patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer root.Close()
	found := map[string]bool{}
	for _, pattern := range patterns {
		for _, pattern := range []string{pattern, pattern + "/**"} {
			matches, err := doublestar.Glob(root.FS(), pattern, doublestar.WithNoFollow(), doublestar.WithFilesOnly())
			if err != nil {
				return nil, err
			}
			for _, path := range matches {
				if info, err := root.Lstat(path); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path+"/", ".git/") {
					found[path] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}
