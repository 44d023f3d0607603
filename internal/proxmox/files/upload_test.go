package files_test

import (
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestTheIDFollowsFromTheInputs(t *testing.T) {
	c := start(t)
	for body, id := range map[string]string{
		raw("u.YML", "x"):           "local:snippets/u.YML",
		raw("My File (1).ISO", "x"): "local:iso/My_File__1_.ISO",
		raw("it's$(a)`b`;.sh", "x") + `content_type = "Snippets"`:      "local:snippets/it's$(a)`b`;.sh",
		raw("vzdump-lxc-100.tar.zst", "x") + `content_type = "backup"`: "local:backup/vzdump-lxc-100.tar.zst",
		from(localFile(t, "t.tar.xz", "x")):                            "local:vztmpl/t.tar.xz",
		from(localFile(t, "d.raw", "x")):                               "local:import/d.raw",
		from(localFile(t, "d.qcow2", "x"), `file_name = "d.img"`):      "local:iso/d.img",
		from(localFile(t, "u.yaml", "x"), `file_name = "user-data"`):   "local:snippets/user-data",
	} {
		file := c.New(t, fileType)
		plannedID(t, file.Apply(body), id)
		holds(t, c, id, "x")
		file.Destroy()
		holds(t, c, id, nothing)
	}
}

func TestBadInputIsRefusedAtPlan(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	for body, cause := range map[string]string{
		onLocal: "Give either",
		raw("a.yaml", "x") + "source_file { path = \"a\" }":             "Give either",
		raw("../../etc/a.yaml", "x"):                                    "slash",
		raw("user data.yaml", "x"):                                      "a space",
		raw(".hidden.yaml", "x"):                                        "start with a dot",
		raw("a.txt", "x"):                                               "needs a content_type",
		raw("a.qcow2", "x") + `content_type = "iso"`:                    ".iso or .img",
		raw("a.yaml", "x") + `file_mode = "0999"`:                       "octal",
		from("a.iso", `checksum = "abc"`):                               "64 hexadecimal digits",
		from("https://"):                                                "URL",
		strings.Replace(raw("a.yaml", "long"), "}", "resize = 2\n}", 1): "cannot cut",
	} {
		fails(t, c.New(t, fileType).Expect(plantest.Refused, body), cause)
	}
}

func TestASnippetIsEditedInPlace(t *testing.T) {
	c := start(t)
	file := c.New(t, fileType)
	late := strings.Replace(raw("a.yaml", "?"), `"?"`, "unknown", 1)
	plannedID(t, file.ApplyLate(late, raw("a.yaml", "one\r\n\n")), "local:snippets/a.yaml")
	holds(t, c, "local:snippets/a.yaml", "one\r\n\n")
	c.ResetRequests()
	for _, data := range []string{"secret", "secret", ""} {
		outcome := file.ApplyLate(late, raw("a.yaml", data))
		plannedID(t, outcome, "local:snippets/a.yaml")
		holds(t, c, "local:snippets/a.yaml", data)
		if outcome.Action != plantest.Update || strings.Contains(string(file.Private)+string(outcome.Planned.Private), "secret") {
			t.Fatalf("%s\nwith the private state %s", outcome, file.Private)
		}
	}
	file.Apply(strings.Replace(raw("a.yaml", "é"), "}", "resize = 4\n}", 1))
	holds(t, c, "local:snippets/a.yaml", "é   ")
	file.Apply(from(localFile(t, "a.yaml", "local")))
	holds(t, c, "local:snippets/a.yaml", "local")
	file.Apply(raw("a.yaml", "raw"))
	if writes := c.Writes(); writes != nil {
		t.Errorf("the file was deleted on the way: %v", writes)
	}

	plannedID(t, file.Expect(plantest.Replace, raw("b.yaml", "raw")), "local:snippets/b.yaml")
	file.ApplyLate(strings.Replace(raw("?", "raw"), `"?"`, "unknown", 1), raw("b.yaml", "raw"))
	holds(t, c, "local:snippets/a.yaml", nothing)
	holds(t, c, "local:snippets/b.yaml", "raw")
}

func TestAModeMakesAHookScript(t *testing.T) {
	c := start(t)
	c.Do("PUT /storage/local", "content-dirs", "snippets=custom/scripts")
	script := raw("hook.sh", "#!/bin/sh\n") + "content_type = \"snippets\"\n"
	file := c.New(t, fileType)
	file.Apply(script)
	file.Apply(script + `file_mode = "700"`)
	c.Do("POST /nodes/px01/qemu", "vmid", "100")
	c.Do("PUT /nodes/px01/qemu/100/config", "hookscript", "local:snippets/hook.sh")

	must(t, c.PutFile("px01", "local:snippets/hook.sh", []byte("#!/bin/sh\n"), false))
	says(t, file.Apply(script+`file_mode = "0700"`), "Its mode is 0644")
	says(t, c.New(t, fileType).Apply(raw("a.iso", "x")+`file_mode = "0700"`), "cannot be given a file_mode")
}

func TestAChangeOnTheStorageIsRepaired(t *testing.T) {
	c := start(t)
	for _, test := range []struct{ name, volume, outside string }{
		{"a.yaml", "local:snippets/a.yaml", "two"}, {"a.iso", "local:iso/a.iso", "three"},
	} {
		file := c.New(t, fileType)
		file.Apply(raw(test.name, "one"))
		must(t, c.PutFile("px01", test.volume, []byte(test.outside), false))
		must(t, file.Refresh().Err()) // Storing a refresh must not make it the new normal.
		says(t, file.Apply(raw(test.name, "one")), "will be uploaded again", "changed on the storage")
		holds(t, c, test.volume, "one")
		c.Do("DELETE /nodes/px01/storage/local/content/" + test.volume)
		file.Expect(plantest.Create, raw(test.name, "one"))
	}
}

func TestALaterWriteOfTheSameSizeIsSeenInTheListing(t *testing.T) {
	c := start(t)
	image, snippet := c.New(t, fileType), c.New(t, fileType)
	image.Apply(raw("a.iso", "one"))
	snippet.Apply(raw("a.yaml", "one"))
	body := download(startWeb(t, httptest.NewServer).put("/b.iso", "one"))
	fetched := c.New(t, downloadType)
	fetched.Apply(body)
	time.Sleep(time.Second)
	c.New(t, downloadType).Apply(body + "overwrite_unmanaged = true")
	fetched.Expect(plantest.Replace, body)
	fetched.Expect(plantest.Nothing, body+"overwrite_unmanaged = true")
	must(t, c.PutFile("px01", "local:iso/a.iso", []byte("two"), false))
	must(t, c.PutFile("px01", "local:snippets/a.yaml", []byte("one"), false))
	image.Expect(plantest.Update, raw("a.iso", "one"))
	snippet.Expect(plantest.Nothing, raw("a.yaml", "one"))
}

func TestALocalSourceIsComparedByContent(t *testing.T) {
	c := start(t)
	path := localFile(t, "a.iso", "one")
	made := time.Unix(1700000000, 0)
	must(t, os.Chtimes(path, made, made))
	file := c.New(t, fileType)
	file.Apply(from(path))
	if got := file.Get("[file_name, file_size, file_modification_date, file_tag]"); !strings.Contains(got, `"2023-11-14T22:13:20Z"`) || !strings.Contains(got, `"6553f100-3"`) {
		t.Errorf("the outputs are %s", got)
	}
	must(t, os.Chtimes(path, time.Now(), time.Now()))
	file.Expect(plantest.Nothing, from(path))
	must(t, os.Remove(path))
	file.Expect(plantest.Nothing, from(path))

	for _, data := range []string{"two", "three"} {
		must(t, os.WriteFile(path, []byte(data), 0o600))
		says(t, file.Apply(from(path)), "not that of its source")
		holds(t, c, "local:iso/a.iso", data)
	}
	c.ResetRequests()
	file.Apply(from(localFile(t, "a.iso", "three")))
	if writes := c.Writes(); writes != nil {
		t.Errorf("the same bytes were sent again: %v", writes)
	}
}

func TestABadSourceLeavesTheOldFile(t *testing.T) {
	c := start(t)
	path := localFile(t, "a.iso", "one")
	file := c.New(t, fileType)
	file.Apply(from(path, `checksum = " `+strings.ToUpper(sum("one"))+`\n"`))
	wrong := from(path, `checksum = "`+sum("two")+`"`)
	fails(t, file.TryApply(wrong, nil), sum("one"), "nothing was uploaded")
	fails(t, file.TryApply(from(t.TempDir()+"/a.iso"), nil), "no such file")
	holds(t, c, "local:iso/a.iso", "one")
	file.Expect(plantest.Update, wrong)
}

func TestASourceOnTheWeb(t *testing.T) {
	c, site, temporary := start(t), startWeb(t, httptest.NewTLSServer), t.TempDir()
	c.Block += "tmp_dir = \"" + temporary + "\"\n"
	url := site.put("/a b.img", "one") + "?token=hush"
	file := c.New(t, fileType)
	refused := file.TryApply(from(url), nil)
	if fails(t, refused, "certificate"); refused.Says("hush") {
		t.Errorf("the message has the URL's query: %s", refused)
	}
	body := from(url, "insecure = true")
	plannedID(t, file.Apply(body), "local:iso/a_b.img")
	site.put("/a b.img", "two")
	says(t, file.Apply(body), "another version")
	holds(t, c, "local:iso/a_b.img", "two")
	site.pages.Clear()
	says(t, file.Expect(plantest.Nothing, body), "could not be compared", "404")
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestAnotherFileIsOverwrittenOnlyIfAllowed(t *testing.T) {
	c := start(t)
	for name, volume := range map[string]string{"a.yaml": "local:snippets/a.yaml", "a b.iso": "local:iso/a_b.iso", "a.tar": "local:vztmpl/a.tar"} {
		must(t, c.PutFile("px01", volume, []byte("theirs"), false))
		file := c.New(t, fileType)
		for _, unasked := range []string{"", "overwrite = false", "overwrite = null"} {
			if _, id := file.TryApply(raw(name, "ours")+unasked, nil).OfferedImport(t); id != "px01/"+volume {
				t.Errorf("with %q the import id is %q", unasked, id)
			}
			file.Destroy()
			holds(t, c, volume, "theirs")
		}
		says(t, file.Apply(raw(name, "ours")+"overwrite = true"), "takes the place")
		holds(t, c, volume, "ours")
	}
	file := c.New(t, fileType)
	if file.Apply(raw("b.iso", "x")); file.Get("overwrite") != "true" {
		t.Errorf("state has overwrite = %s, which bpg would plan to change", file.Get("overwrite"))
	}
}

func TestTwoResourcesCannotGiveOneFileDifferentContent(t *testing.T) {
	c := start(t)
	run := c.OneRun()
	run.New(t, fileType).Apply(raw("a.iso", "one"))
	for typeName, body := range map[string]string{
		fileType:              raw("a.iso", "two") + "overwrite = true",
		downloadType:          download(startWeb(t, httptest.NewServer).put("/a.iso", "two"), "overwrite_unmanaged = true"),
		"proxmox_storage_iso": "pve_node = \"px01\"\nstorage = \"local\"\nfilename = \"a.iso\"\nurl = \"https://example.invalid/a.iso\"",
	} {
		fails(t, run.New(t, typeName).TryApply(body, nil), "another resource has just written", "local:iso/a.iso")
	}
	holds(t, c, "local:iso/a.iso", "one")
}

func TestPrivateStateHoldsNoBareChecksum(t *testing.T) {
	c := start(t)
	salted := regexp.MustCompile(`pbkdf2:[^"]+`)
	for id, body := range map[string]string{
		"local:snippets/a.yaml": raw("a.yaml", "hush"), "local:iso/a.iso": raw("a.iso", "hush"), "local:iso/b.iso": from(localFile(t, "b.iso", "hush")),
	} {
		file := c.New(t, fileType)
		file.Apply(body)
		// An earlier release stored them bare.
		earlier := file.Fork()
		earlier.Private = salted.ReplaceAll(file.Private, []byte(sum("hush")))
		earlier.NoRefresh = true
		earlier.Expect(plantest.Nothing, body)
		earlier.NoRefresh = false
		for _, instance := range []*plantest.Instance{file, earlier, c.New(t, fileType).Import("px01/" + id)} {
			written := instance == file && strings.Contains(string(file.Private), sum("hush"))
			if must(t, instance.Refresh().Err()); written || strings.Contains(string(instance.Private), sum("hush")) {
				t.Errorf("the private state of %s is %s", id, instance.Private)
			}
			instance.Expect(plantest.Nothing, body)
		}
	}
}

func TestAnEditOfAnImportedFilesURLIsSeen(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	same, other := site.put("/1/a.iso", "one"), site.put("/2/a.iso", "longer")
	for typeName, body := range map[string]func(string, ...string) string{fileType: from, downloadType: download} {
		must(t, c.PutFile("px01", "local:iso/a.iso", []byte("one"), false))
		file := c.New(t, typeName).Import("px01/local:iso/a.iso")
		file.Expect(plantest.Nothing, body(same))
		file.Expect(plantest.Nothing, body(site.URL+"/gone/a.iso"))
		file.Apply(body(other))
		holds(t, c, "local:iso/a.iso", "longer")
	}
}

func TestAnImportIsComparedWithItsSource(t *testing.T) {
	c := start(t)
	must(t, c.PutFile("px01", "local:snippets/a.yaml", []byte("one"), false))
	snippet := c.New(t, fileType).Import("px01/local:snippets/a.yaml")
	snippet.Expect(plantest.Nothing, raw("a.yaml", "one"))
	snippet.Expect(plantest.Nothing, from(localFile(t, "a.yaml", "one")))
	snippet.Expect(plantest.Update, from(localFile(t, "a.yaml", "two")))
	snippet.Apply(raw("a.yaml", "two"))
	holds(t, c, "local:snippets/a.yaml", "two")

	must(t, c.PutFile("px01", "local:iso/a+b.iso", []byte("one"), false))
	image := c.New(t, fileType).Import("px01/local:iso/a+b.iso")
	image.Expect(plantest.Nothing, from(localFile(t, "a+b.iso", "one")))
	fails(t, image.TryApply(from(localFile(t, "a+b.iso", "longer")), nil), "a_b.iso")
	holds(t, c, "local:iso/a+b.iso", "one")

	for id, cause := range map[string]string{"local:iso/a+b.iso": "start with the node", "px01/a.iso": "NODE/STORAGE:", "px01/local:iso/no.iso": "non-existent"} {
		if problems := c.New(t, fileType).TryImport(id); !plantest.Says(problems, cause) {
			t.Errorf("importing %s: %v", id, problems.Err())
		}
	}
}

func TestASnippetNeedsSSHOnlyToBeWritten(t *testing.T) {
	c := start(t)
	file := c.New(t, fileType)
	file.Apply(raw("a.yaml", "one"))
	withoutSSH := c.WithDocumentedToken()
	withoutSSH.Block += strings.ReplaceAll(c.SSHBlock(), c.Login().Password, "")
	planner := withoutSSH.New(t, fileType)
	planner.State = file.State
	planner.Expect(plantest.Nothing, raw("a.yaml", "one"))
	fails(t, planner.TryApply(raw("a.yaml", "two"), nil), "API takes no files of type snippets", "ssh block")
	planner.Destroy()
	holds(t, c, "local:snippets/a.yaml", nothing)

	fails(t, c.New(t, fileType).TryApply(strings.Replace(raw("a.yaml", "x"), "local", "local-vm", 1), nil), "snippets among its content types")
}

func TestANodeThatIsDownProvesNothing(t *testing.T) {
	c := start(t)
	body := strings.Replace(raw("a.iso", "x"), "px01", "px02", 1)
	file := c.New(t, fileType)
	file.Apply(body)
	onShared := strings.Replace(body, "local", "shared", 1)
	shared := c.New(t, fileType)
	shared.Apply(onShared)
	c.Simulator().SetNodeOnline("px02", false)
	if outcome := file.Expect(plantest.Nothing, body); !outcome.Says("File local:iso/a.iso on px02 could not be read", "node is down") {
		t.Error(outcome)
	}
	if outcome := shared.Expect(plantest.Nothing, onShared); outcome.Diagnostics != nil {
		t.Errorf("another node has the shared storage: %s", outcome)
	}
	shared.Destroy()
}

// The simulator runs in this process, so the figure covers both ends.
func TestAnUploadStreams(t *testing.T) {
	acceptance.SimulatorOnly(t)
	const size = 256 << 20
	c := start(t)
	path := localFile(t, "big.img", "")
	must(t, os.Truncate(path, size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	file := c.New(t, fileType)
	file.Apply(from(path))
	runtime.ReadMemStats(&after)
	limit := uint64(size / 8)
	// Under the race detector, sync.Pool drops some of the buffers of TLS, and making them again takes about a sixth.
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit = size / 4
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > limit || file.Get("file_size") != "268435456" {
		t.Errorf("%s bytes arrived, and %d MiB were allocated", file.Get("file_size"), allocated>>20)
	}
}
