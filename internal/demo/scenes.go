package demo

var scenes = []scene{
	{"A migrated container is not created again", onProxmox("bpg/proxmox", migratedContainer)},
	{"A template is not in every plan", onProxmox("bpg/proxmox", template)},
	{"An import adds no display to a VM that has it", onProxmox("bpg/proxmox", importedDisplay)},
	{"A real change is caught and repaired", onProxmox("bpg/proxmox", outsideChange)},
}
