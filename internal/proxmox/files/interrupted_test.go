package files_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestEveryFaultAtEveryRequest(t *testing.T) {
	site := startWeb(t, httptest.NewServer)
	for volume, test := range map[string][3]string{
		"local:iso/up.iso":       {fileType, raw("up.iso", "one"), raw("up.iso", "two")},
		"local:vztmpl/up.tar":    {fileType, raw("up.tar", "one"), raw("up.tar", "two")},
		"local:snippets/up.yaml": {fileType, raw("up.yaml", "one"), raw("up.yaml", "two")},
		"local:iso/down.iso":     {downloadType, download(site.put("/1/down.iso", "one")), download(site.put("/2/down.iso", "two"))},
	} {
		t.Run(volume, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			if strings.Contains(volume, "snippets") {
				c.Block += c.SSHBlock()
			} else {
				t.Parallel()
			}
			c.SweepEdit(t, test[0], test[1], test[2], func() string {
				data, _ := c.File("px01", volume)
				return string(data)
			})
		})
	}
}

func TestADownloadThatIsGivenUpStops(t *testing.T) {
	for _, kind := range []fault.Kind{"", fault.LostReply} {
		c := pvetest.Start(t, pvesim.Options{})
		file, ended := c.New(t, downloadType), make(chan struct{})
		interrupt := file.Interruptible()
		site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				interrupt()
				<-r.Context().Done()
				close(ended)
			}
		}))
		c.Faults.Inject(fault.Fault{Kind: kind, Call: "download-url"})
		if outcome := file.TryApply(download(site.URL+"/a.iso"), nil); !outcome.Diagnostics.Failed() || !file.Value.IsNull() {
			t.Fatalf("the apply is %s", outcome)
		}
		if tasks := string(c.Do("GET /cluster/tasks")); !strings.Contains(tasks, "received interrupt") {
			t.Fatalf("the download goes on: %s", tasks)
		}
		<-ended
		site.Close()
	}
}

func TestAFileThatIsNotWhatWasSentIsNotTakenOver(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	for typeName, body := range map[string]string{fileType: raw("a.iso", "ours"), downloadType: download(startWeb(t, httptest.NewServer).put("/a.iso", "ours"))} {
		c.Faults.Inject(fault.Fault{Kind: fault.Reset, Call: "POST /nodes", Before: func() { _ = c.PutFile("px01", "local:iso/a.iso", []byte("theirs"), false) }})
		file := c.New(t, typeName)
		if outcome := file.TryApply(body, nil); !outcome.Diagnostics.Failed() || !file.Value.IsNull() {
			t.Errorf("the apply is %s", outcome)
		}
		if _, id := file.TryApply(body, nil).OfferedImport(t); id != "px01/local:iso/a.iso" {
			t.Errorf("the import id is %q", id)
		}
		c.Do("DELETE /nodes/px01/storage/local/content/local:iso/a.iso")
	}
}

func TestAFailedSSHLoginIsNotRepeatedForEachSnippet(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	block := c.Block
	c.Block += c.SSHBlock()
	file := c.New(t, fileType)
	file.Apply(raw("a.yaml", "x"))

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	var connections atomic.Int32
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			connections.Add(1)
			_ = socket.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	c.Block = block + "ssh {\nnode {\nname = \"px01\"\naddress = \"127.0.0.1\"\nport = " + port + "\n}\n}\n"
	planner := c.OneRun().New(t, fileType)
	planner.State = file.State
	for range 3 {
		planner.Expect(plantest.Nothing, raw("a.yaml", "x"))
	}
	if n := connections.Load(); n != 1 {
		t.Errorf("the run connected %d times", n)
	}
}
