package onesim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	limitDefault   = -1
	limitUnlimited = -2
)

var (
	quotaSections = []string{"DATASTORE", "NETWORK", "VM", "IMAGE"}
	quotaMetrics  = map[string][]string{
		"DATASTORE": {"IMAGES", "SIZE"},
		"NETWORK":   {"LEASES"},
		"IMAGE":     {"RVMS"},
		"VM": strings.Fields(`VMS RUNNING_VMS CPU RUNNING_CPU MEMORY RUNNING_MEMORY SYSTEM_DISK_SIZE
			PCI_DEV PCI_NIC RUNNING_PCI_DEV RUNNING_PCI_NIC`),
	}
)

// quotaTarget's id is an object's id or, in the VM section, empty or a list of clusters.
type quotaTarget struct{ section, id string }

type quotaEntry struct {
	quotaTarget
	limit, used map[string]float64
}

// quotas are in order of creation.
type quotas []*quotaEntry

type meter struct {
	quotaTarget
	metric string
}

type usage map[meter]float64

func (u usage) add(section, id, metric string, amount float64) {
	u[meter{quotaTarget{section, id}, metric}] += amount
}

// meters puts the number of objects before their size, as the daemon checks them.
func (u usage) meters() []meter {
	return slices.SortedFunc(maps.Keys(u), func(a, b meter) int {
		return cmp.Or(cmp.Compare(b.section, a.section), cmp.Compare(a.id, b.id),
			slices.Index(quotaMetrics[a.section], a.metric)-slices.Index(quotaMetrics[b.section], b.metric))
	})
}

// charge is what an object counts against a user and a group.
type charge struct {
	uid, gid int
	usage    usage
}

func usageOf(e entity) usage {
	if metered, ok := e.(interface{ usage() usage }); ok {
		return metered.usage()
	}
	return nil
}

