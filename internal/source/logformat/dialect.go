package logformat

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// dialects are tried in this order on a pasted format. Apache's takes any.
var dialects = []*dialect{gunicorn, haproxy, nginx, envoy, tomcat, apache}

// A dialect is how one server writes format strings, and what its variables mean.
type dialect struct {
	server, title  string
	durationAdvice string

	// recognises reports whether a pasted format is in this dialect. If it is nil, one with a known variable is.
	recognises func(pastedFormat) bool
	// prepare, if set, turns a format as it stands in a configuration into the one that the server uses.
	prepare func(format string) string
	// variable matches a variable, and token says what a match stands for.
	variable *regexp.Regexp
	token    func(match []string) token

	names roleNames
	// units has the unit of each variable that names has for the duration.
	units map[string]time.Duration
	// caveats has a warning for each variable that is a poor duration, or none, though it seems to be one.
	caveats map[string]string
	// forms has the variables that are more than one plain value.
	forms map[string]form
	// startTimes are those of the times in names that tell when a request began.
	startTimes []string
	// plainNames are words that a user may name a field by, in place of its variables.
	plainNames map[string][]string
	// rules, if set, returns what must be worked out from several variables of a format.
	rules func(*variables) []rule
}

// form is what a variable's value is made of.
type form uint8

const (
	plainValue      form = iota
	requestLine          // "GET /a HTTP/1.1", which has the path as well as the method
	addressAndPort       // a port follows the last colon, also of an IPv6 address
	markedIfTLS          // a name that ends in "~" on a connection with TLS
	capturedHeaders      // HAProxy's "{one|two}", which may be absent with the space after it
	unnamedHeader        // some header, and the format does not say which
)

// token is a variable with the literal text around it. One with no name is only text.
type token struct {
	before, name, after string
	// time is set if the variable is a time, or a piece of one, in a layout of the user's.
	time *timeVariable
}

// timeVariable is a variable that has a strftime layout.
type timeVariable struct {
	// layout is nil if it cannot be read.
	layout  *timeLayout
	isStart bool
	// isUTC is for a layout with no zone, which is otherwise in the machine's.
	isUTC bool
}

// split returns the text before a format's first variable, and the variables.
// All the text between two of them is in the first one's after.
func (d *dialect) split(format string) (lead string, tokens []token) {
	addText := func(text string) {
		if len(tokens) == 0 {
			lead += text
		} else {
			tokens[len(tokens)-1].after += text
		}
	}
	for {
		at := d.variable.FindStringIndex(format)
		if at == nil {
			addText(format)
			return lead, tokens
		}
		t := d.token(d.variable.FindStringSubmatch(format[at[0]:]))
		addText(format[:at[0]] + t.before)
		if t.name != "" {
			tokens = append(tokens, t)
		}
		format = format[at[1]:]
	}
}

// knows reports whether a format has a variable that means something in this dialect.
func (d *dialect) knows(format string) bool {
	_, tokens := d.split(format)
	known := slices.Concat(d.names[:]...)
	return slices.ContainsFunc(tokens, func(t token) bool { return t.time != nil || slices.Contains(known, t.name) })
}

// variablesFor returns the variables that a user may mean by a field.
func (d *dialect) variablesFor(field string) []string {
	names, isPlain := d.plainNames[strings.ToLower(field)]
	if isPlain {
		return names
	}
	_, tokens := d.split(field)
	if len(tokens) != 1 || d.variable.FindString(field) != field {
		return nil
	}
	return []string{tokens[0].name}
}

// isPort reports whether a variable is a port, in any dialect.
func isPort(name string) bool {
	lowerCase := strings.TrimSuffix(strings.ToLower(name), "%")
	isApaches := name == "%p" || strings.HasSuffix(name, "}p")
	return strings.HasSuffix(lowerCase, "_port") || name == "%cp" || isApaches
}

// isList reports whether a variable has a value for each upstream or each proxy, in any dialect.
func isList(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "$upstream_") || strings.Contains(name, "forwarded") || strings.Contains(name, "xff")
}

func dialectNames() string {
	var names []string
	for _, d := range dialects {
		names = append(names, d.server)
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// wholeSecondsCaveat is for a variable that has a duration with no fraction.
func wholeSecondsCaveat(variable, better string) string {
	return variable + " is whole seconds, so most requests seem to take no time: log " + better + " as well"
}
