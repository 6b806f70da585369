package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	goBuild = "+avxn -race -msan -asan -cover -trimpath -work -json -buildvcs=? -C=:cd -p= -tags= -ldflags|-gcflags|-asmflags=:gotool -buildmode= -covermode= -coverpkg= -mod=:gomod -pgo= " +
		"-modfile=:r -overlay=:r -toolexec=:code "
	pipInstall = "* -r|--requirement=:r -c|--constraint=:r -e|--editable= -t|--target=:w --prefix=:w -d|--dest=:w -i|--index-url= --user:w=~/.local --dry-run:dry,code " +
		"--root=:w --report=:log"
	lintOutputs = "--output.text.path|--output.json.path|--output.tab.path|--output.html.path|--output.checkstyle.path|--output.code-climate.path|" +
		"--output.junit-xml.path|--output.teamcity.path|--output.sarif.path="
	cargoBuild = "* --manifest-path=:r --target-dir=:w"
)

// toolchains build, test and install. Their own caches are not counted as touches.
func toolchains() []program {
	return []program{
		{names: "make,gmake", then: runMake, options: "+skiBrRwSe --silent --quiet --keep-going --ignore-errors --always-make --no-print-directory --no-builtin-rules " +
			"-j|--jobs=? -l=? -O|--output-sync=? -C|--directory=:cd -f|--file|--makefile= -n|--dry-run|--just-print|--recon"},

		{names: "go", options: "-C=:cd", style: dispatches | oneDash},
		{names: "go version|help", options: "*", style: oneDash},
		{names: "go doc", options: "* -http:net,fetched", style: oneDash},
		{names: "go env", options: "-json -changed -w|-u:w=~/.config/go/env", style: oneDash},
		{names: "go list", options: goBuild + "-f= +me -deps -test -find -u|-versions:net", does: "goenv", style: oneDash | ordered, then: func(c *call) {
			if joinWords(c.operands, " ").has("@") {
				c.perform("net", "")
			}
		}},
		{names: "go vet", options: "* -mod=:gomod -modfile=:r -pkgdir=:w -vettool|-toolexec|-compiler=:code -ldflags|-gcflags|-asmflags=:gotool -fix:varies", does: "goenv", style: oneDash},
		{names: "go build", options: goBuild + "-o=:w", does: "goenv", style: oneDash | ordered, then: func(c *call) {
			// One main package leaves a program that is named after it.
			if !c.has("-o") && (len(c.operands) != 1 || !c.operands[0].ends("...")) {
				c.perform("varies", "")
			}
		}},
		{names: "go test", options: "* -run= -bench= -count= -timeout= -tags= -o=:w -coverprofile=:w -cpuprofile=:w -memprofile=:w -trace=:w", does: "code", style: oneDash},
		{names: "go run", options: goBuild + "-exec=", does: "code", style: oneDash | ordered, then: func(c *call) {
			if c.shift().has("@") {
				c.perform("net,fetched", "")
			}
		}},
		{names: "go generate|tool", options: "*", does: "code", style: oneDash | ordered},
		{names: "go fix|work", options: "*", does: "varies", style: oneDash},
		{names: "go fmt", options: "-x -n:dry", style: oneDash | here, then: func(c *call) {
			for _, pkg := range c.operands {
				switch {
				case pkg.ends(".go"):
					c.perform("r,w", pkg)
				case pkg.starts(".") && pkg.ends("/..."):
					c.mayTouch(Write, pkg.trimSuffix("...")+anyDepth+"/"+anyName+".go")
				case pkg.starts("."):
					c.mayTouch(Write, pkg+"/"+anyName+".go")
				default:
					c.perform("varies", "")
				}
			}
		}},
		{names: "go get", options: "* -modfile=:w,varies", does: "goenv,net,install,r=go.mod,w=go.mod,w=go.sum", style: oneDash},
		{names: "go install", options: goBuild, does: "net,install,w=~/go/bin,varies", style: oneDash},
		{names: "go clean", options: "*", does: "destroy,varies", style: oneDash},
		{names: "go mod", style: dispatches | oneDash},
		{names: "go mod tidy", options: "+vex -go= -compat= -diff:dry", does: "goenv,net,r=go.mod,w=go.mod,w=go.sum", style: oneDash},
		{names: "go mod download", options: "-x -json", does: "goenv,net,r=go.mod,w=go.sum", style: oneDash},
		{names: "go mod vendor", options: "+ve", does: "goenv,net,r=go.mod,d=vendor,w=vendor", style: oneDash},
		{names: "go mod init", options: "* -modfile=:w", does: "goenv,w=go.mod", style: oneDash},
		{names: "go mod edit", options: "* -json:dry -print:dry -modfile=:w -module= -go= -toolchain= -require= -droprequire= -replace= -dropreplace= -exclude= -dropexclude= " +
			"-retract= -dropretract= -godebug= -dropgodebug= -tool= -droptool=", does: "goenv", style: oneDash, then: func(c *call) { c.touch(Write, cmp.Or(c.shift(), "go.mod")) }},
		{names: "go mod graph|why|verify", options: "* -mod=:gomod -modfile=:r", does: "goenv,r=go.mod", style: oneDash},
		{names: "gofmt,goimports,gofumpt", options: "+ldsew -r= -local= -extra", style: oneDash | ordered, then: formatter("-w", "", ".go")},
		{names: "golangci-lint,staticcheck", options: "* --fix:varies --cpu-profile-path|--mem-profile-path|--trace-path=:w " + lintOutputs, then: func(c *call) {
			for _, file := range c.all("--output.text.path") {
				if !file.is("stdout stderr") {
					c.touch(Write, file)
				}
			}
			if len(c.operands) > 0 && c.name == "golangci-lint" && !c.operands[0].is("run version linters help") {
				c.perform("varies", "")
			}
		}},

		{names: "python,pypy,py", style: raw, then: python},
		{names: "pip,uv pip", options: "* --python=:code --log|--log-file|--local-log=:log", style: dispatches},
		{names: "pip install|sync|download|wheel|compile", options: pipInstall, does: "net,install,varies"},
		{names: "pip uninstall", options: "*", does: "destroy,varies"},
		{names: "pip list|show|freeze|check|tree", options: "* -o|--outdated|-u|--uptodate:net"},
		{names: "uv,poetry,pipenv,pdm,hatch", options: "-q|--quiet -v|--verbose -C|--directory=:cd", style: dispatches},
		{names: "uv sync|install|add|remove|update|lock", options: "*", does: "net,install,varies"},
		{names: "uv run", options: "* --with= -p|--python= --group= --extra= --package= --env-file=:r", does: "net,varies", style: ordered, then: func(c *call) { c.spawn(c.dir, c.operands) }},
		{names: "uv show|help", options: "--tree --short"},
		{names: "uv version", options: "--short", operands: "varies"},
		{names: "uv tree|check", then: func(c *call) {
			// uv locks the project first, which may build packages.
			if c.stage.Argv[0].base() == "uv" {
				c.perform("net,w=uv.lock,varies", "")
			}
		}},
		{names: "uv build|init|new|export", options: "*", does: "varies"},
		{names: "uv publish", options: "* -u|--username= -p|--password= -t|--token= --index= --publish-url= --check-url= -r|--repository=", operands: "r", does: "net,r=dist"},
		{names: "uv venv", then: uvVenv, options: "-p|--python= --prompt= --link-mode= --seed:net,install -c|--clear --force --allow-existing --no-project --system-site-packages " +
			"--relocatable --offline --no-python-downloads -n|--no-cache --no-progress --no-config"},
		{names: "uvx,pipx,uv tool", options: "*", does: "net,install,fetched", style: ordered},
		{names: "venv,virtualenv", options: "--system-site-packages --without-pip --copies --symlinks --prompt= -p|--python= --upgrade-deps:net --clear:destroy", operands: "w"},
		{names: "conda,mamba,micromamba,gem,bundle,composer,rustup,nvm,corepack", options: "*", does: "net,varies"},
		{names: "pytest,py.test,unittest,tox,nox,coverage,mypy,pylint,pre-commit,rake,rspec,just,task,mvn,gradle,dotnet,cmake,ninja,meson,bazel", options: "*", does: "code"},
		{names: "flake8,pyflakes,pycodestyle,shellcheck,yamllint,hadolint", options: "* --output-file=:w --select= --ignore= --max-line-length= +esfS=", operands: "r"},
		{names: "black,isort", options: "+qv --quiet --check|--check-only|-c --diff -l|--line-length= --profile= -S", then: formatter("", "--check --diff", ".py*")},
		{names: "ruff", style: dispatches},
		{names: "ruff check", options: "* --fix|--fix-only|--add-noqa --diff --select= --ignore= --config= --output-format= --cache-dir=:w -o|--output-file=:w", does: "w=.ruff_cache", style: here,
			then: formatter("--fix", "--diff", ".*py*")},
		{names: "ruff format", options: "* --check --diff --config= --cache-dir=:w --line-length=", does: "w=.ruff_cache", style: here, then: formatter("", "--check --diff", ".*py*")},

		{names: "cargo", options: "-q|--quiet -v|--verbose -V --locked --offline --frozen --color= -C=:cd", style: dispatches, then: func(c *call) {
			if len(c.operands) > 0 && c.operands[0].starts("+") { // a toolchain
				c.spawn(c.dir, append([]Word{"cargo"}, c.operands[1:]...))
			} else if len(c.operands) > 0 {
				c.unknown(UnsupportedCommand, "the effects of cargo "+c.operands[0].String()+" are not described")
			}
		}},
		{names: "cargo build|b|check|c|test|t|run|r|bench|clippy|doc|fix|nextest", options: cargoBuild, does: "w=target,w=Cargo.lock,code"},
		{names: "cargo add|remove|rm", options: "* --manifest-path=:w,varies -p|--package=:varies --config=:code", does: "net,install,w=Cargo.toml,w=Cargo.lock"},
		{names: "cargo update|fetch|generate-lockfile|tree|metadata", options: "* --manifest-path=:r,varies --config=:code", does: "net,w=Cargo.lock"},
		{names: "cargo install", options: "*", does: "net,install,w=~/.cargo/bin,code"},
		{names: "cargo publish|yank|login", options: "*", does: "net,code"},
		{names: "cargo search|info", options: "* --config=:code", does: "net"},
		{names: "cargo version", options: "*"},
		{names: "cargo clean", options: "--release --doc -p|--package= -n|--dry-run:dry", does: "d=target"},
		{names: "cargo new", options: "--bin --lib --name= --edition= --vcs=", operands: "w"},
		{names: "cargo init", options: "*", does: "varies"},
		{names: "cargo fmt", options: "--all -p|--package= --check:dry", then: func(c *call) {
			if !c.anyOperand("--check") {
				c.perform("w=**/*.rs", "")
			}
		}},
		{names: "rustfmt", options: "--check --edition= -q -v -l", then: formatter("", "--check", "")},
		{names: "rustc,javac", options: "* -o=:w -d=:w", does: "varies"},

		{names: "gcc,g++,cc,c++,clang,clang++", style: oneDash, then: compile, options: "-c -S -E|-M|-MM|-fsyntax-only -o= -I= -L= -l= -D= -U= -x= -isystem= -include=:r -std= -O=? -g=? -W=? -f=? -m=? " +
			"-w -s -v -pthread -static -shared -pedantic -pedantic-errors -ansi -pipe -pie -no-pie -rdynamic -nostdlib -MP -MT= -MF=:w -MD|-MMD|-save-temps|-coverage:varies"},
		{names: "clang-format,shfmt", options: "-i|-w -n|-dry-run -Werror -style= -l -d", style: oneDash, then: formatter("-w", "-n", "")},
		{names: "strip", options: "+sgSx --strip-all --strip-debug --strip-unneeded", operands: "r,w"},
	}
}

