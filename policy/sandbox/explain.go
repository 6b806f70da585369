package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/docket/policy/spawn"
)

// Phrases by which common tools report what a sandbox causes, in lower case.
var (
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "couldn't resolve host", "temporary failure in name resolution",
		"name or service not known", "no such host", "dial udp", "eai_again", "enotfound", "enetunreach", "unknownhostexception",
		"goproxy=off", "cache/download/", "offline mode", "--offline", "failed to lookup address", "could not connect to server",
	}
	refusedPhrases = []string{"connection refused", "econnrefused", "couldn't connect to server"}
	deniedPhrases  = []string{"read-only file system", "erofs", "permission denied", "eacces", "operation not permitted"}
)

var (
	pathPattern     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[\s'"‘(=:])(/[\pL\pN_.@+/-]+)`) })
	variablePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[A-Z][A-Z0-9_]{2,}\b`) })
)

// Explain returns a hint that names the key to change if the sandbox is the
// likely cause of its last failure, and otherwise "". It also works after Close.
func (b *Box) Explain(argv []string, exit Exit, outputTail []byte) string {
	if exit.Code == 0 || exit.Stopped || len(argv) == 0 {
		return ""
	}
	b.running.Lock()
	defer b.running.Unlock()
	f := failure{Box: b, argv: argv, exit: exit, output: string(outputTail) + "\n" + exit.StartError}
	explainers := []func() string{f.uncarried, f.variable}
	if b.mechanism.Confines() {
		explainers = []func() string{f.offline, f.readOnly, f.uncarried, f.outside, f.variable, f.refused, f.unsupported}
	}
	for _, explain := range explainers {
		if hint := explain(); hint != "" {
			return hint
		}
	}
	return ""
}

type failure struct {
	*Box
	argv   []string
	exit   Exit
	output string
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func pathsIn(line string) []string {
	var paths []string
	for _, match := range pathPattern().FindAllStringSubmatch(line, -1) {
		paths = append(paths, filepath.Clean(strings.TrimRight(match[1], ".")))
	}
	return paths
}

func (f failure) offline() string {
	if f.spec.Proxied && mentions(f.output, offlinePhrases...) {
		return "a `network` list is reached only through the proxy in $HTTPS_PROXY: a program that ignores it needs `network = [\"*\"]`"
	}
	if !f.spec.Network && mentions(f.output, offlinePhrases...) {
		return "the sandbox has no network: list the hosts in `network`, or set `network = [\"*\"]`, on this step or in the policy, or fetch what it needs in a setup step that has it"
	}
	return ""
}

func (f failure) refused() string {
	if !f.spec.Network && mentions(f.output, refusedPhrases...) {
		return "the sandbox has a loopback of its own: to reach a server on this machine, set `network = [\"*\"]`"
	}
	return ""
}

func (f failure) readOnly() string {
	for line := range strings.Lines(f.output) {
		if !mentions(line, deniedPhrases...) || f.mechanism.Mounts() && !mentions(line, "read-only file system", "erofs") {
			continue
		}
		paths := pathsIn(line)
		inTree := len(paths) == 0 || within(paths[len(paths)-1], f.Dir())
		if f.spec.ReadOnly && inTree && f.exit.StartError == "" {
			return "the tree is read-only for this step: remove its `read_only`"
		}
		for _, overlay := range f.spec.Overlays {
			if inTree && strings.Contains(line, overlay.Path) {
				return overlay.Path + " is read-only in an in-place run: use `workspace = \"worktree\"`"
			}
		}
	}
	return ""
}

// uncarried looks for what the source has and the tree lacks.
func (f failure) uncarried() string {
	candidates := []string{f.argv[0]}
	if f.exit.Code == 127 || mentions(f.output, "cannot find module", "cannot find package", "node_modules", "command not found") {
		candidates = append(candidates, "node_modules")
	}
	if mentions(f.output, "no module named") {
		candidates = append(candidates, ".venv", "venv")
	}
	for line := range strings.Lines(f.output) {
		if mentions(line, "no such file", "enoent") {
			candidates = append(candidates, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \n'\"‘’:,", r) })...)
		}
	}
	for _, name := range candidates {
		name = strings.TrimPrefix(name, f.Dir()+"/")
		if f.spec.SeenAt == "" || !filepath.IsLocal(name) || !exists(filepath.Join(f.spec.SeenAt, name)) {
			continue
		}
		missing := ""
		for part := range strings.SplitSeq(filepath.Clean(name), "/") {
			if missing = filepath.Join(missing, part); !exists(filepath.Join(f.spec.Tree, missing)) {
				return missing + " is in the repository's folder but not in the run's tree: commit it, or add it to `carry` if git ignores it"
			}
		}
	}
	return ""
}

// outside looks for a host path that the command could not read or write.
func (f failure) outside() string {
	lines := strings.Split(f.output, "\n")
	if f.exit.StartError != "" {
		if program, err := spawn.LookPath(f.argv[0]); err == nil {
			lines = append(lines, "not found: "+realPath(program))
		}
	}
	for _, line := range lines {
		denied := mentions(line, deniedPhrases...)
		if !denied && !mentions(line, "no such file", "enoent", "not found", "cannot open", "can't open") {
			continue
		}
		for _, path := range slices.Backward(pathsIn(line)) {
			real := realPath(path)
			e := f.setup.View.at(real)
			switch private := e.Path == "/tmp" && e.Source != e.Path; {
			case withinAny(real, []string{"/proc", "/dev", f.Dir()}):
			case withinAny(real, f.spec.Hide) && (e.Access == hidden || private):
				return path + " belongs to Docket, and no policy shows it to a command"
			case (e.Access == hidden || private) && exists(path) && !mentions(line, "read-only", "cannot create"):
				return path + " is outside the sandbox: to let commands read it, add it to `policy.read`"
			case denied && e.Access != writable && !exists(path), mentions(line, "read-only file system") && e.Access != writable:
				return "commands can write only to the tree, $HOME and $TMPDIR, not to " + path
			}
		}
	}
	return ""
}

func (f failure) variable() string {
	for line := range strings.Lines(f.output) {
		if !mentions(line, "not set", "unset", "unbound", "must be set", "missing", "required", "undefined", "not defined", "keyerror", "environment") {
			continue
		}
		for _, name := range variablePattern().FindAllString(line, -1) {
			if os.Getenv(name) != "" && getenv(mergeEnv(f.setup.Env, f.lastEnv), name) == "" {
				return name + " does not reach commands unless it is in `policy.env`, or in `policy.secrets` if it is secret"
			}
		}
	}
	return ""
}

func (f failure) unsupported() string {
	if f.exit.Signal == "SIGSYS" {
		return "the sandbox does not run 32-bit programs: `--sandbox none` does"
	}
	if f.mechanism.Name == LandlockSeccomp && mentions(f.output, "/dev/ptmx", "out of pty devices", "openpty", "cross-device link") {
		return "the " + LandlockSeccomp + " sandbox does not allow this: `docket doctor` shows the way to a stronger one"
	}
	return ""
}
