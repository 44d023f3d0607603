package object

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

const (
	clusters model.Address = "clusters"

	defaultCluster = "0"
	// noCluster differs from an absent value, which means the default cluster.
	noCluster = "none"
)

// ClusterIDs declares cluster_ids. As in the incumbent's state, the default cluster alone reads as an empty set.
func ClusterIDs() *dialect.Attr {
	return NumberSet("cluster_ids", clusters).Of(IDs.Sampled("100", "0,100"), "The clusters that it belongs to. The default is cluster 0.").
		Absent(defaultCluster).AlsoDefault(noCluster).With(ShownAsUnset(defaultCluster, noCluster))
}

// ShownAsUnset has state show these values as it shows an absent one.
func ShownAsUnset(texts ...string) func(*dialect.Attr) {
	return func(a *dialect.Attr) {
		plain := *a.Codec()
		a.Codec().Encode = func(values []string) cty.Value {
			if slices.Contains(texts, values[0]) {
				values = []string{""}
			}
			return plain.Spell(values)
		}
	}
}

func (r *Reading) ObserveClusters() {
	r.Out.Settings[clusters] = cmp.Or(strings.Join(r.Body.IDs("CLUSTERS"), ","), noCluster)
}

// FirstCluster returns the cluster argument of an allocate call.
func (j *Job) FirstCluster() int {
	first, _, _ := strings.Cut(j.Intent.Get(clusters), ",")
	return api.Number(first)
}

// ChangeClusters returns the stage that takes the step for cluster_ids. member is the object's word in a cluster's calls.
func ChangeClusters(member string) func(*Job) error {
	by := func(j *Job, verb string) func(int) error {
		return func(cluster int) error {
			if cluster < 0 {
				return nil
			}
			return j.Write(j.Context, "cluster."+verb+member, cluster, j.ID)
		}
	}
	return func(j *Job) error { return j.Adjust(clusters, by(j, "add"), by(j, "del")) }
}
