package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	secretNames = ".env .envrc .npmrc .netrc .pypirc .pgpass .git-credentials .htpasswd id_rsa id_dsa id_ecdsa id_ed25519 " +
		"credentials credentials.json .credentials.json credentials.toml secrets auth.json kubeconfig"
	secretFolders = ".ssh .aws .kube .gnupg .azure .docker secrets .secrets"
	secretEndings = ".pem .key .p12 .pfx .jks .keystore .tfstate .env .env.local .env.production " +
		"/docker/config.json /gh/hosts.yml /etc/shadow /environ /.config/gcloud"
	// Files such as .env.example are made to be shared.
	templateEndings = ".example .sample .template .dist"
)

// Path returns Target without the quoting of a pattern.
func (e Effect) Path() string {
	if !e.Pattern || !strings.Contains(e.Target, `\`) {
		return e.Target
	}
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(e.Target)
}

// IsSensitive reports whether a path from a workspace's root looks as if it held
// secrets, or matches one of more.
func IsSensitive(path string, more []string) bool {
	return (&Facts{Root: ".", sensitive: more}).IsSensitive(Effect{Target: path})
}

// IsSensitive reports whether the effect touches a path that holds secrets.
func (f *Facts) IsSensitive(e Effect) bool {
	// A workspace that itself lies in such a folder does not make its every file secret.
	relative, _ := Within(f.Root, e.Path())
	relative = strings.ToLower(relative)
	name := Word(path.Base(relative))
	if name.is(secretNames) || name.starts(".env.") && !Word(path.Ext(relative)).is(templateEndings) {
		return true
	}
	for ending := range strings.SplitSeq(secretEndings, " ") {
		if strings.HasSuffix("/"+relative, ending) {
			return true
		}
	}
	for folder := range strings.SplitSeq(relative, "/") {
		if Word(folder).is(secretFolders) || e.Pattern && aimsAt(folder, secretFolders) {
			return true
		}
	}
	return e.Pattern && aimsAt(string(name), secretNames+" .env.local") || slices.ContainsFunc(f.sensitive, func(pattern string) bool {
		pattern = "**/" + strings.Trim(strings.ToLower(pattern), "/") + "/**"
		return doublestar.MatchUnvalidated(pattern, strings.ToLower(strings.TrimPrefix(e.Path(), "/")))
	})
}

// aimsAt reports whether a glob, such as .en* but not *, singles out one of names.
func aimsAt(glob, names string) bool {
	if glob == "" || glob[0] == '*' {
		return false
	}
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// Covers reports whether target, as a path or as a pattern, names file or a folder above it.
func Covers(target string, isPattern bool, file string) bool {
	if _, inside := Within(target, file); inside || !isPattern {
		return inside
	}
	target = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(target)
	return doublestar.MatchUnvalidated(target+"/**", file)
}
