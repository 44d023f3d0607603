package onesim

import "strings"

// kind is what the shared methods need to know about a type of object.
type kind struct {
	method  string // one.METHOD.info
	element string // the root of its body
	noun    string // in messages
	acl     string // in ACL rules and denials
	bit     uint64 // in ACL rules
	// owned objects have an owner and permissions, and their names are unique per owner.
	owned bool
	// sharedNames lifts that uniqueness; globalNames widens it to all owners.
	sharedNames, globalNames bool
	secrets, restricted      []string
}

var (
	vmKind = &kind{method: "vm", element: "VM", noun: "virtual machine", acl: "VM", bit: 1 << 36,
		owned: true, sharedNames: true, secrets: vmSecrets, restricted: vmRestricted}
	hostKind    = &kind{method: "host", element: "HOST", noun: "host", acl: "HOST", bit: 1 << 37, globalNames: true}
	networkKind = &kind{method: "vn", element: "VNET", noun: "virtual network", acl: "NET", bit: 1 << 38,
		owned: true, restricted: networkRestricted}
	imageKind = &kind{method: "image", element: "IMAGE", noun: "image", acl: "IMAGE", bit: 1 << 39,
		owned: true, restricted: []string{"SOURCE"}}
	userKind = &kind{method: "user", element: "USER", noun: "user", acl: "USER", bit: 1 << 40, globalNames: true,
		secrets:    []string{"SSH_PRIVATE_KEY", "SSH_PASSPHRASE"},
		restricted: []string{"VM_USE_OPERATIONS", "VM_MANAGE_OPERATIONS", "VM_ADMIN_OPERATIONS"}}
	templateKind = &kind{method: "template", element: "VMTEMPLATE", noun: "virtual machine template", acl: "TEMPLATE",
		bit: 1 << 41, owned: true, secrets: vmSecrets, restricted: vmRestricted}
	groupKind     = &kind{method: "group", element: "GROUP", noun: "group", acl: "GROUP", bit: 1 << 42, globalNames: true}
	aclKind       = &kind{acl: "ACL", bit: 1 << 43}
	datastoreKind = &kind{method: "datastore", element: "DATASTORE", noun: "datastore", acl: "DATASTORE", bit: 1 << 44,
		owned: true, globalNames: true, secrets: []string{"RESTIC_PASSWORD", "NETAPP_PASS", "PUREFA_API_TOKEN"}}
	clusterKind = &kind{method: "cluster", element: "CLUSTER", noun: "cluster", acl: "CLUSTER", bit: 1 << 45,
		globalNames: true}
	zoneKind          = &kind{method: "zone", element: "ZONE", noun: "zone", acl: "ZONE", bit: 1 << 47, globalNames: true}
	securityGroupKind = &kind{method: "secgroup", element: "SECURITY_GROUP", noun: "security group", acl: "SECGROUP",
		bit: 1 << 48, owned: true}
	vdcKind    = &kind{method: "vdc", element: "VDC", noun: "VDC", acl: "VDC", bit: 1 << 49, globalNames: true}
	routerKind = &kind{method: "vrouter", element: "VROUTER", noun: "virtual router", acl: "VROUTER", bit: 1 << 50,
		owned: true, sharedNames: true}
	vmGroupKind = &kind{method: "vmgroup", element: "VM_GROUP", noun: "vm group", acl: "VMGROUP", bit: 1 << 53, owned: true}
)

// The lists below are those of a stock oned.conf.
var (
	vmSecrets = []string{"CONTEXT/PASSWORD"}

	bandwidthKeys = strings.Fields(`INBOUND_AVG_BW INBOUND_PEAK_BW INBOUND_PEAK_KB
		OUTBOUND_AVG_BW OUTBOUND_PEAK_BW OUTBOUND_PEAK_KB`)

	vmRestricted = func() []string {
		paths := strings.Fields(`CONTEXT/FILES NIC/MAC NIC/VLAN_ID NIC/BRIDGE NIC/FILTER NIC/FILTER_IP_SPOOFING
			NIC/FILTER_MAC_SPOOFING NIC/OPENNEBULA_MANAGED NIC/EXTERNAL NIC/VLAN_TAGGED_ID NIC_ALIAS/MAC NIC_ALIAS/VLAN_ID
			NIC_ALIAS/BRIDGE NIC_ALIAS/OPENNEBULA_MANAGED NIC_DEFAULT/MAC NIC_DEFAULT/VLAN_ID NIC_DEFAULT/BRIDGE
			NIC_DEFAULT/FILTER NIC_DEFAULT/EXTERNAL DISK/SIZE_IOPS_SEC DISK/OPENNEBULA_MANAGED DISK/ORIGINAL_SIZE
			DISK/SIZE_PREV DEPLOY_ID CPU_COST MEMORY_COST DISK_COST PCI EMULATOR RAW/DATA USER_PRIORITY USER_INPUTS/CPU
			USER_INPUTS/MEMORY USER_INPUTS/VCPU TOPOLOGY/PIN_POLICY TOPOLOGY/HUGEPAGE_SIZE`)
		for _, key := range bandwidthKeys {
			paths = append(paths, "NIC/"+key, "NIC_ALIAS/"+key)
		}
		for _, limit := range strings.Fields("TOTAL_BYTES READ_BYTES WRITE_BYTES TOTAL_IOPS READ_IOPS WRITE_IOPS") {
			paths = append(paths, "DISK/"+limit+"_SEC", "DISK/"+limit+"_SEC_MAX", "DISK/"+limit+"_SEC_MAX_LENGTH")
		}
		return paths
	}()

	networkRestricted = strings.Fields(`VN_MAD PHYDEV QINQ_TYPE BRIDGE CONF BRIDGE_CONF OVS_BRIDGE_CONF IP_LINK_CONF
		FILTER FILTER_IP_SPOOFING FILTER_MAC_SPOOFING AR/VN_MAD AR/PHYDEV AR/BRIDGE AR/FILTER AR/FILTER_IP_SPOOFING
		AR/FILTER_MAC_SPOOFING CLUSTER_IDS EXTERNAL`)

	inheritedFromNetwork = append(strings.Fields(`VLAN_TAGGED_ID FILTER FILTER_IP_SPOOFING FILTER_MAC_SPOOFING MTU METRIC
		IP6_METRIC METHOD IP6_METHOD CONF BRIDGE_CONF OVS_BRIDGE_CONF IP_LINK_CONF EXTERNAL_IP AWS_ALLOCATION_ID
		VULTR_IP_ID GATEWAY DNS VXLAN_MODE VXLAN_TEP VXLAN_MC CVLANS QINQ_TYPE TRUST SPOOFCHK`), bandwidthKeys...)

	inheritedFromDatastore = strings.Fields(`CEPH_HOST CEPH_SECRET CEPH_KEY CEPH_USER CEPH_CONF CEPH_TRASH POOL_NAME
		ISCSI_USER ISCSI_USAGE ISCSI_HOST GLUSTER_HOST GLUSTER_VOLUME DISK_TYPE ALLOW_ORPHANS QCOW2_STANDALONE SPARSE
		LVM_THIN_ENABLE PERSISTENT_SNAPSHOTS`)

	inheritedFromImage = strings.Fields(`ISCSI_USER ISCSI_USAGE ISCSI_HOST ISCSI_IQN LUKS_SECRET DISK_TYPE SERIAL
		MOUNT_POINT MOUNT_TAG`)
)
