package onesim

import (
	"fmt"
	"slices"
)

// latestVersion is what a simulator is unless it is told otherwise.
const latestVersion = "7.4.0"

// release is a version of the daemon. Later ones are greater.
type release int

// The releases that changed something that the simulator models.
const (
	release70  release = 7_00_00
	release701 release = 7_00_01
	release72  release = 7_02_00
	release74  release = 7_04_00
)

func parseRelease(version string) (release, error) {
	var major, minor, patch uint8
	if read, _ := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); read < 2 {
		return 0, fmt.Errorf("the version %q is not of the form 6.10.5", version)
	}
	return release(major)*100_00 + release(minor)*100 + release(patch), nil
}

// introduced has the release that first knew a key, by where it stands. All others are in every release.
var introduced = map[string]release{
	"VM/TPM": release701, "VM/MEMORY_ENCRYPTION": release72, "VM/IOMMU": release72,

	"OS/FIRMWARE_FORMAT": release701, "FEATURES/GIC": release74, "FEATURES/RAS": release74,
	"FEATURES/MIGRATE_AUTO_CONVERGE": release74, "FEATURES/MIGRATE_COMPRESSED": release74,
	"BACKUP_CONFIG/INTERACTIVE": release74, "ETH/ROUTES": release72,

	"DATASTORE/PERSISTENT_SNAPSHOTS": release70, "DATASTORE/LVM_THIN_ENABLE": release70,
}

func (r release) knows(place, key string) bool { return r >= introduced[place+"/"+key] }

func (r release) known(place string, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !r.knows(place, key) })
}
