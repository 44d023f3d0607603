// Package provider assembles terraform-provider-proxmox from its dialects.
package provider

import (
	"context"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// Address is the provider's source address. The domain is reserved, so it can never be anybody's registry.
const Address = "fixpoint.invalid/fixpoint/proxmox"

// New returns a provider that is not configured yet.
func New() *plugin.Provider {
	session := &cluster.Session{}
	provider := &plugin.Provider{
		Config: &plugin.Schema{
			Attributes: bpgArguments.Attributes(),
			Blocks:     []plugin.Block{sshBlock},
		},
		Configure:   func(_ context.Context, config cty.Value) diag.List { return configure(session, config) },
		Resources:   map[string]plugin.Resource{},
		DataSources: map[string]plugin.DataSource{},
	}
	for _, types := range catalogs {
		resources, dataSources := types(session)
		for name, resource := range resources {
			provider.Resources[name] = resource
		}
		maps.Copy(provider.DataSources, dataSources)
	}
	return provider
}

// connection is what a provider block comes to.
type connection struct {
	api.Config
	cluster.Options
}

func configure(session *cluster.Session, config cty.Value) diag.List {
	// The CLI configures the provider again once the values are known. A plan that only creates needs no server.
	if !config.IsWhollyKnown() {
		return nil
	}
	conn, problems := bpgConnection(config)
	if problems.Failed() {
		return problems
	}
	client, err := api.New(conn.Config)
	if err != nil {
		return diag.Error("Invalid provider configuration", err)
	}
	session.Open(client, conn.Options)
	return problems
}
