package guest

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// serverMACPrefix starts the addresses that the server makes up, unless the datacenter names another.
const serverMACPrefix = "BC:24:11:"

// Listing implements lifecycle.Finder.
func (d *Driver) Listing() *lifecycle.Listing {
	return &lifecycle.Listing{ID: "vmid", Find: d.find, Worth: d.worthStating, Exact: sizeInGiB, Facets: map[string]string{
		"node": "The node that the guest is on.", "pool": "The pool that the guest is in.", "tag": "A tag that the guest has.",
	}}
}

// Session returns what the driver shares with the provider's other types.
func (d *Driver) Session() *cluster.Session { return d.session }

func (d *Driver) find(ctx context.Context) ([]lifecycle.Found, error) {
	client, err := d.session.Client()
	if err != nil {
		return nil, err
	}
	var rows []struct {
		cluster.Place
		Tags api.Scalar `json:"tags"`
	}
	err = client.Get(ctx, "/cluster/resources", url.Values{"type": {"vm"}}, &rows)
	var all []lifecycle.Found
	for _, row := range rows {
		if id, err := strconv.Atoi(string(row.ID)); err == nil && row.Kind == d.path {
			all = append(all, lifecycle.Found{ID: id, Facets: map[string][]string{
				"node": {row.Node}, "pool": strings.Fields(row.Pool), "tag": converge.Words(string(row.Tags)),
			}})
		}
	}
	return all, err
}

func sizeInGiB(address string, s converge.Settings) cty.Value {
	return cty.NumberFloatVal(float64(Bytes(s[address])) / GiB)
}

// worthStating leaves out the name of a guest's own volume: stated, it would turn a move into an exchange.
func (k *Kind) worthStating(address string, s converge.Settings) bool {
	switch slot, option := converge.Split(address); option {
	case "volume":
		return isNotOurs(s, slot)
	case "size":
		return !isNotOurs(s, slot)
	case "format":
		return s[address] != "raw" && slot != CloudInitDrive && !isNotOurs(s, slot)
	case "macaddr", "hwaddr":
		return !strings.HasPrefix(strings.ToUpper(s[address]), serverMACPrefix)
	case "aio":
		if impliesAIO(s, slot) {
			return false
		}
	case "slot":
		return s[address] != "ide2"
	}
	return address != "smbios1.uuid" && !k.Model.Same(address, "", s[address], s)
}
