// Package outcome turns what a command found into text or one JSON envelope,
// and an exit code. Every Docket binary ends through it.
package outcome

import (
	"errors"
	"io"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/text"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Exit is a process's exit code.
type Exit int

// The exit codes, which are public contract.
const (
	OK          Exit = 0
	No          Exit = 1 // the run failed or was cancelled, the gate denied, doctor found a fault
	Usage       Exit = 2 // bad usage or a bad input file; nothing was done
	Unfinished  Exit = 3 // waiting, paused, blocked, or partial evidence
	Damaged     Exit = 4 // evidence is damaged, or tells of an illegal history
	Untrusted   Exit = 5 // evidence is intact, but no trusted key signed it
	Unable      Exit = 6 // Docket could not do its job
	Interrupted Exit = 130
)

// An Error is any ending but exit 0.
type Error struct {
	Exit    Exit   `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

func (e *Error) Error() string { return e.Message }

// Wrap gives err an exit code and a name, and keeps its hint.
func Wrap(exit Exit, code string, err error) *Error {
	e := &Error{Exit: exit, Code: code, Message: err.Error()}
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		e.Hint = hinted.Hint()
	}
	return e
}

// A Report is what a command has to say. Its JSON is the envelope's data.
type Report interface {
	// Print writes it for people.
	Print(*text.Printer)
}

// An Encoded is a report that is JSON already.
type Encoded interface {
	Encoded() []byte
}

type envelope struct {
	Status string `json:"status"`
	Data   Report `json:"data,omitzero"`
	Error  *Error `json:"error,omitzero"`
}

// Finish prints a report and an error, either of which may be nil, and returns
// the exit code.
func Finish(stdout, stderr io.Writer, asJSON bool, report Report, failure *Error) Exit {
	exit, status := OK, "ok"
	if failure != nil {
		exit, status = failure.Exit, "error"
	}
	if encoded, ok := report.(Encoded); ok && asJSON && failure == nil {
		if _, err := stdout.Write(slices.Concat([]byte(`{"status":"ok","data":`), encoded.Encoded(), []byte("}\n"))); err != nil {
			return Finish(stdout, stderr, false, nil, Wrap(Unable, "output", err))
		}
		return exit
	}
	if asJSON {
		if err := WriteJSON(stdout, envelope{status, report, failure}); err != nil {
			return Finish(stdout, stderr, false, nil, Wrap(Unable, "output", err))
		}
		return exit
	}
	if report != nil {
		report.Print(text.NewPrinter(stdout))
	}
	if failure != nil {
		failure.print(text.NewPrinter(stderr))
	}
	return exit
}

// WriteJSON writes one value and a newline.
func WriteJSON(w io.Writer, value any) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), value, json.Deterministic(true))
}

func (e *Error) print(p *text.Printer) {
	label := text.Red.Of("error:")
	if e.Exit == Unfinished || e.Exit == Interrupted {
		label = text.Yellow.Of("not finished:")
	}
	for line := range strings.Lines(e.Message) {
		p.Line("%s %s", label, strings.TrimSuffix(line, "\n"))
	}
	for line := range strings.Lines(e.Hint) {
		p.Line("%s %s", text.Dim.Of("hint:"), strings.TrimSuffix(line, "\n"))
	}
}
