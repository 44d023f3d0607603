package object

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"fixpoint/internal/model"
)

// Release is a version of OpenNebula. Later ones are greater.
type Release int

// The oldest release that is supported, and those that have added something that the provider uses.
const (
	Release610 Release = 6_10_00
	Release701 Release = 7_00_01
	Release72  Release = 7_02_00
	Release74  Release = 7_04_00
)

func (r Release) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d", r/100_00, r/100%100, r%100), ".0")
}

// ParseRelease reads a version such as 6.10.5.
func ParseRelease(version string) (Release, error) {
	var major, minor, patch uint8
	if read, _ := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); read < 2 {
		return 0, fmt.Errorf("the server gives its version as %.40q, which is none of OpenNebula's", version)
	}
	return Release(major)*100_00 + Release(minor)*100 + Release(patch), nil
}

// ErrTooOld is the finding that the server is older than any that is supported.
var ErrTooOld = errors.New("this provider needs OpenNebula " + Release610.String() + " or later")

// Ready says why the cloud cannot be used, if so. It asks for the server's version until it has had an answer.
func (c *Cloud) Ready(ctx context.Context) error {
	if c.Unusable != nil {
		return c.Unusable
	}
	return c.Locks.Do(ctx, "the provider", func() error {
		if c.version == "" || c.versionOf != c.Endpoint() {
			version, err := c.Version(ctx)
			if err == nil {
				c.release, err = ParseRelease(version)
			}
			if err != nil {
				return err
			}
			c.version, c.versionOf = version, c.Endpoint()
		}
		if c.release < Release610 {
			return fmt.Errorf("the server is OpenNebula %s, and %w", c.version, ErrTooOld)
		}
		return nil
	})
}

const releaseFact model.Fact = "release"

// ObserveRelease records the server's release, for a plan to know what the server can change.
func (r *Reading) ObserveRelease() { r.Out.Facts[releaseFact] = strconv.Itoa(int(r.release)) }

// Lacks reports whether the last read came from a server that is older than a release.
func Lacks(observed model.Object, release Release) bool {
	seen, err := strconv.Atoi(observed.Facts[releaseFact])
	return err == nil && Release(seen) < release
}
