package certificates

import (
	"context"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/secret"
)

const (
	pluginsPath = "/cluster/acme/plugins"
	// standalone is the plugin that every cluster has, with which the node answers a challenge over HTTP.
	standalone = "standalone"
)

const (
	// factData has a plugin's data as the server does. It is always transient.
	factData model.Fact = "data"
	// factDataFrom says whether state shows the data, which it does not if that came from data_wo.
	factDataFrom model.Fact = "data-from"

	shown, hidden = "data", "data_wo"

	sendData converge.Work = "send data_wo"
)

var pluginID = object.Name.Refusing(func(id string) bool { return id == standalone }, "must not be standalone, which is Proxmox's own plugin")

// credential keeps a value out of messages and private state. The schema stays bpg's, which does not call it sensitive.
func credential(field *model.Field) { field.Secret = true }

var dnsPlugin = &object.Type{
	Noun: "ACME plugin", Doc: "The access to a DNS provider with which a node proves that a domain is its own.",
	ImportIDs: []string{"{id}"}, Name: func(plugin model.Object) string { return plugin.Get("id") },
	Path: pluginsPath + "/{id}", Create: "POST " + pluginsPath, Is: map[string]string{"type": "dns"},
	Gone: []string{"ACME plugin '*' not defined"}, Digest: true, File: "acme plugins",
	Members: dialect.Members{
		dialect.String("plugin", "id").Of(pluginID, "The plugin's name.").With(object.Identity),
		dialect.String("api", "api").Of(model.Matching(`\w+`, "the name of one of acme.sh's DNS APIs, such as cf", "cf", "hetzner").After(strings.ToLower),
			"The DNS provider's API, as acme.sh names it without dns_.").Required(),
		dialect.Map("data", "data", variableName).Of(variableValue.SameIf(func(want, have string) bool { return secret.Matches(have, want) }),
			"The API's variables, such as CF_Token. They are kept in state: use data_wo to avoid that.").Where(credential).With(object.Local),
		dialect.Converted("data_wo", cty.Map(cty.String), "data_wo", formatVariables, variablesValue).
			Of(model.Text, "Like data, but never stored. It is sent at creation, and whenever data_wo_version changes.").
			Where(credential).Role(model.ApplyOption).With(func(a *dialect.Attr) { a.IsWriteOnly = true }),
		dialect.Number("data_wo_version", "data_wo_version").Of(object.Amount, "Change this to send data_wo again.").With(object.Local),
		dialect.Bool("disable", "disable").Of(model.Flag, "Marks the plugin as disabled.").Absent("0").With(object.Deleted),
		dialect.Number("validation_delay", "validation-delay").Of(model.Whole(0, 172800), "How long to wait for a new DNS record to spread, in seconds.").
			Computed().Absent("30"),
		dialect.Fact("digest", cty.String, object.FactDigest).OptionalOutput().Doc("The digest of the file that has all plugins. Each update is guarded by a fresh one."),
	},
	Adoption: pluginAdoption, Census: object.Census{
		Objects: func(reply object.Reply) []model.Object {
			return []model.Object{model.NewObject(model.Settings{"id": reply.Text("plugin")})}
		},
		Skips: func(reply object.Reply) bool { return reply.Text("plugin") == standalone }, ImportID: func(plugin model.Object) string { return plugin.Get("id") },
	},
	Check: checkPlugin, Review: reviewPlugin, Prepare: preparePlugin,
	OnRead: readPlugin, OnCreate: createPlugin, OnUpdate: updatePlugin,
}

func checkPlugin(d *converge.Desired) diag.List {
	switch {
	case !d.Gives("api"):
		return object.Invalid("api", "api: must not be empty.")
	case d.Get("data_wo") != "" && len(d.Object().Options("data")) > 0:
		return object.Invalid("data_wo", "Give data or data_wo, not both.")
	case d.Get("data_wo_version") != "" && !d.Wants["data_wo"].Stated:
		return object.Invalid("data_wo_version", "It counts the changes of data_wo, which is not given.")
	}
	return nil
}

func reviewPlugin(p *converge.Plan) {
	if p.Intent.Get("data_wo") != "" && p.Observed.Facts[factDataFrom] == shown {
		p.Steps.AddWork(sendData)
	}
	if p.Model.Writes(p.Steps) || p.Partial {
		p.UnknownFact(object.FactDigest)
	}
}

func readPlugin(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	var reply object.Reply
	if err := d.Call(ctx, "GET "+d.Type.Path, last.Settings, nil, &reply); err != nil {
		return model.Object{}, d.AsGone(err)
	}
	now, err := d.Settings(reply, last, occasion)
	if err != nil {
		return model.Object{}, err
	}
	now.Set("data_wo_version", last.Get("data_wo_version"))
	now.Transient.Set(factData, pluginData(reply))
	if now.Facts[factDataFrom] = dataFrom(last); now.Facts[factDataFrom] == shown {
		for name, value := range parseVariables(pluginData(reply)) {
			address := model.Key("data").At(name)
			now.Set(address, secret.Digest(value, last.Get(address)))
		}
	}
	return now, nil
}

