package object

import (
	"context"
	"encoding/json"

	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// OneFlow keeps its objects in the daemon, as documents whose BODY is JSON.
var (
	Services         = Pool{"document", "DOCUMENT", "service", true}
	ServiceTemplates = Pool{"document", "DOCUMENT", "service template", true}
)

// DocumentType returns the number that marks the pool's documents, or 0 for a pool of something else.
func (p Pool) DocumentType() int { return map[Pool]int{Services: 100, ServiceTemplates: 101}[p] }

// DocumentBody returns the JSON of a document.
func DocumentBody(document *api.Node) []byte { return []byte(document.Get("TEMPLATE", "BODY")) }

// documentNotes returns a document's claim as a template. It is in the JSON, since OneFlow drops all else when it writes.
func documentNotes(document *api.Node) *api.Node {
	var body struct {
		Claim string `json:"FIXPOINT_CLAIM"`
	}
	_ = json.Unmarshal(DocumentBody(document), &body) // What is not JSON has no claim.
	return api.Vector("TEMPLATE", string(Claim), body.Claim)
}

// Postpone hides a note from a read, while the server would refuse its removal.
func (n Note) Postpone(observed model.Object) { observed.Set(n.address(), "") }

// inService reports whether a VM is one of a service's. The tag alone is no proof: it outlasts the service, and a
// template that is saved from such a VM hands it on.
func (c *Cloud) inService(ctx context.Context, vm *api.Node) (bool, error) {
	id := vm.Int("USER_TEMPLATE", "SERVICE_ID")
	if id < 0 {
		return false, nil
	}
	service, err := c.Shared(ctx, "document.info", id)
	if api.IsMissing(err) || api.IsDenied(err) {
		return api.IsDenied(err), nil
	} else if err != nil {
		return false, err
	}
	var body struct {
		Roles []struct {
			Nodes []struct {
				ID int `json:"deploy_id"`
			}
		}
	}
	_ = json.Unmarshal(DocumentBody(service), &body) // What is not a service has no VMs.
	for _, role := range body.Roles {
		for _, node := range role.Nodes {
			if node.ID == vm.Int("ID") {
				return true, nil
			}
		}
	}
	return false, nil
}

// Release70 has changed the format of service templates.
const Release70 Release = 7_00_00

// Before reports whether the server, which must be Ready, is older than a release.
func (c *Cloud) Before(release Release) bool { return c.release < release }
