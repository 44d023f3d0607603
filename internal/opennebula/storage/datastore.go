package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// datastoreTypes is in the order of the server's numbers.
var datastoreTypes = []string{"image", "system", "file", "backup"}

// formatless has the transfer drivers for which a stock oned.conf names no format. For others the server may choose it.
var formatless = []string{"dummy", "shared", "ssh", "local"}

const (
	storageDriver  = "tags.ds_mad"
	transferDriver = "tags.tm_mad"
	format         = "tags.driver"
	restrictedDirs = "tags.restricted_dirs"
	safeDirs       = "tags.safe_dirs"
	localStorage   = "local_storage"
)

// Datastore is opennebula_datastore.
func Datastore() object.Type {
	f := object.NewFields()
	f.Encrypted("tags.restic_password", "tags.netapp_pass", "tags.purefa_api_token")
	words := func(name, address string, kind converge.Kind, doc string) *converge.Attr {
		return f.Of(object.Collection(name, cty.Set(cty.String), address), converge.Field{Kind: kind, Doc: doc})
	}
	hosts := converge.SetOf(object.Text, " ", "host-a", "host-a host-b")
	ceph := converge.Block{Name: "ceph", Doc: "The settings of a Ceph datastore.", Shape: converge.BlockSet, Shared: true}.With(
		f.Text("pool_name", "tags.pool_name", "The Ceph pool."),
		f.Text("user", "tags.ceph_user", "The Ceph user."),
		f.Text("key", "tags.ceph_key", "The path of the user's key file."),
		f.Text("config", "tags.ceph_conf", "The path of the Ceph configuration."),
		f.Text("rbd_format", "tags.rbd_format", "The format of RBD volumes."),
		f.Text("secret", "tags.ceph_secret", "The UUID of the libvirt secret."),
		words("host", "tags.ceph_host", hosts, "The Ceph monitors."),
		f.Flag("trash", "tags.ceph_trash", "Move deleted volumes to Ceph's trash."),
		f.Flag("local_storage", localStorage, "Keep the disks of a system datastore on the hosts."),
	)
	verbatim := []string{"type"}
	for _, a := range ceph.Attrs {
		verbatim = append(verbatim, a.Loose().Addresses[0])
	}
	return object.Type{
		Pool: object.Datastores, Doc: "A datastore.", Fields: f, HoldsData: true, Verbatim: verbatim,
		Body: converge.Members{
			f.Identity(), f.Clusters(), ceph,
			f.Tags(strings.Fields("type disk_type ln_target clone_target shared allow_orphans persistent_snapshots ds_migrate ds_live_migrate ds_migrate_snap")...),
			f.String("type", "type", converge.OneOf(datastoreTypes...).Sampled("image", "file"), "What it holds.").Required(),
			object.Unchosen(f.Text("restricted_directories", restrictedDirs, "The paths that images cannot be registered from.")).Default("/"),
			object.Unchosen(f.Text("safe_directories", safeDirs, "The paths that are allowed although they lie in a restricted one.")).Default("/var/tmp"),
			object.Unchosen(f.String("driver", format, object.Word.Sampled("qcow2", "raw"), "The format of its images.")),
			f.Flag("no_decompress", "tags.no_decompress", "Do not unpack files when they are registered."),
			f.Flag("check_available_capacity", "tags.datastore_capacity_check", "Check the free space before an image is made."),
			f.Number("storage_usage_limit", "tags.limit_mb", object.Count, "The most space to use, in MiB.").Unset(0),
			f.Number("transfer_bandwith_limit", "tags.limit_transfer_bw", object.Count, "The highest download rate, in bytes per second.").Unset(0), //nolint:misspell // The incumbent's name.
			f.Text("staging_dir", "tags.staging_dir", "The path on a bridge host where an image is kept on its way in."),
			words("bridge_list", "tags.bridge_list", hosts, "The hosts that have access to the storage."),
			words("compatible_system_datastore", "tags.compatible_sys_ds", object.IDs, "The ids of the system datastores that its images may go to."),
			converge.Block{Name: "custom", Doc: "The drivers of a datastore that is not Ceph.", Shape: converge.BlockSet}.With(
				f.Chosen(f.String("datastore", storageDriver, object.Text.Sampled("dummy", "fs"), "The datastore driver. A system datastore has none.")),
				f.Chosen(f.String("transfer", transferDriver, object.Text.Sampled("dummy", "shared"), "The transfer driver.")).Required(),
			),
		},
		Review: reviewDatastore, Observe: observeDatastore, Allocate: createDatastore, Delete: deleteDatastore,
		Amend: func(j *object.Job, template *api.Node) error {
			if j.Steps.Has(localStorage) {
				template.Set("TM_MAD", cephTransfer(j.After(localStorage)))
			}
			return nil
		},
		Update: func(j *object.Job) error { return j.ChangeClusters("datastore") },
	}
}

