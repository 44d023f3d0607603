package firewall

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

const (
	keyRateLimit = "log_ratelimit"
	// The parts of a guest's path.
	factKind  = "@kind"
	factGuest = "@guest"
)

func policies() object.Members {
	return object.Members{
		object.String("input_policy", "policy_in", policy, "What happens to incoming traffic that no rule matches.").Default("DROP").Absent("DROP"),
		object.String("output_policy", "policy_out", policy, "What happens to outgoing traffic that no rule matches.").Default("ACCEPT").Absent("ACCEPT"),
	}
}

func level(key, of string) *object.Field {
	return object.String(key, key, logLevel, "The level at which "+of+" logged.").Default("nolog").Absent("nolog")
}

// toggle is a flag with what omitting it asks for, and with what the server does without it.
func toggle(name, key, byDefault, absent, doc string) *object.Field {
	return object.Bool(name, key, doc).Default(byDefault).Absent(absent)
}

func clusterOptionsType() *object.Type {
	rate := lowered(c.Matching(`[1-9]\d*/(second|minute|hour|day)`, "a rate such as 1/second, by the second, minute, hour or day", "2/minute", "3/hour"))
	return &object.Type{
		Noun: "The cluster's firewall", Doc: "The options of the cluster's firewall. Destroying it leaves them as they are.",
		SDK: true, ID: "cluster-firewall", Path: "/cluster/firewall/options", Digest: true, Main: map[string]string{keyRateLimit: "enable"},
		// bpg imports under any id, and keeps that in state.
		ParseID: func(string) (c.Settings, error) { return c.Settings{}, nil },
		Members: object.Members{
			toggle("enabled", "enable", "0", "0", "Whether any firewall in the cluster is in effect."),
			toggle("ebtables", "ebtables", "0", "1", "Whether guests are filtered at the Ethernet level, as macfilter needs."),
			policies(),
			object.String("forward_policy", "policy_forward", c.OneOf("ACCEPT", "DROP"), "What happens to forwarded traffic that no rule matches.").
				Default("ACCEPT").Absent("ACCEPT"),
			object.Block(c.Block{Name: keyRateLimit, Doc: "How fast the firewall may write to its log.", Max: 1},
				toggle("enabled", keyRateLimit+".enable", "1", "1", "Whether the limit applies."),
				object.Number("burst", keyRateLimit+".burst", object.Amount, "How many packets are logged before the rate applies.").Default("5").Absent("5"),
				object.String("rate", keyRateLimit+".rate", rate, "How often another packet may be logged.").Default("1/second").Absent("1/second"),
			),
		},
		Prepare: func(_ *lifecycle.Change, params url.Values) {
			if limit := params.Get(keyRateLimit); limit != "" && !strings.Contains(limit, "enable=") {
				params.Set(keyRateLimit, "enable=1,"+limit)
			}
		},
		OnCreate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			current, err := d.Read(ctx, nil, lifecycle.BeforeWrite)
			if err != nil {
				return err
			}
			if err := refuseToOpen(change, current, "cluster"); err != nil {
				return err
			}
			return takeOver(ctx, d, change, current)
		},
	}
}

func nodeOptionsType() *object.Type {
	return &object.Type{
		Noun: "The firewall of node", Doc: "The options of a node's own firewall. Destroying it resets them.",
		ID: "{node}", Path: "/nodes/{node}/firewall/options", Digest: true, Resets: true, File: "firewall of {node}",
		Members: object.Members{
			nodeField("The node.").Identity(),
			toggle("enabled", "enable", "1", "1", "Whether the node's own traffic is filtered.").Computed(),
			toggle("ndp", "ndp", "1", "1", "Lets IPv6 neighbour discovery pass.").Computed(),
			toggle("nftables", "nftables", "0", "0", "Uses the firewall that is built on nftables.").Computed(),
			toggle("nosmurfs", "nosmurfs", "1", "1", "Drops packets from broadcast and multicast addresses.").Computed(),
			level("log_level_in", "incoming traffic is").Computed(),
			level("log_level_out", "outgoing traffic is").Computed(),
			level("log_level_forward", "forwarded traffic is").Computed(),
			level("smurf_log_level", "packets that nosmurfs drops are").Computed(),
			level("tcp_flags_log_level", "packets with illegal TCP flags are").Computed(),
			object.Number("nf_conntrack_max", "nf_conntrack_max", c.Whole(32768, c.Unbounded), "How many connections are tracked at most.").
				Computed().Default("262144").Absent("262144"),
			object.Number("nf_conntrack_tcp_timeout_established", "nf_conntrack_tcp_timeout_established", c.Whole(7875, c.Unbounded),
				"For how many seconds an idle TCP connection is tracked.").Computed().Default("432000").Absent("432000"),
		},
	}
}

