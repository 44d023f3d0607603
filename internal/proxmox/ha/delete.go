package ha

import (
	"context"
	"net/url"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	o "fixpoint/internal/proxmox/object"
)

// deleteSparingRules takes a guest out of HA and leaves the rules, which have their own owner, as they are. By default
// the server edits them, and removes one with its last guest. No plan would show that, and if a replaced guest got its
// old id again, the CLI would see no change to its rule and skip it.
func deleteSparingRules(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
	var server struct{ Version string }
	if err := d.Client.Get(ctx, "/version", nil, &server); err != nil {
		return err
	}
	if !strings.HasPrefix(server.Version, "8.") {
		// Before pve-ha-manager 5.0.7 the server refuses the parameter, and never edits rules.
		if err := d.Call(ctx, "DELETE "+d.Type.Path, change.Observed, url.Values{"purge": {"0"}}, nil); !api.Says(err, "purge") {
			return d.Proven(err)
		}
	}
	return d.Delete(ctx, change)
}
