package datacenter

import (
	"context"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
)

const metricServerPath = "/cluster/metrics/server/{id}"

var base64JSON = o.Line.Sampled("eyJhIjoiMSJ9", "eyJhIjoiMiJ9")

func otelHeaders() *dialect.Attr {
	return dialect.String("opentelemetry_headers", "otel-headers").Of(base64JSON, "Further HTTP headers, as a JSON object in Base64.")
}

var metricServer = metricServerWith(otelHeaders().With(o.RevealedSecret))

func metricServerWith(headers *dialect.Attr) *o.Type {
	return &o.Type{
		Noun: "Metric server", Doc: "A server that the nodes send their metrics to. A write tests the connection, unless a Graphite or InfluxDB server is disabled.",
		ID: "{id}", Path: metricServerPath, Create: "POST " + metricServerPath,
		Gone: []string{"does not exist"}, Digest: true, File: "status.cfg", Check: checkMetricServer,
		Adoption: lifecycle.Adoption{Subject: noun.Datacenter, Inputs: func(_ context.Context, s model.Object) []dialect.Input {
			if !strings.HasPrefix(s.Get("influxdbproto"), "http") {
				return nil
			}
			return []dialect.Input{{Address: "token", Secret: true}}
		}},
		Members: dialect.Members{
			dialect.String("name", "id").Of(o.Name, "The server's name.").With(o.Identity),
			dialect.String("type", "type").Of(model.OneOf("graphite", "influxdb", "opentelemetry"), "The protocol. OpenTelemetry needs Proxmox VE 9.").Required().ForceNew(),
			dialect.String("server", "server").Of(o.Host, "The server's name or address.").Required().With(o.Resent),
			dialect.Number("port", "port").Of(o.Port, "The server's port.").Required().With(o.Resent),
			dialect.Bool("disable", "disable").Of(model.Flag, "Stops sending metrics.").Computed().Absent("0"),
			dialect.Number("mtu", "mtu").Of(model.Whole(512, 65536), "The largest UDP packet, in bytes.").Absent("1500"),
			dialect.Number("timeout", "timeout").Of(o.Amount, "How many seconds to wait for a TCP or HTTP connection.").Absent("1"),

			dialect.String("graphite_path", "path").Of(o.Line, "The path that metrics are put under."),
			dialect.String("graphite_proto", "proto").Of(model.OneOf("tcp", "udp"), "The transport to Graphite.").Absent("udp"),

			dialect.String("influx_db_proto", "influxdbproto").Of(model.OneOf("https", "http", "udp"), "The transport to InfluxDB.").Absent("udp"),
			dialect.String("influx_api_path_prefix", "api-path-prefix").Of(o.Line, "What a reverse proxy puts before the API's path."),
			dialect.String("influx_organization", "organization").Of(o.Line, "The organization, over HTTP."),
			dialect.String("influx_bucket", "bucket").Of(o.Line, "The bucket or database, over HTTP."),
			dialect.Number("influx_max_body_size", "max-body-size").Of(positive, "The largest request, in bytes.").Absent("25000000"),
			dialect.Bool("influx_verify", "verify-certificate").Of(model.Flag, "Whether InfluxDB's certificate is verified.").Absent("1"),
			o.OrWriteOnly(dialect.String("influx_token", "token").Of(o.Line, "The access token. It cannot be read, so it is set once after an import.").Secret()),

			dialect.String("opentelemetry_proto", "otel-protocol").Of(model.OneOf("http", "https"), "The transport to the collector.").Absent("https"),
			dialect.String("opentelemetry_path", "otel-path").Of(o.Line.Sampled("/one", "/two"), "The collector's path.").Absent("/v1/metrics"),
			dialect.Number("opentelemetry_timeout", "otel-timeout").Of(model.Whole(1, 10), "How many seconds to wait for the collector.").Absent("5").Samples("2", "3"),
			dialect.Bool("opentelemetry_verify_ssl", "otel-verify-ssl").Of(model.Flag, "Whether the collector's certificate is verified.").Absent("1"),
			dialect.Number("opentelemetry_max_body_size", "otel-max-body-size").Of(model.Whole(1024, model.Unbounded), "The largest request, in bytes.").Absent("10000000"),
			dialect.String("opentelemetry_compression", "otel-compression").Of(model.OneOf("none", "gzip"), "How requests are compressed.").Absent("gzip"),
			dialect.String("opentelemetry_resource_attributes", "otel-resource-attributes").Of(base64JSON, "Further resource attributes, as a JSON object in Base64."),
			headers,
		},
	}
}

// checkMetricServer refuses an attribute that is for another type.
func checkMetricServer(desired *converge.Desired) diag.List {
	stated := desired.Object()
	owners := map[string]string{"graphite": "graphite", "influx": "influxdb", "opentelemetry": "opentelemetry"}
	for _, address := range slices.Sorted(maps.Keys(stated.Settings)) {
		name := diag.PathString(desired.Wants[address].Path)
		prefix, _, _ := strings.Cut(name, "_")
		if owner := owners[prefix]; owner != "" && stated.Get("type") != "" && owner != stated.Get("type") {
			return o.Invalid(name, "It is only for the type "+owner+".")
		} else if stated.Get("type") == "opentelemetry" && (name == "mtu" || name == "timeout") {
			return o.Invalid(name, "It is only for the types graphite and influxdb.")
		}
	}
	return nil
}

func metricServerSource() *o.Source {
	// Here the headers are wanted in clear.
	return metricServerWith(otelHeaders().Sensitive()).Lookup("Reads a metric server.", "type", "server", "port", "disable",
		"opentelemetry_proto", "opentelemetry_path", "opentelemetry_timeout", "opentelemetry_verify_ssl", "opentelemetry_max_body_size",
		"opentelemetry_compression", "opentelemetry_resource_attributes", "opentelemetry_headers")
}
