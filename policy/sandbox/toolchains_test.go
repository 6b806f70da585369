package sandbox

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// project runs a test under each mechanism, in a tree that holds files.
func project(t *testing.T, programs string, files map[string]string, test func(*testing.T, *world)) {
	for program := range strings.FieldsSeq(programs) {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, err)
		}
	}
	for _, name := range strongestFirst() {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, choose(t, name))
			for name, content := range files {
				w.write("state/tree/"+name, content)
			}
			test(t, w)
		})
	}
}

// onHost runs a script in the tree as the user would, unconfined.
func (w *world) onHost(script string) {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.Tree
	if output, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (w *world) explains(key string, argv ...string) {
	w.Helper()
	exit, output := w.run(argv...)
	if hint := w.box.Explain(argv, exit, []byte(output)); !strings.Contains(hint, key) {
		w.Errorf("%q got the hint %q, want %s\n%s", argv, hint, key, output)
	}
}

func TestGo(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		module, file, _ := strings.Cut(r.URL.Path[1:], "/@v/")
		switch file {
		case "v1.0.0.info":
			fmt.Fprint(out, `{"Version":"v1.0.0"}`)
		case "v1.0.0.mod":
			fmt.Fprintln(out, "module", module)
		case "v1.0.0.zip":
			archive := zip.NewWriter(out)
			source, _ := archive.Create(module + "@v1.0.0/answer.go")
			fmt.Fprintln(source, "package answer\nconst Value = 42")
			archive.Close()
		default:
			http.NotFound(out, r)
		}
	}))
	defer proxy.Close()
	t.Setenv("GOPROXY", proxy.URL)
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOMODCACHE", filepath.Join(t.TempDir(), "my modules"))
	cache, warm := t.TempDir(), false // shared, since a cold one compiles the standard library
	project(t, "go", map[string]string{
		"go.mod":    "module m\ngo 1.21\nrequire example.com/answer v1.0.0\n",
		"m_test.go": "package m\nimport (\"testing\"; \"example.com/answer\")\nfunc TestIt(t *testing.T) { if answer.Value != 42 { t.Fail() } }\n",
	}, func(t *testing.T, w *world) {
		w.Cache = cache
		w.onHost("go mod download example.com/answer")
		if output := w.can("go test -vet=off -x ./..."); strings.Contains(output, " -p runtime ") == warm {
			t.Errorf("the cache should be warm: %v\n%s", warm, output)
		}
		warm = true
		w.cannot(`touch "` + os.Getenv("GOMODCACHE") + `/cache/download/new"`)
		fresh := "example.com/" + w.Mechanism.Name + "@v1.0.0"
		w.explains("`network", "go", "mod", "download", fresh)
		w.Network = true
		w.reopen()
		w.can("go mod download " + fresh)
		if exists(os.Getenv("GOMODCACHE") + "/" + fresh) {
			t.Error("a download reached the user's cache")
		}
	})
}

func TestCargo(t *testing.T) {
	var crate bytes.Buffer
	compressed := gzip.NewWriter(&crate)
	archive := tar.NewWriter(compressed)
	for name, text := range map[string]string{"Cargo.toml": "[package]\nname='answer'\nversion='1.0.0'\n", "src/lib.rs": "pub const VALUE: u8 = 42;"} {
		check(t, archive.WriteHeader(&tar.Header{Name: "answer-1.0.0/" + name, Mode: 0o644, Size: int64(len(text))}))
		fmt.Fprint(archive, text)
	}
	archive.Close()
	compressed.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/config.json":
			fmt.Fprintf(out, `{"dl":"http://%s/crates"}`, r.Host)
		case "/an/sw/answer":
			fmt.Fprintf(out, `{"name":"answer","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate.Bytes()))
		default:
			_, _ = out.Write(crate.Bytes())
		}
	}))
	defer registry.Close()
	t.Setenv("CARGO_HOME", t.TempDir())
	project(t, "cargo", map[string]string{
		".cargo/config.toml": "[registries.local]\nindex='sparse+" + registry.URL + "/'\n",
		"Cargo.toml":         "[package]\nname='m'\nversion='1.0.0'\nedition='2021'\n[dependencies]\nanswer={version='1',registry='local'}\n",
		"src/lib.rs":         "#[test] fn it() { assert_eq!(answer::VALUE, 42) }",
	}, func(t *testing.T, w *world) {
		w.onHost("cargo fetch")
		w.can("cargo test --lib")
		w.reopen()
		if output := w.can("cargo test --lib"); strings.Contains(output, "Compiling") {
			t.Errorf("the second run was cold:\n%s", output)
		}
		w.cannot(`echo >$(echo $CARGO_HOME/registry/cache/*/answer-1.0.0.crate)`)
	})
}

func TestNode(t *testing.T) {
	project(t, "node npm pnpm", map[string]string{
		"package.json":        `{"name":"root","scripts":{"test":"node app/test.js"}}`,
		"pnpm-workspace.yaml": "packages: [app, lib]\n",
		"lib/package.json":    `{"name":"lib","version":"1.0.0"}`,
		"lib/index.js":        `module.exports = "42"`,
		"app/package.json":    `{"name":"app","scripts":{"test":"node test.js"},"dependencies":{"lib":"workspace:*"}}`,
		"app/test.js": `const server = require("http").createServer((_, out) => out.end(require("lib"))).listen(0, async () => {
			console.log("answer", await (await fetch("http://localhost:" + server.address().port)).text()); process.exit() })`,
	}, func(t *testing.T, w *world) {
		w.onHost("pnpm install --offline --store-dir ../../store")
		if output := w.can("npm test; pnpm -r test"); strings.Count(output, "answer 42") != 2 {
			t.Error(output)
		}
	})
}

func TestPython(t *testing.T) {
	project(t, "python3", map[string]string{
		"answer.py": "value = 41",
		"main.py": `import answer, asyncio, multiprocessing, shutil, socket, tempfile
if __name__ == "__main__":
    shutil.copy2("answer.py", tempfile.mkdtemp())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    with socket.socket() as server:
        server.bind(address)
        server.listen()
        socket.create_connection(address).close()
    asyncio.run(asyncio.sleep(0))
    with multiprocessing.Pool(1) as pool:
        print(pool.apply(abs, [answer.value]))
`,
	}, func(t *testing.T, w *world) {
		w.prints("python3 -m venv --without-pip .venv; python3 main.py; echo 'value = 42' | tr -d '\\n' >answer.py; .venv/bin/python main.py", "41\n42")
		if exists(w.Tree + "/__pycache__") {
			t.Error("bytecode was left in the tree")
		}
	})
}

func TestMakeAndGit(t *testing.T) {
	project(t, "make cc git", map[string]string{
		"Makefile": "test: main\n\t@./main\n",
		"main.c":   "#include <stdio.h>\nint main(void) { puts(\"42\"); }\n",
	}, func(t *testing.T, w *world) {
		w.prints("make -s -j2 test", "42")
		w.prints("git init -q -b main; git add -A; git commit -qm first; git status --short; git log --format=%an", "Docket")
		w.prints("mkdir copy; tar cf - main | tar xf - -C copy; cp -a copy again; install -m 700 main installed; again/main", "42")
	})
}
