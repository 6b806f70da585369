package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/docket/policy/shell"
)

func init() {
	suites["shell"] = func(b *bench) {
		analysis()
		hooks(b)
	}
}

func analysis() {
	context := shell.Context{Cwd: "/ws", Files: map[string]string{"package.json": `{"scripts":{"build":"rm -rf dist && mkdir dist && cp src/*.js dist/"}}`}}
	timer := func(command string) func() time.Duration {
		return func() time.Duration {
			start := time.Now()
			shell.Analyze(command, context).Summary()
			return time.Since(start)
		}
	}
	for _, command := range []string{"go test ./... 2>&1 | tail -20", `git add -A && git commit -m "Fix it"`, "npm run build"} {
		took := medians(2001, timer(command))[0]
		figure("Analysis of `"+strings.ReplaceAll(command, "|", `\|`)+"`", fmt.Sprint(took.Microseconds(), " µs"), "under 100 µs", took < 100*time.Microsecond)
	}
	const line = "cp src/a.js dist/a.js\n"
	took := medians(21, timer(strings.Repeat(line, 2500)), timer(strings.Repeat(line, 250)))
	compare("Analysis of 2,500 lines", took[0], "250 lines", took[1], 15)
}

func hooks(b *bench) {
	b.newHome()
	repo := b.smallRepository()
	policy := filepath.Join(repo, "docket.toml")
	check(os.WriteFile(policy, []byte("[[hook.rules]]\ndecision = 'deny'\ncommands = [['git', 'push', '**']]\n[[hook.rules]]\ndecision = 'ask'\nwrite = ['infra']\n"), 0o600))
	b.run(repo, "docket", "trust")
	hook := func(event string) func() time.Duration {
		return func() time.Duration {
			cmd := b.command(repo, "docket", "hook", "claude")
			cmd.Stdin, cmd.Env = strings.NewReader(event), append(cmd.Env, "SERVICE_TOKEN=a-value-to-redact-everywhere")
			start := time.Now()
			if out := must(cmd.CombinedOutput()); strings.Contains(string(out), "docket hook:") {
				check(fmt.Errorf("%s", out))
			}
			return time.Since(start)
		}
	}
	const call = `{"session_id":"s","tool_name":"Bash","tool_use_id":"1","tool_input":{"command":"go test ./... 2>&1 | tee log"},"hook_event_name":`
	before := hook(call + `"PreToolUse"}`)
	after := hook(call + `"PostToolUse","tool_response":{"stdout":"` + strings.Repeat(`ok example.com/pkg 0.01s\n`, 400) + `"}}`)
	took := medians(301, b.timer(repo, "docket", "--version"), before, after)
	compare("A hook before a call, with a policy and its event stored", took[1], "`docket --version`", took[0], 2)
	compare("A hook after a call, with 10 kB of output stored", took[2], "`docket --version`", took[0], 2)
}
