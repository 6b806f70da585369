package shell

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
)

// Limits on a [Context].
const (
	MaxContextBytes  = 8 << 20
	maxEnvNameBytes  = 256
	maxEnvValueBytes = 4096
	maxLabelBytes    = 64
)

// An InputError says why a command or its context cannot be analysed.
type InputError struct {
	Code    string `json:"error_code"`
	Message string `json:"message"`
}

func (e *InputError) Error() string { return e.Message }

func badInput(code, format string, args ...any) error {
	return &InputError{code, fmt.Sprintf(format, args...)}
}

// ParseContext reads a context file.
func ParseContext(data []byte) (c Context, err error) {
	if len(data) > MaxContextBytes {
		return c, badInput("context_file_too_large", "the context file is larger than 8 MiB; supply only the scripts that the command runs")
	}
	if err := json.Unmarshal(data, &c, json.RejectUnknownMembers(true)); err != nil {
		return c, badInput("invalid_context_json", "the context file is not as `docket schema shell-context` describes: %v", err)
	}
	return c, nil
}

// CheckInput returns an [*InputError] for input from outside that is malformed or too large.
func CheckInput(command string, c Context) error {
	switch {
	case strings.TrimSpace(command) == "":
		return badInput("empty_command", "the command is empty")
	case len(command) > MaxCommandBytes:
		return badInput("input_too_large", "the command is longer than 64 KiB; supply a long script as a file of the context")
	case len(c.Platform) > maxLabelBytes || len(c.Shell) > maxLabelBytes:
		return badInput("invalid_context_field", "platform and shell may be %d bytes long", maxLabelBytes)
	case slices.ContainsFunc(c.Sensitive, func(pattern string) bool { return !doublestar.ValidatePattern(pattern) }):
		return badInput("invalid_context_field", "an entry of sensitive is not a valid pattern")
	}
	for _, folder := range []string{c.Cwd, c.Root} {
		name, isLogical := strings.CutPrefix(folder, logical)
		if folder != "" && (strings.ContainsRune(folder, 0) || !literal(folder).Known() || !isLogical && folder[0] != '/' || isLogical && !fs.ValidPath(strings.TrimSuffix(name, "/"))) {
			return badInput("invalid_cwd", "%q is neither an absolute path nor logical://NAME", folder)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, "\\\x00") || len(name) > 1 && name[1] == ':' {
			return badInput("invalid_context_path", `the file name %q must be relative, with "/" between its parts and no ".", ".." or drive`, name)
		}
		if len(c.Files[name]) > MaxFileBytes {
			return badInput("context_file_too_large", "the text of %q is larger than 1 MiB", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if name == "" || len(name) > maxEnvNameBytes || len(c.Env[name]) > maxEnvValueBytes {
			return badInput("invalid_context_field", "the variable %.40q needs a name of 1 to %d bytes and a value of at most %d", name, maxEnvNameBytes, maxEnvValueBytes)
		}
	}
	return nil
}
