package market

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/secret"
)

// backend is a driver with its block. Drivers share keys of the template, such as ENDPOINT, so each is a device of
// its own whose options have the server's names.
type backend struct {
	slot        model.Key
	driver, doc string
	// public is set if the driver lists the appliances, and takes none.
	public  bool
	options func() dialect.Attrs
}

const (
	driverKey = "MARKET_MAD"

	s3 model.Key = "bucket"

	// dockerHub is the one driver that has a flag in place of a block. Its address is its name.
	dockerHub model.Address = "dockerhub"
	s3Type    model.Address = "bucket.type"
	s3Secret  model.Address = "bucket.SECRET_ACCESS_KEY"
)

var backends = []backend{
	{"one", "one", "Take the appliances from OpenNebula's marketplace.", true, func() dialect.Attrs {
		return dialect.Attrs{address("%.ENDPOINT", "The marketplace's URL. The default is OpenNebula's own.")}
	}},
	{"http", "http", "Keep the appliances in a directory that a web server serves.", false, func() dialect.Attrs {
		return dialect.Attrs{
			address("%.BASE_URL", "The URL of the directory.").Required(),
			dialect.String("path", "%.PUBLIC_DIR").Of(object.Text.Sampled("/var/tmp/one", "/var/tmp/two"), "The directory, on the front-end or on the bridge hosts.").Required(),
			object.Collection("storage_bridge_list", cty.Set(cty.String), "%.BRIDGE_LIST").
				Of(model.SetOf(object.Text, " ", "a.invalid", "a.invalid b.invalid"), "The hosts that have the directory."),
		}
	}},
	{s3, "s3", "Keep the appliances in an S3 bucket.", false, func() dialect.Attrs {
		return dialect.Attrs{
			dialect.String("type", "%.type").Of(model.OneOf("aws", "minio", "ceph"), "Who serves the bucket. Omitted, a new one is minio if it has an endpoint_url, or else aws.").ServerChosen(),
			dialect.String("access_key_id", "%.ACCESS_KEY_ID").Of(object.Text, "The access key.").Required(),
			dialect.String("secret_access_key", "%.SECRET_ACCESS_KEY").Of(object.Secret, "The secret key. The server shows it to all who may use the marketplace.").Where(object.Masked).Required(),
			dialect.String("bucket", "%.BUCKET").Of(object.Text, "The bucket.").Required(),
			dialect.String("region", "%.REGION").Of(object.Text, "The region.").Required(),
			address("%.ENDPOINT", "The URL of a service other than Amazon's."),
			dialect.Number("total_size", "%.TOTAL_MB").Of(object.Count, "The capacity to report, in MiB.").Default("1048576"),
			dialect.Number("read_block_length", "%.READ_LENGTH").Of(object.Count, "The size of the parts of an upload, in MiB.").Default("100"),
		}
	}},
	{"lxc", "linuxcontainers", "Take the appliances from Linux Containers.", true, func() dialect.Attrs {
		return append(containerOptions(),
			dialect.Number("cpu", "%.CPU").Of(object.Count, "The CPU of the appliances' templates.").Unset(0),
			dialect.Number("vcpu", "%.VCPU").Of(object.Count, "The VCPU of the appliances' templates.").Unset(0),
			dialect.Number("memory", "%.MEMORY").Of(object.Count, "The memory of the appliances' templates, in MiB.").Unset(0),
			// The incumbent writes false when it is omitted.
			onByDefault("privileged", "%.PRIVILEGED", "Whether the appliances' templates ask for a privileged container.").AlsoDefault("no"))
	}},
	{"turnkey", "turnkeylinux", "Take the appliances from TurnKey Linux. A stock server has no such driver.", true, containerOptions},
}

func address(at model.Address, doc string) *dialect.Attr {
	return dialect.String("endpoint_url", at).Of(object.Text.Sampled("http://one.invalid/", "http://two.invalid/"), doc)
}

// onByDefault is a flag in lower case, which is all that the drivers understand.
func onByDefault(name string, at model.Address, doc string) *dialect.Attr {
	return dialect.Either(name, at, "yes", "no").Of(object.YesNo.After(strings.ToLower).Sampled("no", "yes"), doc).Absent("yes")
}

func containerOptions() dialect.Attrs {
	return dialect.Attrs{
		address("%.ENDPOINT", "The URL of the image server."),
		dialect.Number("roofs_image_size", "%.IMAGE_SIZE_MB").Of(object.Count, "The size of a root file system's image, in MiB.").Unset(0),
		dialect.String("filesystem", "%.FILESYSTEM").Of(object.Text.Sampled("ext4", "xfs"), "The file system of that image."),
		dialect.String("image_block_file_format", "%.FORMAT").Of(object.Text.Sampled("raw", "qcow2"), "The format of that image."),
		onByDefault("skip_untested", "%.SKIP_UNTESTED", "List only the appliances that support a context."),
	}
}

// s3Dialects has the keys with which the driver is told of a service other than Amazon's.
var s3Dialects = map[string]map[string]string{
	"minio": {"AWS": "no"},
	"ceph":  {"AWS": "no", "SIGNATURE_VERSION": "s3", "FORCE_PATH_STYLE": "YES"},
}

func (b backend) name() string { return cmp.Or(map[model.Key]string{s3: "s3"}[b.slot], string(b.slot)) }

