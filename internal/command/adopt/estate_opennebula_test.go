package adopt_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"fixpoint/internal/sim/onesim"
)

// caller makes a call as the administrator, waits for its effect and returns the id in its answer.
type caller func(method string, args ...any) int

const secretTemplate = `CONTEXT=[PASSWORD="` + fakeSecret + `"]`

// furnishCloud gives a cloud one or more of every type, at random and in the API's own words. Each name starts with a prefix.
func furnishCloud(do caller, d dice, prefix string, login onesim.Login) {
	template := func(name, text string, maybe ...string) string {
		for _, part := range maybe {
			if d.oneIn(2) {
				text += "\n" + part
			}
		}
		return fmt.Sprintf("NAME=%q\n%s", prefix+name, text)
	}
	cluster := do("cluster.allocate", prefix+"edge")
	do("cluster.update", cluster, "RACK=7", 1)
	store := do("datastore.allocate", template("fast", "TYPE=IMAGE_DS\nDS_MAD=dummy\nTM_MAD=dummy", "LIMIT_MB=900000", "TEAM=ops"), -1)
	do("cluster.adddatastore", cluster, store)

	group, guests := do("group.allocate", prefix+"ops"), do("group.allocate", prefix+"guests")
	do("vdc.delgroup", 0, guests)
	user := do("user.allocate", prefix+"ann", fakeSecret, "core", []int{group})
	do("user.addgroup", user, guests)
	do("user.update", user, "SSH_PUBLIC_KEY=\""+publicKey+"\"\nTEAM=a", 1)
	do("user.allocate", prefix+"bo", fakeSecret, "core", []int{1})
	do("group.addadmin", group, user)
	do("group.quota", group, fmt.Sprintf("VM=[VMS=50,CPU=-1,MEMORY=65536]\nDATASTORE=[ID=%d,IMAGES=9,SIZE=-1]", store))
	vdc := do("vdc.allocate", template("edge", ""), -1)
	do("vdc.addgroup", vdc, guests)
	do("vdc.addcluster", vdc, 0, cluster)

	image := do("image.allocate", template("root", "TYPE=OS\nPATH=/var/tmp/debian.qcow2", "DEV_PREFIX=vd", "DESCRIPTION=Debian"), 1)
	data := do("image.allocate", template("data", "TYPE=DATABLOCK\nSIZE=64\nFORMAT=qcow2", "PERSISTENT=YES"), 1)
	do("image.chown", data, -1, group)
	do("image.chmod", data, 1, 1, 0, 1, 0, 0, 0, 0, 0)
	rules := do("secgroup.allocate", template("web", "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound,RANGE=\"80,443\"]", "RULE=[PROTOCOL=ALL,RULE_TYPE=outbound]"))
	lan := do("vn.allocate", template("lan", fmt.Sprintf("VN_MAD=dummy\nBRIDGE=br0\nSECURITY_GROUPS=%d\nAR=[TYPE=IP4,IP=10.77.0.1,SIZE=200]", rules),
		"GATEWAY=10.77.0.254", "AR=[TYPE=ETHER,SIZE=8]", "AR=[TYPE=IP6_STATIC,IP6=\"fd00::1\",PREFIX_LENGTH=64,SIZE=8,DNS=\"fd00::53\"]", "OWNER_NOTE=ours"), -1)
	do("vn.hold", lan, "LEASES=[IP=10.77.0.9]")
	do("vn.reserve", lan, template("slice", "SIZE=4\nAR_ID=0\nIP=10.77.0.100"))
	do("user.quota", user, fmt.Sprintf("NETWORK=[ID=%d,LEASES=5]", lan))
	do("acl.addrule", fmt.Sprintf("%x", 1<<33|guests), fmt.Sprintf("%x", 1<<39|1<<32|image), "1")
	do("acl.addrule", fmt.Sprintf("%x", 1<<32|user), fmt.Sprintf("%x", 1<<36|1<<33|guests), "3")

	apart := do("vmgroup.allocate", template("apart", "ROLE=[NAME=one,POLICY=ANTI_AFFINED]"))
	devices := fmt.Sprintf("CPU=0.1\nMEMORY=128\nDISK=[IMAGE_ID=%d]\nNIC=[NETWORK_ID=%d]", image, lan)
	base := do("template.allocate", template("base", devices, "CONTEXT=[NETWORK=YES,SET_HOSTNAME=\"$NAME\",PASSWORD="+fakeSecret+"]", "GRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0]",
		"FEATURES=[ACPI=yes]", "BILLING=[CENTRE=7]", "LOGO=linux.png"))
	do("template.instantiate", base, prefix+"first", false, "", false)
	do("vm.allocate", template("second", devices+fmt.Sprintf("\nDISK=[IMAGE_ID=%d]", data), fmt.Sprintf("VMGROUP=[VMGROUP_ID=%d,ROLE=one]", apart), "API_TOKEN="+fakeSecret), false)

	routing := do("template.allocate", template("routing", "CPU=0.1\nMEMORY=128\nVROUTER=YES"))
	router := do("vrouter.allocate", template("gateway", fmt.Sprintf("NIC=[NETWORK_ID=%d,FLOATING_IP=YES,IP=10.77.0.50]", lan)))
	do("vrouter.instantiate", router, 1, routing, prefix+"gateway-a", false, "")

	shop := do("market.allocate", template("shop", "MARKET_MAD=http\nBASE_URL=\"http://shop.invalid/\"\nPUBLIC_DIR=/var/tmp", "DESCRIPTION=Ours"))
	do("marketapp.allocate", template("root", fmt.Sprintf("TYPE=IMAGE\nORIGIN_ID=%d", do("image.allocate", template("sold", "TYPE=DATABLOCK\nSIZE=1"), 1)), "VERSION=2"), shop)
	if login.FlowEndpoint != "" {
		worker := do("template.allocate", template("worker", "CPU=0.1\nMEMORY=128"))
		site := post(login, "/service_template", fmt.Sprintf(`{"name": "%ssite", "roles": [{"name": "web", "type": "vm", "cardinality": 1, "template_id": %d}]}`, prefix, worker))
		do("document.info", post(login, fmt.Sprintf("/service_template/%d/action", site), `{"action": {"perform": "instantiate", "params": {}}}`))
	}
}

