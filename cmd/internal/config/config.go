// Package config reads docket.toml: the user's, then the project's over it.
package config

import (
	"slices"
	"time"

	"example.com/docket/engine"
	"example.com/docket/missions/document"
)

// FileName is the name of the user's file and of a project's.
const FileName = "docket.toml"

// Config is all layers together.
type Config struct {
	Agents
	Hook       Hook       `key:"hook"`
	Notify     Notify     `key:"notify"`
	Agent      Agent      `key:"agent"`
	Transcript Transcript `key:"transcript"`
	Forge      Forge      `key:"forge"`
}

// Notify is a command that is run when a run stops.
type Notify struct {
	Command document.Argv `key:"command"`
	// On lists the states that it is run for.
	On      []string      `key:"on"`
	Timeout time.Duration `key:"timeout"`
}

// Default returns the configuration of a user with no files.
func Default() *Config {
	return &Config{Notify: Notify{
		On:      []string{string(engine.Waiting), string(engine.Failed), string(engine.Completed)},
		Timeout: 30 * time.Second,
	}}
}

// Layer sets each key that the file has, and leaves the others.
func (c *Config) Layer(name string, data []byte) error {
	doc, err := document.Parse(name, data)
	if err != nil {
		return err
	}
	earlier := c.Agents
	c.Agents = Agents{}
	hook := c.Hook.setAside()
	doc.Decode(c)
	c.Hook.addTo(hook, doc)
	c.Agents = c.under(earlier)
	stops := []engine.Status{engine.Waiting, engine.Paused, engine.Failed, engine.Completed}
	for _, state := range c.Notify.On {
		if !slices.Contains(stops, engine.Status(state)) {
			doc.Fault(document.Key{"notify", "on"}, "a run does not stop as "+document.Show(state),
				"choose among waiting, paused, failed and completed")
		}
	}
	return doc.Err()
}
