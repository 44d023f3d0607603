package api

import "encoding/json"

// Scalar is a value as text. The server sends the same key as a number or a string, depending on its release and on
// how the value was last written. A list or an object is kept as JSON.
type Scalar string

func (s *Scalar) UnmarshalJSON(data []byte) error {
	switch text := string(data); {
	case text[0] == '"':
		return json.Unmarshal(data, (*string)(s))
	case text == "null":
		*s = ""
	case text == "true":
		*s = "1"
	case text == "false":
		*s = "0"
	default:
		*s = Scalar(text)
	}
	return nil
}

func (s Scalar) True() bool { return s != "" && s != "0" }
