package logformat

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// These are the formats of option httplog and option httpslog.
const (
	haproxyHTTP = `%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc ` +
		`%ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r`
	haproxyHTTPS = haproxyHTTP + ` %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/%[ssl_fc_is_resumed] ` +
		`%[ssl_fc_sni]/%sslv/%sslc`
)

var (
	// haproxyVariable matches a %, a variable of the environment, or an item: its name, its flags, and
	// then seconds with their fraction, an alias or a sample.
	haproxyVariable = regexp.MustCompile(`%%|\$\{\w+\}|` +
		`%(?:\([^)]*\))?(\{[^}]*\})?(?:(Ts)\.%ms|([A-Za-z]+)|(\[[^\]]*\]))`)
	haproxyOnly    = regexp.MustCompile(`%\{[+-][QXE]|%\[|%(ci|ST|tr|ft|Ta|Tt|HM|HU|HP)\b`)
	haproxyDefault = regexp.MustCompile(`\$\{?HAPROXY_HTTPS?_LOG_FMT\}?`)
	haproxyFlags   = regexp.MustCompile(`%\{([^}]*)\}o ?`)
	haproxySpaces  = regexp.MustCompile(`(\\? )+`)
	// haproxyUnquoted are the numbers and dates, which the flag Q leaves as they are.
	haproxyUnquoted = regexp.MustCompile(`^(B|U|ST|T\w?|t|tr[gl]?|ms|pid|[abfls]c|rc|rt|[bs]q|[bcfs]p|h[rs])$`)
	// haproxyDate matches a sample of some date, and any converter that gives it a layout.
	haproxyDate = regexp.MustCompile(`^\[(accept_|request_)?date(?:\([^)]*\))?(?:,(?:[mu]s_)?([ul])time\((.*)\))?\]$`)

	// haproxyHeaders gives one name to the samples of a request's header.
	haproxyHeaders = strings.NewReplacer(
		"[req.fhdr(", "[hdr(", "[req.hdr(", "[hdr(", "[req.hdr_ip(", "[hdr(", "[hdr_ip(", "[hdr(",
	)
)

// HAProxy stamps either the request's first byte, or the moment from which it waited for that.
var (
	haproxyRequestTimes = []string{"%trg", "%trl", "%tr"}
	haproxyAcceptTimes  = []string{"%T", "%Tl", "%Ts", "%t"}
)

var haproxy = &dialect{
	server:         "HAProxy",
	title:          "HAProxy log-format",
	durationAdvice: "add %Ta to the log-format, in HAProxy and in format, and do without option logasap",

	recognises: isHAProxyFormat,
	prepare:    prepareHAProxy,
	variable:   haproxyVariable,
	token:      haproxyToken,
	names: roleNames{
		timeRole:     {"%trg", "%trl", "%T", "%Tl", "%Ts", "%tr", "%t"},
		sizeRole:     {"%B"},
		statusRole:   {"%ST"},
		durationRole: {"%Ta", "%Tu"},
		hostRole:     {"%[var(txn.host)]", "%[hdr(host)]", "%[ssl_fc_sni]"},
		methodRole:   {"%HM", "%r"},
		pathRole:     {"%HU", "%HP", "%HPO", "%r"},
		clientRole:   {"%ci", "%[src]"},
		forwardedRole: {
			"%[hdr(x-forwarded-for)]", "%[var(txn.xff)]", "%[var(txn.x_forwarded_for)]", "%[var(txn.forwarded_for)]",
			"%[hdr(x-real-ip)]", "%hr", "%hrl", "%[capture.req.hdr(0)]",
		},
		agentRole:   {"%[hdr(user-agent)]"},
		refererRole: {"%[hdr(referer)]"},
	},
	units: map[string]time.Duration{"%Ta": time.Millisecond, "%Tu": time.Millisecond},
	caveats: map[string]string{
		"%Tt": "%Tt includes the wait for a request on an idle connection, so it is not read as its duration: log %Ta",
	},
	forms: map[string]form{
		"%r": requestLine, "%ft": markedIfTLS, "%hr": capturedHeaders, "%hs": capturedHeaders,
		"%hrl": unnamedHeader, "%[capture.req.hdr(0)]": unnamedHeader,
	},
	startTimes: slices.Concat(haproxyRequestTimes, haproxyAcceptTimes),
	plainNames: map[string][]string{"frontend": {"%f", "%ft"}, "backend": {"%b"}, "server": {"%s"}},
	rules:      haproxyRules,
}

func isHAProxyFormat(f pastedFormat) bool {
	if strings.Contains(f.directive, "log-format") || haproxyDefault.MatchString(f.text) {
		return true
	}
	return haproxyOnly.MatchString(f.text) && !nginx.knows(f.text) && !envoy.knows(f.text)
}

