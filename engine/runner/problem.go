package runner

import "fmt"

// A Problem is a request that Docket understood and did not carry out.
type Problem struct {
	Kind Kind
	// Code names the problem for programs.
	Code    string
	Message string
	Advice  string
}

// Kind says whose move it is.
type Kind int

// The kinds of problem.
const (
	// BadInput means that the request was wrong, and nothing was done.
	BadInput Kind = iota
	// Blocked means that it may work later, or once a person has decided something.
	Blocked
	// Denied means that the answer is no.
	Denied
	// Unable means that the machine is not fit for it.
	Unable
)

func (p *Problem) Error() string { return p.Message }

// Hint returns the next move.
func (p *Problem) Hint() string { return p.Advice }

func problem(kind Kind, code, advice, format string, args ...any) *Problem {
	return &Problem{Kind: kind, Code: code, Advice: advice, Message: fmt.Sprintf(format, args...)}
}

func badInput(code, advice, format string, args ...any) *Problem {
	return problem(BadInput, code, advice, format, args...)
}
