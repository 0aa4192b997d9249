package logformat

import (
	"regexp"
	"strings"
	"time"
)

var nginx = &dialect{
	server:         "nginx",
	title:          "nginx log_format",
	durationAdvice: "add $request_time to the log_format, in nginx and in format",

	variable: regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{(\w+)\})`),
	token:    nginxToken,
	names: roleNames{
		timeRole:     {"$time_local", "$time_iso8601", "$msec"},
		sizeRole:     {"$bytes_sent", "$body_bytes_sent"},
		statusRole:   {"$status"},
		durationRole: {"$request_time"},
		hostRole:     {"$host", "$http_host", "$server_name"},
		methodRole:   {"$request_method", "$request"},
		// $uri is the path after rewriting, so what the client asked for goes first.
		pathRole: {"$request_uri", "$request", "$uri", "$document_uri"},
		clientRole: {
			"$remote_addr", "$http_x_real_ip", "$http_cf_connecting_ip", "$proxy_protocol_addr",
			"$http_x_forwarded_for", "$proxy_add_x_forwarded_for", "$realip_remote_addr",
		},
		forwardedRole: {
			"$http_x_forwarded_for", "$proxy_add_x_forwarded_for", "$http_forwarded",
			"$http_x_real_ip", "$http_cf_connecting_ip", "$http_true_client_ip", "$proxy_protocol_addr",
		},
		agentRole:   {"$http_user_agent"},
		refererRole: {"$http_referer"},
	},
	units: map[string]time.Duration{"$request_time": time.Second},
	forms: map[string]form{"$request": requestLine},
}

func nginxToken(match []string) token {
	t := token{name: "$" + strings.ToLower(match[1]+match[2])}
	if t.name == "$date_gmt" || t.name == "$date_local" {
		t.time = &timeVariable{layout: parseTimeLayout("%A, %d-%b-%Y %T %Z")}
	}
	return t
}

// These are the formats of nginx's packages, and of Kubernetes' ingress-nginx.
const (
	nginxCombined = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent ` +
		`"$http_referer" "$http_user_agent"`
	nginxMainLayout = nginxCombined + ` "$http_x_forwarded_for"`
	nginxIngress    = nginxCombined + ` $request_length $request_time [$proxy_upstream_name] ` +
		`[$proxy_alternative_upstream_name] $upstream_addr $upstream_response_length $upstream_response_time ` +
		`$upstream_status $req_id`
)

const proxyManagerRequest = `$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] ` +
	`[Length $body_bytes_sent] [Gzip $gzip_ratio] `

// proxyManagerLayouts are the formats of Nginx Proxy Manager.
var proxyManagerLayouts = []string{
	`[$time_local] $upstream_cache_status $upstream_status ` + proxyManagerRequest +
		`[Sent-to $server] "$http_user_agent" "$http_referer"`,
	`[$time_local] ` + proxyManagerRequest + `"$http_user_agent" "$http_referer"`,
}