func uvVenv(c *call) {
	folder := cmp.Or(c.shift(), ".venv")
	if c.touch(Write, folder); c.has("--clear") {
		c.touch(Delete, folder)
	}
	if interpreter, _ := c.given("--python"); interpreter.has("/") || !interpreter.Known() {
		c.perform("code", "")
	}
}

// goEnvironment lets pass the usual C tools, and the flags that name no program and no file.
func (c *call) goEnvironment() {
	for name := range strings.FieldsSeq("CC CXX FC AR GCCGO PKG_CONFIG") {
		if tool := c.ifSet(name); tool != "" && !tool.is("cc c++ gcc g++ clang clang++ gfortran ar gccgo pkg-config") {
			c.perform("code", "")
		}
	}
	for name := range strings.FieldsSeq("CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_FFLAGS CGO_LDFLAGS") {
		for _, flag := range splitWord(c.ifSet(name), " \t\n") {
			if flag != "" && flag != "-g" && (!flag.Known() || !flag[:min(2, len(flag))].is("-O -I -L -l -D -U")) {
				c.perform("code", "")
			}
		}
	}
	for _, flag := range splitWord(c.ifSet("GOFLAGS"), " \t\n") {
		name, _, _ := flag.cut("=")
		if flag != "" && !flag.is("-mod=readonly -mod=vendor") && !name.is("-tags -race -v -p -trimpath -buildvcs -cover -count -short -timeout -modcacherw") {
			c.perform("varies", "")
		}
	}
}

