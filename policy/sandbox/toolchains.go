package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchains is what the user has installed outside the system's folders.
type toolchains struct {
	home       string
	searchPath []string // PATH's absolute entries
	paths      []string // to show read-only
	env        []string // leads version managers back to their folders
	goEnv      map[string]string
	goModules  string // the user's module downloads, laid out as a proxy
	cargoHome  string
}

// manager is a tool that keeps toolchains in a folder of its own.
type manager struct {
	variable string   // names the folder
	defaults []string // where it is otherwise, below the home folder
	parts    []string // what to show of it; nothing means all
}

var managers = []manager{
	{variable: "GOROOT"},
	{variable: "JAVA_HOME"},
	{variable: "PYENV_ROOT", defaults: []string{".pyenv"}},
	{variable: "RBENV_ROOT", defaults: []string{".rbenv"}},
	{variable: "NODENV_ROOT", defaults: []string{".nodenv"}},
	{variable: "GOENV_ROOT", defaults: []string{".goenv"}},
	{variable: "RUSTUP_HOME", defaults: []string{".rustup"}},
	{variable: "ASDF_DIR"},
	{variable: "ASDF_DATA_DIR", defaults: []string{".asdf"}},
	{variable: "MISE_DATA_DIR", defaults: []string{".local/share/mise"}},
	{variable: "NVM_DIR", defaults: []string{".nvm", ".config/nvm"}},
	{variable: "VOLTA_HOME", defaults: []string{".volta"}},
	{variable: "FNM_DIR", defaults: []string{".local/share/fnm", ".fnm", "Library/Application Support/fnm"}},
	{variable: "SDKMAN_DIR", defaults: []string{".sdkman"}, parts: []string{"candidates"}},
	{variable: "UV_PYTHON_INSTALL_DIR", defaults: []string{".local/share/uv/python"}},
	{variable: "COREPACK_HOME", defaults: []string{".cache/node/corepack"}},
	{variable: "CONDA_PREFIX"},
	{variable: "HOMEBREW_PREFIX", parts: prefixParts},
}

// prefixParts are the folders of an installation that its programs need.
var prefixParts = []string{"bin", "sbin", "lib", "lib64", "libexec", "include", "share", "Cellar", "opt", "Library"}

// installationMarks are found only at the root of a self-contained toolchain:
// a virtual environment, conda, Go, a JDK and Node.js.
var installationMarks = []string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "include/node"}

func findToolchains() toolchains {
	home, _ := os.UserHomeDir()
	t := toolchains{home: cmp.Or(home, "/nonexistent")}
	t.cargoHome = cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(t.home, ".cargo"))
	for _, m := range managers {
		t.addManager(m)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// A relative entry would let the tree stand in for an allowed program.
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && !slices.Contains(t.searchPath, dir) {
			t.searchPath = append(t.searchPath, dir)
			t.addPrograms(dir)
			t.addLinkTargets(dir)
		}
	}
	t.findGo()
	slices.Sort(t.paths)
	t.paths = slices.Compact(t.paths)
	return t
}

func (t *toolchains) addManager(m manager) {
	candidates := []string{os.Getenv(m.variable)}
	for _, name := range m.defaults {
		candidates = append(candidates, filepath.Join(t.home, name))
	}
	for _, dir := range candidates {
		if filepath.IsAbs(dir) && exists(dir) {
			t.env = append(t.env, m.variable+"="+dir)
			t.addParts(dir, m.parts)
			return
		}
	}
}

func (t *toolchains) addParts(dir string, parts []string) {
	if len(parts) == 0 {
		t.paths = append(t.paths, dir)
	}
	for _, part := range parts {
		t.paths = append(t.paths, filepath.Join(dir, part))
	}
}

// addPrograms shows a folder of programs, and the installation around it.
func (t *toolchains) addPrograms(dir string) {
	t.paths = append(t.paths, dir)
	dir = realPath(dir)
	prefix := filepath.Dir(dir)
	switch name := filepath.Base(dir); {
	case withinAny(dir, programFolders) || t.tooBroad(prefix):
	case name == ".bin" && filepath.Base(prefix) == "node_modules":
		t.addParts(prefix, nil)
	case name != "bin" && name != "sbin" && name != "condabin":
	case prefix == realPath(filepath.Join(t.home, ".local")):
		// Its share and state folders hold every application's private data.
		t.addParts(prefix, []string{"lib"})
		t.env = mergeEnv(t.env, []string{"PYTHONUSERBASE=" + prefix}) // for what `pip install --user` put there
	case slices.ContainsFunc(installationMarks, func(mark string) bool { return exists(filepath.Join(prefix, mark)) }):
		t.addParts(prefix, nil)
	default:
		t.addParts(prefix, prefixParts)
	}
}

