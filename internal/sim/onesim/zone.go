package onesim

type zone struct{ object }

func (z *zone) write(w *writer, _ *cloud, as view) {
	w.printf("<ZONE><ID>%d</ID><NAME>%s</NAME><STATE>0</STATE>", z.id, z.name)
	z.writeTemplate(w, as)
	w.raw("<SERVER_POOL></SERVER_POOL></ZONE>")
}

func (c *cloud) serveZones() {
	c.zones.serveInfo(c)
	c.zones.serveListing(c)
}
