package inventory

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

func amount(name string, address model.Address, doc string) *dialect.Attr {
	return dialect.Number(name, address).Of(object.Amount, doc)
}

func utilization() *dialect.Attr {
	return dialect.Number("cpu_utilization", "cpu").Of(model.Decimal(0, 1), "The share of its CPU time that is in use, from 0 to 1.")
}

func uptime() *dialect.Attr { return amount("uptime", "uptime", "The seconds since it started.") }

func settingsOf(reply object.Reply) model.Object {
	settings := model.NewObject(nil)
	for key := range reply {
		settings.Set(model.Address(key), reply.Text(key))
	}
	return settings
}

func hundredths(number string) string {
	value, _ := strconv.ParseFloat(number, 64)
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}

var versionSource = &object.Source{
	Doc: "The version of Proxmox VE on the node that the provider talks to.", ID: "version",
	Outputs: dialect.Members{
		dialect.String("version", "version").Of(model.Text, "The full version, such as 9.1.4."),
		dialect.String("release", "release").Of(model.Text, "The release, such as 9.1."),
		dialect.String("repository_id", "repoid").Of(model.Text, "The commit that it was built from."),
	},
	Read: func(ctx context.Context, client *api.Client, _ model.Object) (model.Object, error) {
		var reply object.Reply
		err := client.Get(ctx, "/version", nil, &reply)
		return settingsOf(reply), err
	},
}

func nodeInput() *dialect.Attr {
	return dialect.String("node_name", "node").Of(object.Node, "The node to ask.").Required()
}

var nodeSource = &object.Source{
	Doc: "The processor and the memory of one node.", SDK: true, ID: "{node}", Inputs: dialect.Members{nodeInput()},
	Outputs: dialect.Members{
		amount("cpu_cores", "cpuinfo.cores", "The number of physical cores."),
		amount("cpu_count", "cpuinfo.cpus", "The number of logical processors."),
		amount("cpu_sockets", "cpuinfo.sockets", "The number of sockets."),
		dialect.String("cpu_model", "cpuinfo.model").Of(model.Text, "The processor's model."),
		utilization(),
		amount("memory_available", "memory.free", "The free memory in bytes."),
		amount("memory_used", "memory.used", "The memory in use in bytes."),
		amount("memory_total", "memory.total", "All of its memory in bytes."),
		uptime(),
	},
	Read: func(ctx context.Context, client *api.Client, inputs model.Object) (model.Object, error) {
		var reply object.Reply
		err := client.Get(ctx, api.Path("nodes", inputs.Get("node"), "status"), nil, &reply)
		now := model.NewObject(model.Settings{"cpu": hundredths(reply.Text("cpu")), "uptime": reply.Text("uptime")})
		for _, key := range []model.Key{"cpuinfo", "memory"} {
			for option, value := range reply.Options(string(key), "") {
				now.Settings[key.At(option)] = value
			}
		}
		return now, err
	},
}

// listNodes orders the nodes by name, because the server's order changes from call to call.
func listNodes(ctx context.Context, client *api.Client) ([]object.Reply, error) {
	var nodes []object.Reply
	err := client.Get(ctx, "/nodes", nil, &nodes)
	slices.SortFunc(nodes, func(a, b object.Reply) int { return cmp.Compare(a["node"], b["node"]) })
	return nodes, err
}

func nodesSource() *object.Source {
	column := func(field *dialect.Attr) object.Column { return object.ListColumn(field.Name, field) }
	return &object.Source{
		Doc: "The nodes of the cluster. Each list has one element for each node, in the order of their names.", SDK: true, ID: "nodes",
		Columns: []object.Column{
			column(dialect.String("names", "node").Of(model.Text, "Its name.")),
			column(dialect.Either("online", "status", "online", "offline").Of(model.Text, "Whether it is online.")),
			column(amount("cpu_count", "maxcpu", "The number of logical processors.").Absent("1")),
			column(utilization()),
			column(amount("memory_available", "maxmem", "All of its memory in bytes, whether or not it is in use.")),
			column(amount("memory_used", "mem", "The memory in use in bytes.")),
			column(dialect.String("ssl_fingerprints", "ssl_fingerprint").Of(model.Text, "The fingerprint of its certificate.")),
			column(dialect.String("support_levels", "level").Of(model.Text, "The level of its subscription.")),
			column(uptime()),
		},
		List: func(ctx context.Context, client *api.Client, _ model.Object) ([]model.Object, error) {
			replies, err := listNodes(ctx, client)
			nodes := make([]model.Object, len(replies))
			for i, reply := range replies {
				nodes[i] = settingsOf(reply)
				nodes[i].Settings["cpu"] = hundredths(reply.Text("cpu"))
			}
			return nodes, err
		},
	}
}
