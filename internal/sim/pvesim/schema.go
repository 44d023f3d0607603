package pvesim

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// schema declares the parameters of an endpoint, or the parts of a property string.
type schema map[string]field

type field struct {
	kind                 string // string, integer, number or boolean
	minimum, maximum     float64
	minLength, maxLength int
	choices              []string
	newChoices           string // those of the choices that release 8 lacks
	pattern              *regexp.Regexp
	verify               func(string) error
	isArray              bool // a repeated parameter, each item of which is checked
	isList               bool // verify applies to each item

	parts       schema
	verifyParts func(parts props, version int) error

	isRequired bool
	isMain     bool   // may be given without its key
	requires   string // another key that must come with it
	aliasOf    string
	keyGoesTo  string // with aliasOf: the part that receives this key's own name, as in virtio=MAC
	onlyIn     int    // the one major release that has it
}

const unbounded = math.MaxInt64

var (
	text    = field{kind: "string"}
	boolean = field{kind: "boolean"}
	integer = integerIn(-unbounded, unbounded)
	number  = numberIn(-unbounded, unbounded)
	natural = integerIn(0, unbounded)
)

func integerIn(low, high float64) field { return field{kind: "integer", minimum: low, maximum: high} }
func numberIn(low, high float64) field  { return field{kind: "number", minimum: low, maximum: high} }
func enum(choices string) field         { return field{kind: "string", choices: strings.Fields(choices)} }
func matching(pattern string) field     { return field{kind: "string", pattern: anchored(pattern)} }
func format(f func(string) error) field { return field{kind: "string", verify: f} }
func compound(parts schema) field       { return field{kind: "string", parts: parts} }
func alias(key string) field            { return field{aliasOf: key} }

func (f field) required() field           { f.isRequired = true; return f }
func (f field) main() field               { f.isMain = true; return f }
func (f field) array() field              { f.isArray = true; return f }
func (f field) list() field               { f.isList = true; return f }
func (f field) needs(key string) field    { f.requires = key; return f }
func (f field) only(version int) field    { f.onlyIn = version; return f }
func (f field) upTo(length int) field     { f.maxLength = length; return f }
func (f field) atLeast(length int) field  { f.minLength = length; return f }
func (f field) existsIn(version int) bool { return f.onlyIn == 0 || f.onlyIn == version }

// since9 adds choices that came with release 9.
func (f field) since9(choices string) field {
	f.choices, f.newChoices = slices.Concat(f.choices, strings.Fields(choices)), choices
	return f
}

func (f field) verified(verify func(parts props, version int) error) field {
	f.verifyParts = verify
	return f
}

