package object

import (
	"slices"

	"fixpoint/internal/converge"
)

// Login declares how the provider's own login may depend on an object.
type Login struct {
	// Needs reports whether a login, such as ops@pve or ops@pve!ci, depends on the object.
	Needs func(login string, object converge.Settings) bool
	// Keys are those whose change may end that login, or take its privileges.
	Keys []string
}

// Caution implements lifecycle.Cautious.
func (h hooked) Caution(p *converge.Proposal, destroys bool) {
	if destroys && h.t.Losses != nil {
		if losses := h.t.Losses(p.Observed); losses != "" {
			p.Warn(nil, "will be destroyed, and more goes with it", losses)
		}
	}
	client, err := h.session.Client()
	if h.t.Login.Needs == nil || err != nil || !h.t.Login.Needs(client.User(), p.Observed) {
		return
	}
	const risk = "From then on the server may refuse every call, in this apply too. Run it with another login."
	if destroys {
		p.Warn(nil, "will be destroyed, and the provider needs it", "The provider is logged in as "+client.User()+". "+risk)
	} else if i := slices.IndexFunc(p.Steps, func(step converge.Step) bool { return slices.Contains(h.t.Login.Keys, step.Address) }); i >= 0 {
		p.Warn(p.Steps[i].Path, "will change its "+p.Steps[i].Name()+", and the provider needs it", "The provider is logged in as "+client.User()+". "+risk)
	}
}