// goToolFlags lets pass the flags that name no program to start and no file to write.
func (c *call) goToolFlags(flags Word) {
	for _, flag := range splitWord(flags, " \t\n") {
		if flag = Word(strings.Trim(string(flag), `"'`)); !flag.starts("-") {
			_, flag, _ = flag.cut("=") // a pattern of packages, or the value of -X
		}
		if name, _, _ := flag.cut("="); name.starts("-") && !name.is("-s -w -X -m -N -l -S -B -e -buildid -trimpath") {
			c.perform("code", "")
		}
	}
	if flags[:min(1, len(flags))].hasHole() {
		c.perform("code", "")
	}
}

// formatter is for a program that rewrites its operands, or the files with an
// extension in them. It does so if given the option when, and not given unless.
func formatter(when, unless string, extension Word) func(*call) {
	return func(c *call) {
		for _, operand := range c.operands {
			operand = globbed(operand)
			if c.touch(Read, operand); when != "" && !c.has(when) || unless != "" && c.has(unless) {
				continue
			}
			isFolder := path.Ext(string(operand)) == "" || operand.base().is(". ..")
			switch {
			case isFolder && extension != "":
				c.mayTouch(Write, operand+"/"+anyDepth+"/"+anyName+globbed(extension))
			case isFolder:
				c.mayTouch(Write, operand)
			default:
				c.touch(Write, operand)
			}
		}
	}
}

