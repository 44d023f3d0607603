package onesim

import (
	"math/rand/v2"
)

// cloud is the daemon's state. The server's mutex guards all of it.
type cloud struct {
	// config has the entries of oned.conf that are simulated.
	config map[string]string

	release       release
	choices       Choices
	methods       map[string]method
	clock         clock
	brokenDrivers map[DriverAction]string
	marketDrivers map[string]marketDriver
	// halfWrite makes the present call fail between a router and its VMs.
	halfWrite bool

	vms            *pool[*vm]
	templates      *pool[*vmTemplate]
	images         *pool[*image]
	networks       *pool[*network]
	securityGroups *pool[*securityGroup]
	vmGroups       *pool[*vmGroup]
	routers        *pool[*router]
	users          *pool[*user]
	groups         *pool[*group]
	clusters       *pool[*cluster]
	hosts          *pool[*host]
	datastores     *pool[*datastore]
	vdcs           *pool[*vdc]
	zones          *pool[*zone]
	marketplaces   *pool[*marketplace]
	appliances     *pool[*appliance]
	documents      *pool[*document]

	rules              []aclRule
	nextRule           int
	defaultUserQuotas  quotas
	defaultGroupQuotas quotas
	vncPorts           idSet
	unplaced           idSet
	nextScheduled      int
}

type method struct {
	signature string
	writes    bool
	run       func(*request) (Reply, error)
}

// request is one call, with arguments that fit the method's signature.
type request struct {
	*cloud
	caller *user
	serial int
	args   []any
}

func newCloud(login Login, options Options, of release) *cloud {
	c := &cloud{
		release:        of,
		methods:        map[string]method{},
		clock:          newClock(options),
		brokenDrivers:  map[DriverAction]string{},
		vms:            newPool[*vm](vmKind, 0),
		templates:      newPool[*vmTemplate](templateKind, 0),
		images:         newPool[*image](imageKind, 0),
		networks:       newPool[*network](networkKind, 0),
		securityGroups: newPool[*securityGroup](securityGroupKind, 100),
		vmGroups:       newPool[*vmGroup](vmGroupKind, 0),
		routers:        newPool[*router](routerKind, 0),
		users:          newPool[*user](userKind, 0),
		groups:         newPool[*group](groupKind, 100),
		clusters:       newPool[*cluster](clusterKind, 100),
		hosts:          newPool[*host](hostKind, 0),
		datastores:     newPool[*datastore](datastoreKind, 100),
		vdcs:           newPool[*vdc](vdcKind, 100),
		zones:          newPool[*zone](zoneKind, 100),
		marketplaces:   newPool[*marketplace](marketKind, 100),
		appliances:     newPool[*appliance](applianceKind, 0),
		documents:      newPool[*document](documentKind, 0),
		marketDrivers:  marketDrivers(options.PublicMarketDrivers),
		vncPorts:       idSet{},
		unplaced:       idSet{},
	}
	c.read("system.version", "", func(*request) (string, error) { return options.Version, nil })
	c.serveConfig(options.VDCRights)
	for _, serve := range []func(){
		c.serveVMs, c.serveTemplates, c.serveImages, c.serveNetworks, c.serveSecurityGroups, c.serveVMGroups,
		c.serveRouters, c.serveUsers, c.serveGroups, c.serveQuotas, c.serveACL, c.serveClusters, c.serveHosts,
		c.serveDatastores, c.serveVDCs, c.serveZones, c.serveMarketplaces, c.serveAppliances, c.serveDocuments,
	} {
		serve()
	}
	c.addBaseline(login)
	return c
}

func (c *cloud) call(name string, caller *user, args []any) (Reply, error) {
	m, ok := c.methods[name]
	if !ok {
		return Reply{}, unknownMethod(name)
	}
	if err := checkParameters(m.signature, args); err != nil {
		return Reply{}, err
	}
	reply, err := m.run(&request{cloud: c, caller: caller, serial: 1 + rand.IntN(9999), args: args})
	if err != nil {
		return Reply{}, asError(err).in(name)
	}
	if reason := beyondBasicPlane(reply.Body); reason != "" {
		return Reply{}, failure(FaultInternal, "Unexpected error executing code for particular method, detected by "+
			"Xmlrpc-c method registry code.  Method did not fail; rather, it did not complete at all.  %s", reason)
	}
	return reply, nil
}

// read serves a method that answers with a body.
func (c *cloud) read(name, signature string, run func(*request) (string, error)) {
	c.methods["one."+name] = method{signature, false, func(r *request) (Reply, error) {
		body, err := run(r)
		return Reply{Body: body}, err
	}}
}

// write serves a method that answers with an id.
func (c *cloud) write(name, signature string, run func(*request) (int, error)) {
	c.methods["one."+name] = method{signature, true, func(r *request) (Reply, error) {
		id, err := run(r)
		return Reply{ID: id}, err
	}}
}

func argument[T any](r *request, position int, fallback T) T {
	if position < len(r.args) {
		return r.args[position].(T)
	}
	return fallback
}

func (r *request) int(position int) int     { return argument(r, position, 0) }
func (r *request) text(position int) string { return argument(r, position, "") }
func (r *request) flag(position int) bool   { return argument(r, position, false) }

func (r *request) template(position int) (template, error) { return parseTemplate(r.text(position)) }

// merges reads an update mode: 0 replaces and 1 merges.
func (r *request) merges(position int) (bool, error) {
	mode := r.int(position)
	if mode != 0 && mode != 1 {
		return false, failure(CodeAPI, "Wrong update type")
	}
	return mode == 1, nil
}
