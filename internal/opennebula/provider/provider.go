// Package provider assembles the OpenNebula provider.
package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/account"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/datasource"
	"fixpoint/internal/opennebula/flow"
	"fixpoint/internal/opennebula/infrastructure"
	"fixpoint/internal/opennebula/market"
	"fixpoint/internal/opennebula/network"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/storage"
	"fixpoint/internal/opennebula/vm"
	"fixpoint/internal/plugin"
	"fixpoint/internal/trust"
)

// Address is the provider's source address. The domain is reserved, so it can never be anybody's registry.
const Address = "fixpoint.invalid/fixpoint/opennebula"

var types = map[string]func() object.Type{
	"acl":                              account.ACL,
	"cluster":                          infrastructure.Cluster,
	"datastore":                        storage.Datastore,
	"group":                            account.Group,
	"group_admins":                     account.GroupAdmins,
	"group_quotas":                     account.GroupQuotas,
	"host":                             infrastructure.Host,
	"image":                            storage.Image,
	"marketplace":                      market.Marketplace,
	"marketplace_appliance":            market.Appliance,
	"service":                          flow.Service,
	"service_template":                 flow.Template,
	"security_group":                   network.SecurityGroup,
	"template":                         vm.Template,
	"user":                             account.User,
	"user_quotas":                      account.UserQuotas,
	"virtual_data_center":              infrastructure.VDC,
	"virtual_machine":                  vm.Machine,
	"virtual_machine_group":            vm.Group,
	"virtual_network":                  network.Network,
	"virtual_network_address_range":    network.AddressRange,
	"virtual_router":                   network.Router,
	"virtual_router_instance":          vm.RouterInstance,
	"virtual_router_instance_template": vm.RouterTemplate,
	"virtual_router_nic":               network.RouterNIC,
}

// New returns a provider that is not configured yet.
func New() *plugin.Provider {
	cloud := object.NewCloud()
	run := &lifecycle.Run{Ask: asker(cloud), IsAway: vm.IsAway(cloud)}
	resources := map[string]plugin.Resource{}
	for name, declare := range types {
		resource := declare().Resource(cloud)
		resources["opennebula_"+name], resource.Run = resource, run
	}
	return &plugin.Provider{
		Config: schema, Resources: resources, DataSources: datasource.All(cloud),
		Configure: func(ctx context.Context, config cty.Value) diag.List {
			return append(run.Begin(config), configure(ctx, cloud, config)...)
		},
	}
}

var arguments = plugin.Arguments{
	{Name: "endpoint", Type: cty.String, Variables: []string{"OPENNEBULA_ENDPOINT"}, Doc: "The URL of the XML-RPC API."},
	{Name: "username", Type: cty.String, Variables: []string{"OPENNEBULA_USERNAME"}, Doc: "The user to act as."},
	{Name: "password", Type: cty.String, Variables: []string{"OPENNEBULA_PASSWORD"}, Doc: "The user's password or login token."},
	{Name: "insecure", Type: cty.Bool, Variables: []string{"OPENNEBULA_INSECURE"}, Doc: "Accept any TLS certificate."},
}

var flowArguments = plugin.Arguments{
	{Name: "flow_endpoint", Type: cty.String, Variables: []string{"OPENNEBULA_FLOW_ENDPOINT"}, Doc: "The URL of the same zone's OneFlow, for changes to services and service templates."},
}

var trustArguments = trust.Arguments(api.VariablePrefix)

var schema = &plugin.Schema{
	Doc:        "The connection to OpenNebula.",
	Attributes: slices.Concat(arguments, flowArguments, trustArguments, lifecycle.RunArguments).Attributes(),
	Blocks: []plugin.Block{{Name: "default_tags", Nesting: plugin.Set, Body: &plugin.Schema{
		Doc:        "Tags for every object that has tags.",
		Attributes: []plugin.Attribute{{Name: "tags", Type: cty.Map(cty.String), Optional: true, Doc: "The tags. An object's own tags override them."}},
	}}},
}

