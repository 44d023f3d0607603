package demo

var scenes = []scene{
	{"A migrated container is not created again", onProxmox("bpg/proxmox", migratedContainer)},
	{"A template is not in every plan", onProxmox("bpg/proxmox", template)},
	{"An import adds no display to a VM that has it", onProxmox("bpg/proxmox", importedDisplay)},
	{"Tags are no diff, however they are spelled", onProxmox("Telmate/proxmox", respelledTags)},
	{"An upgrade adds no template_tags to every plan", upgradedState},
	{"A real change is caught and repaired", onProxmox("bpg/proxmox", outsideChange)},
	{"A typo is caught before the destroy", onProxmox("bpg/proxmox", mistypedTemplate)},
	{"One edit restarts three VMs, one at a time", onProxmox("bpg/proxmox", rollingRestart)},
}
