package event

// Stage says what a workspace was prepared for.
type Stage string

// A workspace is prepared afresh for the checks, so that nothing but the tree
// passes from the steps to them.
const (
	ForSteps  Stage = "steps"
	ForChecks Stage = "checks"
)

// WorkspacePrepared says that the files are now exactly Tree and Carry.
type WorkspacePrepared struct {
	Stage Stage     `json:"stage"`
	Tree  string    `json:"tree"`
	Carry []Carried `json:"carry,omitempty"`
}

// Carried is an ignored path brought along from the repository.
type Carried struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// ChangeAdopted makes Tree the run's tree. No step made the change: it is the
// actor's own, or the parent run's.
type ChangeAdopted struct {
	Origin      Origin   `json:"origin"`
	Tree        string   `json:"tree"`
	Changes     []Change `json:"changes,omitempty"`
	MoreChanges int      `json:"more_changes,omitzero"`
}

// Origin is where an adopted change came from.
type Origin string

// The first two are a person's, the last two a parent run's.
const (
	Uncommitted Origin = "uncommitted"
	Edits       Origin = "edits"
	Fork        Origin = "fork"
	Rebase      Origin = "rebase"
)

// ChangeSetAside says that a person's edits were saved as Tree and taken out of
// the worktree.
type ChangeSetAside struct {
	Tree        string   `json:"tree"`
	Changes     []Change `json:"changes,omitempty"`
	MoreChanges int      `json:"more_changes,omitzero"`
}

// Type implements [Payload].
func (*WorkspacePrepared) Type() string { return "workspace.prepared" }
func (*ChangeAdopted) Type() string     { return "change.adopted" }
func (*ChangeSetAside) Type() string    { return "change.set_aside" }