func configure(ctx context.Context, cloud *object.Cloud, config cty.Value) (problems diag.List) {
	cloud.Begin()
	if cloud.DefaultTags, problems = defaultTags(config.GetAttr("default_tags")); problems.Failed() {
		return problems
	}
	connection := slices.Concat(arguments, trustArguments)
	settings, problems := connection.Read(config)
	for _, a := range connection {
		if !config.GetAttr(a.Name).IsKnown() {
			cloud.Unusable = errors.New("the provider's " + a.Name + " is not known until apply")
			return nil
		}
	}
	for _, a := range arguments {
		if settings[a.Name] = api.Clean(settings[a.Name]); settings[a.Name] == "" && a.Type == cty.String {
			problems.Fail(cty.GetAttrPath(a.Name), "Missing "+a.Name, "Set "+a.Name+" in the provider block, or "+a.Variables[0]+" in the environment.")
		}
	}
	if problems.Failed() {
		return problems
	}
	login := api.Login{Endpoint: settings["endpoint"], Username: settings["username"], Password: settings["password"], Insecure: settings.Bool("insecure")}
	if login.Trust, cloud.Unusable = trust.Read(settings); cloud.Unusable == nil {
		cloud.Client, cloud.Unusable = api.New(login)
	}
	if cloud.Unusable != nil {
		return diag.Error("Invalid provider configuration", cloud.Unusable)
	}
	return append(configureFlow(cloud, config, login), checkRelease(ctx, cloud)...)
}

// configureFlow refuses no endpoint, since most configurations never use it.
func configureFlow(cloud *object.Cloud, config cty.Value, login api.Login) diag.List {
	settings, problems := flowArguments.Read(config)
	switch endpoint := api.Clean(settings["flow_endpoint"]); {
	case !config.GetAttr("flow_endpoint").IsKnown():
		cloud.Flow, cloud.NoFlow = nil, errors.New("the provider's flow_endpoint is not known until apply")
	case endpoint == "":
		cloud.Flow, cloud.NoFlow = nil, flow.ErrNoEndpoint
	default:
		cloud.Flow, cloud.NoFlow = api.NewFlow(endpoint, login)
	}
	return problems
}

// checkRelease refuses an old server once, not for each resource. Any other failure is left to the calls that need
// the server, since a plan without a refresh needs none.
func checkRelease(ctx context.Context, cloud *object.Cloud) diag.List {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := cloud.Ready(ctx); errors.Is(err, object.ErrTooOld) {
		return diag.Error("OpenNebula is too old", err)
	}
	return nil
}

// defaultTags joins the blocks' maps. A value may be unknown, and so may the whole.
func defaultTags(blocks cty.Value) (tags cty.Value, problems diag.List) {
	unknown := cty.UnknownVal(cty.Map(cty.String))
	if !blocks.IsKnown() {
		return unknown, nil
	}
	entries, seen := map[string]cty.Value{}, map[string]bool{}
	for _, block := range (&dialect.Block{}).Elements(blocks) {
		if !block.IsKnown() || !block.GetAttr("tags").IsKnown() {
			return unknown, nil
		}
		if block.GetAttr("tags").IsNull() {
			continue
		}
		for key, value := range block.GetAttr("tags").AsValueMap() {
			option, err := object.TagOption(key)
			switch {
			case err != nil:
			case seen[option]:
				err = errors.New("it is given twice, and the server ignores letter case")
			case value.IsKnown() && !value.IsNull():
				err = api.CheckText(value.AsString())
			}
			if entries[key], seen[option] = value, true; err != nil {
				problems.Fail(cty.GetAttrPath("default_tags"), "Invalid default tag", fmt.Sprintf("%q: %s.", key, err))
			}
		}
	}
	if len(entries) == 0 {
		return cty.MapValEmpty(cty.String), nil
	}
	return cty.MapVal(entries), problems
}
