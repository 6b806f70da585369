package shell

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	npmOptions = "-s|--silent -q|--quiet --verbose --loglevel= --json --if-present --ignore-scripts --no-audit --no-fund --no-progress --color=? --no-color --offline --prefer-offline " +
		"-y|--yes -f|--force --registry= -C|--prefix|--dir|--cwd=:cd -g|--global "
	// Which packages these choose is in files that are not read.
	npmWorkspaces = "-w|--workspace= --workspaces:varies -F|--filter=:varies -r|--recursive:varies "
	npmInstall    = "* --dry-run:dry --no-save --package-lock-only|--lockfile-only --frozen-lockfile|--immutable|--no-package-lock --omit= --include= --tag="
)

func nodeTools() []program {
	return []program{
		{names: "node,nodejs,tsx,ts-node,deno,ruby,php,lua,java,Rscript,osascript,pwsh,fish", options: "* -e|--eval= -p|--print= -c|--check -r|--require= -v|-version", style: ordered, then: interpreter},
		{names: "npm", options: npmOptions + npmWorkspaces + "-v --logs-dir=:log", style: dispatches},
		// These run a script or a package's program by its bare name.
		{names: "pnpm", options: "-w|--workspace-root:varies " + npmOptions + npmWorkspaces + "-v", style: dispatches, then: bareScript},
		{names: "yarn", options: npmOptions + "-v --frozen-lockfile|--immutable", style: dispatches, then: bareScript},
		{names: "bun", options: npmOptions + "-v", style: dispatches, then: bareScript},
		{names: "npm run|run-script", then: func(c *call) { c.packageScript(c.shift()) }},
		{names: "pnpm run,yarn run,bun run", style: ordered, then: func(c *call) { c.packageScript(c.shift()) }},
		{names: "npm test|t|tst", then: func(c *call) { c.packageScript("test") }},
		{names: "npm start", then: func(c *call) { c.packageScript("start") }},
		{names: "npm stop", then: func(c *call) { c.packageScript("stop") }},
		{names: "npm ci|clean-install", options: npmInstall, does: "net,install,r=package.json,d=node_modules,w=node_modules,varies"},
		{names: "npm install|i|add|update|up|uninstall|remove|rm|un|dedupe|prune|rebuild|link", options: npmInstall, then: installs("package-lock.json")},
		{names: "pnpm install|i|add|update|up|remove|rm|dedupe|prune|rebuild|link", options: npmInstall, then: installs("pnpm-lock.yaml")},
		{names: "yarn install|add|upgrade|up|remove|dedupe|link", options: npmInstall, then: installs("yarn.lock")},
		{names: "bun install|i|add|a|update|remove|rm|link", options: npmInstall, then: installs("bun.lock")},
		{names: "npm ls|list|ll|explain|why|root|prefix|help|query,pnpm ls|list|why|root|bin,yarn list|why|bin", options: "*"},
		{names: "npm fund", options: "*", operands: "code"}, // it opens a browser
		{names: "npm view|v|info|show|search|outdated|ping|whoami,pnpm view|info|outdated,yarn info|outdated|audit,bun outdated", options: "*", does: "net"},
		{names: "npm audit,pnpm audit", options: "* --fix:install,varies --ignore=:varies --ignore-unfixable:varies", operands: "install,varies", does: "net"},
		{names: "npm publish|deprecate|dist-tag|login|adduser,pnpm publish,yarn publish|npm,bun publish", options: "*", does: "net,code"},
		{names: "npm unpublish", options: "*", does: "net,destroy"},
		{names: "npm pack,pnpm pack,yarn pack", options: "*", does: "w=*.tgz,code"},
		{names: "npm version,pnpm version", options: "*", operands: "w=package.json,repo,code"},
		{names: "yarn version", options: "*", does: "w=package.json,repo,code"},
		{names: "yarn init", options: "*", operands: "net,fetched", does: "w=package.json,varies"},
		{names: "npm init|create,pnpm init|create,yarn create,bun init|create", options: "*", operands: "net,fetched", does: "w=package.json"},
		{names: "npm pkg,npm config,npm cache", style: dispatches},
		{names: "npm pkg get,npm config get|list|ls,npm cache ls", options: "*"},
		{names: "npm pkg set|delete|fix", options: "-w|--workspace=:varies -ws|--workspaces:varies", does: "w=package.json"},
		{names: "npm config set|delete", does: "w=~/.npmrc"},
		{names: "npm cache clean|verify", does: "d=~/.npm"},
		{names: "bun test|build,pnpm store|patch|deploy|env|setup|config|import|fetch,yarn workspace|workspaces|global|cache|config|set|plugin,bun pm|upgrade", options: "*", does: "code"},
		{names: "npx,bunx,pnpx,npm exec|x,pnpm dlx,yarn dlx,bun x", options: "-y|--yes -q|--quiet --no|--no-install -p|--package= -c|--call=:code", style: ordered, then: func(c *call) {
			if !c.has("--no") {
				c.perform("net,install,fetched", "")
			}
			c.spawn(c.dir, c.operands)
		}},
		{names: "pnpm exec,yarn exec", style: ordered, then: launch},
		{names: "npm-run-all,run-s,run-p", options: "+spl --serial --parallel --silent", then: func(c *call) {
			scripts := c.operands
			c.name, c.operands = "npm", nil
			for _, name := range scripts {
				c.packageScript(name)
			}
		}},
		{names: "rimraf,del-cli", options: "+rfv -g|--glob", then: func(c *call) {
			for _, operand := range c.operands {
				c.touch(Delete, globbed(operand))
			}
		}},
		{names: "mkdirp", operands: "mkdir"},
		{names: "tsc", style: oneDash, options: "* -noEmit -v -outDir=:w -outFile=:w -p|-project=:r -init:w=tsconfig.json -b|-build:varies -incremental:varies -generateTrace=:w", then: func(c *call) {
			if !c.has("-noEmit -v -init") {
				c.perform("varies", "")
			}
		}},
		{names: "prettier", options: "-w|--write -c|--check -l|--list-different -u|--ignore-unknown --log-level= --parser= --ignore-path=:r --no-semi --single-quote --tab-width= " +
			"--print-width= --trailing-comma= --config=:r --plugin=:code", then: formatter("-w", "", "")},
		{names: "eslint,stylelint,biome", options: "* --fix|--write --ext= -c|--config=:r -f|--format= -o|--output-file=:w --max-warnings= --rule=", does: "code", then: formatter("--fix", "", "")},
		{names: "jest,vitest,mocha,ava,playwright,cypress,webpack,vite,rollup,next,nuxt,turbo,nx,babel,nodemon,concurrently,husky,prisma,esbuild,tsup", options: "*", does: "code"},
	}
}

