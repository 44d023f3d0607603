package api

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func impatient(t *testing.T, endpoint string, p patience) *Client {
	client, err := New(Login{Endpoint: endpoint, Username: "u", Password: "hunter2"})
	if err != nil {
		t.Fatal(err)
	}
	client.watchdog.patience = p
	return client
}

// answering serves calls with a handler that is told whether the call asks for the version, and when to give up.
func answering(t *testing.T, handle func(w http.ResponseWriter, version bool, gone <-chan struct{})) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, _ := io.ReadAll(r.Body)
		handle(w, bytes.Contains(call, []byte("system.version")), r.Context().Done())
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func TestSilenceIsLearnedOnce(t *testing.T) {
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for name, endpoint := range map[string]string{
		"no answer": "http://" + mute.Addr().String(), "no handshake": "https://" + mute.Addr().String(),
		"only headers": answering(t, func(w http.ResponseWriter, _ bool, gone <-chan struct{}) {
			_ = http.NewResponseController(w).Flush()
			<-gone
		}),
		"only its version": answering(t, func(w http.ResponseWriter, version bool, gone <-chan struct{}) {
			if !version {
				<-gone
			}
			fmt.Fprint(w, result(1, "7.4.0", 0))
		}),
	} {
		client := impatient(t, endpoint, patience{probeAfter: 20 * time.Millisecond, probe: 100 * time.Millisecond, stall: 300 * time.Millisecond})
		var sent atomic.Int32
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				_, err := client.Read(t.Context(), "vm.info", 7)
				if err == nil || !strings.Contains(err.Error(), endpoint+"/RPC2 has not answered") {
					t.Errorf("with %s a read gave %v", name, err)
				} else if Unanswered(err) {
					sent.Add(1)
				}
			})
		}
		calls.Wait()
		if err := client.Write(t.Context(), "vm.unlock", 7); sent.Load() > maxConnections || !IsUnreachable(err) || Unanswered(err) {
			t.Errorf("with %s, %d reads were sent, and a write gave %v", name, sent.Load(), err)
		}
	}
}

func TestLongCallOfADaemonThatLivesIsNotCutOff(t *testing.T) {
	probes := make(chan struct{})
	client := impatient(t, answering(t, func(w http.ResponseWriter, version bool, _ <-chan struct{}) {
		if version {
			select {
			case probes <- struct{}{}:
			default:
			}
		} else {
			for range 5 {
				<-probes
			}
		}
		fmt.Fprint(w, result(1, "&lt;POOL/&gt;", 0))
	}), patience{probeAfter: 20 * time.Millisecond, probe: time.Hour, stall: 60 * time.Millisecond})
	if _, err := client.Read(t.Context(), "vmpool.infoextended"); err != nil {
		t.Error(err)
	}
	if err := client.Write(t.Context(), "vm.allocate"); err != nil {
		t.Error(err)
	}
}

func TestOutageEndsWhenTheDaemonAnswers(t *testing.T) {
	client, _ := serve(t, result(1, "7.4.0", 0))
	client.watchdog.recheckWait = time.Hour
	_ = client.watchdog.declare(io.EOF, client.watchdog.version)
	if _, err := client.Version(t.Context()); err != nil {
		t.Error(err)
	}
}
