package pvesim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/sim/fault"
)

const (
	apiRoot               = "/api2/json"
	requestsPerConnection = 100
	jsonContentType       = "application/json;charset=UTF-8"
)

type connectionKey struct{}

// connection has the number of its requests so far, and of the proxy's restarts before it.
type connection struct{ served, restarts int64 }

func (s *Server) noteConnection(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{restarts: s.proxyRestarts.Load()})
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	pause(r.Context(), s.options.Latency)
	path := strings.TrimPrefix(r.URL.Path, apiRoot)
	given := arguments{}
	struck := s.Faults.Strike(r.Method + " " + path)
	if struck == fault.ExpiredTicket {
		s.ExpireTickets()
	}
	body, failure := s.answer(r, path, given, struck)

	entry := Request{Method: r.Method, Path: path, Params: given.values(), Status: http.StatusOK}
	if failure != nil {
		entry.Status, body = failure.status, s.errorBody(failure)
	}
	entry.Bytes = len(body)
	leave := s.enter()
	s.requests = append(s.requests, entry)
	leave()

	if struck == fault.Reset || struck == fault.LostReply {
		fault.HangUp(w, r)
		return
	}
	if failure != nil {
		if failure.status == http.StatusUnauthorized {
			pause(r.Context(), s.options.AuthFailureDelay)
		}
		writeRefusal(w, r, failure, body)
		return
	}
	conn := r.Context().Value(connectionKey{}).(*connection)
	if conn.served++; conn.served >= requestsPerConnection || conn.restarts != s.proxyRestarts.Load() {
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", jsonContentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

// answer fills given with the request's parameters, makes the call and returns the body.
func (s *Server) answer(r *http.Request, path string, given arguments, struck fault.Kind) (json.RawMessage, *apiError) {
	switch refusal := refusalBy(struck, r.Method); {
	case refusal != nil:
		return nil, refusal
	case !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, r.Method):
		return nil, proxyError(http.StatusNotImplemented, fmt.Sprintf("method '%s' not available", r.Method))
	case !strings.HasPrefix(r.URL.Path, apiRoot+"/"):
		return nil, proxyError(http.StatusInternalServerError, fmt.Sprintf("no such file '%s'", r.URL.EscapedPath()))
	}
	c := &call{Server: s, ctx: r.Context()}
	if route, _ := s.findRoute(r.Method, path); route == nil || !route.public {
		var failure *apiError
		if c.user, failure = s.authenticate(r); failure != nil {
			return nil, failure
		}
	}
	if failure := c.readParameters(r, given); failure != nil {
		return nil, failure
	}
	defer s.enter()()
	s.countCall()
	s.uneven = !s.options.Steady
	defer func() { s.uneven = false }()
	data, failure := c.dispatchUnder(struck, r.Method, path, given)
	if c.beside == nil {
		return slices.Concat([]byte(`{"data":`), data, []byte("}")), failure
	}
	c.beside["data"] = data
	return encode(c.beside), failure
}

func (c *call) readParameters(r *http.Request, given arguments) *apiError {
	refuse := func(reason string) *apiError {
		return &apiError{status: http.StatusNotImplemented, message: reason, bare: true, body: reason}
	}
	given.addForm(r.URL.RawQuery)
	limit := int64(512 << 10)
	if c.version() < 9 {
		limit = 64 << 10
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case r.ContentLength == 0:
		return nil
	case r.ContentLength < 0:
		return refuse("chunked transfer encoding not supported")
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		return refuse(fmt.Sprintf("Unexpected content for method '%s'", r.Method))
	case contentType == "multipart/form-data":
		if err := c.receiveUpload(r, given); err != nil {
			return refuse(err.Error())
		}
		return nil
	case r.ContentLength > limit:
		return refuse("for data too large")
	}
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		return refuse(err.Error())
	case contentType == "application/json":
		if err := given.addJSON(body); err != nil {
			return proxyError(http.StatusInternalServerError, "malformed JSON string")
		}
	case contentType == "" || contentType == "application/x-www-form-urlencoded":
		given.addForm(string(body))
	default:
		return proxyError(http.StatusVariantAlsoNegotiates, fmt.Sprintf("upload 'Content-Type '%s' not implemented", contentType))
	}
	return nil
}

func (s *Server) errorBody(failure *apiError) []byte {
	if failure.bare {
		return []byte(failure.body)
	}
	body := object{"data": nil}
	if s.version() >= 9 {
		body["message"] = failure.message
	}
	if failure.params != nil {
		body["errors"] = failure.params
	}
	return encode(body)
}

// writeRefusal writes the response by hand because net/http cannot set a reason phrase. The real server also closes
// the connection after every error.
func writeRefusal(w http.ResponseWriter, r *http.Request, failure *apiError, body []byte) {
	// Closing with unread input would reset the connection before the client has read the answer.
	_, _ = io.Copy(io.Discard, r.Body)
	connection, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer connection.Close()
	_ = connection.SetWriteDeadline(time.Now().Add(time.Minute))
	reason := strings.ReplaceAll(failure.reason(), "\r", " ")
	fmt.Fprintf(buffer, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d\r\n", failure.status, reason, len(body))
	if !failure.bare {
		fmt.Fprintf(buffer, "Content-Type: %s\r\n", jsonContentType)
	}
	fmt.Fprintf(buffer, "\r\n%s", body)
	_ = buffer.Flush()
}

// argument is a parameter as it arrived, before the schema has seen it.
type argument struct {
	values                         []string
	isList, isJSONBool, isJSONNull bool
}

type arguments map[string]argument

func formArguments(form url.Values) arguments {
	given := arguments{}
	for key, values := range form {
		for _, value := range values {
			given.add(key, value)
		}
	}
	return given
}

func (a arguments) add(key, value string) {
	values := append(a[key].values, value)
	a[key] = argument{values: values, isList: len(values) > 1}
}

// addForm decodes as leniently as the server: url.ParseQuery would drop a pair with a semicolon or a stray percent.
func (a arguments) addForm(form string) {
	for pair := range strings.SplitSeq(strings.ReplaceAll(form, "+", " "), "&") {
		if key, value, _ := strings.Cut(pair, "="); key != "" {
			a.add(percentDecode(key), percentDecode(value))
		}
	}
}

func (a arguments) addJSON(body []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(body, &fields); err != nil {
		return err
	}
	for key, value := range fields {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		_, isBool := value.(bool)
		parsed := argument{isList: isList, isJSONBool: isBool, isJSONNull: value == nil}
		for _, item := range items {
			parsed.values = append(parsed.values, scalarText(item))
		}
		a[key] = parsed
	}
	return nil
}

func scalarText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case bool:
		return strconv.Itoa(bit(value))
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// joined has a list's items separated by commas.
func (a arguments) joined() props {
	values := props{}
	for key, given := range a {
		values[key] = strings.Join(given.values, ",")
	}
	return values
}

func (a arguments) values() url.Values {
	form := url.Values{}
	for key, given := range a {
		form[key] = given.values
	}
	return form
}
