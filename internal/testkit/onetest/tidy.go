package onetest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"fixpoint/internal/opennebula/api"
)

// The pools, each before those that its objects hold on to. Owners go last, so that nothing is left without one.
var (
	ownedPools     = strings.Fields("marketapp market vrouter vm template vmgroup image vn secgroup")
	ownerlessPools = strings.Fields("vdc host datastore cluster user group")
)

// Tidy deletes the objects whose owner's name has the prefix, and those without an owner whose own name has it.
func Tidy(login api.Login, prefix string) error {
	if prefix == "" {
		return errors.New("every name starts with the empty prefix")
	}
	d := connect(login)
	const everybodys, anyID, notDone = -2, -1, -1
	const services, serviceTemplates = 100, 101
	for _, documents := range []int{services, serviceTemplates} {
		if err := d.empty("document", "UNAME", prefix, everybodys, anyID, anyID, documents); err != nil {
			return err
		}
	}
	for _, pool := range ownedPools {
		if err := d.empty(pool, "UNAME", prefix, everybodys, anyID, anyID, notDone); err != nil {
			return err
		}
	}
	for _, pool := range ownerlessPools {
		if err := d.empty(pool, "NAME", prefix); err != nil {
			return err
		}
	}
	return nil
}

// empty deletes until the listing has none of ours, since a driver may still be at work on an object or its user.
func (d daemon) empty(pool, key, prefix string, filter ...any) error {
	if pool == "vn" {
		matching.RLock()
		defer matching.RUnlock()
	}
	var refusal error
	for began := time.Now(); time.Since(began) < patience; time.Sleep(10*time.Millisecond + time.Since(began)/5) {
		listing, err := d.read(pool+"pool.info", filter...)
		if err != nil {
			return fmt.Errorf("tidying up: %w", err)
		}
		left := false
		for _, body := range listing.Elements() {
			if strings.HasPrefix(body.Get(key), prefix) {
				left, refusal = true, d.remove(pool, body)
			}
		}
		if !left {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("tidying up: the %s pool still has objects of %s*", pool, prefix), refusal)
}

func (d daemon) remove(pool string, body *api.Node) (err error) {
	id := body.Int("ID")
	attempt := func(verb string, args ...any) {
		_, refusal := d.do(pool+"."+verb, append([]any{id}, args...)...)
		err = errors.Join(err, refusal)
	}
	if body.Child("LOCK") != nil {
		attempt("unlock")
	}
	if body.Get("PARENT_NETWORK_ID") == "" {
		for _, addresses := range body.Child("AR_POOL").Elements() {
			const evenWithHolds = true
			attempt("rm_ar", addresses.Int("AR_ID"), evenWithHolds)
		}
	}
	const deleteOperation, cleaningUp = 3, 23
	if pool != "vm" {
		attempt("delete")
	} else if body.Int("LCM_STATE") != cleaningUp {
		attempt("recover", deleteOperation)
	}
	return err
}
