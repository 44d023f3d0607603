package object

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
)

// Fields collects a model's fields while its attributes are declared, since each type has one dialect.
type Fields struct {
	all map[string]*converge.Field
	// family is what "%" stands for.
	family string
}

// NewFields returns an empty collection.
func NewFields() Fields { return Fields{all: map[string]*converge.Field{}} }

// Device declares a family of devices, and returns the collection for its options.
func (f Fields) Device(family, doc string) Fields {
	f.all[family+"#"] = &converge.Field{Kind: converge.Text, Role: converge.Device, Doc: doc}
	return Fields{f.all, family + "#"}
}

// Declare adds a field that has no attribute of its own.
func (f Fields) Declare(address string, field converge.Field) {
	if field.Kind.Parse == nil {
		field.Kind = Text
	}
	f.all[converge.Resolve(address, f.family)] = &field
}

// Of declares the field behind an attribute. Its kind is Text unless it has another.
func (f Fields) Of(a *converge.Attr, field converge.Field) *converge.Attr {
	f.Declare(a.Addresses[0], field)
	return a
}

// Text declares a string attribute that takes any text.
func (f Fields) Text(name, address, doc string) *converge.Attr {
	return f.String(name, address, Text, doc)
}

// String declares a string attribute.
func (f Fields) String(name, address string, kind converge.Kind, doc string) *converge.Attr {
	return f.Of(converge.String(name, address), converge.Field{Kind: kind, Doc: doc})
}

// Number declares a number attribute.
func (f Fields) Number(name, address string, kind converge.Kind, doc string) *converge.Attr {
	return f.Of(converge.Number(name, address), converge.Field{Kind: kind, Doc: doc})
}

// Flag declares a boolean attribute that is false when absent.
func (f Fields) Flag(name, address, doc string) *converge.Attr {
	return f.Of(converge.Either(name, address, "YES", "NO"), converge.Field{Kind: YesNo, Default: "NO", Doc: doc})
}

// Field returns the declaration behind an attribute, to refine it.
func (f Fields) Field(a *converge.Attr) *converge.Field {
	return f.all[converge.Resolve(a.Addresses[0], f.family)]
}

// Chosen says that the server picks the value when none is given.
func (f Fields) Chosen(a *converge.Attr) *converge.Attr {
	f.Field(a).Chosen = true
	return a
}

// Unchosen is for an attribute that the incumbent treats as computed, although the server picks no value for it.
// Omitting it asks for its default, except on an object that we did not make.
func Unchosen(a *converge.Attr) *converge.Attr { return a.Computed().Adoptable() }

// IfStated is Chosen for an attribute that state fills only when it is configured, as the incumbent's does. After a
// switch back, the incumbent would take a filled one for a removed setting.
func (f Fields) IfStated(a *converge.Attr) *converge.Attr { return f.Chosen(a).Alias() }

// Fixed says that a change needs a new object.
func (f Fields) Fixed(a *converge.Attr) *converge.Attr {
	f.Field(a).Change = converge.Fixed
	return a
}

// NumberList is a list of numbers at an address that holds them with commas. Of a Portion it shows our part.
func NumberList(name, address string) *converge.Attr {
	return Collection(name, cty.List(cty.Number), address)
}

// NumberSet is NumberList as a set.
func NumberSet(name, address string) *converge.Attr {
	return Collection(name, cty.Set(cty.Number), address)
}

// Collection is a list or set of words or numbers. Of a Portion it shows our part.
func Collection(name string, t cty.Type, address string) *converge.Attr {
	decode := func(value cty.Value) (string, error) {
		var items []string
		for _, item := range value.AsValueSlice() {
			switch {
			case item.IsNull():
			case item.Type() == cty.Number:
				items = append(items, item.AsBigFloat().Text('f', -1))
			default:
				items = append(items, item.AsString())
			}
		}
		return strings.Join(items, ","), nil
	}
	return converge.Converted(name, t, address, decode, func(text string) cty.Value { return CollectionValue(t, Ours(text)) })
}

// CollectionValue makes a list or set of strings or numbers.
func CollectionValue(t cty.Type, items []string) cty.Value {
	values := make([]cty.Value, len(items))
	for i, item := range items {
		if values[i] = cty.StringVal(item); t.ElementType() == cty.Number {
			values[i] = converge.NumberValue(item)
		}
	}
	switch {
	case len(values) == 0:
		return converge.Zero(t)
	case t.IsSetType():
		return cty.SetVal(values)
	}
	return cty.ListVal(values)
}

// Tags is the key whose options are the single values of a template.
const Tags = "tags"

