package guest

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// A disk without the option aio uses io_uring, except on the storages where that can hang. There a read fills in what
// the server uses instead, so that a stated value is compared with the truth, and a write takes it out again.
const (
	// factImpliedAIO has the slots whose aio was filled in, joined by commas.
	factImpliedAIO = "@implied-aio"
	// factResetAIO has the slots whose aio an apply has just taken away. The read that checks this fills in nothing.
	factResetAIO = "@reset-aio"
	// factIOUring has ID=RULE for the storages of a VM's disks, and for all that have a rule against it. It saves a request, and a storage's type never changes.
	factIOUring = "@io-uring"
)

// When a storage's disks use io_uring by default.
const (
	uringAlways   = "always"
	uringUncached = "uncached"
	uringNever    = "never"
)

func uringRule(storage cluster.Storage) string {
	switch {
	case storage.Type == "lvm" || storage.Type == "cifs":
		return uringNever
	case storage.Type == "rbd" && storage.KRBD.True():
		return uringUncached
	}
	return uringAlways
}

const ioUring = "io_uring"

func defaultAIO(rule, cache string) string {
	switch direct := cache == "" || cache == "none" || cache == "directsync"; {
	case rule == uringNever && direct:
		return "native"
	case (rule == uringNever || rule == uringUncached) && !direct:
		return "threads"
	}
	return ioUring
}

func (r *reader) readImpliedAIO(ctx context.Context) error {
	rules := map[string]string{}
	maps.Copy(rules, parseProperties(r.last[factIOUring], ""))
	var implied []string
	for _, slot := range r.now.Devices(Disk) {
		id, cache := r.now[slot+".storage"], r.now[slot+".cache"]
		wasReset := r.occasion == lifecycle.AfterWrite && slices.Contains(converge.Words(r.last[factResetAIO]), slot)
		if id == "" || r.now[slot+".aio"] != "" || wasReset {
			continue
		}
		if rules[id] == "" {
			storages, err := r.index.Storages(ctx)
			if err != nil && !api.HasStatus(err, http.StatusForbidden) {
				return err
			}
			rules[id] = uringAlways
			for other, storage := range storages {
				if rule := uringRule(storage); rule != uringAlways {
					rules[other] = rule
				}
			}
		}
		if aio := defaultAIO(rules[id], cache); aio != ioUring {
			r.now[slot+".aio"], implied = aio, append(implied, slot)
		}
	}
	r.now.Set(factIOUring, formatProperties(rules, ""))
	r.now.Set(factImpliedAIO, strings.Join(implied, ","))
	return nil
}

func impliesAIO(s converge.Settings, slot string) bool {
	return slices.Contains(converge.Words(s[factImpliedAIO]), slot)
}

// withoutImpliedAIO returns a copy that has only what the VM's config says.
func withoutImpliedAIO(s converge.Settings) converge.Settings {
	s = s.Clone()
	for _, slot := range converge.Words(s[factImpliedAIO]) {
		delete(s, slot+".aio")
	}
	delete(s, factImpliedAIO)
	return s
}

// reviewImpliedAIO lets the storage's choice meet an omitted value, and keeps a stated one when the choice would change.
func reviewImpliedAIO(p *converge.Proposal) {
	for _, slot := range converge.Words(p.Observed[factImpliedAIO]) {
		if step, ok := p.Steps.Find(slot + ".aio"); ok && !step.Unknown && (!step.Stated || step.To == "") {
			p.Drop(step.Address)
		}
	}
	rules := parseProperties(p.Observed[factIOUring], "")
	for _, slot := range p.Steps.Keys() {
		address, first := slot+".aio", p.Steps.Of(slot)[0]
		stated, isWritten := p.Intent[address], p.Observed[address] != "" && !impliesAIO(p.Observed, slot)
		if stated == "" || isWritten || p.Steps.Has(address) || p.Creating {
			continue
		}
		// A new disk's storage may be one that no read has seen.
		if p.Steps.Has(slot) || stated != defaultAIO(rules[p.After(slot+".storage")], p.After(slot+".cache")) {
			p.Steps = append(slices.Clone(p.Steps), converge.Step{Address: address, From: p.Observed[address], To: stated, Stated: true, Path: first.Path})
			slices.SortFunc(p.Steps, func(a, b converge.Step) int { return converge.NaturalOrder(a.Address, b.Address) })
		}
	}
}

func (j *job) rememberResetAIO() {
	slots := slices.DeleteFunc(j.work.Steps.Keys(), func(slot string) bool {
		step, stepped := j.work.Steps.Find(slot + ".aio")
		return !stepped || step.To != ""
	})
	j.Remember(factResetAIO, strings.Join(slots, ","))
}