func formatQuota(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func (q quotas) write(w *writer) {
	for _, section := range quotaSections {
		w.raw("<", section, "_QUOTA>")
		for _, e := range q {
			if e.section != section {
				continue
			}
			fields := vector{}
			if section == "VM" {
				fields.inherit("CLUSTER_IDS", e.id)
			} else {
				fields["ID"] = e.id
			}
			for _, metric := range quotaMetrics[section] {
				fields[metric], fields[metric+"_USED"] = formatQuota(e.limit[metric]), formatQuota(e.used[metric])
			}
			w.vector(section, fields)
		}
		w.raw("</", section, "_QUOTA>")
	}
}

func (q quotas) writeBeside(w *writer, id int) {
	w.printf("<QUOTAS><ID>%d</ID>", id)
	q.write(w)
	w.raw("</QUOTAS>")
}

func (q quotas) writeDefaults(w *writer, k *kind) {
	w.raw("<DEFAULT_", k.element, "_QUOTAS>")
	q.write(w)
	w.raw("</DEFAULT_", k.element, "_QUOTAS>")
}

func (q quotas) find(target quotaTarget) *quotaEntry {
	for _, e := range q {
		if e.quotaTarget == target {
			return e
		}
	}
	return nil
}

func (q *quotas) entry(target quotaTarget) *quotaEntry {
	e := q.find(target)
	if e == nil {
		e = &quotaEntry{target, map[string]float64{}, map[string]float64{}}
		for _, metric := range quotaMetrics[target.section] {
			e.limit[metric] = limitDefault
		}
		*q = append(*q, e)
	}
	return e
}

// prune drops the entries that say nothing: unused, and with every limit unset.
func (q *quotas) prune(unset float64) {
	*q = slices.DeleteFunc(*q, func(e *quotaEntry) bool {
		return !slices.ContainsFunc(quotaMetrics[e.section], func(metric string) bool {
			if perCluster := e.section == "VM" && e.id != ""; perCluster {
				return e.limit[metric] != limitUnlimited
			}
			return e.used[metric] != 0 || e.limit[metric] != unset
		})
	})
}

// set replaces each entry that was sent, or nothing if one is bad. owner is
// the pair that the daemon adds to a VM entry and then quotes in its error.
func (q *quotas) set(sent template, unset float64, owner vector) error {
	var accepted []quotaEntry
	for _, section := range quotaSections {
		for _, fields := range sent.vectors(section) {
			e, omitted := quotaEntry{quotaTarget: quotaTarget{section, fields["ID"]}, limit: map[string]float64{}}, unset
			bad := e.id == ""
			if section == "VM" {
				maps.Copy(fields, owner)
				e.id, bad = fields["CLUSTER_IDS"], false
				if e.id != "" {
					omitted = limitUnlimited
				}
			}
			for _, metric := range quotaMetrics[section] {
				limit, ok := decimal(fields[metric])
				if !ok || limit == limitDefault && omitted != unset {
					limit = omitted
				}
				bad = bad || limit < 0 && limit != unset && limit != limitUnlimited
				e.limit[metric] = limit
			}
			if bad {
				return refused("Negative limits or bad format in quota %s = [ %s ]", section, fields.join(","))
			}
			accepted = append(accepted, e)
		}
	}
	for _, e := range accepted {
		q.entry(e.quotaTarget).limit = e.limit
	}
	q.prune(unset)
	return nil
}

func (q *quotas) count(u usage, sign float64) {
	for _, m := range u.meters() {
		used := q.entry(m.quotaTarget).used
		used[m.metric] = max(0, math.Round((used[m.metric]+sign*u[m])*1e6)/1e6)
	}
}

// exceeded describes the first limit that growing from held to wanted would pass.
func (q quotas) exceeded(defaults quotas, held, wanted usage) string {
	for _, m := range wanted.meters() {
		limit, used := float64(limitDefault), 0.0
		if e := q.find(m.quotaTarget); e != nil {
			limit, used = e.limit[m.metric], e.used[m.metric]
		}
		if e := defaults.find(m.quotaTarget); e != nil && limit == limitDefault {
			limit = e.limit[m.metric]
		}
		if growth := wanted[m] - held[m]; growth > 0 && limit >= 0 && used+growth > limit+1e-6 {
			text := "limit of " + sixDigits(limit) + " reached for " + m.metric + " quota in " + m.section
			if m.id != "" {
				text += " with ID: " + m.id
			}
			return text
		}
	}
	return ""
}

// accounts returns the quotas that a charge counts against. oneadmin and its group have none.
func (c *cloud) accounts(ch charge) (ofUser, ofGroup *quotas) {
	if u, ok := c.users.items[ch.uid]; ok && u.id != 0 {
		ofUser = &u.quotas
	}
	if g, ok := c.groups.items[ch.gid]; ok && g.id != 0 {
		ofGroup = &g.quotas
	}
	return ofUser, ofGroup
}

// admit checks that an object may count as wanted instead of what it does now.
func (r *request) admit(o *object, wanted charge) error {
	held := func(sameAccount bool) usage {
		if sameAccount {
			return o.charged.usage
		}
		return nil
	}
	ofUser, ofGroup := r.accounts(wanted)
	if ofUser != nil {
		if text := ofUser.exceeded(r.defaultUserQuotas, held(o.charged.uid == wanted.uid), wanted.usage); text != "" {
			return r.denied("user [%d] %s", wanted.uid, text)
		}
	}
	if ofGroup != nil {
		if text := ofGroup.exceeded(r.defaultGroupQuotas, held(o.charged.gid == wanted.gid), wanted.usage); text != "" {
			return r.denied("group [%d] %s", wanted.gid, text)
		}
	}
	return nil
}

// admitUsage is admit for an object that keeps its owner.
func (r *request) admitUsage(o *object, wanted usage) error {
	return r.admit(o, charge{o.uid, o.gid, wanted})
}

func (c *cloud) recharge(o *object, current usage) {
	next := charge{o.uid, o.gid, current}
	oldUser, oldGroup := c.accounts(o.charged)
	newUser, newGroup := c.accounts(next)
	touched := []*quotas{oldUser, oldGroup, newUser, newGroup}
	for i, q := range touched {
		if q != nil && i < 2 {
			q.count(o.charged.usage, -1)
		} else if q != nil {
			q.count(current, 1)
		}
	}
	for _, q := range touched {
		if q != nil {
			q.prune(limitDefault)
		}
	}
	o.charged = next
}

func (c *cloud) serveQuotas() {
	set := func(r *request, q *quotas, ownerKey string) error {
		sent, err := r.template(1)
		if err != nil {
			return recode(err, CodeAction, "")
		}
		return q.set(sent, limitDefault, vector{ownerKey: strconv.Itoa(r.int(0))})
	}
	c.users.serve(c, "quota", "is", opAdmin, func(r *request, u *user) error {
		if u.id == 0 {
			return refused("Cannot set quotas for oneadmin user")
		}
		return set(r, &u.quotas, "UID")
	})
	c.write("group.quota", "is", func(r *request) (int, error) {
		id := r.int(0)
		g, ok := c.groups.items[id]
		if !ok {
			denial := failure(CodeAuthorization, "User [%d] not authorized to perform action on group.", r.caller.id)
			denial.ID = id
			return 0, denial
		}
		if err := r.authorize(opAdmin, &g.object); err != nil {
			return 0, err
		}
		if id == 0 {
			return 0, refused("Cannot set quotas for oneadmin group")
		}
		return id, set(r, &g.quotas, "GID")
	})
	c.serveDefaultQuotas(userKind, &c.defaultUserQuotas)
	c.serveDefaultQuotas(groupKind, &c.defaultGroupQuotas)
}

func (c *cloud) serveDefaultQuotas(k *kind, defaults *quotas) {
	info := func(*request) (string, error) {
		var w writer
		defaults.writeDefaults(&w, k)
		return w.String(), nil
	}
	c.read(k.method+"quota.info", "", info)
	c.read(k.method+"quota.update", "s", func(r *request) (string, error) {
		if !r.isAdmin() {
			return "", r.denied("The default quotas can only be updated by users in the oneadmin group")
		}
		sent, err := r.template(0)
		if err == nil {
			err = defaults.set(sent, limitUnlimited, nil)
		}
		if err != nil {
			return "", recode(err, CodeAction, "")
		}
		return info(r)
	})
}
