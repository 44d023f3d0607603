// Package object turns a short declaration of a flat API object into a resource type and its data sources.
//
//	var group = &object.Type{
//		Noun: "HA group", Doc: "A set of nodes that HA prefers.",
//		ID:   "{group}",
//		Path: "/cluster/ha/groups/{group}", Create: "POST /cluster/ha/groups",
//		Gone: []string{"no such ha group"}, Digest: true, File: "ha",
//		Members: object.Members{
//			object.String("group", "group", object.Name, "The group's name.").Identity(),
//			object.String("comment", "comment", object.Comment, "A comment."),
//			object.Set("nodes", "nodes", object.Node, "The members.").Required(),
//			object.Bool("restricted", "restricted", "Keeps guests on the members.").Computed().Absent("0"),
//		},
//	}
//
//	func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
//		catalog := object.NewCatalog(session)
//		catalog.Resource(group, object.Both("hagroup"))
//		catalog.Source(group.Lookup("Reads an HA group."), object.Both("hagroup"))
//		catalog.Source(&object.Source{
//			Doc: "Lists the HA groups.", ID: "hagroups", List: group.ListAt("/cluster/ha/groups"),
//			Columns: []object.Column{object.SetColumn("group_ids", group.Field("group"))},
//		}, object.Both("hagroups"))
//		return catalog.Resources, catalog.DataSources
//	}
//
// A field's address is its key in the API. "key.option" is an option of a key that is written as a property string
// and read as one or as an object; options that no field declares survive a write. In a path, an id or a call,
// {address} stands for that setting, and what follows "?" becomes parameters.
package object

import (
	"context"
	"net/url"
	"strings"
	"sync"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
)

// Type declares one kind of object.
type Type struct {
	// Noun starts the object's name in messages, and the id ends it.
	Noun, Doc string
	Members   Members
	// SDK follows an incumbent's SDKv2 type: the id looks optional, and what is absent is a zero value, not null.
	SDK bool
	// Version is the incumbent's schema version.
	Version int64

	// ID is the form of the id in state. Unless a member is named id, that attribute is added as an output.
	ID string
	// ImportIDs are further forms that an import takes. They are tried first.
	ImportIDs []string
	// ParseID replaces the parsing of those forms, and ImportIDs, if given, then shows all that it takes.
	// Name replaces the id in messages. Either may be nil.
	ParseID func(id string) (converge.Settings, error)
	Name    func(converge.Settings) string

	// Path is where the object is read. By default it is also updated there with PUT, and removed with DELETE.
	Path string
	// Listed is for an object that only its administrators may read at Path, while auditors find it in the list above.
	Listed bool
	// Create, Update and Delete are calls, such as "POST /storage". A type without Create is a singleton: creating
	// it takes over what the server has, and destroying it forgets it.
	Create, Update, Delete string
	// Resets makes the destruction of a singleton unset its settings: a Loose or Chosen one only if it was stated.
	Resets bool
	// Overwrites is for a Create that would silently replace an object, and so needs proof that there is none.
	Overwrites bool
	// Is has keys that are sent on creation and that a read must confirm, such as a storage's type.
	Is converge.Settings
	// Gone has phrases with which the server says that the object does not exist. A refusal never counts.
	Gone []string
	// Advice adds, to an error of the server that has one of the phrases, what to do about it.
	Advice map[string]string
	// Unset says how an update takes a key away.
	Unset Unsetting
	// Digest guards updates with the digest of the last read.
	Digest bool
	// File names the configuration file that the object shares with others. Writes to one file take turns.
	File string
	// Main names, for a key with options, the option that may be written without its name.
	Main map[string]string
	// Login has a plan warn before it takes away what the provider is logged in with.
	Login Login
	// Losses, if not nil, says what else the server removes with the object, or nothing.
	Losses func(object converge.Settings) string

	// Check and Review are those of converge.Model. They and the hooks below may be nil.
	Check  func(*converge.Desired) diag.List
	Review func(*converge.Proposal)
	// Observe amends the settings that were decoded from a reply, in single reads and in lists.
	Observe func(reply Reply, now converge.Settings)
	// Prepare amends the parameters of a creation or an update.
	Prepare func(change *lifecycle.Change, params url.Values)
	// OnRead, OnCreate, OnUpdate and OnDelete replace an operation. Each can call the standard one on the Driver.
	// The writes run while File is held.
	OnRead                       func(ctx context.Context, d Driver, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error)
	OnCreate, OnUpdate, OnDelete func(ctx context.Context, d Driver, change *lifecycle.Change) error

	once     sync.Once
	declared *declaration
	dialect  *converge.Dialect
}

// Unsetting is a way to take a key away.
type Unsetting int

const (
	// ByDelete names the key in the parameter "delete".
	ByDelete Unsetting = iota
	// ByBlank sends the server's default, or else an empty value.
	ByBlank
	// ByOmission is for an update that replaces the whole object, so every key that stays is sent again.
	ByOmission
)

// Dialect returns the type's attributes and model. A type with a driver of its own needs nothing else from here.
func (t *Type) Dialect() *converge.Dialect {
	t.once.Do(func() {
		t.declared = declaration{sdk: t.SDK}.declare(t.ID, t.Members)
		model := t.declared.model
		model.Check, model.Review, model.Describe = t.check, t.Review, t.describe
		t.dialect = &converge.Dialect{Model: model, Doc: t.Doc, Root: t.declared.root, ParseID: t.ParseID}
		if t.ParseID == nil {
			t.dialect.ParseID = t.parseID
		}
		for _, form := range t.idForms() {
			t.dialect.ImportIDs = append(t.dialect.ImportIDs, placeholder.ReplaceAllStringFunc(form, func(found string) string {
				return strings.ToUpper(t.declared.nameOf(found[1 : len(found)-1]))
			}))
		}
	})
	return t.dialect
}

func (t *Type) check(desired *converge.Desired) diag.List {
	for _, f := range t.declared.fields {
		if problems := f.checkWriteOnly(desired); problems != nil {
			return problems
		}
	}
	if t.Check == nil {
		return nil
	}
	return t.Check(desired)
}

func (t *Type) describe(settings converge.Settings) string {
	if t.Name != nil {
		return strings.TrimSpace(t.Noun + " " + t.Name(settings))
	}
	if len(placeholders(t.ID)) == 0 || missing(t.ID, settings) != "" {
		return t.Noun
	}
	return t.Noun + " " + Fill(t.ID, settings)
}

// Field returns the declaration of a top-level attribute, to use it again in a data source.
func (t *Type) Field(name string) *Field {
	t.Dialect()
	for _, f := range t.declared.fields {
		if f.Attr.Name == name && f.topLevel {
			return f
		}
	}
	panic("object: " + t.Noun + " has no attribute " + name)
}

// Fields is Field for several attributes.
func (t *Type) Fields(names ...string) Members {
	members := make(Members, len(names))
	for i, name := range names {
		members[i] = t.Field(name)
	}
	return members
}
