package description

import (
	"os"
	"strings"
	"testing"
)

func TestEveryFieldOfVersion1KeepsItsName(t *testing.T) {
	for _, path := range []string{"testdata/v1-proxmox.json", "testdata/v1-opennebula.json"} {
		sample, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		// As an editor on Windows leaves it.
		cluster, err := decode([]byte("\ufeff" + strings.ReplaceAll(string(sample), "\n", "\r\n")))
		if err != nil {
			t.Fatal(err)
		}
		if text, err := cluster.Encode(); err != nil || string(text) != string(sample) {
			t.Errorf("%s is written back as (%v):\n%s", path, err, text)
		}
	}
}

func TestWhatCannotBeReadIsRefusedWithTheReason(t *testing.T) {
	const first = `{"format": "fixpoint-cluster", "version": 1`
	for text, want := range map[string]string{
		`{"format": "fixpoint-cluster", "version": 2, "proxmox": "of another shape"}`: "format version 2, and this release reads up to 1: upgrade fixpoint",
		``:                                "damaged, or not a cluster description",
		first + `, "proxmox": {"nodes":`:  "damaged, or not a cluster description",
		`{"version": 4, "resources": []}`: "not a cluster description: make one with fixpoint adopt --save",
		`{"format": "fixpoint-cluster"}`:  "not a cluster description",
		first + `}`:                       `either "proxmox" or "opennebula"`,
		first + `, "proxmox": {"guests": [{"id": "web"}]}}`: "guests.id",
		strings.Repeat(" ", MaxBytes+1):                     "64 MiB",
	} {
		if _, err := decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v, not %q", text, err, want)
		}
	}
}
