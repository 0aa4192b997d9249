package logformat

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// usualNames are the well-known names of fields in JSON, logfmt and LTSV, in either case, the best
// first. A dot leads into an object, or is a part of a name. A duration's name may end in its unit.
//
// A new name goes at the end of its list, so that it changes nothing for a log that is read already.
var usualNames = roleNames{
	timeRole: words(
		"time ts timestamp @timestamp time_iso8601 time_local msec start_time StartUTC StartLocal",
		"timeUnixNano time_unix_nano",
	),
	sizeRole: words(
		"bytes_sent body_bytes_sent body_bytes DownstreamContentSize size bytes response_size http.response.body.bytes",
		openTelemetry("http.response.size http.response.body.size http.response_content_length"),
		"httpRequest.responseSize bytes_out bytes_written response_bytes resp_bytes resp_size sent_bytes responseSize",
		declaredSize,
	),
	statusRole: words(
		"status response_code DownstreamStatus status_code response_status http.response.status_code",
		openTelemetry("http.response.status_code http.status_code"),
		"httpRequest.status res.statusCode statusCode http_status response.status",
		vagueStatus,
	),
	durationRole: words(
		"request_time:s event.duration:ns duration_ms:ms duration_us:us duration_ns:ns request_time_ms:ms",
		"latency_ms:ms response_time_ms:ms duration latency took",
		openTelemetry("http.server.request.duration:s http.server.duration:ms"),
		"httpRequest.latency reqtime:s reqtime_microsec:us responseTime",
		"duration_s:s duration_sec:s duration_seconds:s elapsed_ms:ms took_ms:ms dur_ms:ms durationMs:ms latencyMs:ms",
		"elapsed dur response_time request_duration service",
	),
	hostRole: words(
		"vhost host request.host RequestHost authority http_host server_name url.domain",
		openTelemetry("server.address http.host net.host.name"),
		":authority req.headers.host req.hostname req.host",
	),
	methodRole: words(
		"method request_method request.method RequestMethod http.request.method request",
		openTelemetry("http.request.method http.method"),
		"httpRequest.requestMethod req.method req",
	),
	pathRole: words(
		"request_uri request.uri RequestPath url.path url.original request uri path request_path url request_url",
		openTelemetry("url.path http.target url.full http.url http.path"),
		"x-envoy-origin-path httpRequest.requestUrl req.url req",
		openTelemetry("http.route"),
	),
	clientRole: slices.Concat(peerNames, forwardedAsClient, laterPeerNames, words("forwardedfor fwd x-forwarded-for")),
	forwardedRole: words(
		"x_forwarded_for http_x_forwarded_for x-forwarded-for forwardedfor forwarded_for xff fwd",
		"request.headers.X-Forwarded-For request_X-Forwarded-For req.headers.x-forwarded-for",
		openTelemetry("http.request.header.x-forwarded-for http.request.header.x_forwarded_for"),
		"proxy_add_x_forwarded_for http_forwarded forwarded request.headers.Forwarded x_real_ip http_x_real_ip",
	),
	agentRole: words(
		"http_user_agent user_agent request.headers.User-Agent request_User-Agent user_agent.original",
		"useragent agent ua",
		openTelemetry("user_agent.original http.user_agent"),
		"user-agent httpRequest.userAgent req.headers.user-agent",
	),
	refererRole: words(
		"http_referer http_referrer referer referrer request.headers.Referer request_Referer http.request.referrer",
		openTelemetry("http.request.header.referer"),
		"httpRequest.referer req.headers.referer",
	),
}

var (
	peerNames = words(
		"request.client_ip client_ip remote_addr request.remote_ip request.remote_addr remote_ip ClientHost ClientAddr",
		"client.ip source.ip downstream_remote_address client",
	)
	// forwardedAsClient give the client of a line with none of peerNames, as the first of their list.
	forwardedAsClient = words("x_forwarded_for http_x_forwarded_for")
	laterPeerNames    = words(
		openTelemetry("client.address http.client_ip network.peer.address net.sock.peer.addr net.peer.ip"),
		"httpRequest.remoteIp req.remoteAddress remoteAddress remoteAddr remoteIp clientIp remote_address",
		"client_addr remote_host remote ip",
	)
)

const (
	// vagueStatus is a status only beside a method, since messages have codes too.
	vagueStatus = "code"
	// declaredSize is a header, which pino-http logs even if no body follows.
	declaredSize = "res.headers.content-length"
)

