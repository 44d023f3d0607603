package cluster

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"fixpoint/internal/proxmox/api"
)

// RemoveFromHA takes a guest out of HA and leaves the rules, which have their own owner, as they are. By default the
// server edits them, and removes one with its last guest. No plan would show that, and if a replaced guest got its
// old id again, the CLI would see no change to its rule and skip it.
func RemoveFromHA(ctx context.Context, client *api.Client, service string) error {
	var server struct{ Version string }
	if err := client.Get(ctx, "/version", nil, &server); err != nil {
		return err
	}
	path := api.Path("cluster", "ha", "resources", service)
	if !strings.HasPrefix(server.Version, "8.") {
		// Before pve-ha-manager 5.0.7 the server refuses the parameter, and never edits rules.
		if err := client.Do(ctx, http.MethodDelete, path, url.Values{"purge": {"0"}}, nil); !errors.Is(err, api.ErrNoPurge) {
			return err
		}
	}
	return client.Do(ctx, http.MethodDelete, path, nil, nil)
}
