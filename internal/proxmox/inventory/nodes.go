package inventory

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

func amount(name, address, doc string) *object.Field {
	return object.Number(name, address, object.Amount, doc)
}

func utilization() *object.Field {
	return object.Number("cpu_utilization", "cpu", c.Decimal(0, 1), "The share of its CPU time that is in use, from 0 to 1.")
}

func uptime() *object.Field { return amount("uptime", "uptime", "The seconds since it started.") }

func settingsOf(reply object.Reply) c.Settings {
	settings := c.Settings{}
	for key := range reply {
		settings.Set(key, reply.Text(key))
	}
	return settings
}

func hundredths(number string) string {
	value, _ := strconv.ParseFloat(number, 64)
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}

func versionSource() *object.Source {
	return &object.Source{
		Doc: "The version of Proxmox VE on the node that the provider talks to.", ID: "version",
		Outputs: object.Members{
			object.String("version", "version", c.Text, "The full version, such as 9.1.4."),
			object.String("release", "release", c.Text, "The release, such as 9.1."),
			object.String("repository_id", "repoid", c.Text, "The commit that it was built from."),
		},
		Read: func(ctx context.Context, client *api.Client, _ c.Settings) (c.Settings, error) {
			var reply object.Reply
			err := client.Get(ctx, "/version", nil, &reply)
			return settingsOf(reply), err
		},
	}
}

func nodeInput() *object.Field {
	return object.String("node_name", "node", object.Node, "The node to ask.").Required()
}

func nodeSource() *object.Source {
	return &object.Source{
		Doc: "The processor and the memory of one node.", SDK: true, ID: "{node}", Inputs: object.Members{nodeInput()},
		Outputs: object.Members{
			amount("cpu_cores", "cpuinfo.cores", "The number of physical cores."),
			amount("cpu_count", "cpuinfo.cpus", "The number of logical processors."),
			amount("cpu_sockets", "cpuinfo.sockets", "The number of sockets."),
			object.String("cpu_model", "cpuinfo.model", c.Text, "The processor's model."),
			utilization(),
			amount("memory_available", "memory.free", "The free memory in bytes."),
			amount("memory_used", "memory.used", "The memory in use in bytes."),
			amount("memory_total", "memory.total", "All of its memory in bytes."),
			uptime(),
		},
		Read: func(ctx context.Context, client *api.Client, inputs c.Settings) (c.Settings, error) {
			var reply object.Reply
			err := client.Get(ctx, api.Path("nodes", inputs["node"], "status"), nil, &reply)
			now := c.Settings{"cpu": hundredths(reply.Text("cpu")), "uptime": reply.Text("uptime")}
			for _, key := range []string{"cpuinfo", "memory"} {
				for option, value := range reply.Options(key, "") {
					now[key+"."+option] = value
				}
			}
			return now, err
		},
	}
}

// listNodes orders the nodes by name, because the server's order changes from call to call.
func listNodes(ctx context.Context, client *api.Client) ([]object.Reply, error) {
	var nodes []object.Reply
	err := client.Get(ctx, "/nodes", nil, &nodes)
	slices.SortFunc(nodes, func(a, b object.Reply) int { return cmp.Compare(a["node"], b["node"]) })
	return nodes, err
}

func nodesSource() *object.Source {
	column := func(field *object.Field) object.Column { return object.ListColumn(field.Attr.Name, field) }
	return &object.Source{
		Doc: "The nodes of the cluster. Each list has one element for each node, in the order of their names.", SDK: true, ID: "nodes",
		Columns: []object.Column{
			column(object.String("names", "node", c.Text, "Its name.")),
			column(object.New(c.Either("online", "status", "online", "offline"), c.Text, "Whether it is online.")),
			column(amount("cpu_count", "maxcpu", "The number of logical processors.").Absent("1")),
			column(utilization()),
			column(amount("memory_available", "maxmem", "All of its memory in bytes, whether or not it is in use.")),
			column(amount("memory_used", "mem", "The memory in use in bytes.")),
			column(object.String("ssl_fingerprints", "ssl_fingerprint", c.Text, "The fingerprint of its certificate.")),
			column(object.String("support_levels", "level", c.Text, "The level of its subscription.")),
			column(uptime()),
		},
		List: func(ctx context.Context, client *api.Client, _ c.Settings) ([]c.Settings, error) {
			replies, err := listNodes(ctx, client)
			nodes := make([]c.Settings, len(replies))
			for i, reply := range replies {
				nodes[i] = settingsOf(reply)
				nodes[i]["cpu"] = hundredths(reply.Text("cpu"))
			}
			return nodes, err
		},
	}
}