// python stops reading options at -c and -m, and leaves a module to its own entry.
func python(c *call) {
	for len(c.operands) > 0 && c.operands[0].is("-u -B -I -E -s -S -O -q") {
		c.shift()
	}
	switch first := c.shift(); {
	case first.is("-V --version") && len(c.operands) == 0:
	case first == "-m" && len(c.operands) > 0:
		module := c.shift()
		if p := programs()[string(module)]; module.is("pip venv virtualenv pytest black isort ruff flake8") {
			args := c.operands
			c.name, c.operands = string(module), nil
			c.interpret(p, args)
		} else if args := c.operands; module == "json.tool" {
			c.operands = nil
			c.interpret(&program{options: "* --indent=", operands: "r w"}, args)
		} else {
			c.perform("code", "")
		}
	case first.starts("-") && first != "-":
		c.perform("code", "")
	default:
		if c.operands = nil; first != "" {
			c.operands = []Word{first}
		}
		interpreter(c)
	}
}

// passesOn reports whether the value of -W gives another tool an option that is not known to be harmless.
func passesOn(value Word) bool {
	if !value[:min(2, len(value))].is("l, a, p,") {
		return !value.Known()
	}
	return slices.ContainsFunc(splitWord(value[2:], ","), func(flag Word) bool {
		name, _, _ := flag.cut("=")
		return !flag.Known() || name.starts("@") || name.starts("-") && !name.starts("-D") &&
			!name.is("-z -s -O1 -rpath -soname -Bstatic -Bdynamic --as-needed --gc-sections --no-undefined --start-group --end-group --whole-archive --no-whole-archive --build-id")
	})
}

// hasSideEffect reports whether the value of -f or -g loads code or leaves a further file.
func hasSideEffect(value Word) bool {
	const prefixes = "plugin dump test-coverage stack-usage opt-info callgraph-info save-optimization-record profile-note time-trace module deps- compare-debug split-dwarf"
	return !value.Known() || slices.ContainsFunc(strings.Fields(prefixes), value.starts)
}

func compile(c *call) {
	c.touch(Read, c.operands...)
	if slices.ContainsFunc(c.all("-W"), passesOn) || slices.ContainsFunc(c.all("-f -g"), hasSideEffect) ||
		slices.ContainsFunc(c.operands, func(w Word) bool { return w.starts("@") }) {
		c.perform("varies", "")
	}
	output, named := c.given("-o")
	switch {
	case named || c.has("-E") || len(c.operands) == 0:
		c.touch(Write, output)
	case c.has("-c -S"):
		extension := Word(".o")
		if c.has("-S") {
			extension = ".s"
		}
		for _, source := range c.operands {
			c.touch(Write, source.base().trimSuffix(path.Ext(string(source)))+extension)
		}
	default:
		c.touch(Write, "a.out")
	}
}
