package logformat

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	envoyStart = `[%START_TIME%] "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%" ` +
		`%RESPONSE_CODE% %RESPONSE_FLAGS% `
	envoyEnd = `%BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% ` +
		`"%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%"`
	istioEnd = `"%UPSTREAM_TRANSPORT_FAILURE_REASON%" ` + envoyEnd + ` %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% ` +
		`%DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME% %ROUTE_NAME%`
)

// envoyLayouts are the defaults of Istio, of its older releases, and of Envoy.
var envoyLayouts = []string{
	envoyStart + `%RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% ` + istioEnd,
	envoyStart + `"%DYNAMIC_METADATA(istio.mixer:status)%" ` + istioEnd,
	envoyStart + envoyEnd, // last, since Istio's dashes fit its numbers
}

var envoyNames = roleNames{
	timeRole:   {"%EMIT_TIME%", "%START_TIME%"},
	sizeRole:   {"%BYTES_SENT%", "%DOWNSTREAM_WIRE_BYTES_SENT%"},
	statusRole: {"%RESPONSE_CODE%"},
	durationRole: {
		"%DURATION%", "%COMMON_DURATION(DS_RX_BEG:DS_TX_END)%", "%COMMON_DURATION(DS_RX_BEG:DS_TX_END:MS)%",
		"%COMMON_DURATION(DS_RX_BEG:DS_TX_END:US)%", "%COMMON_DURATION(DS_RX_BEG:DS_TX_END:NS)%",
	},
	hostRole:   {"%REQ(:AUTHORITY)%", "%REQ(X-ENVOY-ORIGINAL-HOST?:AUTHORITY)%", "%REQ(HOST)%"},
	methodRole: {"%REQ(:METHOD)%"},
	pathRole: {
		"%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%", "%REQ_WITHOUT_QUERY(X-ENVOY-ORIGINAL-PATH?:PATH)%",
		"%REQ(:PATH)%", "%REQ_WITHOUT_QUERY(:PATH)%", "%PATH%",
	},
	clientRole: {
		"%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%", "%DOWNSTREAM_REMOTE_ADDRESS%", "%REQ(X-FORWARDED-FOR)%",
		"%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%", "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS%",
	},
	forwardedRole: {"%REQ(X-FORWARDED-FOR)%", "%REQ(FORWARDED)%", "%REQ(X-REAL-IP)%"},
	agentRole:     {"%REQ(USER-AGENT)%"},
	refererRole:   {"%REQ(REFERER)%"},
}

var envoy = &dialect{
	server:         "Envoy",
	title:          "Envoy format string",
	durationAdvice: "add %DURATION% to the format string, in Envoy and in format",

	prepare: func(format string) string { return strings.TrimSuffix(format, `\n`) },
	// An operator may have an argument, and a length to which its value is cut.
	variable: regexp.MustCompile(`(?i)%([A-Z_][A-Z_\d]{3,}|REQ|CEL)(\([^)]*\))?(?::\d+)?%`),
	token:    envoyToken,
	names:    envoyNames,
	units: map[string]time.Duration{
		"%DURATION%":                                time.Millisecond,
		"%COMMON_DURATION(DS_RX_BEG:DS_TX_END)%":    time.Millisecond,
		"%COMMON_DURATION(DS_RX_BEG:DS_TX_END:MS)%": time.Millisecond,
		"%COMMON_DURATION(DS_RX_BEG:DS_TX_END:US)%": time.Microsecond,
		"%COMMON_DURATION(DS_RX_BEG:DS_TX_END:NS)%": time.Nanosecond,
	},
	startTimes: []string{"%START_TIME%"},
	rules:      envoyRules,
}

// envoyShortNames has the operators that have two names.
var envoyShortNames = map[string]string{
	"REQUEST_HEADER": "REQ", "RESPONSE_HEADER": "RESP", "RESPONSE_TRAILER": "TRAILER",
	"START_TIME_LOCAL": "START_TIME", "EMIT_TIME_LOCAL": "EMIT_TIME",
}

func envoyToken(match []string) token {
	written := strings.ToUpper(match[1])
	argument := match[2]
	operator, hasShortName := envoyShortNames[written]
	if !hasShortName {
		operator = written
	}

	isTime := operator == "START_TIME" || operator == "EMIT_TIME"
	layout := strings.Trim(argument, "()")
	switch {
	case isTime && layout != "":
		return token{name: match[0], time: &timeVariable{
			layout:  parseTimeLayout(layout),
			isStart: operator == "START_TIME",
			isUTC:   operator == written,
		}}
	case isTime || operator == "PATH": // whose argument says whether the query is kept
		argument = ""
	}
	return token{name: "%" + operator + strings.ToUpper(argument) + "%"}
}

// envoyRules skips the TCP connections that Envoy logs in the same format. They have no status, and
// a dash for the method, the path and the protocol. A request that was given up has only no status.
func envoyRules(v *variables) []rule {
	var ofRequests []string
	for _, name := range slices.Concat(envoyNames[methodRole], envoyNames[pathRole], []string{"%PROTOCOL%"}) {
		if v.has(name) {
			ofRequests = append(ofRequests, name)
		}
	}
	if len(ofRequests) == 0 {
		return nil
	}
	return []rule{{variables: ofRequests, apply: skipEnvoyConnection}}
}

func skipEnvoyConnection(_ *Parser, values [][]byte, e *Entry) error {
	if e.Status != 0 {
		return nil
	}
	for _, value := range values {
		if !isAbsent(value) && string(value) != "null" {
			return nil
		}
	}
	return errConnection
}
