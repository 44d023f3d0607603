package infrastructure

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	custom     = "custom"
	probes     = "tags.im_mad"
	hypervisor = "tags.vm_mad"
	hostFailed = 3
)

var (
	hostTypes = []string{"kvm", "qemu", "lxd", "lxc", "firecracker", custom}
	// overcommitted maps a setting to the word in the server's TOTAL_, MAX_ and RESERVED_ keys.
	overcommitted = map[string]string{"overcommit.cpu": "CPU", "overcommit.memory": "MEM"}
)

// Host is opennebula_host.
func Host() object.Type {
	f := object.NewFields()
	hostType := converge.OneOf(hostTypes...).Sampled("kvm", "qemu")
	hostType.Same = func(want, have string, _ converge.Settings) bool { return want == custom && have != "" }
	tags := f.Tags()
	// Nearly all of a host's template comes from its probes, so an import cannot tell which values are tags.
	tags[0].(*converge.Attr).Entries.Hidden = func(string) bool { return true }
	return object.Type{
		Pool: object.Hosts, Doc: "A hypervisor host.", Fields: f, Verbatim: []string{"overcommit.cpu", "overcommit.memory"},
		Body: converge.Members{
			f.Identity(), tags, f.Timeouts("create", "delete"),
			f.String("type", "type", hostType, "The drivers to use, or custom to name them in the custom block.").Required(),
			clusterAttr(f),
			converge.Block{Name: custom, Doc: "The drivers of a host whose type is custom.", Shape: converge.BlockSet}.With(
				f.Chosen(f.Text("information", probes, "The monitoring driver.")),
				f.Chosen(f.Text("virtualization", hypervisor, "The hypervisor driver.")),
			),
			converge.Block{Name: "overcommit", Doc: "The capacity that the scheduler may use, in place of the real one.", Shape: converge.BlockSet, Shared: true}.With(
				f.Number("cpu", "overcommit.cpu", object.Count.Sampled("3200", "6400"), "The CPU capacity, in hundredths of a CPU.").Unset(0).Loose(),
				f.Number("memory", "overcommit.memory", object.Count.Sampled("1048576", "2097152"), "The memory in KiB.").Unset(0).Loose(),
			),
		},
		Check: checkHost, Observe: observeHost, Amend: amendHost,
		Allocate: func(j *object.Job) error {
			information, virtualization := cmp.Or(j.Intent[probes], j.Intent["type"]), cmp.Or(j.Intent[hypervisor], j.Intent["type"])
			j.Recognise(func(host *api.Node) bool {
				return host.Get("IM_MAD") == information && host.Get("VM_MAD") == virtualization
			})
			return j.Allocate(j.Intent["name"], information, virtualization, api.Number(j.Intent["cluster"]))
		},
		Update: func(j *object.Job) error {
			if !j.Steps.Has("cluster") {
				return nil
			}
			return j.Write(j.Context, "cluster.addhost", api.Number(j.After("cluster")), j.ID)
		},
		Delete: func(j *object.Job) error {
			return object.InTurn(func() error { return j.Do("delete") }, func() error { return j.UntilGone(hostFailed) })
		},
	}
}

// clusterAttr reads as -1 in the default cluster, as the incumbent's does.
func clusterAttr(f object.Fields) *converge.Attr {
	const defaultCluster, unset = "0", -1
	a := converge.Number("cluster_id", "cluster").Unset(unset).Adoptable()
	encode := a.Encode
	a.Encode = func(values []string) cty.Value {
		if values[0] == defaultCluster {
			return cty.NumberIntVal(unset)
		}
		return encode(values)
	}
	return f.Of(a, converge.Field{Kind: object.ID.Sampled("100", "0"), Default: defaultCluster, Doc: "The cluster that it belongs to."})
}

func checkHost(d *converge.Desired) diag.List {
	name, _ := d.Stated("type")
	for _, address := range []string{probes, hypervisor} {
		switch driver, _ := d.Stated(address); {
		case name == custom && !d.Gives(address):
			return object.Invalid(d, "type", "A custom host needs a custom block with information and virtualization.")
		case name != custom && name != "" && driver != "" && driver != name:
			return object.Invalid(d, address, `It needs type = "custom".`)
		}
	}
	return nil
}

func observeHost(r *object.Reading) error {
	out := r.Out
	out[probes], out[hypervisor], out["cluster"], out["type"] = r.Body.Get("IM_MAD"), r.Body.Get("VM_MAD"), r.Body.Get("CLUSTER_ID"), custom
	if out[probes] == out[hypervisor] && slices.Contains(hostTypes, out[probes]) {
		out["type"] = out[probes]
	}
	for address, word := range overcommitted {
		total, reserved := r.Body.Int("HOST_SHARE", "TOTAL_"+word), r.Body.Get("TEMPLATE", "RESERVED_"+word)
		switch {
		case reserved == "":
		case total <= 0:
			// An offline host reports no capacity, which says nothing about the setting.
			r.Carry(address)
		case strings.HasSuffix(reserved, "%"):
			out[address] = r.Body.Get("HOST_SHARE", "MAX_"+word)
		default:
			out[address] = strconv.Itoa(total - api.Number(reserved))
		}
	}
	return nil
}

func amendHost(j *object.Job, template *api.Node) error {
	if name := j.After("type"); j.Steps.Has("type") && name != custom {
		template.Set("IM_MAD", name)
		template.Set("VM_MAD", name)
	}
	for address, word := range overcommitted {
		step, ok := j.Steps.Find(address)
		if !ok {
			continue
		}
		if template.Remove("RESERVED_" + word); step.To == "" {
			continue
		}
		err := j.Until(func(host *api.Node) (string, error) {
			const offline = 8
			switch total := host.Int("HOST_SHARE", "TOTAL_"+word); {
			case total > 0:
				template.Set("RESERVED_"+word, strconv.Itoa(total-api.Number(step.To)))
				return "", nil
			case host.Int("STATE") == hostFailed:
				return "", object.Failure(host, "overcommit needs the host's capacity, and monitoring it has failed")
			case host.Int("STATE") == offline:
				return "", errors.New("overcommit needs the host's capacity, and it is offline")
			}
			return "the host to report its capacity", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
