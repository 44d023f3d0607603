package onesim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"fixpoint/internal/sim/fault"
)

// flowError is OneFlow's answer to a request that fails.
type flowError struct {
	status  int
	message string
}

func (e *flowError) Error() string { return e.message }

func badRequest(format string, args ...any) error {
	return &flowError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// flowCall is one request to OneFlow, which calls the daemon as the user who has sent it.
type flowCall struct {
	*cloud
	caller *user
	id     int
	sent   hash
}

func (f *flowCall) do(method string, args ...any) (Reply, error) {
	return f.call("one."+method, f.caller, args)
}

func (f *flowCall) document() (*document, error) {
	_, err := f.do("document.info", f.id)
	return f.documents.items[f.id], err
}

func wrapped(name string, body hash) string {
	if name != "" {
		name = "<NAME>" + name + "</NAME>"
	}
	return "<TEMPLATE>" + name + "<BODY><![CDATA[" + body.String() + "]]></BODY></TEMPLATE>"
}

func (f *flowCall) allocate(class int, body hash) (*document, error) {
	made, err := f.do("document.allocate", wrapped(body.text("name"), body), class)
	return f.documents.items[made.ID], err
}

// manage takes the actions that services and their templates share, and reports whether it knows the action.
func (f *flowCall) manage(perform string, params hash) (known bool, err error) {
	switch perform {
	case "rename":
		_, err = f.do("document.rename", f.id, params.text("name"))
	case "chmod":
		args := []any{f.id}
		for _, digit := range params.text("octet") {
			args = append(args, int(digit)>>2&1, int(digit)>>1&1, int(digit)&1)
		}
		_, err = f.do("document.chmod", args...)
	default:
		return false, nil
	}
	return true, err
}

// flowRoute is an endpoint. Requests and faults know it by its name, which has "info" if it only reads.
type flowRoute struct {
	pattern, name string
	status        int
	run           func(*flowCall) (hash, error)
}

func showDocument(f *flowCall) (hash, error) {
	d, err := f.document()
	if err != nil {
		return nil, err
	}
	return hash{"DOCUMENT": d.asJSON()}, nil
}

var flowRoutes = []flowRoute{
	{"GET /service_template/{id}", "flow.service_template.info", http.StatusOK, showDocument},
	{"POST /service_template", "flow.service_template.create", http.StatusCreated, createServiceTemplate},
	{"PUT /service_template/{id}", "flow.service_template.update", http.StatusOK, updateServiceTemplate},
	{"DELETE /service_template/{id}", "flow.service_template.delete", http.StatusNoContent, func(f *flowCall) (hash, error) {
		_, err := f.do("document.delete", f.id)
		return nil, err
	}},
	{"POST /service_template/{id}/action", "flow.service_template.action", http.StatusCreated, actOnServiceTemplate},
	{"GET /service/{id}", "flow.service.info", http.StatusOK, showDocument},
	{"PUT /service/{id}", "flow.service.update", http.StatusNoContent, onService(appendToService)},
	{"POST /service/{id}/action", "flow.service.action", http.StatusNoContent, onService(actOnService)},
	{"DELETE /service/{id}", "flow.service.delete", http.StatusNoContent, onService(func(s *service) error { return s.undeploy(false) })},
}

func (s *Server) serveFlow(route flowRoute) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		call := route.name
		if r.Method != http.MethodGet {
			call = "write " + call
		}
		kind := s.Faults.Strike(call)
		if misbehave(kind, w, r) {
			return
		}
		status, reply := s.answerFlow(route, r, string(body), kind)
		if kind == fault.LostReply {
			fault.HangUp(w, r)
			return
		}
		select {
		case <-time.After(s.options.Latency):
		case <-r.Context().Done():
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}
}

func (s *Server) answerFlow(route flowRoute, r *http.Request, body string, kind fault.Kind) (status int, reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.advance()
	s.cloud.clock.countCall()
	name, password, provided := r.BasicAuth()
	f := &flowCall{cloud: s.cloud, caller: s.cloud.authenticate(name, password), id: number(r.PathValue("id"))}
	defer func() {
		s.requests = append(s.requests, Request{Method: route.name, Args: []any{f.id, body}, ReplyBytes: len(reply)})
	}()
	var err error
	switch f.sent, err = parseHash(body); {
	case !provided:
		return http.StatusUnauthorized, "A username and password must be provided"
	case f.caller == nil || refusal(kind) != nil:
		return http.StatusUnauthorized, "Invalid credentials"
	case (err != nil || f.sent == nil) && (r.Method == http.MethodPost || r.Method == http.MethodPut):
		return http.StatusBadRequest, "unexpected token"
	}
	queued := len(s.cloud.clock.queue)
	answer, err := route.run(f)
	if kind == fault.FailedTask && len(s.cloud.clock.queue) > queued {
		s.cloud.clock.doomed = true
	}
	if err != nil {
		return statusFor(err), err.Error()
	} else if answer == nil {
		return http.StatusNoContent, ""
	}
	return route.status, answer.String()
}

func statusFor(err error) int {
	if own, ok := errors.AsType[*flowError](err); ok {
		return own.status
	}
	statuses := map[int]int{CodeAuthorization: http.StatusUnauthorized, CodeAuthentication: http.StatusForbidden, CodeNoSuchObject: http.StatusNotFound}
	return cmp.Or(statuses[asError(err).Code], http.StatusInternalServerError)
}
