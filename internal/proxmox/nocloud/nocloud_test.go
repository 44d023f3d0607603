package nocloud_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/nocloud"
)

var settings = nocloud.Settings{
	InstanceID: "1234e5", Hostname: "web", Keys: []string{"ssh-ed25519 AAAA one"},
	CloudConfig: "#cloud-config\nhostname: web\nfqdn: web.example.com\nuser: admin\npassword: $5$salt$hash\nssh_authorized_keys:\n  - ssh-ed25519 AAAA one\nusers:\n  - default\n",
	Network: nocloud.Network{
		Interfaces: []nocloud.Interface{
			{Name: "eth0", MAC: "52:54:00:12:34:56", IP: "192.0.2.9/24", Gateway: "192.0.2.1", IP6: "2001:db8::9/64", Gateway6: "2001:db8::1"},
			{Name: "eth1", MAC: "BC:24:11:00:00:01", IP: "dhcp", IP6: "auto"},
		},
		Generated: "version: 1\nconfig:\n  - type: physical\n    name: eth7\n  - type: nameserver\n    address: ['192.0.2.53']\n    search: [example.com]\n",
	},
}

// reading is what cloud-init makes of an image.
type reading struct {
	Device, Users, Keys, Packages, Scripts      []string
	Instance, Host, Password, Timezone, Network string
}

// debianPython is the interpreter that sees Debian's packages.
const debianPython = "/usr/bin/python3"

func read(t *testing.T, texts nocloud.Texts) (r reading) {
	t.Helper()
	files, err := nocloud.Compose(texts, settings)
	if err != nil {
		t.Fatal(err)
	}
	image, err := os.Create(filepath.Join(t.TempDir(), "image.iso"))
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	if err := files.Write(image); err != nil {
		t.Fatal(err)
	}
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), debianPython, "-B", "testdata/read_image.py", image.Name())
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil || json.Unmarshal(output, &r) != nil {
		t.Fatalf("%v: %s%s", err, output, &complaints)
	}
	return r
}

func TestCloudInitReadsTextsAndSettings(t *testing.T) {
	if exec.CommandContext(t.Context(), debianPython, "-B", "-c", "import cloudinit.stages").Run() != nil {
		t.Skip("it needs Debian's cloud-init and genisoimage")
	}
	const script, parts = "#!/bin/sh\necho Grüße\n", "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n--b\nContent-Type: text/cloud-config\n\npackages: [git]\n--b--\n"
	const address = "address 192.0.2.9/24"
	for name, test := range map[string]struct {
		texts   nocloud.Texts
		differs func(*reading)
	}{
		"cloud config": {nocloud.Texts{nocloud.UserData: "#cloud-config\ntimezone: UTC\n"}, func(r *reading) { r.Timezone = "UTC" }},
		"script":       {nocloud.Texts{nocloud.UserData: script}, func(r *reading) { r.Scripts = []string{script} }},
		"parts":        {nocloud.Texts{nocloud.UserData: parts}, func(r *reading) { r.Packages = []string{"git"} }},
		"own users and keys": {nocloud.Texts{nocloud.UserData: "#cloud-config\nfqdn: db.example.org\nusers: [{name: ann}]\nssh_authorized_keys: [two]\n"},
			func(r *reading) {
				r.Host, r.Users, r.Keys = "db db.example.org", []string{"admin", "ann"}, append(r.Keys, "two")
			}},
		"vendor data alone": {nocloud.Texts{nocloud.VendorData: "#cloud-config\npackages: [git]\n"}, func(r *reading) { r.Packages = []string{"git"} }},
		"vendor config": {nocloud.Texts{nocloud.UserData: script, nocloud.VendorData: "#cloud-config\ntimezone: UTC\n"},
			func(r *reading) { r.Scripts, r.Timezone = []string{script}, "UTC" }},
		"vendor script":     {nocloud.Texts{nocloud.UserData: parts, nocloud.VendorData: script}, func(r *reading) { r.Scripts, r.Packages = []string{script}, []string{"git"} }},
		"vendor parts":      {nocloud.Texts{nocloud.UserData: script, nocloud.VendorData: parts}, func(r *reading) { r.Scripts, r.Packages = []string{script}, []string{"git"} }},
		"meta data":         {nocloud.Texts{nocloud.MetaData: `{"instance-id": "007"}`}, func(r *reading) { r.Instance = "007" }},
		"name in meta data": {nocloud.Texts{nocloud.MetaData: "local-hostname: db"}, func(r *reading) { r.Host = "db db" }},
		"name in user data": {nocloud.Texts{nocloud.UserData: "#cloud-config\nhostname: db\n"}, func(r *reading) { r.Host = "db db" }},
		"a word of MIME": {nocloud.Texts{nocloud.UserData: parts, nocloud.VendorData: script + "# MIME-Version: 1.0\n"},
			func(r *reading) { r.Scripts, r.Packages = []string{script + "# MIME-Version: 1.0\n"}, []string{"git"} }},
		"network": {nocloud.Texts{nocloud.NetworkConfig: "version: 2\nethernets: {eth0: {addresses: [198.51.100.4/24]}}\n"},
			func(r *reading) { r.Network = "address 198.51.100.4/24" }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := reading{
				Device: []string{"cidata", "iso9660"}, Instance: "1234e5", Host: "web web.example.com", Users: []string{"admin"}, Password: "$5$salt$hash", Keys: []string{"ssh-ed25519 AAAA one"},
				Network: address + "|gateway 192.0.2.1|2001:db8::9/64|gateway 2001:db8::1|52:54:00:12:34:56|eth1 inet dhcp|eth1 inet6 auto|dns-nameservers 192.0.2.53|dns-search example.com",
			}
			test.differs(&want)
			got := read(t, test.texts)
			for line := range strings.SplitSeq(want.Network, "|") {
				if !strings.Contains(got.Network, line) || strings.Contains(got.Network, "eth7") {
					t.Errorf("there is no %q in:\n%s", line, got.Network)
				}
			}
			if got.Network = want.Network; !reflect.DeepEqual(got, want) {
				t.Errorf("cloud-init reads\n%+v, not\n%+v", got, want)
			}
		})
	}
}

func TestMetaDataKeepsWhatItStates(t *testing.T) {
	for given, want := range map[string]string{
		"":                             "instance-id: \"1234e5\"\nlocal-hostname: web\npublic-keys:\n    - ssh-ed25519 AAAA one\n",
		"# nothing\n":                  "instance-id: \"1234e5\"\nlocal-hostname: web\npublic-keys:\n    - ssh-ed25519 AAAA one\n",
		"---\npublic-keys: []\nn: 010": "public-keys: []\nn: 010\ninstance-id: \"1234e5\"\nlocal-hostname: web\n",
	} {
		if files, err := nocloud.Compose(nocloud.Texts{nocloud.MetaData: given}, settings); err != nil || files[nocloud.MetaData] != want {
			t.Errorf("%q gives %q: %v", given, files[nocloud.MetaData], err)
		}
	}
	for _, given := range []string{"secret", "- secret", "a: [secret"} {
		if err := nocloud.CheckMetaData(given); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", given, err)
		}
	}
}
