package logformat

import (
	"bytes"
	"slices"
)

const (
	combinedAdvice = "add rt=$request_time to the end of nginx's log_format, or rt=%Dus to Apache's LogFormat; " +
		"if the lines have a duration already, set format to the server's own"
	jsonAdvice = `add "request_time":$request_time to nginx's log_format, or name the field and its unit, as in format = "json duration=NAME:ms"`
)

var aliases = map[string]string{
	"common": "combined", "vhost_combined": "combined", "ingress-nginx": "combined",
	"istio": "envoy", "elb": "alb", "iis": "w3c", "cloudfront": "w3c", "npm": "nginx-proxy-manager",
}

// The servers' default formats, in their own notation where they have one.
const (
	haproxyHTTP = `%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r`

	envoyStart = `[%START_TIME%] "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% `
	envoyEnd   = `%BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" ` +
		`"%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%"`
	istioEnd = `"%UPSTREAM_TRANSPORT_FAILURE_REASON%" ` + envoyEnd +
		` %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME% %ROUTE_NAME%`

	elbStart = `time elb client:port target:port request_processing_time target_processing_time response_processing_time ` +
		`elb_status_code target_status_code received_bytes sent_bytes "request" "user_agent" ssl_cipher ssl_protocol`
	albEnd = ` target_group_arn "trace_id" "domain_name" "chosen_cert_arn" matched_rule_priority request_creation_time "actions_executed" ` +
		`"redirect_url" "error_reason" "target:port_list" "target_status_code_list" "classification" "classification_reason"`

	npmRequest = `$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio] `
	npmEnd     = `"$http_user_agent" "$http_referer"`
)

// builtIn returns the formats that auto tries, in that order.
func builtIn(need *Need) []candidate {
	return []candidate{
		{newCombined(need), "combined", combinedAdvice},
		{usualJSON(need), "json", jsonAdvice},
		{oneOf{haproxy.builtIn(haproxyHTTP, need)}, "haproxy", haproxy.advice},
		{envoyHTTP{oneOf{
			envoy.builtIn(envoyStart+`%RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% `+istioEnd, need),
			envoy.builtIn(envoyStart+`"%DYNAMIC_METADATA(istio.mixer:status)%" `+istioEnd, need),
			envoy.builtIn(envoyStart+envoyEnd, need), // last, since Istio's dashes fit its numbers
		}}, "envoy", envoy.advice},
		{oneOf{alb.builtIn("type "+elbStart+albEnd, need), alb.builtIn(elbStart, need)}, "alb", ""},
		{w3c{}, "w3c", "add the field time-taken to the log"},
		{oneOf{
			nginx.builtIn(`[$time_local] $upstream_cache_status $upstream_status `+npmRequest+`[Sent-to $server] `+npmEnd, need),
			nginx.builtIn(`[$time_local] `+npmRequest+npmEnd, need),
		}, "nginx-proxy-manager", "add $request_time to a log_format of your own in its custom nginx configuration, and set format to that"},
	}
}

// oneOf reads a line by the first template that fits it.
type oneOf []*template

func (o oneOf) read(p *Parser, line []byte, e *Entry) (err error) {
	for _, t := range o {
		if err = t.read(p, line, e); err == nil {
			break
		}
	}
	return err
}

func (o oneOf) has(field string) bool {
	return slices.ContainsFunc(o, func(t *template) bool { return t.has(field) })
}

// envoyHTTP skips the TCP connections that Envoy logs in the same format.
type envoyHTTP struct{ oneOf }

func (f envoyHTTP) read(p *Parser, line []byte, e *Entry) error {
	err := f.oneOf.read(p, line, e)
	if err == nil && e.Status == 0 && bytes.HasPrefix(afterWord(line), []byte(`"- - -"`)) {
		return ErrNoRequest
	}
	return err
}
