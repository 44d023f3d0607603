package converge

import "fixpoint/internal/model"

func (c *comparison) watchDevice(step DeviceStep, want DeviceWant) {
	if baseline := c.memory.Baseline; !baseline.IsZero() && baseline.Devices[step.Slot] != step.From {
		c.Drift.AddDevice(DeviceStep{Slot: step.Slot, From: baseline.Devices[step.Slot], To: step.From, Path: step.Path})
	} else if !want.WatchOnly {
		c.Undescribed.AddDevice(step)
	}
}

func (c *comparison) watchSetting(step Step, want Want, field *model.Field) {
	baseline, slot := c.memory.Baseline, c.Model.SlotOf(step.Address)
	was, now := field.Mask(baseline.Get(step.Address)), field.Mask(step.From)
	switch {
	case c.Drift.HasDevice(slot), c.Drift.HasDevice(want.Within):
		// The device is named as a whole.
	case !baseline.IsZero() && (baseline.Devices[slot] == c.Observed.Devices[slot] || !c.isDefault(step, want, field)) && !c.Model.Same(step.Address, was, now, c.Observed):
		c.Drift.Add(Step{Address: step.Address, From: was, To: now, Path: step.Path})
	case !want.WatchOnly && !field.Secret && !c.Undescribed.HasDevice(want.Within) && !c.isDefault(step, want, field) &&
		c.Model.Same(step.Address, c.prior.Get(step.Address), now, c.Observed):
		c.Undescribed.Add(step)
	}
}

// Changes returns the slots and the settings in which the last read differs from the baseline.
func (m Memory) Changes() ([]model.Key, []model.Address) {
	if m.Baseline.IsZero() {
		return nil, nil
	}
	return differing(m.Baseline.Devices, m.Observed.Devices), differing(m.Baseline.Settings, m.Observed.Settings)
}

// NextBaseline returns the baseline after an update: the object as it is now, but for what changed between the plan's
// read and the apply's. No plan has warned of that yet.
func NextBaseline(planned, beforeWrite, now model.Object) model.Object {
	baseline := now.Configurable().Clone()
	if !planned.IsZero() {
		putBack(baseline.Settings, planned.Settings, beforeWrite.Settings)
		putBack(baseline.Devices, planned.Devices, beforeWrite.Devices)
	}
	return baseline.Configurable()
}

func putBack[K comparable, V ~string](now, planned, beforeWrite map[K]V) {
	for _, key := range differing(planned, beforeWrite) {
		if now[key] == beforeWrite[key] {
			now[key] = planned[key]
		}
	}
}

func differing[K comparable, V ~string](a, b map[K]V) (keys []K) {
	for key, value := range a {
		if b[key] != value {
			keys = append(keys, key)
		}
	}
	for key, value := range b {
		if _, seen := a[key]; !seen && value != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
