package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/hook"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"github.com/urfave/cli/v3"
)

func hookInstallCommand() command {
	return command{
		name: "install", args: "[CLIENT]", summary: "Register the hook with claude, codex or both, keeping all else in their settings",
		example: "docket hook install claude", flags: []cli.Flag{switchFlag("user", "for all of your projects, not this one")},
		run: func(_ context.Context, c *call) (outcome.Report, error) {
			program, err := ownName()
			if err != nil {
				return nil, err
			}
			return c.editClientSettings(true, func(settings string, client hook.Client) (string, error) {
				return hook.Install(settings, client, program)
			})
		},
	}
}

func hookUninstallCommand() command {
	return command{
		name: "uninstall", args: "[CLIENT]", summary: "Undo hook install",
		example: "docket hook uninstall", flags: []cli.Flag{switchFlag("user", "from your own settings, not this project's")},
		run: func(_ context.Context, c *call) (outcome.Report, error) {
			return c.editClientSettings(false, hook.Uninstall)
		},
	}
}

// ownName returns "docket" if that is how PATH finds this program, so that a
// project's settings work for others too, and else its full path.
func ownName() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	own, err := os.Stat(self)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if found, missing := os.Stat(filepath.Join(dir, "docket")); missing == nil {
			if os.SameFile(own, found) && filepath.IsAbs(dir) {
				return "docket", nil
			}
			break
		}
	}
	return self, err
}

type hookSettingsReport struct {
	Installed bool           `json:"installed"`
	Files     []settingsEdit `json:"files"`
}

type settingsEdit struct {
	Client  hook.Client `json:"client"`
	Path    string      `json:"path"`
	Changed bool        `json:"changed"`
	text    string
}

func (r hookSettingsReport) Print(p *text.Printer) {
	for _, f := range r.Files {
		switch {
		case r.Installed && f.Changed:
			p.Line("Added Docket's hook to %s.", f.Path)
			if f.Client == hook.Codex {
				p.Line("Codex skips a hook until you trust it: open /hooks there.")
			}
		case r.Installed:
			p.Line("%s already has Docket's hook.", f.Path)
		case f.Changed:
			p.Line("Removed Docket's hook from %s.", f.Path)
		default:
			p.Line("%s has no hook of Docket's.", f.Path)
		}
	}
}

// editClientSettings changes no file unless it can edit them all.
func (c *call) editClientSettings(install bool, edit func(string, hook.Client) (string, error)) (outcome.Report, error) {
	clients := hook.Clients()
	if named := hook.Client(c.arg(0)); slices.Contains(clients, named) {
		clients = []hook.Client{named}
	} else if named != "" {
		return nil, usageError("choose claude or codex", "there is no client %q", named)
	}
	report := hookSettingsReport{Installed: install}
	for _, client := range clients {
		dir, err := clientDir(client, c.Bool("user"))
		if err != nil {
			return nil, err
		}
		f := settingsEdit{Client: client, Path: filepath.Join(dir, client.SettingsFile())}
		old, err := os.ReadFile(f.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if f.text, err = edit(string(old), client); err != nil {
			return nil, &outcome.Error{Exit: outcome.Usage, Code: "invalid_file", Message: f.Path + ": " + err.Error(), Hint: "mend that file, then try again; nothing was changed"}
		}
		f.Changed = f.text != string(old)
		report.Files = append(report.Files, f)
	}
	for _, f := range report.Files {
		if f.Changed {
			if err := saveSettings(f.Path, f.text); err != nil {
				return nil, err
			}
		}
	}
	return report, nil
}

func clientDir(client hook.Client, forUser bool) (string, error) {
	if !forUser {
		here, err := os.Getwd()
		return filepath.Join(workspaceRoot(here), "."+string(client)), err
	}
	home, err := os.UserHomeDir()
	variable := map[hook.Client]string{hook.Claude: "CLAUDE_CONFIG_DIR", hook.Codex: "CODEX_HOME"}[client]
	return cmp.Or(os.Getenv(variable), filepath.Join(home, "."+string(client))), err
}

// saveSettings replaces a file whole, through any link and with its mode. One that
// is left empty goes, as does its folder.
func saveSettings(path, content string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && strings.TrimSpace(content) == "{}" {
		defer os.Remove(filepath.Dir(path)) //nolint:errcheck // it stays if it holds more
		return os.Remove(path)
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	} else if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".docket-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
