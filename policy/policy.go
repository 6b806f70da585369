// Package policy decides what a run may do. It is pure: the runner asks it
// before an effect, and a verifier asks it again when replaying the evidence.
package policy

// Policy is everything that a mission grants. The zero value grants nothing.
type Policy struct {
	// Commands are argv patterns. "*" globs within one argument, "/" included,
	// and a last "**" takes the remaining arguments.
	Commands [][]string `json:"commands,omitempty"`
	// Scripts pins files in the tree, by path, to a SHA-256 in hex.
	Scripts map[string]string `json:"scripts,omitempty"`
	// Write lists the paths that may change. A leading "!" excludes.
	Write []string `json:"write,omitempty"`
	// Read lists host paths that commands may read besides the toolchains.
	Read []string `json:"read,omitempty"`
	// Env names the variables that commands inherit.
	Env []string `json:"env,omitempty"`
	// Secrets names the variables that commands inherit and evidence redacts.
	Secrets []string `json:"secrets,omitempty"`
	// Network lists the hosts that may be reached, or is ["*"] for the host's own network.
	Network []string `json:"network,omitempty"`
}

// A Refusal says why an effect is not allowed.
type Refusal struct {
	// Rule is the mission key that refused, such as "policy.commands".
	Rule   string
	Reason string
	Advice string
}

func (r *Refusal) Error() string { return r.Reason }

// Hint returns the next move.
func (r *Refusal) Hint() string { return r.Advice }
