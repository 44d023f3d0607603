package onesim

// A cluster's members are the hosts, datastores and networks that list it.
type cluster struct{ object }

func newCluster(o object) *cluster {
	o.attrs.set("RESERVED_CPU", "")
	o.attrs.set("RESERVED_MEM", "")
	return &cluster{o}
}

func (p *pool[T]) inCluster(id int) idSet {
	members := idSet{}
	for member, item := range p.items {
		if item.base().clusters[id] {
			members[member] = true
		}
	}
	return members
}

func (k *cluster) write(w *writer, c *cloud, as view) {
	w.printf("<CLUSTER><ID>%d</ID><NAME>%s</NAME>", k.id, k.name)
	w.ids("HOSTS", c.hosts.inCluster(k.id))
	w.ids("DATASTORES", c.datastores.inCluster(k.id))
	w.ids("VNETS", c.networks.inCluster(k.id))
	k.writeTemplate(w, as)
	w.raw("</CLUSTER>")
}

// clusterFor resolves the cluster argument of an allocation, where -1 is the default cluster.
func (r *request) clusterFor(position int) (idSet, error) {
	id := r.int(position)
	if id == -1 {
		return idSet{0: true}, nil
	}
	_, err := r.clusters.fetch(r, id, opAdmin)
	return idSet{id: true}, err
}

func (c *cloud) serveClusters() {
	p := c.clusters
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveUpdate(c, func(*cluster, template) error {
		c.retryPlacement()
		return nil
	})
	c.write("cluster.allocate", "s", func(r *request) (int, error) {
		o, err := p.draft(r, r.text(0), template{})
		if err != nil {
			return 0, recode(err, CodeAllocate, "Error allocating a new cluster. ")
		}
		p.put(newCluster(o))
		return o.id, nil
	})
	p.serveDelete(c, opAdmin, func(_ *request, k *cluster) error {
		if k.id < firstCustomID {
			return refused("System Clusters (ID < 100) cannot be deleted.")
		}
		names := []string{"hosts", "datastores", "vnets"}
		for i, members := range []idSet{c.hosts.inCluster(k.id), c.datastores.inCluster(k.id), c.networks.inCluster(k.id)} {
			if len(members) > 0 {
				return refused("Cluster %d is not empty, it contains %d %s.", k.id, len(members), names[i])
			}
		}
		return nil
	})
	p.serve(c, "addhost", "ii", opAdmin, func(r *request, k *cluster) error { return r.moveHost(k.id) })
	p.serve(c, "delhost", "ii", opAdmin, func(r *request, _ *cluster) error { return r.moveHost(0) })
	serveMembership(c, "datastore", c.datastores)
	serveMembership(c, "vnet", c.networks)
}

func (r *request) moveHost(clusterID int) error {
	h, err := r.hosts.fetch(r, r.int(1), opAdmin)
	if err != nil {
		return err
	}
	h.clusters = idSet{clusterID: true}
	for id := range h.vms {
		r.vms.items[id].last().clusterID = clusterID
	}
	r.retryPlacement()
	return nil
}

func serveMembership[T entity](c *cloud, noun string, members *pool[T]) {
	for verb, add := range map[string]bool{"add": true, "del": false} {
		c.clusters.serve(c, verb+noun, "ii", opAdmin, func(r *request, k *cluster) error {
			member, err := members.fetch(r, r.int(1), opAdmin)
			if err != nil {
				return err
			}
			if clusters := member.base().clusters; add {
				clusters[k.id] = true
			} else {
				delete(clusters, k.id)
			}
			c.retryPlacement()
			return nil
		})
	}
}
