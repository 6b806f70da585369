package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Canonical returns a JSON file's value in compact form, with sorted keys. A byte
// order mark, UTF-16, line ends and the spelling of escapes make no difference;
// numbers stay as written. A repeated key is an error, since readers disagree on it.
func Canonical(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(text)
	err = value.Format(jsontext.ReorderRawObjects(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("line %d: the JSON ends too early", line)
		}
		return nil, fmt.Errorf("line %d: %w", line, syntax.Err)
	}
	return value, err
}