func guestOptionsType(session *cluster.Session) *object.Type {
	read := func(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
		owner, err := locate(ctx, session, last, occasion)
		if err != nil {
			return nil, err
		}
		owner[factKind], owner[factGuest] = guestOf(owner)
		if owner[factID], err = keptID(last, owner, "options"); err != nil {
			return nil, err
		}
		return readAt(ctx, d, firewallPath(owner, "options"), owner)
	}
	return &object.Type{
		Noun: "The firewall of", Name: describeOwner,
		Doc: "The options of a guest's firewall. Destroying it leaves them as they are.",
		SDK: true, ID: "{" + factID + "}", ParseID: parseHashed("options", keyVM, keyContainer), ImportIDs: []string{"vm/NODE/ID", "container/NODE/ID"},
		Path: "/nodes/{node}/{" + factKind + "}/{" + factGuest + "}/firewall/options", Digest: true, Review: followGuest,
		Check: func(d *c.Desired) diag.List {
			return object.ExactlyOne(d, "vm_id and container_id", keyVM, keyContainer)
		},
		Members: object.Members{
			nodeField(guestNodeDoc).Required(), guestFields(), policies(),
			toggle("enabled", "enable", "0", "0", "Whether the guest's traffic is filtered, on the network devices that ask for it."),
			toggle("dhcp", "dhcp", "0", "1", "Lets the guest's DHCP requests and their answers pass."),
			toggle("ndp", "ndp", "0", "1", "Lets IPv6 neighbour discovery pass."),
			toggle("radv", "radv", "1", "0", "Lets the guest send IPv6 router advertisements."),
			toggle("macfilter", "macfilter", "1", "1", "Drops what the guest sends from another MAC address than its own."),
			toggle("ipfilter", "ipfilter", "0", "0", "Drops what the guest sends from an address that is not in the IP set ipfilter-netN."),
			level("log_level_in", "incoming traffic is"), level("log_level_out", "outgoing traffic is"),
		},
		OnRead: read,
		OnCreate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			current, err := read(ctx, d, change.Intent, lifecycle.BeforeWrite)
			if errors.Is(err, lifecycle.ErrGone) {
				return errNoGuest(change.Intent)
			} else if err != nil {
				return err
			}
			if err := refuseToOpen(change, current, ownerID(current)); err != nil && !isNewGuest(session, current) {
				return err
			}
			return takeOver(ctx, d, change, current)
		},
	}
}

// refuseToOpen keeps the defaults of a new resource from undoing a protection that somebody has set.
func refuseToOpen(change *lifecycle.Change, current c.Settings, importID string) error {
	for _, guard := range []struct{ key, attribute, open string }{
		{"enable", "enabled", "0"}, {"ipfilter", "ipfilter", "0"}, {"policy_out", "output_policy", "ACCEPT"}, {"policy_forward", "forward_policy", "ACCEPT"},
	} {
		if _, stated := change.Intent[guard.key]; !stated && current[guard.key] != "" && current[guard.key] != guard.open {
			return lifecycle.Importable(errors.New("somebody has set its "+guard.attribute+", which this resource omits and would reset. "+
				"Nothing was changed: state it, or import the options"), importID)
		}
	}
	return nil
}

// readAt reads a flat object in a firewall whose owner has been located.
func readAt(ctx context.Context, d object.Driver, path string, owner c.Settings) (c.Settings, error) {
	var reply object.Reply
	if err := d.Client.Get(ctx, path, nil, &reply); err != nil {
		return nil, d.Proven(err)
	}
	now := d.Type.Decode(reply)
	maps.Copy(now, owner)
	return now, nil
}

// takeOver sets all options in one write, since a firewall that is on with only some of them may lock people out.
// That includes bpg's defaults where they are not the server's, which an update leaves alone while they are absent.
func takeOver(ctx context.Context, d object.Driver, change *lifecycle.Change, current c.Settings) error {
	write := &lifecycle.Change{Proposal: &c.Proposal{Model: change.Model, Observed: current}}
	for _, address := range slices.Sorted(maps.Keys(change.Model.Fields)) {
		if want := change.After(address); !change.Model.Same(address, want, current[address], current) {
			write.Steps = append(write.Steps, c.Step{Address: address, From: current[address], To: want})
		}
	}
	err := d.Update(ctx, write)
	// Without a reply the options may be in effect. Destroying the resource changes nothing, so it is safe to keep it.
	if err == nil || api.Unanswered(err) {
		change.Created(current)
	}
	return err
}
