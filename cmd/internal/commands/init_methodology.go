package commands

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/missions"
	"example.com/docket/missions/document"
	"github.com/pelletier/go-toml/v2"
)

const (
	runaDir        = ".runa"
	runaConfigFile = runaDir + "/config.toml"
)

// runaConfig is what Docket takes from a runa project's settings.
type runaConfig struct {
	Methodology string            `key:"methodology_path" toml:"-"`
	Agent       config.Agent      `key:"agent" toml:"agent,omitempty"`
	Transcript  config.Transcript `key:"transcript" toml:"transcript,omitempty"`
	Forge       config.Forge      `key:"forge" toml:"forge,omitempty"`
}

type methodologyReport struct {
	initReport
	Methodology string   `json:"methodology"`
	Protocols   int      `json:"protocols"`
	Types       int      `json:"artifact_types"`
	Config      string   `json:"config,omitempty"`
	Adopted     int      `json:"adopted_artifacts"`
	Warnings    []string `json:"warnings"`
}

// initMethodology makes the current folder a project, and adopts what runa kept there.
func initMethodology(c *call) (outcome.Report, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	r := methodologyReport{initReport: initReport{Mission: filepath.Join(root, defaultMission), Kind: "methodology"}}
	runa, err := r.readRunaConfig()
	if err != nil {
		return nil, err
	}
	manifest := cmp.Or(c.String("methodology"), runa.Methodology)
	if manifest == "" {
		return nil, usageError("add --methodology FILE", "%s names no methodology_path", runaConfigFile)
	}
	if info, err := os.Stat(manifest); err == nil && info.IsDir() {
		manifest = filepath.Join(manifest, "manifest.toml")
	}
	if relative, err := filepath.Rel(root, manifest); err == nil && filepath.IsLocal(relative) {
		manifest = relative
	}
	method, err := missions.LoadMethodology(manifest, readInput)
	if err != nil {
		return nil, err
	}
	content := missions.ScaffoldMethodology(method.Name, filepath.ToSlash(manifest))
	if _, err := missions.ParseWith(defaultMission, content, readInput); err != nil {
		return nil, err
	}
	r.Methodology, r.Protocols, r.Types, r.Warnings = method.Name, len(method.Steps), len(method.Types), append(r.Warnings, method.ContractWarnings()...)
	if exists(r.Mission) {
		return nil, usageError("edit its methodology, or move it away to start afresh", "%s exists already", r.Mission)
	}
	if err := errors.Join(os.MkdirAll(missions.ArtifactsDir, 0o777), r.adoptArtifacts(), r.adoptSettings(root, runa)); err != nil {
		return nil, err
	}
	return r, createFile(r.Mission, content)
}

func (r *methodologyReport) readRunaConfig() (runa runaConfig, err error) {
	data, err := readInput(runaConfigFile)
	if errors.Is(err, fs.ErrNotExist) {
		return runa, nil
	}
	var doc *document.Document
	if err == nil {
		doc, err = document.Parse(runaConfigFile, data)
	}
	if err != nil {
		return runa, err
	}
	doc.WarnOfUnknown = true
	doc.Decode(&runa)
	for _, key := range []string{"api_base", "git_remote", "assignee", "credential_env", "credential_command", "tool_aliases"} {
		if doc.Has(document.Key{"forge", key}) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("forge.%s of %s was not adopted: this version of Docket calls no forge", key, runaConfigFile))
		}
	}
	return runa, doc.Err()
}

// adoptArtifacts copies runa's artifacts, and replaces none that is there.
func (r *methodologyReport) adoptArtifacts() error {
	from := filepath.Join(runaDir, "workspace")
	names, _ := fs.Glob(os.DirFS(from), "*/*.json") // the pattern is valid
	for _, name := range names {
		source, target := filepath.Join(from, name), filepath.Join(missions.ArtifactsDir, name)
		folder, _ := os.Lstat(filepath.Dir(source))
		if info, err := os.Lstat(source); err != nil || folder == nil || !folder.IsDir() || !info.Mode().IsRegular() || exists(target) {
			continue
		}
		content, err := os.ReadFile(source)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o777)); err != nil {
			return err
		}
		if err := createFile(target, content); err != nil {
			return err
		}
		r.Adopted++
	}
	return nil
}

// adoptSettings writes docket.toml. It is trusted as written, since none of these
// settings starts a program outside the sandbox; the report shows it.
func (r *methodologyReport) adoptSettings(root string, runa runaConfig) error {
	content, err := toml.Marshal(runa)
	if err != nil || strings.TrimSpace(string(content)) == "" {
		return err
	}
	path := filepath.Join(root, config.FileName)
	if exists(path) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s exists already, so the settings of %s were not adopted", config.FileName, runaConfigFile))
		return nil
	}
	if err := createFile(path, content); err != nil {
		return err
	}
	s, err := settings()
	if err == nil {
		r.Config, content, err = readConfig(path)
	}
	if err != nil {
		return err
	}
	return config.Trust(s.Dir, r.Config, content)
}

func (r methodologyReport) Print(p *text.Printer) {
	p.Line("Wrote %s for %s (%s, %s).", r.Mission, text.Bold.Of(r.Methodology), text.Count(r.Protocols, "protocol"), text.Count(r.Types, "artifact type"))
	if r.Adopted > 0 {
		p.Line("Copied %s from %s to %s.", text.Count(r.Adopted, "artifact"), runaDir, missions.ArtifactsDir)
	}
	if content, err := os.ReadFile(r.Config); err == nil {
		p.Line("Adopted runa's settings as %s:", r.Config)
		p.Block("  ", string(content))
	}
	printWarnings(p, r.Warnings...)
	printNext(p, next{"docket state", "see what is ready"}, next{"docket run --agent-command -- PROGRAM", "have an agent do it"})
}