// addRemoteStores adds what only the simulator takes without its host.
func (c cloud) addRemoteStores() {
	c.do("market.allocate", "NAME=bucket\nMARKET_MAD=s3\nACCESS_KEY_ID=id\nSECRET_ACCESS_KEY="+fakeSecret+"\nBUCKET=apps\nREGION=eu")
	c.do("datastore.allocate", "NAME=ceph\nTYPE=IMAGE_DS\nDS_MAD=ceph\nTM_MAD=ceph\nDISK_TYPE=RBD\nPOOL_NAME=one\nBRIDGE_LIST=a", -1)
}

// addHiddenSecrets puts some inside other texts.
func (c cloud) addHiddenSecrets() {
	const shop = 100
	c.do("marketapp.allocate", "NAME=vm\nTYPE=VMTEMPLATE\nORIGIN_ID=-1\nVMTEMPLATE64=\""+base64.StdEncoding.EncodeToString([]byte(secretTemplate))+`"`, shop)
	for name, secret := range map[string]string{"contents": `"template_contents": {"DB_PASS": %q}`, "default": `"user_inputs": {"KEY": "O|password|A key||%s"}`} {
		post(c.Login(), "/service_template", `{"name": "`+name+`", "roles": [{"name": "db", "type": "vm", "template_id": 0, `+fmt.Sprintf(secret, fakeSecret)+`}]}`)
	}
}

// post returns the id of the document that OneFlow makes.
func post(login onesim.Login, path, body string) int {
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, login.FlowEndpoint+path, strings.NewReader(body))
	request.SetBasicAuth(login.Username, login.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	var made struct{ Document struct{ ID json.Number } }
	if err := json.NewDecoder(response.Body).Decode(&made); err != nil || made.Document.ID == "" {
		panic(fmt.Sprint(path, ": ", response.Status, err))
	}
	id, _ := made.Document.ID.Int64()
	return int(id)
}

// cloudAuditor returns the environment of a user who may use everything, and change nothing.
func cloudAuditor(do caller, prefix, endpoint string) []string {
	user := do("user.allocate", prefix+"audit", "fake-password", "core", []int{1})
	const everyType = 1<<55 - 1<<36 - 1<<43
	do("acl.addrule", fmt.Sprintf("%x", 1<<32|user), fmt.Sprintf("%x", everyType|1<<34), "1")
	return []string{"OPENNEBULA_ENDPOINT=" + strings.TrimSpace(endpoint), "OPENNEBULA_USERNAME=" + prefix + "audit", "OPENNEBULA_PASSWORD=fake-password"}
}
