// Bench times the built binaries beside a floor or a peer, in the same run.
//
//	go run ./scripts/bench [SUITE...]
//
// It works in the system's temporary folder, which must be on a real disk for
// the syncs to mean anything. It prints a Markdown table.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
)

// suites is filled by each file's init.
var suites = map[string]func(*bench){}

func main() {
	log.SetFlags(0)
	names := os.Args[1:]
	known := slices.Sorted(maps.Keys(suites))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if suites[name] == nil {
			log.Fatalf("no suite %q; there are %v", name, known)
		}
	}
	b := newBench()
	defer b.close()
	fmt.Println("| Work | Docket | Beside | Ratio | Target | |\n|---|---|---|---|---|---|")
	for _, name := range names {
		suites[name](b)
	}
}
