package files_test

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const imageType = "proxmox_oci_image"

// withImages returns a cluster and the references of two images that its nodes can pull.
func withImages(t *testing.T) (c *pvetest.Cluster, one, two string) {
	c = pvetest.OpenRelease(t, 9)
	if !c.IsReal() {
		return c, "registry.example:5000/library/one:1", "two:latest"
	}
	references := model.Words(acceptance.Proxmox.Setting("OCI_IMAGES"))
	if len(references) != 2 {
		t.Skip("FIXPOINT_PROXMOX_OCI_IMAGES does not name two images")
	}
	return c, references[0], references[1]
}

func image(reference string, more ...string) string {
	return onLocal + fmt.Sprintf("reference = %q\n%s\n", reference, strings.Join(more, "\n"))
}

func TestImage(t *testing.T) {
	c, one, two := withImages(t)
	objecttest.Suite{Names: object.Both("oci_image"), Walk: plantest.Walk{
		Base: image(one), ImportID: importID, Samples: map[string][]string{"reference": quoted(one, two)},
	}}.Run(t, c)
}

func TestAnImageIsNamedByThePlan(t *testing.T) {
	c, one, _ := withImages(t)
	want := strconv.Quote("local:vztmpl/" + strings.ReplaceAll(path.Base(one), ":", "_") + ".tar")
	if got := c.New(t, imageType).Plan(image(one)).Get(t, "id"); c.Generalized(got) != want {
		t.Errorf("the id is %s, not %s", got, want)
	}
	for phrase, body := range map[string]string{
		"with its tag": image("alpine"), "no digest": image("alpine@sha256:" + sum("")), "must not be empty": image(" "), "must end in .tar": image(one, `file_name = "a.tar.gz"`),
	} {
		objecttest.Refuses(t, c, imageType, body, phrase)
	}
}

func TestAnImageAndSomebodyElsesFile(t *testing.T) {
	c, one, _ := withImages(t)
	const volume, name, overwrite = "local:vztmpl/app.tar", `file_name = "app.tar"`, "overwrite_unmanaged = true"
	put := func() {
		if err := c.PutFile("px01", volume, []byte("theirs"), false); err != nil {
			t.Fatal(err)
		}
	}
	isTheirs := func() bool { data, _ := c.File("px01", volume); return string(data) == "theirs" }
	put()
	pulled := c.New(t, imageType)
	if outcome := pulled.TryApply(image(one+"-missing", name, overwrite), nil); !outcome.Says("left alone", "has no tag") || !isTheirs() {
		t.Errorf("an image that does not exist: %s", outcome)
	}
	if pulled.Apply(image(one, name, overwrite)); isTheirs() {
		t.Error("the file was not replaced")
	}
	put()
	pulled.Fork().Expect(plantest.Update, image(one, name, "overwrite = false"))
	if outcome := pulled.Apply(image(one, name)); outcome.Action != plantest.Replace || !outcome.Says("will be pulled again") || isTheirs() {
		t.Errorf("a file that was changed: %s", outcome)
	}
}

func TestAnImageThatCannotBePulled(t *testing.T) {
	c, one, _ := withImages(t)
	pulled := c.New(t, imageType)
	if outcome := pulled.TryApply(image(one+"-missing"), nil); !outcome.Says("skopeo copy") || !pulled.Value.IsNull() {
		t.Error(outcome)
	}
}

func TestImagesNeedRelease9(t *testing.T) {
	if outcome := pvetest.Start(t, pvesim.Options{Version: 8}).New(t, imageType).TryApply(image("one:1"), nil); !outcome.Says("need Proxmox VE 9.1") {
		t.Error(outcome)
	}
}
