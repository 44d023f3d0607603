package pvesim

const metricsLock = "file-status_cfg"

var (
	metricSettings = each("api-path-prefix bucket organization token", text).with(
		each("otel-headers otel-resource-attributes", text.upTo(1024).only(9)),
		schema{
			"server": hostAddress.required(), "port": integerIn(1, 65536).required(), "disable": boolean, "mtu": integerIn(512, 65536),
			"timeout": natural, "proto": enum("udp tcp"), "path": shaped(`(`+dnsLabelPattern+`\.)*`+dnsLabelPattern, "value does not look like a valid graphite path"),
			"influxdbproto": enum("udp http https"), "max-body-size": integerIn(1, unbounded), "verify-certificate": boolean,
			"otel-compression": enum("none gzip").only(9), "otel-max-body-size": integerIn(1024, unbounded).only(9), "otel-path": text.only(9),
			"otel-protocol": enum("http https").only(9), "otel-timeout": integerIn(1, 10).only(9), "otel-verify-ssl": boolean.only(9),
		})
	metricKinds = map[string]sectionKind{
		"graphite": {required: "server", optional: "port disable mtu proto timeout path"},
		"influxdb": {required: "server port", optional: "disable mtu organization bucket token influxdbproto timeout max-body-size api-path-prefix verify-certificate"},
		"opentelemetry": {required: "server", optional: "port disable otel-protocol otel-path otel-timeout otel-headers otel-verify-ssl " +
			"otel-max-body-size otel-resource-attributes otel-compression"},
	}
)

func metricRoutes() []route {
	const at = " /cluster/metrics/server"
	reader, writer, one := perm("/", "Sys.Audit"), perm("/", "Sys.Modify"), schema{"id": configID}
	locked := func(change func(*call)) func(*call) any {
		return action(func(c *call) { c.underFlatLock(metricsLock, "", func() { change(c) }) })
	}
	return []route{
		{at: "GET" + at, guard: reader, handle: listMetricServers},
		{at: "GET" + at + "/{id}", params: one, guard: reader, handle: readMetricServer},
		{at: "POST" + at + "/{id}", params: one.with(metricSettings, schema{"type": enum("graphite influxdb").since9("opentelemetry").required()}),
			guard: writer, handle: locked(createMetricServer)},
		{at: "PUT" + at + "/{id}", params: one.with(metricSettings, revision), guard: writer, handle: locked(updateMetricServer)},
		{at: "DELETE" + at + "/{id}", params: one, guard: writer, handle: locked(deleteMetricServer)},
	}
}

func listMetricServers(c *call) any {
	entries := []object{}
	for _, id := range sortedKeys(c.metricServers) {
		entries = append(entries, metricSettings.object(props{"id": id, "disable": "0"}.with(c.metricServers[id].pick("type server port disable"))))
	}
	return entries
}

func readMetricServer(c *call) any {
	if c.metricServers[c.p["id"]] == nil {
		die("status server entry '%s' does not exist", c.p["id"])
	}
	return metricSettings.object(c.metricServers[c.p["id"]])
}

func createMetricServer(c *call) {
	if c.metricServers[c.p["id"]] != nil {
		die("Metric server '%s' already exists", c.p["id"])
	}
	metricKinds[c.p["type"]].checkNew(c.settings(metricSettings))
	c.storeMetricServer(c.settings(metricSettings).with(c.p.pick("type")))
}

func updateMetricServer(c *call) {
	checkDigest(c.p["digest"], c.metricServers.digest())
	server := c.metricServers[c.p["id"]]
	if server == nil {
		die("no such server '%s'", c.p["id"])
	}
	c.storeMetricServer(metricKinds[server["type"]].changed(server, c.settings(metricSettings), c.p["delete"]))
}

func (c *call) storeMetricServer(server props) {
	switch refusal := refusedConnection(server["server"], server.int("port")); {
	case refusal == "":
	case server["type"] == "opentelemetry":
		die("Connection test failed: %s at /usr/share/perl5/PVE/Status/OpenTelemetry.pm line 707.", refusal)
	case !server.on("disable") && (server["proto"] == "tcp" || oneOf(server["influxdbproto"], "http https")):
		die("%s", refusal)
	}
	c.metricServers[c.p["id"]] = metricSettings.reread(server.without("token"))
}

func deleteMetricServer(c *call) {
	if c.metricServers[c.p["id"]] == nil {
		die("cannot lookup undefined type! at /usr/share/perl5/PVE/API2/Cluster/MetricServer.pm line 295.")
	}
	delete(c.metricServers, c.p["id"])
}
