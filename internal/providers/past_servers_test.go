package providers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

// pastCluster is a pastServer of Proxmox VE.
type pastCluster struct {
	// Calls have the form METHOD /path?parameters.
	Calls []string
	Files []isoFile
	// Guests has what chance decided, by guest id.
	Guests map[int]map[string]string

	cluster *pvetest.Cluster
	first   []string
}

func (p *pastCluster) start(t *testing.T) []string {
	p.cluster = pvetest.Start(t, pvesim.Options{})
	for _, file := range p.isos(t) {
		p.first = append(p.first, file.VolID)
	}
	return slices.Concat(p.cluster.Variables(), p.cluster.TelmateVariables())
}

type isoFile struct {
	VolID string
	CTime int64
	Bytes []byte
}

func (p *pastCluster) isos(t *testing.T) (files []isoFile) {
	must(t, json.Unmarshal(p.cluster.Do("GET /nodes/px01/storage/shared/content", "content", "iso"), &files))
	return files
}

func (p *pastCluster) writes() []string { return p.cluster.Writes() }

func (p *pastCluster) record(t *testing.T) {
	for _, r := range p.cluster.Requests() {
		if r.Method != http.MethodGet && r.Status == http.StatusOK && !slices.Contains([]string{"ticket", "upload", "download-url"}, path.Base(r.Path)) {
			r.Params.Del("digest")
			p.Calls = append(p.Calls, r.Method+" "+r.Path+"?"+r.Params.Encode())
		}
	}
	p.Guests = map[int]map[string]string{}
	for _, file := range p.isos(t) {
		if !slices.Contains(p.first, file.VolID) {
			file.Bytes, _ = p.cluster.File("px01", file.VolID)
			p.Files = append(p.Files, file)
		}
	}
	var guests []struct {
		VMID       int
		Node, Type string
	}
	must(t, json.Unmarshal(p.cluster.Do("GET /cluster/resources", "type", "vm"), &guests))
	for _, guest := range guests {
		p.Guests[guest.VMID] = map[string]string{}
		for key, value := range p.cluster.Object(fmt.Sprintf("/nodes/%s/%s/%d/config", guest.Node, guest.Type, guest.VMID)) {
			if slices.Contains([]string{"meta", "smbios1", "vmgenid"}, key) || strings.HasPrefix(key, "net") {
				p.Guests[guest.VMID][key] = value
			}
		}
	}
}

func (p *pastCluster) restore(t *testing.T) {
	for _, file := range p.Files {
		must(t, p.cluster.PutFile("px01", file.VolID, file.Bytes, false))
		p.cluster.Backdate("px01", file.VolID, time.Unix(file.CTime, 0))
	}
	for _, call := range p.Calls {
		method, target, _ := strings.Cut(call, " ")
		target, query, _ := strings.Cut(target, "?")
		params, err := url.ParseQuery(query)
		must(t, err)
		if _, err := p.cluster.Call(method, target, params); err != nil {
			t.Fatalf("%s: %v", call, err)
		}
		p.cluster.Stage().Settle()
	}
	for id, values := range p.Guests {
		p.cluster.OverwriteConfig(id, values)
	}
	p.cluster.ResetRequests()
}

// pastCloud is a pastServer of OpenNebula.
type pastCloud struct {
	Calls []pastCall

	server *onesim.Server
}

type pastCall struct {
	Method string
	// Args are numbers, flags, strings and lists of them.
	Args []any
}

func (p *pastCloud) start(t *testing.T) []string {
	var err error
	p.server, err = onesim.Start(onesim.Options{})
	must(t, err)
	t.Cleanup(p.server.Close)
	login := p.server.Login()
	return []string{"OPENNEBULA_ENDPOINT=" + login.Endpoint, "OPENNEBULA_USERNAME=" + login.Username, "OPENNEBULA_PASSWORD=" + login.Password}
}

func (p *pastCloud) sent() (calls []pastCall) {
	for _, request := range p.server.Requests() {
		if !strings.Contains(request.Method, ".info") && !strings.Contains(request.Method, "system.") {
			calls = append(calls, pastCall{request.Method, request.Args})
		}
	}
	return calls
}

func (p *pastCloud) writes() (methods []string) {
	for _, call := range p.sent() {
		methods = append(methods, call.Method)
	}
	return methods
}

func (p *pastCloud) record(*testing.T) { p.Calls = p.sent() }

func (p *pastCloud) restore(t *testing.T) {
	for _, call := range p.Calls {
		if _, err := p.server.Call(call.Method, wholeNumbers(call.Args)...); err != nil {
			t.Fatalf("%s: %v", call.Method, err)
		}
		p.server.Settle()
	}
	p.server.ResetRequests()
}

// wholeNumbers undoes JSON's turning each number into a float.
func wholeNumbers(args []any) []any {
	for i, arg := range args {
		switch arg := arg.(type) {
		case float64:
			args[i] = int(arg)
		case []any:
			args[i] = wholeNumbers(arg)
		}
	}
	return args
}
