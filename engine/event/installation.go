package event

import "example.com/docket/ledger/chain"

// Installation is the id of the chain that records what is done about runs
// rather than in them. These events never appear in a run's chain.
const Installation = "installation"

// BundleExported says that a run's first Events events were signed.
type BundleExported struct {
	Run    string     `json:"run"`
	Events int64      `json:"events"`
	Head   chain.Hash `json:"head"`
	// Key is the fingerprint of the key that signed.
	Key string `json:"key"`
}

// ChangeApplied says that a run's result went into its repository: as Commit on
// Branch, or else into the working files.
type ChangeApplied struct {
	Run    string `json:"run"`
	Tree   string `json:"tree"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// WorktreeRemoved says that a run's worktree was cleaned up.
type WorktreeRemoved struct {
	Run string `json:"run"`
	// Saved is the tree of any edits that were found in it.
	Saved string `json:"saved,omitempty"`
}

// HoldPlaced keeps a run from being pruned.
type HoldPlaced struct {
	Run    string `json:"run"`
	Reason string `json:"reason,omitempty"`
}

// HoldReleased lifts a hold.
type HoldReleased struct {
	Run string `json:"run"`
}

// RunPruned is what remains of a removed run.
type RunPruned struct {
	Run    string     `json:"run"`
	Name   string     `json:"name"`
	State  string     `json:"state"`
	Events int64      `json:"events"`
	Head   chain.Hash `json:"head"`
}

// KeyRotated says that Key signs from now on. Both are fingerprints.
type KeyRotated struct {
	Key      string `json:"key"`
	Previous string `json:"previous,omitempty"`
}

// KeyRevoked says that signatures by the key with this fingerprint no longer count.
type KeyRevoked struct {
	Key    string `json:"key"`
	Reason string `json:"reason,omitempty"`
}

// Type implements [Payload].
func (*BundleExported) Type() string  { return "bundle.exported" }
func (*ChangeApplied) Type() string   { return "change.applied" }
func (*WorktreeRemoved) Type() string { return "worktree.removed" }
func (*HoldPlaced) Type() string      { return "hold.placed" }
func (*HoldReleased) Type() string    { return "hold.released" }
func (*RunPruned) Type() string       { return "run.pruned" }
func (*KeyRotated) Type() string      { return "key.rotated" }
func (*KeyRevoked) Type() string      { return "key.revoked" }
