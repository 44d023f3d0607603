package api

import (
	"strings"
	"testing"
)

func FuzzTaskID(f *testing.F) {
	for _, seed := range []string{"UPID:px01:000003E8:000186A0:6B2E0000:qmclone:100:root@pam!t:", "UPID:", "UPID:../..:x", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		task := (&Client{}).TaskOf(id, "a call")
		if task.id != "" && strings.Count(Path("nodes", task.node(), "tasks", task.id), "/") != 4 {
			t.Errorf("%q leaves its path", id)
		}
	})
}
