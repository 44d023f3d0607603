package apt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

const (
	factName        model.Fact = "name"
	factDescription model.Fact = "description"
	factStatus      model.Fact = "status"
	factPath        model.Fact = "path"
	factIndex       model.Fact = "index"
)

const standardPrefix = "apt_standard_repository_"

// handleForm has the Ceph release, if there is one, and the channel.
var handleForm = regexp.MustCompile(`^(?:(ceph-[a-z]+)-)?(enterprise|no-subscription|test)$`)

var (
	handle = dialect.String("handle", "handle").Of(
		model.Parsing("enterprise, no-subscription or test, or one of them after a Ceph release as in ceph-squid-test", func(text string) (string, bool) {
			return strings.ToLower(text), handleForm.MatchString(strings.ToLower(text))
		}, "no-subscription", "ceph-squid-test"), "Which of Proxmox's repositories it is.").With(object.Identity)

	standardOutputs = dialect.Members{
		idAttr(func(v []string) string { return standardPrefix + v[0] + "_" + notInID.ReplaceAllString(v[1], "_") }, "node", "handle"),
		output("name", cty.String, factName, "Its name in the web UI."),
		output("description", cty.String, factDescription, "What Proxmox says of it."),
		output("status", cty.Number, factStatus, "1 if it is enabled, and 0 if it is disabled."),
		output("file_path", cty.String, factPath, "The file that has it."),
		output("index", cty.Number, factIndex, "Its place in that file, for proxmox_apt_repository."),
	}
)

var standard = &object.Type{
	Noun: "APT standard repository",
	Doc:  "Adds one of Proxmox's package repositories to a node, or enables it if it is there. Destroying the resource leaves it as it is.",
	Path: sourcesPath, File: sourcesFile,
	ImportIDs: []string{"{node},{handle}"}, ParseID: importedBy(standardPrefix, nodeAttr(), handle),
	Name:    func(r model.Object) string { return object.Fill("{handle} on {node}", r.Settings) },
	Members: dialect.Members{nodeAttr(), handle, standardOutputs},
	Adoption: lifecycle.Adoption{Subject: noun.Nodes, Name: func(r model.Object) string { return object.Fill("{node} {handle}", r.Settings) }, Blank: func(model.Object) bool { return false },
		Scope: nodeOf, Offers: []lifecycle.Offer{{Noun: sourcesNoun, Attr: "file_path", Local: true}},
	},
	Census: object.Census{Find: addedRepositories},
	OnRead: readStandard, OnCreate: addStandard,
}

var errNotOffered = errors.New("the node does not offer it")

// observeStandard also describes a repository that is offered and not in a file. It then has no status.
func observeStandard(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, sources, error) {
	all, err := readSources(ctx, d, last.Get("node"), occasion)
	if err != nil {
		return model.Object{}, all, err
	}
	var handles []string
	for _, offered := range all.Standard {
		if handles = append(handles, offered.Handle); offered.Handle != last.Get("handle") {
			continue
		}
		now := model.NewObject(d.Type.Identity(last))
		now.Facts.Set(factName, offered.Name)
		now.Facts.Set(factDescription, offered.Description)
		if now.Facts.Set(factStatus, string(offered.Status)); offered.Status != "" {
			err = locate(ctx, d.Client, all, now)
		}
		return now, all, err
	}
	return model.Object{}, all, fmt.Errorf("%w, only %s", errNotOffered, strings.Join(handles, ", "))
}

func readStandard(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	now, all, err := observeStandard(ctx, d, last, occasion)
	switch {
	case errors.Is(err, errNotOffered):
		return now, fmt.Errorf("%w: %w", lifecycle.ErrGone, err)
	case err != nil || now.Facts[factStatus] != "":
		return now, err
	}
	// A file that the node cannot read may still have it.
	if _, err := all.find(last.Facts[factPath], 0); err != nil && !errors.Is(err, lifecycle.ErrGone) {
		return now, err
	}
	return now, lifecycle.ErrGone
}

// suites has the Debian release under each of Proxmox VE's.
var suites = map[int]string{8: "bookworm", 9: "trixie"}

// locate finds the entry of a standard repository, which the server does not name. Whether one is enabled does not
// count, or else a resource that disables it would move on to the next.
func locate(ctx context.Context, client *api.Client, all sources, now model.Object) error {
	type candidate struct {
		entry
		path  string
		index int
	}
	var candidates []candidate
	for _, f := range all.Files {
		for i, e := range f.Repositories {
			if e.serves(now.Get("handle")) {
				candidates = append(candidates, candidate{e, f.Path, i})
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	best := 0
	// An upgrade leaves entries for another suite.
	if len(candidates) > 1 {
		var node struct{ Version string }
		if err := client.Get(ctx, api.Path("nodes", now.Get("node"), "version"), nil, &node); err != nil {
			return err
		}
		suite := suites[api.ParseRelease(node.Version).Major]
		best = max(0, slices.IndexFunc(candidates, func(c candidate) bool { return slices.Contains(c.Suites, suite) }))
	}
	now.Facts[factPath], now.Facts[factIndex] = candidates[best].path, strconv.Itoa(candidates[best].index)
	return nil
}

// serves does not go by the host, which may be a mirror.
func (e entry) serves(handle string) bool {
	parts := handleForm.FindStringSubmatch(handle)
	if parts == nil || !slices.Contains(e.Types, "deb") {
		return false
	}
	ceph, channel := parts[1], parts[2]
	if ceph == "" {
		return slices.Contains(e.Components, "pve-"+channel) || channel == "test" && slices.Contains(e.Components, "pvetest")
	}
	return slices.Contains(e.Components, channel) && slices.ContainsFunc(e.URIs, func(uri string) bool { return strings.Contains(uri, ceph) })
}

func addStandard(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	identity := model.NewObject(d.Type.Identity(change.Intent))
	observe := func(ctx context.Context) (model.Object, error) {
		now, _, err := observeStandard(ctx, d, identity, lifecycle.BeforeWrite)
		return now, err
	}
	now, err := observe(ctx)
	if err == nil && now.Facts[factStatus] != "1" {
		err = d.Call(ctx, "PUT "+sourcesPath, identity.Settings, url.Values{"handle": {identity.Get("handle")}}, nil)
		if api.Unanswered(err) {
			if now, _ = object.ReadEvenIfCancelled(ctx, observe); now.Facts[factStatus] == "1" {
				err = nil
			}
		}
	}
	if err == nil {
		change.Created(identity.Settings)
	}
	return err
}

var standardSource = &object.Source{
	Doc:    "Reads one of Proxmox's package repositories on a node. If the node does not have it, status, file_path and index are null.",
	Inputs: dialect.Members{nodeAttr(), handle}, Outputs: standardOutputs,
	Read: func(ctx context.Context, client *api.Client, inputs model.Object) (model.Object, error) {
		now, _, err := observeStandard(ctx, object.Driver{Type: standard, Client: client}, inputs, lifecycle.Refresh)
		if errors.Is(err, errNotOffered) {
			return inputs, nil
		}
		return now, err
	},
}
