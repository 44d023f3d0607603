package datacenter

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

// onlyIfStated is a setting of an object that exists without us, where what a configuration omits is not its to reset.
func onlyIfStated(fields ...*dialect.Attr) dialect.Attrs {
	for _, field := range fields {
		// The incumbent fills a computed attribute in by itself.
		if field.IfOmitted(model.WhateverIsThere); !field.IsComputed {
			field.With(o.StatedInState)
		}
	}
	return fields
}

func bandwidth(option, of string) *dialect.Attr {
	return dialect.Number("bandwidth_limit_"+option, model.Key("bwlimit").At(option)).Of(model.Decimal(0, model.Unbounded), "The bandwidth limit in KiB/s for "+of+".")
}

func notification(name string, option model.Address, modes model.Kind, about string) dialect.Attrs {
	return onlyIfStated(
		dialect.String(name, "notify."+option).Of(modes, "When to send a notification about "+about+"."),
		dialect.String(strings.TrimSuffix(name, "_mode")+"_target", "notify.target-"+option).Of(o.Name, "Where notifications about "+about+" go."),
	)
}

const (
	autoRebalance            = "ha-auto-rebalance"
	factComplete  model.Fact = "complete"
)

var (
	macPrefix = model.SameBy(model.Matching(`[[:xdigit:]][02468aceACE](:[[:xdigit:]]{2}){0,2}:?`, "up to three bytes of a unicast MAC address", "bc:24:12", "02:00:00:"),
		func(prefix string) string { return strings.ToUpper(strings.TrimSuffix(prefix, ":")) })
	alwaysOrNever = model.OneOf("never", "always")
	percent       = model.Decimal(0, 100)
)

var clusterOptions = &o.Type{
	Noun: "The datacenter's options", Doc: "The options of the whole cluster. An option that was never given is left alone, also by a destroy.",
	ID: "cluster", Path: "/cluster/options", Resets: true, File: "datacenter.cfg", Main: map[model.Key]string{"migration": "type"},
	// The incumbent takes any import id, and keeps it.
	ParseID:  o.AnyID,
	Adoption: lifecycle.Adoption{Subject: noun.Datacenter},
	Members: dialect.Members{
		onlyIfStated(
			dialect.String("description", "description").Of(o.Comment, "The datacenter's notes.").Samples("one\n\n100% é", "two"),
			dialect.String("keyboard", "keyboard").Of(o.Line.Sampled("de", "en-us"), "The keyboard layout of consoles, such as en-us."),
			dialect.String("language", "language").Of(o.Line.Sampled("de", "pt_BR"), "The language of the web interface, such as en."),
			dialect.String("console", "console").Of(model.OneOf("xtermjs", "html5", "vv", "applet"), "The console viewer."),
			dialect.String("email_from", "email_from").Of(o.Line.Sampled("one@example.com", "two@example.com"), "The sender of notifications."),
			dialect.String("http_proxy", "http_proxy").Of(model.Matching(`http://\S+`, "a URL that starts with http://", "http://one.example:3128", "http://two.example/"), "The proxy for downloads."),
			dialect.String("mac_prefix", "mac_prefix").Of(macPrefix, "How generated MAC addresses start.").Computed().Absent("BC:24:11"),
			dialect.Number("max_workers", "max_workers").Of(positive, "How many guests a node starts, stops or migrates at once in a bulk action."),
			dialect.String("migration_type", "migration.type").Of(model.OneOf("insecure", "secure"), "Whether migrations are encrypted.").Absent("secure"),
			dialect.String("migration_cidr", "migration.network").Of(o.Word.Sampled("192.0.2.0/24", "198.51.100.0/24"), "The network that migrations use."),
			dialect.String("ha_shutdown_policy", "ha.shutdown_policy").Of(model.OneOf("migrate", "freeze", "failover", "conditional"),
				"What becomes of HA guests when their node shuts down.").Absent("conditional"),
			dialect.String("crs_ha", "crs.ha").Of(model.OneOf("static", "basic", "dynamic"), "How HA picks a node.").Computed().Absent("basic"),
			dialect.Bool("crs_ha_rebalance_on_start", "crs.ha-rebalance-on-start").Of(model.Flag, "Has HA pick the best node whenever a guest starts.").Absent("0"),
			dialect.Bool("crs_ha_auto_rebalance", "crs."+autoRebalance).Of(model.Flag, "Has HA move guests to even out the load.").Absent("0"),
			dialect.String("crs_ha_auto_rebalance_method", "crs."+autoRebalance+"-method").Of(model.OneOf("topsis", "bruteforce"), "How the moves are scored."),
			dialect.Number("crs_ha_auto_rebalance_threshold", "crs."+autoRebalance+"-threshold").Of(percent, "The imbalance at which rebalancing starts."),
			dialect.Number("crs_ha_auto_rebalance_margin", "crs."+autoRebalance+"-margin").Of(percent, "The least improvement that is worth a move."),
			dialect.Number("crs_ha_auto_rebalance_hold_duration", "crs."+autoRebalance+"-hold-duration").Of(o.Amount, "For how many rounds of HA the imbalance must last."),
			bandwidth("clone", "cloning"), bandwidth("migration", "migrations"), bandwidth("move", "moving disks"),
			bandwidth("restore", "restoring backups"), bandwidth("default", "whatever has no limit of its own"),
		),
		o.Nested("next_id", "The range from which free guest ids are offered.", onlyIfStated(
			dialect.Number("lower", "next-id.lower").Of(o.GuestID, "The first id of the range."),
			dialect.Number("upper", "next-id.upper").Of(model.Whole(100, 1000000000), "The first id after the range.").Samples("5000", "6000"),
		)),
		o.Nested("notify", "Which events are reported, and to whom.",
			notification("ha_fencing_mode", "fencing", alwaysOrNever, "fenced nodes"),
			notification("package_updates", "package-updates", model.OneOf("never", "always", "auto"), "package updates"),
			notification("replication", "replication", alwaysOrNever, "failed replication"),
		),
	},
	Observe: func(reply o.Reply, now model.Object) {
		if _, described := reply["description"]; described || reply["mac_prefix"] != "" {
			now.Facts[factComplete] = "1"
		}
	},
	AfterRead: func(_ context.Context, d o.Driver, _, now model.Object, _ lifecycle.Occasion) error {
		if now.Facts[factComplete] == "" {
			return errors.New("the server hides most of them from " + d.Client.User() + ", who needs Sys.Audit on /")
		}
		return nil
	},
	Prepare: func(_ *lifecycle.Change, params url.Values) {
		// The server wants these spelled out beside their companions, even where they have their default.
		spellOut(params, "migration", "network", "type", "secure")
		spellOut(params, "crs", autoRebalance+"-", autoRebalance, "0")
	},
}

func spellOut(params url.Values, key, companion, option, value string) {
	if text := params.Get(key); strings.Contains(text, companion) && property.Parse(text, "")[option] == "" {
		params.Set(key, text+","+option+"="+value)
	}
}
