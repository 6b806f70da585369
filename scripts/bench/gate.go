package main

import (
	"fmt"
	"path/filepath"
	"time"
)

func init() { suites["gate"] = gateSmallBundle }

func gateSmallBundle(b *bench) {
	b.newHome()
	repo := b.smallRepository()
	b.run(repo, "docket", "run", "--approve", b.file("mission.toml", `version = 1
name = "bench"
[policy]
commands = [["cat", "NOTES"]]
write = ["NOTES"]
[[steps]]
name = "note"
write = { path = "NOTES", content = "proven\n" }
[[checks]]
name = "read"
run = ["cat", "NOTES"]
`))
	bundle := filepath.Join(b.tempDir(), "run.zip")
	b.run(repo, "docket", "export", "last", "-o", bundle)
	b.run(repo, "docket", "apply", "last", "--branch", "proven")
	key := b.file("key.pem", b.run(repo, "docket", "keys", "public").stdout)
	policy := b.file("gate.toml", "version = 1\nchecks = [[\"cat\", \"NOTES\"]]\nprotected = [\".github/**\"]\n")
	b.newHome()

	gate := func(more ...string) func() time.Duration {
		return b.timer(repo, append([]string{"docket", "gate", "--commit", "proven", "--key", key}, more...)...)
	}
	took := medians(101, b.timer(repo, "docket", "--version"), gate(bundle), gate(), gate("--policy", policy))
	for i, work := range []string{"named", "found by tree", "found by tree, with protected paths"} {
		version, gated := took[0], took[i+1]
		fmt.Printf("| `gate` of a small bundle, %s | %s | `docket --version`: %s | %.2f | under 15 ms, or at most 2 | %s |\n",
			work, millis(gated), millis(version), float64(gated)/float64(version), verdict(gated < 15*time.Millisecond || gated <= 2*version))
	}
}
