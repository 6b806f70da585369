package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// harmlessVariables pass from the user to every command. They choose a
// language or a toolchain, and hold no secret.
var harmlessVariables = []string{
	"LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
	"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", "DEVELOPER_DIR", "SDKROOT",
}

// proxyVariables and certificateVariables pass when the network is open.
var (
	proxyVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	}
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE",
		"REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
	}
)

// environment is all that a command inherits. It sends every tool's cache to
// the repository's own folder.
func (m Mechanism) environment(spec Spec, dir string, tools toolchains) []string {
	cache := func(name string) string { return filepath.Join(spec.Cache, name) }
	temp := filepath.Join(spec.Scratch, "tmp")
	if m.Mounts() {
		temp = "/tmp"
	}
	searchPath := slices.Clone(tools.searchPath)
	for i, entry := range searchPath {
		// An activated .venv of the source means the tree's own.
		if within(entry, spec.SeenAt) && !within(tools.home, spec.SeenAt) {
			searchPath[i] = rebase(entry, spec.SeenAt, dir)
		}
	}
	env := []string{
		"PATH=" + cmp.Or(strings.Join(searchPath, ":"), "/usr/local/bin:/usr/bin:/bin"),
		"HOME=" + filepath.Join(spec.Scratch, "home"),
		"PWD=" + dir,
		"TMPDIR=" + temp,
		"TERM=dumb",
		"XDG_CACHE_HOME=" + cache("cache"),
		"XDG_DATA_HOME=" + cache("data"), // holds pnpm's store
		"GIT_CONFIG_NOSYSTEM=1",
		"CARGO_HOME=" + cache("cargo"),
		"npm_config_cache=" + cache("npm"),
		"npm_config_update_notifier=false",
		"pnpm_config_verify_deps_before_run=false", // carried packages came from another store
		// Bytecode is trusted by size and whole seconds, so it goes stale between quick steps.
		"PYTHONDONTWRITEBYTECODE=1",
		"GOCACHE=" + cache("go-build"),
		"GOPATH=" + cache("go"),
		"GOFLAGS=" + strings.TrimSpace("-modcacherw "+tools.goEnv["GOFLAGS"]),
	}
	env = slices.Concat(env, tools.env, tools.goProxy(spec.Network || spec.Proxied))
	if m.Confines() && !m.Mounts() {
		env = append(env, `JAVA_TOOL_OPTIONS="-Djava.io.tmpdir=`+temp+`"`) // Java ignores TMPDIR
	}
	passed := harmlessVariables
	switch {
	case spec.Network:
		passed = slices.Concat(passed, proxyVariables, certificateVariables)
	case spec.Proxied:
		passed = slices.Concat(passed, certificateVariables)
	default:
		env = append(env, "CARGO_NET_OFFLINE=true")
	}
	for _, name := range passed {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// goProxy serves the user's downloaded modules as a read-only proxy, ahead of
// the usual ones if the network is open.
func (t toolchains) goProxy(network bool) []string {
	var proxies, env []string
	if t.goModules != "" {
		proxies = append(proxies, strings.ReplaceAll((&url.URL{Scheme: "file", Path: t.goModules}).String(), ",", "%2C"))
	}
	passed := []string{"GOTOOLCHAIN"}
	if network {
		passed = append(passed, "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB")
		for proxy := range strings.FieldsFuncSeq(cmp.Or(t.goEnv["GOPROXY"], "https://proxy.golang.org,direct"), func(r rune) bool { return r == ',' || r == '|' }) {
			if address, err := url.Parse(proxy); err == nil {
				address.User = nil // a password passes only if the policy names GOPROXY
				proxies = append(proxies, address.String())
			}
		}
	} else {
		env = append(env, "GOSUMDB=off") // go.sum still applies
	}
	for _, name := range passed {
		if value := t.goEnv[name]; value != "" {
			env = append(env, name+"="+value)
		}
	}
	return append(env, "GOPROXY="+cmp.Or(strings.Join(proxies, ","), "off"))
}

// gitConfig is a file, not variables, so that a test's own settings win.
const gitConfig = `[user]
	name = Docket
	email = docket@localhost
[safe]
	directory = *
[gc]
	auto = 0
[maintenance]
	auto = false
`

// prepareScratch makes the home and temporary folders. Earlier commands could
// write here, so it follows no link that leads out.
func prepareScratch(spec Spec, home string) error {
	if err := errors.Join(os.MkdirAll(spec.Scratch, 0o700), os.MkdirAll(spec.Cache, 0o700)); err != nil {
		return err
	}
	for _, name := range []string{"home", "tmp"} {
		if err := makeMountPoint(spec.Scratch, name, true, true); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(spec.Scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	// asdf and mise keep the user's default versions here.
	if versions, err := os.ReadFile(filepath.Join(home, ".tool-versions")); err == nil {
		if err := writeOnce(root, "home/.tool-versions", versions); err != nil {
			return err
		}
	}
	return writeOnce(root, "home/.gitconfig", []byte(gitConfig))
}

func writeOnce(root *os.Root, name string, content []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
