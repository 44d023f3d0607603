package adopt_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/acceptance"
)

type cloud struct {
	*onesim.Server
	t testing.TB
}

func startCloud(t testing.TB) cloud {
	acceptance.SimulatorOnly(t)
	server, err := onesim.Start(onesim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return cloud{server, t}
}

func (c cloud) do(method string, args ...any) int {
	c.t.Helper()
	reply, err := c.Call("one."+method, args...)
	if err != nil {
		c.t.Fatalf("%v\n%v", err, args)
	}
	c.Settle()
	return reply.ID
}

func (c cloud) Variables() []string {
	login := c.Login()
	return []string{"OPENNEBULA_ENDPOINT=" + login.Endpoint, "OPENNEBULA_USERNAME=" + login.Username, "OPENNEBULA_PASSWORD=" + login.Password, "OPENNEBULA_FLOW_ENDPOINT=" + login.FlowEndpoint}
}

func (c cloud) writes() (methods []string) {
	for _, request := range c.Requests() {
		if !strings.Contains(request.Method, ".info") && request.Method != "one.system.version" {
			methods = append(methods, request.Method)
		}
	}
	return methods
}

// element writes an element of a template. Options are ",KEY=value,...".
func element(name, text, options string) string {
	if text != "" {
		text = "<![CDATA[" + text + "]]>"
	}
	for option := range strings.SplitSeq(options, ",") {
		if key, value, ok := strings.Cut(option, "="); ok {
			text += element(key, value, "")
		}
	}
	return "<" + name + ">" + text + "</" + name + ">"
}

// randomCloud has VMs with ids from 0.
func randomCloud(t testing.TB, count int) cloud {
	c, d := startCloud(t), newDice()
	datastore := c.do("datastore.allocate", "NAME=more\nTYPE=IMAGE_DS\nDS_MAD=fs\nTM_MAD=qcow2", -1)
	for n, store := range []int{1, datastore} {
		c.do("image.allocate", fmt.Sprintf("NAME=img%d\nTYPE=DATABLOCK\nSIZE=64\nFORMAT=qcow2", n), store)
		c.do("vn.allocate", fmt.Sprintf("NAME=net%d\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=10.%[1]d.0.1,SIZE=5000]%s", n, []string{"", "\nGATEWAY=10.1.0.254\nDNS=10.1.0.53"}[n]), -1)
	}
	c.do("secgroup.allocate", "NAME=web\nRULE=[PROTOCOL=TCP,RULE_TYPE=inbound]")
	c.do("vmgroup.allocate", "NAME=apart\nROLE=[NAME=one]")
	c.do("template.allocate", "NAME=base\nCPU=1\nMEMORY=128\nDISK=[IMAGE_ID=1,CACHE=none]\nNIC=[NETWORK_ID=1]\nOS=[ARCH=x86_64,BOOT=disk0]\n"+
		"GRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0]\nCONTEXT=[NETWORK=YES,SET_HOSTNAME=\"$NAME\",PASSWORD="+fakeSecret+"]\nLOGO=linux.png")
	for range count {
		name := d.pick("web", "web", "Café Zürich", "db 1", "東京", "7days", "web_3", "")
		var id int
		if hold := d.oneIn(12); d.oneIn(4) {
			id = c.do("template.instantiate", 0, name, hold, d.pick("", "MEMORY=256"), false)
		} else {
			id = c.do("vm.allocate", "<TEMPLATE>"+element("NAME", name, "")+d.machine()+"</TEMPLATE>", hold)
			if !hold && d.oneIn(3) {
				c.do("vm.action", d.word("poweroff undeploy suspend stop"), id)
			}
		}
		if d.oneIn(8) {
			c.do("vm.chmod", id, 1, 1, 0, 1, 0, 0, 0, 0, 0)
			c.do("vm.chown", id, -1, 1)
		}
		if d.oneIn(12) {
			c.do("vm.lock", id, 2, false)
		}
	}
	return c
}

func (d dice) machine() string {
	text := element("CPU", d.word("0.1 0.5 1"), "") + element("MEMORY", d.word("128 256 1024"), "")
	maybe := func(n int, part string) {
		if d.oneIn(n) {
			text += part
		}
	}
	maybe(2, element("VCPU", d.word("1 2"), ""))
	maybe(2, element("DESCRIPTION", d.pick(hostile...), ""))
	maybe(3, element("OWNER_NOTE", d.pick(hostile...), ""))
	maybe(3, element("LABELS", d.word("web web,prod db"), ""))
	maybe(8, element("API_TOKEN", fakeSecret, ""))
	maybe(8, element("SCHED_REQUIREMENTS", `ID="0" | ID="1"`, ""))
	maybe(2, element("GRAPHICS", "", "TYPE=VNC"+d.pick(",LISTEN=0.0.0.0", ",LISTEN=0.0.0.0", "")+d.some("KEYMAP=de")+d.pick("", ",RANDOM_PASSWD=YES", ",PASSWD="+fakeSecret)))
	maybe(3, element("OS", "", d.word("ARCH=x86_64 ARCH=x86_64 SD_DISK_BUS=scsi")+d.some("MACHINE=q35|pc KERNEL_CMD=quiet FIRMWARE=BIOS")))
	maybe(8, element("FEATURES", "", "ACPI=yes,GUEST_AGENT=yes"))
	maybe(8, element("BILLING", "", "CENTRE=café"+d.some("SECRET="+fakeSecret)))
	maybe(8, element("CPU_MODEL", "", "MODEL=host-passthrough"))
	maybe(12, element("RAW", "", "TYPE=kvm,DATA=<title>x</title>"))
	maybe(12, element("VMGROUP", "", "VMGROUP_ID=0,ROLE=one"))
	maybe(12, element("MEMORY_MAX", "4096", ""))
	maybe(2, element("CONTEXT", "", "NETWORK=YES"+d.some(`SET_HOSTNAME=$NAME TOKEN=NO SSH_PUBLIC_KEY=ssh-ed25519 PASSWORD=`+fakeSecret+
		` CRYPTED_PASSWORD_BASE64=`+fakeSecret+` NOTE=café|"q"|%{x}|5\$`)))
	for range d.IntN(3) {
		text += element("DISK", "", d.word("IMAGE_ID=0 IMAGE_ID=1 IMAGE_ID=0,SIZE=256 IMAGE=img1 TYPE=fs,SIZE=128,FORMAT=qcow2 TYPE=swap,SIZE=64")+
			d.some("CACHE=writeback DISCARD=unmap DEV_PREFIX=vd"))
	}
	for n := range d.IntN(3) {
		name := fmt.Sprintf("%s%d", d.word("NIC lan"), n)
		network := d.word("NETWORK_ID=0 NETWORK_ID=1 NETWORK=net0 NETWORK_MODE=auto")
		text += element("NIC", "", "NAME="+name+","+network+d.some("MODEL=virtio SECURITY_GROUPS=100"))
		// The daemon refuses an alias of a NIC whose network is not chosen yet.
		if network != "NETWORK_MODE=auto" {
			maybe(8, element("NIC_ALIAS", "", "NETWORK_ID=1,PARENT="+name))
		}
	}
	return text
}
