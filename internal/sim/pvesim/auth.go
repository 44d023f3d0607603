package pvesim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

type ticket struct {
	user, csrf string
	issued     time.Time
}

func ticketRoutes() []route {
	return []route{
		{at: "GET /access/ticket", public: true, handle: action(func(*call) {})},
		{at: "POST /access/ticket", public: true, handle: createTicket, params: schema{
			"username": text.upTo(64).required(), "password": text.required(), "realm": text.upTo(32),
			"otp": text, "new-format": boolean, "tfa-challenge": text,
			"path": text.upTo(64).needs("privs"), "privs": text.upTo(64).needs("path"),
		}},
	}
}

var (
	ticketValue = regexp.MustCompile(`(?:^|\s)PVEAuthCookie[= ]([^;]*)`)
	tokenValue  = regexp.MustCompile(`(?:^|\s)PVEAPIToken[= ]([^;]*)`)
)

func authValue(pattern *regexp.Regexp, header string) string {
	if match := pattern.FindStringSubmatch(header); match != nil {
		return percentDecode(match[1])
	}
	return ""
}

// authenticate returns the user or token that a request speaks for.
func (s *Server) authenticate(r *http.Request) (string, *apiError) {
	defer s.enter()()
	refuse := func(reason string) (string, *apiError) { return "", proxyError(http.StatusUnauthorized, reason) }
	authorization := r.Header.Get("Authorization")
	if value := cmp.Or(authValue(ticketValue, r.Header.Get("Cookie")), authValue(ticketValue, authorization)); value != "" {
		t, valid := s.validTicket(value)
		switch {
		case !valid:
			return refuse("Authentication failed!")
		case r.Method != http.MethodGet && !s.validCSRF(t.user, r.Header.Get("CSRFPreventionToken")):
			return refuse("Permission denied - invalid csrf token")
		}
		return t.user, nil
	}
	credential := authValue(tokenValue, authorization)
	if credential == "" {
		return refuse("No ticket")
	}
	fullID, secret, _ := strings.Cut(credential, "=")
	owner, tokenID, _ := strings.Cut(fullID, "!")
	if s.isActive(owner) {
		if t := s.access.users[owner].tokens[tokenID]; t != nil && t.secret == secret && !s.hasExpired(t.details) {
			return fullID, nil
		}
	}
	return refuse("Authentication failed!")
}

func (s *Server) validTicket(value string) (ticket, bool) {
	t, known := s.access.tickets[value]
	return t, known && s.now().Sub(t.issued) < s.options.TicketLifetime && s.isActive(t.user)
}

// validCSRF accepts the token of any live ticket of the user: the real one is bound to the name, not to the ticket.
func (s *Server) validCSRF(name, csrf string) bool {
	for value, t := range s.access.tickets {
		if t.user == name && t.csrf == csrf {
			_, valid := s.validTicket(value)
			return valid
		}
	}
	return false
}

func (s *Server) isActive(name string) bool {
	u := s.access.users[name]
	return u != nil && u.details.on("enable") && !s.hasExpired(u.details)
}

func (s *Server) hasExpired(details props) bool {
	return details.on("expire") && int64(details.int("expire")) < s.now().Unix()
}

func createTicket(c *call) any {
	name, password := c.p["username"], c.p["password"]
	if c.p.has("realm") && !strings.Contains(name, "@") {
		name += "@" + c.p["realm"]
	}
	old, renews := c.validTicket(password)
	accepted := c.isActive(name) && !c.p.has("tfa-challenge") &&
		(renews && old.user == name || password != "" && c.access.users[name].password == password)
	c.user = name
	for _, privilege := range splitList(c.p["privs"]) {
		accepted = accepted && c.can(c.p["path"], privilege)
	}
	if !accepted {
		panic(&apiError{status: http.StatusUnauthorized, message: "authentication failure\n"})
	}
	if c.p.has("path") {
		return object{"username": name}
	}
	issued := c.now()
	value := fmt.Sprintf("PVE:%s:%08X::%s+/==", name, issued.Unix(), rand.Text())
	t := ticket{user: name, csrf: fmt.Sprintf("%08X:%s", issued.Unix(), rand.Text()), issued: issued}
	c.access.tickets[value] = t
	answer := object{"username": name, "ticket": value, "CSRFPreventionToken": t.csrf, "cap": c.capabilities()}
	if c.can("/", "Sys.Audit") {
		answer["clustername"] = clusterName
	}
	return answer
}

// capabilities tell the web interface which of its areas to show.
func (c *call) capabilities() map[string]map[string]int {
	areas := map[string]map[string]int{}
	for area, scope := range map[string]struct{ path, prefixes string }{
		"vms": {"/vms", "VM Permissions"}, "access": {"/access", "User Group Permissions"},
		"storage": {"/storage", "Datastore Permissions"}, "nodes": {"/nodes", "Sys Permissions"},
		"sdn": {"/sdn", "SDN Permissions"}, "dc": {"/", "Sys SDN"}, "mapping": {"/mapping", "Mapping Permissions"},
	} {
		areas[area] = map[string]int{}
		for privilege := range c.privileges(c.user, scope.path) {
			if prefix, _, _ := strings.Cut(privilege, "."); oneOf(prefix, scope.prefixes) {
				areas[area][privilege] = 1
			}
		}
	}
	return areas
}
