package onesim

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"
)

// contextSource says where an ETHn_ variable comes from: the first of these NIC
// keys with a value and then, if shared, the address range and the network.
type contextSource struct {
	key, alternative string
	shared           bool
}

var networkContext = map[string]contextSource{
	"IP": {key: "IP"}, "MAC": {key: "MAC"}, "EXTERNAL": {key: "EXTERNAL"}, "IP6_ULA": {key: "IP6_ULA"},
	"IP6":                {key: "IP6_GLOBAL", alternative: "IP6"},
	"VROUTER_IP":         {key: "VROUTER_IP"},
	"VROUTER_IP6":        {key: "VROUTER_IP6_GLOBAL", alternative: "VROUTER_IP6"},
	"VROUTER_MANAGEMENT": {key: "VROUTER_MANAGEMENT"},
	"MASK":               {key: "NETWORK_MASK", shared: true},
	"NETWORK":            {key: "NETWORK_ADDRESS", shared: true},
	"GATEWAY":            {key: "GATEWAY", shared: true},
	"DNS":                {key: "DNS", shared: true},
	"SEARCH_DOMAIN":      {key: "SEARCH_DOMAIN", shared: true},
	"MTU":                {key: "GUEST_MTU", shared: true},
	"METRIC":             {key: "METRIC", shared: true},
	"METHOD":             {key: "METHOD", shared: true},
	"VLAN_ID":            {key: "VLAN_ID", shared: true},
	"ROUTES":             {key: "ROUTES", shared: true},
	"IP6_GATEWAY":        {key: "GATEWAY6", shared: true},
	"IP6_METRIC":         {key: "IP6_METRIC", shared: true},
	"IP6_METHOD":         {key: "IP6_METHOD", shared: true},
	"IP6_PREFIX_LENGTH":  {key: "PREFIX_LENGTH", shared: true},
}

func contextPrefix(section string, nic vector) string {
	if section == "NIC_ALIAS" {
		return "ETH" + nic["PARENT_ID"] + "_ALIAS" + nic["ALIAS_ID"] + "_"
	}
	return "ETH" + nic["NIC_ID"] + "_"
}

// networkValue looks a key up in a NIC's address range, then in its network.
func (c *cloud) networkValue(nic vector, key string) string {
	n, ok := c.networks.items[nic.int("NETWORK_ID")]
	if !ok || nic["AR_ID"] == "" {
		return ""
	}
	if a, err := n.findRange(nic.int("AR_ID")); err == nil && a.attrs[key] != "" {
		return a.attrs[key]
	}
	return n.attrs.get(key)
}

// writeNetworkContext runs again at every boot, so it picks up changes to the networks.
func (c *cloud) writeNetworkContext(v *vm) {
	context := v.conf.vector("CONTEXT")
	if !isYes(context["NETWORK"]) {
		return
	}
	for _, section := range []string{"NIC", "NIC_ALIAS"} {
		for _, nic := range v.conf.vectors(section) {
			if isAutomatic(nic) && nic["NETWORK_ID"] == "" {
				continue
			}
			for name, source := range networkContext {
				value := cmp.Or(nic[source.key], nic[source.alternative])
				if value == "" && source.shared {
					value = c.networkValue(nic, source.key)
				}
				if c.release.knows("ETH", name) {
					context[contextPrefix(section, nic)+name] = value
				}
			}
		}
	}
}

// contextSeparator joins the pairs, since the daemon expands the whole context as one string.
const contextSeparator = "@^_^@"

func (c *cloud) expandContext(v *vm) error {
	sent := v.conf.vector("CONTEXT")
	if sent == nil {
		return nil
	}
	files := sent["FILES_DS"]
	delete(sent, "FILES_DS")
	expanded, err := c.expand(v, sent.join(contextSeparator))
	if err != nil {
		return err
	}
	context := vector{}
	for pair := range strings.SplitSeq(expanded, contextSeparator) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			if _, repeated := context[key]; !repeated {
				context[key] = value
			}
		}
	}
	v.conf.setVector("CONTEXT", context)
	c.writeNetworkContext(v)
	if files, err = c.resolveFiles(v, files); err != nil {
		return err
	}
	context.inherit("FILES_DS", files)
	if isYes(context["TOKEN"]) {
		return invalid("TOKEN set, but onegate endpoint was not defined in oned.conf.")
	}
	for _, key := range routerKeys {
		if value := v.conf.get(key); value != "" {
			context[key] = value
		}
	}
	return nil
}

// resolveFiles turns each $FILE[IMAGE_ID=n] or $FILE[IMAGE="name"] into the file's source and name.
func (c *cloud) resolveFiles(v *vm, list string) (string, error) {
	if list == "" {
		return "", nil
	}
	references, err := parseText(strings.ReplaceAll(list, "$FILE[", "FILE=["))
	if err != nil || len(references) != 1 || references["FILE"] == nil {
		return "", invalid("Error parsing: %s. syntax error", list)
	}
	var resolved writer
	for _, reference := range references.vectors("FILE") {
		switch i, err := c.imageOf(reference, v.uid); {
		case err != nil:
			return "", err
		case i == nil || i.role != imageContext:
			return "", invalid("Only images of type CONTEXT can be used in FILE_DS attribute.")
		case i.state() != imageReady:
			return "", invalid("CONTEXT Image '%d' not in READY state.", i.id)
		default:
			resolved.printf("%s:'%s' ", i.source, i.name)
		}
	}
	return resolved.String(), nil
}

// reference is $NAME, $NAME[FIELD] or $NAME[FIELD, KEY=value].
type reference struct{ name, field, key, value string }