var (
	// startNames are those of the times that tell when a request began.
	startNames = words("start_time StartUTC StartLocal")
	// messageNames show that a line with no request in it is a message.
	messageNames = words("msg message level severity")
)

func words(lists ...string) []string { return strings.Fields(strings.Join(lists, " ")) }

// openTelemetry spells some attributes in all the usual ways: as they are, inside
// an object of attributes, and with the underscores that Loki makes of their dots.
func openTelemetry(attributes string) string {
	var spellings []string
	for _, name := range words(attributes) {
		spellings = append(spellings, name, "attributes."+name, strings.ReplaceAll(name, ".", "_"))
	}
	return strings.Join(spellings, " ")
}

// A server is known by some fields that only its lines have, and tells what other fields mean.
type server struct {
	signs []string
	// only, if set, is the one syntax in which those are signs.
	only *syntax
	// units has the unit of each duration whose name and value show none.
	units map[string]time.Duration
	// wholeIsOtherUnit is set if a duration with no fraction is in another unit than its usual one.
	wholeIsOtherUnit bool
	stampsStart      bool
	// classify, if set, tells its requests from its other lines.
	classify func(*values, []byte) verdict
}

// servers is in the order in which they are tried.
var servers = []server{
	{ // Traefik
		signs: words("DownstreamStatus DownstreamContentSize"),
		units: map[string]time.Duration{"duration": time.Nanosecond},
	},
	{ // Caddy, whose duration_format makes whole milliseconds or nanoseconds of its seconds
		signs:            words("request.remote_ip request.uri"),
		units:            map[string]time.Duration{"duration": time.Second},
		wholeIsOtherUnit: true,
	},
	{ // Envoy
		signs:       words("response_flags upstream_cluster x-envoy-origin-path"),
		units:       map[string]time.Duration{"duration": time.Millisecond},
		stampsStart: true,
		classify:    classifyEnvoy,
	},
	{ // pino-http and Fastify
		signs:    words("req.method res.statusCode"),
		units:    map[string]time.Duration{"responseTime": time.Millisecond},
		classify: classifyPino,
	},
	{ // Google Cloud, which leaves out a status or a size of 0
		signs:    words("httpRequest.requestMethod httpRequest.requestUrl"),
		classify: func(*values, []byte) verdict { return isRequest },
	},
	{ // Caddy with its request filtered out, and others that log with zap
		signs:            words("ts"),
		only:             jsonSyntax,
		units:            map[string]time.Duration{"duration": time.Second},
		wholeIsOtherUnit: true,
	},
	{ // Envoy with few fields, or some other server, whose time may be the end
		signs:    words("response_code"),
		units:    map[string]time.Duration{"duration": time.Millisecond},
		classify: classifyEnvoy,
	},
	{ // Rails with Lograge
		signs: words("controller"),
		units: map[string]time.Duration{"duration": time.Millisecond},
	},
	{ // Apache, with the label that LTSV has for its %D
		signs:       words("reqtime_microsec"),
		stampsStart: true,
	},
}

// verdict is what a line with labelled fields is.
type verdict uint8

const (
	undecided verdict = iota
	isRequest
	isMessage
	isTCP
)

// classifyEnvoy knows a TCP connection in that it has the status 0, no method and no path.
func classifyEnvoy(v *values, line []byte) verdict {
	hasNoAnswer := v.isBlank(line, slot(statusRole)) || string(v.text(line, slot(statusRole))) == "0"
	if !v.has(slot(statusRole)) || !hasNoAnswer {
		return undecided
	}
	if !v.isBlank(line, slot(methodRole)) || !v.isBlank(line, slot(pathRole)) {
		return undecided
	}
	// In a format with neither, a request whose client has gone has the flag DC.
	hasNeither := !v.has(slot(methodRole)) && !v.has(slot(pathRole))
	if hasNeither && (bytes.Contains(line, []byte("DC")) || bytes.Contains(line, []byte("HTTP/"))) {
		return undecided
	}
	return isTCP
}

// classifyPino knows a request's own line by its response. What the application logs meanwhile has only the request.
func classifyPino(v *values, _ []byte) verdict {
	switch {
	case !v.has(slot(statusRole)):
		return isMessage
	case v.has(slot(durationRole)):
		return isRequest
	}
	return undecided
}
