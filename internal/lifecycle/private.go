package lifecycle

import (
	"encoding/json"
	"fmt"
	"slices"

	"fixpoint/internal/converge"
)

// privateVersion is the format of record. A change that older records cannot be read under needs a migration.
const privateVersion = 1

// envelope is private state. SDKv2 providers parse it as a JSON object and ignore our key, so a user can go back.
type envelope struct {
	Record *record `json:"fixpoint,omitempty"`
}

// record is what we keep beside the public state. It holds no secret.
type record struct {
	Version int `json:"version"`
	// ID is the resource that Memory is about. During a replacement the CLI hands the successor's planned
	// record to the destruction of its predecessor.
	ID string `json:"id,omitempty"`
	converge.Memory
	// Importing is set until the first read has filled the state.
	Importing bool `json:"importing,omitempty"`
	// Planned travels from a plan to its apply.
	Planned *plannedWork `json:"planned,omitempty"`
}

type plannedWork struct {
	Steps   converge.Steps    `json:"steps,omitempty"`
	Intent  converge.Settings `json:"intent,omitempty"`
	Effects []string          `json:"effects,omitempty"`
}

// parseRecord returns nil for private state that another provider wrote.
func parseRecord(private []byte) (*record, error) {
	if len(private) == 0 {
		return nil, nil
	}
	var e envelope
	err := json.Unmarshal(private, &e)
	switch {
	case e.Record != nil && e.Record.Version > privateVersion:
		return nil, fmt.Errorf("its private state has format %d, and this release reads up to %d: upgrade the provider", e.Record.Version, privateVersion)
	case err != nil:
		return nil, fmt.Errorf("its private state is damaged: %w", err)
	}
	return e.Record, nil
}

func (r record) encode() []byte {
	r.Version = privateVersion
	encoded, _ := json.Marshal(envelope{&r}) // Strings and flags always encode.
	return encoded
}

// masked returns the settings with each secret replaced by the mask.
func masked(model *converge.Model, settings converge.Settings) converge.Settings {
	result := settings.Clone()
	for address, value := range settings {
		result[address] = maskedValue(model, address, value)
	}
	return result
}

func maskedValue(model *converge.Model, address, value string) string {
	if value != "" && model.Field(address).Secret {
		return converge.Masked
	}
	return value
}

func planWork(p *converge.Proposal) *plannedWork {
	work := &plannedWork{Steps: slices.Clone(p.Steps), Intent: masked(p.Model, p.Intent), Effects: p.Effects}
	for i, step := range work.Steps {
		work.Steps[i].From, work.Steps[i].To = maskedValue(p.Model, step.Address, step.From), maskedValue(p.Model, step.Address, step.To)
	}
	return work
}

// unmask puts the secrets back, from the first source that has each.
func (w *plannedWork) unmask(model *converge.Model, sources ...*converge.Desired) {
	reveal := func(address, value string) string {
		if value != converge.Masked || !model.Field(address).Secret {
			return value
		}
		for _, source := range sources {
			if secret, _ := source.Stated(address); secret != "" && secret != converge.Masked {
				return secret
			}
		}
		return value
	}
	for i, step := range w.Steps {
		w.Steps[i].To = reveal(step.Address, step.To)
	}
	for address, value := range w.Intent {
		w.Intent[address] = reveal(address, value)
	}
}
