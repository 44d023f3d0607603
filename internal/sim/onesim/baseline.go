package onesim

import "strconv"

// addBaseline builds a fresh installation with two monitored hosts.
func (c *cloud) addBaseline(login Login) {
	builtIn := func(k *kind, id int, name, text string) object {
		o := systemObject(k, id, name)
		o.attrs = must(parseTemplate(text))
		return o
	}
	home := &zone{builtIn(zoneKind, 0, "OpenNebula", `ENDPOINT_GRPC="localhost:0"`)}
	home.attrs.set("ENDPOINT", login.Endpoint)
	c.zones.put(home)

	admins, users := newGroup(0, "oneadmin"), newGroup(1, "users")
	users.attrs.setVector("SUNSTONE", vector{"DEFAULT_VIEW": "cloud", "VIEWS": "cloud",
		"GROUP_ADMIN_DEFAULT_VIEW": "groupadmin", "GROUP_ADMIN_VIEWS": "groupadmin,cloud"})
	oneadmin, serveradmin := newUser(0, login.Username, admins), newUser(1, "serveradmin", admins)
	oneadmin.driver, oneadmin.password = "core", hashPassword(login.Password)
	serveradmin.driver, serveradmin.password = "server_cipher", randomHex(32)
	for _, u := range []*user{oneadmin, serveradmin} {
		c.users.put(u)
		join(u, admins)
	}

	creatable := kindsNamed("VM+IMAGE+TEMPLATE+DOCUMENT+SECGROUP+VMGROUP+BACKUPJOB")
	c.addRule(grant{selectGroup | 1, creatable | selectAll, opCreate, selectAll})
	c.addRule(grant{selectAll, zoneKind.bit | selectAll, opUse, selectAll})
	c.addRule(grant{selectAll, kindsNamed("MARKETPLACE+MARKETPLACEAPP") | selectAll, opUse, selectAll})
	everyone := newVDC(builtIn(vdcKind, 0, "default", `DESCRIPTION="Every new group is added to this VDC. `+
		`Use it to store default access rules for your groups. NOTE: You may need to remove a group from the `+
		`default VDC before assigning it to other VDC."`))
	everyone.members[clusterKind][allResources] = true
	c.vdcs.put(everyone)
	c.groups.put(admins)
	c.addGroup(users)

	c.clusters.put(newCluster(systemObject(clusterKind, 0, "default")))
	for id := range 2 {
		h := newHost(id, "host"+strconv.Itoa(id), "dummy", "kvm", idSet{0: true})
		h.probe()
		c.hosts.put(h)
	}
	for _, o := range []object{
		builtIn(datastoreKind, 0, "system", "TYPE=SYSTEM_DS TM_MAD=dummy"),
		builtIn(datastoreKind, 1, "default", "TYPE=IMAGE_DS TM_MAD=dummy DS_MAD=dummy"),
		builtIn(datastoreKind, 2, "files", "TYPE=FILE_DS TM_MAD=dummy DS_MAD=dummy"),
	} {
		o.clusters[0] = true
		c.datastores.put(must(newDatastore(o)))
	}

	for _, o := range []object{
		builtIn(marketKind, 0, "OpenNebula Public", `MARKET_MAD=one DESCRIPTION="OpenNebula Systems MarketPlace"`),
		builtIn(marketKind, 1, "Linux Containers", `MARKET_MAD=linuxcontainers STATE=DISABLED `+
			`DESCRIPTION="MarketPlace for the public image server fo LXC & LXD hosted at linuxcontainers.org"`),
	} {
		o.perms = [9]int{1, 1, 1, 1, 0, 0, 1, 0, 0}
		c.marketplaces.put(newMarketplace(o))
	}

	open := newSecurityGroup(builtIn(securityGroupKind, 0, "default", `DESCRIPTION="The default security group is `+
		`added to every network. Use it to add default filter rules for your networks. You may remove this security `+
		`group from any network by updating its properties."
		RULE=[PROTOCOL=ALL,RULE_TYPE=OUTBOUND] RULE=[PROTOCOL=ALL,RULE_TYPE=INBOUND]`))
	open.perms = [9]int{1, 1, 1, 1, 0, 0, 1, 0, 0}
	c.securityGroups.put(open)
}

// must is for the constants above, which cannot be wrong at run time.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
