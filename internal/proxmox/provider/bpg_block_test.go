package provider_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestBPGBlockWinsOverItsVariables(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	t.Setenv("PROXMOX_VE_ENDPOINT", "not a URL")
	t.Setenv("PM_VE_API_TOKEN", c.Login().APIToken+"\r")
	t.Setenv("PROXMOX_VE_INSECURE", "Yes")
	workspace := plantest.Workspace{Provider: provider.New(), Block: "endpoint = " + strconv.Quote(c.Login().Endpoint)}
	workspace.New(t, bpg.PoolType).Apply(`pool_id = "a"`)

	t.Setenv("PROXMOX_VE_INSECURE", "perhaps")
	problems := workspace.Provider.Configure(t.Context(), plantest.Decode(t, workspace.Provider.Config, workspace.Block))
	if !plantest.Says(problems, "PROXMOX_VE_INSECURE must be true or false") {
		t.Errorf("got %v", problems)
	}
}

func TestRandomIDsStayInTheirRange(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Block += "random_vm_ids = true\nrandom_vm_id_start = 500\nrandom_vm_id_end = 502\n"
	for range 3 {
		c.New(t, bpg.VMType).Apply(`node_name = "px01"`)
	}
	for _, id := range []string{"500", "501", "502"} {
		c.Do("GET /nodes/px01/qemu/" + id + "/config")
	}
	if outcome := c.New(t, bpg.VMType).TryApply(`node_name = "px01"`, nil); !outcome.Says("no free guest id") {
		t.Error(outcome)
	}
}

func TestUnknownEndpointStillPlansACreation(t *testing.T) {
	workspace := plantest.Workspace{Provider: provider.New(), Block: "endpoint = unknown"}
	vm := workspace.New(t, bpg.VMType)
	vm.Expect(plantest.Create, `node_name = "px01"`)
	if err := vm.TryImport("100").Err(); err == nil || !strings.Contains(err.Error(), "not known yet") {
		t.Errorf("got %v", err)
	}
}

func TestARefreshDoesWithoutWhatOnlyAnApplyNeeds(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	block := c.Block
	c.Block += c.SSHBlock()
	const fileType, snippet = "proxmox_virtual_environment_file", "node_name = \"px01\"\ndatastore_id = \"local\"\nsource_raw {\nfile_name = \"a.yaml\"\ndata = \"x\"\n}"
	file := c.New(t, fileType)
	file.Apply(snippet)
	for _, late := range []string{
		"ssh { private_key = unknown }", "ssh {\nnode {\nname = \"px01\"\naddress = unknown\n}\n}", "ssh = unknown",
		"ssh { agent = unknown }\ntmp_dir = unknown\npm_timeout = unknown\nrandom_vm_ids = true\nrandom_vm_id_start = 200000\nrandom_vm_id_end = unknown",
	} {
		workspace := plantest.Workspace{Provider: provider.New(), Block: block + late}
		planner := workspace.New(t, fileType)
		planner.State = file.State
		planner.Expect(plantest.Nothing, snippet)
	}
}

func TestAPrivateCertificateInEitherDialect(t *testing.T) {
	login := pvetest.Start(t, pvesim.Options{}).Login()
	t.Setenv("PROXMOX_VE_INSECURE", "")
	for _, connection := range []string{
		fmt.Sprintf("endpoint = %q\napi_token = %q\n", login.Endpoint, login.APIToken),
		fmt.Sprintf("pm_api_url = %q\npm_user = %q\npm_password = %q\n", login.Endpoint, login.Username, login.Password),
	} {
		for anchor, refusal := range map[string]string{
			"ca_certificate = " + strconv.Quote(login.CACertificate): "", "fingerprint = " + strconv.Quote(login.Fingerprint): "",
			"": login.Fingerprint, "insecure = true\nfingerprint = " + strconv.Quote(strings.Repeat("00", 32)): "was renewed",
		} {
			workspace := plantest.Workspace{Provider: provider.New(), Block: connection + anchor}
			if _, problems := workspace.ReadData(t, "proxmox_version", ""); problems.Failed() != (refusal != "") || refusal != "" && !plantest.Says(problems, refusal) {
				t.Errorf("with %q it says %v", anchor, problems)
			}
		}
	}
}
