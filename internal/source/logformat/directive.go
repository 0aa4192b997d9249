package logformat

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// directive is what may stand before the quoted strings in a server's config.
	directive = regexp.MustCompile(`^(?:#.*\n\s*)*(?i:(?:log_format|CustomLog)\s+\S+\s+|(?:LogFormat|log-format)\s+)?(?:escape=\w+\s+)?`)
	quoted    = regexp.MustCompile(`^\s*(?:#.*\n\s*)*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	// ending is what may follow them: nginx's semicolon, Apache's nickname or condition, and comments.
	ending    = regexp.MustCompile(`^\s*(#.*\s*)*(;|[\w-]+|env=\S+)?\s*(#.*\s*)*$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t")

	haproxyOnly    = regexp.MustCompile(`%\{[+-][QXE]|%\[|%(ci|ST|tr|ft|Ta|Tt|HM|HU|HP)\b`)
	haproxyDefault = regexp.MustCompile(`\$\{?HAPROXY_HTTPS?_LOG_FMT\}?`)
	haproxyFlags   = regexp.MustCompile(`%\{([^}]*)\}o ?`)
	haproxySpaces  = regexp.MustCompile(`(\\? )+`)
)

// pasted returns the reader of a server's format string.
func pasted(spec string, need *Need) (candidate, error) {
	lead, format := unquote(spec)
	d := apache
	switch {
	case strings.Contains(lead, "log-format"), haproxyDefault.MatchString(format):
		d = haproxy
	case nginx.knows(format):
		d = nginx
	case envoy.knows(format):
		d, format = envoy, strings.TrimSuffix(format, `\n`)
	case haproxyOnly.MatchString(format):
		d = haproxy
	}
	if d == haproxy {
		format = expandHAProxy(format)
	}
	if !d.knows(format) {
		return candidate{}, errors.New("it has no variable that tells of a request, such as its time, status or size")
	}
	t, err := d.compile(format, need)
	if err != nil {
		return candidate{}, err
	}
	t.json = strings.Contains(lead, "escape=json") || strings.HasPrefix(format, "{")
	for r, what := range [roles]string{statusRole: "status for the tag code", hostRole: "host for the tag vhost", methodRole: "method for its tag", pathRole: "path for routes and exclusions"} {
		if what != "" && !t.found[r] && need.reads(role(r)) && (role(r) != statusRole || need.Status) {
			return candidate{}, fmt.Errorf("it has no %s: add %s", what, d.examples[r])
		}
	}
	return candidate{t, d.title, d.advice}, nil
}

// unquote returns the format itself, whether or not it was pasted with its
// directive and quotes.
func unquote(spec string) (lead, format string) {
	spec = strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(spec)
	lead = directive.FindString(spec)
	rest, doubles := spec[len(lead):], 0
	for m := quoted.FindStringSubmatch(rest); m != nil; m = quoted.FindStringSubmatch(rest) {
		rest, format = rest[len(m[0]):], format+m[1]+m[2]
		if m[2] != "" {
			doubles++
		}
	}
	// Without a directive, `"$a" "$b"` is a format with quoted fields.
	bare := lead == "" && doubles > 1 && !strings.Contains(rest, ";")
	if format == "" || bare || !ending.MatchString(rest) {
		format = strings.TrimSuffix(spec[len(lead):], ";")
	}
	return lead, strings.Trim(unescaper.Replace(format), " ")
}

// expandHAProxy does what HAProxy does to a format: it fills in the default
// one, merges spaces, and gives the flags of %o to the variables after it.
func expandHAProxy(format string) string {
	format = haproxyDefault.ReplaceAllStringFunc(format, func(name string) string {
		if strings.Contains(name, "HTTPS") {
			return haproxyHTTP + " %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/%[ssl_fc_is_resumed] %[ssl_fc_sni]/%sslv/%sslc"
		}
		return haproxyHTTP
	})
	format = haproxySpaces.ReplaceAllString(format, " ")
	at := haproxyFlags.FindStringSubmatchIndex(format)
	if at == nil {
		return format
	}
	return format[:at[0]] + haproxy.variable.ReplaceAllStringFunc(format[at[1]:], func(variable string) string {
		if variable == "%%" || variable[0] == '$' {
			return variable
		}
		own := haproxy.variable.FindStringSubmatch(variable)[1]
		return "%{" + format[at[2]:at[3]] + "," + strings.Trim(own, "{}") + "}" + strings.Replace(variable[1:], own, "", 1)
	})
}
