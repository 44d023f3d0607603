package adopt

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/release"
)

// configuration returns the files to write: one for each subject, and those that go with them.
func (r *run) configuration() (files []file) {
	l := newLinks(r.objects, r.referable())
	label(r.objects, l, r.project.addresses)
	arrange(r.objects, l)
	l.order(r.objects)
	r.variables = variables{taken: r.project.variables, shared: map[string]string{}}
	texts := make([][]byte, len(r.objects))
	for i, o := range r.objects {
		texts[i] = writer{r, l, o}.resource()
	}
	each(r.objects, func(i int, _ *object) { texts[i] = hclwrite.Format(texts[i]) })

	add := func(name string, parts ...[]byte) {
		files = append(files, file{r.project.newFile(name), bytes.Join(parts, []byte("\n"))})
	}
	if !r.project.requiresProvider {
		add(r.project.providersFile(r.Platform.Name))
	}
	bySubject, imports := map[lifecycle.Subject][][]byte{}, make([][]byte, len(r.objects))
	for i, o := range r.objects {
		bySubject[o.subject], imports[i] = append(bySubject[o.subject], texts[i]), hclwrite.Format(writer{r, l, o}.importBlock())
	}
	for _, subject := range r.catalog.allSubjects() {
		if bySubject[subject] != nil {
			add(string(subject), bySubject[subject]...)
		}
	}
	if r.variables.declarations != nil {
		add("variables", r.variables.text())
	}
	add("imports", imports...)
	return files
}

// arrange keeps the guests in the order of their ids, and puts any other object by its type, or else after its owner.
func arrange(objects []*object, l *links) {
	slices.SortStableFunc(objects, func(a, b *object) int {
		rootA, rootB := cmp.Or(l.ownerOf(a), a), cmp.Or(l.ownerOf(b), b)
		isPart := map[bool]int{true: 1}
		return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.kind.Order, b.kind.Order),
			cmp.Compare(rootA.Found.ID, rootB.Found.ID), cmp.Compare(rootA.address(), rootB.address()),
			cmp.Compare(isPart[a != rootA], isPart[b != rootB]), cmp.Compare(a.address(), b.address()))
	})
}

// providersFile returns the name and text of a file that requires the provider. A module may have only one
// required_providers block, to which an override file can add.
func (p *project) providersFile(provider string) (name string, text []byte) {
	var version string
	if strings.Contains(release.Version, "-") {
		// Init takes a prerelease only by its exact version.
		version = fmt.Sprintf("\nversion = %q", release.Version)
	}
	text = fmt.Appendf(nil, "terraform {\nrequired_providers {\n%s = {\nsource = %q%s\n}\n}\n}\n", provider, cli.Source{Type: provider}.Successor(), version)
	if p.requiresOthers {
		return provider + "_override", hclwrite.Format(text)
	} else if !p.configuresProvider {
		text = fmt.Appendf(text, "\n# The endpoint and the credentials come from the environment.\nprovider %q {}\n", provider)
	}
	return "providers", hclwrite.Format(text)
}