func interpreter(c *call) {
	if len(c.operands) == 0 && c.has("-v") && len(c.stage.Argv) == 2 {
		return
	}
	if !c.has("-e -p") && len(c.operands) > 0 && c.operands[0] != "-" {
		if script := c.record(Read, c.operands[0], Effect{}); c.changed[script] {
			c.perform("fetched", "")
		}
		if strings.HasPrefix(c.name, "node") && c.has("--check") && len(c.stage.Argv) == 3 {
			return
		}
	} else if c.in.remote && !c.has("-e -p") {
		c.perform("fetched", "")
	}
	c.perform("code", "")
}

// installs is for a package manager, which also runs its packages' own scripts.
func installs(lock Word) func(*call) {
	return func(c *call) {
		if c.perform("net,install,varies", ""); c.has("--global") {
			c.mayTouch(Write, "/usr/local/lib/node_modules")
			return
		}
		if c.perform("r=package.json", ""); !c.has("--package-lock-only") {
			c.perform("w=node_modules", "")
		}
		if !c.has("--frozen-lockfile --no-save") {
			c.mayTouch(Write, lock)
		}
		if len(c.operands) > 0 && !c.has("--no-save") {
			c.perform("w=package.json", "")
		}
	}
}

func bareScript(c *call) {
	switch {
	case len(c.operands) > 0:
		c.packageScript(c.shift())
	case c.name == "yarn" && !c.has("-v"):
		installs("yarn.lock")(c)
	}
}

type manifest struct {
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Scripts map[string]string `json:"scripts"`
}

// packageScript follows a script of package.json, with its pre and post scripts.
func (c *call) packageScript(name Word) {
	tool, _, _ := strings.Cut(c.name, " ")
	if name == "" {
		return
	}
	if workspaces := c.all("--workspace"); len(workspaces) > 1 || len(workspaces) == 1 && tool != "npm" {
		c.perform("varies", "")
	} else if len(workspaces) == 1 {
		c.dir = resolve(c.dir, workspaces[0])
	}
	text, source, ok := c.supplied(resolve(c.dir, "package.json"))
	// Only a loader can show that a folder has no package.json of its own.
	for !ok && c.context.Load != nil && c.dir != Word(c.facts.Root) && source != "package.json" && !c.has("--workspace --prefix") && len(c.changed) == 0 {
		if _, inside := Within(c.facts.Root, string(c.dir)); !inside {
			break
		}
		c.dir = resolve(c.dir, "..")
		text, source, ok = c.supplied(resolve(c.dir, "package.json"))
	}
	c.perform("r=package.json", "")
	var m manifest
	if !ok {
		c.unknown(ContextMissing, "the text of "+source+" is not known")
		c.unknown(ScriptNotProvided, "the script "+name.String()+" is not known")
		return
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		c.unknown(ScriptNotProvided, source+" cannot be read: "+err.Error())
		return
	}
	if _, ok := m.Scripts[string(name)]; !ok {
		if !c.has("--if-present") || !name.Known() {
			c.unknown(ScriptNotProvided, source+" has no script "+name.String())
		}
		return
	}
	for _, script := range []string{"pre" + string(name), string(name), "post" + string(name)} {
		text, ok := m.Scripts[script]
		if !ok || script != string(name) && c.has("--ignore-scripts") {
			continue
		}
		var args []Word
		if script == string(name) && len(c.operands) > 0 {
			// The arguments are added to the end of the script's text.
			text, args = text+` "$@"`, slices.DeleteFunc(slices.Clone(c.operands), func(w Word) bool { return w == "--" })
		}
		c.noteScript(Script{Tool: tool, Name: script, Source: source})
		c.enter(source+" "+script, func() {
			c.child(args, func() {
				for _, variable := range [][2]string{{"npm_package_name", m.Name}, {"npm_package_version", m.Version}, {"npm_lifecycle_event", script}} {
					c.bind(binding{name: variable[0], values: []Word{literal(variable[1])}, exported: true})
				}
				c.followFrom(text, Evidence{Source: FromFile, Path: source, Field: "scripts." + script})
			})
		})
	}
}
