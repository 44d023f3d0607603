package adopt_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/testkit/usertest"
)

func TestAdoptRehearseAndImportByThePrintedSteps(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := randomCluster(t, 12)
		// Reading is all that adopt and its plan need.
		c.Do("POST /access/users", "userid", "audit@pve", "password", "fake-password")
		c.Do("PUT /access/acl", "path", "/", "users", "audit@pve", "roles", "PVEAuditor")
		u = u.With(c.Variables()...).With("PROXMOX_VE_USERNAME=audit@pve", "PROXMOX_VE_PASSWORD=fake-password", "PM_USER=", "PM_PASS=")
		usertest.Want(t, u.Fixpoint(0, "adopt", "proxmox", "--out", "./", "--save", "cluster.json"), "Wrote 12 guests", u.CLI+" plan # 12 to import")
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		usertest.Want(t, u.Do(0, "plan", "-no-color"), "12 to import, 0 to add, 0 to change, 0 to destroy")
		same(t, c.Writes(), nil)

		c.ResetRequests()
		u.Write("guests.tf", strings.Replace(u.Read("guests.tf"), "  node_name", "  protection = true\n  node_name", 1))
		usertest.Want(t, u.Fixpoint(0, "sim", "proxmox", "--load", "cluster.json", "--", u.CLI, "apply", "-auto-approve", "-no-color"),
			"12 imported, 0 added, 1 changed, 0 destroyed")
		same(t, len(c.Requests()), 0)
	})
}

func TestEachMistakeGetsOneMessageWithItsFix(t *testing.T) {
	t.Parallel()
	u, c, cloud := usertest.New(t, ""), randomCluster(t, 1), randomCloud(t, 0)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	pve, one := u.With(c.Variables()[:4]...), u.With(cloud.Variables()...)
	u.Write("later.json", `{"format": "fixpoint-cluster", "version": 2}`)
	sample, _ := filepath.Abs("description/testdata/v1-opennebula.json")
	defer u.Unchanged()()
	for _, mistake := range []struct {
		user       *usertest.User
		args, says string
	}{
		{u, "adopt proxmox --out a", "set PROXMOX_VE_ENDPOINT"},
		{u, "adopt opennebula --out a", "set OPENNEBULA_ENDPOINT"},
		{pve, "adopt proxmox", "--out infra"},
		{pve, "adopt proxmox infra", "--out infra"},
		{pve, "adopt promox", "proxmox or opennebula"},
		{pve, "adopt --out a", "proxmox or opennebula"},
		{pve.With("PROXMOX_VE_PASSWORD=" + fakeSecret), "adopt proxmox --out a", "password"},
		{pve.With("PROXMOX_VE_INSECURE="), "adopt proxmox --out a", "certificate"},
		{pve.With("PROXMOX_VE_ENDPOINT=https://" + listener.Addr().String()), "adopt proxmox --out a", "connection refused"},
		{one.With("OPENNEBULA_PASSWORD=" + fakeSecret), "adopt opennebula --out a", "password"},
		{one, "adopt opennebula --out a", "sees no guest"},
		{u, "sim proxmox --load later.json", "format version 2, and this release reads up to 1: upgrade fixpoint"},
		{u, "sim proxmox --load " + sample, "load it with fixpoint sim opennebula"},
		{u, "install bpg/proxmox@1.2.3", "goes after --as"},
		{u, "sim proxmox tofu test", "a command goes after --"},
		{u, "sim proxmox -- tofu test", `there is no program "tofu"`},
	} {
		output := mistake.user.Fixpoint(1, strings.Fields(mistake.args)...)
		usertest.Want(t, output, mistake.says)
		lacks(t, output, fakeSecret)
		if strings.Count(output, "Error") != 1 {
			t.Errorf("%s should give one error:\n%s", mistake.args, output)
		}
	}
}

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	u := usertest.New(t, "")
	for _, platform := range []string{"proxmox", "opennebula"} {
		u.Write(filepath.Join(u.Home, "saved.json"), readFile(t, "description/testdata/v1-"+platform+".json"))
		u.Fixpoint(0, "sim", platform, "--load=~/saved.json", "--", filepath.Join(u.Bin, "fixpoint"), "adopt", strings.ToUpper(platform), "--out=~/"+platform+"/")
		same(t, readFile(t, u.Home, platform, "guests.tf"), readFile(t, "testdata", platform+".tf"))
	}
	usertest.Want(t, u.Fixpoint(0, "install", "--as", "BPG/proxmox@= v0.66.0,"), "registry.opentofu.org/bpg/proxmox 0.66.0")
}
