// Docket runs bounded work against a git repository and leaves evidence that a
// stranger can check. Run `docket help` for its commands.
package main

import (
	"os"

	"example.com/docket/cmd/internal/commands"
	"example.com/docket/policy/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(commands.Main(os.Args))
}
