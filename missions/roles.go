package missions

import "slices"

// A Role is a ready-made brief for an agent's step.
type Role struct {
	Name string `json:"name"`
	// Writes is false for a role whose steps are always read-only.
	Writes       bool   `json:"writes"`
	Instructions string `json:"instructions"`
}

// Roles lists the built-in roles.
var Roles = []Role{
	{"planner", false, "You plan. Read what you need, then give a short, ordered plan with its risks and the way to check it. Change nothing."},
	{"core-developer", true, "You implement. Make the smallest change that does the job, in the style of the code around it, and run its tests."},
	{"code-reviewer", false, "You review. Read the change and what it touches, and report real faults, gravest first, each with its place. Change nothing."},
	{"release-verifier", false, "You verify. Check each claim about this release against the files and the tests, and say which hold and which do not. Change nothing."},
}

// FindRole returns the named role.
func FindRole(name string) (Role, bool) {
	if i := slices.IndexFunc(Roles, func(r Role) bool { return r.Name == name }); i >= 0 {
		return Roles[i], true
	}
	return Role{}, false
}

// The tools that Docket offers an agent.
const (
	ToolRead     = "read_file"
	ToolList     = "list_files"
	ToolSearch   = "search"
	ToolWrite    = "write_file"
	ToolEdit     = "edit_file"
	ToolRun      = "run_command"
	ToolDelegate = "delegate"
	ToolAsk      = "ask_person"
)

// DefaultTools are those of a step that lists none. Delegating and asking come
// with the keys delegates and may_ask.
var DefaultTools = []string{ToolRead, ToolList, ToolSearch, ToolWrite, ToolEdit, ToolRun}
