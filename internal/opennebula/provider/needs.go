package provider

import (
	"context"
	"time"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/flow"
	"fixpoint/internal/opennebula/market"
	"fixpoint/internal/opennebula/needs"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

// asker adds the needs that only marketplaces and OneFlow can judge. Each judge is silent on those of the others.
func asker(cloud *object.Cloud) preflight.Ask {
	ask := needs.Asker(cloud)
	return func(ctx context.Context, need preflight.Need, since time.Time) (problem string, err error) {
		survey := cloud.Survey(since)
		if problem, err = ask(ctx, need, since); problem != "" || err != nil || !survey.Usable() {
			return problem, err
		}
		if problem, err = market.Judge(ctx, survey, need); problem == "" && err == nil {
			problem, err = flow.Judge(ctx, cloud, survey, need, func(other preflight.Need) (string, error) { return ask(ctx, other, since) })
		}
		if api.IsDenied(err) {
			return "", nil
		}
		return problem, err
	}
}
