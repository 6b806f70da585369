package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
)

// Limits on an agent's tools.
const (
	maxFileBytes   = 16 << 20
	commandTimeout = 10 * time.Minute
)

type (
	readArguments struct {
		Path   string `json:"path" about:"The file"`
		Offset int    `json:"offset,omitzero" about:"The first line to read, counting from 1"`
		Limit  int    `json:"limit,omitzero" about:"The most lines to read"`
	}
	listArguments struct {
		Path string `json:"path,omitzero" about:"A folder or a glob; by default, everything"`
	}
	searchArguments struct {
		Pattern string `json:"pattern" about:"A POSIX extended regular expression"`
		Path    string `json:"path,omitzero" about:"A folder, a file or a glob; by default, everything"`
	}
	writeArguments struct {
		Path    string `json:"path" about:"The file"`
		Content string `json:"content" about:"Its whole new content"`
	}
	editArguments struct {
		Path string `json:"path" about:"The file"`
		Old  string `json:"old" about:"Text that occurs in it exactly once"`
		New  string `json:"new" about:"What replaces that text"`
	}
	runArguments struct {
		Command   string `json:"command" about:"A bash command line, run at the repository's root"`
		TimeoutMS int    `json:"timeout_ms,omitzero" about:"By default, ten minutes"`
	}
)

func (c *conversation) fileTools() []tool {
	// Git knows what is ignored, and in the sandbox it sees nothing that a command could not.
	git := func(args ...string) (action, error) {
		argv := append([]string{"git", "-c", "core.quotePath=false"}, args...)
		return action{do: func(ctx context.Context) (agent.Result, error) {
			output, exit, err := c.execute(ctx, argv, commandTimeout)
			return agent.Result{Text: cmp.Or(output, "nothing was found"), Failed: exit.Code > 1}, err
		}}, nil
	}
	return []tool{
		defineTool(missions.ToolRead, "Read a text file.", c.planRead),
		defineTool(missions.ToolList, "List the files that git does not ignore.", func(a listArguments) (action, error) {
			return git("ls-files", "--cached", "--others", "--exclude-standard", "--deduplicate", "--", cmp.Or(a.Path, "."))
		}),
		defineTool(missions.ToolSearch, "Find the lines that match a pattern, in the files that git does not ignore.", func(a searchArguments) (action, error) {
			return git("grep", "--untracked", "-nIE", "-e", a.Pattern, "--", cmp.Or(a.Path, "."))
		}),
		defineTool(missions.ToolWrite, "Create a file, or replace all that it holds.", func(a writeArguments) (action, error) {
			return c.planWrite(a.Path, []byte(a.Content))
		}),
		defineTool(missions.ToolEdit, "Replace one piece of text in a file.", c.planEdit),
		defineTool(missions.ToolRun, "Run allowed commands in the sandbox, and get their output.", c.planRun),
	}
}

// relative takes a path as the agent may have seen it in a command's output.
func (c *conversation) relative(path string) string {
	if rest, ok := strings.CutPrefix(path, c.x.box.Dir()+"/"); ok {
		return rest
	}
	return path
}

// open opens a file for an agent. Docket reads it unconfined, so it must lie in
// the tree, and outside all that the sandbox would hide there.
func (c *conversation) open(path string) (io.ReadCloser, error) {
	root := c.workspace.Path()
	path = c.relative(path)
	if !filepath.IsLocal(path) {
		return nil, fmt.Errorf("%s is outside the repository", path)
	}
	target, err := filepath.EvalSymlinks(filepath.Join(root, path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s", path)
	}
	inside := within(root, target)
	hidden := slices.ContainsFunc(append(sandbox.Credentials(), append([]string{c.home.Dir}, c.home.Private...)...), func(private string) bool {
		return within(private, target) != "" && within(private, root) == ""
	})
	if err != nil || inside == "" || hidden || slices.Contains(strings.Split(strings.ToLower(inside), "/"), ".git") {
		return nil, fmt.Errorf("%s is outside the repository's own files", path)
	}
	f, _, err := openRegular(root, inside)
	if err != nil {
		return nil, fmt.Errorf("%s is not a file that can be read; %s lists a folder", path, missions.ToolList)
	}
	return f, nil
}

func (c *conversation) planRead(a readArguments) (action, error) {
	// Tried now too, so that a path that is not allowed is on record as a refusal.
	f, err := c.open(a.Path)
	if err != nil {
		return action{}, err
	}
	return action{do: func(context.Context) (agent.Result, error) { return c.read(a), nil }}, f.Close()
}

func (c *conversation) read(a readArguments) agent.Result {
	content, err := c.content(a.Path)
	if err == nil && bytes.IndexByte(content, 0) >= 0 {
		err = errors.New(a.Path + " is not text")
	}
	if err != nil {
		return agent.Result{Text: err.Error(), Failed: true}
	}
	// Redacted whole, since a page may begin or end within a secret.
	return agent.Result{Text: page(c.redactor.String(string(content)), max(a.Offset, 1), a.Limit)}
}

func (c *conversation) content(path string) ([]byte, error) {
	f, err := c.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; %s can still look into it", path, maxFileBytes>>20, missions.ToolSearch)
	}
	return content, err
}

