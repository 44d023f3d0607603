package object

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

func addressIn(placeholder string) model.Address {
	return model.Address(placeholder[1 : len(placeholder)-1])
}

func placeholders(form string) (addresses []model.Address) {
	for _, found := range placeholder.FindAllString(form, -1) {
		addresses = append(addresses, addressIn(found))
	}
	return addresses
}

// Fill puts settings in place of a form's placeholders.
func Fill(form string, settings model.Settings) string {
	return fillWith(form, settings, func(value string) string { return value })
}

func fillWith(form string, settings model.Settings, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(form, func(found string) string { return escape(settings.Get(addressIn(found))) })
}

// missing returns the first placeholder that has no value.
func missing(form string, settings model.Settings) model.Address {
	for _, address := range placeholders(form) {
		if settings.Get(address) == "" {
			return address
		}
	}
	return ""
}

// resolve returns a call's path and parameters. An empty segment would address the whole collection, so it is refused.
func resolve(target string, settings model.Settings) (string, url.Values, error) {
	if address := missing(target, settings); address != "" {
		return "", nil, fmt.Errorf("its %s is empty", address)
	}
	path, query, _ := strings.Cut(target, "?")
	params, err := url.ParseQuery(fillWith(query, settings, url.QueryEscape))
	return fillWith(path, settings, url.PathEscape), params, err
}

func idAttr(form string, sdk bool) *dialect.Attr {
	addresses := placeholders(form)
	attr := dialect.Bound("id", cty.String, dialect.Codec{Encode: func(values []string) cty.Value {
		settings := model.Settings{}
		for i, address := range addresses {
			settings[address] = values[i]
		}
		return cty.StringVal(Fill(form, settings))
	}}, addresses...).ID()
	attr.LooksOptional = sdk
	return attr
}

// AnyID is the ParseID of a type whose id says nothing.
func AnyID(string) (model.Settings, error) { return model.Settings{}, nil }

func (t *Type) idForms() []string {
	if t.ID == "" || t.ParseID != nil && t.ImportIDs != nil {
		return t.ImportIDs
	}
	return append(slices.Clone(t.ImportIDs), t.ID)
}

func (t *Type) parseID(id string) (identity model.Settings, err error) {
	err = errors.New("it has another form")
	for _, form := range t.idForms() {
		literals := placeholder.Split(form, -1)
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(literal)
		}
		// A separator may also be part of the value before it, or of the one after it.
		for _, value := range []string{"(.+?)", "(.+)"} {
			if parts := regexp.MustCompile("(?i)^" + strings.Join(literals, value) + "$").FindStringSubmatch(id); parts != nil {
				if identity, err = t.identify(placeholders(form), parts[1:]); err == nil {
					return identity, nil
				}
			}
		}
	}
	return nil, err
}

// identify parses the parts of an id as the values of some addresses.
func (t *Type) identify(addresses []model.Address, parts []string) (model.Settings, error) {
	identity := model.Settings{}
	for i, address := range addresses {
		value, err := t.Dialect().Model.Field(address).Kind.Parsed(parts[i])
		if err == nil && value == "" {
			err = errors.New("must not be empty")
		}
		if err != nil {
			return nil, fmt.Errorf("its %s %w", t.nameOf(address), err)
		}
		identity[address] = value
	}
	return identity, nil
}

// Identity returns the settings that name the object.
func (t *Type) Identity(object model.Object) model.Settings {
	t.Dialect()
	identity := model.Settings{}
	for _, address := range placeholders(t.ID + t.Path) {
		identity.Set(address, object.Get(address))
	}
	for _, f := range t.fields {
		if f.Field.Has(identifying) {
			identity.Set(f.Address(), object.Get(f.Address()))
		}
	}
	return identity
}
