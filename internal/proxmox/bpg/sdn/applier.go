package sdn

import (
	"context"
	"fmt"
	"strconv"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/object"
)

const factID = "@id"

func applierType() *object.Type {
	t := &object.Type{
		Noun: "SDN applier", Name: func(c.Settings) string { return "" }, ID: "{" + factID + "}", File: file,
		Doc: "Applies all pending SDN edits when it is created or destroyed, which reloads the network of every node, with any " +
			"interface edits that are staged there. Name the SDN resources in its replace_triggered_by.",
		Members: object.Members{
			object.Bool("on_create", "on_create", "Whether creating it applies. A change replaces it.").Computed().Default("1").Role(c.Origin),
			object.Bool("on_destroy", "on_destroy", "Whether destroying it applies.").Computed().Default("1").Role(c.Stored),
		},
		OnRead: func(_ context.Context, _ object.Driver, last c.Settings, _ lifecycle.Occasion) (c.Settings, error) {
			return c.Settings{factID: last[factID]}, nil
		},
		OnCreate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			if change.Intent["on_create"] != "0" {
				if err := apply(ctx, d.Client, change.Proposal); err != nil {
					return err
				}
			}
			change.Created(c.Settings{factID: strconv.FormatInt(time.Now().UnixMilli(), 10)})
			return nil
		},
		OnDelete: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			if change.Intent["on_destroy"] == "0" {
				return nil
			}
			if err := apply(ctx, d.Client, change.Proposal); err != nil {
				return fmt.Errorf("%w\n\nTo destroy it without applying, first apply on_destroy = false", err)
			}
			return nil
		},
	}
	t.Dialect().ImportIDs = nil
	return t
}
