package commands

import (
	"archive/zip"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/policy/spawn"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

//go:embed demo
var demoFiles embed.FS

func demoCommand() command {
	return command{
		name: "demo", summary: "See a run, a refusal, an export, a verification and a forgery caught",
		details: "It works in a temporary folder, with a ledger and a key of its own, and needs no network.",
		example: "docket demo",
		flags:   []cli.Flag{switchFlag("keep", "keep the folder, to look around in"), sandboxFlag()},
		run:     demo,
	}
}

// A scene is one real use of this program, and how it must end.
type scene struct {
	Title   string       `json:"title"`
	Command string       `json:"command"`
	Exit    outcome.Exit `json:"exit"`
	Output  string       `json:"output"`

	before func(repo string) error
}

type demoReport struct {
	Scenes []scene `json:"scenes"`
	Dir    string  `json:"dir,omitempty"`
}

func demo(ctx context.Context, c *call) (outcome.Report, error) {
	dir, err := os.MkdirTemp("", "docket-demo")
	if err != nil {
		return nil, err
	}
	var report demoReport
	if c.Bool("keep") {
		report.Dir = dir
	} else {
		defer worktree.RemoveAll(dir) //nolint:errcheck // only temporary files
	}
	stage, err := newDemoStage(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("make the demo's repository: %w", err)
	}
	confinement := ""
	if c.IsSet("sandbox") {
		confinement = " --sandbox " + c.String("sandbox")
	}
	for _, s := range []scene{
		{Title: "A mission sorts a file in a sandbox, and a check proves the result.", Command: "run --approve" + confinement},
		{Title: "Its evidence becomes one signed file.", Command: "export last -o run.docket.zip"},
		{Title: "Anyone with the public key can verify it.", Command: "verify run.docket.zip"},
		{Title: "A step that writes outside its grant is refused, and its change undone.", Command: "run overreach.toml --approve" + confinement, Exit: outcome.No},
		{Title: "A copy in which one word of one event was changed is caught.", Command: "verify tampered.docket.zip", Exit: outcome.Damaged, before: tamper},
	} {
		if s.Output, err = stage.play(ctx, s, !c.json); err != nil {
			return nil, err
		}
		report.Scenes = append(report.Scenes, s)
	}
	return report, nil
}

func (r demoReport) Print(p *text.Printer) {
	p.Line("\nEach scene ended as it should.")
	if r.Dir != "" {
		p.Line("To look around: cd %s/repo; export DOCKET_HOME=%[1]s/state", r.Dir)
	}
	printNext(p, next{"docket init", "in a repository of your own"}, next{"docket run --approve", "then run what it wrote"})
}

// A demoStage is a repository and an environment that share nothing with the user's.
type demoStage struct {
	repo string
	env  []string
}

func newDemoStage(ctx context.Context, dir string) (*demoStage, error) {
	d := &demoStage{repo: filepath.Join(dir, "repo")}
	d.env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") || strings.HasPrefix(entry, "DOCKET_")
	}), "DOCKET_HOME="+filepath.Join(dir, "state"), "XDG_CONFIG_HOME="+dir, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	files, err := fs.Sub(demoFiles, "demo")
	if err == nil {
		err = os.CopyFS(d.repo, files)
	}
	for _, args := range []string{"init -q", "add -A", "-c user.name=demo -c user.email=demo@example.com commit -q -m Start"} {
		if err == nil {
			err = d.command(ctx, "git", args).Run()
		}
	}
	return d, err
}

func (d *demoStage) command(ctx context.Context, program, args string) *spawn.Cmd {
	cmd := spawn.Tool(ctx, program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = d.repo, d.env
	return cmd
}

func (d *demoStage) play(ctx context.Context, s scene, show bool) (string, error) {
	self, err := os.Executable()
	if err == nil && s.before != nil {
		err = s.before(d.repo)
	}
	if err != nil {
		return "", err
	}
	cmd := d.command(ctx, self, s.Command)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return "", err
	}
	if p := text.NewPrinter(os.Stdout); show {
		p.Line("\n%s\n%s", text.Bold.Of(s.Title), text.Cyan.Of("$ docket "+s.Command))
		// The next moves are for a folder that is about to go.
		for paragraph := range strings.SplitSeq(string(output), "\n\n") {
			if rest, isNext := strings.CutPrefix(paragraph, "Next:\n"); isNext {
				_, paragraph, _ = strings.Cut(rest, "\nerror:")
				paragraph = strings.TrimSuffix("error:"+paragraph, "error:")
			}
			p.Block("  ", paragraph)
		}
	}
	if exit := outcome.Exit(cmd.ProcessState.ExitCode()); exit != s.Exit {
		return "", fmt.Errorf("`docket %s` exited %d, not %d: %s", s.Command, exit, s.Exit, bytes.TrimSpace(output))
	}
	return string(output), nil
}

// tamper copies the demo's bundle, and changes how its plan was approved.
func tamper(repo string) error {
	bundle, err := zip.OpenReader(filepath.Join(repo, "run.docket.zip"))
	if err != nil {
		return err
	}
	defer bundle.Close()
	var forged bytes.Buffer
	w := zip.NewWriter(&forged)
	for _, f := range bundle.File {
		content, err := fs.ReadFile(bundle, f.Name)
		var entry io.Writer
		if err == nil {
			entry, err = w.Create(f.Name)
		}
		if err == nil {
			_, err = entry.Write(bytes.Replace(content, []byte(`"via":"flag"`), []byte(`"via":"prompt"`), 1))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), os.WriteFile(filepath.Join(repo, "tampered.docket.zip"), forged.Bytes(), 0o644))
}
