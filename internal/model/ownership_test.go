package model_test

import (
	"strings"
	"testing"

	"fixpoint/internal/model"
)

func TestEveryCellOfTheOwnershipTable(t *testing.T) {
	// A row has created, cloned and adopted for each of: stated now, stated earlier, never stated.
	table := map[model.Omission]string{
		model.TheDefault:           "enforce enforce enforce   reset   reset   reset     reset   watch   reset",
		model.AlwaysTheDefault:     "enforce enforce enforce   enforce enforce enforce   enforce enforce enforce",
		model.DefaultUnlessAdopted: "enforce enforce enforce   reset   reset   reset     reset   watch   watch",
		model.WhateverIsThere:      "enforce enforce enforce   reset   reset   reset     ignore  ignore  ignore",
		model.ServerChoice:         "enforce enforce enforce   ignore  ignore  ignore    ignore  ignore  ignore",
		model.AsItWasMade:          "enforce enforce enforce   ignore  ignore  ignore    ignore  ignore  ignore",
	}
	for _, omission := range model.Omissions {
		var got []string
		for _, history := range model.Histories {
			for _, origin := range model.Origins {
				got = append(got, model.Own(omission, origin, history).String())
			}
		}
		if got, want := strings.Join(got, " "), strings.Join(strings.Fields(table[omission]), " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", omission, got, want)
		}
	}
}
