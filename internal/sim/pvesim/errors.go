package pvesim

import (
	"fmt"
	"net/http"
	"strings"
)

// apiError is a refusal by the server.
//
// What a client can observe depends on the exact point at which the real server gives up, and on what it has written
// by then. Handlers therefore abort as it does: die unwinds to the nearest try. No such panic leaves the package.
type apiError struct {
	status  int
	message string
	params  props // the reason for each bad parameter of a 400
	bare    bool  // refused by the proxy, which sends the message as the reason phrase and no JSON
	body    string
}

func (e *apiError) reason() string {
	first, _, _ := strings.Cut(e.message, "\n")
	return first
}

func (e *apiError) Error() string {
	text := fmt.Sprintf("%d %s", e.status, strings.TrimSpace(e.message))
	for _, key := range e.params.keys() {
		text += fmt.Sprintf("\n%s: %s", key, strings.TrimSpace(e.params[key]))
	}
	return text
}

// text is the error as it reads inside another message or in a task log.
func (e *apiError) text() string {
	if e.status == http.StatusInternalServerError {
		return strings.TrimSuffix(e.message, "\n")
	}
	text := fmt.Sprintf("%d %s", e.status, e.message)
	for _, key := range e.params.keys() {
		text += fmt.Sprintf("%s: %s\n", key, e.params[key])
	}
	return strings.TrimSuffix(text, "\n")
}

func die(format string, args ...any) {
	panic(&apiError{status: http.StatusInternalServerError, message: fmt.Sprintf(format, args...) + "\n"})
}

func dieParam(key, format string, args ...any) {
	dieParams(props{key: fmt.Sprintf(format, args...)})
}

// dieParams refuses the parameters in reasons, if there are any.
func dieParams(reasons props) {
	if len(reasons) > 0 {
		panic(&apiError{status: http.StatusBadRequest, message: "Parameter verification failed.\n", params: reasons})
	}
}

func dieForbidden(detail string) {
	if detail != "" {
		detail = " (" + detail + ")"
	}
	panic(&apiError{status: http.StatusForbidden, message: "Permission check failed" + detail + "\n"})
}

// dieUnsimulated refuses what the real server can do and the simulator cannot, so that it is never taken for done.
func dieUnsimulated(what string) {
	panic(&apiError{status: http.StatusNotImplemented, message: "the simulator does not implement " + what + "\n"})
}

func proxyError(status int, reason string) *apiError {
	return &apiError{status: status, message: reason, bare: true}
}

func try(action func()) (failure *apiError) {
	defer func() {
		if thrown := recover(); thrown != nil {
			refusal, ok := thrown.(*apiError)
			if !ok {
				panic(thrown)
			}
			failure = refusal
		}
	}()
	action()
	return nil
}

// prefixed runs action and puts prefix before its error.
func prefixed(prefix string, action func()) {
	if failure := try(action); failure != nil {
		die("%s%s", prefix, failure.text())
	}
}
