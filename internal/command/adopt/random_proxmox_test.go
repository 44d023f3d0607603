package adopt_test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@example.com"

// params is a call in the API's own words. The generators know nothing of the provider.
type params struct {
	dice
	url.Values
}

// maybe sets about one in n of the keys, each to one of its choices.
func (p params) maybe(n int, keys string) {
	for key := range strings.FieldsSeq(keys) {
		if name, choices, _ := strings.Cut(key, "="); p.oneIn(n) {
			p.Set(name, p.pick(strings.Split(choices, "|")...))
		}
	}
}

// slots returns up to most slots, which mostly have no gaps.
func (p params) slots(family string, most int) (slots []string) {
	number := 0
	for range p.IntN(most + 1) {
		if p.oneIn(8) {
			number++
		}
		slots, number = append(slots, family+strconv.Itoa(number)), number+1
	}
	return slots
}

// randomCluster has guests with ids from 100, made as a person with the web interface or a script would.
func randomCluster(t testing.TB, count int) *pvetest.Cluster {
	return randomGuestsOn(pvetest.Start(t, pvesim.Options{}), t, count)
}

func putHookScript(t testing.TB, c *pvetest.Cluster) {
	if err := c.PutFile("px01", "shared:snippets/hook.sh", []byte("#!/bin/sh\n"), true); err != nil {
		t.Fatal(err)
	}
}

func randomGuestsOn(c *pvetest.Cluster, t testing.TB, count int) *pvetest.Cluster {
	d := newDice()
	c.Do("POST /pools", "poolid", "prod")
	c.Do("POST /pools", "poolid", "lab")
	putHookScript(t, c)
	var template string
	for id := 100; id < 100+count; id++ {
		p, kind, node := params{d, url.Values{"vmid": {strconv.Itoa(id)}}}, d.word("qemu qemu lxc"), d.word("px01 px02")
		if kind == "qemu" && template != "" && d.oneIn(12) {
			c.Do("POST "+template+"/clone", "newid", strconv.Itoa(id), "full", d.word("0 1"))
			continue
		}
		p.maybe(4, "pool=prod|lab onboot=0|1 tags=web|db;prod|Web;b.c;a-1 startup=order=1|order=2,up=30,down=10|up=5 cpulimit=0.5|2 cpuunits=50|1024|200")
		p.maybe(12, "protection=1 hookscript=shared:snippets/hook.sh")
		if d.oneIn(2) {
			p.Set("description", d.pick(hostile...))
		}
		if kind == "qemu" {
			p.vm()
		} else {
			p.container()
		}
		if c.Release() == 8 {
			p.Del("env")
			p.Del("entrypoint")
		}
		if _, err := c.Call("POST", "/nodes/"+node+"/"+kind, p.Values); err != nil {
			t.Fatalf("%v\n%v", err, p.Values)
		}
		// The server cannot clone a disk of the host.
		if path := fmt.Sprintf("/nodes/%s/%s/%d", node, kind, id); liveOn(c, p, path) && kind == "qemu" && !p.Has("scsi9") {
			template = path
		}
	}
	c.ResetRequests()
	return c
}

// liveOn gives a guest a past, and reports whether that has made it a template.
func liveOn(c *pvetest.Cluster, p params, path string) bool {
	isVM := strings.Contains(path, "qemu")
	for _, slot := range []string{"scsi1", "mp1", "ide2"} {
		if p.Has(slot) && !p.Has("protection") && p.oneIn(6) {
			c.Do("PUT "+path+"/config", "delete", slot)
		}
	}
	switch p.IntN(10) {
	case 0:
		c.Do("POST " + path + "/template")
		return true
	case 1:
		c.Do("POST /cluster/ha/resources", "sid", p.Get("vmid"), "state", "stopped")
	case 2, 3, 4, 5:
		c.Do("POST " + path + "/status/start")
		if isVM && p.oneIn(4) {
			c.Do("PUT "+path+"/config", "cores", "3")
		}
	}
	if p.Has("scsi0") && p.oneIn(8) {
		c.Do("PUT "+path+"/resize", "disk", "scsi0", "size", "+512M")
	}
	return false
}

const guestNames = "web web web-1 DB.example.com 3proxy mail web-100 a"

