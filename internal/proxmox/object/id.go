package object

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
)

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

func placeholders(form string) []string {
	found := placeholder.FindAllString(form, -1)
	for i, text := range found {
		found[i] = text[1 : len(text)-1]
	}
	return found
}

// Fill puts settings in place of a form's placeholders.
func Fill(form string, settings converge.Settings) string {
	return fillWith(form, settings, func(value string) string { return value })
}

func fillWith(form string, settings converge.Settings, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(form, func(found string) string { return escape(settings[found[1:len(found)-1]]) })
}

// missing returns the first placeholder that has no value.
func missing(form string, settings converge.Settings) string {
	for _, address := range placeholders(form) {
		if settings[address] == "" {
			return address
		}
	}
	return ""
}

// resolve returns a call's path and parameters. An empty segment would address the whole collection, so it is refused.
func resolve(target string, settings converge.Settings) (string, url.Values, error) {
	if address := missing(target, settings); address != "" {
		return "", nil, fmt.Errorf("its %s is empty", address)
	}
	path, query, _ := strings.Cut(target, "?")
	params, err := url.ParseQuery(fillWith(query, settings, url.QueryEscape))
	return fillWith(path, settings, url.PathEscape), params, err
}

func idAttr(form string, sdk bool) *converge.Attr {
	addresses := placeholders(form)
	if len(addresses) == 0 {
		addresses = []string{"@id"}
	}
	attr := converge.ID(converge.Binding{Addresses: addresses, Encode: func(values []string) cty.Value {
		settings := converge.Settings{}
		for i, address := range addresses {
			settings[address] = values[i]
		}
		return cty.StringVal(Fill(form, settings))
	}})
	attr.LooksOptional = sdk
	return attr
}

func (t *Type) idForms() []string {
	if t.ID == "" || t.ParseID != nil && t.ImportIDs != nil {
		return t.ImportIDs
	}
	return append(slices.Clone(t.ImportIDs), t.ID)
}

func (t *Type) parseID(id string) (converge.Settings, error) {
	err := errors.New("it has another form")
	for _, form := range t.idForms() {
		literals := placeholder.Split(form, -1)
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(literal)
		}
		parts := regexp.MustCompile("(?i)^" + strings.Join(literals, "(.+?)") + "$").FindStringSubmatch(id)
		if parts == nil {
			continue
		}
		var identity converge.Settings
		if identity, err = t.Identify(placeholders(form), parts[1:]); err == nil {
			return identity, nil
		}
	}
	return nil, err
}

// Identify parses the parts of an id as the values of some addresses.
func (t *Type) Identify(addresses, parts []string) (converge.Settings, error) {
	identity := converge.Settings{}
	for i, address := range addresses {
		value, err := parts[i], error(nil)
		if parse := t.Dialect().Model.Field(address).Kind.Parse; parse != nil {
			value, err = parse(value)
		}
		if err == nil && value == "" {
			err = errors.New("must not be empty")
		}
		if err != nil {
			return nil, fmt.Errorf("its %s %w", t.declared.nameOf(address), err)
		}
		identity[address] = value
	}
	return identity, nil
}

// Identity returns the settings that name the object.
func (t *Type) Identity(settings converge.Settings) converge.Settings {
	t.Dialect()
	identity := converge.Settings{}
	for _, address := range placeholders(t.ID + t.Path) {
		identity.Set(address, settings[address])
	}
	for _, f := range t.declared.fields {
		if f.identity {
			identity.Set(f.address(), settings[f.address()])
		}
	}
	return identity
}