// addLinkTargets follows the links that installers put on PATH.
func (t *toolchains) addLinkTargets(dir string) {
	if real := realPath(dir); t.tooBroad(real) || withinAny(real, programFolders) && !within(real, "/usr/local") {
		return
	}
	entries, _ := os.ReadDir(dir)
	seen := map[string]bool{realPath(dir): true}
	for _, e := range entries {
		if e.Type() != fs.ModeSymlink {
			continue
		}
		path := filepath.Join(dir, e.Name())
		target := realPath(path)
		folder := filepath.Dir(target)
		if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || seen[folder] {
			continue
		}
		t.paths = append(t.paths, path)
		if before, _, ok := strings.Cut(target, "/node_modules/"); ok {
			t.paths = append(t.paths, before+"/node_modules")
		} else if filepath.Base(folder) == "bin" {
			seen[folder] = true
			t.addPrograms(folder)
		}
	}
}

// findGo reads Go's settings as `go env` would, without its start-up time.
func (t *toolchains) findGo() {
	t.goEnv = map[string]string{}
	config, _ := os.UserConfigDir()
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go", "env")))
	for _, line := range append(strings.Split(string(saved), "\n"), os.Environ()...) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(name, "GO") && value != "" {
			t.goEnv[name] = value
		}
	}
	gopath, _, _ := strings.Cut(cmp.Or(t.goEnv["GOPATH"], filepath.Join(t.home, "go")), ":")
	downloads := filepath.Join(cmp.Or(t.goEnv["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod")), "cache", "download")
	if exists(downloads) {
		t.goModules = downloads
		t.paths = append(t.paths, downloads)
	}
}

// visible lists the paths to show, some of which may not exist.
func (t toolchains) visible(m Mechanism, network bool) []string {
	paths := slices.Clone(t.paths)
	for _, name := range cargoStores {
		paths = append(paths, filepath.Join(t.cargoHome, name))
	}
	// Version managers look for this in the folders above the tree.
	paths = append(paths, filepath.Join(t.home, ".tool-versions"))
	if !m.Mounts() {
		// So does cargo, which gives up on a file that it sees and cannot read.
		config := filepath.Join(t.home, ".cargo", "config.toml")
		if text, err := os.ReadFile(config); err == nil && !strings.Contains(string(text), "token") {
			paths = append(paths, config)
		}
	}
	if network {
		for _, name := range certificateVariables {
			paths = append(paths, filepath.SplitList(os.Getenv(name))...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// tooBroad reports whether a real path holds far more than a toolchain.
func (t toolchains) tooBroad(path string) bool {
	home := realPath(t.home)
	return within(home, path) ||
		slices.Contains([]string{"/etc", "/home", "/mnt", "/opt", "/run", "/srv", "/tmp", "/var", "/var/tmp", "/private/tmp", os.TempDir(), os.Getenv("XDG_RUNTIME_DIR")}, path) ||
		within(path, home) && slices.Contains([]string{"/.cache", "/.config", "/.local/share", "/.local/state", "/Library"}, path[len(home):])
}

// credentials lists the real paths that stay hidden inside anything visible,
// unless policy.read names them.
func credentials(home string) []string {
	paths := []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private"}
	for _, name := range []string{
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass",
		".gitconfig", ".git-credentials", ".vault-token", ".terraformrc", ".terraform.d", ".password-store",
		".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties",
		".config/docket", ".config/gcloud", ".config/gh", ".config/git", ".config/pip", ".local/share/keyrings",
		".claude", ".claude.json", ".codex", ".gemini", "Library/Keychains",
	} {
		paths = append(paths, filepath.Join(home, name))
	}
	if cargo := os.Getenv("CARGO_HOME"); cargo != "" {
		paths = append(paths, filepath.Join(cargo, "credentials"), filepath.Join(cargo, "credentials.toml"))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	for i, path := range paths {
		paths[i] = realPath(path)
	}
	return paths
}

// Credentials lists the user's files that no sandbox shows, wherever they lie.
func Credentials() []string {
	home, _ := os.UserHomeDir()
	return credentials(cmp.Or(home, "/nonexistent"))
}
