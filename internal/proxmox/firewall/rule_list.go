package firewall

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"fixpoint/internal/proxmox/api"
)

// remoteRules is a list of rules on the server: a firewall's own, or a security group's.
type remoteRules struct {
	client *api.Client
	path   string
}

func (l remoteRules) read(ctx context.Context) (rules []rule, digest string, err error) {
	var entries []map[string]api.Scalar
	err = l.client.Get(ctx, l.path, nil, &entries)
	for _, entry := range entries {
		r := rule{}
		for option := range ruleOptions {
			r.set(option, string(entry[option]))
		}
		r.set(optionICMP, string(entry[optionICMP]))
		if r["enable"] = "0"; entry["enable"].True() {
			r["enable"] = "1"
		}
		if r["type"] == "group" {
			r["group"] = r["action"]
			delete(r, "type")
			delete(r, "action")
		}
		rules, digest = append(rules, r), string(entry["digest"])
	}
	return rules, digest, err
}

var errRulesMoved = errors.New("someone else changed the rules while they were being edited. Make a new plan")

// change turns the rules that were just read into others.
func (l remoteRules) change(ctx context.Context, current, target []rule) error {
	for _, e := range script(current, target) {
		if err := l.write(ctx, current, e); err != nil {
			return err
		}
		current = after(current, e, e.rule)
	}
	return nil
}

func (l remoteRules) write(ctx context.Context, expected []rule, e edit) error {
	if e.kind == addAtTop {
		return e.rule.wrapError(l.client.Do(ctx, http.MethodPost, l.path, e.rule.wire(), nil))
	}
	// A write names a position, and does not return the next digest. So each is preceded by a look at what is there.
	found, digest, err := l.read(ctx)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(found, expected, func(a, b rule) bool { return a.normalForm().traffic == b.normalForm().traffic }) {
		return errRulesMoved
	}
	method, params, subject := http.MethodPut, url.Values{}, found[e.at]
	switch {
	case e.kind == remove:
		method = http.MethodDelete
	case e.kind == rewrite:
		params, subject = subject.editTo(e.rule), e.rule
	case e.to > e.at:
		// The rule goes before the one that is at moveto now.
		params.Set("moveto", strconv.Itoa(e.to+1))
	default:
		params.Set("moveto", strconv.Itoa(e.to))
	}
	params.Set("digest", digest)
	err = l.client.Do(ctx, method, l.path+"/"+strconv.Itoa(e.at), params, nil)
	if errors.Is(err, api.ErrModified) {
		return errRulesMoved
	}
	return subject.wrapError(err)
}

func (r rule) wrapError(err error) error {
	if err != nil {
		return fmt.Errorf("the rule %q: %w", r, err)
	}
	return nil
}
