package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

func datastores() *query {
	rows := nested(optional("datastores", cty.NilType, "The storages, in the order of their ids. It is an output: a value that is given is replaced."), plugin.List,
		required("id", cty.String, "The storage's id."),
		required("node_name", cty.String, "The node that was asked."),
		required("type", cty.String, "Its type, such as dir or lvmthin."),
		computed("content_types", cty.Set(cty.String), "The kinds of content that it holds."),
		optional("active", cty.Bool, "Whether the node can reach it."),
		optional("enabled", cty.Bool, "Whether it is enabled on the node."),
		optional("shared", cty.Bool, "Whether all nodes see the same content."),
		optional("space_available", cty.Number, "The free space in bytes."),
		optional("space_total", cty.Number, "The capacity in bytes."),
		optional("space_used", cty.Number, "The space in use in bytes."),
		optional("space_used_fraction", cty.Number, "The share that is in use, from 0 to 1."),
	)
	return &query{
		schema: &plugin.Schema{Doc: "The storages of a node that the user may see.", Attributes: []plugin.Attribute{
			required("node_name", cty.String, "The node to ask."),
			nested(optional("filters", cty.NilType, "Conditions, all of which a storage must meet."), plugin.Single,
				optional("content_types", cty.Set(cty.String), "Lists only storages that hold one of these kinds of content."),
				optional("id", cty.String, "Lists only the storage with this id."),
				optional("target", cty.String, "Lists only storages whose content this other node sees too."),
			),
			rows,
		}},
		read: func(ctx context.Context, r *reading) (values, error) {
			node := text(r.config.GetAttr("node_name"))
			var replies []object.Reply
			err := r.client.Get(ctx, api.Path("nodes", node, "storage"), storageFilters(r.config.GetAttr("filters")), &replies)
			slices.SortFunc(replies, func(a, b object.Reply) int { return cmp.Compare(a["storage"], b["storage"]) })
			found := make([]cty.Value, len(replies))
			for i, reply := range replies {
				found[i] = cty.ObjectVal(values{
					"id": cty.StringVal(reply.Text("storage")), "node_name": cty.StringVal(node), "type": cty.StringVal(reply.Text("type")),
					"content_types": setOf(c.Words(reply.Text("content"))), "shared": cty.BoolVal(reply["shared"].True()),
					"active": cty.BoolVal(reply["active"].True()), "enabled": cty.BoolVal(reply["enabled"].True()),
					"space_available": c.NumberValue(reply.Text("avail")), "space_total": c.NumberValue(reply.Text("total")),
					"space_used": c.NumberValue(reply.Text("used")), "space_used_fraction": c.NumberValue(reply.Text("used_fraction")),
				})
			}
			return values{"datastores": listOf(rows.Nested.Type(), found)}, err
		},
	}
}

func storageFilters(filters cty.Value) url.Values {
	params := url.Values{}
	if !given(filters) {
		return params
	}
	for name, value := range map[string]string{
		"content": strings.ToLower(strings.Join(words(filters.GetAttr("content_types")), ",")),
		"storage": text(filters.GetAttr("id")), "target": text(filters.GetAttr("target")),
	} {
		if value != "" {
			params.Set(name, value)
		}
	}
	return params
}

var contentKind = c.OneOf(storage.ISO, storage.Import, storage.Template, storage.Snippets, storage.Backup, "images", "rootdir")

var pattern = c.Kind{Parse: func(expression string) (string, error) {
	if _, err := regexp.Compile(expression); err != nil {
		return "", errors.New("must be a regular expression in Go's syntax")
	}
	return expression, nil
}}

func storageInput() *object.Field {
	return object.String("datastore_id", "storage", object.Storage, "The storage to look in.").Required()
}

func fileOutputs() object.Members {
	return object.Members{
		object.String("id", "volid", c.Text, "The volume id, such as local:iso/debian.iso."),
		object.String("file_format", "format", c.Text, "The format, such as iso, qcow2 or tzst."),
		amount("file_size", "size", "The size in bytes."),
		amount("vmid", "vmid", "The guest that it belongs to, if there is one."),
	}
}

func listFiles(ctx context.Context, client *api.Client, inputs c.Settings) ([]c.Settings, error) {
	wanted, err := regexp.Compile(inputs["pattern"])
	if err != nil {
		return nil, err
	}
	volumes, err := storage.List(ctx, client, inputs["node"], inputs["storage"], inputs["content"])
	var files []c.Settings
	for _, v := range volumes {
		_, name, _ := strings.Cut(v.ID, ":")
		// A volume on LVM or ZFS is in no folder.
		if name = name[strings.Index(name, "/")+1:]; wanted.MatchString(name) {
			files = append(files, c.Settings{"volid": v.ID, "name": name, "content": v.Content, "format": v.Format, "size": string(v.Size), "vmid": string(v.VMID)})
		}
	}
	return files, err
}

func fileSource() *object.Source {
	return &object.Source{
		Doc: "One file on a storage, by its name.",
		Inputs: object.Members{
			nodeInput(), storageInput(),
			object.String("content_type", "content", contentKind, "The kind of content that the file is.").Required(),
			object.String("file_name", "name", object.Line, "The file's name.").Required(),
		},
		Outputs: fileOutputs(),
		Read: func(ctx context.Context, client *api.Client, inputs c.Settings) (c.Settings, error) {
			files, err := listFiles(ctx, client, inputs)
			for _, name := range []string{inputs["name"], storage.StoredName(inputs["name"])} {
				if i := slices.IndexFunc(files, func(file c.Settings) bool { return file["name"] == name }); i >= 0 {
					return files[i], nil
				}
			}
			return nil, cmp.Or(err, fmt.Errorf("storage %s on node %s lists no file %q of type %s to %s",
				inputs["storage"], inputs["node"], inputs["name"], inputs["content"], client.User()))
		},
	}
}

func filesSource() *object.Source {
	return &object.Source{
		Doc: "The files on a storage that the user may see.",
		Inputs: object.Members{
			nodeInput(), storageInput(),
			object.String("content_type", "content", contentKind, "Lists only this kind of content."),
			object.String("file_name_regex", "pattern", pattern, "Lists only files that have a match of this regular expression in their name."),
		},
		Columns: []object.Column{object.NestedRows("files", "The files, in the order of their ids.", fileOutputs(),
			object.String("content_type", "content", c.Text, "The kind of content."),
			object.String("file_name", "name", c.Text, "The file's name."),
		)},
		List: listFiles,
	}
}
