package pvetest

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
)

const (
	apiRoot = "/api2/json"
	// idleTime is less than the 5 s after which the server closes a connection, which could be under a write.
	idleTime = 3 * time.Second
	// behindHeader marks the test's own calls, which are not the provider's.
	behindHeader = "X-Behind-The-Provider"
	// lostWorker is how a busy server fails to start about one task in a hundred.
	lostWorker = "got no worker upid"
)

// request is an HTTP request that can be sent more than once. Its target is the escaped path with the query.
type request struct {
	method, target string
	header         http.Header
	body           []byte
}

func (r request) path() string {
	path, _, _ := strings.Cut(strings.TrimPrefix(r.target, apiRoot), "?")
	path, _ = url.PathUnescape(path)
	return path
}

func (r request) isForm() bool { return !strings.HasPrefix(r.header.Get("Content-Type"), "multipart/") }

func (r request) params() url.Values {
	_, form, _ := strings.Cut(r.target, "?")
	if r.isForm() {
		form += "&" + string(r.body)
	}
	params, _ := url.ParseQuery(form)
	return params
}

// uploaded returns the names of the files in a request.
func (r request) uploaded() (names []string) {
	_, about, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	parts := multipart.NewReader(bytes.NewReader(r.body), about["boundary"])
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		if part.FileName() != "" {
			names = append(names, part.FileName())
		}
	}
	return names
}

func (r request) isWrite() bool { return r.method != http.MethodGet && r.path() != "/access/ticket" }

func (r request) isIncumbents() bool { return r.header.Get("User-Agent") != "fixpoint" }

// reply has the status line's text in full, since Proxmox VE puts its errors there.
type reply struct {
	code   int
	status string
	header http.Header
	body   []byte
}

type exchange struct {
	request
	reply reply
}

// endpoint sends requests to a server as they are.
type endpoint struct {
	base   string
	client *http.Client
}

func newEndpoint(address string) endpoint {
	// A disposable server has the certificate that it made for itself.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, IdleConnTimeout: idleTime, MaxIdleConnsPerHost: 8}
	return endpoint{strings.TrimSuffix(strings.TrimRight(address, "/"), apiRoot), &http.Client{Transport: transport}}
}

func (e endpoint) send(r request) (reply, error) {
	outgoing, err := http.NewRequestWithContext(context.Background(), r.method, e.base+r.target, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	outgoing.Header = r.header.Clone()
	outgoing.Header.Del("Accept-Encoding")
	response, err := e.client.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Status, response.Header, body}, err
}

// relay stands between a test and its real server. It notes the requests, as the simulator does, keeps new guests
// among the test's ids, and shows each exchange to an observer.
type relay struct {
	*httptest.Server
	site   site
	server endpoint

	mu       sync.Mutex
	requests []pvesim.Request
	// named has every segment and value in a write, in lower case.
	named   map[string]bool
	observe func(exchange)
	// undo removes what a request has left whose task never began.
	undo func(request)
}

func startRelay(address string, s site, observe func(exchange), undo func(request)) *relay {
	r := &relay{site: s, server: newEndpoint(address), named: map[string]bool{}, observe: observe, undo: undo}
	r.Server = httptest.NewTLSServer(r)
	return r
}

func (r *relay) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	q := request{incoming.Method, incoming.URL.RequestURI(), incoming.Header, body}
	byProvider := q.header.Get(behindHeader) == ""
	var answer reply
	switch {
	case err != nil:
	case byProvider && acceptance.Interrupted().Err() != nil:
		answer = reply{code: http.StatusBadRequest, status: "400 the run was interrupted"}
	case q.isWrite() && r.site.isOwnBridge(q.path()):
		answer = reply{code: http.StatusBadRequest, status: "400 no test may change the server's own bridges, which may be its link"}
	case q.target == apiRoot+"/cluster/nextid":
		answer, err = r.nextID(q)
	case q.target == apiRoot+"/pools" && !q.isWrite() && q.isIncumbents():
		answer, err = r.ownPools(q)
	default:
		answer, err = r.pass(q)
	}
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	// A provider tells a live claim by its process, which the tests of a package share.
	if path.Base(q.path()) == "config" && r.site.isAnothers(q.path()) {
		answer.body = bytes.ReplaceAll(answer.body, []byte("Fixpoint is creating"), []byte("Another test creates"))
	}
	if byProvider {
		r.mu.Lock()
		r.requests = append(r.requests, pvesim.Request{Method: q.method, Path: q.path(), Params: q.params(), Status: answer.code, Bytes: len(answer.body)})
		r.mu.Unlock()
	}
	answer.write(w)
}

func (r *relay) pass(q request) (reply, error) {
	if q.isWrite() {
		r.noteNames(strings.Split(q.path(), "/")...)
		for _, values := range q.params() {
			r.noteNames(values...)
		}
		r.noteNames(q.uploaded()...)
	}
	answer, err := r.server.send(q)
	// The test's own calls, an incumbent and a token cannot lift the lock that this leaves.
	spared := q.header.Get(behindHeader) != "" || q.isIncumbents() || q.header.Get("Authorization") != ""
	for try := 0; spared && try < 3 && strings.Contains(answer.status, lostWorker); try++ {
		r.undo(q)
		answer, err = r.server.send(q)
	}
	if err == nil {
		r.observe(exchange{q, answer})
	}
	return answer, err
}

// nextID asks for the test's ids in turn. The server answers for a free one as it does for its own choice.
func (r *relay) nextID(q request) (answer reply, err error) {
	for n := 100; n < 1000; n++ {
		q.target = fmt.Sprintf("%s/cluster/nextid?vmid=%s%d", apiRoot, r.site.ids, n)
		if answer, err = r.pass(q); err != nil || answer.code != http.StatusBadRequest {
			break
		}
	}
	return answer, err
}

// ownPools hides other tests' pools. Telmate reads each that is listed, and fails if it has gone meanwhile.
func (r *relay) ownPools(q request) (reply, error) {
	answer, err := r.pass(q)
	if err != nil || answer.code != http.StatusOK {
		return answer, err
	}
	pools := []map[string]string{}
	answer.decode(&pools)
	pools = slices.DeleteFunc(pools, func(pool map[string]string) bool { return !r.site.hasNamed(pool["poolid"]) })
	answer.body, err = json.Marshal(map[string][]map[string]string{"data": pools})
	return answer, err
}

func (r *relay) noteNames(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.named[strings.ToLower(name)] = true
	}
}

func (r *relay) wasNamed(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.named[strings.ToLower(name)]
}

func (r *relay) Requests() []pvesim.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func (r *relay) ResetRequests() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = nil
}

// write writes a refusal by hand, because net/http cannot set a reason phrase.
func (a reply) write(w http.ResponseWriter) {
	if a.code == http.StatusOK {
		w.Header()["Content-Type"], w.Header()["Date"] = a.header["Content-Type"], a.header["Date"]
		_, _ = w.Write(a.body)
		return
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer connection.Close()
	response := http.Response{
		StatusCode: a.code, Status: a.status, ProtoMajor: 1, ProtoMinor: 1, Header: a.header, Close: true,
		ContentLength: int64(len(a.body)), Body: io.NopCloser(bytes.NewReader(a.body)),
	}
	_ = response.Write(connection)
}

func (a reply) decode(data any) { _ = json.Unmarshal(a.body, &struct{ Data any }{data}) }
