package config

import (
	"maps"
	"slices"
	"strings"

	"example.com/docket/engine/agent/provider"
)

// DefaultProfile applies when none is chosen, if the files have it.
const DefaultProfile = "default"

// Agents is the part of the configuration whose tables merge from layer to layer.
type Agents struct {
	provider.Settings
	Profiles map[string]provider.Settings `key:"profiles"`
}

// under returns a with earlier beneath it.
func (a Agents) under(earlier Agents) Agents {
	earlier.Merge(a.Settings)
	earlier.Profiles = maps.Clone(earlier.Profiles)
	for name, profile := range a.Profiles {
		merged := earlier.Profiles[name]
		if merged.Merge(profile); earlier.Profiles == nil {
			earlier.Profiles = map[string]provider.Settings{}
		}
		earlier.Profiles[name] = merged
	}
	return earlier
}

// Catalog returns the providers as a profile has them. "" is the default one.
func (a Agents) Catalog(profile string) (*provider.Catalog, error) {
	if profile == "" {
		profile = DefaultProfile
	}
	over, found := a.Profiles[profile]
	if !found && profile != DefaultProfile {
		return nil, provider.Faults{{
			Key: "profiles." + profile, Message: "there is no such profile",
			Hint: "add it to docket.toml, or choose among: " + strings.Join(append(slices.Sorted(maps.Keys(a.Profiles)), DefaultProfile), ", "),
		}}
	}
	catalog := &provider.Catalog{Settings: a.Settings}
	catalog.Merge(over)
	return catalog, nil
}
