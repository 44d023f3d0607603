// Package account declares users, groups, their quotas, and ACL rules.
package account

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/secret"
)

const (
	password       = "password"
	authDriver     = "auth_driver"
	primaryGroup   = "primary_group"
	secondary      = "groups"
	coreDriver     = "core"
	administrators = "0"
	// formerPrimary is the fact that has the primary group before its last change.
	formerPrimary = "@former_primary"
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
	oneWord := object.Secret
	oneWord.Parse = func(text string) (string, error) {
		if text, err := object.Secret.Parse(text); err != nil || !strings.ContainsAny(text, " \t\n") {
			return text, err
		}
		return "", errors.New("must not hold white space")
	}
	return object.Type{
		Pool: object.Users, Doc: "A user.", Fields: f, HoldsData: true, ReadsAllDevices: true, Verbatim: []string{"name", "tags.ssh_public_key"},
		Body: converge.Members{
			f.IdentityOf(object.AccountName), f.Tags(), f.Sections(), nestedQuotas(f),
			f.IfStated(f.Of(converge.String("password", password), converge.Field{Kind: oneWord, Secret: true, Doc: "The password, or what the driver takes in its place."})),
			f.String("auth_driver", authDriver, object.Driver(coreDriver, "public", "ssh", "x509", "ldap", "server_cipher", "server_x509", "custom"),
				"How the user is authenticated.").Default(coreDriver),
			f.Chosen(f.Number("primary_group", primaryGroup, object.ID.Sampled("1", "0"),
				"The primary group. Without it a new user joins group 1, users, or the primary group of a caller who is not in oneadmin.")).Computed(),
			f.Of(object.NumberSet("groups", secondary), converge.Field{Kind: groups, Needs: []string{primaryGroup}, Doc: "The secondary groups."}).Loose(),
			f.Text("ssh_public_key", "tags.ssh_public_key", "The public keys that $USER[SSH_PUBLIC_KEY] gives a VM.").Loose(),
		},
		Review: reviewUser, Bystanders: userBystanders, Observe: observeUser, Allocate: createUser, Update: updateUser,
	}
}

func observeUser(r *object.Reading) error {
	r.Out[authDriver], r.Out[primaryGroup] = r.Body.Get("AUTH_DRIVER"), r.Body.Get("GID")
	r.Out.Set(secondary, strings.Join(object.Without(r.Body.IDs("GROUPS"), []string{r.Body.Get("GID")}), ","))
	// The core driver keeps a SHA-256 of the password, and the others keep it in clear.
	if stored := r.Body.Get("PASSWORD"); r.Out[authDriver] == coreDriver {
		r.Out[password] = secret.DigestOfSum(stored, r.Last[password])
	} else {
		r.Out.Set(password, secret.Digest(stored, r.Last[password]))
	}
	r.Carry(formerPrimary)
	if was := r.Last[primaryGroup]; was != "" && was != r.Out[primaryGroup] {
		r.Out[formerPrimary] = was
	}
	r.Out.Set(possessions, describeUsage(r.Body))
	observeQuotas(r, "")
	return nil
}

func reviewUser(p *converge.Proposal) {
	object.ReplaceIfEdited(p, "name")
	reviewGroups(p)
	step, ok := p.Steps.Find(authDriver)
	if ok && !step.Unknown && p.Intent[password] == "" && !p.Steps.Has(password) && (p.Creating && step.To != "ldap" || step.To == coreDriver) {
		p.Refuse(step.Path, "needs a password", "The driver "+step.To+" cannot authenticate a user without one.")
	}
}

// reviewGroups takes away the rights that the configuration no longer gives.
func reviewGroups(p *converge.Proposal) {
	was, now := p.Earlier[primaryGroup], p.Observed[primaryGroup]
	if _, stated := p.Intent[primaryGroup]; !stated && was == administrators && now == was && !p.Steps.Has(primaryGroup) {
		p.Steps = append(p.Steps, converge.Step{Address: primaryGroup, From: now, To: strconv.Itoa(ordinaryUsers)})
	}
	// A change to a group that was a secondary one takes two calls, and an apply may have ended between them.
	have := converge.Words(p.Observed[secondary])
	_, stated := p.Intent[secondary]
	if !stated && was == p.Observed[formerPrimary] && now == p.Intent[primaryGroup] && slices.Contains(have, was) && !p.Steps.Has(secondary) {
		p.Steps = append(p.Steps, converge.Step{Address: secondary, From: p.Observed[secondary], To: strings.Join(object.Without(have, []string{was}), ",")})
	}
}

func createUser(j *object.Job) error {
	groups := []int{}
	if primary := j.Intent[primaryGroup]; primary != "" {
		groups = append(groups, api.Number(primary))
	}
	j.Recognise(func(user *api.Node) bool {
		stored := user.Get("PASSWORD")
		if j.After(authDriver) == coreDriver {
			stored = secret.DigestOfSum(stored, "")
		}
		return user.Get("AUTH_DRIVER") == j.After(authDriver) && (stored == j.Intent[password] || secret.Matches(stored, j.Intent[password]))
	})
	return j.Allocate(j.Intent["name"], j.Intent[password], j.After(authDriver), groups)
}

func updateUser(j *object.Job) error {
	return object.InTurn(func() error { return changeLogin(j) }, func() error { return changeGroups(j) }, func() error { return storeQuotas(j) })
}

// changeLogin sends the password with a new driver, which would otherwise get the old one's stored form of it.
func changeLogin(j *object.Job) error {
	switch wanted := j.Wanted()[password]; {
	case wanted == converge.Masked && j.Steps.Has(authDriver):
		return errors.New("the password is not known here, and the new driver needs it")
	case j.Steps.Has(authDriver):
		return j.Do("chauth", j.After(authDriver), wanted)
	case j.Steps.Has(password):
		return j.Do("passwd", wanted)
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
