package disks

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

const (
	// factMembers has every device of the pool, with those for logs, caches and spares.
	factMembers model.Fact = "members"
	// factNames has a line for each device that holds data, with all the names that it is known by.
	factNames model.Fact = "names"
)

// disk is a disk or a partition.
type disk struct {
	DevPath, Parent, Used, WWN string
	Link                       string `json:"by_id_link"`
}

type diskList []disk

func listDisks(ctx context.Context, index *cluster.Index, node string) (diskList, error) {
	return cluster.Get[diskList](ctx, index, api.Path("nodes", node, "disks", "list"), url.Values{"include-partitions": {"1"}, "skipsmart": {"1"}})
}

func (all diskList) where(test func(disk) bool) (disk, bool) {
	if i := slices.IndexFunc(all, test); i >= 0 {
		return all[i], true
	}
	return disk{}, false
}

func (all diskList) parentOf(part disk) (disk, bool) {
	return all.where(func(other disk) bool { return other.DevPath == part.Parent })
}

// number is that of a partition.
func (d disk) number() string {
	return strings.TrimPrefix(strings.TrimPrefix(d.DevPath, d.Parent), "p")
}

// namesOf returns the paths of a device that the server tells of, the most lasting first.
func (all diskList) namesOf(d disk) (names []string) {
	whole, suffix := d, ""
	if parent, isPartition := all.parentOf(d); isPartition {
		whole, suffix = parent, "-part"+d.number()
	}
	if whole.Link != "" {
		names = append(names, whole.Link+suffix)
	}
	if strings.HasPrefix(whole.WWN, "0x") {
		names = append(names, "/dev/disk/by-id/wwn-"+whole.WWN+suffix)
	}
	return append(names, d.DevPath)
}

func (all diskList) named(path string) (disk, bool) {
	return all.where(func(d disk) bool { return slices.Contains(all.namesOf(d), path) })
}

// asGiven returns the names of what a pool's member was made from. ZFS gives a whole disk the partitions 1 and 9, and names the first.
func (all diskList) asGiven(member string) []string {
	d, found := all.named(member)
	if !found {
		return []string{member}
	}
	if _, reserved := all.where(func(other disk) bool { return other.Parent == d.Parent && other.Used == "ZFS reserved" }); reserved && d.number() == "1" {
		d, _ = all.parentOf(d)
	}
	return all.namesOf(d)
}

// isTold matches the kinds of name of which the server tells all. A disk has others too, as in /dev/disk/by-path.
var isTold = regexp.MustCompile(`^/dev/([^/]+|disk/by-id/(ata|wwn)-.+)$`)

// sameDevices compares by any of a device's names. A name that cannot be looked up stands for any device.
func sameDevices(want, have string, pool model.Object) bool {
	known := model.Lines(pool.Facts[factNames])
	meaning := func(name string) string {
		for _, line := range known {
			if names := strings.Fields(line); slices.Contains(names, name) {
				return names[0]
			}
		}
		return name
	}
	left := model.Words(have)
	for i, name := range left {
		left[i] = meaning(name)
	}
	open := 0
	for _, name := range model.Words(want) {
		if i := slices.Index(left, meaning(name)); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else if open++; isTold.MatchString(name) {
			return false
		}
	}
	// Two names that a configuration gave are not the same for being equally unknown.
	return open == len(left) && !slices.ContainsFunc(left, func(name string) bool { return !strings.Contains(pool.Facts[factNames], name) })
}

type vdev struct {
	Name, Msg string
	Children  []vdev
}

// zpoolStatus has the pool's own vdevs under its name, and beside that those for logs, caches and spares.
type zpoolStatus struct {
	State, Errors string
	Children      []vdev
}

func (v vdev) devices() (paths []string) {
	// A device that is missing has a number for a name.
	if was, missing := strings.CutPrefix(v.Msg, "was /dev/"); missing {
		return []string{"/dev/" + was}
	} else if strings.HasPrefix(v.Name, "/dev/") {
		return []string{v.Name}
	}
	for _, child := range v.Children {
		paths = append(paths, child.devices()...)
	}
	return paths
}

var groupName = regexp.MustCompile(`^(mirror|raidz|draid)1?([23]?)(?::(\d+)d:\d+c:(\d+)s)?-\d+$`)

// describe gives a pool that has grown beyond the server's levels that of its first group.
func (s zpoolStatus) describe(pool model.Object, disks diskList) {
	pool.Facts.Set(factState, s.State)
	pool.Facts.Set(factErrors, s.Errors)
	var members, devices, names []string
	for _, section := range s.Children {
		holdsData := section.Name == pool.Get("name")
		for _, member := range section.devices() {
			given := disks.asGiven(member)
			if members = append(members, given[0]); holdsData {
				devices, names = append(devices, given[0]), append(names, strings.Join(given, " "))
			}
		}
		if !holdsData || len(section.Children) == 0 {
			continue
		}
		level := ""
		if parts := groupName.FindStringSubmatch(section.Children[0].Name); parts != nil {
			level = parts[1] + parts[2]
			pool.Set(keyData, parts[3])
			pool.Set(keySpares, parts[4])
		}
		if level == "mirror" && len(section.Children) > 1 {
			level = "raid10"
		}
		pool.Set("raidlevel", cmp.Or(level, "single"))
	}
	pool.Set("devices", strings.Join(devices, ","))
	pool.Facts.Set(factMembers, strings.Join(members, " "))
	pool.Facts.Set(factNames, strings.Join(names, "\n"))
}
