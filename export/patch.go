package export

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
)

// Only git, with the base, can tell whether a patch gives the result tree.
// Without it, a patch can still be held to the changes that the events list.

// changedPaths holds the paths that differed between one of a run's trees and the next.
type changedPaths struct {
	paths map[string]bool
	// inexact means that a list was cut short, or that a name was redacted or not UTF-8.
	inexact bool
}

// add takes an event that s has just folded.
func (c *changedPaths) add(s *engine.State, e event.Event) {
	var changes []event.Change
	switch p := e.Data.(type) {
	case *event.AttemptFinished:
		if p.Tree == s.Tree {
			changes = p.Changes
		}
	case *event.TreeObserved:
		changes, c.inexact = p.Changes, c.inexact || p.MoreChanges != 0
	case *event.ChangeAdopted:
		changes, c.inexact = p.Changes, c.inexact || p.MoreChanges != 0
	}
	for _, change := range changes {
		if c.paths == nil {
			c.paths = map[string]bool{}
		}
		c.paths[change.Path] = true
		c.inexact = c.inexact || strings.Contains(change.Path, "[REDACTED:") || strings.Contains(change.Path, "\uFFFD")
	}
}

// check reads a patch to its end, and returns how it first contradicts the run.
func (c *changedPaths) check(patch io.Reader, s *engine.State) (contradiction, err error) {
	r := bufio.NewReaderSize(patch, 64<<10)
	empty := true
	for atStart := true; err == nil || errors.Is(err, bufio.ErrBufferFull); atStart = err == nil {
		var line []byte
		if line, err = r.ReadSlice('\n'); len(line) == 0 || !atStart || contradiction != nil {
			continue
		}
		// No line of a hunk, of text or binary, can start like this.
		names, isHeader := bytes.CutPrefix(line, []byte("diff --git "))
		if isHeader {
			contradiction = c.checkHeader(strings.TrimSuffix(string(names), "\n"))
		} else if empty {
			contradiction = errors.New("it is not a git patch")
		}
		empty = false
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if s.Opened != nil && empty != (s.Tree == s.Opened.BaseTree) {
		return errors.New("it must be empty exactly when the result is the base's tree"), nil
	}
	return contradiction, nil
}

// checkHeader takes `a/PATH b/PATH`. A rename is a delete and an add, so the halves are alike.
func (c *changedPaths) checkHeader(names string) error {
	before, after := names[:len(names)/2], strings.TrimPrefix(names[len(names)/2:], " ")
	if strings.HasPrefix(before, `"`) {
		before, after = unquote(before), unquote(after)
	}
	switch path, ok := strings.CutPrefix(before, "a/"); {
	case !ok || after != "b/"+path:
		return fmt.Errorf("it has the malformed header %.200q", names)
	case !c.inexact && !c.paths[path]:
		return fmt.Errorf("it changes %q, which no event says was changed", path)
	}
	return nil
}

// unquote undoes git's quoting, whose escapes are also Go's. It gives "" if it cannot.
func unquote(quoted string) string {
	text, _ := strconv.Unquote(quoted)
	return text
}
