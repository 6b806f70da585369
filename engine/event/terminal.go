package event

// These events tell of a terminal outside a mission. Its program ran unconfined.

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

// TerminalClosed is the program's end.
type TerminalClosed struct {
	ExitCode int `json:"exit_code"`
	// Stopped means that Docket ended it.
	Stopped bool `json:"stopped,omitzero"`
}

// Type implements [Payload].
func (*TerminalOpened) Type() string   { return "terminal.opened" }
func (*TerminalObserved) Type() string { return "terminal.observed" }
func (*TerminalClosed) Type() string   { return "terminal.closed" }
