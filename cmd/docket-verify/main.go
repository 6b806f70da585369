// Docket-verify checks a Docket bundle, exactly as `docket verify FILE` does. It
// opens no database, starts no process, makes no request and writes nothing.
package main

import (
	"os"

	"example.com/docket/cmd/internal/verifier"
)

func main() { os.Exit(verifier.Main(os.Args[1:])) }
