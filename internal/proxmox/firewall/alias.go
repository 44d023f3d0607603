package firewall

import (
	"context"
	"net/url"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

func aliasType(session *cluster.Session) *object.Type {
	path := func(s c.Settings) string { return firewallPath(s, "aliases", s[keyName]) }
	return &object.Type{
		Noun: "Alias", Name: nameAndOwner,
		Doc: "A name for an address or a network, in the firewall of a guest or of the cluster.",
		SDK: true, ID: "{name}", ParseID: parseNamed(aliasName), ImportIDs: namedImportIDs,
		Gone: []string{"no such alias"}, Check: checkNoNode("aliases"), Review: followGuest,
		Members: object.Members{
			object.String("name", keyName, aliasName, "The alias's name, in which letter case means nothing, and which changes in place.").Required(),
			object.String("cidr", "cidr", network, "The address or the network.").Required(),
			commentField(), nodeField(guestNodeDoc), guestFields(),
		},
		OnRead: func(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
			owner, err := locate(ctx, session, last, occasion)
			if err != nil {
				return nil, err
			}
			return readAt(ctx, d, firewallPath(owner, "aliases", last[keyName]), owner)
		},
		OnCreate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			identity, err := locateNew(ctx, session, change.Intent)
			if err != nil {
				return err
			}
			identity[keyName] = change.Intent[keyName]
			return object.Creation{
				Identity: identity, Exists: object.ErrExists(namedImportID(identity)), Sent: stepsFor(change, "cidr", keyComment),
				Read: func(ctx context.Context) (c.Settings, error) { return readAt(ctx, d, path(identity), identity) },
				Call: func(ctx context.Context) error {
					return d.Call(ctx, "POST "+firewallPath(identity, "aliases"), nil, d.Type.Params(change), nil)
				},
			}.Run(ctx, change)
		},
		OnUpdate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			params := url.Values{"rename": {change.After(keyName)}, "cidr": {change.After("cidr")}, keyComment: {change.After(keyComment)}}
			return followRename(ctx, change, d.Call(ctx, "PUT "+path(change.Observed), nil, params, nil), func(ctx context.Context) (c.Settings, error) {
				return readAt(ctx, d, path(change.Observed), change.Observed)
			})
		},
		OnDelete: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			return d.Call(ctx, "DELETE "+path(change.Observed), nil, nil, nil)
		},
	}
}
