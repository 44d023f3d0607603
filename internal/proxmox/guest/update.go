package guest

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/wait"
)

// Update implements lifecycle.Driver.
func (d *Driver) Update(ctx context.Context, change *lifecycle.Change) error {
	j, err := d.newJob(change)
	if err != nil {
		return err
	}
	if change.Intent["timeout.update"] != "" && !change.Completing {
		var cancel context.CancelFunc
		ctx, cancel = j.within(ctx, "timeout.update")
		defer cancel()
	}
	// Whatever of these is still pending when the apply fails has not been done.
	j.Remember(factOwed, strings.Join(j.work.Steps.Keys(), ","))
	j.rememberResetAIO()
	err = stages(ctx, j.awaitEarlierWork, j.findVolumes, j.prepareMigration, j.markRestart, j.stopIfNeeded, j.unprotect, j.untieAndMigrate,
		j.alterVolumes, j.unplug, j.configure, j.alterVolumes, j.orderBoot, j.mapIDs, j.protect, j.changePool, j.makeTemplate,
		j.startOrRestart, j.changeHA, j.unmark)
	if err != nil {
		return j.afterFailure(ctx, err)
	}
	j.Remember(factOwed, "")
	return nil
}

func (j *job) unprotect(ctx context.Context) error {
	if step, ok := j.Steps.Find("protection"); ok && step.To != "1" {
		return j.set(ctx, "protection", step.To)
	}
	return nil
}

func (j *job) protect(ctx context.Context) error {
	if step, ok := j.Steps.Find("protection"); ok && step.To == "1" {
		return j.set(ctx, "protection", "1")
	}
	return nil
}

// ownStage has the keys that are not part of the main write.
var ownStage = []string{"vmid", "node", "pool", "power", "template", "protection", "ha", "boot", "idmap"}

// configSteps returns the steps that the main write takes.
func (j *job) configSteps() converge.Steps {
	return slices.DeleteFunc(slices.Clone(j.work.Steps), func(step converge.Step) bool {
		key, option := converge.Split(step.Address)
		if j.hasVolume(key) {
			fate := fateOf(j.work, key)
			if fate == removed || (fate == kept || fate == reattached) && (option == "storage" || option == "format" || option == "size") {
				return true
			}
		}
		return slices.Contains(ownStage, converge.Family(key)) || !j.Kind.Model.Writes(converge.Steps{step})
	})
}

// configure lays the steps over the latest config, so that everything else in a property string survives.
func (j *job) configure(ctx context.Context) error {
	steps := j.configSteps()
	planned := j.targetOf(j.work)
	if err := j.resolveImages(ctx, planned); err != nil {
		return err
	}
	err := j.writeWithImages(ctx, func() url.Values {
		current := j.now.Clone()
		maps.Copy(current, j.aside)
		target := (&converge.Proposal{Model: j.Kind.Model, Observed: current, Steps: steps}).Predicted()
		for _, key := range steps.Keys() {
			fate := fateOf(j.work, key)
			if fate == reattached && planned[key] == CloudInit && j.now[key+".volume"] == "" {
				// Its removal was pending, and our shutdown has carried that out.
				fate, planned[key+".volume"] = added, ""
			}
			if j.hasVolume(key) && (fate == added || fate == replaced) {
				target.Remove(key)
				target[key] = planned[key]
				for name, value := range planned.Options(key) {
					target[key+"."+name] = value
				}
			}
		}
		return j.parameters(target, steps.Keys())
	})
	if notPlugged(err) && slices.Contains(j.Effects, effectRestart) {
		// The value is pending, and the announced restart applies it.
		err = j.reload(ctx)
	}
	if err == nil && steps.Has("hostname") {
		j.Remember("hostname", j.now["hostname"])
	}
	return err
}

// orderBoot runs once the devices exist. It also undoes what the server does to the order when a device comes or goes.
func (j *job) orderBoot(ctx context.Context) error {
	order := j.Intent["boot.order"]
	if order == "" && (len(j.aside) > 0 || len(j.volumeSlots(replaced)) > 0) {
		order = j.Observed["boot.order"]
	}
	return j.write(ctx, func() url.Values {
		if step, ok := j.Steps.Find("boot.legacy"); ok {
			return j.parameters(converge.Settings{"boot.legacy": step.To}, []string{"boot"})
		}
		if order == "" || j.Kind.Model.Same("boot.order", order, j.now["boot.order"], j.now) {
			return nil
		}
		target := j.now.Clone()
		target["boot.order"] = order
		return j.parameters(target, []string{"boot"})
	})
}

func (j *job) makeTemplate(ctx context.Context) error {
	if step, ok := j.Steps.Find("template"); !ok || step.To != "1" {
		return nil
	}
	if err := j.run(ctx, "timeout.create", http.MethodPost, nil, "template"); err != nil {
		return err
	}
	// A container is converted in the background, with no task to wait for.
	ctx, cancel := wait.Within(ctx, settleTime)
	defer cancel()
	return wait.Poll(ctx, func() (bool, error) {
		err := j.reload(ctx)
		return j.now["template"] == "1" && j.now["lock"] == "", err
	})
}
