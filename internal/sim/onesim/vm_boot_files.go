package onesim

import (
	"fmt"
	"strconv"
	"strings"
)

// bootFiles has the type of image that each key of OS takes.
var bootFiles = map[string]string{"KERNEL": "KERNEL", "INITRD": "RAMDISK"}

// resolveBootFiles describes the images that KERNEL_DS and INITRD_DS name.
func (c *cloud) resolveBootFiles(v *vm) error {
	os := v.conf.vector("OS")
	for key, wanted := range bootFiles {
		if os[key+"_DS"] == "" {
			continue
		}
		references, err := parseText(strings.ReplaceAll(os[key+"_DS"], "$FILE[", "FILE=["))
		if err != nil || len(references.vectors("FILE")) != 1 {
			return invalid("Only one FILE variable can be used in: %s", os[key+"_DS"])
		}
		i, err := c.imageOf(references.vector("FILE"), v.uid)
		if i == nil {
			return err
		}
		if imageTypes[i.role] != wanted {
			return invalid("%s needs an image of type %s and not %s", key, wanted, imageTypes[i.role])
		}
		d := c.datastores.items[i.datastoreID]
		delete(os, key)
		for suffix, value := range (vector{
			"ID": strconv.Itoa(i.id), "SOURCE": i.source, "DSID": strconv.Itoa(d.id), "TM": d.transfer, "CLUSTER_ID": d.clusters.String(),
		}) {
			os.inherit(key+"_DS_"+suffix, value)
		}
	}
	return nil
}

// placeBootFiles names the copies on the system datastore.
func placeBootFiles(v *vm, d *datastore) {
	for key := range bootFiles {
		if os := v.conf.vector("OS"); os[key+"_DS_SOURCE"] != "" {
			os[key] = fmt.Sprintf("/var/lib/one//datastores/%d/%d/%s", d.id, v.id, strings.ToLower(key))
		}
	}
}
