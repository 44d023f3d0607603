package object

import (
	"context"

	"fixpoint/internal/opennebula/api"
)

// references are the keys with which a template's device may name an object in place of giving its id.
var references = []struct {
	vector, key, prefix string
	pool                Pool
}{
	{"DISK", "IMAGE", "IMAGE", Images}, {"VMGROUP", "VMGROUP_NAME", "VMGROUP", VMGroups},
	{"NIC", "NETWORK", "NETWORK", Networks}, {"NIC_ALIAS", "NETWORK", "NETWORK", Networks},
}

// WithIDs returns a template with the id of each object that it names and the caller can see. Another body stays as it is.
func (c *Cloud) WithIDs(ctx context.Context, body *api.Node) (*api.Node, error) {
	if body.Name != Templates.Element {
		return body, nil
	}
	body = body.Clone()
	for _, each := range references {
		for _, device := range body.Child("TEMPLATE").All(each.vector) {
			if device.Get(each.prefix+"_ID") != "" || device.Get(each.key) == "" {
				continue
			}
			id, err := c.resolve(ctx, each.pool, device.Get(each.key), device.Get(each.prefix+"_UID"), device.Get(each.prefix+"_UNAME"))
			if err != nil {
				return nil, err
			}
			device.Set(each.prefix+"_ID", id)
		}
	}
	return body, nil
}

// resolve looks a name up as the server does: among the objects of the owner that is given, or else the caller's.
func (c *Cloud) resolve(ctx context.Context, pool Pool, name, uid, owner string) (string, error) {
	if uid == "" && owner == "" {
		const self = -1
		caller, err := c.Shared(ctx, "user.info", self)
		if err != nil {
			return "", err
		}
		uid = caller.Get("ID")
	}
	all, err := c.List(ctx, pool)
	for _, body := range all {
		if body.Get("NAME") == name && (body.Get("UID") == uid || uid == "" && body.Get("UNAME") == owner) {
			return body.Get("ID"), nil
		}
	}
	return "", err
}
