package logformat

import (
	"bytes"
	"regexp"
	"strings"
	"time"
)

// AWS has no format strings, so the variables here are the names that its manuals give to the columns.
var awsVariable = regexp.MustCompile(`[\w:]+`)

func awsToken(match []string) token {
	return token{name: strings.ToLower(match[0])}
}

const classicColumns = `time elb client:port target:port request_processing_time target_processing_time ` +
	`response_processing_time elb_status_code target_status_code received_bytes sent_bytes "request" "user_agent" ` +
	`ssl_cipher ssl_protocol`

// loadBalancerLayouts are those of an application load balancer, and of a classic one.
var loadBalancerLayouts = []string{
	`type ` + classicColumns + ` target_group_arn "trace_id" "domain_name" "chosen_cert_arn" matched_rule_priority ` +
		`request_creation_time "actions_executed" "redirect_url" "error_reason" "target:port_list" ` +
		`"target_status_code_list" "classification" "classification_reason"`,
	classicColumns,
}

var loadBalancer = &dialect{
	variable: awsVariable,
	token:    awsToken,
	names: roleNames{
		timeRole:   {"time"},
		sizeRole:   {"sent_bytes"},
		statusRole: {"elb_status_code"},
		hostRole:   {"request"}, // which has the whole URL
		methodRole: {"request"},
		pathRole:   {"request"},
		clientRole: {"client:port"},
		agentRole:  {"user_agent"},
	},
	forms: map[string]form{"request": requestLine, "client:port": addressAndPort},
	rules: loadBalancerRules,
}

func loadBalancerRules(v *variables) []rule {
	times := []string{"request_processing_time", "target_processing_time", "response_processing_time"}
	rules := []rule{{variables: times, givesDuration: true, apply: addProcessingTimes}}
	if v.has("request_creation_time") {
		return append(rules, rule{variables: []string{"target:port", "request_creation_time"}, apply: timeFailure})
	}
	return append(rules, rule{apply: stampIsStart}) // as a classic one's is
}

// addProcessingTimes gives no duration if any of them is -1.
func addProcessingTimes(_ *Parser, values [][]byte, e *Entry) error {
	sum := int64(0)
	for _, value := range values {
		nanos := wholeDuration(value, time.Second)
		if nanos < 0 {
			return nil
		}
		sum += nanos
	}
	e.Nanos = sum
	return nil
}

// timeFailure is for a request whose target timed out or broke off, so that a processing time is -1.
// It lasted from its creation to its stamp. One that had no target has no duration.
func timeFailure(p *Parser, values [][]byte, e *Entry) error {
	if e.Nanos >= 0 || isAbsent(values[0]) {
		return nil
	}
	created, length := p.clock.readDate(values[1])
	elapsed := int64(e.stamp - created)
	if length > 0 && 0 <= elapsed && elapsed <= longestDuration.Microseconds() {
		e.Nanos = elapsed * int64(time.Microsecond)
	}
	return nil
}

func stampIsStart(_ *Parser, _ [][]byte, e *Entry) error {
	e.nanosAfterStamp = e.Nanos
	return nil
}

const (
	s3Start = `bucket_owner bucket [time] remote_ip requester request_id operation key `
	s3End   = ` http_status error_code bytes_sent object_size total_time turn_around_time "referer" "user_agent" ` +
		`version_id host_id signature_version cipher_suite authentication_type host_header tls_version`
)

// s3Layouts are for a request, and for what a bucket does by itself or as a part of another request.
var s3Layouts = []string{
	s3Start + `"request_uri"` + s3End,
	s3Start + `- http_status error_code bytes_sent`,
}

var s3 = &dialect{
	variable: awsVariable,
	token:    awsToken,
	names: roleNames{
		timeRole:     {"time"},
		sizeRole:     {"bytes_sent"},
		statusRole:   {"http_status"},
		durationRole: {"total_time"},
		hostRole:     {"bucket"},
		methodRole:   {"request_uri"},
		pathRole:     {"request_uri"},
		clientRole:   {"remote_ip"},
		agentRole:    {"user_agent"},
		refererRole:  {"referer"},
	},
	units:      map[string]time.Duration{"total_time": time.Millisecond},
	forms:      map[string]form{"request_uri": requestLine},
	startTimes: []string{"time"},
	rules: func(*variables) []rule {
		return []rule{{variables: []string{"operation", "request_uri"}, apply: checkS3Request}}
	},
}

func checkS3Request(_ *Parser, values [][]byte, _ *Entry) error {
	switch {
	case !isS3Operation(values[0]):
		return errTemplate
	case isAbsent(values[1]):
		return ErrNoRequest
	}
	return nil
}

// hasS3Operation reports whether the text between a line's time and its request is a bucket's.
func hasS3Operation(text []byte) bool {
	for range 4 { // nothing, the address, the requester and the request's id
		text = afterWord(text)
	}
	return isS3Operation(firstWord(text))
}

// isS3Operation knows words such as REST.GET.OBJECT.
func isS3Operation(word []byte) bool {
	api, _, _ := bytes.Cut(word, []byte("."))
	switch string(api) {
	case "REST", "WEBSITE", "SOAP", "BATCH", "S3":
		return len(api) < len(word)
	}
	return false
}
