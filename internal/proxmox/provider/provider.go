// Package provider assembles terraform-provider-proxmox from its dialects.
package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/access"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/apt"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/certificates"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/datacenter"
	"fixpoint/internal/proxmox/disks"
	"fixpoint/internal/proxmox/files"
	"fixpoint/internal/proxmox/firewall"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/ha"
	"fixpoint/internal/proxmox/inventory"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/sdn"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/trust"
)

// Address is the provider's source address. The domain is reserved, so it can never be anybody's registry.
const Address = "fixpoint.invalid/fixpoint/proxmox"

// moves has, for a type of bpg's, the type of Telmate's that a moved block may lead there from.
var moves = map[string]string{bpg.VMType: telmate.VMType, bpg.ContainerType: telmate.LXCType, bpg.PoolType: telmate.PoolType}

// New returns a provider that is not configured yet.
func New() *plugin.Provider {
	session, turns := &cluster.Session{}, &turnstile{}
	turns.admit(0)
	run := &lifecycle.Run{Ask: needs.Asker(session), IsOutage: api.NodeIsDown, IsAway: guest.IsAway(session)}
	catalog := newCatalog(session)
	provider := &plugin.Provider{
		Config: &plugin.Schema{
			Attributes: slices.Concat(bpgArguments, telmateArguments, trustArguments, lifecycle.RunArguments).Attributes(),
			Blocks:     []plugin.Block{sshBlock},
		},
		Configure: func(_ context.Context, config cty.Value) diag.List {
			return append(run.Begin(config), configure(session, turns, config)...)
		},
		Resources:   map[string]plugin.Resource{},
		DataSources: catalog.DataSources,
	}
	all := catalog.Resources
	for target, source := range moves {
		if all[target].MovesFrom == nil {
			all[target].MovesFrom = map[string]*lifecycle.Resource{}
		}
		all[target].MovesFrom[source] = all[source]
	}
	for _, name := range takeTurns {
		all[name].Admit = turns.enter
	}
	for name, resource := range all {
		provider.Resources[name], resource.Run = resource, run
	}
	return provider
}

// trustArguments belong to neither dialect, and hold with both.
var trustArguments = trust.Arguments(api.VariablePrefix)

// connection is what a provider block comes to.
type connection struct {
	api.Config
	cluster.Options
}

func configure(session *cluster.Session, turns *turnstile, config cty.Value) diag.List {
	// The CLI configures the provider again once the values are known. A plan that only creates needs no server.
	known := withoutDispensableUnknowns(config)
	if !known.IsWhollyKnown() {
		return nil
	}
	conn, parallel, problems := eitherConnection(known)
	if problems.Failed() {
		return problems
	}
	if !config.GetAttr("ssh").IsWhollyKnown() {
		// The defaults would send the API's password to an address that the block may not mean.
		conn.SSH = cluster.SSH{}
	}
	conn.CheckRelease = true
	given, _ := read(trustArguments, known) // A string cannot be invalid.
	var err error
	if conn.Trust, err = trust.Read(given); err != nil {
		return diag.Error(invalidBlock, err)
	}
	client, err := api.New(conn.Config)
	if err != nil {
		return diag.Error(invalidBlock, err)
	}
	turns.admit(parallel)
	session.Open(client, conn.Options)
	return problems
}

func newCatalog(session *cluster.Session) *object.Catalog {
	catalog := &object.Catalog{Session: session}
	catalog.Resources, catalog.DataSources = telmate.Catalog(session)
	maps.Copy(catalog.Resources, bpg.Resources(session))
	for _, register := range []func(*object.Catalog){
		access.Register, apt.Register, certificates.Register, datacenter.Register, disks.Register, files.Register, firewall.Register,
		ha.Register, inventory.Register, network.Register, sdn.Register,
	} {
		register(catalog)
	}
	return catalog
}
