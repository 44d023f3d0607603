package provider

import (
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

// formerMarketDrivers are those that the incumbent has blocks for, and that a stock server has no more.
var formerMarketDrivers = []string{"turnkeylinux", "dockerhub"}

// The URLs resolve nowhere.
var (
	httpBackend = block("http", `endpoint_url = "http://market.invalid/"; path = "/var/tmp/market"`)
	s3Backend   = block("s3", `access_key_id = "key"; secret_access_key = "hush-hush"; bucket = "b"; region = "r"; endpoint_url = "http://s3.invalid/"`)
	oneBackend  = block("one", `endpoint_url = "http://market.invalid/"`)
	shop        = `name = "{own}shop"` + "\n"
	appliance   = lines(`name = "{own}app"; market_id = {market0}; type = "IMAGE"; origin_id = {img0}`)
)

// furnishMarkets adds the marketplaces market0 and market1.
func (c *cloud) furnishMarkets() {
	c.needsDummies()
	for _, name := range []string{"market0", "market1"} {
		c.names[name] = strconv.Itoa(c.call("market.allocate", "NAME={own}"+name+"\nMARKET_MAD=http\nBASE_URL=\"http://market.invalid/\"\nPUBLIC_DIR=/var/tmp/market").ID)
	}
}

func marketCloud(t *testing.T) *cloud {
	t.Parallel()
	c := newCloud(t)
	c.furnishMarkets()
	return c
}

func marketWalks() map[string]plantest.Walk {
	with := bodies{"one": oneBackend, "http": httpBackend, "s3": s3Backend}
	for _, name := range []string{"lxc", "turnkey"} {
		with[name] = block(name, `endpoint_url = "http://market.invalid/"`)
	}
	for _, path := range strings.Fields("id name permissions uid gid uname gname description tags tags_all template_section timeouts disabled") {
		with[path] = httpBackend
	}
	return map[string]plantest.Walk{
		"marketplace": {Base: shop, With: with, Skip: bodies{"dockerhub": "TestMarketplaceChangesItsDriver"}},
		"marketplace_appliance": {
			Base: appliance, Samples: samples{"market_id": {"{market1}"}, "type": {`"VMTEMPLATE"`}},
			Skip: bodies{"origin_id": "TestOnlyItsMarketplaceReplacesAnAppliance"},
		},
	}
}

// hasFormerDrivers is also the sign of a server whose drivers may be let loose without a URL.
func (c *cloud) hasFormerDrivers() bool {
	probe, err := c.try("market.allocate", "NAME={own}probe\nMARKET_MAD=turnkeylinux\nSTATE=DISABLED")
	if err == nil {
		c.call("market.delete", probe.ID)
	}
	return err == nil
}

func keysOf(c *cloud, id int) string {
	var pairs []string
	for _, attribute := range c.info("market", id).Child("TEMPLATE").Elements() {
		pairs = append(pairs, attribute.Name+"="+attribute.Text)
	}
	return strings.Join(pairs, " ")
}

func TestMarketplaceChangesItsDriver(t *testing.T) {
	c := marketCloud(t)
	market, id := c.applied("marketplace", shop+httpBackend)
	const bucket = "BUCKET=b ENDPOINT=http://s3.invalid/ "
	const rest = "MARKET_MAD=s3 READ_LENGTH=100 REGION=r SECRET_ACCESS_KEY=hush-hush "
	steps := [][2]string{
		{s3Backend, "ACCESS_KEY_ID=key AWS=no " + bucket + rest + "TOTAL_MB=1048576"},
		{strings.Replace(s3Backend, "bucket", "type = \"ceph\"\nbucket", 1), "ACCESS_KEY_ID=key AWS=no " + bucket + "FORCE_PATH_STYLE=YES " + rest + "SIGNATURE_VERSION=s3 TOTAL_MB=1048576"},
		{oneBackend, "ENDPOINT=http://market.invalid/ MARKET_MAD=one"},
	}
	if c.hasFormerDrivers() {
		steps = append(steps, [2]string{"dockerhub = true", "MARKET_MAD=dockerhub"}, [2]string{block("one", ""), "MARKET_MAD=one"})
	}
	for _, step := range append(steps, [2]string{httpBackend, "BASE_URL=http://market.invalid/ MARKET_MAD=http PUBLIC_DIR=/var/tmp/market"}) {
		market.Expect(plantest.Update, shop+step[0])
		market.Apply(shop + step[0])
		equal(t, "the template", keysOf(c, id), step[1])
		equal(t, "whether private state has the secret", strings.Contains(string(market.Private), "hush-hush"), false)
		c.resource("marketplace").Import(strconv.Itoa(id)).Expect(plantest.Nothing, shop+step[0])
	}
	c.do("market.update", id, "MARKET_MAD=one\nENDPOINT=\"http://market.invalid/\"", 1)
	market.Apply(shop + httpBackend)
	equal(t, "the driver after a repair", c.info("market", id).Get("MARKET_MAD"), "http")

	says(t, c.resource("marketplace").Expect(plantest.Refused, `name = "other"`), "has no driver")
	says(t, market.Expect(plantest.Refused, shop+httpBackend+s3Backend), "has one driver")
	says(t, market.Expect(plantest.Nothing, shop+httpBackend+`tags = { public_dir = "/" }`), "ignores the tag PUBLIC_DIR")
}

func TestMarketplaceWithADriverOfTheSitesOwn(t *testing.T) {
	c := emptySimulator(t, onesim.Options{PublicMarketDrivers: []string{"own"}})
	body := shop + `tags = { market_mad = "own", endpoint = "here" }`
	market, id := c.applied("marketplace", body)
	c.resource("marketplace").Import(strconv.Itoa(id)).Expect(plantest.Nothing, body)
	market.Apply(shop + oneBackend)
	equal(t, "the template", keysOf(c.cloud, id), "ENDPOINT=http://market.invalid/ MARKET_MAD=one")
	market.Apply(body)
	equal(t, "the template", keysOf(c.cloud, id), "ENDPOINT=here MARKET_MAD=own")
}

func TestMarketplaceWarnsOfLosingItsAppliances(t *testing.T) {
	c := marketCloud(t)
	market, id := c.applied("marketplace", shop+httpBackend)
	market.Expect(plantest.Update, shop+httpBackend+"disabled = true")
	app := c.do("marketapp.allocate", "NAME={own}app\nORIGIN_ID={img0}", id).ID
	for _, body := range []string{httpBackend + "disabled = true", oneBackend} {
		says(t, market.Expect(plantest.Update, shop+body), "will lose its appliances", strconv.Itoa(app))
		says(t, market.Fork().In(c.With(`forbid = ["data_loss"]`)).Expect(plantest.Refused, shop+body), "the loss of the appliances")
	}
	says(t, market.Expect(plantest.Update, shop+s3Backend), "cannot delete them")
	equal(t, "whether the destroy is refused", plantest.Says(market.TryDestroy(), "is not empty"), true)

	// One that is added between the plan and the apply stops the apply.
	empty, id := c.applied("marketplace", `name = "{own}empty"`+httpBackend)
	late := empty.TryApply(`name = "{own}empty"`+httpBackend+"disabled = true", func() { c.do("marketapp.allocate", "NAME={own}late\nORIGIN_ID={img0}", id) })
	equal(t, "whether the apply fails", late.Diagnostics.Failed(), true)
	equal(t, "the appliances left", len(c.info("market", id).IDs("MARKETPLACEAPPS")), 1)
}

func TestOnlyItsMarketplaceReplacesAnAppliance(t *testing.T) {
	c := marketCloud(t)
	app, id := c.applied("marketplace_appliance", appliance)
	edited := func(from, to string) string { return strings.Replace(appliance, from, to, 1) }
	app.Expect(plantest.Update, edited(`app"`, `new"`))
	equal(t, "the origin after an import", c.resource("marketplace_appliance").Import(strconv.Itoa(id)).Get("origin_id"), c.local("{img0}"))
	equal(t, "the warnings without origin_id", len(app.Expect(plantest.Nothing, edited("origin_id = {img0}", "")).Diagnostics), 0)
	says(t, app.Expect(plantest.Nothing, edited("{img0}", "{img1}")), "keeps its origin_id")
	says(t, app.Expect(plantest.Nothing, edited("IMAGE", "VMTEMPLATE")), "keeps its type")
	says(t, app.Expect(plantest.Replace, edited("{market0}", "{market1}")), "its copy of the image")
	says(t, app.Fork().In(c.With(`forbid = ["data_loss"]`)).PlanDestroy(), "the loss of its copy of the image")

	says(t, app.TryApply(edited("{market0}", "0"), nil), "is a public one")
	equal(t, "its state after a replacement that cannot succeed", c.info("marketapp", id).Get("STATE"), "1")
	says(t, c.resource("marketplace_appliance").Expect(plantest.Refused, edited("origin_id = {img0}", "")), "has no origin_id")
	c.applied("marketplace_appliance", lines(`name = "{own}vm"; market_id = {market0}; type = "VMTEMPLATE"; apptemplate64 = "QT0x"`))
}

func TestAnApplianceThatFailsIsInState(t *testing.T) {
	c := marketCloud(t)
	missing := strings.Replace(appliance, "{img0}", "99999", 1)
	says(t, c.resource("marketplace_appliance").Plan(missing), "There is no image 99999")
	app := c.Unchecked().New(t, "opennebula_marketplace_appliance")
	says(t, app.TryApply(missing, nil), "Image does not exist")
	says(t, app.Expect(plantest.Nothing, missing), "has failed")
	app.Destroy()
	equal(t, "the appliances left", len(c.info("market", c.id("market0")).IDs("MARKETPLACEAPPS")), 0)

	if sim, ok := c.server.(*onesim.Server); ok {
		defer sim.FailDriver(onesim.DriverImportAppliance, "no room")()
		says(t, c.resource("marketplace_appliance").TryApply(appliance, nil), "could not store it", "no room")
	}
}
