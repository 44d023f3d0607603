package object

import (
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/cluster"
)

// Names are the names of one type. All but the first are deprecated.
type Names []string

// Long is for a type that bpg has only as proxmox_virtual_environment_NAME.
func Long(name string) Names { return Names{"proxmox_virtual_environment_" + name} }

// Short is for a type that bpg has only as proxmox_NAME.
func Short(name string) Names { return Names{"proxmox_" + name} }

// Both is for a type that has both names.
func Both(name string) Names { return append(Short(name), Long(name)...) }

type Catalog struct {
	Resources   map[string]*lifecycle.Resource
	DataSources map[string]plugin.DataSource
	Session     *cluster.Session
}

func (c *Catalog) Resource(t *Type, names Names) { c.Add(t.Resource(c.Session), names) }

// Add adds any resource type. A moved block can lead from each of its names to the others.
func (c *Catalog) Add(r *lifecycle.Resource, names Names) {
	family := map[string]*lifecycle.Resource{}
	for i, name := range names {
		family[name] = &lifecycle.Resource{
			Dialect: r.Dialect, Driver: r.Driver, Foresight: r.Foresight, Adoption: r.Adoption, Deprecated: r.Deprecated || i > 0, Version: r.Version,
			Reshape: r.Reshape, Supply: r.Supply, StatedInState: r.StatedInState, Claim: r.Claim, MovesFrom: family,
		}
		c.Resources[name] = family[name]
	}
}

func (c *Catalog) Source(s *Source, names Names) {
	for i, name := range names {
		c.DataSources[name] = &dataSource{Source: s, session: c.Session, deprecated: i > 0}
	}
}
