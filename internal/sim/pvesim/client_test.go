package pvesim

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// testCluster is a simulator whose clock only the test moves, and an HTTP client for it.
type testCluster struct {
	*Server
	t      testing.TB
	client *http.Client
}

func newTestCluster(t testing.TB, options Options) *testCluster {
	t.Helper()
	options.Steady = options.Seed == 0
	server, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	leave := server.enter()
	server.frozenAt = server.status.lastRound
	leave()
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	t.Cleanup(server.Close)
	t.Cleanup(transport.CloseIdleConnections)
	return &testCluster{server, t, &http.Client{Transport: transport}}
}

func (tc *testCluster) advance(duration time.Duration) {
	defer tc.enter()()
	tc.frozenAt = tc.frozenAt.Add(duration)
}

type reply struct {
	Status int
	Reason string
	Body   any // decoded JSON, the text of anything else, or nil
}

func (r reply) data() any {
	body, _ := r.Body.(object)
	return body["data"]
}

func (tc *testCluster) send(method, path string, header http.Header, body []byte) reply {
	tc.t.Helper()
	request, err := http.NewRequestWithContext(tc.t.Context(), method, tc.Login().Endpoint+"api2/json"+path, bytes.NewReader(body))
	if err != nil {
		tc.t.Fatal(err)
	}
	request.Header = header
	response, err := tc.client.Do(request)
	if err != nil {
		tc.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		tc.t.Fatal(err)
	}
	_, reason, _ := strings.Cut(response.Status, " ")
	answer := reply{Status: response.StatusCode, Reason: reason}
	if len(content) > 0 && json.Unmarshal(content, &answer.Body) != nil {
		answer.Body = string(content)
	}
	return answer
}

func tokenHeader(credential string) http.Header {
	return http.Header{"Authorization": {"PVEAPIToken=" + credential}}
}

func (tc *testCluster) rootToken() http.Header { return tokenHeader(tc.Login().APIToken) }

func (tc *testCluster) logIn(password string) (http.Header, string) {
	tc.t.Helper()
	answer := tc.send(http.MethodPost, "/access/ticket", http.Header{}, []byte(form("username", rootUser, "password", password).Encode()))
	data, ok := answer.data().(object)
	if !ok {
		tc.t.Fatalf("login: %+v", answer)
	}
	value := data["ticket"].(string)
	return http.Header{"Cookie": {"PVEAuthCookie=" + value}, "Csrfpreventiontoken": {data["CSRFPreventionToken"].(string)}}, value
}

func form(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values
}

// must makes a call such as "PUT /pools" in process and returns its data.
func (tc *testCluster) must(at string, pairs ...string) any {
	tc.t.Helper()
	method, path, _ := strings.Cut(at, " ")
	raw, err := tc.Call(method, path, form(pairs...))
	if err != nil {
		tc.t.Fatal(err)
	}
	var data any
	if err := json.Unmarshal(raw, &data); err != nil {
		tc.t.Fatal(err)
	}
	return data
}

// refuses checks that a call, or its task, fails with a text that contains want.
func (tc *testCluster) refuses(want, at string, pairs ...string) {
	tc.t.Helper()
	method, path, _ := strings.Cut(at, " ")
	if _, err := tc.Call(method, path, form(pairs...)); err == nil || !strings.Contains(err.Error(), want) {
		tc.t.Errorf("%s %q: got the error %v, want one with %q", at, pairs, err, want)
	}
}

// shows checks keys of the object at path. An empty value stands for an absent key.
func (tc *testCluster) shows(path string, pairs ...string) {
	tc.t.Helper()
	got := tc.must("GET " + path).(object)
	for key, want := range form(pairs...) {
		if text := scalarText(got[key]); text != want[0] {
			tc.t.Errorf("%s: %s is %q, want %q", path, key, text, want[0])
		}
	}
}
