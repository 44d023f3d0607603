package onetest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/opennebula/api"
)

type difference struct{ where, real, simulated string }

// comparison hides only what also differs between two runs of a real server.
type comparison struct {
	// prefix tells our objects in a listing from those of others.
	prefix string
	// paired has the simulator's counterpart of each random or encrypted value that the server has shown.
	paired map[string]string
}

var (
	// varying matches the elements that hold a time, the number of a request, or a place in the scheduler's batch.
	// Whether there is one is compared.
	varying = regexp.MustCompile(`^(\w*TIME|REQ_ID|REQUEST_ID|ACTION_ID)$`)
	// probed are the elements that probes fill in whenever they happen to run.
	probed    = []string{"MONITORING", "LAST_POLL"}
	timestamp = regexp.MustCompile(`\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}`)
	// generated has the shapes of the values that a server draws at random or encrypts with its own key.
	generated = map[string]*regexp.Regexp{
		"UUID":           regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`),
		"PASSWD":         regexp.MustCompile(`^[0-9a-f]{8,}$`),
		"TOKEN_PASSWORD": regexp.MustCompile(`^[0-9a-f]{64}$`),
		"PASSWORD":       regexp.MustCompile(`^[\w+/]{22,}={0,2}$`),
	}
	value = regexp.MustCompile(`[\w+/=-]{8,}`)
)

func (c comparison) asSimulated(text string) string {
	return value.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(c.paired[word], word) })
}

func (c comparison) differences(real, simulated answer) []difference {
	status := func(a answer) string { return fmt.Sprintf("%t, %d, %.300s", a.ok, a.code, a.text) }
	ours, _ := api.Parse(real.text)
	theirs, _ := api.Parse(simulated.text)
	switch {
	case real.ok && simulated.ok && ours != nil && theirs != nil:
		return c.inNodes(ours.Name, c.ownOnly(ours), c.ownOnly(theirs))
	case real.ok != simulated.ok || real.code != simulated.code || real.text != simulated.text:
		return []difference{{"the result " + digits.ReplaceAllString(fmt.Sprintf("%.70s", real.text+simulated.text), "N"), status(real), status(simulated)}}
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// ownOnly takes the objects of others out of a listing, and what is not simulated out of the configuration.
func (c comparison) ownOnly(body *api.Node) *api.Node {
	if strings.HasSuffix(body.Name, "_POOL") {
		body.Children = slices.DeleteFunc(body.Children, func(object *api.Node) bool {
			return !strings.HasPrefix(cmp.Or(object.Get("UNAME"), object.Get("NAME")), c.prefix)
		})
	} else if body.Name == "OPENNEBULA_CONFIGURATION" {
		body.Children = slices.DeleteFunc(body.Children, func(entry *api.Node) bool { return !isSimulated(entry.Name) })
	} else if body.Name == "GROUP" && !strings.HasPrefix(body.Get("NAME"), c.prefix) {
		body.Children = slices.DeleteFunc(body.Children, func(part *api.Node) bool { return part.Name == "USERS" || strings.HasSuffix(part.Name, "_QUOTA") })
	}
	for _, section := range body.Children {
		if strings.HasSuffix(section.Name, "_QUOTA") { // The simulator does not keep the order in which one call charges several.
			slices.SortStableFunc(section.Children, func(a, b *api.Node) int { return a.Int("ID") - b.Int("ID") })
		}
	}
	return body
}

func isSimulated(setting string) bool {
	return strings.HasPrefix(setting, "DEFAULT_VDC_") || setting == "VM_RESTRICTED_ATTR" || setting == "DATASTORE_CAPACITY_CHECK"
}

// inNodes compares the elements of one name in their order.
func (c comparison) inNodes(path string, real, simulated *api.Node) (found []difference) {
	switch {
	case slices.Contains(probed, cmp.Or(real, simulated).Name):
		return nil
	case real == nil || simulated == nil, !c.sameText(real, simulated):
		return []difference{{path, show(real), show(simulated)}}
	}
	var names []string
	for _, child := range slices.Concat(real.Children, simulated.Children) {
		names = append(names, child.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		ours, theirs := real.All(name), simulated.All(name)
		for i := range max(len(ours), len(theirs)) {
			found = append(found, c.inNodes(path+"/"+name, at(ours, i), at(theirs, i))...)
		}
	}
	return found
}

func at(nodes []*api.Node, i int) *api.Node {
	if i < len(nodes) {
		return nodes[i]
	}
	return nil
}

func (c comparison) sameText(real, simulated *api.Node) bool {
	ours, theirs := real.Text, simulated.Text
	if shape := generated[real.Name]; shape != nil && ours != theirs && shape.MatchString(ours) && shape.MatchString(theirs) {
		c.paired[ours] = cmp.Or(c.paired[ours], theirs)
		return c.paired[ours] == theirs
	}
	if varying.MatchString(real.Name) && api.Number(ours) >= 0 && api.Number(theirs) >= 0 {
		return (ours == "0") == (theirs == "0") || !strings.HasSuffix(real.Name, "TIME")
	}
	return timestamp.ReplaceAllString(ours, "") == timestamp.ReplaceAllString(theirs, "")
}

func show(node *api.Node) string {
	if node == nil {
		return "absent"
	}
	if len(node.Children) == 0 {
		return fmt.Sprintf("%q", node.Text)
	}
	var members []string
	for _, child := range node.Children {
		members = append(members, child.Name+"="+show(child))
	}
	return "[" + strings.Join(members, " ") + "]"
}
