package logformat

import (
	"regexp"
	"strings"
	"time"
)

// A dialect is how one server writes format strings.
type dialect struct {
	title, advice string
	variable      *regexp.Regexp
	// token names the variable in a match. It returns any text that the server puts around its value.
	token    func(match []string) (before, name, after string)
	meanings map[string]meaning
	// examples names, for each role, variables to suggest.
	examples [roles]string
}

// meaning is what a variable holds. Of two with one role, the higher rank is read.
type meaning struct {
	role role
	rank int
	unit time.Duration
	// request marks "GET /a HTTP/1.1", which has the path as well as the method.
	request bool
}

var nginx = &dialect{
	title: "nginx log_format", advice: "add $request_time to the log_format, in nginx and in format",
	variable: regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{(\w+)\})`),
	token:    func(m []string) (_, name, _ string) { return "", "$" + strings.ToLower(m[1]+m[2]), "" },
	meanings: map[string]meaning{
		"$msec": {role: timeRole, rank: 1}, "$time_local": {role: timeRole, rank: 2}, "$time_iso8601": {role: timeRole, rank: 2},
		"$body_bytes_sent": {role: sizeRole, rank: 1}, "$bytes_sent": {role: sizeRole, rank: 2},
		"$status":       {role: statusRole, rank: 1},
		"$request_time": {role: durationRole, rank: 1, unit: time.Second},
		"$server_name":  {role: hostRole, rank: 1}, "$http_host": {role: hostRole, rank: 2}, "$host": {role: hostRole, rank: 3},
		"$request": {role: methodRole, rank: 2, request: true}, "$request_method": {role: methodRole, rank: 3},
		// $uri is the path after rewriting, so what the client asked for goes first.
		"$uri": {role: pathRole, rank: 1}, "$document_uri": {role: pathRole, rank: 1}, "$request_uri": {role: pathRole, rank: 3},
		"$http_x_forwarded_for": {role: clientRole, rank: 1}, "$proxy_add_x_forwarded_for": {role: clientRole, rank: 1},
		"$http_x_real_ip": {role: clientRole, rank: 2}, "$http_cf_connecting_ip": {role: clientRole, rank: 2},
		"$proxy_protocol_addr": {role: clientRole, rank: 2}, "$remote_addr": {role: clientRole, rank: 3},
		"$http_user_agent": {role: agentRole, rank: 1}, "$http_referer": {role: refererRole, rank: 1},
	},
	examples: [roles]string{statusRole: "$status", hostRole: "$host", methodRole: "$request or $request_method", pathRole: "$request or $request_uri"},
}

var knownTime = regexp.MustCompile(`^(begin:|end:)?([mu]?sec|%s|(%d/%b/%Y|%Y-%m-%d|%F)[:T ](%T|%H:%M:%S)( ?%z|Z)?)$`)

var apache = &dialect{
	title: "Apache LogFormat", advice: "add %D to the LogFormat, in Apache and in format",
	// A time may be written in parts: the date, a fraction and the zone.
	variable: regexp.MustCompile(`%%|\$\{\w+\}|%\{([^}]*)\}t(?:\.%\{(?:begin:|end:)?[mu]sec_frac\}t)?(?: ?%\{%z\}t|Z)?|%[!\d,<]*(>?)(\{[^}]*\})?(\^..|[A-Za-z])`),
	token: func(m []string) (before, name, after string) {
		switch {
		case m[0] == "%%":
			return "%", "", ""
		case m[0][0] == '$':
			return "", m[0], ""
		case m[0] == "%t":
			return "[", "%t", "]"
		case knownTime.MatchString(m[1]):
			return "", "%t", ""
		case m[4] == "s":
			return "", "%" + m[2] + "s", ""
		}
		return "", "%" + strings.ToLower(m[3]) + m[4] + m[1], ""
	},
	meanings: map[string]meaning{
		"%t": {role: timeRole, rank: 1},
		"%b": {role: sizeRole, rank: 1}, "%B": {role: sizeRole, rank: 1}, "%O": {role: sizeRole, rank: 2},
		"%s": {role: statusRole, rank: 1}, "%>s": {role: statusRole, rank: 2},
		"%T": {role: durationRole, rank: 1, unit: time.Second}, "%{s}T": {role: durationRole, rank: 1, unit: time.Second},
		"%{ms}T": {role: durationRole, rank: 2, unit: time.Millisecond},
		"%D":     {role: durationRole, rank: 3, unit: time.Microsecond}, "%{us}T": {role: durationRole, rank: 3, unit: time.Microsecond},
		"%{host}i": {role: hostRole, rank: 1}, "%V": {role: hostRole, rank: 2}, "%v": {role: hostRole, rank: 3},
		"%r": {role: methodRole, rank: 2, request: true}, "%m": {role: methodRole, rank: 3}, "%U": {role: pathRole, rank: 1},
		"%{x-forwarded-for}i": {role: clientRole, rank: 1}, "%{c}a": {role: clientRole, rank: 2},
		"%h": {role: clientRole, rank: 3}, "%a": {role: clientRole, rank: 4},
		"%{user-agent}i": {role: agentRole, rank: 1}, "%{referer}i": {role: refererRole, rank: 1},
	},
	examples: [roles]string{statusRole: "%>s", hostRole: "%v or %{Host}i", methodRole: "%r or %m", pathRole: "%r or %U"},
}

// haproxyUnquoted are the numbers and dates, which the flag Q leaves as they are.
var haproxyUnquoted = regexp.MustCompile(`^(B|U|ST|T\w?|t|tr[gl]?|ms|pid|[abfls]c|rc|rt|[bs]q|[bcfs]p)$`)

var haproxy = &dialect{
	title: "HAProxy log-format", advice: "add %Ta to the log-format, in HAProxy and in format",
	variable: regexp.MustCompile(`%%|\$\{\w+\}|%(?:\([^)]*\))?(\{[^}]*\})?(?:(Ts)\.%ms|([A-Za-z]+)|(\[[^\]]*\]))`),
	token: func(m []string) (before, name, after string) {
		switch name = m[2] + m[3] + m[4]; {
		case m[0] == "%%":
			return "%", "", ""
		case m[0][0] == '$':
			return "", m[0], ""
		case m[4] != "":
			name = strings.NewReplacer("req.fhdr(", "hdr(", "req.hdr(", "hdr(").Replace(strings.ToLower(name))
		}
		if strings.Contains(m[1], "+Q") && !strings.Contains(m[1], "-Q") && !haproxyUnquoted.MatchString(name) && name != "hr" && name != "hs" {
			return `"`, "%" + name, `"`
		}
		return "", "%" + name, ""
	},
	meanings: map[string]meaning{
		"%t": {role: timeRole, rank: 1}, "%tr": {role: timeRole, rank: 2}, "%Ts": {role: timeRole, rank: 3},
		"%T": {role: timeRole, rank: 3}, "%Tl": {role: timeRole, rank: 3}, "%trg": {role: timeRole, rank: 4}, "%trl": {role: timeRole, rank: 4},
		"%B": {role: sizeRole, rank: 1}, "%ST": {role: statusRole, rank: 1},
		"%Tt": {role: durationRole, rank: 1, unit: time.Millisecond}, "%Tu": {role: durationRole, rank: 2, unit: time.Millisecond},
		"%Ta":           {role: durationRole, rank: 3, unit: time.Millisecond},
		"%[ssl_fc_sni]": {role: hostRole, rank: 1}, "%[var(txn.host)]": {role: hostRole, rank: 2}, "%[hdr(host)]": {role: hostRole, rank: 2},
		"%r": {role: methodRole, rank: 2, request: true}, "%HM": {role: methodRole, rank: 3},
		"%HU": {role: pathRole, rank: 3}, "%HP": {role: pathRole, rank: 3}, "%HPO": {role: pathRole, rank: 3},
		"%[src]": {role: clientRole, rank: 1}, "%ci": {role: clientRole, rank: 2},
		"%[hdr(user-agent)]": {role: agentRole, rank: 1}, "%[hdr(referer)]": {role: refererRole, rank: 1},
	},
	examples: [roles]string{statusRole: "%ST", hostRole: "%[var(txn.host)]", methodRole: "%r or %HM", pathRole: "%r or %HP"},
}

// haproxyNames are the plain names of some of HAProxy's variables.
var haproxyNames = map[string][]string{"frontend": {"%f", "%ft"}, "backend": {"%b"}, "server": {"%s"}}

var envoy = &dialect{
	title: "Envoy format string", advice: "add %DURATION% to the format string, in Envoy and in format",
	variable: regexp.MustCompile(`(?i)%([A-Z_]{4,}|REQ)(\([^)]*\))?(?::\d+)?%`),
	token:    func(m []string) (_, name, _ string) { return "", "%" + strings.ToUpper(m[1]+m[2]) + "%", "" },
	meanings: map[string]meaning{
		"%START_TIME%": {role: timeRole, rank: 1}, "%BYTES_SENT%": {role: sizeRole, rank: 1}, "%RESPONSE_CODE%": {role: statusRole, rank: 1},
		"%DURATION%":        {role: durationRole, rank: 1, unit: time.Millisecond},
		"%REQ(:AUTHORITY)%": {role: hostRole, rank: 1}, "%REQ(:METHOD)%": {role: methodRole, rank: 1},
		"%REQ(:PATH)%": {role: pathRole, rank: 1}, "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%": {role: pathRole, rank: 2},
		"%REQ(X-FORWARDED-FOR)%":      {role: clientRole, rank: 1},
		"%DOWNSTREAM_REMOTE_ADDRESS%": {role: clientRole, rank: 2}, "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%": {role: clientRole, rank: 2},
		"%REQ(USER-AGENT)%": {role: agentRole, rank: 1}, "%REQ(REFERER)%": {role: refererRole, rank: 1},
	},
	examples: [roles]string{statusRole: "%RESPONSE_CODE%", hostRole: "%REQ(:AUTHORITY)%", methodRole: "%REQ(:METHOD)%", pathRole: "%REQ(:PATH)%"},
}

// alb has the names that AWS gives to the columns of its load balancers' logs.
var alb = &dialect{
	variable: regexp.MustCompile(`[\w:]+`),
	token:    func(m []string) (_, name, _ string) { return "", strings.ToLower(m[0]), "" },
	meanings: map[string]meaning{
		"time": {role: timeRole, rank: 1}, "sent_bytes": {role: sizeRole, rank: 1}, "elb_status_code": {role: statusRole, rank: 1},
		"request_processing_time": {role: durationRole, rank: 1, unit: time.Second},
		"request":                 {role: methodRole, rank: 1, request: true},
		"client:port":             {role: clientRole, rank: 1}, "user_agent": {role: agentRole, rank: 1},
	},
}

// token is a variable and the literal text after it.
type token struct {
	name    string
	literal string
}

// split returns the format's tokens, of which the first has no variable.
func (d *dialect) split(format string) []token {
	tokens := []token{{}}
	for {
		last := &tokens[len(tokens)-1]
		at := d.variable.FindStringIndex(format)
		if at == nil {
			last.literal += format
			return tokens
		}
		before, name, after := d.token(d.variable.FindStringSubmatch(format[at[0]:]))
		if last.literal += format[:at[0]] + before; name != "" {
			tokens = append(tokens, token{name, after})
		}
		format = format[at[1]:]
	}
}

// knows reports whether a format has a variable that means something in this dialect.
func (d *dialect) knows(format string) bool {
	for _, t := range d.split(format) {
		if d.meanings[t.name].role != ignored {
			return true
		}
	}
	return false
}

// names returns the variables that a user may mean by a field.
func (d *dialect) names(field string) []string {
	if names := haproxyNames[strings.ToLower(field)]; d == haproxy && names != nil {
		return names
	}
	if tokens := d.split(field); len(tokens) == 2 && d.variable.FindString(field) == field {
		return []string{tokens[1].name}
	}
	return nil
}
