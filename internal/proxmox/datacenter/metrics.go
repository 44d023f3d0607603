package datacenter

import (
	"maps"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	o "fixpoint/internal/proxmox/object"
)

const metricServerPath = "/cluster/metrics/server/{id}"

var base64JSON = o.Line.Sampled("eyJhIjoiMSJ9", "eyJhIjoiMiJ9")

func otelHeaders() *o.Field {
	return o.String("opentelemetry_headers", "otel-headers", base64JSON, "Further HTTP headers, as a JSON object in Base64.")
}

var metricServer = metricServerWith(otelHeaders().RevealedSecret())

func metricServerWith(headers *o.Field) *o.Type {
	return &o.Type{
		Noun: "Metric server", Doc: "A server that the nodes send their metrics to. A write tests the connection, unless a Graphite or InfluxDB server is disabled.",
		ID: "{id}", Path: metricServerPath, Create: "POST " + metricServerPath,
		Gone: []string{"does not exist"}, Digest: true, File: "status.cfg", Check: checkMetricServer,
		Members: o.Members{
			o.String("name", "id", o.Name, "The server's name.").Identity(),
			o.String("type", "type", c.OneOf("graphite", "influxdb", "opentelemetry"), "The protocol. OpenTelemetry needs Proxmox VE 9.").Required().Fixed(),
			o.String("server", "server", o.Host, "The server's name or address.").Required().Resent(),
			o.Number("port", "port", o.Port, "The server's port.").Required().Resent(),
			o.Bool("disable", "disable", "Stops sending metrics.").Computed().Absent("0"),
			o.Number("mtu", "mtu", c.Whole(512, 65536), "The largest UDP packet, in bytes.").Absent("1500"),
			o.Number("timeout", "timeout", o.Amount, "How many seconds to wait for a TCP or HTTP connection.").Absent("1"),

			o.String("graphite_path", "path", o.Line, "The path that metrics are put under."),
			o.String("graphite_proto", "proto", c.OneOf("tcp", "udp"), "The transport to Graphite.").Absent("udp"),

			o.String("influx_db_proto", "influxdbproto", c.OneOf("https", "http", "udp"), "The transport to InfluxDB.").Absent("udp"),
			o.String("influx_api_path_prefix", "api-path-prefix", o.Line, "What a reverse proxy puts before the API's path."),
			o.String("influx_organization", "organization", o.Line, "The organization, over HTTP."),
			o.String("influx_bucket", "bucket", o.Line, "The bucket or database, over HTTP."),
			o.Number("influx_max_body_size", "max-body-size", positive, "The largest request, in bytes.").Absent("25000000"),
			o.Bool("influx_verify", "verify-certificate", "Whether InfluxDB's certificate is verified.").Absent("1"),
			o.OrWriteOnly(o.String("influx_token", "token", o.Line, "The access token. It cannot be read, so it is set once after an import.").Secret()),

			o.String("opentelemetry_proto", "otel-protocol", c.OneOf("http", "https"), "The transport to the collector.").Absent("https"),
			o.String("opentelemetry_path", "otel-path", o.Line.Sampled("/one", "/two"), "The collector's path.").Absent("/v1/metrics"),
			o.Number("opentelemetry_timeout", "otel-timeout", c.Whole(1, 10), "How many seconds to wait for the collector.").Absent("5").Samples("2", "3"),
			o.Bool("opentelemetry_verify_ssl", "otel-verify-ssl", "Whether the collector's certificate is verified.").Absent("1"),
			o.Number("opentelemetry_max_body_size", "otel-max-body-size", c.Whole(1024, c.Unbounded), "The largest request, in bytes.").Absent("10000000"),
			o.String("opentelemetry_compression", "otel-compression", c.OneOf("none", "gzip"), "How requests are compressed.").Absent("gzip"),
			o.String("opentelemetry_resource_attributes", "otel-resource-attributes", base64JSON, "Further resource attributes, as a JSON object in Base64."),
			headers,
		},
	}
}

// checkMetricServer refuses an attribute that is for another type.
func checkMetricServer(desired *c.Desired) diag.List {
	stated := desired.Settings()
	owners := map[string]string{"graphite": "graphite", "influx": "influxdb", "opentelemetry": "opentelemetry"}
	for _, address := range slices.Sorted(maps.Keys(stated)) {
		name := diag.PathString(desired.Wants[address].Path)
		prefix, _, _ := strings.Cut(name, "_")
		if owner := owners[prefix]; owner != "" && stated["type"] != "" && owner != stated["type"] {
			return o.Invalid(name, "It is only for the type "+owner+".")
		} else if stated["type"] == "opentelemetry" && (name == "mtu" || name == "timeout") {
			return o.Invalid(name, "It is only for the types graphite and influxdb.")
		}
	}
	return nil
}

func metricServerSource() *o.Source {
	// Here the headers are wanted in clear.
	headers := otelHeaders().With(func(a *c.Attr, _ *c.Field) { a.Sensitive() })
	return metricServerWith(headers).Lookup("Reads a metric server.", "type", "server", "port", "disable",
		"opentelemetry_proto", "opentelemetry_path", "opentelemetry_timeout", "opentelemetry_verify_ssl", "opentelemetry_max_body_size",
		"opentelemetry_compression", "opentelemetry_resource_attributes", "opentelemetry_headers")
}