func (p params) vm() {
	if !p.oneIn(10) {
		p.Set("name", p.word(guestNames))
	}
	p.maybe(2, "memory=1024|2048|4096 cores=1|2|4 ostype=l26|l26|win11|other scsihw=virtio-scsi-single|virtio-scsi-pci|lsi "+
		"cpu=host|x86-64-v2-AES|cputype=kvm64|qemu64|host,flags=+pcid;+aes|host,hidden=1 agent=1|0|enabled=1,fstrim_cloned_disks=1|1,type=isa")
	p.maybe(8, "balloon=0|512 sockets=2 numa=1 machine=q35|pc|pc-q35-9.2|q35,viommu=intel vga=qxl|serial0|std,memory=32|type=virtio tablet=0 acpi=0 "+
		"keyboard=de|en-us hotplug=0|1|disk,usb serial0=socket rng0=source=/dev/urandom|/dev/urandom,period=500 audio0=device=intel-hda,driver=none")
	p.maybe(20, "kvm=0 localtime=1 vcpus=1 serial1=socket watchdog=i6300esb|model=ib700,action=reset usb0=spice usb1=host=046d:c52b,usb3=1 "+
		"hostpci0=0000:01:00.0|02:00,rombar=0 ivshmem=size=4 affinity=0-3 args=-no-hpet numa0=cpus=0,memory=512|cpus=0,memory=256,hostnodes=0,policy=bind "+
		"smbios1=uuid=00000000-0000-4000-8000-000000000001,serial=YWJj,base64=1 parallel0=/dev/parport0")
	if p.oneIn(5) {
		p.Set("bios", "ovmf")
		p.Set("efidisk0", p.word("local-lvm local-vm")+":1"+p.some("efitype=2m|4m pre-enrolled-keys=0|1"))
		p.maybe(2, "tpmstate0=local-lvm:1,version=v2.0|local-lvm:1")
	}
	const anyBus = "cache=writeback|none discard=on backup=0 replicate=0 aio=native|threads "
	for _, bus := range []struct {
		family, options string
		most            int
	}{{"scsi", "ssd=1 iothread=1 mbps_rd=10.5 iops_wr=100 serial=abc", 3}, {"virtio", "iothread=1 ro=1", 1}, {"sata", "ssd=1 werror=stop", 1}} {
		for _, slot := range p.slots(bus.family, bus.most) {
			p.Set(slot, p.word("local-lvm:8 local-lvm:32 local-lvm:0.5 local-vm:4 local-vm:10,format=qcow2 shared:2")+p.some(anyBus+bus.options))
		}
	}
	p.maybe(20, "scsi9=/dev/disk/by-id/ata-fake ide1=none,media=cdrom")
	p.maybe(4, "ide0=shared:iso/tiny.iso,media=cdrom|none,media=cdrom|cdrom")
	nics := p.slots("net", 3)
	for _, slot := range nics {
		nic := p.word("virtio virtio e1000 virtio=02:00:00:00:00:0a") + p.pick(",bridge=vmbr0", ",bridge=vmbr0", ",bridge=vmbr1", "") +
			p.some("tag=10|20 firewall=1|0 link_down=1 rate=12.5 queues=2 mtu=1400 trunks=10;20")
		if strings.Contains(nic, "trunks") { // Only vmbr1 is VLAN-aware.
			nic = strings.Replace(nic, "vmbr0", "vmbr1", 1)
		}
		p.Set(slot, nic)
	}
	if p.oneIn(2) {
		p.Set(p.word("ide2 ide2 sata5"), p.word("local-lvm local-vm")+":cloudinit")
		p.maybe(2, "ciuser=ops cipassword="+fakeSecret+" nameserver=192.0.2.53 searchdomain=example.com")
		p.maybe(8, "citype=nocloud ciupgrade=0 cicustom=user=shared:snippets/user.yaml")
		if p.oneIn(2) {
			p.Set("sshkeys", strings.ReplaceAll(url.QueryEscape(publicKey+p.pick("", "\n")), "+", "%20"))
		}
		for _, slot := range nics {
			p.maybe(2, "ipconfig"+slot[3:]+"=ip=dhcp|ip=192.0.2.10/24,gw=192.0.2.1|ip6=auto,ip=dhcp")
		}
	}
}

func (p params) container() {
	p.Set("ostemplate", "shared:vztmpl/tiny-debian.tar.gz")
	p.Set("rootfs", p.word("local-lvm:4 local-lvm:8 local-vm:2 local-lvm:1.5")+p.some("acl=1 replicate=0 mountoptions=noatime;discard"))
	p.maybe(2, "unprivileged=1|0 memory=256|512|1024 swap=0|512 cores=1|2 password="+fakeSecret+" features=nesting=1|nesting=1,keyctl=1|mount=nfs;cifs,fuse=1")
	p.maybe(8, "cmode=shell console=0 tty=1 timezone=host nameserver=192.0.2.53 searchdomain=example.com ostype=unmanaged|debian "+
		"dev0=/dev/null,mode=0666|path=/dev/zero,uid=1000 dev2=/dev/random entrypoint=/sbin/init")
	if !p.oneIn(8) {
		p.Set("hostname", p.word(guestNames))
	}
	if p.oneIn(6) {
		p.Set("env", p.pick("A=${b} \"c\"", "MODE=x\x00DB_PASSWORD="+fakeSecret, "URL=postgres://app:"+fakeSecret+"@db/app\x00for=1"))
	}
	for _, slot := range p.slots("mp", 2) {
		p.Set(slot, p.word("local-lvm:1 local-vm:0.5 /srv/host")+",mp=/mnt/"+slot+p.some("backup=1 ro=1 replicate=0"))
	}
	for _, slot := range p.slots("net", 2) {
		p.Set(slot, "name=eth"+slot[3:]+",bridge="+p.word("vmbr0 vmbr1")+p.pick("", ",ip=dhcp", ",ip=192.0.2.20/24,gw=192.0.2.1", ",ip=manual,ip6=auto")+
			p.some("tag=10 firewall=1 mtu=1400 rate=5 hwaddr=02:00:00:00:00:0B link_down=1"))
	}
}