func anchored(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

func (sc schema) with(others ...schema) schema {
	merged := maps.Clone(sc)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

// each declares the blank-separated keys alike.
func each(keys string, f field) schema {
	declared := schema{}
	for key := range strings.FieldsSeq(keys) {
		declared[key] = f
	}
	return declared
}

// series declares name0 up to name(count-1).
func series(name string, count int, f field) schema {
	declared := schema{}
	for i := range count {
		declared[name+strconv.Itoa(i)] = f
	}
	return declared
}

func seriesNames(name string, count int) string {
	var names strings.Builder
	for i := range count {
		fmt.Fprint(&names, name, i, " ")
	}
	return names.String()
}

func (sc schema) knows(key string, version int) bool {
	f, ok := sc[key]
	return ok && f.existsIn(version)
}

// checkArguments returns the reason for each bad parameter of a call.
func (sc schema) checkArguments(given arguments, version int) props {
	reasons := sc.check("", given.joined(), version)
	for key, value := range given {
		switch f := sc[key]; {
		case !sc.knows(key, version):
		case f.isArray:
			delete(reasons, key)
			for i, item := range value.values {
				path := fmt.Sprintf("%s[%d]", key, i)
				if reason := f.check(path, item, version); reason != "" {
					reasons[path] = reason
				}
			}
		case value.isList && !f.isList:
			reasons[key] = fmt.Sprintf("type check ('%s') failed - got ARRAY", f.kind)
		case value.isJSONBool && f.kind != "boolean":
			reasons[key] = fmt.Sprintf("type check ('%s') failed - got JSON::PP::Boolean", f.kind)
		}
	}
	return reasons
}

func (sc schema) check(prefix string, values props, version int) props {
	reasons := props{}
	for key, f := range sc {
		if f.isRequired && !values.has(key) {
			reasons[prefix+key] = "property is missing and it is not optional"
		}
	}
	for key, value := range values {
		f := sc[key]
		if !sc.knows(key, version) {
			reasons[prefix+key] = "property is not defined in schema and the schema does not allow additional properties"
		} else if reason := f.check(prefix+key, value, version); reason != "" {
			reasons[prefix+key] = reason
		}
		if f.requires != "" && !values.has(f.requires) {
			reasons[prefix+f.requires] = fmt.Sprintf("missing property required by '%s'", prefix+key)
		}
	}
	return reasons
}

var typePatterns = map[string]*regexp.Regexp{
	"boolean": anchored(`[01]`),
	"integer": anchored(`[+-]?\d+`),
	"number":  anchored(`[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?`),
}

func (f field) check(path, value string, version int) (reason string) {
	if pattern := typePatterns[f.kind]; pattern != nil && !pattern.MatchString(value) {
		return fmt.Sprintf("type check ('%s') failed - got '%s'", f.kind, value)
	}
	if version < 9 && f.newChoices != "" {
		f.choices = slices.DeleteFunc(slices.Clone(f.choices), func(choice string) bool { return oneOf(choice, f.newChoices) })
	}
	if f.choices != nil && !slices.Contains(f.choices, value) {
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(f.choices, ", "))
	}
	if err := f.checkFormat(path, value, version); err != nil {
		return fmt.Sprintf("invalid format - %s\n", err)
	}
	n, _ := strconv.ParseFloat(value, 64)
	isNumeric := f.kind == "integer" || f.kind == "number"
	switch length := utf8.RuneCountInString(value); {
	case f.pattern != nil && !f.pattern.MatchString(value):
		return "value does not match the regex pattern"
	case f.maxLength > 0 && length > f.maxLength:
		return fmt.Sprintf("value may only be %d characters long", f.maxLength)
	case length < f.minLength:
		return fmt.Sprintf("value must be at least %d characters long", f.minLength)
	case isNumeric && n > f.maximum:
		return fmt.Sprintf("value must have a maximum value of %.0f", f.maximum)
	case isNumeric && n < f.minimum:
		return fmt.Sprintf("value must have a minimum value of %.0f", f.minimum)
	}
	return ""
}

func (f field) checkFormat(path, value string, version int) error {
	switch {
	case f.parts != nil:
		return f.checkParts(path, value, version)
	case f.isList:
		for _, item := range splitList(value) {
			if err := f.verify(item); err != nil {
				return err
			}
		}
	case f.verify != nil:
		return f.verify(value)
	}
	return nil
}

func (f field) checkParts(path, value string, version int) error {
	parts, err := f.parts.split(value, version)
	if err != nil {
		return err
	}
	if reasons := f.parts.check(path+".", parts, version); len(reasons) > 0 {
		message := "format error"
		for _, key := range reasons.keys() {
			message += "\n" + key + ": " + reasons[key]
		}
		return errors.New(message)
	}
	if f.verifyParts != nil {
		return f.verifyParts(parts, version)
	}
	return nil
}

// split takes a property string apart, resolving aliases and spelling booleans as 0 and 1.
func (sc schema) split(value string, version int) (props, error) {
	parts := props{}
	for part := range strings.SplitSeq(value, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, content, named := strings.Cut(part, "=")
		switch {
		case named && (key == "" || content == ""):
			return parts, errors.New("missing key in comma-separated list property")
		case !named:
			if key, content = sc.mainKey(), part; key == "" {
				return parts, errors.New("value without key, but schema does not define a default key")
			}
		}
		if f := sc[key]; f.aliasOf != "" && f.existsIn(version) {
			if f.keyGoesTo != "" {
				parts[f.keyGoesTo] = key
			}
			key = f.aliasOf
		}
		if parts.has(key) {
			return parts, fmt.Errorf("duplicate key in comma-separated list property: %s", key)
		}
		if lower := strings.ToLower(content); sc[key].kind == "boolean" && oneOf(lower, "on yes true off no false") {
			content = strconv.Itoa(bit(oneOf(lower, "on yes true")))
		}
		parts[key] = content
	}
	return parts, nil
}

// parse takes apart a property string that has already been accepted.
func (sc schema) parse(value string) props {
	parts, _ := sc.split(value, 9)
	return parts
}

func (sc schema) mainKey() string {
	for key, f := range sc {
		if f.isMain {
			return key
		}
	}
	return ""
}

// print gives the canonical form: the main value, the required keys, then the others, each group sorted.
func (sc schema) print(parts props) string {
	var main, required, optional []string
	for _, key := range parts.keys() {
		switch f := sc[key]; {
		case f.isMain:
			main = append(main, parts[key])
		case f.isRequired:
			required = append(required, key+"="+parts[key])
		case key == "size":
			optional = append(optional, "size="+formatSize(parseSize(parts[key])))
		default:
			optional = append(optional, key+"="+parts[key])
		}
	}
	return strings.Join(slices.Concat(main, required, optional), ",")
}

// typed is a stored value as the API returns it: integers and booleans are JSON numbers, all else is text.
func (sc schema) typed(key, value string) any { return sc[key].typed(value) }

// arraySeparator joins the items of an array in props.
const arraySeparator = "\x00"

func arrayItems(joined string) []string {
	return strings.FieldsFunc(joined, func(r rune) bool { return string(r) == arraySeparator })
}

func (f field) typed(value string) any {
	if f.isArray {
		return arrayItems(value)
	}
	if f.kind == "integer" || f.kind == "boolean" {
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return n
		}
	}
	return value
}

func (sc schema) object(values props) object {
	answer := make(object, len(values))
	for key, value := range values {
		answer[key] = sc.typed(key, value)
	}
	return answer
}
