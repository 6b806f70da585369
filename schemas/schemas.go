// Package schemas embeds the JSON Schemas of Docket's public formats.
package schemas

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

const suffix = ".schema.json"

//go:embed *.schema.json
var files embed.FS

// Names returns the name of each schema, such as "mission".
func Names() []string {
	names, _ := fs.Glob(files, "*"+suffix) // The pattern is valid.
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, suffix)
	}
	return names
}

// Read returns a schema by its name or its file name.
func Read(name string) ([]byte, error) {
	data, err := files.ReadFile(strings.TrimSuffix(name, suffix) + suffix)
	if err != nil {
		return nil, fmt.Errorf("schema %q is not one of %s: %w", name, strings.Join(Names(), ", "), fs.ErrNotExist)
	}
	return data, nil
}
