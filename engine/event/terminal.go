package event

import (
	"math"

	"example.com/docket/ledger/chain"
)

// The events here tell of a terminal outside a mission. Its program ran unconfined.

// TerminalOpened is a program being started on a terminal.
type TerminalOpened struct {
	Command []string `json:"command"`
	Rows    int      `json:"rows"`
	Cols    int      `json:"cols"`
}

// TerminalObserved is a stretch of a terminal's life: any input, then the output after it.
type TerminalObserved struct {
	// AtMS is when it began, counted from the opening.
	AtMS int64 `json:"at_ms"`
	// Rows and Cols are set if it began with a new size.
	Rows  int     `json:"rows,omitzero"`
	Cols  int     `json:"cols,omitzero"`
	Input *Stream `json:"input,omitzero"`
	// Masked means that there was input, which is left out as it was not seen to be echoed.
	Masked bool    `json:"masked,omitzero"`
	Output *Stream `json:"output,omitzero"`
	// Screen is the text on show at its end, if a line of input followed or the program ended.
	Screen *Stream `json:"screen,omitzero"`
}

// TerminalDropped is old output being deleted, to keep the run within its bound.
type TerminalDropped struct {
	// Through is the last event whose output is gone. Input and screens stay.
	Through int64 `json:"through"`
}

// TerminalClosed is the program's end.
type TerminalClosed struct {
	ExitCode int `json:"exit_code"`
	// Stopped means that Docket ended it.
	Stopped bool `json:"stopped,omitzero"`
}

// A Recording is the terminal of a mission's step, which ran in the sandbox.
type Recording struct {
	Rows int `json:"rows"`
	Cols int `json:"cols"`
	// Omitted counts the oldest stretches, which did not fit.
	Omitted   int                `json:"omitted,omitzero"`
	Stretches []TerminalObserved `json:"stretches"`
}

func (r *Recording) blobs() (blobs []Blob) {
	if r != nil {
		for i := range r.Stretches {
			blobs = append(blobs, Blobs(&r.Stretches[i])...)
		}
	}
	return blobs
}

// Type implements [Payload].
func (*TerminalOpened) Type() string   { return "terminal.opened" }
func (*TerminalObserved) Type() string { return "terminal.observed" }
func (*TerminalDropped) Type() string  { return "terminal.dropped" }
func (*TerminalClosed) Type() string   { return "terminal.closed" }

// Drops follows a run's events, and knows which blobs it has given up.
type Drops struct {
	through int64
	// needed is the last event that needs each blob. It is nil unless the run is a terminal's.
	needed map[chain.Hash]int64
}

// Add takes the run's next event.
func (d *Drops) Add(e Event) {
	if _, opens := e.Data.(*TerminalOpened); opens && e.Seq == 2 {
		d.needed = map[chain.Hash]int64{}
	}
	if d.needed == nil {
		return
	}
	lasting := Blobs(e.Data)
	switch p := e.Data.(type) {
	case *TerminalDropped:
		d.through = max(d.through, p.Through)
	case *TerminalObserved:
		if lasting = transcripts(p.Input, p.Screen); p.Output != nil {
			d.needed[p.Output.SHA256] = max(d.needed[p.Output.SHA256], e.Seq)
		}
	}
	for _, blob := range lasting {
		d.needed[blob.SHA256] = math.MaxInt64
	}
}

// Has reports whether the run names the blob only as output that it has dropped.
func (d *Drops) Has(hash chain.Hash) bool {
	last, named := d.needed[hash]
	return named && last <= d.through
}
