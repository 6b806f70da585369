package provider

import (
	"os"
	"path/filepath"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/acp"
	"example.com/docket/policy/sandbox"
)

// Isolated is a [Runtime.Host] for a program that is only to talk. It gets an
// empty, read-only folder, is refused every tool, and leaves no record.
func Isolated(*Resolved) (*Host, error) {
	mechanism, err := sandbox.Choose("")
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "docket-agent-")
	if err != nil {
		return nil, err
	}
	spec := sandbox.Spec{Tree: filepath.Join(scratch, "empty"), ReadOnly: true, Scratch: scratch, Cache: filepath.Join(scratch, "cache")}
	return &Host{Mechanism: mechanism, Spec: spec, Witness: bystander{}}, os.Mkdir(spec.Tree, 0o700)
}

type bystander struct{}

func (bystander) Launching(Grant) error                 { return nil }
func (bystander) Attached(acp.Info) error               { return nil }
func (bystander) Ask(Action) (string, error)            { return "no tool may be used here", nil }
func (bystander) Done(Action, bool, agent.Result) error { return nil }
func (bystander) Connecting(string, string, bool) error { return nil }
func (bystander) Learn(map[string]string) error         { return nil }
