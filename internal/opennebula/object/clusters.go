package object

import (
	"cmp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
)

const (
	clusters       = "clusters"
	defaultCluster = "0"
	// noCluster differs from an absent value, which means the default cluster.
	noCluster = "none"
)

// Clusters declares cluster_ids. As in the incumbent's state, the default cluster alone reads as an empty set.
func (f Fields) Clusters() *converge.Attr {
	a := NumberSet("cluster_ids", clusters).Tolerate(noCluster)
	encode := a.Encode
	a.Encode = func(values []string) cty.Value {
		if values[0] == defaultCluster || values[0] == noCluster {
			return converge.Zero(a.Type)
		}
		return encode(values)
	}
	return f.Of(a, converge.Field{Kind: IDs.Sampled("100", "0,100"), Default: defaultCluster, Doc: "The clusters that it belongs to. The default is cluster 0."})
}

// ObserveClusters reads cluster_ids.
func (r *Reading) ObserveClusters() {
	r.Out[clusters] = cmp.Or(strings.Join(r.Body.IDs("CLUSTERS"), ","), noCluster)
}

// FirstCluster returns the cluster argument of an allocate call.
func (j *Job) FirstCluster() int {
	first, _, _ := strings.Cut(j.Intent[clusters], ",")
	return api.Number(first)
}

// ChangeClusters takes the step for cluster_ids. member is the object's word in a cluster's calls.
func (j *Job) ChangeClusters(member string) error {
	by := func(verb string) func(int) error {
		return func(cluster int) error {
			if cluster < 0 {
				return nil
			}
			return j.Write(j.Context, "cluster."+verb+member, cluster, j.ID)
		}
	}
	return j.Adjust(clusters, by("add"), by("del"))
}
