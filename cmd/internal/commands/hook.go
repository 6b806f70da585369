package commands

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/hook"
	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/event"
	"example.com/docket/policy/shell"
	"github.com/urfave/cli/v3"
)

func hookCommand() command {
	answer := func(client hook.Client, name string) command {
		return command{
			name: string(client), summary: "Answer and record one hook event of " + name + ", read from standard input",
			example: `echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"rm -r dist"}}' | docket hook ` + string(client),
			run: func(ctx context.Context, c *call) (outcome.Report, error) {
				c.answerHook(ctx, client)
				return nil, errStreamed
			},
		}
	}
	return command{
		name: "hook", summary: "Inform, judge and record the tool calls of Claude Code and Codex",
		example:     "docket hook install",
		subcommands: []command{hookInstallCommand(), hookUninstallCommand(), answer(hook.Claude, "Claude Code"), answer(hook.Codex, "Codex")},
	}
}

// isHookCall reports whether a client may be waiting for this process's verdict.
func isHookCall(args []string) bool {
	for i := 1; i < len(args); i++ {
		if args[i] == "--config" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i] == "hook" && !slices.Contains(args, "install") && !slices.Contains(args, "uninstall")
		}
	}
	return false
}

// hookMain never exits 2, which a client takes for a denial.
func hookMain(args []string) int {
	debug.SetTraceback("crash") // a signal, where Go would exit 2
	if client := hook.Client(args[len(args)-1]); len(args) == 3 && slices.Contains(hook.Clients(), client) {
		// Each tool call waits for this, so it skips building the command line.
		(&call{&app{}, &cli.Command{}}).answerHook(context.Background(), client)
		return int(outcome.OK)
	}
	if exit := runLine(args); exit != int(outcome.Usage) {
		return exit
	}
	return int(outcome.No)
}

// A hookEvent is one event being answered.
type hookEvent struct {
	hook.Input
	client hook.Client
	// root is the workspace, and strict says that it has, or may have, a policy.
	root   string
	strict bool
	call   hook.Call
	hook.Decision
}

// answerHook stays out of the way when it fails, unless there is a policy.
func (c *call) answerHook(ctx context.Context, client hook.Client) {
	e := &hookEvent{client: client}
	if err := c.handleHook(ctx, e); err != nil {
		failure := classify(ctx, err)
		problem := strings.TrimSuffix(failure.Message+"; "+failure.Hint, "; ")
		text.NewPrinter(os.Stderr).Line("docket hook: %s", problem)
		if e.call = (hook.Call{}); !e.strict {
			e.Decision = hook.Decision{}
		} else if e.Verdict != event.Deny {
			e.Decision = hook.Decision{Verdict: event.Deny, Reason: "Docket's hook has a policy and could not do its job, so it denies this call. Tell the user: " + problem}
		}
	}
	if e.Event == hook.BeforeTool || e.Event == "" {
		_ = hook.Answer(os.Stdout, client, e.call, e.Decision) // nobody is left to tell
	}
}

func (c *call) handleHook(ctx context.Context, e *hookEvent) (err error) {
	defer func() {
		if recover() != nil { // whose value may quote the command
			err = errors.New("the hook met a bug in Docket")
		}
	}()
	var unread error
	e.Input, unread = hook.Read(os.Stdin)
	e.strict = true
	settings, err := c.hookSettings(ctx, e)
	if err != nil {
		e.strict = c.mayHaveHookPolicy()
		return err
	}
	if e.strict = settings.HasPolicy(); unread != nil {
		return unread
	}
	if e.Event == hook.BeforeTool {
		if e.call, err = e.Analyze(e.context(settings)); err != nil {
			return err
		}
		e.Decision = hook.Decide(settings, e.call, os.Getenv("HOME")).For(e.client)
	}
	if !e.Recorded() || settings.Record != nil && !*settings.Record {
		return nil
	}
	h, err := c.createHome()
	if err != nil {
		return err
	}
	c.opened = nil
	defer h.Ledger.CloseBeforeExit()
	return e.Record(ctx, h, e.Subject(e.client, e.root, settings, os.Environ()), e.client, e.call, e.Decision)
}

// hookSettings moves to the agent's project, which stays the same as the agent
// changes folder, and reads the configuration there.
func (c *call) hookSettings(ctx context.Context, e *hookEvent) (*config.Hook, error) {
	here, _ := os.Getwd()
	e.Cwd = cmp.Or(e.Cwd, here)
	project := cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), e.Cwd)
	if e.client == hook.Codex {
		// Codex starts a hook in the project, and gives as cwd whatever folder the model
		// chose. Where there is no Codex and no policy, the event is being tried by hand.
		project = e.Cwd
		if codexHome, _ := clientDir(hook.Codex, true); exists(codexHome) || exists(projectFile(config.FileName)) {
			project = here
		}
	}
	e.root = workspaceRoot(project)
	// A file that --config names is relative to where the client started the hook.
	if !c.IsSet("config") && os.Chdir(project) != nil {
		_ = os.Chdir(e.root) // the agent may have removed its own folder
	}
	merged, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	return &merged.Hook, nil
}

// workspaceRoot returns the repository around dir, or dir itself.
func workspaceRoot(dir string) string {
	for up := dir; up != filepath.Dir(up); up = filepath.Dir(up) {
		if exists(filepath.Join(up, ".git")) {
			return up
		}
	}
	return dir
}

// mayHaveHookPolicy is asked when the configuration cannot be used.
func (c *call) mayHaveHookPolicy() bool {
	home, _ := host.Home()
	dir, _ := host.ConfigDir()
	return c.IsSet("config") || slices.ContainsFunc([]string{filepath.Join(dir, config.FileName), projectFile(config.FileName)}, func(name string) bool {
		path, data, err := readConfig(name)
		return err != nil && exists(name) || config.MentionsHook(data) || config.HadHook(home, path)
	})
}

func (e *hookEvent) context(settings *config.Hook) shell.Context {
	// The agent's shell may have other variables than its hook, but hardly other values of these.
	env := map[string]string{}
	for _, name := range []string{"HOME", "USER", "TMPDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	context := shell.Context{Cwd: e.Cwd, Root: e.root, Env: env, Sensitive: settings.Sensitive}
	if os.Getenv("DOCKET_HOOK_FILES") != "0" {
		context.Load = func(path string) (string, bool) {
			name := filepath.Join(e.root, path)
			info, err := os.Stat(name)
			if err != nil {
				return "", false
			}
			if info.Mode().IsRegular() && info.Size() <= shell.MaxFileBytes {
				if data, err := os.ReadFile(name); err == nil {
					return string(data), true
				}
			}
			return "", false
		}
	}
	return context
}
