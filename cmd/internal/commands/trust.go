package commands

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/host"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/ledger/chain"
)

func trustCommand() command {
	return command{
		name: "trust", summary: "Let this project's docket.toml count, as it now reads",
		details: "That file can start programs outside any sandbox. Read it first; after any edit,\nit must be trusted again.",
		example: "cat docket.toml && docket trust", run: trustProject,
	}
}

type trustReport struct {
	Path   string     `json:"path"`
	SHA256 chain.Hash `json:"sha256"`
}

func (r trustReport) Print(p *text.Printer) {
	p.Line("Trusted %s (SHA-256 %s).", r.Path, text.Short(r.SHA256.String()))
}

func trustProject(context.Context, *call) (outcome.Report, error) {
	path, data, err := readConfig(projectFile(config.FileName))
	if err != nil {
		return nil, usageError("run it in a project that has a "+config.FileName, "%v", err)
	}
	if err := config.Default().Layer(path, data); err != nil {
		return nil, err
	}
	s, err := settings()
	if err == nil {
		err = config.Trust(s.Dir, path, data)
	}
	if err != nil {
		return nil, err
	}
	return trustReport{Path: path, SHA256: chain.Sum(data)}, nil
}

// readConfig returns the file's real path, by which it is trusted, and its content.
func readConfig(name string) (path string, data []byte, err error) {
	if path, err = filepath.Abs(name); err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		data, err = readInput(path)
	}
	return path, data, err
}

// config reads the user's file, then the project's or the one that --config names.
func (c *call) config(ctx context.Context) (*config.Config, error) {
	merged := config.Default()
	user := ""
	if dir, err := host.ConfigDir(); err == nil {
		user = filepath.Join(dir, config.FileName)
	}
	project, named := c.String("config"), c.IsSet("config")
	if !named {
		project = projectFile(config.FileName)
	}
	for i, name := range []string{user, project} {
		path, data, err := readConfig(name)
		if name == "" || errors.Is(err, fs.ErrNotExist) && (i == 0 || !named) {
			continue
		}
		if err != nil {
			return nil, usageError("name a configuration file that you can read", "%v", err)
		}
		if i == 1 && !named {
			err = c.needTrust(ctx, path, data)
		}
		if err == nil {
			err = merged.Layer(path, data)
		}
		if err != nil {
			return nil, err
		}
	}
	merged.LayerEnvironment()
	return merged, nil
}

func (c *call) needTrust(ctx context.Context, path string, data []byte) error {
	s, err := settings()
	if err != nil || config.Trusted(s.Dir, path, data) {
		return err
	}
	if c.canAsk() {
		text.NewPrinter(os.Stderr).Block("  ", string(data))
		if ask(ctx, path+" can start programs outside any sandbox. Trust it as it reads above?", "yes", "no") == 'y' {
			return config.Trust(s.Dir, path, data)
		}
	}
	return &outcome.Error{
		Exit: outcome.Usage, Code: "config_untrusted", Message: path + " is new or has changed, and is not trusted",
		Hint: "read it, then run `docket trust`; or name it with --config",
	}
}
