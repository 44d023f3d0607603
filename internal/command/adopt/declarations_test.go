package adopt_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/providers"
)

// notAdopted has the types that docs/adopt.md says are left out.
var notAdopted = strings.Fields(`proxmox_cloud_init_disk proxmox_download_file proxmox_lxc_disk proxmox_oci_image proxmox_realm_sync proxmox_storage_iso
	proxmox_virtual_environment_certificate proxmox_virtual_environment_file`)

// pathsIn returns each attribute of a block as NAME and as BLOCK.NAME.
func pathsIn(b *dialect.Block) (paths []string) {
	for _, a := range b.Attrs {
		paths = append(paths, a.Name, b.Name+"."+a.Name)
	}
	for _, nested := range b.Blocks {
		paths = append(append(paths, nested.Name), pathsIn(nested)...)
	}
	return paths
}

func TestEveryTypeDeclaresItsAdoption(t *testing.T) {
	var without []string
	for name, provider := range providers.ByName {
		resources, adopted := provider().Resources, map[*converge.Model]bool{}
		offered, referred := map[lifecycle.Noun]bool{}, map[lifecycle.Noun]bool{}
		for typeName, resource := range resources {
			r := resource.(*lifecycle.Resource)
			if r.Adoption == nil || r.Adoption.Subject == "" {
				continue
			}
			adopted[r.Dialect.Model] = true
			named := slices.Concat(r.Adoption.LeftToOthers, r.Adoption.Shares)
			for _, offer := range r.Adoption.Offers {
				named, offered[offer.Noun] = append(named, offer.Attr), true
			}
			for _, references := range r.Adoption.Refers {
				for _, reference := range references {
					referred[reference.Noun] = true
					if reference.Pattern != "" && regexp.MustCompile(reference.Pattern).NumSubexp() != 1 {
						t.Errorf("%s: the pattern %s needs one group", typeName, reference.Pattern)
					}
				}
			}
			if paths := pathsIn(r.Dialect.Root); !slices.ContainsFunc(named, func(name string) bool { return slices.Contains(paths, name) }) && named != nil {
				t.Errorf("%s has none of %v", typeName, named)
			}
		}
		for _, noun := range slices.Sorted(maps.Keys(referred)) {
			if !offered[noun] {
				t.Errorf("no type of %s offers a %s", name, noun)
			}
		}
		for typeName, resource := range resources {
			if r := resource.(*lifecycle.Resource); !adopted[r.Dialect.Model] && !r.Deprecated {
				without = append(without, typeName)
			}
		}
	}
	same(t, slices.Sorted(slices.Values(without)), notAdopted)
}
