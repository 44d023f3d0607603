package adopt

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	one "fixpoint/internal/opennebula/object"
)

// OpenNebula has for its guests the VMs that belong to no virtual router and no service.
var OpenNebula = Platform{
	Name: "opennebula", Title: "OpenNebula", Sight: "the right to use them",
	Variables:     "OPENNEBULA_ENDPOINT, OPENNEBULA_USERNAME and OPENNEBULA_PASSWORD (for a private certificate, OPENNEBULA_CA_CERTIFICATE or OPENNEBULA_FINGERPRINT)",
	blanksInNames: true,
	isRefusal:     api.IsDenied,
	open: func(resource *lifecycle.Resource) server {
		return &openNebulaServer{cloud: one.CloudOf(resource)}
	},
}

type openNebulaServer struct {
	cloud *one.Cloud

	once   sync.Once
	bodies map[int]*api.Node
	err    error
}

// notASetting matches the provider's own notes on a device, and what the daemon adds to every VM.
var notASetting = regexp.MustCompile(`^(disk|nic|alias)\d+\.[a-z_]+$|^(router_id|OS\.FIRMWARE_FORMAT)$`)

// repeatable are the vectors that the provider reads all of. Of any other it sees the first.
var repeatable = []string{"DISK", "NIC", "NIC_ALIAS", "SECURITY_GROUP_RULE", "SNAPSHOT"}

func (s *openNebulaServer) inspect(ctx context.Context, g *object, names []string) ([]string, error) {
	s.once.Do(func() {
		var all []*api.Node
		all, s.err = s.cloud.List(ctx, one.VMs)
		s.bodies = make(map[int]*api.Node, len(all))
		for _, body := range all {
			s.bodies[body.Int("ID")] = body
		}
	})
	names = slices.DeleteFunc(names, notASetting.MatchString)
	body, seen := s.bodies[g.Found.ID], map[string]bool{}
	for _, attribute := range slices.Concat(body.Child("TEMPLATE").Elements(), body.Child("USER_TEMPLATE").Elements()) {
		if name := attribute.Name; name == "SCHED_ACTION" || seen[name] && len(attribute.Children) > 0 && !slices.Contains(repeatable, name) {
			names = append(names, name)
		}
		seen[attribute.Name] = true
	}
	slices.SortFunc(names, model.NaturalOrder)
	return slices.Compact(names), s.err
}

// datastoreTypes is indexed by a datastore's TYPE.
var datastoreTypes = map[int]string{0: "IMAGE_DS", 1: "SYSTEM_DS", 2: "FILE_DS", 3: "BACKUP_DS"}

func (s *openNebulaServer) describe(ctx context.Context, guests []*object) (_ description.Cluster, unread []error, err error) {
	c := &description.OpenNebula{}
	list := func(pool one.Pool) []*api.Node {
		all, err := s.cloud.List(ctx, pool)
		if err != nil {
			unread = append(unread, fmt.Errorf("the %ss: %w", pool.Noun, err))
		}
		return all
	}
	hosts := map[int]string{}
	for _, host := range list(one.Hosts) {
		hosts[host.Int("ID")] = host.Get("NAME")
	}
	for _, d := range list(one.Datastores) {
		c.Datastores = append(c.Datastores, description.Datastore{ID: d.Int("ID"), Name: d.Get("NAME"), Type: datastoreTypes[d.Int("TYPE")], Transfer: d.Get("TM_MAD")})
	}
	for _, pool := range []one.Pool{one.SecurityGroups, one.Images, one.Networks, one.Templates, one.VMGroups} {
		for _, body := range list(pool) {
			if pool == one.SecurityGroups && body.Int("ID") == 0 {
				continue // Every cloud has the default one.
			}
			if pool == one.Networks {
				// A listing lacks the leases.
				if body, err = s.cloud.Info(ctx, pool, body.Int("ID")); err != nil {
					return description.Cluster{}, nil, err
				}
			}
			c.Objects = append(c.Objects, document(body))
		}
	}
	for _, g := range guests {
		body := s.bodies[g.Found.ID]
		if body == nil {
			unread = append(unread, fmt.Errorf("VM %d, which is gone", g.Found.ID))
			continue
		}
		// An ordinary user may see no host.
		for _, record := range body.Child("HISTORY_RECORDS").Elements() {
			if _, listed := hosts[record.Int("HID")]; !listed {
				hosts[record.Int("HID")] = record.Get("HOSTNAME")
			}
		}
		c.Objects = append(c.Objects, document(body))
	}
	for _, id := range slices.Sorted(maps.Keys(hosts)) {
		c.Hosts = append(c.Hosts, description.Host{ID: id, Name: hosts[id]})
	}
	return description.Cluster{OpenNebula: c}, unread, nil
}

// document writes an object as XML, without its secrets and its monitoring.
func document(body *api.Node) string {
	var text strings.Builder
	var write func(*api.Node)
	write = func(n *api.Node) {
		text.WriteString("<" + n.Name + ">")
		switch {
		case n.Name == "MONITORING":
		case len(n.Children) > 0:
			for _, child := range n.Children {
				write(child)
			}
		case n != body.Child("NAME") && looksSecret(n.Name, n.Text), n.Name == "ONEAPP_ONEKS_CLUSTER_SPEC":
			text.WriteString(model.Masked)
		default:
			_ = xml.EscapeText(&text, []byte(n.Text)) // A builder takes everything.
		}
		text.WriteString("</" + n.Name + ">")
	}
	write(body)
	return text.String()
}
