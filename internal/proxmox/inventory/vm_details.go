package inventory

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/object"
)

// detail is an attribute that holds one option of a VM's config, and is null without it.
type detail struct {
	name, option string
	t            cty.Type
	doc          string
}

type details []detail

var (
	cpuDetails = details{
		{"affinity", "affinity", cty.String, "The host's cores that it may run on."},
		{"architecture", "arch", cty.String, "The architecture."},
		{"cores", "cores", cty.Number, "The number of cores in a socket."},
		{"flags", "flags", cty.Set(cty.String), "The CPU flags that are switched on or off."},
		{"limit", "cpulimit", cty.Number, "The limit on CPU time, in cores."},
		{"numa", "numa", cty.Bool, "Whether NUMA is on."},
		{"sockets", "sockets", cty.Number, "The number of sockets."},
		{"type", "cputype", cty.String, "The emulated model."},
		{"units", "cpuunits", cty.Number, "Its weight against other guests."},
		{"vcpus", "vcpus", cty.Number, "How many of the cores are plugged in."},
	}
	rngDetails = details{
		{"source", "source", cty.String, "The host's device."},
		{"max_bytes", "max_bytes", cty.Number, "How many bytes the guest gets in a period."},
		{"period", "period", cty.Number, "That period in milliseconds."},
	}
	vgaDetails = details{
		{"type", "type", cty.String, "The kind of display adapter."},
		{"memory", "memory", cty.Number, "Its memory in MiB."},
		{"clipboard", "clipboard", cty.String, "The kind of clipboard."},
	}
	cdromDetails = details{{"file_id", "file", cty.String, "The volume id of the image, none, or cdrom for the host's drive."}}
)

func (d details) attribute(name string, nesting plugin.Nesting, doc string) plugin.Attribute {
	var members []plugin.Attribute
	for _, member := range d {
		members = append(members, computed(member.name, member.t, member.doc))
	}
	return nested(computed(name, cty.NilType, doc), nesting, members...)
}

// object is null if none of the options is set.
func (d details) object(options map[string]string) cty.Value {
	members, anySet := values{}, false
	for _, member := range d {
		value := model.Trimmed.Canonical(options[member.option])
		switch anySet = anySet || value != ""; {
		case value == "":
			members[member.name] = cty.NullVal(member.t)
		case member.t.IsSetType():
			members[member.name] = setOf(model.Words(value))
		case member.t == cty.Bool:
			members[member.name] = cty.BoolVal(model.Flag.Canonical(value) == "1")
		default:
			members[member.name] = dialect.Plain(member.t, "").Encode([]string{value})
		}
	}
	if !anySet {
		return cty.NullVal(cty.ObjectVal(members).Type())
	}
	return cty.ObjectVal(members)
}

func vmDetails() *query {
	return &query{
		schema: &plugin.Schema{Doc: "One VM, with some of its hardware. What its config does not set is null.", Attributes: []plugin.Attribute{
			required("id", cty.Number, "The VM's id."),
			required("node_name", cty.String, nodeDoc),
			computed("name", cty.String, nameDoc),
			computed("description", cty.String, "Its description."),
			computed("status", cty.String, statusDoc),
			computed("tags", cty.Set(cty.String), tagsDoc),
			computed("template", cty.Bool, "Whether it is a template."),
			cpuDetails.attribute("cpu", plugin.Single, "The processor."),
			rngDetails.attribute("rng", plugin.Single, "The source of randomness."),
			vgaDetails.attribute("vga", plugin.Single, "The display."),
			cdromDetails.attribute("cdrom", plugin.Map, "The CD drives, by slot."),
			nested(optional("timeouts", cty.NilType, "Limits on waiting."), plugin.Single,
				optional("read", cty.String, "How long reading may take, such as 30s. The default is 5m.")),
		}},
		check: func(config cty.Value) diag.List {
			if readLimit(config) <= 0 {
				return object.Invalid("timeouts", "timeouts.read must be a duration such as 30s or 2m.")
			}
			return checkGuestID("id")(config)
		},
		read: readVMDetails,
	}
}

// readLimit is zero if the configuration's is not a duration.
func readLimit(config cty.Value) time.Duration {
	var stated string
	if timeouts := config.GetAttr("timeouts"); given(timeouts) {
		stated = text(timeouts.GetAttr("read"))
	}
	limit, _ := time.ParseDuration(cmp.Or(stated, "5m"))
	return limit
}

var driveSlot = regexp.MustCompile(`^(ide|sata|scsi)\d+$`)

func readVMDetails(ctx context.Context, r *reading) (values, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit(r.config))
	defer cancel()
	place, found, err := vms.find(ctx, r, text(r.config.GetAttr("id")))
	var config object.Reply
	if err == nil {
		err = r.client.Get(ctx, place.Path("config"), nil, &config)
	}
	cpu, drives := config.Options("cpu", "cputype"), values{}
	for key := range config {
		if options := config.Options(key, "file"); driveSlot.MatchString(key) && options["media"] == "cdrom" {
			drives[key] = cdromDetails.object(options)
		}
		cpu[key] = config.Text(key)
	}
	cdrom := cty.NullVal(cty.Map(cdromDetails.object(nil).Type()))
	if len(drives) > 0 {
		cdrom = cty.MapVal(drives)
	}
	return values{
		"name": cty.StringVal(config.Text("name")), "description": cty.StringVal(config.Text("description")),
		"status": cty.StringVal(found.Status.Status), "tags": setOf(found.tags()), "template": cty.BoolVal(config["template"].True()),
		"cpu": cpuDetails.object(cpu), "cdrom": cdrom,
		"rng": rngDetails.object(config.Options("rng0", "source")), "vga": vgaDetails.object(config.Options("vga", "type")),
	}, err
}
