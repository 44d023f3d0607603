package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/nodessh"
	"fixpoint/internal/proxmox/property"
)

// importedByPath matches the volumes that the server takes as a disk's source only by their path.
var importedByPath = regexp.MustCompile(`^[^:/]+:(iso|snippets|vztmpl|backup)/`)

// takePathImports takes out of a write the disks that the API would refuse: only a root@pam ticket may pass a path.
func (j *job) takePathImports(params url.Values) map[model.Key]string {
	disks := map[model.Key]string{}
	for name := range params {
		slot, line := model.Key(name), params.Get(name)
		if j.client.User() != "root@pam" && j.hasVolume(slot) && isHostPath(property.Parse(line, "file")["import-from"]) {
			disks[slot] = line
			params.Del(name)
		}
	}
	return disks
}

// launchWithImages creates the guest, and then adds the disks that the create call cannot carry.
func (j *job) launchWithImages(ctx context.Context, target model.Object, params url.Values) error {
	disks := j.takePathImports(params)
	if len(disks) > 0 && !params.Has("boot") {
		params.Set("boot", "order="+usualBootOrder(target))
	}
	return j.thenImport(ctx, disks, func() error { return j.launch(ctx, nil, params) })
}

// usualBootOrder is what the server would choose if the create call had all the disks.
func usualBootOrder(vm model.Object) string {
	buses := []model.Family{"ide", "scsi", "virtio", "sata"}
	var order []model.Key
	for _, class := range []model.Class{Disk, CloudInit, NIC} {
		if slots := slices.DeleteFunc(vm.Devices.Of(class), func(slot model.Key) bool { return slot == CloudInitDrive }); len(slots) > 0 {
			order = append(order, slices.MinFunc(slots, func(a, b model.Key) int {
				return cmp.Compare(slices.Index(buses, a.Family()), slices.Index(buses, b.Family()))
			}))
		}
	}
	return model.Join(order, ";")
}

// writeWithImages is write for a config that may have disks which the API cannot import.
func (j *job) writeWithImages(ctx context.Context, build func() url.Values) error {
	var unplugged error
	err := j.thenImport(ctx, j.takePathImports(build()), func() error {
		err := j.write(ctx, func() url.Values {
			params := build()
			j.takePathImports(params)
			return params
		})
		// The rest of such a write has been made, and the caller may get over it with a restart.
		if errors.Is(err, api.ErrNotPlugged) {
			unplugged, err = err, nil
		}
		return err
	})
	return cmp.Or(err, unplugged)
}

// thenImport connects first, so that nothing is written if the node cannot be reached.
func (j *job) thenImport(ctx context.Context, disks map[model.Key]string, write func() error) error {
	if len(disks) == 0 {
		return write()
	}
	slots := model.Sorted(disks)
	conn, err := j.session.DialNode(ctx, j.place.Node)
	if err != nil {
		return fmt.Errorf("the API imports %s only for root@pam with a password, so it takes SSH, unless the image is stored with the content type import: %w",
			sourceOf(j.work, slots[0]), err)
	}
	defer conn.Close()
	if err := write(); err != nil {
		return err
	}
	var options []string
	for _, slot := range slots {
		options = append(options, "--"+string(slot), disks[slot])
	}
	if err := j.setOverSSH(ctx, conn, options); err != nil {
		return err
	}
	return j.reload(ctx)
}

func (j *job) setOverSSH(ctx context.Context, conn *nodessh.Conn, options []string) error {
	ctx, cancel := j.within(ctx, "timeout.create")
	defer cancel()
	_, err := conn.Run(ctx, j.session.SSH.AsRoot(append([]string{"/usr/sbin/qm", "set", string(j.place.ID)}, options...)...)...)
	if err != nil && ctx.Err() == nil {
		// It is the API's own code that has run, so its words mean the same.
		return &api.TaskError{Call: "importing a disk with qm set", Node: j.place.Node, Status: err.Error()}
	}
	return err
}
