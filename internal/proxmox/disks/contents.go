package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

// What a read notes, so that a plan can name what goes with a pool. The lists are joined by blanks.
const (
	factUsed     model.Fact = "used"
	factStorages model.Fact = "storages"
	factVolumes  model.Fact = "volumes"
	// factUnlisted has the storages whose volumes could not be listed.
	factUnlisted model.Fact = "unlisted"
)

// noteContents records the storages that pass a test and their volumes, as far as the login may see them.
func noteContents(ctx context.Context, d object.Driver, node string, now model.Object, occasion lifecycle.Occasion, isOnPool func(storage object.Reply) bool) error {
	definitions, err := d.Listing(ctx, "/storage", occasion)
	if err != nil {
		return err
	}
	var storages, volumes, unlisted []string
	for _, definition := range definitions {
		if !isOnPool(definition) {
			continue
		}
		id := definition.Text("storage")
		storages = append(storages, id)
		entries, err := d.Listing(ctx, api.Path("nodes", node, "storage", id, "content"), occasion)
		if api.Unanswered(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		} else if err != nil { // It may be disabled, or not ours to see.
			unlisted = append(unlisted, id)
		}
		for _, entry := range entries {
			volumes = append(volumes, entry.Text("volid"))
		}
	}
	for fact, names := range map[model.Fact][]string{factStorages: storages, factVolumes: volumes, factUnlisted: unlisted} {
		slices.Sort(names)
		now.Facts.Set(fact, strings.Join(names, " "))
	}
	return nil
}

func listed(pool model.Object, fact model.Fact) string {
	return strings.Join(strings.Fields(pool.Facts[fact]), ", ")
}

// contents is the Data of a pool. It leaves out how much is in use, which changes between a plan and its apply.
func contents(pool model.Object) string {
	text := "all that is in the pool"
	if volumes := listed(pool, factVolumes); volumes != "" {
		text += ", with the volumes " + volumes
	}
	if unlisted := listed(pool, factUnlisted); unlisted != "" {
		text += ", and whatever is in " + unlisted + ", which could not be listed"
	}
	return text
}

// losses starts the warning of a destruction. removesStorages is the option that takes the storages too.
func losses(pool model.Object, removesStorages model.Address) string {
	text := "This deletes " + contents(pool) + "."
	if used, err := strconv.ParseFloat(pool.Facts[factUsed], 64); err == nil {
		text += fmt.Sprintf(" It has %.1f GiB in use.", used/(1<<30))
	}
	switch storages := listed(pool, factStorages); {
	case storages == "":
	case pool.Get(removesStorages) == "1":
		text += " These storages go with it: " + storages + "."
	default:
		text += " These storages stay defined, and stop working: " + storages + "."
	}
	return text
}

// refuseUnseenVolumes stops a destruction that would take more than its plan has named.
func refuseUnseenVolumes(change *lifecycle.Change) error {
	seen := strings.Fields(change.Intent.Facts[factVolumes])
	unseen := slices.DeleteFunc(strings.Fields(change.Observed.Facts[factVolumes]), func(id string) bool { return slices.Contains(seen, id) })
	if len(unseen) > 0 {
		return fmt.Errorf("it holds %s, which the plan did not see. Nothing was changed. Make a new plan, with a refresh", strings.Join(unseen, ", "))
	}
	return nil
}
