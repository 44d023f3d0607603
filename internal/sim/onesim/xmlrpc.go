package onesim

import (
	"fmt"
	"strconv"
	"strings"
)

func decodeCall(body string) (method string, params []any, err error) {
	root, err := parseXML(body)
	if err != nil {
		return "", nil, malformedCall("Invalid XML: " + err.Error())
	}
	if root.name != "methodCall" {
		return "", nil, malformedCall("XML-RPC call should consist of a <methodCall> element.")
	}
	method = root.text("methodName")
	for _, param := range root.child("params").children {
		value, err := decodeValue(param.child("value"))
		if err != nil {
			return method, nil, err
		}
		params = append(params, value)
	}
	return method, params, nil
}

func malformedCall(reason string) error {
	return failure(FaultParse, "Call XML not a proper XML-RPC call.  %s", reason)
}

// otherValue is of a type that no method takes.
type otherValue struct{ kind string }

func decodeValue(value *node) (any, error) {
	if len(value.children) == 0 {
		return decodeString(value.content())
	}
	typed := value.children[0]
	switch text := typed.content(); typed.name {
	case "string":
		return decodeString(text)
	case "int", "i4":
		number, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return nil, malformedCall(fmt.Sprintf("<int> value '%s' is not a 32-bit integer", text))
		}
		return int(number), nil
	case "boolean":
		if text != "0" && text != "1" {
			return nil, malformedCall(fmt.Sprintf("<boolean> XML element content must be either '0' or '1'.  Yours is '%s'", text))
		}
		return text == "1", nil
	case "array":
		list := []any{}
		for _, element := range typed.child("data").children {
			item, err := decodeValue(element)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	return otherValue{typed.name}, nil
}

func decodeString(text string) (any, error) {
	if reason := beyondBasicPlane(text); reason != "" {
		return nil, malformedCall(reason)
	}
	return text, nil
}

// beyondBasicPlane gives the XML-RPC library's complaint about a four-byte character, if there is one.
func beyondBasicPlane(text string) string {
	for i := range len(text) {
		if text[i] >= 0xf0 {
			return fmt.Sprintf("%d-byte supposed UTF-8 string is not valid UTF-8.  UTF-8 string contains a character "+
				"not in the Basic Multilingual Plane (first byte 0xffffff%02x)", len(text), text[i])
		}
	}
	return ""
}

var escapeText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#x0d;").Replace

func encodeReply(reply Reply, err error) string {
	const (
		head    = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<methodResponse>\r\n"
		tail    = "</methodResponse>\r\n"
		integer = "<value><i4>%d</i4></value>\r\n"
		text    = "<value><string>%s</string></value>\r\n"
		start   = head + "<params>\r\n<param><value><array><data>\r\n<value><boolean>%d</boolean></value>\r\n"
		end     = "</data></array></value></param>\r\n</params>\r\n" + tail
	)
	switch {
	case err == nil && reply.Body != "":
		return fmt.Sprintf(start+text+integer+end, 1, escapeText(reply.Body), 0)
	case err == nil:
		return fmt.Sprintf(start+integer+integer+end, 1, reply.ID, 0)
	}
	e := asError(err)
	if e.Code < 0 {
		return fmt.Sprintf(head+"<fault>\r\n<value><struct>\r\n<member><name>faultCode</name>\r\n"+integer+
			"</member>\r\n<member><name>faultString</name>\r\n"+text+"</member>\r\n</struct></value>\r\n</fault>\r\n"+tail,
			e.Code, escapeText(e.Message))
	}
	return fmt.Sprintf(start+text+integer+integer+"<value><i8>-1</i8></value>\r\n"+end, 0, escapeText(e.Message), e.Code, e.ID)
}

// checkParameters matches values to a signature: i, s, b and a (array of
// integers), optional after a bar. Surplus values are ignored.
func checkParameters(signature string, values []any) error {
	required, optional, _ := strings.Cut(signature, "|")
	for i, letter := range required + optional {
		if i >= len(values) {
			if i < len(required) {
				return failure(FaultParameter, "Not enough parameters")
			}
			break
		}
		var ok bool
		var name string
		switch letter {
		case 'i':
			_, ok = values[i].(int)
			name = "integer"
		case 's':
			_, ok = values[i].(string)
			name = "a string"
		case 'b':
			_, ok = values[i].(bool)
			name = "boolean"
		case 'a':
			var list []any
			list, ok = values[i].([]any)
			name = "an array"
			if err := checkParameters(strings.Repeat("i", len(list)), list); err != nil {
				return err
			}
		}
		if !ok {
			return failure(FaultParameter, "Parameter that is supposed to be %s is not", name)
		}
	}
	return nil
}
