package shell_test

import (
	"testing"

	"example.com/docket/policy/shell"
)

// Each line has an option or a variable whose effect is easy to overlook.
func TestOverlookedOptions(t *testing.T) {
	const (
		code   = "opaque_script ?interpreter_dynamic_code"
		varies = "?effects_runtime_dependent"
		option = "?unsupported_command"
	)
	for command, want := range map[string]string{
		"http_proxy=example.com:3128 curl localhost":        "external_network",
		"export ALL_PROXY=$P; curl localhost":               "external_network",
		"https_proxy=example.com wget -O- localhost":        "external_network",
		"http_proxy=localhost:1 ftp_proxy= curl localhost":  "",
		"SSLKEYLOGFILE=k curl localhost":                    varies,
		"TAPE=t tar c a":                                    varies,
		"XZ_OPT=-S.x xz -k a":                               "w:a.xz " + varies,
		"VERSION_CONTROL=t cp -b a b":                       "w:b w:b~ " + varies,
		"GOCACHEPROG=x go vet":                              varies,
		"GOFLAGS=-mod=mod go vet":                           varies,
		"go mod edit -json=false":                           option,
		"tsc --noEmit false":                                option,
		"git format-patch --output-dir=o -1":                "w:*.patch " + option,
		"git apply --stat --no-stat p":                      option,
		"nm --plugin p.so a":                                code,
		"zstdcat -o b a":                                    "w:b",
		"ss -r":                                             "external_network",
		"gawk -i lib -i inplace 1 f":                        "w:f " + code,
		"echo a | xargs --max-lines rm":                     "d:a destructive",
		"watch -x sh -c 'rm a'":                             "d:a destructive",
		"chmod u+xs a":                                      "w:a privilege_change",
		"chmod 04755 a":                                     "w:a privilege_change",
		"tar xf a.tar m -C d":                               "w:d/m " + varies,
		"tar xf a.tar -g s -C d":                            "w:d w:s " + varies,
		"zstd -T a":                                         "w:a.zst",
		"zstd -c -o b a":                                    "w:b",
		"zstd -k --rm a":                                    "w:a.zst d:a destructive",
		"xz -t -d a.xz":                                     varies,
		"unzip a.zip m -v":                                  "w:m",
		"wget --spider -o l localhost":                      "w:l",
		"rsync -e 'ssh -o proxycommand=x' a h:b":            "external_network " + code,
		"rsync -e 'ssh -E l' a h:b":                         "w:l external_network",
		"ssh-copy-id -o ProxyCommand=x h":                   "external_network opaque_script privilege_change ?interpreter_dynamic_code",
		"openssl rand -provider p 1":                        code,
		"openssl req -keygen_engine e":                      code,
		"openssl dgst -writerand r a":                       "w:r",
		"openssl s_client -msgfile m":                       "w:m external_network",
		"openssl x509 -req -CA ca.crt":                      varies,
		"git help -w log":                                   code,
		"git ls-remote --exec=x .":                          code,
		"git ls-remote -o . origin":                         "external_network",
		"git remote add --fetch o u":                        "w:.git external_network",
		"git fetch --multiple . origin":                     "w:.git external_network",
		"git clone --recursive ./a b":                       "w:b external_network",
		"git format-patch --suffix=.txt -1":                 "w:*.patch " + varies,
		"git format-patch --numbered-files -1":              "w:*.patch " + varies,
		"git apply --check --build-fake-ancestor=i p":       "w:i",
		"git checkout -p":                                   "w:.git " + varies,
		"git restore -p":                                    "w:.git destructive " + varies,
		"git replace -d a":                                  "w:.git destructive",
		"git worktree repair ../w":                          "w:.git " + varies,
		"go doc -http":                                      "external_network opaque_script remote_content_executed ?remote_content",
		"go build -o x -ldflags='-extld=./p'":               "w:x " + code,
		"go vet -gcflags=all=-cpuprofile=p":                 code,
		"go build -o x -ldflags='-s -X a=b' -gcflags=-m":    "w:x",
		"go vet -pkgdir p":                                  "w:p",
		"go vet -compiler gccgo":                            code,
		"go list -mod=mod -modfile=x.mod":                   "w:go.mod w:go.sum " + varies,
		"go list -m example.com/m@latest":                   "external_network",
		"golangci-lint run --output.json.path=o":            "w:o",
		"golangci-lint run --output.json.path stdout":       "",
		"golangci-lint run --trace-path t":                  "w:t",
		"pip list -u":                                       "external_network",
		"pip --log=l list":                                  "w:l",
		"pip --python ./p list":                             code,
		"pip install --dry-run --report r x":                "w:r external_network opaque_script install ?interpreter_dynamic_code",
		"npm fund x":                                        code,
		"npm ls --logs-dir l":                               "w:l",
		"cargo tree --config 'build.rustc-wrapper=\"./p\"'": "w:Cargo.lock external_network " + code,
	} {
		if got := brief(shell.Analyze(command, workspace)); got != want {
			t.Errorf("%s\n got %s\nwant %s", command, got, want)
		}
	}
}
