package datacenter

import (
	"context"
	"errors"
	"net/url"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	o "fixpoint/internal/proxmox/object"
)

// claimed is a setting of an object that exists without us, where what a configuration omits is not its to reset.
func claimed(fields ...*o.Field) o.Members {
	members := make(o.Members, len(fields))
	for i, field := range fields {
		// The incumbent fills a computed attribute in by itself.
		if members[i] = field.Loose(); !field.Attr.IsComputed {
			field.Verbatim()
		}
	}
	return members
}

func bandwidth(option, of string) *o.Field {
	return o.Number("bandwidth_limit_"+option, "bwlimit."+option, c.Decimal(0, c.Unbounded), "The bandwidth limit in KiB/s for "+of+".")
}

func notification(name, option string, modes c.Kind, about string) o.Members {
	return claimed(
		o.String(name, "notify."+option, modes, "When to send a notification about "+about+"."),
		o.String(strings.TrimSuffix(name, "_mode")+"_target", "notify.target-"+option, o.Name, "Where notifications about "+about+" go."),
	)
}

const (
	autoRebalance = "ha-auto-rebalance"
	factComplete  = "@complete"
)

var (
	macPrefix = meaning(c.Matching(`[[:xdigit:]][02468aceACE](:[[:xdigit:]]{2}){0,2}:?`, "up to three bytes of a unicast MAC address", "bc:24:12", "02:00:00:"),
		func(prefix string) string { return strings.ToUpper(strings.TrimSuffix(prefix, ":")) })
	alwaysOrNever = c.OneOf("never", "always")
	percent       = c.Decimal(0, 100)
)

var clusterOptions = &o.Type{
	Noun: "The datacenter's options", Doc: "The options of the whole cluster. An option that was never given is left alone, also by a destroy.",
	ID: "cluster", Path: "/cluster/options", Resets: true, File: "datacenter.cfg", Main: map[string]string{"migration": "type"},
	// The incumbent takes any import id, and keeps it.
	ParseID: func(string) (c.Settings, error) { return c.Settings{}, nil },
	Members: o.Members{
		claimed(
			o.String("description", "description", o.Comment, "The datacenter's notes.").Samples("one\n\n100% é", "two"),
			o.String("keyboard", "keyboard", o.Line.Sampled("de", "en-us"), "The keyboard layout of consoles, such as en-us."),
			o.String("language", "language", o.Line.Sampled("de", "pt_BR"), "The language of the web interface, such as en."),
			o.String("console", "console", c.OneOf("xtermjs", "html5", "vv", "applet"), "The console viewer."),
			o.String("email_from", "email_from", o.Line.Sampled("one@example.com", "two@example.com"), "The sender of notifications."),
			o.String("http_proxy", "http_proxy", c.Matching(`http://\S+`, "a URL that starts with http://", "http://one.example:3128", "http://two.example/"), "The proxy for downloads."),
			o.String("mac_prefix", "mac_prefix", macPrefix, "How generated MAC addresses start.").Computed().Absent("BC:24:11"),
			o.Number("max_workers", "max_workers", positive, "How many guests a node starts, stops or migrates at once in a bulk action."),
			o.String("migration_type", "migration.type", c.OneOf("insecure", "secure"), "Whether migrations are encrypted.").Absent("secure"),
			o.String("migration_cidr", "migration.network", o.Word.Sampled("192.0.2.0/24", "198.51.100.0/24"), "The network that migrations use."),
			o.String("ha_shutdown_policy", "ha.shutdown_policy", c.OneOf("migrate", "freeze", "failover", "conditional"),
				"What becomes of HA guests when their node shuts down.").Absent("conditional"),
			o.String("crs_ha", "crs.ha", c.OneOf("static", "basic", "dynamic"), "How HA picks a node.").Computed().Absent("basic"),
			o.Bool("crs_ha_rebalance_on_start", "crs.ha-rebalance-on-start", "Has HA pick the best node whenever a guest starts.").Absent("0"),
			o.Bool("crs_ha_auto_rebalance", "crs."+autoRebalance, "Has HA move guests to even out the load.").Absent("0"),
			o.String("crs_ha_auto_rebalance_method", "crs."+autoRebalance+"-method", c.OneOf("topsis", "bruteforce"), "How the moves are scored."),
			o.Number("crs_ha_auto_rebalance_threshold", "crs."+autoRebalance+"-threshold", percent, "The imbalance at which rebalancing starts."),
			o.Number("crs_ha_auto_rebalance_margin", "crs."+autoRebalance+"-margin", percent, "The least improvement that is worth a move."),
			o.Number("crs_ha_auto_rebalance_hold_duration", "crs."+autoRebalance+"-hold-duration", o.Amount, "For how many rounds of HA the imbalance must last."),
			bandwidth("clone", "cloning"), bandwidth("migration", "migrations"), bandwidth("move", "moving disks"),
			bandwidth("restore", "restoring backups"), bandwidth("default", "whatever has no limit of its own"),
		),
		o.Nested("next_id", "The range from which free guest ids are offered.", claimed(
			o.Number("lower", "next-id.lower", o.GuestID, "The first id of the range."),
			o.Number("upper", "next-id.upper", c.Whole(100, 1000000000), "The first id after the range.").Samples("5000", "6000"),
		)),
		o.Nested("notify", "Which events are reported, and to whom.",
			notification("ha_fencing_mode", "fencing", alwaysOrNever, "fenced nodes"),
			notification("package_updates", "package-updates", c.OneOf("never", "always", "auto"), "package updates"),
			notification("replication", "replication", alwaysOrNever, "failed replication"),
		),
	},
	Observe: func(reply o.Reply, now c.Settings) {
		if _, described := reply["description"]; described || reply["mac_prefix"] != "" {
			now[factComplete] = "1"
		}
	},
	OnRead: func(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
		now, err := d.Read(ctx, last, occasion)
		if err == nil && now[factComplete] == "" {
			return nil, errors.New("the server hides most of them from " + d.Client.User() + ", who needs Sys.Audit on /")
		}
		return now, err
	},
	Prepare: func(_ *lifecycle.Change, params url.Values) {
		// The server wants these spelled out beside their companions, even where they have their default.
		spellOut(params, "migration", "network", "type", "secure")
		spellOut(params, "crs", autoRebalance+"-", autoRebalance, "0")
	},
}

func spellOut(params url.Values, key, companion, option, value string) {
	if text := params.Get(key); strings.Contains(text, companion) && o.ParseProperties(text, "")[option] == "" {
		params.Set(key, text+","+option+"="+value)
	}
}
