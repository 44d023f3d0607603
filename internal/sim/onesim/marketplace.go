package onesim

import (
	"cmp"
	"strings"
)

var marketKind = &kind{method: "market", element: "MARKETPLACE", noun: "marketplace", acl: "MARKETPLACE", bit: 1 << 51, owned: true, globalNames: true}

// marketDriver is a MARKET_MAD_CONF of oned.conf. A public driver only lists appliances.
type marketDriver struct {
	public   bool
	required []string
}

func marketDrivers(morePublic []string) map[string]marketDriver {
	drivers := map[string]marketDriver{
		"one": {public: true}, "linuxcontainers": {public: true},
		"http": {required: []string{"BASE_URL", "PUBLIC_DIR"}}, "s3": {required: []string{"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "BUCKET"}},
	}
	for _, name := range morePublic {
		drivers[name] = marketDriver{public: true}
	}
	return drivers
}

type marketplace struct {
	object
	disabled   bool
	appliances idSet
}

func (m *marketplace) driver() string { return m.attrs.get("MARKET_MAD") }

func (m *marketplace) write(w *writer, _ *cloud, as view) {
	w.raw("<MARKETPLACE>")
	m.writeOwner(w)
	w.printf("<STATE>%d</STATE>", bit(m.disabled))
	w.cdata("MARKET_MAD", m.driver())
	w.raw("<ZONE_ID><![CDATA[0]]></ZONE_ID><TOTAL_MB>0</TOTAL_MB><FREE_MB>0</FREE_MB><USED_MB>0</USED_MB>")
	w.ids("MARKETPLACEAPPS", m.appliances)
	m.writePermissions(w)
	m.writeTemplate(w, as)
	w.raw("</MARKETPLACE>")
}

func newMarketplace(o object) *marketplace {
	delete(o.attrs, "ZONE_ID")
	m := &marketplace{object: o, appliances: idSet{}}
	if state := strings.ToUpper(o.attrs.get("STATE")); state == "ENABLED" || state == "DISABLED" {
		m.disabled = state == "DISABLED"
		delete(o.attrs, "STATE")
	}
	return m
}

func (c *cloud) checkMarketDriver(attrs template) error {
	name := attrs.get("MARKET_MAD")
	driver, defined := c.marketDrivers[name]
	if name == "" {
		return invalid("No marketplace driver (MARKET_MAD) in template.")
	} else if !defined {
		return invalid("MARKET_MAD_CONF named \"%s\" is not defined in oned.conf", name)
	}
	for _, key := range driver.required {
		if attrs.get(key) == "" {
			return invalid("MarketPlace template is missing the \"%s\" attribute or it's empty.", key)
		}
	}
	return nil
}

// forgetAppliances drops them without a word to the driver.
func (c *cloud) forgetAppliances(m *marketplace) {
	for id := range m.appliances {
		c.appliances.drop(c, id)
	}
	m.appliances = idSet{}
}

func (c *cloud) serveMarketplaces() {
	p := c.marketplaces
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveUpdate(c, func(m *marketplace, next template) error {
		if next.get("MARKET_MAD") == "" {
			next.set("MARKET_MAD", m.driver())
			return nil
		}
		return c.checkMarketDriver(next)
	})
	c.write("market.allocate", "s", func(r *request) (int, error) {
		o, err := p.draftFrom(r)
		if err = cmp.Or(withoutFullStop(err), c.checkMarketDriver(o.attrs)); err != nil {
			return 0, recode(err, CodeAllocate, "Error allocating a new marketplace. ")
		}
		p.put(newMarketplace(o))
		return o.id, nil
	})
	p.serve(c, "enable", "ib", opManage, func(r *request, m *marketplace) error {
		if !m.disabled && !r.flag(1) {
			c.forgetAppliances(m)
		}
		m.disabled = !r.flag(1)
		return nil
	})
	p.serveDelete(c, opManage, func(_ *request, m *marketplace) error {
		if len(m.appliances) > 0 && !c.marketDrivers[m.driver()].public {
			return refused("marketplace  %d is not empty.", m.id)
		}
		c.forgetAppliances(m)
		return nil
	})
}

// withoutFullStop words a taken name as the pools of marketplaces and appliances do.
func withoutFullStop(err error) error {
	if err != nil && strings.HasPrefix(err.Error(), "NAME is already taken") {
		return invalid("%s", strings.TrimSuffix(err.Error(), "."))
	}
	return err
}