// keys returns those of the template that the block stands for.
func (b backend) keys() (keys []string) {
	if b.options == nil {
		return nil
	}
	for _, a := range b.options() {
		if a.Address().In(b.slot) != s3Type {
			keys = append(keys, a.Address().Option())
		}
	}
	return keys
}

// owned adds the keys that follow from the block.
func (b backend) owned() []string {
	keys := b.keys()
	if b.slot == s3 {
		keys = append(keys, model.Sorted(s3Dialects["ceph"])...)
	}
	if b.driver != "" {
		keys = append(keys, driverKey)
	}
	return keys
}

func backendBlocks() (blocks dialect.Members) {
	for _, b := range backends {
		block := dialect.Block{Name: b.name(), Doc: b.doc, Shape: dialect.BlockSet, Class: model.Class(b.slot), Slots: dialect.At(b.slot), IfOmitted: model.ServerChoice}
		blocks = append(blocks, dialect.Device(b.slot, block.With(b.options())))
	}
	return blocks
}

// backendOf returns the zero backend for a driver of the site's own, whose keys are tags.
func backendOf(marketplace model.Object) backend {
	for _, b := range backends {
		if marketplace.Devices[b.slot] != "" {
			return b
		}
	}
	if marketplace.Get(dockerHub) == "YES" {
		return backend{slot: model.Key(dockerHub), driver: string(dockerHub), public: true}
	}
	return backend{}
}

func isPublic(marketplace model.Object) bool { return backendOf(marketplace).public }

func checkBackends(d *converge.Desired) diag.List {
	var stated []model.Address
	if d.Get(dockerHub) == "YES" {
		stated = append(stated, dockerHub)
	}
	for _, b := range backends {
		if device := d.Devices[b.slot]; device.Stated && device.Class != "" {
			stated = append(stated, b.slot.Own())
		}
	}
	if len(stated) > 1 {
		return object.Invalid(d, stated[1], "A marketplace has one driver. Keep one of one, http, s3, lxc, turnkey and dockerhub.")
	}
	return nil
}

func observeBackend(r *object.Reading) {
	driver := r.Body.Get(driverKey)
	if driver == string(dockerHub) {
		r.Out.Set(dockerHub, "YES")
	} else if i := slices.IndexFunc(backends, func(b backend) bool { return b.driver == driver }); i >= 0 {
		r.Out.Devices[backends[i].slot] = model.Class(backends[i].slot)
	}
	b, template := backendOf(r.Out), r.Body.Child("TEMPLATE")
	for _, key := range b.keys() {
		at := b.slot.At(key)
		r.Out.Set(at, r.Model.Field(at).Kind.Canonical(template.Get(key)))
	}
	for _, key := range append(b.owned(), s3Secret.Option()) {
		r.Out.Set(object.TagAddress(key), "")
	}
	if b.slot != s3 {
		return
	}
	r.Out.Set(s3Secret, secret.Digest(template.Get(s3Secret.Option()), r.Last.Get(s3Secret)))
	switch {
	case template.Get("AWS") == "":
		r.Out.Set(s3Type, "aws")
	case template.Get("SIGNATURE_VERSION") == "s3":
		r.Out.Set(s3Type, "ceph")
	default:
		r.Out.Set(s3Type, "minio")
	}
}

func reviewBackend(p *converge.Plan) {
	// It keeps its driver until another is stated.
	before, stated := backendOf(p.Observed), cmp.Or(backendOf(p.Intent).driver, p.Intent.Get(object.TagAddress(driverKey)))
	if stated != "" && stated != before.driver && before.options != nil {
		p.Steps.DropKey(before.slot)
		p.Steps.AddDevice(converge.DeviceStep{Slot: before.slot, From: model.Class(before.slot)})
	}
	after := p.Predicted()
	b := backendOf(after)
	if b.driver == "" && after.Get(object.TagAddress(driverKey)) == "" && !p.Uncertain() {
		p.Refuse(nil, "has no driver", "Add one of the blocks one, http, s3, lxc and turnkey, or the tag MARKET_MAD for a driver of your own.")
	}
	for _, key := range b.owned() {
		if step, ok := p.Steps.Find(object.TagAddress(key)); ok && step.To != "" {
			p.Steps.Drop(step.Address)
			p.Warn(step.Path, "ignores the tag "+key, "That key belongs to its "+b.name()+" driver.")
		}
	}
}

// writeBackend takes the steps of the driver and its block.
func writeBackend(j *object.Job, template *api.Node) {
	before, after := backendOf(j.Observed), backendOf(j.Predicted())
	isNew := before.slot != after.slot
	if isNew {
		for _, key := range before.owned() {
			template.Set(key, j.Intent.Get(object.TagAddress(key)))
		}
		if template.Remove(after.owned()...); after.driver != "" {
			template.Set(driverKey, after.driver)
		}
	}
	for _, key := range after.keys() {
		if step, ok := j.Steps.Find(after.slot.At(key)); ok {
			template.Set(key, step.To)
		} else if isNew {
			template.Set(key, j.Intent.Get(after.slot.At(key)))
		}
	}
	if after.slot != s3 || !isNew && !j.Steps.Has(s3Type) {
		return
	}
	kind := j.After(s3Type)
	if kind == "" && template.Get("ENDPOINT") != "" {
		kind = "minio"
	}
	for _, key := range model.Sorted(s3Dialects["ceph"]) {
		template.Set(key, s3Dialects[kind][key])
	}
}