func cephTransfer(local string) string { return cmp.Or(map[string]string{"YES": "ssh"}[local], "ceph") }

func observeDatastore(r *object.Reading) error {
	r.ObserveClusters()
	if number := r.Body.Int("TYPE"); number >= 0 && number < len(datastoreTypes) {
		r.Out["type"] = datastoreTypes[number]
	}
	if r.Out["type"] == "system" && r.Body.Get("TM_MAD") == "ssh" && strings.EqualFold(r.Out["tags.disk_type"], "RBD") {
		r.Out[localStorage] = "YES"
	}
	return nil
}

func reviewDatastore(p *converge.Proposal) {
	object.ReplaceIfEdited(p, "type")
	if !slices.Contains(formatless, p.After(transferDriver)) {
		if step, ok := p.Steps.Find(format); ok && !step.Stated {
			p.Drop(format)
		} else if p.Creating {
			p.Unknown(format)
		}
	}
	// The server gives a new datastore the two defaults only if it states neither.
	for _, address := range []string{restrictedDirs, safeDirs} {
		if step, ok := p.Steps.Find(address); ok && p.Creating && !step.Stated {
			p.Drop(address)
			p.Unknown(address)
		}
	}
	if step, ok := p.Steps.Find(localStorage); ok && !p.Creating && p.After("type") != "system" {
		object.Keep(p, step, "It applies only to a system datastore.")
	}
	isCeph := func(step converge.Step) bool { return step.Stated && step.Path.HasPrefix(cty.GetAttrPath("ceph")) }
	if p.Creating && !p.Partial && !p.Steps.Has(transferDriver) && p.Intent["type"] != "backup" && !slices.ContainsFunc(p.Steps, isCeph) {
		p.Refuse(nil, "has no driver", "Add a custom block, or a ceph block with at least one setting.")
	}
}

func createDatastore(j *object.Job) error {
	kind := j.Intent["type"]
	j.Intent["tags.type"] = strings.ToUpper(kind) + "_DS"
	if j.Intent[transferDriver] == "" && kind != "backup" {
		j.Intent["tags.disk_type"], j.Intent[storageDriver], j.Intent[transferDriver] = "RBD", "ceph", "ceph"
		if kind == "system" {
			j.Intent[storageDriver], j.Intent[transferDriver] = "", cephTransfer(j.Intent[localStorage])
		}
	}
	return j.AllocateDraft(j.FirstCluster())
}

// deleteDatastore spares the VMs whose disks are on a system datastore. The server only looks for images.
func deleteDatastore(j *object.Job) error {
	if j.Observed["type"] == "system" {
		listing, err := j.Read(j.Context, "vmpool.info", object.AllVisible, object.AnyID, object.AnyID, object.NotDone)
		if err != nil {
			return err
		}
		var users []string
		for _, vm := range listing.Elements() {
			if records := vm.Child("HISTORY_RECORDS").Elements(); len(records) > 0 && records[len(records)-1].Int("DS_ID") == j.ID {
				users = append(users, fmt.Sprintf("VM %s (%s)", vm.Get("ID"), vm.Get("NAME")))
			}
		}
		if users != nil {
			return fmt.Errorf("it has the disks of %s. Migrate or terminate them first", strings.Join(users, ", "))
		}
	}
	return j.Do("delete")
}
