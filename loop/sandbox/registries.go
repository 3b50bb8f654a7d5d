package sandbox

import "fsd/config"

// registries are where this machine's package managers download from.
type registries struct {
	urls        []string
	credentials []config.Credential
	env         []string
}

func readRegistries(string) registries { return registries{} }

func (registries) defaults() []string { return nil }

func (registries) files(view) map[string]string { return nil }
