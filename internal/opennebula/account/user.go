// Package account declares users, groups, their quotas, and ACL rules.
package account

import (
	"errors"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	password       = "password"
	authDriver     = "auth_driver"
	primaryGroup   = "primary_group"
	secondary      = "groups"
	coreDriver     = "core"
	administrators = "0"
)

// User is opennebula_user.
func User() object.Type {
	f := object.NewFields()
	f.Encrypted("tags.ssh_private_key", "tags.ssh_passphrase")
	groups := object.IDs.Sampled("100", "1,100")
	groups.Same = func(want, have string, context converge.Settings) bool {
		primary := []string{context[primaryGroup]}
		return converge.SameSet(object.Without(converge.Words(want), primary), object.Without(converge.Words(have), primary))
	}
	secret := object.Secret
	secret.Parse = func(text string) (string, error) {
		if text, err := object.Secret.Parse(text); err != nil || !strings.ContainsAny(text, " \t\n") {
			return text, err
		}
		return "", errors.New("must not hold white space")
	}
	return object.Type{
		Pool: object.Users, Doc: "A user.", Fields: f, HoldsData: true, ReadsAllDevices: true, Verbatim: []string{"name", "tags.ssh_public_key"},
		Body: converge.Members{
			f.Identity(), f.Tags(), f.Sections(), nestedQuotas(f),
			f.IfStated(f.Of(converge.String("password", password), converge.Field{Kind: secret, Secret: true, Doc: "The password, or what the driver takes in its place."})),
			f.String("auth_driver", authDriver, object.Driver(coreDriver, "public", "ssh", "x509", "ldap", "server_cipher", "server_x509", "custom"),
				"How the user is authenticated.").Default(coreDriver),
			f.Chosen(f.Number("primary_group", primaryGroup, object.ID.Sampled("1", "0"),
				"The primary group. A new user without one joins group 0, whose members are administrators.")).Default(administrators),
			f.Of(object.NumberSet("groups", secondary), converge.Field{Kind: groups, Needs: []string{primaryGroup}, Doc: "The secondary groups."}).Loose(),
			f.Text("ssh_public_key", "tags.ssh_public_key", "The public keys that $USER[SSH_PUBLIC_KEY] gives a VM.").Loose(),
		},
		Review: reviewUser, Observe: observeUser, Allocate: createUser, Update: updateUser,
	}
}

func observeUser(r *object.Reading) error {
	r.Out[authDriver], r.Out[primaryGroup] = r.Body.Get("AUTH_DRIVER"), r.Body.Get("GID")
	r.Out.Set(secondary, strings.Join(object.Without(r.Body.IDs("GROUPS"), []string{r.Body.Get("GID")}), ","))
	// The core driver keeps a SHA-256 of the password, and the others keep it in clear.
	if r.Out.Set(password, object.Digest(r.Body.Get("PASSWORD"))); r.Out[authDriver] == coreDriver {
		r.Out[password] = object.DigestPrefix + r.Body.Get("PASSWORD")
	}
	observeQuotas(r, "")
	return nil
}

func reviewUser(p *converge.Proposal) {
	object.ReplaceIfEdited(p, "name")
	if step, ok := p.Steps.Find(primaryGroup); ok && p.Creating && !step.Stated {
		p.Warn(step.Path, "will be an administrator", "Without primary_group a new user joins group 0, oneadmin. Write primary_group = 1 for an ordinary user.")
	}
	step, ok := p.Steps.Find(authDriver)
	if ok && !step.Unknown && p.Intent[password] == "" && !p.Steps.Has(password) && (p.Creating && step.To != "ldap" || step.To == coreDriver) {
		p.Refuse(step.Path, "needs a password", "The driver "+step.To+" cannot authenticate a user without one.")
	}
}

func createUser(j *object.Job) error {
	groups := []int{api.Number(j.After(primaryGroup))}
	return j.Allocate(j.Intent["name"], j.Intent[password], j.After(authDriver), groups)
}

func updateUser(j *object.Job) error {
	return object.InTurn(func() error { return changeLogin(j) }, func() error { return changeGroups(j) }, func() error { return storeQuotas(j) })
}

// changeLogin sends the password with a new driver, which would otherwise get the old one's stored form of it.
func changeLogin(j *object.Job) error {
	switch secret := j.Wanted()[password]; {
	case secret == converge.Masked && j.Steps.Has(authDriver):
		return errors.New("the password is not known here, and the new driver needs it")
	case j.Steps.Has(authDriver):
		return j.Do("chauth", j.After(authDriver), secret)
	case j.Steps.Has(password):
		return j.Do("passwd", secret)
	}
	return nil
}

// changeGroups reads again after a change of the primary group, which may or may not keep the old one as secondary.
func changeGroups(j *object.Job) error {
	if !j.Steps.Has(primaryGroup, secondary) {
		return nil
	}
	primary := j.After(primaryGroup)
	wanted := append(converge.Words(j.After(secondary)), primary)
	if stated, ok := j.Intent[secondary]; ok {
		wanted = append(converge.Words(stated), primary)
	}
	if j.Steps.Has(primaryGroup) {
		if err := j.Do("chgrp", api.Number(primary)); err != nil {
			return err
		}
	}
	body, err := j.Fresh()
	if err != nil {
		return err
	}
	have := body.IDs("GROUPS")
	return errors.Join(object.EachID(object.Without(wanted, have), j.Call("addgroup")), object.EachID(object.Without(have, wanted), j.Call("delgroup")))
}
