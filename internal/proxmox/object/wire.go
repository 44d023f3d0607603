package object

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
)

// FactDigest holds the digest of the last read, for a type that has one.
const FactDigest = "@digest"

// Reply is an object as the server sent it. An array or an object within it is still JSON.
type Reply map[string]api.Scalar

// Text returns a key's value.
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
		return ParseProperties(r.Text(key), main)
	}
	options := map[string]string{}
	for name := range nested {
		options[name] = strings.Join(nested.Items(name), ";")
	}
	return options
}

// ParseProperties splits a property string. An option without a name is main.
func ParseProperties(text, main string) map[string]string {
	options := map[string]string{}
	for part := range strings.SplitSeq(text, ",") {
		if name, value, named := strings.Cut(strings.TrimSpace(part), "="); named {
			options[name] = value
		} else if name != "" && main != "" {
			options[main] = name
		}
	}
	return options
}

// FormatProperties joins the options that have a value, in the order of their names.
func FormatProperties(options map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] != "" {
			parts = append(parts, name+"="+options[name])
		}
	}
	return strings.Join(parts, ",")
}

func (f *Field) hasOptions() bool {
	return f.Attr.Entries != nil || converge.Key(f.address()) != f.address()
}

// Decode returns the settings in a reply.
func (t *Type) Decode(reply Reply) converge.Settings {
	t.Dialect()
	now := t.declared.decode(reply, t.Main)
	if t.Digest {
		now.Set(FactDigest, reply.Text("digest"))
	}
	if t.Observe != nil {
		t.Observe(reply, now)
	}
	return now
}

func (d *declaration) decode(reply Reply, main map[string]string) converge.Settings {
	now := converge.Settings{}
	for _, f := range d.fields {
		switch key := converge.Key(f.address()); {
		case f.local, f.once, f.Setting.Secret:
		case f.hasOptions():
			for option, value := range reply.Options(key, main[key]) {
				now.Set(key+"."+option, value)
			}
		case f.repeated:
			now.Set(key, strings.Join(reply.Items(key), "\n"))
		case f.Attr.Type.IsSetType():
			// The server's order varies from read to read.
			now.Set(key, strings.Join(slices.Sorted(strings.SplitSeq(strings.Join(reply.Items(key), ","), ",")), ","))
		case f.Attr.Type.IsCollectionType():
			now.Set(key, strings.Join(reply.Items(key), ","))
		default:
			now.Set(key, reply.Text(key))
		}
	}
	return now
}

// Params returns the parameters that take a change's steps, for a creation or an update.
func (t *Type) Params(change *lifecycle.Change) url.Values {
	t.Dialect()
	params, after := url.Values{}, change.Predicted()
	var unset []string
	done := map[string]bool{}
	for _, f := range t.declared.fields {
		key := converge.Key(f.address())
		stepped := len(change.Steps.Of(key)) > 0
		if f.writeOnly && (stepped || change.Creating || change.Steps.Has(key+versionSuffix)) {
			stepped, after[key] = true, cmp.Or(change.Intent[key+writeOnlySuffix], change.Intent[key])
		}
		whole := t.Unset == ByOmission && f.Setting.Change != converge.Fixed && !f.Setting.Secret
		if !f.sent() || done[key] || !stepped && !f.resent && !whole {
			continue
		}
		done[key] = true
		value := after[key]
		if f.hasOptions() {
			value = FormatProperties(after.Options(key))
		} else if value == "" && (f.resent || f.blanked || t.Unset == ByBlank) {
			value = f.Setting.Default
		} else if f.deleted && value == f.Setting.Default {
			value = ""
		}
		switch {
		case value != "" && f.repeated:
			params[key] = strings.Split(value, "\n")
		case value != "":
			params.Set(key, value)
		case change.Creating || !stepped || t.Unset == ByOmission:
		case f.blanked || t.Unset == ByBlank:
			params.Set(key, "")
		default:
			unset = append(unset, key)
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