func haproxyToken(match []string) token {
	whole := match[0]
	flags := match[1]
	sample := match[4]
	switch {
	case whole == "%%":
		return token{before: "%"}
	case whole[0] == '$':
		return token{name: whole}
	}

	name := match[2] + match[3] + haproxyHeaders.Replace(strings.ToLower(sample))
	t := token{name: "%" + name, time: haproxyTimeVariable(sample)}
	if strings.Contains(flags, "+Q") && !strings.Contains(flags, "-Q") && !haproxyUnquoted.MatchString(name) {
		t.before = `"`
		t.after = `"`
	}
	return t
}

// haproxyTimeVariable returns nil unless a sample is a date.
func haproxyTimeVariable(sample string) *timeVariable {
	match := haproxyDate.FindStringSubmatch(sample)
	if match == nil {
		return nil
	}
	layout := strings.Trim(match[3], `'"`)
	if layout == "" {
		layout = "%s"
		if strings.Contains(sample, "s)") { // in ms or us
			layout = "%s%f"
		}
	}
	return &timeVariable{layout: parseTimeLayout(layout), isStart: match[1] != "", isUTC: match[2] == "u"}
}

// prepareHAProxy does what HAProxy does to a format: it fills in the default
// one, merges spaces, and gives the flags of %o to the variables after it.
func prepareHAProxy(format string) string {
	format = haproxyDefault.ReplaceAllStringFunc(format, func(name string) string {
		if strings.Contains(name, "HTTPS") {
			return haproxyHTTPS
		}
		return haproxyHTTP
	})
	format = haproxySpaces.ReplaceAllString(format, " ")

	at := haproxyFlags.FindStringSubmatchIndex(format)
	if at == nil {
		return format
	}
	sharedFlags := format[at[2]:at[3]]
	withFlags := func(variable string) string {
		if variable == "%%" || variable[0] == '$' {
			return variable
		}
		ownFlags := haproxyVariable.FindStringSubmatch(variable)[1]
		bare := strings.Replace(variable[1:], ownFlags, "", 1)
		return "%{" + sharedFlags + "," + strings.Trim(ownFlags, "{}") + "}" + bare
	}
	return format[:at[0]] + haproxyVariable.ReplaceAllStringFunc(format[at[1]:], withFlags)
}

// haproxyRules makes use of HAProxy's other timers. Its manual has Tt = Th + Ti + Ta
// and Tq = Th + Ti + TR, where Th is the handshake and Ti the idle time.
func haproxyRules(v *variables) []rule {
	var rules []rule
	if v.has("%Tt") && !v.has("%Ta") && !v.has("%Tu") {
		switch {
		case v.has("%Ti"):
			rules = append(rules, totalWithout([]string{"%Ti", "%Th"}, nil))
		case v.has("%Tq"):
			rules = append(rules, totalWithout([]string{"%Tq"}, []string{"%TR"}))
		}
	}
	if !slices.Contains(haproxyAcceptTimes, v.time) {
		return rules
	}
	switch {
	case v.has("%Tt"):
		rules = append(rules, endsAfter("%Tt"))
	case v.has("%Ta"):
		rules = append(rules, endsAfter("%Ta", "%Ti", "%Th"))
	}
	return rules
}

// totalWithout is the rule that a duration is %Tt less some timers, and plus others that are a part of those.
func totalWithout(less, plus []string) rule {
	apply := func(_ *Parser, values [][]byte, e *Entry) error {
		total := firstWord(values[0])
		wait := values[1 : 1+len(less)]
		nanos := wholeDuration(total, time.Millisecond)
		if wholeDuration(firstWord(wait[0]), time.Millisecond) < 0 { // no request came
			return nil
		}
		nanos += sumOfTimers(values[1+len(less):]) - sumOfTimers(wait)
		e.nanosAfterStamp = nanos
		if startsWith(total, '+') {
			e.Untimed = true
		} else {
			e.Nanos = max(-1, nanos)
		}
		return nil
	}
	return rule{variables: slices.Concat([]string{"%Tt"}, less, plus), givesDuration: true, apply: apply}
}

// endsAfter is the rule that a request ended after the sum of some timers.
func endsAfter(timers ...string) rule {
	apply := func(_ *Parser, values [][]byte, e *Entry) error {
		e.nanosAfterStamp = sumOfTimers(values)
		return nil
	}
	return rule{variables: timers, apply: apply}
}

// sumOfTimers leaves out those that are absent or -1.
func sumOfTimers(values [][]byte) (nanos int64) {
	for _, value := range values {
		nanos += max(0, wholeDuration(firstWord(value), time.Millisecond))
	}
	return nanos
}
