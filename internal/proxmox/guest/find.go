package guest

import (
	"context"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
)

// serverMACPrefix starts the addresses that the server makes up, unless the datacenter names another.
const serverMACPrefix = "BC:24:11:"

func (d *Driver) Listing() *lifecycle.Listing {
	return &lifecycle.Listing{ID: "vmid", Find: d.find, WorthStating: d.worthStating, Exact: sizeInGiB, Facets: map[string]string{
		"node": "The node that the guest is on.", "pool": "The pool that the guest is in.", "tag": "A tag that the guest has.",
	}}
}

// Session returns what the driver shares with the provider's other types.
func (d *Driver) Session() *cluster.Session { return d.session }

func (d *Driver) find(ctx context.Context) ([]lifecycle.Found, error) {
	rows, err := cluster.NewIndex(d.session.Client()).Places(ctx)
	var all []lifecycle.Found
	for _, row := range rows {
		if id, err := strconv.Atoi(string(row.ID)); err == nil && row.Kind == d.path {
			all = append(all, lifecycle.Found{ID: id, Facets: map[string][]string{
				"node": {row.Node}, "pool": strings.Fields(row.Pool), "tag": model.Words(string(row.Tags)),
			}})
		}
	}
	return all, err
}

func sizeInGiB(address model.Address, s model.Object) cty.Value {
	return cty.NumberFloatVal(float64(Bytes(s.Get(address))) / GiB)
}

// worthStating leaves out the name of a guest's own volume: stated, it would turn a move into an exchange.
func (k *Kind) worthStating(address model.Address, s model.Object) bool {
	switch slot, option := address.Split(); option {
	case "volume":
		return isNotOurs(s, slot)
	case "size":
		return !isNotOurs(s, slot)
	case "format":
		return s.Get(address) != "raw" && slot != CloudInitDrive && !isNotOurs(s, slot)
	case "macaddr", "hwaddr":
		return !strings.HasPrefix(strings.ToUpper(s.Get(address)), serverMACPrefix)
	case "aio":
		if impliesAIO(s, slot) {
			return false
		}
	case "slot":
		return s.Get(address) != "ide2"
	}
	return address != "smbios1.uuid" && !k.Model.Same(address, "", s.Get(address), s)
}
