package guest

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

func (d *Driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	j := d.newJob(change)
	if isClaim(j.now.Facts[factMark]) {
		j.reserve(string(j.place.ID)) // State has it, so no creation of this run is to take it for abandoned.
	}
	err := j.awaitEarlierWork(ctx)
	switch {
	case err != nil:
		return err
	case j.now.Facts[factClaim] != "":
		return errors.New("it is still being made, and was left as it is. Try again when that task has ended. If it has died: " + j.cleanupAdvice(j.place))
	case flag.Canonical(j.now.Get("protection")) == "1":
		// The server would say so only after the guest has been stopped.
		return errors.New("it is protected, and was left as it is. Switch protection off and apply that first")
	case j.now.Get("power") != Running:
	case j.flag("destroy.stop"):
		err = j.stop(ctx)
	default:
		err = j.shutDown(ctx, "timeout.shutdown")
	}
	if err != nil {
		return err
	}
	params := url.Values{}
	for address, name := range map[model.Address]string{"destroy.purge": "purge", "destroy.unreferenced": "destroy-unreferenced-disks"} {
		params.Set(name, d.Model.Effective(address, j.Intent.Get(address), j.now))
	}
	return j.run(ctx, "timeout.delete", http.MethodDelete, params)
}
