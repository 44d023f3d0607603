package provider

import (
	"strconv"
	"testing"

	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

var olderVersions = []string{"6.10.5", "7.0.2"}

func TestOldServerGetsOneError(t *testing.T) {
	c := emptySimulator(t, onesim.Options{Version: "6.8.3"})
	problems := c.Provider.Configure(t.Context(), plantest.Decode(t, c.Provider.Config, c.Block))
	if len(problems) != 1 || !plantest.Says(problems, "the server is OpenNebula 6.8.3", "needs OpenNebula 6.10 or later") {
		t.Errorf("it says %v", problems)
	}
}

func TestOldServerIsRefusedThoughItWasSilentAtFirst(t *testing.T) {
	c := emptySimulator(t, onesim.Options{Version: "5.12.0.4"})
	restore := c.FailMethod("one.system.version", onesim.CodeInternal, "not now")
	c.Configure(t)
	restore()
	zone := c.Provider.DataSources["opennebula_zone"]
	if _, problems := zone.Read(t.Context(), plantest.Decode(t, zone.Schema(), "id = 0")); !plantest.Says(problems, "needs OpenNebula 6.10 or later") {
		t.Errorf("it says %v", problems)
	}
}

func TestOlderReleases(t *testing.T) {
	t.Parallel()
	for _, version := range olderVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			plainVMLives(t, newSimulator(t, lagging(t, version)).cloud)
			checkReleaseDifferences(t, newSimulator(t, lagging(t, version)).cloud)
		})
	}
}

func TestEditsThatDependOnTheRelease(t *testing.T) {
	t.Parallel()
	checkReleaseDifferences(t, newCloud(t))
}

func checkReleaseDifferences(t *testing.T, c *cloud) {
	with := func(role, gic, tpm string) string {
		return small + block("vmgroup", `vmgroup_id = {g0}; role = "`+role+`"`) +
			block("template_section", `name = "features"; elements = { gic = "`+gic+`" }`) +
			block("template_section", `name = "tpm"; elements = { model = "`+tpm+`" }`) +
			block("template_section", `name = "iommu"; elements = { model = "virtio", mode = "single" }`)
	}
	vm, id := c.applied(machine, with("one", "2", "tpm-tis"))
	c.resource(machine).Import(strconv.Itoa(id)).Expect(plantest.Nothing, with("one", "2", "tpm-tis"))
	says(t, vm.Expect(plantest.Nothing, with("one", "2", "tpm-crb")), "only at creation")

	want := "two 3"
	if outcome := vm.Apply(with("two", "3", "tpm-tis")); c.release() < object.Release74 {
		says(t, outcome, "Before OpenNebula 7.4 the server sets it only at creation")
		want = "one 2"
	}
	equal(t, "the role and the feature", c.conf(id).Get("VMGROUP", "ROLE")+" "+c.conf(id).Get("FEATURES", "GIC"), want)
}
