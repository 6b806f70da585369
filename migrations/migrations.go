// Package migrations holds the ledger's schema, as goose SQL.
package migrations

import "embed"

// FS holds the migrations. One that a release has run is never edited.
//
//go:embed *.sql
var FS embed.FS

// Latest is the version of the last migration.
const Latest = 1
