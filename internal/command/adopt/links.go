package adopt

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

// links finds the object behind a name, and keeps the references among them free of circles.
type links struct {
	// offers has a nil target for a name that several objects have.
	offers map[scopedName]*target
	// locals has the objects that have a name, in whichever scope.
	locals map[lifecycle.Handle][]*object
	// parts has the objects that each owns, and activators the object that puts a subject into effect.
	parts      map[*object][]*object
	activators map[lifecycle.Subject]*object
	patterns   map[string]*regexp.Regexp
}

type scopedName struct {
	lifecycle.Handle
	scope  string
	folded bool
}

// target is an attribute of an object.
type target struct {
	*object
	attr string
}

// newLinks takes the objects to write, and the project's own that may be referred to.
func newLinks(objects, existing []*object) *links {
	l := &links{
		offers: map[scopedName]*target{}, locals: map[lifecycle.Handle][]*object{},
		parts: map[*object][]*object{}, activators: map[lifecycle.Subject]*object{}, patterns: map[string]*regexp.Regexp{},
	}
	for _, o := range slices.Concat(objects, existing) {
		for _, offer := range o.kind.Offers {
			name := scopedName{Handle: lifecycle.Handle{Noun: offer.Noun, Name: o.values[offer.Attr]}}
			if offer.Local {
				name.scope, l.locals[name.Handle] = o.scope, append(l.locals[name.Handle], o)
			}
			l.offer(name, &target{o, offer.Attr})
			name.Name, name.folded = strings.ToLower(name.Name), true
			l.offer(name, &target{o, offer.Attr})
		}
	}
	for _, o := range objects {
		if owner := l.ownerOf(o); owner != nil {
			l.parts[owner] = append(l.parts[owner], o)
		}
	}
	return l
}

func (l *links) offer(name scopedName, t *target) {
	if _, taken := l.offers[name]; taken || name.Name == "" {
		t = nil
	}
	l.offers[name] = t
}

func (l *links) ownerOf(o *object) *object {
	if t := l.offers[scopedName{Handle: o.owner}]; t != nil {
		return t.object
	}
	return nil
}

// order has the objects that come last wait for the others of their subject, and each part for the one before.
func (l *links) order(objects []*object) {
	for _, parts := range l.parts {
		parts = slices.DeleteFunc(slices.Clone(parts), func(o *object) bool { return !o.kind.InTurn })
		slices.SortFunc(parts, func(a, b *object) int { return model.NaturalOrder(a.ImportID, b.ImportID) })
		for i := 1; i < len(parts); i++ {
			parts[i].await(parts[i-1])
		}
	}
	for _, last := range objects {
		if last.kind.Order == 0 {
			continue
		} else if last.kind.Order == lifecycle.Activating {
			l.activators[last.subject] = last
		}
		for _, o := range objects {
			if o.subject == last.subject && o.kind.Order == 0 {
				last.await(o)
			}
		}
	}
}

// mention is the part of a text that names a target.
type mention struct {
	start, end int
	*target
}

// mentions returns the names in a text that the object can refer to, in order, and makes it depend on them.
func (l *links) mentions(o *object, text string, references []lifecycle.Reference) (found []mention) {
	for _, reference := range references {
		pattern := cmp.Or(reference.Pattern, `(?s)^(.+)$`)
		if l.patterns[pattern] == nil {
			l.patterns[pattern] = regexp.MustCompile(pattern)
		}
		for _, match := range l.patterns[pattern].FindAllStringSubmatchIndex(text, -1) {
			if reference.InEveryScope {
				for _, other := range l.locals[lifecycle.Handle{Noun: reference.Noun, Name: text[match[2]:match[3]]}] {
					o.await(other)
				}
			}
			m := mention{match[2], match[3], l.lookUp(o, reference, text[match[2]:match[3]])}
			overlaps := func(other mention) bool { return other.start < m.end && m.start < other.end }
			// A dollar sign would escape the interpolation.
			if m.target != nil && m.object != o && !slices.ContainsFunc(found, overlaps) && !strings.HasSuffix(text[:m.start], "$") && l.refer(o, m.object, reference) {
				found = append(found, m)
			}
		}
	}
	slices.SortFunc(found, func(a, b mention) int { return a.start - b.start })
	return found
}

func (l *links) lookUp(o *object, reference lifecycle.Reference, text string) *target {
	name := scopedName{Handle: lifecycle.Handle{Noun: reference.Noun, Name: text}, folded: reference.AnyCase}
	if reference.AnyCase {
		name.Name = strings.ToLower(text)
	}
	local := name
	if local.scope = o.scope; !reference.Global && l.offers[local] != nil {
		return l.offers[local]
	}
	return l.offers[name]
}

// refer reports whether one object can depend on another, and then makes it do so.
func (l *links) refer(o, other *object, reference lifecycle.Reference) bool {
	if other.reaches(o) {
		o.circular = append(o.circular, other.address())
		return false
	}
	o.needs = append(o.needs, other)
	if activator := l.activators[other.subject]; activator != nil && o.subject != other.subject {
		o.await(activator)
	}
	if reference.WithParts {
		for _, part := range l.parts[other] {
			if part.kind.InTurn {
				o.await(part)
			}
		}
	}
	return true
}

func (o *object) await(other *object) {
	if !slices.Contains(o.awaits, other) && !other.reaches(o) {
		o.awaits = append(o.awaits, other)
	}
}

func (o *object) reaches(goal *object) bool {
	seen := map[*object]bool{}
	var visit func(*object) bool
	visit = func(at *object) bool {
		if at == goal || seen[at] {
			return at == goal
		}
		seen[at] = true
		return slices.ContainsFunc(at.needs, visit) || slices.ContainsFunc(at.awaits, visit)
	}
	return visit(o)
}
