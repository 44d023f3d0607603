package onetest

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
)

// call is an XML-RPC request. Each argument is an int, a bool, a string or a list of ints.
type call struct {
	method, session string
	args            []any
}

// pool and verb are the parts of a method such as one.vm.info.
func (c call) pool() string {
	pool, _, _ := strings.Cut(strings.TrimPrefix(c.method, "one."), ".")
	return pool
}

func (c call) verb() string { return c.method[strings.LastIndex(c.method, ".")+1:] }

func (c call) number(position int) int {
	if position < len(c.args) {
		if number, ok := c.args[position].(int); ok {
			return number
		}
	}
	return -1
}

func (c call) encode() string {
	text := `<?xml version="1.0" encoding="UTF-8"?><methodCall><methodName>` + c.method + "</methodName><params>"
	for _, arg := range append([]any{c.session}, c.args...) {
		text += "<param>" + encodeValue(arg) + "</param>"
	}
	return text + "</params></methodCall>"
}

func encodeValue(value any) string {
	var text strings.Builder
	switch value := value.(type) {
	case int:
		fmt.Fprintf(&text, "<i4>%d</i4>", value)
	case bool:
		fmt.Fprintf(&text, "<boolean>%d</boolean>", map[bool]int{true: 1}[value])
	case []int:
		text.WriteString("<array><data>")
		for _, item := range value {
			text.WriteString(encodeValue(item))
		}
		text.WriteString("</data></array>")
	default:
		text.WriteString("<string>")
		_ = xml.EscapeText(&text, fmt.Append(nil, value)) // A builder takes everything.
		text.WriteString("</string>")
	}
	return "<value>" + text.String() + "</value>"
}

func decodeCall(text string) (call, error) {
	root, err := api.Parse(text)
	params := root.Child("params").All("param")
	if err != nil || len(params) == 0 {
		return call{}, errors.Join(errors.New("it is not a call to OpenNebula"), err)
	}
	c := call{method: root.Get("methodName"), session: scalar(params[0].Child("value"))}
	for _, param := range params[1:] {
		c.args = append(c.args, decodeValue(param.Child("value")))
	}
	return c, nil
}

func decodeValue(value *api.Node) any {
	switch {
	case value.Child("i4") != nil, value.Child("int") != nil:
		return api.Number(scalar(value))
	case value.Child("boolean") != nil:
		return scalar(value) == "1"
	case value.Child("array") != nil:
		list := []int{}
		for _, item := range value.Child("array", "data").Elements() {
			list = append(list, api.Number(scalar(item)))
		}
		return list
	}
	return scalar(value)
}

func scalar(value *api.Node) string {
	if typed := value.Elements(); len(typed) > 0 {
		return typed[0].Text
	}
	return value.Get()
}

// answer is an XML-RPC response. text is a document, an id or a message. A fault has a negative code.
type answer struct {
	ok        bool
	code      int
	text, raw string
}

func decodeAnswer(raw string) (answer, error) {
	root, err := api.Parse(raw)
	if err != nil {
		return answer{}, err
	}
	a := answer{raw: raw}
	if fault := root.Child("fault", "value", "struct"); fault != nil {
		a.code, _ = strconv.Atoi(scalar(fault.Find("member", "name", "faultCode").Child("value")))
		a.text = scalar(fault.Find("member", "name", "faultString").Child("value"))
		return a, nil
	}
	values := root.Child("params", "param", "value", "array", "data").Elements()
	if len(values) < 3 {
		return a, errors.New("the answer is not OpenNebula's")
	}
	a.ok, a.text, a.code = scalar(values[0]) == "1", scalar(values[1]), api.Number(scalar(values[2]))
	return a, nil
}

func (a answer) reply() (onesim.Reply, error) {
	if !a.ok {
		return onesim.Reply{}, &onesim.Error{Code: a.code, Message: a.text, ID: -1}
	}
	if id, err := strconv.Atoi(a.text); err == nil {
		return onesim.Reply{ID: id}, nil
	}
	return onesim.Reply{Body: a.text}, nil
}

// daemon is a server, and an administrator's session on it.
type daemon struct {
	endpoint, session string
	client            *http.Client
}

func connect(login api.Login) daemon {
	// The daemon has few connections for all its clients, so none is kept open.
	transport := &http.Transport{DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: login.Insecure}}
	return daemon{login.Endpoint, login.Username + ":" + login.Password, &http.Client{
		Transport: transport, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (d daemon) post(body string) (answer, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, d.endpoint, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Content-Type", "text/xml; charset=utf-8")
	response, err := d.client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return answer{}, errors.Join(fmt.Errorf("HTTP %s", response.Status), err)
	}
	return decodeAnswer(string(raw))
}

// do calls a method such as vm.info as the administrator.
func (d daemon) do(method string, args ...any) (onesim.Reply, error) {
	a, err := d.post(call{"one." + method, d.session, args}.encode())
	if err != nil {
		return onesim.Reply{}, fmt.Errorf("one.%s: %w", method, err)
	}
	return a.reply()
}

func (d daemon) read(method string, args ...any) (*api.Node, error) {
	reply, err := d.do(method, args...)
	if err != nil {
		return nil, err
	}
	return api.Parse(reply.Body)
}

func isMissing(err error) bool {
	refusal, ok := errors.AsType[*onesim.Error](err)
	return ok && refusal.Code == onesim.CodeNoSuchObject
}
