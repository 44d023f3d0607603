package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
)

// State is the part of a state file that the commands read.
type State struct {
	Version   int
	Resources []struct {
		Module, Mode, Type, Name, Provider string
		Instances                          []Instance
	}
}

// Instance is one object in a state.
type Instance struct {
	Version    int64           `json:"schema_version"`
	Index      json.RawMessage `json:"index_key"`
	Provider   string
	Attributes json.RawMessage
}

var providerInState = regexp.MustCompile(`provider\["([^"]+)"\](?:\.([\w-]+))?`)

// ProviderOf returns an instance's provider, given its resource's. With for_each on a provider, OpenTofu names it on
// each instance.
func (i Instance) ProviderOf(resource string) (source Source, alias string) {
	if address := providerInState.FindStringSubmatch(cmp.Or(i.Provider, resource)); address != nil {
		return ParseSource(address[1]), address[2]
	}
	return Source{}, ""
}

// Pulled returns the state in what state pull has printed, or nil. Warnings may come before it, on the same stream.
func Pulled(output []byte) []byte {
	if _, state, found := bytes.Cut(append([]byte("\n"), output...), []byte("\n{")); found {
		return append([]byte("{"), state...)
	}
	return nil
}

// Has reports whether any module has a resource of that type and name.
func (s State) Has(typeName, name string) bool {
	for _, resource := range s.Resources {
		if resource.Mode == "managed" && resource.Type == typeName && resource.Name == name {
			return true
		}
	}
	return false
}
