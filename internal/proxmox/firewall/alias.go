package firewall

import (
	"context"
	"errors"
	"net/url"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

func aliasPath(s model.Object) string { return firewallPath(s, "aliases", s.Get(keyName)) }

var alias = &object.Type{
	Noun: "Alias", Name: nameAndOwner,
	Doc: "A name for an address or a network, in the firewall of a guest or of the cluster.",
	SDK: true, ID: "{name}", ParseID: parseNamed(aliasName), ImportIDs: namedImportIDs,
	Gone: []string{"no such alias"}, Check: checkNoNode("aliases"), Review: reviewNode, Guest: guestID,
	Adoption: adoption("Alias", noun.Alias), Census: named("aliases"),
	Members: dialect.Members{
		dialect.String("name", keyName).Of(aliasName, "The alias's name, in which letter case means nothing, and which changes in place.").Required(),
		dialect.String("cidr", "cidr").Of(network, "The address or the network.").Required(),
		commentField(), nodeField(guestNodeDoc), guestFields(),
	},
	OnRead: func(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
		owner, err := locate(ctx, d, last, occasion)
		if err != nil {
			return model.Object{}, err
		}
		return readAt(ctx, d, firewallPath(owner, "aliases", last.Get(keyName)), owner)
	},
	OnCreate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
		identity, err := locateNew(ctx, d, change.Intent)
		if err != nil {
			return err
		}
		exists := object.AlreadyThere(namedImportID(identity))
		err = object.Creation{
			Identity: identity.Settings, Exists: exists, Sent: stepsFor(change, "cidr", keyComment),
			Read: func(ctx context.Context) (model.Object, error) { return readAt(ctx, d, aliasPath(identity), identity) },
			Call: func(ctx context.Context) error {
				return d.Call(ctx, "POST "+firewallPath(identity, "aliases"), nil, d.Type.Params(change), nil)
			},
		}.Run(ctx, change)
		if errors.Is(err, exists) && isLent(d, identity, "aliases") {
			change.Created(identity.Settings)
			return nil
		}
		return err
	},
	OnUpdate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
		params := url.Values{"rename": {change.After(keyName)}, "cidr": {change.After("cidr")}, keyComment: {change.After(keyComment)}}
		return followRename(ctx, change, d.Call(ctx, "PUT "+aliasPath(change.Observed), nil, params, nil), func(ctx context.Context) (model.Object, error) {
			return readAt(ctx, d, aliasPath(change.Observed), change.Observed)
		})
	},
	OnDelete: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
		if err := setAside(ctx, d, change, "aliases"); err != nil {
			return err
		}
		return d.Call(ctx, "DELETE "+aliasPath(change.Observed), nil, nil, nil)
	},
}
