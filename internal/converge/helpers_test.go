package converge_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

const disk model.Class = "disk"

// machine has one field for each rule of the engine.
func machine() *converge.Model {
	size := model.Whole(1, model.Unbounded)
	return &converge.Model{HoldsData: true, Describe: func(model.Object) string { return "Machine" }, Schema: model.Schema{
		Slots: map[model.Key]bool{"disk#": true},
		Fields: map[model.Address]*model.Field{
			"name":         {Kind: model.Text},
			"cores":        {Kind: size, Default: "1"},
			"tags":         {Kind: model.SetOf(model.Text, ";")},
			"arch":         {Kind: model.Text, Change: model.ForceNew},
			"storage":      {Kind: model.Text, Change: model.ForceNew, NeverReplaces: true},
			"source":       {Kind: model.Text, Role: model.CreateOnly, CloneSource: true},
			"image":        {Kind: model.Text, Role: model.CreateOnly, WarnsOnChange: true},
			"timeout":      {Kind: size, Role: model.ApplyOption},
			"purge":        {Kind: model.Flag, Role: model.StateOnly},
			"password":     {Kind: model.Text, Secret: true},
			"mac":          {Kind: model.Text, IfOmitted: model.ServerChoice},
			"disk#.size":   {Kind: size, GrowOnly: true},
			"disk#.volume": {Kind: model.Text, IdentifiesDevice: true},
			"disk#.format": {Kind: model.Text, CheckedAfterWrite: true},
		},
	}}
}

// object reads words such as "cores=2", and "disk0" for a device.
func object(text string) model.Object {
	o := model.NewObject(nil)
	for word := range strings.FieldsSeq(text) {
		if address, value, isSetting := strings.Cut(word, "="); isSetting {
			o.Settings[model.Address(address)] = value
		} else {
			o.Devices[model.Key(word)] = disk
		}
	}
	return o
}

// stating is object for a configuration. The value "?" is unknown, and one in brackets is an omitted setting's default.
func stating(text string) *converge.Desired {
	desired := &converge.Desired{Wants: map[model.Address]converge.Want{}, Devices: map[model.Key]converge.DeviceWant{}}
	o := object(text)
	for address, value := range o.Settings {
		want := converge.Want{Value: strings.Trim(value, "[?]"), Stated: !strings.HasPrefix(value, "["), Unknown: value == "?"}
		desired.Wants[address] = want
	}
	for slot, class := range o.Devices {
		desired.Devices[slot] = converge.DeviceWant{Class: class, Stated: true}
	}
	return desired
}

func show(steps converge.Steps) string {
	var words []string
	for _, step := range steps.Devices {
		words = append(words, fmt.Sprintf("%s:%s>%s", step.Slot, step.From, step.To))
	}
	for _, step := range steps.Settings {
		if step.Unknown {
			step.To = "?"
		}
		words = append(words, fmt.Sprintf("%s:%s>%s", step.Address, step.From, step.To))
	}
	return strings.Join(words, " ")
}

func wantSteps(t *testing.T, what string, got converge.Steps, want string) {
	t.Helper()
	if show(got) != want {
		t.Errorf("%s: got %q, want %q", what, show(got), want)
	}
}

// said returns the summaries of the diagnostics, with a "!" before each error.
func said(p *converge.Plan) string {
	var summaries []string
	for _, d := range p.Diagnostics {
		summaries = append(summaries, map[bool]string{false: "!"}[d.Warning]+strings.TrimPrefix(d.Summary, "Machine "))
	}
	return strings.Join(summaries, "; ")
}
