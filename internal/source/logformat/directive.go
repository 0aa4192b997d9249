package logformat

import (
	"regexp"
	"strings"
)

// A dialect turns a server's format string into literals and variables.
type dialect struct {
	variable *regexp.Regexp
	// name returns the name under which a match is listed in variables.
	name func(match []string) string
	// examples names, for each role, variables to suggest.
	examples [roles]string
}

// meaning is what a variable holds. Of two with one role, the higher rank is read.
type meaning struct {
	role role
	rank int
}

var variables = map[string]meaning{
	"$msec": {role: timeRole, rank: 1}, "$time_local": {role: timeRole, rank: 2}, "$time_iso8601": {role: timeRole, rank: 2},
	"$body_bytes_sent": {role: sizeRole, rank: 1}, "$bytes_sent": {role: sizeRole, rank: 2},
	"$status":      {role: statusRole, rank: 1},
	"$server_name": {role: hostRole, rank: 1}, "$http_host": {role: hostRole, rank: 2}, "$host": {role: hostRole, rank: 3},
	"$request": {role: methodRole, rank: 1}, "$request_method": {role: methodRole, rank: 2},

	"%t": {role: timeRole, rank: 1},
	"%b": {role: sizeRole, rank: 1}, "%B": {role: sizeRole, rank: 1}, "%O": {role: sizeRole, rank: 2},
	"%s": {role: statusRole, rank: 1}, "%>s": {role: statusRole, rank: 2},
	"%{host}i": {role: hostRole, rank: 1}, "%V": {role: hostRole, rank: 2}, "%v": {role: hostRole, rank: 3},
	"%r": {role: methodRole, rank: 1}, "%m": {role: methodRole, rank: 2},
}

var nginx = dialect{
	variable: regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{(\w+)\})`),
	name:     func(m []string) string { return "$" + strings.ToLower(m[1]+m[2]) },
	examples: [roles]string{sizeRole: "$bytes_sent or $body_bytes_sent", statusRole: "$status", hostRole: "$host", methodRole: "$request or $request_method"},
}

var apache = dialect{
	// A time may be written in parts: the date, a fraction and the zone.
	variable: regexp.MustCompile(`%%|%\{([^}]*)\}t(?:\.%\{[mu]sec_frac\}t)?(?: ?%\{%z\}t)?|%[!\d,<]*(>?)(\{[^}]*\})?(\^..|[A-Za-z])`),
	name: func(m []string) string {
		switch {
		case m[0] == "%%":
			return "%"
		case knownTime.MatchString(m[1]):
			return "%t"
		case m[4] == "s":
			return "%" + m[2] + "s"
		}
		return "%" + strings.ToLower(m[3]) + m[4] + m[1]
	},
	examples: [roles]string{sizeRole: "%O, %b or %B", statusRole: "%>s", hostRole: "%v or %{Host}i", methodRole: "%r or %m"},
}

var (
	knownTime = regexp.MustCompile(`^(begin:|end:)?([mu]?sec|%s|(%d/%b/%Y|%Y-%m-%d|%F)[:T ](%T|%H:%M:%S)( ?%z|Z)?)$`)
	// directive is what may stand before the quoted strings in a server's config.
	directive = regexp.MustCompile(`^(?i:(?:log_format|CustomLog)\s+\S+\s+|LogFormat\s+)?(?:escape=\w+\s+)?`)
	quoted    = regexp.MustCompile(`^\s*(?:#.*\n\s*)*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	// ending is what may follow them: nginx's semicolon, or Apache's nickname or condition.
	ending    = regexp.MustCompile(`^\s*(;\s*(#.*)?|[\w-]+|env=\S+)?$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t")
)

// unquote returns the format itself, whether or not it was pasted with its
// directive and quotes.
func unquote(spec string) string {
	spec = strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(spec)
	lead := directive.FindString(spec)
	rest, joined, doubles := spec[len(lead):], "", 0
	for m := quoted.FindStringSubmatch(rest); m != nil; m = quoted.FindStringSubmatch(rest) {
		rest, joined = rest[len(m[0]):], joined+m[1]+m[2]
		if m[2] != "" {
			doubles++
		}
	}
	// Without a directive, `"$a" "$b"` is a format with quoted fields.
	bare := lead == "" && doubles > 1 && !strings.Contains(rest, ";")
	if joined == "" || bare || !ending.MatchString(rest) {
		joined = strings.TrimSuffix(spec[len(lead):], ";")
	}
	return strings.Trim(unescaper.Replace(joined), " ")
}

// token is a variable and the literal text after it.
type token struct {
	name    string
	literal string
}

// split returns the format's tokens, of which the first has no variable.
func (d dialect) split(format string) []token {
	tokens := []token{{}}
	literal := func(text string) { tokens[len(tokens)-1].literal += text }
	for {
		at := d.variable.FindStringIndex(format)
		if at == nil {
			literal(format)
			return tokens
		}
		literal(format[:at[0]])
		match := d.variable.FindStringSubmatch(format[at[0]:])
		switch name := d.name(match); {
		case name == "%":
			literal("%")
		case match[0] == "%t":
			literal("[")
			tokens = append(tokens, token{name, "]"})
		default:
			tokens = append(tokens, token{name: name})
		}
		format = format[at[1]:]
	}
}
