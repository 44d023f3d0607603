package sim

import "fmt"

// latestVersion is what a simulator is unless it is told otherwise.
const latestVersion = "7.4.0"

// release is a version without its patch level. Later ones are greater.
type release int

// The releases that changed something that the simulator models.
const (
	release70 release = 7_00
	release72 release = 7_02
	release74 release = 7_04
)

func parseRelease(version string) (release, error) {
	var major, minor uint8
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return 0, fmt.Errorf("the version %q is not of the form 6.10.5", version)
	}
	return release(major)*100 + release(minor), nil
}
