package missions

import (
	"fmt"

	"example.com/docket/policy"
)

// ScaffoldMethodology returns a mission.toml that runs a methodology in place, and
// grants nothing beyond writing artifacts.
func ScaffoldMethodology(name, manifest string) []byte {
	if !validName(name) {
		name = "methodology"
	}
	quote := func(text string) string { entry := policy.Entry([]string{text}); return entry[1 : len(entry)-1] }
	return fmt.Appendf(nil, `version = 1
name = %s
methodology = %s
workspace = "in-place"

# The agent can read this folder and write artifacts. Anything more needs approval.
[policy]
# write = ["src/**"]               # files that it may change
# network = ["*"]                  # for an agent that calls a hosted model
# secrets = ["ANTHROPIC_API_KEY"]  # variables passed in, and redacted
`, quote(name), quote(manifest))
}
