package datacenter

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	o "fixpoint/internal/proxmox/object"
)

// ofNode completes the declaration of a setting that each node has, and that the incumbent calls NODE_name.
func ofNode(name, noun string, t *o.Type) *o.Type {
	t.Noun, t.Name = noun+" of node", func(s c.Settings) string { return s["node"] }
	t.Path, t.ID = "/nodes/{node}/"+name, "{node}"
	if t.SDK {
		t.ID, t.ImportIDs = "{node}_"+name, []string{"{node}"}
	}
	t.Members = append(t.Members, o.String("node_name", "node", o.Node, "The node.").Identity())
	return t
}

var nodeConfig = ofNode("config", "The configuration", &o.Type{
	Doc: "A node's notes. Destroying it removes them, if it gave them.", Resets: true, Digest: true,
	Members: claimed(o.String("description", "description", o.Comment, "The node's notes.").Samples("one\n\n100% é", "two")),
})

const (
	nameServers = "servers"
	mostServers = 3
)

var servers = func() c.Kind {
	kind := c.ListOf(ipAddress, ",", "2001:db8::53,192.0.2.1", "192.0.2.1,2001:db8::53")
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) {
		list, err := parse(text)
		if len(c.Words(list)) > mostServers {
			return "", errors.New("must have at most three addresses")
		}
		return list, err
	}
	return kind
}()

var dns = ofNode("dns", "The DNS settings", &o.Type{
	Doc: "How a node resolves names. Destroying it leaves the settings as they are.", SDK: true, Unset: o.ByOmission,
	Members: o.Members{
		o.String("domain", "search", c.ListOf(o.Host, " ", "one.example", "two.example"),
			"The search domain. The server reports only the first of several, so a change to another is not seen.").Required(),
		claimed(o.New(c.Strings("servers", nameServers, ","), servers, "Up to three name servers, in the order they are asked.").Local()),
	},
	Observe: func(reply o.Reply, now c.Settings) {
		now.Set(nameServers, strings.Join(c.Words(reply.Text("dns1")+","+reply.Text("dns2")+","+reply.Text("dns3")), ","))
	},
	Prepare: func(change *lifecycle.Change, params url.Values) {
		for i, address := range c.Words(change.After(nameServers)) {
			params.Set("dns"+strconv.Itoa(i+1), address)
		}
	},
	OnRead: func(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
		now, err := d.Read(ctx, last, occasion)
		if err == nil && strings.HasPrefix(last["search"], now["search"]+" ") {
			now["search"] = last["search"]
		}
		return now, err
	},
	OnUpdate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		err := d.Update(ctx, change)
		if err == nil {
			change.Remember("search", change.After("search"))
		}
		return err
	},
})

var clock = ofNode("time", "The time zone", &o.Type{
	Doc: "A node's time zone. Destroying it leaves the zone as it is.", SDK: true,
	Members: o.Members{
		o.String("time_zone", "timezone", o.Line.Sampled("Europe/Vienna", "UTC"), "The time zone, such as Europe/Vienna. Letter case matters.").Required(),
		o.String("utc_time", "@utc", c.Text, "The node's time at the last read, in UTC.").Output().Local(),
		o.String("local_time", "@local", c.Text, "The node's time at the last read, in its zone.").Output().Local(),
	},
	Observe: func(reply o.Reply, now c.Settings) {
		utc, _ := strconv.ParseInt(reply.Text("time"), 10, 64)
		local, _ := strconv.ParseInt(reply.Text("localtime"), 10, 64)
		now["@utc"] = time.Unix(utc, 0).UTC().Format(time.RFC3339)
		now["@local"] = time.Unix(utc, 0).In(time.FixedZone("", int(local-utc))).Format(time.RFC3339)
	},
	Review: func(p *c.Proposal) { p.Unknown("@utc", "@local") },
})
