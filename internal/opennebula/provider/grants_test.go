package provider

import (
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
)

func vdcWith(name, grants string) string {
	return lines(`name = "{own}`+name+`"; group_ids = [{team}]`) + block("zones", grants)
}

// teamRules returns the team's rules for hosts and networks, without the group and the zone.
func (c *cloud) teamRules() string {
	var rules []string
	for _, rule := range c.read("acl.info").Elements() {
		if parts := strings.Fields(rule.Get("STRING")); parts[0] == c.local("@{team}") && !strings.HasSuffix(parts[1], "*") && !strings.HasPrefix(parts[1], "ZONE") {
			rules = append(rules, parts[1]+" "+parts[2])
		}
	}
	slices.Sort(rules)
	return strings.Join(rules, ", ")
}

func TestNoteOnAVDCGivesNoRightsOfItsOwn(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := vdcWith("a", "vnet_ids = [{net0}]")
	vdc, id := c.applied("virtual_data_center", body)
	c.do("acl.delrule", c.read("acl.info").Find("ACL", "STRING", c.local("@{team} NET/#{net0} USE #0")).Int("ID"))
	c.do("vdc.update", id, `FIXPOINT_RULES="@{team} NET/#{net0} USE+MANAGE+ADMIN #0,@{team} NET/#{net1} USE #0,nonsense,@{team} NET/#{net0} USE #0"`, 1)
	says(t, vdc.Apply(body), "did not finish")
	equal(t, "the rules", c.teamRules(), c.local("NET/#{net0} USE"))
	equal(t, "the note", c.info("vdc", id).Get("TEMPLATE", "FIXPOINT_RULES"), "")
}

func TestRestoredRulesHaveTheSitesRights(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{VDCRights: map[string]string{
		"DEFAULT_VDC_VNET_ACL": "MANAGE+USE", "DEFAULT_VDC_CLUSTER_HOST_ACL": "USE", "DEFAULT_VDC_CLUSTER_DATASTORE_ACL": "-",
	}})
	const grants = "vnet_ids = [0]; cluster_ids = [0]"
	c.applied("virtual_data_center", vdcWith("a", grants))
	second, _ := c.applied("virtual_data_center", vdcWith("b", grants))
	emptied := vdcWith("b", "vnet_ids = []; cluster_ids = []")
	c.killed(second, emptied, "vdc.delvnet")
	equal(t, "the rules after the kill", c.teamRules(), "")
	second.Apply(emptied)
	equal(t, "the rules", c.teamRules(), "HOST/%0 USE, NET/#0 USE+MANAGE, NET/%0 USE")
}

func TestVDCGetsANoteOnlyWhileItWithdraws(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	c.applied("virtual_data_center", vdcWith("a", "vnet_ids = [0]"))
	second, _ := c.applied("virtual_data_center", vdcWith("b", "vnet_ids = [0]"))
	c.ResetRequests()
	second.Apply(vdcWith("c", "vnet_ids = [0, 1]"))
	equal(t, "the writes", strings.Join(c.writes(), " "), "one.vdc.rename one.vdc.addvnet")
	second.Apply(vdcWith("c", "vnet_ids = [-10]"))
	equal(t, "the rules", c.teamRules(), "NET/#0 USE")
}