// dataFrom takes a state of bpg's that has no data for one whose configuration has data_wo.
func dataFrom(last model.Object) string {
	switch {
	case last.Facts[factDataFrom] != "":
		return last.Facts[factDataFrom]
	case last.Get("api") != "" && len(last.Options("data")) == 0:
		return hidden
	}
	return shown
}

// writesData reports whether a change replaces or edits the data.
func writesData(change *lifecycle.Change) bool {
	return change.Creating || change.Steps.Touches("data") || change.Steps.Has("data_wo_version") || change.Steps.HasWork(sendData)
}

func preparePlugin(change *lifecycle.Change, params url.Values) {
	if !writesData(change) {
		return
	}
	data := change.Intent.Get("data_wo")
	if data == "" {
		if change.Observed.Facts[factDataFrom] == shown {
			data = change.Observed.Transient[factData]
		}
		data = editVariables(data, change.Steps.Of("data").Settings)
	}
	if data != "" {
		params.Set("data", base64.StdEncoding.EncodeToString([]byte(data)))
	} else if !change.Creating {
		params.Set("delete", strings.TrimPrefix(params.Get("delete")+",data", ","))
	}
}

// rememberData tells the next read where the data has come from.
func rememberData(change *lifecycle.Change) {
	if !writesData(change) {
		return
	}
	change.Next.Set("data_wo_version", change.After("data_wo_version"))
	if change.Next.Facts[factDataFrom] = shown; change.Intent.Get("data_wo") != "" {
		change.Next.Facts[factDataFrom] = hidden
	}
}

func createPlugin(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	identity := d.Type.Identity(change.Intent)
	rememberData(change)
	return object.Creation{
		Identity: identity, Exists: object.AlreadyThere(identity.Get("id")),
		Sent: change.Steps.Where(func(key model.Key) bool { return key != "data_wo_version" }),
		Read: func(ctx context.Context) (model.Object, error) {
			return readPlugin(ctx, d, model.NewObject(identity), lifecycle.BeforeWrite)
		},
		Call: func(ctx context.Context) error { return d.Write(ctx, d.Type.Create, change, d.Type.Params(change)) },
	}.Run(ctx, change)
}

func updatePlugin(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	err := d.Update(ctx, change)
	if err == nil {
		rememberData(change)
	}
	return err
}

var pluginOutputs = dialect.Members{
	dnsPlugin.Field("api"), dnsPlugin.Field("validation_delay"),
	dialect.String("type", "type").Of(model.Text, "dns, or standalone for the plugin that answers over HTTP."),
	dialect.Fact("digest", cty.String, object.FactDigest).Doc("The digest of the file that has all plugins."),
	dialect.DerivedFact("data", cty.Map(cty.String), factData, variablesValue).Doc("The API's variables, credentials included. They end up in state."),
}

func reportedPlugin(reply object.Reply) model.Object {
	plugin := dnsPlugin.Decode(reply)
	plugin.Set("id", reply.Text("plugin"))
	plugin.Set("type", reply.Text("type"))
	plugin.Facts.Set(factData, pluginData(reply))
	return plugin
}

func anyPlugin() *dialect.Attr {
	return dialect.String("plugin", "id").Of(object.Name, "The plugin's name.").With(object.Identity)
}

var pluginSource = &object.Source{
	Doc: "Reads an ACME plugin.", Inputs: dialect.Members{anyPlugin()}, Outputs: pluginOutputs,
	Read: func(ctx context.Context, client *api.Client, inputs model.Object) (model.Object, error) {
		var reply object.Reply
		err := client.Get(ctx, pluginsPath+api.Path(inputs.Get("id")), nil, &reply)
		return reportedPlugin(reply), err
	},
}

var pluginsSource = &object.Source{
	Doc:     "Lists the ACME plugins.",
	Columns: []object.Column{object.NestedRows("plugins", "The plugins, in the order of their names.", anyPlugin(), pluginOutputs)},
	List: func(ctx context.Context, client *api.Client, _ model.Object) (plugins []model.Object, err error) {
		var replies []object.Reply
		err = client.Get(ctx, pluginsPath, nil, &replies)
		for _, reply := range replies {
			plugins = append(plugins, reportedPlugin(reply))
		}
		slices.SortFunc(plugins, func(a, b model.Object) int { return strings.Compare(a.Get("id"), b.Get("id")) })
		return plugins, err
	},
}