// page returns lines from first on, and says where to go on if more follow.
func page(content string, first, limit int) string {
	var out strings.Builder
	number := 0
	for line := range strings.Lines(content) {
		if number++; number < first {
			continue
		}
		if limit > 0 && number-first == limit || out.Len() > 0 && out.Len()+len(line) > maxResultBytes-100 {
			return out.String() + fmt.Sprintf("[more follows: read on with offset %d]", number)
		}
		out.WriteString(line)
	}
	return out.String()
}

func (c *conversation) planWrite(path string, content []byte) (action, error) {
	resolved, err := c.workspace.ResolveWrite(c.relative(path))
	if err != nil {
		return action{}, err
	}
	if limit := c.plan.Budgets.MaxWriteBytes; int64(len(content)) > limit {
		return action{}, fmt.Errorf("it is more than budgets.max_write_bytes (%d)", limit)
	}
	// No snapshot shows these, so in place nothing could undo a write to one.
	for _, protected := range c.protected {
		if resolved == protected.Path || strings.HasPrefix(resolved, protected.Path+"/") {
			return action{}, fmt.Errorf("%s is read-only in this run", resolved)
		}
	}
	return action{
		effect: event.Effect{Write: &event.Write{Path: resolved, SHA256: chain.Sum(content)}}, writes: true,
		do: func(context.Context) (agent.Result, error) {
			if err := c.workspace.WriteFile(resolved, content); err != nil {
				return agent.Result{Text: err.Error(), Failed: true}, nil //nolint:nilerr // it is the agent's to put right
			}
			return agent.Result{Text: "Wrote " + resolved}, nil
		},
	}, nil
}

func (c *conversation) planEdit(a editArguments) (action, error) {
	content, err := c.content(a.Path)
	if err != nil {
		return action{}, err
	}
	// Models write bare newlines, whatever the file has.
	if bytes.Contains(content, []byte("\r\n")) && !strings.Contains(a.Old+a.New, "\r") && bytes.Count(content, []byte("\n")) == bytes.Count(content, []byte("\r\n")) {
		a.Old, a.New = strings.ReplaceAll(a.Old, "\n", "\r\n"), strings.ReplaceAll(a.New, "\n", "\r\n")
	}
	if n := bytes.Count(content, []byte(a.Old)); n != 1 {
		return action{}, fmt.Errorf("the old text occurs %d times in %s, and must occur exactly once", n, a.Path)
	}
	return c.planWrite(a.Path, bytes.Replace(content, []byte(a.Old), []byte(a.New), 1))
}

func (c *conversation) planRun(a runArguments) (action, error) {
	if strings.TrimSpace(a.Command) == "" {
		return action{}, errors.New("the command is empty")
	}
	// Policy has its say when the intent is recorded.
	effect := event.Effect{Shell: a.Command, Dir: c.x.box.Dir()}
	facts, _ := c.plan.Policy.AllowShell(effect.Shell, effect.Dir)
	effect.Scripts = hashScripts(c.workspace.Path(), c.plan.Policy.ShellPins(facts))
	timeout := cmp.Or(time.Duration(min(max(a.TimeoutMS, 0), 1<<31))*time.Millisecond, commandTimeout)
	return action{effect: effect, facts: event.FactsOf(facts), writes: !c.x.step.ReadOnly, do: func(ctx context.Context) (agent.Result, error) {
		argv := []string{"bash", "-c", a.Command}
		output, exit, err := c.execute(ctx, argv, timeout)
		switch {
		case exit.Stopped:
			output += fmt.Sprintf("\n[stopped after %s]", timeout)
		case exit.Code != 0:
			output += fmt.Sprintf("\n[exit %d] %s", exit.Code, c.x.box.Explain(argv, exit, []byte(output)))
		}
		return agent.Result{Text: output, Failed: exit.Code != 0}, err
	}}, nil
}

// execute runs a program in the attempt's sandbox, and returns its two streams as one.
func (c *conversation) execute(ctx context.Context, argv []string, timeout time.Duration) (string, sandbox.Exit, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	kept := capture{limit: maxResultBytes - 1000} // room for the notes that follow it
	output := c.redactor.Writer(&kept)
	exit, err := c.runInBox(ctx, c.x, sandbox.Command{Argv: argv, Env: c.env, Stdout: output, Stderr: output})
	err = errors.Join(err, output.Close())
	return kept.text() + exit.StartError, exit, err
}
