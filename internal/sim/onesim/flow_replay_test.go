package onesim

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	documentBody = regexp.MustCompile(`(<BODY><!\[CDATA\[)(.*?)(\]\]></BODY>)`)
	flowTime     = regexp.MustCompile(`"(\w+_time|timestamp)":[1-9]\d{9}`)
	quotedObject = regexp.MustCompile(`\{.*\}$`)
)

// maskJSON sorts the keys of the object that ends a text, and hides its times.
func maskJSON(text string) string {
	if parsed, err := parseHash(text); err == nil {
		text = parsed.String()
	} else {
		text = quotedObject.ReplaceAllStringFunc(text, func(quoted string) string { return must(parseHash(quoted)).String() })
	}
	return flowTime.ReplaceAllString(text, `"$1":"time"`)
}

func maskDocuments(text string) string {
	return documentBody.ReplaceAllStringFunc(text, func(body string) string {
		parts := documentBody.FindStringSubmatch(body)
		return parts[1] + maskJSON(parts[2]) + parts[3]
	})
}

// replayFlow returns the simulator's answer and the recorded one.
func (e exchange) replayFlow(t *testing.T, s *Server) (got, want []string) {
	t.Helper()
	method, path, _ := strings.Cut(e.Flow, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, s.Login().FlowEndpoint+path, strings.NewReader(string(e.Body)))
	if err != nil {
		t.Fatal(err)
	}
	name, password, _ := strings.Cut(e.session(s.Login()), ":")
	request.SetBasicAuth(name, password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return []string{strconv.Itoa(response.StatusCode), maskJSON(string(reply))}, []string{strconv.Itoa(e.Status), maskJSON(e.Reply)}
}
