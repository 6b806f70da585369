// Package sandbox runs commands under the kernel's confinement.
//
// A [Spec] becomes a view, the list of paths that commands may see, and each
// [Mechanism] renders that view in its own terms. A [Box] is one long-lived
// sandbox. Its process 1 is this program started again (see [Init]), which
// starts each command, kills what the command leaves behind, and ends when
// the runner does.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The mechanisms' names.
const (
	Bubblewrap      = "bubblewrap"
	Landlock        = "landlock"
	LandlockSeccomp = "landlock-seccomp"
	SandboxExec     = "sandbox-exec"
	None            = "none"
)

// Names lists every mechanism, whether or not this machine has it.
func Names() []string { return []string{Bubblewrap, Landlock, LandlockSeccomp, SandboxExec, None} }

// Mechanism is one way to confine commands.
type Mechanism struct {
	Name string
	// Gaps says in short phrases what it cannot confine on this machine.
	Gaps []string

	abi int // the kernel's version of Landlock
}

// Confines reports whether commands are confined at all.
func (m Mechanism) Confines() bool { return m.Name != None }

// Mounts reports whether the tree can be shown at another path.
func (m Mechanism) Mounts() bool { return m.Name == Bubblewrap || m.Name == Landlock }

// CanShowAt reports whether a tree will be shown at path, for a Scratch in the
// existing folder state. It will not if that or the user's home lies below
// path, since their mount points would litter the tree.
func (m Mechanism) CanShowAt(path, state string) bool {
	path = realPath(path)
	return m.Mounts() && !within(realPath(state), path) && !within(realPath(os.Getenv("HOME")), path)
}

// Contains reports whether nothing that a command without network does can
// reach outside the sandbox. Only private namespaces promise that.
func (m Mechanism) Contains() bool { return m.Mounts() }

// ErrUnknown marks a name that is no mechanism's: bad usage, not a fault.
var ErrUnknown = errors.New("unknown sandbox")

// hinted is an error that knows the user's next move.
type hinted struct {
	error
	hint string
}

func (e hinted) Hint() string  { return e.hint }
func (e hinted) Unwrap() error { return e.error }

// Choose returns the named mechanism once it has seen it work. For "" or
// "auto" it returns the strongest that works, and never "none".
func Choose(name string) (Mechanism, error) {
	candidates := []string{name}
	switch {
	case name == None:
		return Mechanism{Name: None, Gaps: []string{"files, network and processes are not confined"}}, nil
	case name == "" || name == "auto":
		candidates = strongestFirst()
	case !slices.Contains(Names(), name):
		return Mechanism{}, hinted{fmt.Errorf("%w %q", ErrUnknown, name), "choose auto, " + strings.Join(Names(), ", ")}
	}
	var problems []string
	for _, candidate := range candidates {
		err := probe(candidate)
		if err == nil {
			return Mechanism{Name: candidate, Gaps: gaps(candidate), abi: landlockABI()}, nil
		}
		problems = append(problems, candidate+": "+err.Error())
	}
	return Mechanism{}, hinted{
		fmt.Errorf("no usable sandbox (%s)", strings.Join(problems, "; ")),
		"`docket doctor` shows how to get one; `--sandbox none` runs commands unconfined",
	}
}

// Finding is what [Survey] learned about one mechanism.
type Finding struct {
	Name    string   `json:"name"`
	Works   bool     `json:"works"`
	Gaps    []string `json:"gaps,omitempty"`
	Problem string   `json:"problem,omitempty"` // why it does not work
	Remedy  string   `json:"remedy,omitempty"`  // how to make it work
}

// Survey tries each of this system's mechanisms, strongest first.
func Survey() []Finding {
	var findings []Finding
	for _, name := range strongestFirst() {
		if err := probe(name); err != nil {
			findings = append(findings, Finding{Name: name, Problem: err.Error(), Remedy: remedy(name)})
		} else {
			findings = append(findings, Finding{Name: name, Works: true, Gaps: gaps(name)})
		}
	}
	return findings
}

// probe sets up a real sandbox, since a system may grant a namespace and then
// refuse the mounts in it.
func probe(name string) error {
	if !slices.Contains(strongestFirst(), name) {
		return errors.New("not available on this operating system")
	}
	box, err := start(setup{Mechanism: name, View: probeView(), Dir: "/", ABI: landlockABI()})
	if err != nil {
		return err
	}
	// Tearing namespaces down takes longer than making them.
	go box.Close()
	return nil
}
