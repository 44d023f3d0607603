package guest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/wait"
)

// mapIDs edits the container's config file over SFTP, because the API cannot write raw LXC lines.
func (j *job) mapIDs(ctx context.Context) error {
	if !slices.ContainsFunc(j.Steps.Keys(), func(key model.Key) bool { return key.Family() == "idmap" }) {
		return nil
	}
	ctx, cancel := wait.Within(ctx, settleTime)
	defer cancel()
	conn, err := j.session.DialNode(ctx, j.place.Node)
	if err != nil {
		return fmt.Errorf("an id mapping cannot be set through the API: %w", err)
	}
	defer conn.Close()
	file := "/etc/pve/lxc" + api.Path(string(j.place.ID)+".conf")
	text, err := conn.ReadFile(ctx, file)
	if err == nil {
		err = conn.WriteFile(ctx, file, strings.NewReader(withIDMap(string(text), j.Predicted())), 0)
	}
	if err != nil {
		return fmt.Errorf("writing the id mapping on node %s: %w", j.place.Node, err)
	}
	return j.reload(ctx)
}

// withIDMap replaces the mappings in the current section of a config file. Snapshots follow it and keep theirs.
func withIDMap(file string, container model.Object) string {
	current, snapshots, hasSnapshots := strings.Cut(file, "\n[")
	var text strings.Builder
	for line := range strings.Lines(strings.TrimRight(current, "\n") + "\n") {
		if !strings.HasPrefix(line, "lxc.idmap") {
			text.WriteString(line)
		}
	}
	for _, slot := range container.Devices.Of(IDMapping) {
		fmt.Fprintf(&text, "lxc.idmap: %.1s %s %s %s\n", container.Get(slot.At("type")), container.Get(slot.At("container")), container.Get(slot.At("host")), container.Get(slot.At("count")))
	}
	if hasSnapshots {
		text.WriteString("\n[" + snapshots)
	}
	return text.String()
}
