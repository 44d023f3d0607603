package object_test

import (
	"strings"
	"testing"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/provider"
)

// The suites move and import one type of each kind. This is for those that register themselves in another way.
func TestEveryTypeImportsAndMovesBetweenItsNames(t *testing.T) {
	resources, pairs := provider.New().Resources, 0
	for long, found := range resources {
		name, isLong := strings.CutPrefix(long, "proxmox_virtual_environment_")
		if !isLong {
			continue
		}
		resource, short := found.(*lifecycle.Resource), "proxmox_"+name
		if resource.Dialect.ImportIDs == nil && name != "sdn_applier" {
			t.Errorf("%s cannot be imported", long)
		}
		if twin, ok := resources[short].(*lifecycle.Resource); ok && name != "pool" { // proxmox_pool is Telmate's.
			if pairs++; twin.MovesFrom[long] == nil || resource.MovesFrom[short] == nil {
				t.Errorf("no moved block leads between %s and %s", long, short)
			}
		}
	}
	if pairs < 30 {
		t.Errorf("only %d types have both names", pairs)
	}
}
