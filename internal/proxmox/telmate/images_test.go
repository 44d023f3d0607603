package telmate_test

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const onStorage = "pve_node = \"px01\"\nstorage = \"shared\"\n"

func TestCloudInitDisk(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	disk, config := c.New(t, telmate.CloudInitDiskType), onStorage+"name = \"web 1\"\nuser_data = \"#cloud-config\\nsecret: é\\n\"\nnetwork_config = \"version: 2\"\n"
	disk.Apply(config)
	const id = "shared:iso/tf-ci-web_1.iso"
	image, _ := c.File("px01", id)
	shows(t, disk, "id", `"`+id+`"`, "sha256", fmt.Sprintf(`"%x"`, sha256.Sum256(image)), "size", fmt.Sprintf(`"%dK"`, len(image)/1024))
	has(t, string(disk.Private), "!secret")
	label, files := c.Image("px01", id)
	has(t, label, "cidata")
	for name, want := range map[string]string{"user-data": "#cloud-config\nsecret: é\n", "meta-data": "", "network-config": "version: 2"} {
		if got, found := files[name]; !found || got != want {
			t.Errorf("%s holds %q", name, got)
		}
	}

	if _, offered := c.New(t, telmate.CloudInitDiskType).TryApply(config, nil).OfferedImport(t); offered != "px01/"+id {
		t.Errorf("a second creation offers the import id %q", offered)
	}
	// What is in an imported image is not known.
	c.New(t, telmate.CloudInitDiskType).Import("px01/"+id).Expect(plantest.Update, config)
	disk.Private = nil // As Telmate leaves it.
	disk.Expect(plantest.Nothing, config)
	disk.Expect(plantest.Replace, onStorage+`name = "web 2"`)
	disk.Expect(plantest.Update, onStorage+`name = "web 1"`)
	disk.ApplyLate(config+"meta_data = unknown", config+`meta_data = "late"`)
	if outcome := disk.Apply(config + `vendor_data = "x"`); outcome.Action != plantest.Update || outcome.Get(t, "id") != `"`+id+`"` {
		t.Error(outcome)
	}
	image, _ = c.File("px01", id)
	shows(t, disk, "sha256", fmt.Sprintf(`"%x"`, sha256.Sum256(image)))
	has(t, string(image), "secret: é", "!late")
	disk.Fork().Destroy()
	disk.Expect(plantest.Create, config)
}

func TestStorageISO(t *testing.T) {
	const content = "not really an image"
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/a.iso" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, content)
	}))
	defer web.Close()
	c := pvetest.Start(t, pvesim.Options{})
	image, config := c.New(t, telmate.StorageISOType), onStorage+"filename = \"a.iso\"\nurl = \""+web.URL+"/a.iso?token=hush\"\n"
	for phrase, bad := range map[string]string{
		"404":      strings.Replace(config, "/a.iso", "/b.iso", 1),
		"checksum": config + `checksum = "` + strings.Repeat("0", 64) + `"`,
	} {
		outcome := image.TryApply(bad, nil)
		if _, stored := c.File("px01", "shared:iso/a.iso"); !outcome.Says(phrase) || outcome.Says("hush") || stored || !image.Value.IsNull() {
			t.Error(outcome)
		}
	}
	config += fmt.Sprintf("checksum_algorithm = \"MD5\"\nchecksum = \"%X\"\n", md5.Sum([]byte(content)))
	image.Apply(config)
	stored, _ := c.File("px01", "shared:iso/a.iso")
	has(t, string(stored), content)
	if outcome := image.Expect(plantest.Replace, strings.Replace(config, "hush", "other", 1)); outcome.Get(t, "id") != `"shared:iso/a.iso"` {
		t.Error(outcome)
	}
	c.New(t, telmate.StorageISOType).Import("px01/shared:iso/a.iso").Expect(plantest.Nothing, config)
	image.Private = nil // As Telmate leaves it.
	image.Expect(plantest.Nothing, config)
	image.Destroy()
	if _, left := c.File("px01", "shared:iso/a.iso"); left {
		t.Error("the image is still there")
	}
}

func TestANewCloudInitDiskWarnsOfNothing(t *testing.T) {
	disk := pvetest.Start(t, pvesim.Options{}).New(t, telmate.CloudInitDiskType)
	if outcome := disk.Apply("name = \"web\"\npve_node = \"px01\"\nstorage = \"shared\"\nuser_data = \"#cloud-config\""); outcome.Diagnostics != nil {
		t.Error(outcome)
	}
}

// images has, by type, the volume of an image and a configuration whose content is a text.
func images(t *testing.T) map[string]func(text string) (volume, config string) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }))
	t.Cleanup(web.Close)
	return map[string]func(string) (string, string){
		telmate.CloudInitDiskType: func(text string) (string, string) {
			return "shared:iso/tf-ci-a.iso", onStorage + "name = \"a\"\nuser_data = \"" + text + "\"\n"
		},
		telmate.StorageISOType: func(text string) (string, string) {
			return "shared:iso/a.iso", onStorage + "filename = \"a.iso\"\nurl = \"" + web.URL + "/" + text + "\"\n"
		},
	}
}

func TestEveryFaultOfAnImage(t *testing.T) {
	for typeName, image := range images(t) {
		t.Run(typeName, func(t *testing.T) {
			t.Parallel()
			c := pvetest.Start(t, pvesim.Options{})
			volume, from := image("first-text")
			_, to := image("other-text")
			c.SweepEdit(t, typeName, from, to, func() string {
				data, exists := c.File("px01", volume)
				return fmt.Sprint(exists, strings.Contains(string(data), "first-text"), strings.Contains(string(data), "other-text"))
			})
		})
	}
}

func TestAnImageThatDiffersFromItsSourceIsWrittenAgain(t *testing.T) {
	c := pvetest.Open(t)
	for typeName, image := range images(t) {
		volume, config := image("first-text")
		instance := c.New(t, typeName)
		instance.Apply(config)
		if err := c.PutFile("px01", volume, []byte("theirs"), false); err != nil {
			t.Fatal(err)
		}
		instance.Refresh() // Storing a refresh must not make it the new normal.
		outcome := instance.Apply(config)
		if data, _ := c.File("px01", volume); !outcome.Says("changed on the storage") || !strings.Contains(string(data), "first-text") {
			t.Error(outcome)
		}

		_, config = image("a-much-longer-text")
		c.New(t, typeName).Import("px01/" + volume).Apply(config)
		data, _ := c.File("px01", volume)
		has(t, string(data), "a-much-longer-text")
		instance.Destroy()
	}
}

func TestTheNodesOfASharedStorageShareAnImage(t *testing.T) {
	c := pvetest.Open(t)
	for typeName, image := range images(t) {
		run := c.OneRun()
		_, config := image("text")
		first := run.New(t, typeName)
		first.Apply(config)
		run.New(t, typeName).Apply(strings.Replace(config, "px01", "px02", 1))
		later := c.New(t, typeName)
		later.State = first.State
		later.Destroy()
	}
}