var (
	tagName    = regexp.MustCompile(`^\w[\w.-]*$`)
	optionName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// TagOption returns the option for a tag's key. The server prefixes a key that starts with a digit.
func TagOption(key string) (string, error) {
	switch key = strings.ToLower(strings.TrimSpace(key)); {
	case !tagName.MatchString(key):
		return "", errors.New("the key must be made of letters, digits, underscores, hyphens and dots")
	case key == "name":
		return "", errors.New("the server takes NAME for the object's name, so use another key")
	case key[0] <= '9':
		return "one_" + key, nil
	}
	return key, nil
}

// VectorOption returns the option for a key inside a vector.
func VectorOption(key string) (string, error) {
	if key = strings.ToUpper(strings.TrimSpace(key)); !optionName.MatchString(key) {
		return "", errors.New("the key must be made of letters, digits and underscores, and not start with a digit")
	}
	return key, nil
}

// SharedMap is a map attribute for a key that others write to as well. An import leaves out the server's own options
// and those that have an attribute.
func (f Fields) SharedMap(name, key string, option func(string) (string, error), servers ...string) *converge.Attr {
	a := converge.Map(name, key, option).Loose()
	a.Entries.Shared = true
	a.Entries.Hidden = func(option string) bool {
		return f.all[key+"."+option] != nil || slices.Contains(servers, option)
	}
	return a
}

// Tags declares tags, default_tags and tags_all. servers has the keys that the server adds by itself.
func (f Fields) Tags(servers ...string) converge.Members {
	f.Declare("tags.*", converge.Field{Doc: "Custom attributes. The server ignores the case of keys. Attributes that others add are left alone."})
	defaults := f.SharedMap("default_tags", Tags, TagOption).Doc("The provider's default tags that apply to this object.")
	defaults.IsSupplied, defaults.Entries.Hidden = true, func(string) bool { return true }
	return converge.Members{
		f.SharedMap("tags", Tags, TagOption, append(servers, "error")...), defaults,
		converge.Merged("tags_all", "default_tags", "tags").Doc("The tags together with the default tags."),
	}
}

// Encrypted declares the options that the server returns encrypted.
func (f Fields) Encrypted(addresses ...string) {
	for _, address := range addresses {
		f.Declare(address, converge.Field{Kind: Secret, Secret: true, Doc: "A value that the server encrypts."})
	}
}

// Sections declares template_section. taken has the vectors that can only be written with their own blocks.
func (f Fields) Sections(taken ...string) *converge.Block {
	f.Declare("*.*", converge.Field{})
	parse := func(value cty.Value) (string, error) {
		name, err := VectorOption(value.AsString())
		if slices.Contains(taken, name) {
			return "", errors.New(name + " has a block or resource of its own, so use that")
		}
		return name, err
	}
	return converge.Block{
		Name: "template_section", Doc: "A vector attribute that has no block of its own. Each name can be used once.", Shape: converge.BlockSet,
		Slots: converge.KeyedBy("name", optionName.MatchString, parse, cty.StringVal, "CUSTOM"),
	}.With(
		converge.SlotName("name", cty.String).Required().Doc("The name of the vector."),
		f.SharedMap("elements", "%", VectorOption).Doc("The keys and values in the vector. Keys that others add are left alone."),
	)
}

// Identity declares id and name.
func (f Fields) Identity() converge.Members { return f.IdentityOf(Name) }

// IdentityOf is Identity for another kind of name.
func (f Fields) IdentityOf(name converge.Kind) converge.Members {
	return converge.Members{converge.IDFrom("id"), f.String("name", "name", name, "The name.").Required()}
}

// Description declares description.
func (f Fields) Description() *converge.Attr {
	return f.Text("description", "tags.description", "A description.")
}

// Ownership declares the attributes of an object that has an owner.
func (f Fields) Ownership() converge.Members {
	permissions := converge.Matching(`[0-7]{3}`, "three digits from 0 to 7, for owner, group and others", "640", "660")
	return converge.Members{
		f.Chosen(f.String("permissions", "permissions", permissions, "The rights to use (4), manage (2) and administer (1) it.")).Computed(),
		f.IfStated(f.String("group", "group", Name.Sampled("users", "oneadmin"), "The name of the group that it belongs to.")),
		converge.Number("uid", "@uid").Output().Doc("The id of the owner."),
		converge.Number("gid", "@gid").Output().Doc("The id of the group."),
		converge.String("uname", "user").Output().Doc("The name of the owner."),
		converge.String("gname", "group").Output().Doc("The name of the group."),
	}
}

// Lock declares lock.
func (f Fields) Lock() *converge.Attr {
	return f.String("lock", "lock", lockLevel, "The lock level. An update lifts the lock and restores it; USE and MANAGE block a destroy.")
}

// Timeouts declares the timeouts block with limits for some of create, update and delete.
func (f Fields) Timeouts(operations ...string) *converge.Block {
	var members converge.Members
	for _, operation := range operations {
		field := converge.Field{Kind: Duration, Role: converge.Steering, Doc: "How long to wait for " + operation + ". The default is 20m."}
		if operation == "delete" {
			field.Role = converge.DestroyTimeout
		}
		members = append(members, f.Of(converge.String(operation, "timeouts."+operation), field))
	}
	return converge.Block{Name: "timeouts", Doc: "Time limits.", Shape: converge.BlockSingle}.With(members)
}

// Minutes declares the deprecated timeout.
func (f Fields) Minutes() *converge.Attr {
	return f.Of(converge.Number("timeout", "timeout"), converge.Field{
		Kind: converge.Whole(0, math.MaxInt16), Role: converge.Steering,
		Doc: "A time limit in minutes, which overrides the timeouts block unless it is 20.",
	}).Default(defaultMinutes).Deprecated()
}

// Numbered is the slots of blocks that name a family's member by its id.
func Numbered(family string) *converge.Slots {
	parse := func(value cty.Value) (string, error) {
		id, err := ID.Parse(value.AsBigFloat().Text('f', -1))
		return family + id, err
	}
	spell := func(slot string) cty.Value { return converge.NumberValue(slot[len(family):]) }
	return converge.KeyedBy("id", converge.Families{family: math.MaxInt32}.Holds, parse, spell, family+"0", family+"1")
}

// StringMap converts a map.
func StringMap(entries map[string]string) cty.Value {
	if len(entries) == 0 {
		return cty.MapValEmpty(cty.String)
	}
	values := make(map[string]cty.Value, len(entries))
	for key, value := range entries {
		values[key] = cty.StringVal(value)
	}
	return cty.MapVal(values)
}

// ObjectList makes a list that may be empty.
func ObjectList(element cty.Type, elements []cty.Value) cty.Value {
	if len(elements) == 0 {
		return cty.ListValEmpty(element)
	}
	return cty.ListVal(elements)
}
