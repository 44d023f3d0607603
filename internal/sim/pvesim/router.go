package pvesim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// routes is the whole API. A family of endpoints lives in its own file and adds one entry here.
var routes = compileRoutes(
	ticketRoutes(), userRoutes(), roleRoutes(),
	clusterRoutes(), optionRoutes(), taskRoutes(), poolRoutes(), haRoutes(), haRuleRoutes(),
	storageRoutes(), transferRoutes(),
	guestRoutes(qemu), vmRoutes(), guestRoutes(lxc), containerRoutes(),
	snapshotRoutes(qemu), snapshotRoutes(lxc), firewallRoutes(),
	realmRoutes(), storageDefinitionRoutes(), nodeSettingsRoutes(),
	backupRoutes(), mappingRoutes(), metricRoutes(), replicationRoutes(), networkRoutes(), sdnRoutes(),
	acmeRoutes(), certificateRoutes(), aptRoutes(), ociRoutes(), hardwareRoutes(),
	realmSyncRoutes(), fabricRoutes(), zfsRoutes(), cephRoutes(),
)

// route is one endpoint.
type route struct {
	at     string // "METHOD /path/{parameter}"; a last "{parameter...}" takes the rest of the path
	params schema // {node} and {vmid} need no entry
	guard  func(*call)
	handle func(*call) any

	since      int  // the first major release that has it
	public     bool // needs no login
	ticketOnly bool
	anyNode    bool // answered by the node that was asked, even if the path names another

	method   string
	segments []string
}

// call is one request on its way through a handler, which runs with the server locked.
type call struct {
	*Server
	doomsTask bool // the task that it starts is to fail
	ctx       context.Context
	user      string    // the user or the full token id
	node      string    // the node that handles the call
	p         props     // the parameters, from the path too
	given     arguments // the same as they arrived, for those that may be lists
	upload    *fileContent
	started   []*task
	beside    object // what the answer holds beside its data
}

// object is a JSON object in an answer. Which keys it has, and their types, vary from call to call.
type object = map[string]any

func compileRoutes(families ...[]route) []route {
	all := slices.Concat(families...)
	for i := range all {
		r := &all[i]
		method, path, _ := strings.Cut(r.at, " ")
		r.method, r.segments = method, splitPath(path)
		inPath := schema{}
		if slices.Contains(r.segments, "{node}") {
			inPath["node"] = nodeName
		}
		if slices.Contains(r.segments, "{vmid}") {
			inPath["vmid"] = guestID
		}
		r.params = inPath.with(r.params)
	}
	return all
}

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func (s *Server) findRoute(method, path string) (*route, props) {
	segments := splitPath(path)
	for i := range routes {
		if r := &routes[i]; r.method == method && r.since <= s.version() {
			if inPath, ok := r.match(segments); ok {
				return r, inPath
			}
		}
	}
	return nil, nil
}

func (r *route) match(segments []string) (props, bool) {
	last := len(r.segments) - 1
	if len(segments) > len(r.segments) && strings.HasSuffix(r.segments[last], "...}") {
		segments = append(segments[:last:last], strings.Join(segments[last:], "/"))
	}
	if !slices.EqualFunc(r.segments, segments, func(want, got string) bool {
		return want == got || want[0] == '{' && !strings.ContainsAny(got, " \t\r\n")
	}) {
		return nil, false
	}
	inPath := props{}
	for i, want := range r.segments {
		if want[0] == '{' {
			inPath[strings.Trim(want, "{.}")] = segments[i]
		}
	}
	return inPath, true
}

// dispatch keeps the server's order: the path, the permissions, the way to the node, and only then the parameters.
func (c *call) dispatch(method, path string, given arguments) (data json.RawMessage, failure *apiError) {
	if err := c.log.note(c.version(), method, path, given); err != nil {
		return nil, proxyError(http.StatusInternalServerError, RequestLogVariable+": "+err.Error())
	}
	r, inPath := c.findRoute(method, path)
	if r == nil {
		return nil, &apiError{status: http.StatusNotImplemented, message: fmt.Sprintf("Method '%s %s' not implemented", method, path)}
	}
	failure = try(func() {
		given = maps.Clone(given)
		for key, value := range inPath {
			if twin, ok := given[key]; ok && !slices.Equal(twin.values, []string{value}) {
				dieParam(key, "duplicate parameter (already defined in URI) with conflicting values!")
			}
			given[key] = argument{values: []string{value}}
		}
		c.p, c.given = given.joined(), given
		if r.ticketOnly && strings.Contains(c.user, "!") {
			dieForbidden(fmt.Sprintf("URI '%s' not available with API token, need proper ticket.\n", path))
		}
		if r.guard != nil {
			r.guard(c)
		}
		c.node = c.entryNode().name
		if name, ok := inPath["node"]; ok && !r.anyNode && name != "localhost" {
			c.node = c.reach(name)
		}
		c.awaitWorker(method, path)
		dieParams(r.params.checkArguments(given, c.version()))
		for key, value := range given {
			if r.params[key].isArray {
				c.p[key] = strings.Join(value.values, arraySeparator)
			}
		}
		data = encode(r.handle(c))
	})
	return data, failure
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// action adapts a handler whose answer is null.
func action(handle func(*call)) func(*call) any {
	return func(c *call) any {
		handle(c)
		return nil
	}
}

func (c *call) vmid() int { return c.p.int("vmid") }

// index is the answer of a directory path.
func index(key, names string) []object {
	var entries []object
	for name := range strings.FieldsSeq(names) {
		entries = append(entries, object{key: name})
	}
	return entries
}
