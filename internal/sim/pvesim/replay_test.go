package pvesim

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// recorded is one line of a recording: an exchange with a real server, or an event outside its API.
type recorded struct {
	Method, Path, Note, Auth, Encoding string
	Params                             json.RawMessage
	UploadBytes                        int `json:"upload_bytes"`
	reply

	Event, Node, To, Name, URL string
	Line, Key, Description     string
	VMID                       int
	Seconds                    int
}

// The real server's pace. The clock is frozen, so none of it is waited for.
var recordedPace = Options{TaskTime: 10 * time.Millisecond, StatusLag: 10 * time.Second, LockTimeout: 10 * time.Second}

func TestRecordings(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl.gz")
	if len(files) == 0 {
		t.Fatal("no recordings")
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newReplay(t, name).play(readRecording(t, file))
		})
	}
}

func readRecording(t *testing.T, path string) string {
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

type replay struct {
	*testCluster
	name         string
	real, ours   *masker
	replacements map[string]string // ours, for each value of the recording that a later request sends
	tokens       map[string]string
	release      func()
	statusOnly   bool
}

func newReplay(t *testing.T, name string) *replay {
	options := recordedPace
	if name == "qemu-tags-before-9-1-17" {
		options.Version = 8
	}
	r := &replay{testCluster: newTestCluster(t, options), name: name, real: newMasker(name), ours: newMasker(name)}
	r.tokens = map[string]string{
		"":              "tf@pve!lab=" + r.access.users["tf@pve"].tokens["lab"].secret,
		"root-token":    r.Login().APIToken,
		"wrong-token":   "tf@pve!lab=" + newUUID(),
		"unknown-token": "tf@pve!nosuch=" + newUUID(),
	}
	r.replacements = map[string]string{}
	if name == "sdn" {
		// It was recorded after that one, whose reloads and rewritten interfaces file show in it.
		r.play(readRecording(t, "testdata/node-network.jsonl.gz"))
	}
	return r
}

var (
	tinyISO = fileFixture("tiny.iso", 358400)
	// The recordings do not hold the bytes of their ISO image, only its checksum.
	recordedISOChecksum = regexp.MustCompile(`[0-9a-f]{40}e43e637e1cabbce3f1b6c7c1`)
)

func (r *replay) play(recording string) {
	recording = recordedISOChecksum.ReplaceAllString(recording, fmt.Sprintf("%x", sha256.Sum256(tinyISO)))
	number := 0
	for line := range strings.Lines(recording) {
		number++
		for theirs, ours := range r.replacements {
			// Only the request is rewritten.
			if request, answer, ok := strings.Cut(line, `"status": `); ok {
				line = strings.ReplaceAll(request, theirs, ours) + `"status": ` + answer
			}
		}
		var step recorded
		if err := json.Unmarshal([]byte(line), &step); err != nil {
			r.t.Fatal(err)
		}
		if step.Event != "" {
			r.happen(step)
		} else if difference := r.exchange(step); difference != "" {
			r.t.Errorf("line %d: %s %s %.300s (-recorded +simulated):\n%s", number, step.Method, step.Path, step.Params, difference)
		}
	}
}

func (r *replay) happen(step recorded) {
	switch step.Event {
	case "wait":
		// The recorder waited until the status daemon showed what it expected, so a whole round has passed.
		r.advance(time.Duration(max(step.Seconds, 14)) * time.Second)
	case "move-guest":
		r.MoveGuest(step.VMID, step.To)
	case "node-down", "node-up":
		r.SetNodeOnline(step.Node, step.Event == "node-up")
		if step.Node == "px01" {
			r.SetQuorum(step.Event == "node-up")
		}
	case "hold-lock-file":
		r.release = r.HoldGuestLock(step.VMID)
	case "hold-cluster-lock":
		r.release = r.HoldClusterLock(step.Name)
	case "lock-file-released", "cluster-lock-released":
		r.release()
	case "unlock-guest":
		r.Unlock(step.VMID)
	case "fault":
		if node, ok := strings.CutPrefix(step.Description, "from here the network reload fails on "); ok {
			r.SetReloadFails(node, true)
		} else {
			r.FailNextWorker()
		}
	case "file-server":
		files := httptest.NewServer(http.HandlerFunc(serveFixture))
		r.t.Cleanup(files.Close)
		r.replacements[step.URL] = files.URL + "/"
	case "add-config-line", "remove-config-line":
		defer r.enter()()
		r.edit(r.guests[step.VMID], func(conf *config) {
			if key, value, adds := strings.Cut(step.Line, ": "); adds {
				conf.values[key] = value
			}
			delete(conf.values, step.Key)
		})
	case "server-variant": // see newReplay
	default:
		r.t.Fatalf("unknown event %q", step.Event)
	}
}

// actAsGuest does what a note says the system inside the guest did.
func (r *replay) actAsGuest(note string) {
	switch note {
	case "the guest never answers on the agent channel":
		r.SetAgent(101, AgentSilent)
	case "the guest ignores the power button":
		r.SetIgnoresShutdown(101, true)
	case "running, before any interface is set up":
		r.SetInterfaces(100, []Interface{{"lo", noMAC, nil}})
	case "after the guest gave eth0 two IPv4 addresses and one IPv6 address":
		r.SetInterfaces(100, []Interface{
			{"lo", noMAC, []string{"127.0.0.1/8", "::1/128"}},
			{"eth0", "bc:24:11:00:00:01", []string{"192.0.2.10/24", "192.0.2.11/24", "2001:db8::10/64"}},
		})
	}
}

func (r *replay) exchange(step recorded) (difference string) {
	r.actAsGuest(step.Note)
	r.real.noteSent(step.Params)
	r.ours.noteSent(step.Params)
	got := r.request(step)
	for status, ok := got.data().(object); ok && status["status"] == "running" && status["upid"] != nil; status, ok = got.data().(object) {
		r.advance(recordedPace.TaskTime)
		got = r.request(step)
	}
	r.learn(step.data(), got.data())

	// Which keys survive these failed writes is random, and shows in every read until the VM is destroyed.
	r.statusOnly = (r.statusOnly || bytes.Contains(step.Params, []byte(`"partial0"`))) && step.Method != http.MethodDelete
	if r.statusOnly {
		return cmp.Diff(step.Status, got.Status)
	}
	return cmp.Diff(r.real.reply(step.Path, step.reply), r.ours.reply(step.Path, got))
}

func (r *replay) learn(theirs, ours any) {
	if upid, ok := theirs.(string); ok && (strings.HasPrefix(upid, "UPID:") || upid == redacted) {
		r.replacements[upid] = fmt.Sprint(ours)
	}
	if list, ok := theirs.([]any); ok && len(list) > 0 {
		if own, ok := ours.([]any); ok && len(own) > 0 {
			theirs, ours = list[len(list)-1], own[len(own)-1]
		}
	}
	real, _ := theirs.(object)
	simulated, _ := ours.(object)
	if digest, ok := real["digest"].(string); ok {
		r.replacements[digest] = fmt.Sprint(simulated["digest"])
	}
	if id, _ := real["id"].(string); generated.MatchString(id) {
		r.replacements[id] = fmt.Sprint(simulated["id"])
	}
	if id, ok := simulated["full-tokenid"].(string); ok {
		r.tokens[id] = fmt.Sprint(id, "=", simulated["value"])
	}
}

func (r *replay) request(step recorded) reply {
	header := http.Header{}
	switch step.Auth {
	case "none":
	case "root", "root-without-csrf":
		if header, _ = r.logIn(r.Login().Password); step.Auth != "root" {
			header.Del("CSRFPreventionToken")
		}
	default:
		header = tokenHeader(r.tokens[step.Auth])
	}
	path, values := (&url.URL{Path: step.Path}).EscapedPath(), r.formOf(step.Params)
	switch {
	case step.Encoding == "json":
		header.Set("Content-Type", "application/json")
		return r.send(step.Method, path, header, step.Params)
	case step.Encoding == "multipart":
		return r.upload(path, header, values, fileFixture(values.Get("filename"), step.UploadBytes))
	case step.Encoding == "" && (step.Method == http.MethodGet || step.Method == http.MethodDelete):
		return r.send(step.Method, path+"?"+values.Encode(), header, nil)
	}
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r.send(step.Method, path, header, []byte(values.Encode()))
}

func (r *replay) formOf(params json.RawMessage) url.Values {
	given := arguments{}
	if err := given.addJSON(params); err != nil {
		r.t.Fatal(err)
	}
	return given.values()
}

func (tc *testCluster) upload(path string, header http.Header, fields url.Values, content []byte) reply {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	for key := range fields {
		if key != "filename" {
			_ = writer.WriteField(key, fields.Get(key))
		}
	}
	part, _ := writer.CreateFormFile("filename", fields.Get("filename"))
	_, _ = part.Write(content)
	_ = writer.Close()
	header.Set("Content-Type", writer.FormDataContentType())
	return tc.send(http.MethodPost, path, header, body.Bytes())
}

// fileFixture is zeros. A qcow2 file with room for it gets the header of a 100 MiB image.
func fileFixture(name string, size int) []byte {
	content := make([]byte, size)
	if strings.HasSuffix(name, ".qcow2") && size > 32 {
		copy(content, "QFI\xfb")
		binary.BigEndian.PutUint64(content[24:], uint64(100*mib))
	}
	return content
}

func serveFixture(w http.ResponseWriter, r *http.Request) {
	content, ok := map[string][]byte{"/tiny.iso": tinyISO, "/tiny.qcow2": fileFixture(".qcow2", 196616)}[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/x-iso9660-image")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
