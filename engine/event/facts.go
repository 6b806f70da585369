package event

import (
	"slices"

	"example.com/docket/policy/shell"
)

// maxFactPaths bounds each list of paths. Past it, Unknown says that there are more.
const maxFactPaths = 256

// FactsOf returns what evidence keeps of an analysis, or nil for none. Paths in
// the workspace are given from its root.
func FactsOf(f *shell.Facts) *Facts {
	if f == nil {
		return nil
	}
	facts := &Facts{Boundary: f.Flags(), Unknown: append([]string(nil), f.Codes()...)}
	for kind, list := range map[shell.Kind]*[]string{shell.Read: &facts.Read, shell.Write: &facts.Write, shell.Delete: &facts.Delete} {
		paths := f.Paths(kind)
		for _, path := range paths[:min(len(paths), maxFactPaths)] {
			path, _ = shell.Within(f.Root, path)
			*list = append(*list, path)
		}
		if limit := string(shell.ExpansionLimit); len(paths) > maxFactPaths && !slices.Contains(facts.Unknown, limit) {
			facts.Unknown = append(facts.Unknown, limit)
		}
	}
	return facts
}
