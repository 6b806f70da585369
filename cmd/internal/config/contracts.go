package config

import (
	"cmp"
	"os"
	"strings"

	"example.com/docket/ledger/chain"
	"example.com/docket/missions/document"
)

// Agent is the program that carries out a methodology's protocols.
type Agent struct {
	Command document.Argv `key:"command" toml:"command,omitempty"`
}

// Transcript asks for runa's transcript files after each sitting.
type Transcript struct {
	Dir string `key:"dir" toml:"dir,omitempty"`
	// RedactEnv names variables whose values are kept out of them, and out of the ledger.
	RedactEnv []string `key:"redact_env" toml:"redact_env,omitempty"`
}

// Forge says where the project's tickets live.
type Forge struct {
	Type      string `key:"type" toml:"type,omitempty"`
	Owner     string `key:"owner" toml:"owner,omitempty"`
	Name      string `key:"name" toml:"name,omitempty"`
	TrackerID string `key:"tracker_id" toml:"tracker_id,omitempty"`
}

// overridable lists the settings that runa's variables stand for.
func (c *Config) overridable() []variable {
	return []variable{
		{"RUNA_FORGE_TYPE", &c.Forge.Type}, {"RUNA_FORGE_OWNER", &c.Forge.Owner}, {"RUNA_FORGE_NAME", &c.Forge.Name},
		{"RUNA_FORGE_TRACKER_ID", &c.Forge.TrackerID}, {"RUNA_TRANSCRIPT_DIR", &c.Transcript.Dir},
	}
}

type variable struct {
	name  string
	value *string
}

const redactVariable = "RUNA_TRANSCRIPT_REDACT_ENV"

// LayerEnvironment lets each of runa's variables that is not empty override its setting.
func (c *Config) LayerEnvironment() {
	for _, v := range c.overridable() {
		*v.value = cmp.Or(os.Getenv(v.name), *v.value)
	}
	c.Forge.Type = cmp.Or(c.Forge.Type, "github")
	if names := os.Getenv(redactVariable); names != "" {
		c.Transcript.RedactEnv = strings.FieldsFunc(names, func(r rune) bool { return r == ',' || r == ' ' })
	}
}

// AgentVariables returns those same variables, as NAME=value, for an agent.
func (c *Config) AgentVariables() (entries []string) {
	for _, v := range append(c.overridable(), variable{redactVariable, new(strings.Join(c.Transcript.RedactEnv, ","))}) {
		if *v.value != "" {
			entries = append(entries, v.name+"="+*v.value)
		}
	}
	return entries
}

// Deployment names the project at root in its transcripts.
func (f Forge) Deployment(root string) string {
	switch {
	case f.Type == "github" && f.Owner != "" && f.Name != "":
		return "github:" + f.Owner + "/" + f.Name
	case f.Type == "sourcehut" && f.TrackerID != "":
		return "sourcehut:" + f.TrackerID
	}
	return "project:sha256:" + chain.Sum([]byte(root)).String()
}
