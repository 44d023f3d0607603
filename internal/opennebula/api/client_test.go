package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func result(ok int, text string, code int) string {
	return fmt.Sprintf("<methodResponse><params><param><value><array><data><value><boolean>%d</boolean></value><value>%s</value>"+
		"<value><i4>%d</i4></value></data></array></value></param></params></methodResponse>", ok, text, code)
}

// serve answers the nth call with the nth reply, which is a status or a body.
func serve(t *testing.T, replies ...any) (*Client, *atomic.Int32) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch reply := replies[min(int(calls.Add(1)), len(replies))-1].(type) {
		case int:
			w.Header().Set("Location", r.URL.Path)
			w.WriteHeader(reply)
		case string:
			fmt.Fprint(w, reply)
		}
	}))
	t.Cleanup(server.Close)
	client, err := New(Login{Endpoint: server.URL, Username: "u", Password: "hunter2"})
	if err != nil {
		t.Fatal(err)
	}
	return client, &calls
}

func TestOnlyReadsAreRepeated(t *testing.T) {
	client, calls := serve(t, http.StatusBadGateway, result(1, "&lt;VM&gt;&lt;ID&gt;7&lt;/ID&gt;&lt;/VM&gt;", 0), http.StatusBadGateway)
	if body, err := client.Read(t.Context(), "vm.info", 7); err != nil || body.Int("ID") != 7 {
		t.Errorf("the read gave %v, %v", body, err)
	}
	if _, err := client.Make(t.Context(), "vm.allocate", Template()); err == nil || calls.Load() != 3 {
		t.Errorf("the write gave %v after %d calls in all", err, calls.Load())
	}
}

func TestBadAnswersNameTheirCause(t *testing.T) {
	for reply, want := range map[any]string{
		"<html>login</html>": "not XML-RPC", "": "not XML-RPC", "<methodResponse/>": "not OpenNebula's", http.StatusTemporaryRedirect: "HTTP 307",
		result(1, "&lt;VM&gt;", 0): "not well-formed",
		result(0, "[one.vm.info] Error parsing: PASSWORD=hunter2$. syntax error", 8192): "one.vm.info: A $ reference",
		"<methodResponse><fault><value><struct><member><name>faultCode</name><value><i4>-506</i4></value></member><member><name>faultString</name>" +
			"<value><string>no such method</string></value></member></struct></value></fault></methodResponse>": "no such method",
	} {
		client, _ := serve(t, reply)
		if _, err := client.Read(t.Context(), "vm.info", 7); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || IsMissing(err) {
			t.Errorf("%v gave %v", reply, err)
		}
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, result(1, "1", 0)) }))
	defer server.Close()
	for _, insecure := range []bool{false, true} {
		client, _ := New(Login{Endpoint: server.URL, Insecure: insecure})
		if err := client.Write(t.Context(), "vm.unlock", 1); (err == nil) != insecure {
			t.Errorf("with insecure = %t the call gave %v", insecure, err)
		}
	}
}

func TestUnsendableTemplatesMakeNoCall(t *testing.T) {
	client, calls := serve(t)
	for _, vector := range []*Node{Vector("A", "B", "]]><C>"), Vector("A", "B><C", "1"), Vector("A", "B", "😀")} {
		if err := client.Write(t.Context(), "vm.update", 1, Template(vector)); err == nil || calls.Load() > 0 {
			t.Errorf("%v gave %v", vector.Children[0], err)
		}
	}
}

func TestAwaitSaysWhatItWaitedFor(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Await(ctx, func() (string, error) {
		cancel()
		return "the scheduler", nil
	})
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "waiting for the scheduler") {
		t.Errorf("it gave %v", err)
	}
}

func TestOnlyAWriteThatWasNotReadIsRepeated(t *testing.T) {
	client, calls := serve(t, result(0, "[one.vm.allocate] Cannot process request, no leader found", 8192), result(1, "7", 0))
	if id, err := client.Make(t.Context(), "vm.allocate", Template()); id != 7 || calls.Load() != 2 {
		t.Errorf("during an election the call gave %d, %v", id, err)
	}
	for reply, unanswered := range map[any]bool{
		http.StatusInternalServerError: true, "<methodResponse><par": true, result(1, "seven", 0): true,
		result(0, "[one.vm.allocate] RPC call timed out and aborted", 8192): true,
		result(0, "[one.vm.allocate] No MEMORY in template.", 8192):         false, http.StatusNotFound: false,
	} {
		client, calls := serve(t, reply)
		if _, err := client.Make(t.Context(), "vm.allocate", Template()); err == nil || Unanswered(err) != unanswered || calls.Load() != 1 {
			t.Errorf("%v gave %v after %d calls", reply, err, calls.Load())
		}
	}
}

func TestCredentialsNeverFollowARedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	for _, status := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
		server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, status))
		client, _ := New(Login{Endpoint: server.URL, Username: "u", Password: "hunter2"})
		if _, err := client.Read(t.Context(), "vm.info", 7); err == nil || !strings.Contains(err.Error(), fmt.Sprint("HTTP ", status)) {
			t.Errorf("%d gave %v", status, err)
		}
		server.Close()
	}
}

func TestRepliesHaveLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth) }
	if _, err := Parse(nested(maxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := Parse(nested(maxDepth + 1)); err == nil || !strings.Contains(err.Error(), "levels deep") {
		t.Errorf("a deep document gave %v", err)
	}
	reply := result(1, "7", 0)
	client, _ := serve(t, reply, reply+" ")
	client.maxReply = int64(len(reply))
	if err := client.Write(t.Context(), "vm.unlock", 7); err != nil {
		t.Error(err)
	}
	if err := client.Write(t.Context(), "vm.unlock", 7); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("a large reply gave %v", err)
	}
}
