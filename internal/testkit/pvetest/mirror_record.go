package pvetest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/testkit/acceptance"
)

// recordedLine is an exchange, or the end of a history, in the form of the simulator's recordings.
type recordedLine struct {
	Event  string          `json:"event,omitempty"`
	Method string          `json:"method,omitempty"`
	Path   string          `json:"path,omitempty"`
	Params url.Values      `json:"params,omitempty"`
	Auth   string          `json:"auth,omitempty"`
	Status int             `json:"status,omitempty"`
	Reason string          `json:"reason,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// recorder keeps what the real server said, from which a difference's recording is cut. It may be nil.
type recorder struct {
	t     testing.TB
	lines *json.Encoder
}

// newRecorder makes a file for the test in the directory that FIXPOINT_PROXMOX_RECORD names.
func newRecorder(t testing.TB) *recorder {
	directory := acceptance.Proxmox.Setting("RECORD")
	if directory == "" {
		return nil
	}
	file, err := os.CreateTemp(directory, filepath.Base(t.Name())+"-*.jsonl")
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &recorder{t, json.NewEncoder(file)}
}

func (r *recorder) write(line recordedLine) {
	if r == nil {
		return
	}
	if err := r.lines.Encode(line); err != nil {
		r.t.Errorf("recording: %v", err)
	}
}

func recorded(e exchange) recordedLine {
	_, reason, _ := strings.Cut(e.reply.status, " ")
	line := recordedLine{Method: e.method, Path: e.path(), Params: e.params(), Auth: "root", Status: e.reply.code, Reason: reason}
	if token, ok := strings.CutPrefix(e.header.Get("Authorization"), "PVEAPIToken="); ok {
		line.Auth, _, _ = strings.Cut(token, "=")
	}
	var made struct{ Value string }
	if e.method == http.MethodPost && strings.Contains(e.path(), "/token/") {
		e.reply.decode(&made)
	}
	if json.Valid(e.reply.body) {
		line.Body = e.reply.body
	}
	if made.Value != "" {
		line.Body = []byte(strings.ReplaceAll(string(line.Body), made.Value, "<redacted>"))
	}
	return line
}