func (c *cloud) resolve(v *vm, ref reference) string {
	encoded := func(e entity) string {
		var w writer
		e.write(&w, c, view{})
		return base64.StdEncoding.EncodeToString([]byte(w.String()))
	}
	pick := func(candidates []vector) vector {
		for _, fields := range candidates {
			if ref.key == "" || fields[ref.key] == ref.value {
				return fields
			}
		}
		return nil
	}
	switch {
	case ref.field == "" && ref.name == "TEMPLATE":
		return encoded(v)
	case ref.field == "":
		own := vector{"NAME": v.name, "UID": strconv.Itoa(v.uid), "UNAME": v.uname, "GID": strconv.Itoa(v.gid), "GNAME": v.gname}
		return cmp.Or(own[ref.name], v.conf.get(ref.name), v.attrs.get(ref.name))
	case ref.name == "USER":
		if u, ok := c.users.items[v.uid]; ok && ref.field == "TEMPLATE" {
			return encoded(u)
		} else if ok {
			return u.attrs.get(ref.field)
		}
	case ref.name == "NETWORK" && ref.key != "":
		return c.networkValue(pick(v.nics()), ref.field)
	case ref.name == "IMAGE" && ref.key != "":
		if i, _ := c.imageOf(pick(v.conf.vectors("DISK")), v.uid); i != nil {
			return i.attrs.get(ref.field)
		}
	}
	return pick(v.conf.vectors(ref.name))[ref.field]
}

// expand replaces references in text as the daemon does. An unknown name becomes nothing.
func (c *cloud) expand(v *vm, text string) (string, error) {
	s := &referenceScanner{scanner: scanner{source: text}}
	var out strings.Builder
	for {
		switch t := s.next(); t.kind {
		case tokenEnd:
			return out.String(), nil
		case tokenLiteral:
			out.WriteString(t.text)
		case tokenVariable:
			ref, terminator := s.reference(t.text)
			out.WriteString(c.resolve(v, ref) + terminator)
		default:
			s.problem = s.unexpected(t, "$end or VARIABLE or RSTRING")
		}
		if s.problem != "" {
			return "", invalid("Error parsing: %s. %s", text, s.problem)
		}
	}
}

// referenceScanner follows the daemon's lexer. After a dollar sign, "=", ","
// and "]" are syntax and a newline is skipped, so neither can end a name.
type referenceScanner struct {
	scanner
	inReference, inValue bool
	problem              string
}

func (s *referenceScanner) next() token {
	for s.rest() != "" {
		var t token
		var length int
		switch text := s.rest(); {
		case s.inValue:
			t, length = matchSelectorValue(text)
			s.inValue = t.kind == ""
		case s.inReference:
			t, length = matchInReference(text)
			s.inValue = t.kind == tokenEqual
			s.inReference = t.kind != tokenEndOfName || t.text == ""
		case text[0] == '$':
			s.inReference = true
		default:
			for length < len(text) && text[length] != '$' {
				length += 1 + bit(text[length] == '\\')
			}
			if t = (token{tokenLiteral, text[:min(length, len(text))]}); length > len(text) {
				// No rule matches a backslash that has nothing to escape.
				t.text, length = strings.TrimSuffix(text, `\`), len(text)
			}
		}
		if s.consume(max(length, 1)); t.kind != "" {
			return t
		}
	}
	if s.inReference && !s.inValue {
		s.inReference = false
		return token{kind: tokenEndOfName}
	}
	return token{kind: tokenEnd}
}

func matchInReference(text string) (token, int) {
	for kind, length := range map[string]int{
		tokenEqual: padded(text, blanks, '=', blanks), tokenComma: padded(text, blanks, ',', blanks),
		tokenOpen: padded(text, "", '[', blanks), tokenClose: padded(text, blanks, ']', ""),
	} {
		if length > 0 {
			return token{kind: kind}, length
		}
	}
	switch length := span(text, wordBytes); {
	case length > 0:
		return token{tokenVariable, strings.ToUpper(text[:length])}, length
	case text[0] == '\n':
		return token{}, 1
	case text[0] == '$':
		return token{kind: tokenEndOfName}, 1
	}
	return token{tokenEndOfName, text[:1]}, 1
}

func matchSelectorValue(text string) (token, int) {
	if value, _, closed := strings.Cut(text[1:], `"`); closed && text[0] == '"' {
		return token{tokenString, value}, len(value) + 2
	}
	if length := span(text, strings.TrimSuffix(wordBytes, "_")); length > 0 {
		return token{tokenString, text[:length]}, length
	}
	return token{}, 1
}

// expect reads a token and notes the first one that is not of a wanted kind.
func (s *referenceScanner) expect(kinds ...string) token {
	t := s.next()
	for _, kind := range kinds {
		if t.kind == kind {
			return t
		}
	}
	s.problem = cmp.Or(s.problem, s.unexpected(t, strings.Join(kinds, " or ")))
	return token{}
}

// reference reads what follows a name, up to and including the character that ends it.
func (s *referenceScanner) reference(name string) (ref reference, terminator string) {
	ref.name = name
	if t := s.expect(tokenOpen, tokenEndOfName); t.kind != tokenOpen {
		return ref, t.text
	}
	ref.field = s.expect(tokenVariable).text
	if s.expect(tokenComma, tokenClose).kind == tokenComma {
		ref.key = s.expect(tokenVariable).text
		s.expect(tokenEqual)
		ref.value = s.expect(tokenString).text
		s.expect(tokenClose)
	}
	return ref, s.expect(tokenEndOfName).text
}
