package object

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/property"
)

// FactDigest holds the digest of the last read, for a type that has one.
const FactDigest model.Fact = "digest"

// Reply is an object as the server sent it. An array or an object within it is still JSON.
type Reply map[string]api.Scalar

func (r Reply) Text(key string) string { return string(r[key]) }

// Items returns the items of an array, or else the value as the only one.
func (r Reply) Items(key string) []string {
	var scalars []api.Scalar
	if r[key] != "" && (r[key][0] != '[' || json.Unmarshal([]byte(r[key]), &scalars) != nil) {
		return []string{r.Text(key)}
	}
	items := make([]string, len(scalars))
	for i, item := range scalars {
		items[i] = string(item)
	}
	return items
}

// Options returns the options of a key that is an object or a property string. A list among them is joined by ";".
func (r Reply) Options(key, main string) map[string]string {
	var nested Reply
	if json.Unmarshal([]byte(r[key]), &nested) != nil {
		return property.Parse(r.Text(key), main)
	}
	options := map[string]string{}
	for name := range nested {
		options[name] = strings.Join(nested.Items(name), ";")
	}
	return options
}

// Decode returns the settings in a reply.
func (t *Type) Decode(reply Reply) model.Object {
	t.Dialect()
	now := model.NewObject(nil)
	for _, f := range t.fields {
		address := f.Address()
		switch key, name := address.Key(), string(address.Key()); {
		case !inAPI(f), f.Field.Secret:
		case address.Option() != "":
			for option, value := range reply.Options(name, t.Main[key]) {
				now.Set(key.At(option), value)
			}
		case f.Field.Has(repeated):
			now.Set(address, strings.Join(reply.Items(name), "\n"))
		case f.Type.IsSetType():
			// The server's order varies from read to read.
			now.Set(address, strings.Join(slices.Sorted(strings.SplitSeq(strings.Join(reply.Items(name), ","), ",")), ","))
		case f.Type.IsCollectionType():
			now.Set(address, strings.Join(reply.Items(name), ","))
		default:
			now.Set(address, reply.Text(name))
		}
	}
	if t.Digest {
		now.Facts.Set(FactDigest, reply.Text("digest"))
	}
	if t.Observe != nil {
		t.Observe(reply, now)
	}
	return now
}

// Params returns the parameters that take a change's steps, for a creation or an update.
func (t *Type) Params(change *lifecycle.Change) url.Values {
	t.Dialect()
	params, after := url.Values{}, change.Predicted()
	var unset []string
	done := map[model.Key]bool{}
	for _, f := range t.fields {
		address, key := f.Address(), f.Address().Key()
		name, stepped := string(key), change.Steps.Touches(key)
		if f.Field.Has(hasWriteOnly) && (stepped || change.Creating || change.Steps.Has(address+versionSuffix)) {
			stepped, after.Settings[address] = true, cmp.Or(change.Intent.Get(address+writeOnlySuffix), change.Intent.Get(address))
		}
		whole := t.Unset == ByOmission && f.Field.Change != model.ForceNew && !f.Field.Secret
		if !isSent(f) || done[key] || !stepped && !f.Field.Has(resent) && !whole {
			continue
		}
		done[key] = true
		value := after.Get(address)
		if address.Option() != "" {
			value = property.Format(after.Options(key), "")
		} else if value == "" && (f.Field.Has(resent|blanked) || t.Unset == ByBlank) {
			value = f.Field.Default
		} else if f.Field.Has(deleted) && value == f.Field.Default {
			value = ""
		}
		switch {
		case value != "" && f.Field.Has(repeated):
			params[name] = strings.Split(value, "\n")
		case value != "":
			params.Set(name, value)
		case change.Creating || !stepped || t.Unset == ByOmission:
		case f.Field.Has(blanked) || t.Unset == ByBlank:
			params.Set(name, "")
		default:
			unset = append(unset, name)
		}
	}
	if len(unset) > 0 {
		params.Set("delete", strings.Join(unset, ","))
	}
	if change.Creating {
		for key, value := range t.Is {
			params.Set(key, value)
		}
	}
	if t.Prepare != nil {
		t.Prepare(change, params)
	}
	return params
}
