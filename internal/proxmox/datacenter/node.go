package datacenter

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
)

// ofNode completes the declaration of a setting that each node has, and that the incumbent calls NODE_name.
func ofNode(name, what string, t *o.Type) *o.Type {
	t.Noun, t.Name = what+" of node", func(s model.Object) string { return s.Get("node") }
	t.Path, t.ID = "/nodes/{node}/"+name, "{node}"
	t.Adoption = lifecycle.Adoption{Subject: noun.Nodes, Name: t.Name}
	if t.SDK {
		t.ID, t.ImportIDs = "{node}_"+name, []string{"{node}"}
	}
	t.Members = append(t.Members, dialect.String("node_name", "node").Of(o.Node, "The node.").With(o.Identity))
	return t
}

var nodeConfig = ofNode("config", "The configuration", &o.Type{
	Doc: "A node's notes. Destroying it removes them, if it gave them.", Resets: true, Digest: true,
	Members: dialect.Members{onlyIfStated(dialect.String("description", "description").Of(o.Comment, "The node's notes.").Samples("one\n\n100% é", "two"))},
})

const (
	nameServers model.Address = "servers"
	mostServers int           = 3
)

var servers = model.ListOf(ipAddress, ",", "2001:db8::53,192.0.2.1", "192.0.2.1,2001:db8::53").
	Refusing(func(list string) bool { return len(model.Words(list)) > mostServers }, "must have at most three addresses")

var dns = ofNode("dns", "The DNS settings", &o.Type{
	Doc: "How a node resolves names. Destroying it leaves the settings as they are.", SDK: true, Unset: o.ByOmission,
	Members: dialect.Members{
		dialect.String("domain", "search").Of(model.ListOf(o.Host, " ", "one.example", "two.example"),
			"The search domain. The server reports only the first of several, so a change to another is not seen.").Required(),
		onlyIfStated(dialect.Strings("servers", nameServers, ",").Of(servers, "Up to three name servers, in the order they are asked.").With(o.Local)),
	},
	Observe: func(reply o.Reply, now model.Object) {
		now.Set(nameServers, strings.Join(model.Words(reply.Text("dns1")+","+reply.Text("dns2")+","+reply.Text("dns3")), ","))
	},
	Prepare: func(change *lifecycle.Change, params url.Values) {
		for i, address := range model.Words(change.After(nameServers)) {
			params.Set("dns"+strconv.Itoa(i+1), address)
		}
	},
	AfterRead: func(_ context.Context, _ o.Driver, last, now model.Object, _ lifecycle.Occasion) error {
		if strings.HasPrefix(last.Get("search"), now.Get("search")+" ") {
			now.Settings["search"] = last.Get("search")
		}
		return nil
	},
	OnUpdate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		err := d.Update(ctx, change)
		if err == nil {
			change.Next.Set("search", change.After("search"))
		}
		return err
	},
})

var clock = ofNode("time", "The time zone", &o.Type{
	Doc: "A node's time zone. Destroying it leaves the zone as it is.", SDK: true,
	Members: dialect.Members{
		dialect.String("time_zone", "timezone").Of(o.Line.Sampled("Europe/Vienna", "UTC"), "The time zone, such as Europe/Vienna. Letter case matters.").Required(),
		dialect.Fact("utc_time", cty.String, "utc").Doc("The node's time at the last read, in UTC."),
		dialect.Fact("local_time", cty.String, "local").Doc("The node's time at the last read, in its zone."),
	},
	Observe: func(reply o.Reply, now model.Object) {
		utc, _ := strconv.ParseInt(reply.Text("time"), 10, 64)
		local, _ := strconv.ParseInt(reply.Text("localtime"), 10, 64)
		now.Facts["utc"] = time.Unix(utc, 0).UTC().Format(time.RFC3339)
		now.Facts["local"] = time.Unix(utc, 0).In(time.FixedZone("", int(local-utc))).Format(time.RFC3339)
	},
	Review: func(p *converge.Plan) { p.UnknownFact("utc", "local") },
})
